"""A graph as an nn.Module, with a class for each block that repeats."""

from collections import Counter
from collections.abc import Iterator
from string import Template
from typing import Any, NamedTuple

import numpy as np

from ntc.emit.backend import ModelSpec
from ntc.emit.names import stem
from ntc.emit.outline import Outline
from ntc.emit.python import stored_weights, wrapping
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
from ntc.emit.python.dialects import TORCH
from ntc.emit.python.helpers import Helpers, is_taken
from ntc.emit.python.wrapping import INDENT
from ntc.emit.pytorch.blocks import repeated_blocks
from ntc.emit.pytorch.torch_tuning import tuned_for_torch
from ntc.ir.folding import fold_norms
from ntc.ops.operator import template

METHOD = 2 * INDENT

TRAINED = """\
@cache
def trained():
    with torch.random.fork_rng(devices=[]):  # making layers draws random numbers
        return Model().requires_grad_(False)"""


class Place(NamedTuple):
    """Where an owner's weights are in a Model: a layer, or one element of a module's `w`."""

    module: str
    element: int | None = None


class _Member(NamedTuple):
    """An attribute: a layer, or an inner block."""

    name: str
    owner: int
    use: "_Use | None" = None


class _Use(Body):
    """One use of a block. Uses that are written alike share a class."""

    def __init__(self, writer: "TorchWriter", block: Block) -> None:
        super().__init__(writer.outline, TORCH, writer.helpers, block)
        self.writer = writer
        self.scalars: list[int] = []
        self.members: list[_Member] = []
        self.write()
        kinds = tuple(use.peers[0] if use else self._layer(at)[0] for _, at, use in self.members)
        text = tuple(statement[:2] for statement in self.statements)
        self.peers: list[_Use] = writer.classes.setdefault((stem(self.scope.rule), kinds, text), [])
        self.peers.append(self)
        self.constructor: tuple[str, dict[str, Any]] = "", {}

    def scalar_weight(self, index: int) -> Code:
        self.scalars.append(index)
        return Code(f"self.w[{len(self.scalars) - 1}]")

    def layer(self, index: int, name: str) -> str:
        self.members.append(_Member(name, index))
        return f"self.{name}"

    def inner_block(self, block: Block, name: str) -> str:
        self.members.append(_Member(name, block.scope.start, _Use(self.writer, block)))
        return f"self.{name}"

    def constructors(self) -> list[tuple[str, dict[str, Any]]]:
        """For each member, a template and the numbers to fill it with."""
        return [use.constructor if use else self._layer(at) for _, at, use in self.members]

    def places(self, path: tuple[str, ...] = ()) -> Iterator[tuple[int, Place]]:
        for element, owner in enumerate(self.scalars):
            yield owner, Place(".".join(path), element)
        for name, owner, use in self.members:
            yield from (
                use.places((*path, name)) if use else [(owner, Place(".".join((*path, name))))]
            )

    def _layer(self, index: int) -> tuple[str, dict[str, Any]]:
        operator, _, arguments, _ = self.graph.rows[index]
        incoming = self.graph.incoming(index)
        assert operator.layer
        text = template(operator.layer, incoming, *arguments)
        fields = operator.fields(incoming, *arguments)
        return text.template, {name: fields[name] for name in text.get_identifiers()}


class TorchBackend(PythonBackend):
    name, dialect, network_dtype = TORCH.name, TORCH, np.float32

    def write(self, model: ModelSpec) -> str:
        return TorchWriter(model).source()


class TorchWriter:
    def __init__(self, model: ModelSpec) -> None:
        graph, weights = model.graph, model.weights
        if weights is not None:
            graph, weights = fold_norms(graph, weights, np.float32)
            graph = tuned_for_torch(graph) if model.graph.takes_any_layout else graph
        self.model, self.graph = model, graph
        self.outline = Outline(graph, weights, training=weights is None)
        self.helpers = Helpers(TORCH.helpers)
        self.classes: dict[object, list[_Use]] = {}
        """Inner classes come before those that hold them, and the model's is the last."""
        shown = self.outline.graph
        self.whole = _Use(self, Block.whole(shown, repeated_blocks(shown)))
        places = dict(self.whole.places())
        self.places = [places[owner] for owner in shown.owners]
        self.stored = list(self._stored(self.outline.weights)) if self.outline.weights else []

    def source(self) -> str:
        *blocks, model = self.classes.values()
        names = _class_names([uses[0].scope.rule for uses in blocks])
        definitions = [
            self._class(name, f"The rule `{stem(uses[0].scope.rule)}`.", uses)
            for name, uses in zip(names, blocks, strict=True)
        ]
        shapes = shapes_of(self.graph)
        definitions.append(self._class("Model", f"From {shapes}.", model))
        usage = f"It is untrained. Model() maps {shapes}."
        if self.model.weights is not None:
            dtype = "float64" if self.graph.is_tree else "float32"
            batch = f"torch.from_numpy(np.array({{}}[part], dtype=np.{dtype}))"
            step = [f"batch = {batch.format('x')}", "y[part] = trained()(batch).numpy()"]
            if self.graph.covariates:
                beside = f"beside = {batch.format('covariates')}"
                step[1:] = beside, "y[part] = trained()(batch, beside).numpy()"
            definitions += [TRAINED, chunked_forward(self.graph, step, self.model.covariates)]
            usage = f"Model() is trained. It maps {shapes}, as forward(x) does in numpy."
        return assemble(self.model, definitions, self.helpers, usage, self.stored)

    def _class(self, name: str, summary: str, uses: list[_Use]) -> str:
        first, is_model = uses[0], uses[0] is self.whole
        parameters, constructors = _parameterised(name, uses)
        setup = [f"{METHOD}super().__init__()"]
        if first.scalars:
            setup.append(f"{METHOD}self.w = nn.Parameter(0.5 * torch.randn({len(first.scalars)}))")
            setup += constant_starts(first.graph, first.scalars, f"{METHOD}self.w.data")
        for member, constructor in zip(first.members, constructors, strict=True):
            setup += wrapping.statement(f"self.{member.name} = ", constructor, METHOD)
        if is_model and self.stored:
            load = "self.load_state_dict({key: torch.tensor(a) for key, a in WEIGHTS.items()})"
            steps = [*["self.double()"] * self.graph.is_tree, load, "self.eval()"]
            setup += [METHOD + step for step in steps]
        lines = [f"class {name}(nn.Module):", f'{INDENT}"""{summary}"""', ""]
        if len(setup) > 1:
            head = f"__init__({', '.join(['self', *parameters])}):"
            lines += [*wrapping.statement("def ", head), *setup, ""]
        lines.append(f"{INDENT}def forward(self, {inputs_of(self.graph) if is_model else 'x'}):")
        if is_model:
            lines += legend(first.graph, self.model.features, METHOD)
        for alike in zip(*(use.statements for use in uses), strict=True):
            shared = alike[0] if len(set(alike)) == 1 else alike[0]._replace(shape=())
            lines += shared.lines(METHOD)
        return "\n".join(lines)

    def _stored(self, weights: dict[int, Any]) -> Iterator[str]:
        scalars: dict[str, list[str]] = {}
        for (owner, weight), (module, element) in zip(weights.items(), self.places, strict=True):
            if element is None:
                for key in self.outline.graph.tensors(owner):
                    yield stored_weights.entry(f"{module}.{key}", weight[key])
            else:
                scalars.setdefault(module, []).append(literal(weight).text)
        for module, values in scalars.items():
            head = f'"{module}.w": ' if module else '"w": '
            lines = wrapping.statement(head, f"np.array([{', '.join(values)}]),", INDENT)
            yield "\n".join(line.removeprefix(INDENT) for line in lines)


def _parameterised(name: str, uses: list[_Use]) -> tuple[list[str], list[str]]:
    """A class's parameters and its members' constructors. Tells each use how it is called.

    A number that differs between the uses becomes a parameter, one for all that vary alike.
    """
    parameters: dict[tuple[Any, ...], str] = {}
    taken: Counter[str] = Counter()
    constructors = []
    for alike in zip(*(use.constructors() for use in uses), strict=True):
        fields = {}
        for field in alike[0][1]:
            values = tuple(numbers[field] for _, numbers in alike)
            if len(set(values)) > 1 and values not in parameters:
                word = stem(field)
                taken[word] += 1
                is_plain = taken[word] == 1 and not is_taken(word)
                parameters[values] = word if is_plain else f"{word}_{taken[word]}"
            fields[field] = parameters.get(values, values[0])
        constructors.append(Template(alike[0][0]).substitute(fields))
    call = f"{name}({', '.join(f'{word}=${word}' for word in parameters.values())})"
    for at, use in enumerate(uses):
        use.constructor = call, {word: values[at] for values, word in parameters.items()}
    return list(parameters.values()), constructors


def _class_names(rules: list[str]) -> Iterator[str]:
    words = ["".join(w[:1].upper() + w[1:] for w in stem(rule).split("_")) for rule in rules]
    names = [f"{stem(word).removesuffix('Block')}Block" for word in words]
    totals, seen = Counter(names), Counter[str]()
    for name in names:
        seen[name] += 1
        yield f"{name}{seen[name]}" if totals[name] > 1 else name
