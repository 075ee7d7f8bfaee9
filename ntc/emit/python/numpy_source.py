"""A graph as one flat numpy function, for inference."""

from ntc.emit.backend import ModelSpec
from ntc.emit.names import quoted
from ntc.emit.outline import Outline
from ntc.emit.python import wrapping
from ntc.emit.python.assembly import (
    PythonBackend,
    assemble,
    chunked_forward,
    constant_starts,
    inputs_of,
    legend,
    shapes_of,
)
from ntc.emit.python.body import Block, Body
from ntc.emit.python.code import Code, literal
from ntc.emit.python.dialects import NUMPY
from ntc.emit.python.helpers import Helpers
from ntc.emit.python.stored_weights import enclosed, entry
from ntc.emit.python.wrapping import INDENT
from ntc.ir import Feature, Graph, Weights
from ntc.ir.folding import fold_norms
from ntc.ops import Tensor

DRAW = '''
def draw(rng, *shape):
    """Random weights, scaled so that a layer keeps the variance of what flows in."""
    return rng.normal(0.0, np.prod(shape[1:]) ** -0.5, shape)
'''


class _Function(Body):
    def __init__(self, graph: Graph, weights: Weights | None, features: tuple[Feature, ...]):
        outline = Outline(graph, weights, training=False)
        super().__init__(outline, NUMPY, Helpers(NUMPY.helpers), Block.whole(outline.graph, []))
        self.weights, self.features = outline.weights, features
        self.scalars: list[int] = []
        self.layers: dict[str, int] = {}
        self.write()

    def scalar_weight(self, index: int) -> Code:
        if self.weights is not None:
            return literal(self.weights[index])
        self.scalars.append(index)
        return Code(f"w[{len(self.scalars) - 1}]")

    def layer(self, index: int, name: str) -> str:
        self.layers[name] = index
        return f'{"weights" if self.weights is None else "WEIGHTS"}["{name}"]'

    def source(self, head: str, summary: str) -> str:
        lines = [f"def {head}:", f'{INDENT}"""{summary}"""']
        if self.scalars:
            lines.append(f'{INDENT}w = weights["w"]')
        lines += legend(self.graph, self.features, INDENT)
        return "\n".join(lines + [line for s in self.statements for line in s.lines(INDENT)])


class NumpyBackend(PythonBackend):
    name, dialect = NUMPY.name, NUMPY

    def write(self, model: ModelSpec) -> str:
        graph, weights, shapes = model.graph, model.weights, shapes_of(model.graph)
        if weights is not None:
            graph, weights = fold_norms(graph, weights, self.network_dtype)
        function, inputs = _Function(graph, weights, model.features), inputs_of(graph)
        if function.weights is None:
            function.helpers.offer(DRAW)
            forward = function.source(f"forward({inputs}, weights)", f"From {shapes}.")
            usage = f"It is untrained. forward({inputs}, init()) maps {shapes}."
            return assemble(model, [_init(function), forward], function.helpers, usage, [])
        name = "tree" if graph.is_tree else "network"
        batch = inputs_of(graph, "np.asarray({}[part], dtype=float)")
        definitions = [
            function.source(f"{name}({inputs})", "The outputs for one batch of prepared cases."),
            chunked_forward(graph, [f"y[part] = {name}({batch})"], model.covariates),
        ]
        stored = []
        for layer, owner in function.layers.items():
            arrays = function.weights[owner]
            entries = [entry(key, arrays[key]) for key in function.graph.tensors(owner)]
            stored.append(enclosed(f'"{layer}": {{', entries, "},"))
        return assemble(
            model, definitions, function.helpers, f"forward({inputs}) maps {shapes}.", stored
        )


def _init(function: _Function) -> str:
    drawn = f"rng.normal(0.0, 0.5, {len(function.scalars)})"
    starts = constant_starts(function.graph, function.scalars, f"{INDENT}w")
    items = [f'"w": {"w" if starts else drawn}'] if function.scalars else []
    for layer, owner in function.layers.items():
        tensors = function.graph.tensors(owner).items()
        arrays = ", ".join(f"{quoted(key)}: {_fresh(tensor)}" for key, tensor in tensors)
        items.append(f'"{layer}": {{{arrays}}}')
    lines = ["def init(seed=0):", f'{INDENT}"""Fresh weights, the same for the same seed."""']
    if function.scalars or any("(rng, " in item for item in items):
        lines.append(f"{INDENT}rng = np.random.default_rng(seed)")
    lines += [f"{INDENT}w = {drawn}", *starts] if starts else []
    return "\n".join(lines + wrapping.statement("return ", f"{{{', '.join(items)}}}"))


def _fresh(tensor: Tensor) -> str:
    if len(tensor.shape) > 1:
        return f"draw(rng, {', '.join(map(str, tensor.shape))})"
    size = tensor.shape[0] if len(tensor.shape) == 1 else tensor.shape
    named = {0.0: f"np.zeros({size})", 1.0: f"np.ones({size})"}
    return named.get(tensor.start, f"np.full({size}, {tensor.start})")
