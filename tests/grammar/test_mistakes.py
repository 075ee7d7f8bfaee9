"""The rendered text for each mistake is pinned in `mistakes.txt`.

An entry there is `=== its name`, a grammar, `---`, and what `ntc check` says of it.
"""

from pathlib import Path

import pytest

from ntc.diagnostics import GrammarError
from ntc.grammar import parse_grammar
from ntc.ir import Feature, Signature
from ntc.space import Space
from ntc.space.survey import survey

TABLE = Signature((3,), 1, (Feature("rate"), Feature("volume"), Feature("oxygen")))
PINNED = Path(__file__).with_name("mistakes.txt").read_text(encoding="utf-8")
ENTRIES = dict(entry.split("\n", 1) for entry in PINNED.split("=== ")[1:])


def verdict(text):
    try:
        diagnostics = survey(Space(parse_grammar(text, name="g.ntc"), TABLE)).diagnostics
    except GrammarError as failure:
        diagnostics = failure.diagnostics
    return "\n\n".join(each.render() for each in diagnostics)


@pytest.mark.parametrize("name", ENTRIES)
def test_rendered_text(name):
    text, expected = ENTRIES[name].split("\n---\n")
    assert verdict(text) == expected.rstrip("\n")
