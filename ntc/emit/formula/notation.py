"""How formulas spell the user's names."""

import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import chain, count

from ntc.emit.names import printable, quoted, stem
from ntc.ir import Feature, Graph
from ntc.ir.annotations import Constant
from ntc.ops import CONCAT, CONSTANT, STRUCTURE
from ntc.ops.data_blocks import is_summary
from ntc.ops.primitives import LIBRARY_FUNCTIONS

FUNCTIONS = ("max", "min", *LIBRARY_FUNCTIONS)

_RESERVED = re.compile("|".join([*FUNCTIONS, "x", "y", "t", "logit", r"u\d+", "_.*"]))
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi|chi|psi"
    "|omega|Gamma|Delta|Theta|Lambda|Sigma|Phi|Psi|Omega"
)
_SYMBOL = re.compile(rf"({_GREEK}|[A-Za-z])(?:_?([0-9]+)|_([A-Za-z][A-Za-z0-9]*))?")
_LATEX_WORDS = {"\\": "textbackslash", "^": "textasciicircum", "~": "textasciitilde"}
_LATEX_WORDS |= {"<": "textless", ">": "textgreater", "|": "textbar"}


def why_no_formula(graph: Graph) -> str | None:
    if graph.is_tree:
        return None
    reasons = (
        f"uses `{operator.name}`, which is no elementwise expression"
        for operator in graph.operators[1:-1]
        if operator is CONCAT or not (operator in STRUCTURE or operator.expression)
    )
    reason = next(reasons, "is a network, not a tree of scalars")
    return f"this model {reason}, so it has no formula: compile it to numpy, torch or onnx"


def plain_name(feature: Feature, table: str) -> str:
    """A name as it is if Python reads it so, and else as a key of `table`."""
    if feature.lag == 0 and is_summary(feature.name):
        return feature.name
    name = feature.name if is_bare(feature.name) else f"{table}[{quoted(feature.name)}]"
    return str(Feature(name, feature.lag))


def idle_letters(inputs: Sequence[Feature], outputs: Sequence[object]) -> set[Feature]:
    """Those named `t`, `x` or `y` that may stand bare, as the notation does not use the letter."""
    targets = [each for each in outputs if isinstance(each, Feature)]
    both = [*inputs, *targets]
    if not outputs or any(each.lag is not None for each in both):
        return set()
    found = {each for each in both if each.name in ("t", "x", "y") and both.count(each) == 1}
    for table, names in (("x", inputs), ("y", targets)):
        if any(not is_bare(each.name) and each not in found for each in names):
            found.discard(Feature(table))
    return found


def has_one_logit(graph: Graph, labels: Sequence[object]) -> bool:
    """Of two classes, where the first logit is the number 0. A formula leaves that out."""
    operator, _, arguments, _ = graph.rows[graph.operands[-1][0]]
    return len(labels) == 2 and operator is CONSTANT and not arguments[0]


def one_logit_remark(labels: Sequence[object]) -> str:
    return f"{plain_output(0, labels)} is 0, so the other's sigmoid is its probability."


def plain_output(at: int, names: Sequence[object]) -> str:
    if not names:
        return f"y[{at}]"
    if isinstance(name := names[at], Feature):
        # `y` is otherwise the table of the targets whose names cannot stand bare.
        return str(name) if name.name == "y" and len(names) == 1 else plain_name(name, "y")
    return f"logit[{quoted(name) if isinstance(name, str) else name}]"


def constant_names(constants: Mapping[int, Constant], others: Sequence[object]) -> dict[int, str]:
    """Their own, unless an input, a target or the notation has taken one."""
    taken = {each.name for each in others if isinstance(each, Feature)}
    names: dict[int, str] = {}
    for node, constant in constants.items():
        numbered = (f"{stem(constant.name)}_{number}" for number in count(1))
        free = (name for name in chain([constant.name], numbered) if name not in taken)
        names[node] = next(filter(is_bare, free))
        taken.add(names[node])
    return names


def latex_name(feature: Feature) -> str:
    """A letter or a Greek letter, maybe with an index, is set as in a paper. All else is text."""
    when = str(Feature("", feature.lag))[1:-1]
    name, indices = rf"\text{{{latex_text(feature.name)}}}", []
    if match := _SYMBOL.fullmatch(feature.name):
        name = match[1] if len(match[1]) == 1 else "\\" + match[1]
        if index := match[2] or match[3]:
            indices.append(index if len(index) == 1 or match[2] else rf"\text{{{index}}}")
    indices += [when] * bool(when)
    return name + (f"_{{{','.join(indices)}}}" if indices else "")


def latex_text(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        return rf"\{_LATEX_WORDS[match[0]]}{{}}" if match[0] in _LATEX_WORDS else "\\" + match[0]

    return re.sub(r"[\\^~<>|#$%&_{}]", escaped, printable(text))


def is_bare(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or _RESERVED.fullmatch(name)
    return name.isidentifier() and unicodedata.is_normalized("NFKC", name) and not is_taken
