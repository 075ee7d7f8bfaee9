"""Any text to tokens, comments included, by the terminals of ntc.lark."""

import re
import sys
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ntc.grammar.syntax.parse_errors import KEYWORDS
from ntc.grammar.syntax.parser import lark_parser

OPENERS, CLOSERS = ("(", "[", "{"), (")", "]", "}")


class Token(NamedTuple):
    kind: str
    """A terminal's name, such as `NAME` or `COMMENT`, or else `KEYWORD` or `ERROR`."""
    text: str
    start: int
    stop: int

    @property
    def ends_operand(self) -> bool:
        """After one, `-` subtracts and `{` repeats."""
        return self.kind in ("NAME", "NUMBER", "STRING") or self.text in CLOSERS


NOTHING = Token("", "", 0, 0)
"""Stands before the first token and after the last."""


def tokenize(text: str, start: int = 0, stop: int = sys.maxsize) -> Iterator[Token]:
    """Every character is in one token."""
    for match in _terminals().finditer(text, start, stop):
        kind = "KEYWORD" if match[0] in KEYWORDS else str(match.lastgroup)
        yield Token(kind, match[0], *match.span())


@cache
def _terminals() -> re.Pattern[str]:
    longest_first = sorted(lark_parser().terminals, key=lambda each: -each.pattern.max_width)
    groups = [f"(?P<{each.name}>{each.pattern.to_regexp()})" for each in longest_first]
    return re.compile("|".join([*groups, "(?P<ERROR>.)"]))
