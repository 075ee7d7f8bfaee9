"""A model as picture, formula and source."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ntc.diagnostics import InputError
from ntc.run.model import Model

MOST_NODES = 600
"""Past this a picture or a formula is unreadable, and slow to make."""

# Quoted names and comments come first, so that the digits inside them are left alone.
_TOKEN = re.compile(
    r"""(?P<name>"(?:\\.|[^"\\])*"|\[[^]"]*])|(?P<comment>^#.*)|(?P<function>\w+(?=\())"""
    r"|(?P<number>\d+(?:\.\d+)?(?:e[-+]?\d+)?)|(?P<plain>\w+|.)"
)


class Views(NamedTuple):
    picture: str
    """SVG, whose text is escaped already."""
    formula: str
    rounded: list[list[tuple[str, str]]]
    """The readable formula's lines, as pieces of text with their kinds."""
    source: str
    omissions: list[str]


def views(model: Model) -> Views:
    omissions = []

    def attempt(what: str, make: Callable[[], str], command: str) -> str:
        if model.graph.size > MOST_NODES:
            omissions.append(f"With over {MOST_NODES} nodes, the {what} is left to {command}.")
            return ""
        try:
            return make()
        except InputError as failure:
            omissions.append(f"There is no {what}: {failure}.")
            return ""

    picture, formula = attempt("picture", model.draw, "ntc draw"), ""
    if model.graph.is_tree:
        formula = attempt("formula", lambda: model.source("formula"), "ntc compile --to formula")
    short = attempt("short formula", lambda: _short(model), "") if formula else ""
    lines = [_tokens(line) for line in short.splitlines()]
    return Views(picture, formula, lines, _source(model), omissions)


def _short(model: Model) -> str:
    return "".join(f"# {remark}\n" for remark in model.formula.remarks()) + str(model.formula)


def _tokens(line: str) -> list[tuple[str, str]]:
    return [(str(token.lastgroup), token[0]) for token in _TOKEN.finditer(line)]


def _source(model: Model) -> str:
    text = model.unchecked_source
    code, opening, _ = text.rpartition("\nWEIGHTS = {\n")
    return f"{code}\nWEIGHTS = {{...}}  # in model.py\n" if opening else text
