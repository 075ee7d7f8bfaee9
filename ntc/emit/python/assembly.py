"""The parts of an emitted file, and how they are put together."""

from math import prod
from typing import NamedTuple

from ntc.diagnostics import counted
from ntc.emit.python import wrapping
from ntc.emit.python.code import batch_shape
from ntc.emit.python.helpers import Helpers, imports_for
from ntc.emit.python.stored_weights import UNPACK, enclosed
from ntc.ir import Graph, Signature
from ntc.ops import INDEX
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of

VALUES_AT_ONCE = 2**23

_LENIENT = "# ruff: noqa: E501, RUF001, RUF002, RUF003, RUF100 (names are kept as they were given)"


class Program(NamedTuple):
    definitions: list[str]
    helpers: Helpers
    usage: str
    """A sentence on how to call it."""
    stored: tuple[str, ...] = ()
    """The items of WEIGHTS."""


def assemble(graph: Graph, program: Program, preparation: Preparation | None) -> str:
    kind = "tree" if graph.is_tree else "network"
    count = counted(graph.params, "weight")
    about = task_of(preparation).describe() if preparation else program.usage
    program.helpers.offer(UNPACK)
    parts = list(program.definitions)
    if preparation:
        parts.append(task_of(preparation).source().text().rstrip())
    if program.stored:
        parts.append(enclosed("WEIGHTS = {", list(program.stored), "}"))
    code = "\n".join(parts)
    helpers = program.helpers.needed_by(code)
    header = [wrapping.docstring(f"A {kind} of {count}, compiled by ntc.\n\n{about}")]
    header += filter(None, [imports_for("\n".join([*helpers, code]))])
    text = "\n\n\n".join(["\n\n".join(header), *helpers, *parts]) + "\n"
    return text if all(map(wrapping.is_tidy, text.split("\n"))) else f"{_LENIENT}\n{text}"


def shapes_of(graph: Graph) -> str:
    """What a batch goes from and to."""
    return f"{batch_shape(graph.shapes[0])} to {batch_shape(graph.shapes[-1])}"


def legend(graph: Graph, signature: Signature | None, indent: str) -> list[str]:
    """Comments that name the features or channels that are picked from the input."""
    if not (signature and signature.features):
        return []
    picked = {row[2][0] for row in graph.rows if row[0] is INDEX and row[1] == (0,)}
    names = {at: wrapping.printable(str(signature.features[at])) for at in sorted(picked)}
    # A second # would let a name read as a directive to a linter.
    names = {at: name.replace("#", r"\x23") for at, name in names.items()}
    return [f"{indent}# x[:, {at}]: {name}".rstrip() for at, name in names.items()]


def chunked_forward(graph: Graph, step: list[str]) -> str:
    """`forward`, which fills `y[part]` by `step` for as many cases as fit a fixed memory."""
    windows = [  # numpy's convolution lays all of them out at once
        graph.incoming(at)[0] * arguments[1] ** len(shape[1:]) * prod(shape[1:])
        for at, (operator, _, arguments, shape) in enumerate(graph.rows)
        if operator.name == "conv"
    ]
    cases = max(1, VALUES_AT_ONCE // (sum(map(prod, graph.shapes)) + max(windows, default=0)))
    cases = 1 << cases.bit_length() - 1
    lines = [
        f'"""From prepared values to the raw outputs: {shapes_of(graph)}."""',
        f"y = np.empty((len(x), {graph.shapes[-1][0]}))",
        f"for start in range(0, len(x), {cases}):",
        f"    part = slice(start, start + {cases})",
        *(f"    {line}" for line in step),
        "return y",
    ]
    return "\n".join(["def forward(x):", *(wrapping.INDENT + line for line in lines)])
