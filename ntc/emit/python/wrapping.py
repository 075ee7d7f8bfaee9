"""Lays out Python statements and docstrings over lines."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from ntc.emit.names import printable

WIDTH = 100
INDENT = "    "

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[][(){}]|, | [-+*/] """)
_CLOSERS = ")]}"


def statement(head: str, expression: str, indent: str = INDENT, comment: str = "") -> list[str]:
    """The lines of `head` followed by an expression."""
    tail = f"  # {comment}" if comment else ""
    if _fits(line := indent + head + expression + tail):
        return [line]
    if any(token.strip() in "+-*/" for _, token in _outermost(expression)):
        expression = f"({expression})"
    return _broken(indent, head, expression, tail)


def docstring(text: str) -> str:
    safe = re.sub(r'"(?=""|\Z)', r'\\"', text.replace("\\", "\\\\"))
    lines = [printable(line).rstrip() for line in safe.split("\n")]
    return '"""' + "\n".join(lines) + ('\n"""' if len(lines) > 1 else '"""')


def _fits(line: str) -> bool:
    wide = 0 if line.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in line)
    return len(line) + wide <= WIDTH


def _outermost(text: str) -> Iterator[tuple[int, str]]:
    """The commas, operators and brackets that no bracket encloses, with their positions."""
    depth = 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        depth -= token in _CLOSERS
        if depth == 0 and token[0] not in "\"'":
            yield match.start(), token
        depth += token in "([{"


def _broken(indent: str, head: str, text: str, tail: str) -> list[str]:
    """Open up the longest pair of brackets."""
    line = indent + head + text + tail
    if _fits(line):
        return [line]
    brackets = [at for at, token in _outermost(text) if len(token) == 1]
    pairs = zip(brackets[::2], brackets[1::2], strict=True)
    start, stop = max(pairs, key=lambda pair: pair[1] - pair[0], default=(0, 0))
    if stop - start < 2:
        return [line]
    inside = _items(indent + INDENT, text[start + 1 : stop])
    return [indent + head + text[: start + 1], *inside, indent + text[stop:] + tail]


def _items(indent: str, text: str) -> list[str]:
    """What brackets hold: on one line, or else split at its loosest separators."""
    if _fits(indent + text):
        return [indent + text]
    tokens = list(_outermost(text))
    if commas := [at for at, token in tokens if token == ", "]:
        spans = pairwise([-2, *commas, len(text)])
        return [line for a, b in spans for line in _items(indent, text[a + 2 : b] + ",")]
    for symbols in ((" + ", " - "), (" * ", " / ")):
        if cuts := [at for at, token in tokens if token in symbols]:
            spans = pairwise([-1, *cuts, len(text)])
            return [line for a, b in spans for line in _items(indent, text[a + 1 : b])]
    return _broken(indent, "", text, "")
