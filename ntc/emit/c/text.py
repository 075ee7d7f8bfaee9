"""C text: users' words made harmless, numbers, names and nested blocks."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from ntc.emit.names import printable, stem

WIDTH = 100
INDENT = "    "


def harmless(text: str) -> str:
    """For one line of a comment, which it can neither end, nest nor carry on through a trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable(text))


def comment(*paragraphs: str) -> str:
    """A paragraph that begins with a space is an item of a list."""
    lines = []
    for text in map(harmless, paragraphs):
        hanging = " " * 6 * text.startswith(" ")
        lines += textwrap.wrap(text, WIDTH - 8, subsequent_indent=hanging) or [""]
    if len(lines) == 1:
        return f"/* {lines[0]} */"
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])


def string(text: str) -> str:
    """A literal of the text's UTF-8."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="backslashreplace")
    )
    return f'"{"".join(escaped)}"'


def number(value: float, real: str = "float") -> str:
    """With as many digits as tell it from its neighbours."""
    with np.errstate(over="ignore"):
        rounded = np.float32(value) if real == "float" else float(value)
    if not np.isfinite(rounded):
        return "NAN" if np.isnan(rounded) else f"{'-' * bool(rounded < 0)}INFINITY"
    return str(rounded) + "f" * (real == "float")


class Names:
    """Each ends in a number, as no keyword does, and nothing in lower case from math.h."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def new(self, name: str) -> str:
        plain = stem(re.sub(r"[^a-z0-9]+", "_", name.lower()))
        self._counts[plain] = self._counts.get(plain, 0) + 1
        return f"{plain}_{self._counts[plain]}"


def linear(*terms: str | int | tuple[str, int]) -> str:
    """A sum of whole numbers, variables and their multiples, without the idle ones."""
    pairs = [each if isinstance(each, tuple) else (each, 1) for each in terms]
    kept = (
        str(value) if factor == 1 else f"{factor} * {value}"
        for value, factor in pairs
        if factor and value not in (0, "0")
    )
    return " + ".join(kept).replace("+ -", "- ") or "0"


def wrapped(line: str, indent: str = "") -> str:
    """It breaks after commas, semicolons and brackets, or before a sign."""
    text = textwrap.fill(
        re.sub(r"(?<=[^,;) ]) (?![-+|*/]+ )", "\0", line),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + 2 * INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return text.replace("\0", " ")


class Block:
    """The statements of a function."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._indent = INDENT

    def add(self, *texts: str) -> None:
        for line in "\n".join(texts).splitlines():
            is_short = len(self._indent + line) <= WIDTH
            self.lines.append(self._indent + line if is_short else wrapped(line, self._indent))

    @contextmanager
    def under(self, head: str) -> Iterator[None]:
        self.add(f"{head} {{")
        self._indent += INDENT
        yield
        self._indent = self._indent.removesuffix(INDENT)
        self.add("}")

    @contextmanager
    def loop(
        self, name: str, stop: int | str, step: int | str = 1, hint: str = ""
    ) -> Iterator[str]:
        """It gives its variable, or "0" where one round needs no loop."""
        if stop == 1:
            yield "0"
            return
        advance = f"{name}++" if step == 1 else f"{name} += {step}"
        with self.under(f"{hint}for (int {name} = 0; {name} < {stop}; {advance})"):
            yield name

    def function(self, head: str) -> str:
        return "\n".join([wrapped(head), "{", *self.lines, "}"])


def initialiser(items: Iterable[str]) -> str:
    """The braces of one member of a struct."""
    lines = [INDENT + "{"]
    for item in items:
        if len(lines[-1]) + len(item) + 2 > WIDTH:
            lines[-1:] = lines[-1].rstrip(), INDENT + " "
        lines[-1] += f"{item}, "
    return "\n".join(lines).removesuffix(", ") + "},"
