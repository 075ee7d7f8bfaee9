"""Guesses what was meant by a name that is not defined."""

from collections.abc import Sequence
from functools import lru_cache

from lark import Tree

from ntc.diagnostics import Source, Span, suggest
from ntc.grammar.resolve.scopes import BUILT_INS
from ntc.grammar.syntax.files import shipped_grammars
from ntc.grammar.syntax.parser import parse
from ntc.ops import OPERATORS

_ELSEWHERE = {
    name: help
    for names, help in {
        "linear fc": "a linear layer is `dense(n)`",
        "conv1d conv2d": "write `conv(channels, size)`, for signals and images alike",
        "softmax": "leave it out: for classes, `start` yields logits",
        "identity id skip none input": "`x` passes on whatever flows in",
        "pi": "write the number out, as in `let pi = 3.141592653589793`",
        "e": "for `e^a`, write `exp(a)`",
        "ln": "the natural logarithm is `log(a)`",
        "log10": "`log` is the natural logarithm, so write `log(a) / log(10)`",
        "round int": "round a number with `floor(...)` or `ceil(...)`",
        "pow power": "a power is written `a ^ b`",
        "i": "name the index in the braces, as in `e{i: 3}`",
    }.items()
    for name in names.split()
}
"""Help for the names that other libraries use."""


def help_for_undefined(span: Span, defined: Sequence[str] | None) -> str:
    """Without the names that are `defined`, the slow search for a near one is left out."""
    name = span.text
    if name[0] in "xw" and name[1:].isdecimal():
        return f"did you mean `x[{name[1:]}]`?" if name[0] == "x" else "write plain `w`"
    if defined is not None and name in _names_in_braces(span.source.text):
        return "a named value is known from the next comma to its `}`; pass it to other rules"
    if (help := _ELSEWHERE.get(name.lower(), "")) or defined is None:
        return help
    help = suggest(name, [*defined, *BUILT_INS, *OPERATORS]) or _in_library(name)
    if span.source.text[span.start - 2 : span.start] == "x[":
        return help or f'a column\'s name goes in quotes: `x["{name}"]`'
    return help


@lru_cache(maxsize=1)
def _names_in_braces(text: str) -> set[str]:
    statements = parse(Source("", text)).statements
    braces = (each for statement in statements for each in statement.find_data("braces"))
    named = (item for each in braces for item in each.children if isinstance(item, Tree))
    return {str(each.children[0]) for each in named if each.data == "keyword"}


def _in_library(name: str) -> str:
    library = shipped_grammars()["blocks"].read_text(encoding="utf-8")
    return "the shipped library has it: add `use blocks`" if f"\n{name}(" in library else ""
