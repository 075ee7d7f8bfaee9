"""How formulas spell the user's names."""

import keyword
import re
import unicodedata

from ntc.emit.names import printable, quoted
from ntc.ir import Feature
from ntc.ops.primitives import LIBRARY_FUNCTIONS

FUNCTIONS = ("max", "min", *LIBRARY_FUNCTIONS)

_RESERVED = re.compile("|".join([*FUNCTIONS, "x", "y", "t", "logit", r"u\d+", "_.*"]))
_LATEX_WORDS = {"\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde"}


def plain_name(feature: Feature, table: str) -> str:
    """A name as it is if Python reads it so, and else as a key of `table`."""
    name = feature.name if is_bare(feature.name) else f"{table}[{quoted(feature.name)}]"
    return str(Feature(name, feature.lag))


def latex_name(feature: Feature) -> str:
    when = str(Feature("", feature.lag))[1:-1]
    return rf"\text{{{latex_text(feature.name)}}}" + (f"_{{{when}}}" if when else "")


def latex_text(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return rf"\{_LATEX_WORDS[match[0]]}{{}}" if match[0] in _LATEX_WORDS else "\\" + match[0]

    return re.sub(r"[\\^~#$%&_{}]", escaped, printable(text))


def is_bare(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or _RESERVED.fullmatch(name)
    return name.isidentifier() and unicodedata.is_normalized("NFKC", name) and not is_taken
