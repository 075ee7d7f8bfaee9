"""Users' names and text, made safe for any emitted file or picture."""

import json
import re
import unicodedata
from functools import lru_cache

from ntc.ops import DIVIDE, INDEX, POWER, SLICE, SUBTRACT, WHOLE_POWER, Operator
from ntc.ops.guards import NEAR

LONGEST_NAME = 20

_WORDS = {
    SUBTRACT: "subtract",
    DIVIDE: "divide",
    POWER: "power",
    WHOLE_POWER: "whole_power",
    NEAR[DIVIDE]: "near_divide",
    INDEX: "pick",
    SLICE: "pick",
}


def printable(text: str) -> str:
    """Text for one line of a comment or a label, with what cannot be shown as escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    """A Python string literal of one line."""
    return printable(json.dumps(text, ensure_ascii=False))


@lru_cache(maxsize=1024)
def stem(name: str) -> str:
    """A rule's name, fit to take a number. Python compares names in their NFKC form."""
    plain = re.sub(r"(_\d+)+$", "", unicodedata.normalize("NFKC", name)).strip("_")
    plain = re.sub(r"\W", "_", plain)[:LONGEST_NAME].rstrip("_")
    return plain if plain.isidentifier() else "rule"


def operator_name(operator: Operator) -> str:
    return _WORDS.get(operator, operator.name.replace(" ", "_"))
