"""Rewrites a graph for training on the CPU: chains around convolutions become fused units.

The rewritten graph has the same weights, regrouped, and the same outputs and gradients.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from math import prod
from typing import Any, NamedTuple, cast

import numpy as np

from ntc.ir import Graph, GraphBuilder, Weights
from ntc.ops import BUILT_IN, SUM, Operator, Tensor
from ntc.ops.tensors.convolution import Convolution

WIDEST = 64 * 64
"""Channels in times channels out. Torch's own kernels are made for wider layers."""

CONV, BATCHNORM, RELU, MAXPOOL = (BUILT_IN[n] for n in ("conv", "batchnorm", "relu", "maxpool"))

_ALONG_MEMORY = {
    BUILT_IN[name]: Operator(name, torch=f"$x.permute(1, 2, 0).{method}(dim=1).T")
    for name, method in (("global_avg", "mean"), ("global_max", "amax"))
}
"""Global pools of a unit's result. Torch reduces it several times faster in this order."""

_HELPER = """
def fused_unit(*fields):
    from ntc.train.networks.fusion.fused import FusedUnit

    return FusedUnit(*fields)

def augmented(x, chain):
    from ntc.train.networks.fusion.augmentation import augment

    return augment(x, *chain)
"""
_AUGMENTATIONS = ("random_flip", "random_gain", "random_order", "random_shift", "random_stretch")
_NORM_NAMES = {
    "scale": "weight",
    "shift": "bias",
    "running_mean": "running_mean",
    "running_var": "running_var",
}


class Unit(NamedTuple):
    """`sum((batchnorm -> relu -> conv){n}) -> maxpool`, in which only a `conv` must be there."""

    in_channels: int
    channels: int
    kernels: tuple[tuple[int, int, int], ...]
    """Each branch's size, dilation and zeros before the first sample."""
    stride: int
    has_bias: bool
    normalises: bool
    rectifies: bool
    window: int = 1

    @property
    def sizes(self) -> list[int]:
        return [size for size, _, _ in self.kernels]

    def shifts(self) -> list[range]:
        """For each branch, how many samples ahead each of its taps looks."""
        return [range(-before, step * size - before, step) for size, step, before in self.kernels]

    def tensors(self) -> dict[str, Tensor]:
        """The branches' kernels lie side by side, and their other arrays are stacked."""
        branches = len(self.sizes)
        found = {"weight": Tensor((self.channels, self.in_channels * sum(self.sizes)))}
        if self.has_bias:
            found["bias"] = Tensor((branches, self.channels))
        for name in _NORM_NAMES if self.normalises else ():
            found[name] = Tensor((branches, self.in_channels), not name.startswith("running"))
        return found


class _Match(NamedTuple):
    unit: Unit
    source: int
    convs: list[int]
    norms: list[int]
    covered: list[int]
    """The nodes that the unit computes on the way to its result."""


class Fusion:
    """The rewritten `graph`, and the way between its weights and the original's."""

    def __init__(self, original: Graph) -> None:
        self.original = original
        matches: dict[int, _Match] = {}
        covered: set[int] = set()
        for index in reversed(range(len(original.rows))):
            if index not in covered and (match := self._pooled(index)):
                matches[index] = match
                covered.update(match.covered)
        augmented = self._augmented()
        covered.update(range(1, augmented))
        builder, moved = GraphBuilder(original.shapes[0]), {0: 0}
        self._origins: list[_Match | int] = []
        for index, (operator, operands, arguments, shape) in enumerate(original.rows[1:], 1):
            if index in covered:
                continue
            if match := matches.get(index):
                operator, operands, arguments = _operator(match.unit), (match.source,), ()
            elif index == augmented:
                chain = [(op.name, *args) for op, _, args, _ in original.rows[1 : augmented + 1]]
                operator, operands, arguments = _augmenter(tuple(chain)), (0,), ()
            elif operator in _ALONG_MEMORY and operands[0] in matches:
                operator = _ALONG_MEMORY[operator]
            moved[index] = len(builder.rows)
            builder.rows.append((operator, tuple(moved[n] for n in operands), arguments, shape))
            if operator.weights and index not in original.ties:
                builder.owners.append(moved[index])
                self._origins.append(match or index)
        builder.annotations = original.annotations and original.annotations.moved(moved)
        self.graph = builder.finish(len(builder.rows) - 1)

    def join(self, weights: Weights) -> Weights:
        by_node = dict(zip(self.original.owners, weights, strict=True))
        return [
            by_node[each] if isinstance(each, int) else _joined(each, by_node)
            for each in self._origins
        ]

    def split(self, weights: Weights) -> Weights:
        by_node = {}
        for origin, weight in zip(self._origins, weights, strict=True):
            if isinstance(origin, int):
                by_node[origin] = weight
            else:
                by_node.update(_parts(origin, cast(Mapping, weight)))
        return [by_node[owner] for owner in self.original.owners]

    def _augmented(self) -> int:
        """The last node of the chain of augmentations that a signal goes through first, or 0."""
        graph, last = self.original, 0
        is_stretched = False
        for operator, operands, _, shape in graph.rows[1:]:
            is_next = operands == (last,) and (not last or self.original.uses[last] == 1)
            moves_again = is_stretched and operator.name in _AUGMENTATIONS[-2:]
            augments = operator.is_built_in and operator.name in _AUGMENTATIONS
            if not augments or len(shape) != 2 or not is_next or moves_again:
                break
            is_stretched |= operator.name == "random_stretch"
            last += 1
        return last

    def _pooled(self, index: int) -> _Match | None:
        if self.original.operators[index] is not MAXPOOL:
            return self._summed(index)
        _, (operand,), (window, stride, *_), _ = self.original.rows[index]
        match = (
            self._summed(operand)
            if stride in (0, window) and self.original.uses[operand] == 1
            else None
        )
        return match and match._replace(
            unit=match.unit._replace(window=window), covered=[*match.covered, operand]
        )

    def _summed(self, index: int) -> _Match | None:
        if self.original.operators[index] is not SUM:
            return self._branch(index)
        operands = self.original.operands[index]
        found = [self._branch(each) if self.original.uses[each] == 1 else None for each in operands]
        branches = [each for each in found if each and each.unit.stride == 1]
        kinds = {(each.source, each.unit._replace(kernels=())) for each in branches}
        if len(branches) < len(operands) or len(kinds) > 1:
            return None
        return _Match(
            branches[0].unit._replace(kernels=tuple(each.unit.kernels[0] for each in branches)),
            branches[0].source,
            list(operands),
            [norm for each in branches for norm in each.norms],
            [*operands, *(node for each in branches for node in each.covered)],
        )

    def _branch(self, index: int) -> _Match | None:
        graph = self.original
        if graph.operators[index] is not CONV or len(graph.shapes[index]) != 2:
            return None
        conv, in_channels = Convolution(*graph.arguments[index]), graph.incoming(index)[0]
        (axis,) = conv.axes(graph.incoming(index))
        pads_too_much = max(axis.reach // 4, conv.stride) > axis.length
        if (
            index in graph.shared_layers
            or conv.groups > 1
            or min(conv.stride, conv.dilation) > 1
            or in_channels * conv.channels > WIDEST
            or pads_too_much
        ):
            return None
        (source,) = graph.operands[index]
        before: dict[Operator, int] = {}
        for operator in (RELU, BATCHNORM) if conv.stride == 1 else ():
            is_own = graph.uses[source] == 1 and source not in graph.shared_layers
            if graph.operators[source] is operator and is_own:
                before[operator], (source,) = source, graph.operands[source]
        norms = [before[BATCHNORM]] if BATCHNORM in before else []
        kernels = ((conv.size, conv.dilation, axis.before),)
        parts = bool(conv.bias), bool(norms), RELU in before
        unit = Unit(in_channels, conv.channels, kernels, conv.stride, *parts)
        return _Match(unit, source, [index], norms, list(before.values()))


def split_preamble(graph: Graph) -> tuple[Graph | None, Graph]:
    """The first steps, if they shrink the input alike in every epoch, and the rest."""
    last = 0
    for index, (operator, operands, _, _) in enumerate(graph.rows[1:-1], 1):
        is_shared = any(last in later for later in graph.operands[index + 1 :])
        if operator.weights or operator.training_only or operands != (last,) or is_shared:
            break
        last = index
    if not graph.shapes[last] or prod(graph.shapes[last]) >= prod(graph.shapes[0]):
        return None, graph
    rest = GraphBuilder(graph.shapes[last])
    for operator, operands, arguments, shape in graph.rows[last + 1 :]:
        rest.rows.append((operator, tuple(each - last for each in operands), arguments, shape))
    moved = {at: at - last for at in range(last + 1, len(graph.rows))}
    owners, annotations = [moved[at] for at in graph.owners], graph.annotations
    after = Graph(rest.rows, owners, annotations=annotations and annotations.moved(moved))
    return Graph(graph.rows[: last + 1], []), after


@cache
def _augmenter(chain: tuple[tuple[Any, ...], ...]) -> Operator:
    return Operator("augment", torch=f"augmented($x, {chain})", torch_helpers=_HELPER)


@cache
def _operator(unit: Unit) -> Operator:
    return Operator(
        "unit",
        weights=lambda _: unit.tensors(),
        layer=f"fused_unit{tuple(unit)}",
        torch_helpers=_HELPER,
    )


def _joined(match: _Match, weights: Mapping[int, Any]) -> dict[str, np.ndarray]:
    convs = [weights[node] for node in match.convs]
    kernels = [conv["weight"].reshape(match.unit.channels, -1) for conv in convs]
    arrays = {"weight": np.hstack(kernels)}
    if match.unit.has_bias:
        arrays["bias"] = np.stack([conv["bias"] for conv in convs])
    for name, original in _NORM_NAMES.items() if match.norms else ():
        arrays[name] = np.stack([weights[node][original] for node in match.norms])
    return arrays


def _parts(match: _Match, arrays: Mapping[str, np.ndarray]) -> Iterator[tuple[int, Any]]:
    unit = match.unit
    kernels = np.hsplit(arrays["weight"], unit.in_channels * np.cumsum(unit.sizes[:-1], dtype=int))
    for branch, (node, kernel) in enumerate(zip(match.convs, kernels, strict=True)):
        shaped = {"weight": kernel.reshape(unit.channels, unit.in_channels, -1).copy()}
        yield node, shaped | {"bias": arrays["bias"][branch]} if unit.has_bias else shaped
    for branch, node in enumerate(match.norms):
        yield node, {original: arrays[name][branch] for name, original in _NORM_NAMES.items()}
