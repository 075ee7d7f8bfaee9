"""How formulas spell the user's names, and how to evaluate a formula as it is printed."""

import ast
import keyword
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ntc.emit.evaluation import NUMBERS
from ntc.emit.python.wrapping import printable, quoted
from ntc.ir import Feature

FUNCTIONS = ("abs", "max", "min", "sqrt", "exp", "log", "sin", "cos", "tanh")

_RESERVED = re.compile("|".join([*FUNCTIONS, "x", "y", "t", "logit", r"u\d+", "_.*"]))
_LATEX_WORDS = {"\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde"}


def plain_name(feature: Feature, table: str) -> str:
    """A name as it is if Python reads it so, and else as a key of `table`."""
    name = feature.name if _is_bare(feature.name) else f"{table}[{quoted(feature.name)}]"
    return str(Feature(name, feature.lag))


def latex_name(feature: Feature) -> str:
    when = str(Feature("", feature.lag))[1:-1]
    return rf"\text{{{latex_text(feature.name)}}}" + (f"_{{{when}}}" if when else "")


def latex_text(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return rf"\{_LATEX_WORDS[match[0]]}{{}}" if match[0] in _LATEX_WORDS else "\\" + match[0]

    return re.sub(r"[\\^~#$%&_{}]", escaped, printable(text))


def evaluate_formulas(
    text: str, features: Sequence[Feature], x: np.ndarray, outputs: int
) -> np.ndarray:
    """The right-hand sides of the last `outputs` lines, on raw values with a case per row."""
    names: dict[str, Any] = {name: NUMBERS[name] for name in FUNCTIONS}
    names |= {"__builtins__": {}, "t": 0, "x": {} if features else x.T}
    for feature, values in zip(features, x.T, strict=False):
        holder = names if _is_bare(feature.name) else names["x"]
        if feature.lag is None:
            holder[feature.name] = values
        else:
            holder.setdefault(feature.name, {})[-feature.lag] = values
    lines = [line for line in ast.parse(text).body if isinstance(line, ast.Assign)]
    results = []
    for at, line in enumerate(lines):
        value = eval(compile(ast.Expression(line.value), "<formula>", "eval"), names)
        if at < len(lines) - outputs:
            names[ast.unparse(line.targets[0])] = value
        else:
            results.append(np.broadcast_to(value, len(x)))
    return np.stack(results, axis=1)


def _is_bare(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or _RESERVED.fullmatch(name)
    return name.isidentifier() and unicodedata.is_normalized("NFKC", name) and not is_taken
