"""Rewrites a tree on raw values as one whose values and weights are all near 1.

Each node gets a unit, and the new tree computes the node's value over its unit. A weight takes
whatever unit brings its branch to the size of its neighbours, or to 1 under a function.
"""

from collections.abc import Sequence
from math import inf, isnan, nan, prod
from typing import Any, NamedTuple

import numpy as np

from ntc.ir import Graph, GraphBuilder
from ntc.ir.annotations import Constant
from ntc.ops import (
    CONCAT,
    CONSTANT,
    DIVIDE,
    INDEX,
    POWER,
    PRODUCT,
    SUBTRACT,
    SUM,
    WEIGHT,
    WHOLE_POWER,
)
from ntc.train.trees.sample import FixedPart, Sample

DEGREES = {"negate": 1.0, "abs": 1.0, "relu": 1.0, "leaky_relu": 1.0, "square": 2.0, "sqrt": 0.5}
"""The operators for which f(k * x) is k ** degree * f(x), if k is positive."""

_FREE = 0.0  # in place of a size, where weights can give a node any
_STRANGE_SLOPE, _STRANGE_BIAS = 10.0, 4.0


class Moments(NamedTuple):
    """Of each column. Neither of the last two is 0."""

    mean: Any
    deviation: Any
    size: Any
    """The root mean square."""


def moments(columns: np.ndarray, row_weights: np.ndarray | None = None) -> Moments:
    columns = columns.astype(float)
    mean = np.average(columns, 0, row_weights)
    deviation = np.sqrt(np.average(np.square(columns - mean), 0, row_weights))
    size = np.where((size := np.hypot(mean, deviation)) > 0, size, 1.0)
    return Moments(mean, np.where(deviation > 1e-12 * size, deviation, size), size)


class Rescaled:
    """`graph` reads each feature over its size, and after those each one standardised.

    It yields standardised targets. In a sum that has a bias, `w * x[i]` reads the standardised
    feature, and the bias makes up for its mean.
    """

    def __init__(
        self, raw: Graph, weights: Sequence[Any], x: Moments, y: Moments, sample: Sample
    ) -> None:
        """`weights` has those that are known."""
        self._raw, self._x, self._y = raw, x, y
        self._known = raw.by_owner(weights)
        self._places = {node: at for at, node in enumerate(raw.owners)}
        self._centred: dict[int, tuple[int, int, int]] = {}
        """For such a product, its weight, its feature and the bias."""
        self._offsets: dict[int, float] = {}
        """For the bias of an output, the targets' mean."""
        self._sizes = self._find_sizes(sample)
        units = self._hand_down()
        self.units = [units[node] for node in raw.owners]
        self.graph = self._rewritten(units)

    def scaled(self, weights: Sequence[Any], is_child: bool = False) -> list[float]:
        """A child may have a weight from another feature, or a bias that made up for one."""
        raw = [nan if each is None else each for each in weights]
        for weight, _, _ in self._centred.values() if is_child else ():
            if abs(raw[weight]) > _STRANGE_SLOPE * self.units[weight]:
                raw[weight] = nan
        result = self._shifted(raw, 1)
        for _, _, bias in self._centred.values() if is_child else ():
            if abs(result[bias]) > _STRANGE_BIAS * self.units[bias]:
                result[bias] = 0.0
        return [weight / unit for weight, unit in zip(result, self.units, strict=True)]

    def unscaled(self, weights: Sequence[Any]) -> list[float]:
        raw = self._shifted([w * unit for w, unit in zip(weights, self.units, strict=True)], -1)
        for at, constant in self._raw.named_weights.items() if self._raw.constants else ():
            raw[at] = min(max(raw[at], constant.min), constant.max)  # against rounding
        return raw

    def _shifted(self, weights: list[float], sign: int) -> list[float]:
        for weight, feature, bias in self._centred.values():
            if not isnan(weights[weight]):
                weights[bias] += sign * weights[weight] * self._x.mean[feature]
        for bias, offset in self._offsets.items():
            weights[bias] -= sign * offset
        return weights

    def _degree(self, node: int) -> float | None:
        """In its first operand. A trained exponent counts as what it starts from."""
        operator, operands, _, _ = self._raw.rows[node]
        if operator is not POWER and operator is not WHOLE_POWER:
            return DEGREES.get(operator.name)
        kind, _, arguments, _ = self._raw.rows[operands[1]]
        return arguments[0] if kind is CONSTANT else self._known.get(operands[1]) or 1.0

    def _find_sizes(self, sample: Sample) -> list[float]:
        sizes = [1.0]
        parts: list[FixedPart | None] = [None]
        for node, (operator, operands, arguments, _) in enumerate(self._raw.rows[1:-1], 1):
            part = None
            if operator is WEIGHT:
                size = _FREE
            elif operator is INDEX:
                size, part = self._x.size[arguments[0]], sample.part(INDEX, *arguments)
            elif operator is CONSTANT:
                size, part = abs(arguments[0]) or 1.0, sample.part(CONSTANT, *arguments)
            elif all(map(parts.__getitem__, operands)):
                part = sample.part(operator, *map(parts.__getitem__, operands))
                size = _sane(part.size)
            elif operator is SUM or operator is SUBTRACT:
                size = max(map(sizes.__getitem__, operands))
            elif operator is PRODUCT or operator is DIVIDE:
                own = [sizes[each] for each in operands]
                size = all(own) and _sane(prod(own) if operator is PRODUCT else own[0] / own[1])
            else:
                degree, base = self._degree(node), sizes[operands[0]]
                size = 1.0 if degree is None else base and _raised(base, degree)
            sizes.append(float(size))
            parts.append(part)
        return sizes

    def _hand_down(self) -> list[float]:
        """Each node's size, where the free ones take theirs from the first user that has one."""
        raw, sizes = self._raw, self._sizes
        units, biases = list(sizes), dict[int, int]()
        for at, node in enumerate(raw.operands[-1]):
            if (bias := self._bias(node)) is not None and raw.uses[node] == 1:
                self._offsets[bias] = self._y.mean[at]
            size, deviation = self._y.size[at], self._y.deviation[at]
            units[node] = units[node] or (size if bias is None else min(size, deviation))
        for node in range(len(sizes) - 1, 0, -1):
            operator, operands, _, _ = raw.rows[node]
            unit = units[node] = units[node] or 1.0
            if operator is SUM or operator is SUBTRACT:
                bias = biases.get(node, self._bias(node))
                for each in operands:
                    units[each] = units[each] or unit
                    if bias is not None and operator is SUM and raw.uses[each] == 1:
                        biases[each] = bias
            elif not (free := [each for each in operands if not units[each]]):
                continue
            elif operator is PRODUCT:
                rest = prod(units[each] or 1.0 for each in operands)
                if node in biases and len(operands) == 2 and self._is_plain_weight(free[0]):
                    kind, _, arguments, _ = raw.rows[sum(operands) - free[0]]
                    if kind is INDEX:
                        self._centred[node] = self._places[free[0]], arguments[0], biases[node]
                        rest = self._x.deviation[arguments[0]]
                units[free[0]] = _sane(unit / _sane(rest))
            elif operator is DIVIDE:
                above, below = (units[each] or 1.0 for each in operands)
                units[free[0]] = _sane(unit * below if free[0] == operands[0] else above / unit)
            elif free[0] == operands[0] and (degree := self._degree(node)):
                units[free[0]] = _raised(unit, 1 / degree)
        return units

    def _bias(self, node: int) -> int | None:
        operator, operands, _, _ = self._raw.rows[node]
        found = filter(self._is_plain_weight, operands if operator is SUM else ())
        return next((self._places[each] for each in found), None)

    def _is_plain_weight(self, node: int) -> bool:
        raw = self._raw
        return node in self._places and raw.uses[node] == 1 and node not in raw.constants

    def _rewritten(self, wanted: list[float]) -> Graph:
        raw, features = self._raw, len(self._x.mean)
        builder = GraphBuilder((2 * features,))
        nodes, units = [0], [1.0]

        def times(node: int, factor: float) -> int:
            if abs(factor - 1) < 1e-9:
                return node
            return builder.merge(PRODUCT, (builder.constant(factor), node))

        def in_unit(node: int, unit: float) -> int:
            return times(nodes[node], units[node] / unit)

        for node, (operator, operands, arguments, _) in enumerate(raw.rows[1:-1], 1):
            unit = wanted[node]
            if operator is WEIGHT:
                new = builder.weight()
                if constant := raw.constants.get(node):
                    numbers = (each and each / unit for each in constant[1:])
                    builder.annotated().constants[new] = Constant(constant.name, *numbers)  # type: ignore[arg-type]
            elif operator is INDEX:
                new = builder.apply(INDEX, 0, arguments)
            elif operator is CONSTANT:
                new = builder.constant(arguments[0] / unit)
            elif node in self._centred:
                weight, feature, _ = self._centred[node]
                standard = builder.apply(INDEX, 0, (features + feature,))
                new = builder.merge(PRODUCT, (nodes[raw.owners[weight]], standard))
            elif operator is SUM or operator is SUBTRACT:
                new = builder.merge(operator, tuple([in_unit(each, unit) for each in operands]))
            elif operator is PRODUCT or operator is DIVIDE:
                own = [units[each] for each in operands]
                new = builder.merge(operator, tuple([nodes[each] for each in operands]))
                unit = (prod(own) if operator is PRODUCT else own[0] / own[1]) or nan
            else:
                degree = self._degree(node)
                is_trained = operator.merges and raw.operators[operands[1]] is not CONSTANT
                base = 1.0 if degree is None or is_trained else units[operands[0]]
                inner = in_unit(operands[0], base), *(in_unit(each, 1) for each in operands[1:])
                new = builder.merge(operator, inner)
                if base == 1:
                    new = times(new, 1 / unit)
                else:
                    unit = _raised(base, degree or 0, nan)
            nodes.append(new)
            units.append(unit)

        outputs = []
        for node, mean, deviation, _ in zip(raw.operands[-1], *self._y, strict=True):
            outputs.append(in_unit(node, deviation))
            if mean and self._bias(node) not in self._offsets:
                outputs[-1] = builder.merge(SUM, (outputs[-1], builder.constant(-mean / deviation)))
        return builder.finish(builder.merge(CONCAT, tuple(outputs)))


def _sane(size: float, otherwise: float = 1.0) -> float:
    return size if 0 < size < inf else otherwise


def _raised(size: float, degree: float, otherwise: float = 1.0) -> float:
    try:
        return _sane(size**degree, otherwise)
    except OverflowError:
        return otherwise
