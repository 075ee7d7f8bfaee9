"""Finds the architecture that a search starts from among its grammar's derivations."""

from dataclasses import replace

from ntc.diagnostics import GrammarError
from ntc.grammar import Grammar, format_grammar, parse_grammar
from ntc.run.migrations.old_padding import MARK
from ntc.space import Candidate, Space
from ntc.space.match.matching import find_derivation

_SIMPLIFIED = (
    "a simplified model may lie outside its grammar: "
    "`ntc resume` searches on from its run, and `ntc train` fits it to other data"
)


def find_start(space: Space, start: Grammar) -> Candidate:
    """Where a migration marked the windows of only one of the two, the grammar places them."""
    try:
        return find_derivation(space, Space(start, space.signature))
    except GrammarError as error:
        if "simplify" in start.settings:
            raise GrammarError(replace(error.diagnostics[0], help=_SIMPLIFIED)) from None
        texts = [format_grammar(each) for each in (space.grammar, start)]
        if not any(MARK in text for text in texts):
            raise
    bare, wanted = (Space(parse_grammar(t.replace(MARK, "")), space.signature) for t in texts)
    return space.from_json(bare.to_json(find_derivation(bare, wanted).derivation))
