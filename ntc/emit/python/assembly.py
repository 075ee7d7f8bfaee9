"""What the numpy and torch back ends share: the parts of an emitted file, put together."""

from collections.abc import Sequence
from math import prod
from typing import Any

from ntc.diagnostics import counted
from ntc.emit.backend import Backend, ModelSpec, Results
from ntc.emit.names import printable, stem
from ntc.emit.python import wrapping
from ntc.emit.python.code import batch_shape
from ntc.emit.python.dialects import Dialect
from ntc.emit.python.helpers import Helpers, imports_for
from ntc.emit.python.stored_weights import UNPACK, enclosed
from ntc.ir import Feature, Graph
from ntc.ops import INDEX, STRUCTURE
from ntc.prepare.source import load_source

VALUES_AT_ONCE = 2**23

_LENIENT = "# ruff: noqa: E501, RUF001, RUF002, RUF003, RUF100 (names are kept as they were given)"


class PythonBackend(Backend):
    dialect: Dialect

    def refusal(self, graph: Graph) -> str | None:
        names = ", ".join(
            f"`{op.name}`"
            for op in dict.fromkeys(graph.operators)
            if not (op in STRUCTURE or op.expression or op.training_only or self.dialect.text(op))
        )
        fix = f"compile to torch, or give the operator `{self.name}` text"
        return f"there is no {self.name} text for {names}: {fix}" if names else None

    def run(self, written: str, model: ModelSpec, raw: Any, prepared: Any, *beside: Any) -> Results:
        source, task = load_source(written), model.task
        outputs = source.forward(prepared, *beside[1:])
        # The cases are numbers for one step, which is all that `predict` takes from most models.
        table = task and (task.preparation.covariates or task.preparation)
        has_words = table and any(column.categories for column in table.inputs)
        if not task or has_words or task.preparation.horizon > 1 or task.preparation.direct:
            return Results(outputs)
        predicted = getattr(source, task.output_function)(raw, *beside[:1])
        return Results(outputs, predicted=predicted.reshape(len(raw), -1))


def assemble(
    model: ModelSpec, definitions: list[str], helpers: Helpers, usage: str, stored: list[str]
) -> str:
    """`usage` says how to call a model without a task, and `stored` has the items of WEIGHTS."""
    kind, task = "tree" if model.graph.is_tree else "network", model.task
    count = counted(model.graph.params, "weight")
    about = task.describe() if task else usage
    if model.covariates and not model.graph.covariates:
        about += "\nThe covariates make no difference: this model never reads them."
    helpers.offer(UNPACK)
    parts = list(definitions)
    if task:
        parts.append(task.source().text().rstrip())
    if stored:
        parts.append(enclosed("WEIGHTS = {", stored, "}"))
    code = "\n".join(parts)
    needed = helpers.needed_by(code)
    header = [wrapping.docstring(f"A {kind} of {count}, compiled by ntc.\n\n{about}")]
    header += filter(None, [imports_for("\n".join([*needed, code]))])
    text = "\n\n\n".join(["\n\n".join(header), *needed, *parts]) + "\n"
    is_tidy = text.isascii() and max(map(len, text.split("\n"))) <= wrapping.WIDTH
    return text if is_tidy else f"{_LENIENT}\n{text}"


def shapes_of(graph: Graph) -> str:
    """What a batch goes from and to."""
    beside = f" and covariates {batch_shape((graph.covariates,))}" * bool(graph.covariates)
    return f"{batch_shape(graph.shapes[0])}{beside} to {batch_shape(graph.shapes[-1])}"


def inputs_of(graph: Graph, pattern: str = "{}") -> str:
    """The parameters of a graph's function, or an expression for each."""
    return ", ".join(map(pattern.format, ("x", "covariates")[: 1 + bool(graph.covariates)]))


def legend(graph: Graph, features: Sequence[Feature], indent: str) -> list[str]:
    """Comments that name the features or channels that are picked from the input."""
    if not features:
        return []
    picked = {row[2][0] for row in graph.rows if row[0] is INDEX and row[1] == (0,)}
    names = {at: printable(str(features[at])) for at in sorted(picked)}
    # A second # would let a name read as a directive to a linter.
    names = {at: name.replace("#", r"\x23") for at, name in names.items()}
    return [f"{indent}# x[:, {at}]: {name}".rstrip() for at, name in names.items()]


def constant_starts(graph: Graph, scalars: Sequence[int], vector: str) -> list[str]:
    """Statements that start the constants, in a vector that holds the nodes `scalars`."""
    return [
        f"{vector}[{at}] = {constant.initial!r}  # {stem(constant.name)}"
        for at, constant in enumerate(map(graph.constants.get, scalars))
        if constant
    ]


def most_scratch(graph: Graph) -> int:
    """The most values that one operator holds for a case while it works."""
    rows = enumerate(graph.rows)
    held = (op.scratch(graph.incoming(at), *given) for at, (op, _, given, _) in rows if op.scratch)
    return max(held, default=0)


def chunked_forward(graph: Graph, step: list[str], covariates: int) -> str:
    """`forward`, which fills `y[part]` by `step` for as many cases as fit a fixed memory."""
    cases = max(1, VALUES_AT_ONCE // (sum(map(prod, graph.shapes)) + most_scratch(graph)))
    cases = 1 << cases.bit_length() - 1
    lines = [
        f'"""From prepared values to the raw outputs: {shapes_of(graph)}."""',
        f"y = np.empty((len(x), {graph.shapes[-1][0]}))",
        f"for start in range(0, len(x), {cases}):",
        f"    part = slice(start, start + {cases})",
        *(f"    {line}" for line in step),
        "return y",
    ]
    head = "def forward(x, covariates):" if covariates else "def forward(x):"
    return "\n".join([head, *(wrapping.INDENT + line for line in lines)])
