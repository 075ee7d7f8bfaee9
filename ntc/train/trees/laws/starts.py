"""Random weights that suit the data, whatever its units.

The targets are handed down the tree as aims. Each weight is drawn so that its branch meets its aim
at a random case, or so that it balances what it is added to. So `x - w` crosses zero inside the
data, and the argument of `exp` lies where that bends.
"""

from typing import Any

import numpy as np

from ntc.emit.evaluation import apply
from ntc.ir import Graph
from ntc.ops import CONSTANT, DIVIDE, INDEX, POWER, PRODUCT, SUBTRACT, SUM, WEIGHT, WHOLE_POWER
from ntc.train.trees.units import DEGREES

_LEVELS = 0.3, 100.0  # of a function's argument
_EXPONENTS = 0.25, 5.0
_FIXED, _OPEN, _FREE, _BARE = range(4)
"""A node has no weight left to draw, has one, can be given any size by them, or is one."""


def draw_starts(
    graph: Graph,
    x: np.ndarray,
    y: np.ndarray,
    given: dict[int, float],
    count: int,
    chance: np.random.Generator,
) -> np.ndarray:
    """(count, weights). `given` holds the weights that are not to be drawn, by position."""
    draw = _Draw(graph, x, count, chance)
    for at, value in given.items():
        draw.values[graph.owners[at]] = np.full((count, 1), value)
    for output, targets in zip(graph.operands[-1], y.T, strict=True):
        draw.value(output, targets)
    return np.hstack([draw.values[node] for node in graph.owners])


class _Draw:
    """Values and aims broadcast to (starts, cases)."""

    def __init__(self, graph: Graph, x: np.ndarray, count: int, chance: np.random.Generator):
        self.graph, self.x, self.count, self.chance = graph, x, count, chance
        self.values: dict[int, Any] = {}

    def value(self, node: int, aim: Any = None) -> Any:
        if node not in self.values:
            self.values[node] = self._new_value(node, aim)
        return self.values[node]

    def _new_value(self, node: int, aim: Any) -> Any:
        operator, operands, arguments, _ = self.graph.rows[node]
        if operator is INDEX:
            return self.x[:, arguments[0]]
        if operator is CONSTANT:
            return np.float64(arguments[0])
        if operator is WEIGHT:
            return self._weight(node, aim)
        if operator is SUM or operator is SUBTRACT:
            self._terms(operands, operator is SUBTRACT, aim)
        elif operator is PRODUCT or operator is DIVIDE:
            self._factors(operands, operator is DIVIDE, aim)
        elif operator is POWER or operator is WHOLE_POWER:
            self._power(operands[0], operands[1], aim)
        elif operator.name in DEGREES:
            self.value(operands[0], self._root(aim, DEGREES[operator.name]))
        else:
            level = self._sizes(*_LEVELS) * self._signs(0.5)
            if operator.name == "exp" and aim is not None:
                level = self._either(0.7, np.log(abs(aim)), level)
            elif operator.name == "log":
                level = None if not self._is_free(operands[0]) else abs(level)
            for operand in operands:
                self.value(operand, level)
        return apply(operator, [self.values[operand] for operand in operands])

    def _weight(self, node: int, aim: Any) -> np.ndarray:
        drawn = self._sizes(0.1, 10) if aim is None else self._at_a_case(aim)
        drawn = np.where(np.isfinite(drawn) & (drawn != 0), drawn, self._sizes(0.1, 10))
        if constant := self.graph.constants.get(node):
            low, high = constant.min, constant.max
            drawn = np.where((low < drawn) & (drawn < high), drawn, -drawn)
            if np.isfinite(high - low):
                inside = low + (high - low) * self._either(
                    0.5, self._shares(), self._sizes(1e-6, 1)
                )
            else:
                edge, side = (low, 1) if np.isfinite(low) else (high, -1)
                inside = edge + side * np.maximum(abs(drawn), abs(edge)) * self._sizes(0.01, 10)
            drawn = np.where((low < drawn) & (drawn < high), drawn, inside)
        return drawn

    def _terms(self, operands: tuple[int, ...], subtracts: bool, aim: Any) -> None:
        total, places = None, self._in_order(operands)
        for place in places:
            sign = -1 if subtracts and place else 1
            if total is None:
                own = None if aim is None else aim * self._either(0.5, 1, self._jitter())
            else:
                own = self._at_a_case(total) * self._either(0.3, -1, self._jitter())
                if aim is not None:
                    own = self._either(0.5, aim - total, own)
            value = sign * self.value(operands[place], None if own is None else sign * own)
            total = value if total is None else total + value

    def _factors(self, operands: tuple[int, ...], divides: bool, aim: Any) -> None:
        *others, last = self._in_order(operands)
        rest: Any = np.float64(1)
        for place in others:
            value = self.value(operands[place])
            rest = rest / value if divides and place else rest * value
        if aim is not None:
            if aim.shape[-1] == 1 and rest.ndim:  # a level, to be spanned or reached
                span, largest = np.ptp(rest, -1, keepdims=True), abs(rest).max(-1, keepdims=True)
                whole = np.where(span > 0, self._either(0.5, span, largest), largest)
                rest = self._either(0.75, whole, self._at_a_case(rest))
            aim = rest / aim if divides and last else aim / rest
        self.value(operands[last], aim)

    def _power(self, base: int, exponent: int, aim: Any) -> None:
        level = self._sizes(*_EXPONENTS) * self._signs(0.25)
        if not self._is_free(base) and aim is not None:
            level = self._either(0.5, np.log(abs(aim)) / np.log(abs(self.value(base))), level)
        self.value(base, self._root(aim, self.value(exponent, level)))

    def _root(self, aim: Any, degree: Any) -> Any:
        if aim is None:
            return None
        return aim if np.all(degree == 1) else abs(aim) ** (1 / degree)

    def _in_order(self, operands: tuple[int, ...]) -> list[int]:
        """Those that can meet an aim best come last, when the others are known."""

        freedom = self._freedom()
        return sorted(range(len(operands)), key=lambda place: (freedom[operands[place]], -place))

    def _is_free(self, node: int) -> bool:
        return self._freedom()[node] >= _FREE

    def _freedom(self) -> list[int]:
        found: list[int] = []
        for node, (operator, operands, _, _) in enumerate(self.graph.rows):
            own = [found[each] for each in operands]
            if node in self.values or not own:
                found.append(_BARE if operator is WEIGHT and node not in self.values else _FIXED)
                continue
            if operator is SUM or operator is SUBTRACT:
                is_free = min(own) >= _FREE
            elif operator is PRODUCT or operator is DIVIDE or operator.name in DEGREES:
                is_free = max(own) >= _FREE
            else:
                is_free = operator in (POWER, WHOLE_POWER) and own[0] >= _FREE
            found.append(_FREE if is_free else min(max(own), _OPEN))
        return found

    def _at_a_case(self, values: Any) -> np.ndarray:
        cases = self.chance.integers(len(self.x), size=(self.count, 1))
        return np.take_along_axis(np.broadcast_to(values, (self.count, len(self.x))), cases, 1)

    def _shares(self) -> np.ndarray:
        return self.chance.random((self.count, 1))

    def _sizes(self, low: float, high: float) -> np.ndarray:
        return low * (high / low) ** self._shares()

    def _either(self, share: float, one: Any, other: Any) -> np.ndarray:
        return np.where(self._shares() < share, one, other)

    def _signs(self, negative: float) -> np.ndarray:
        return self._either(negative, -1, 1)

    def _jitter(self) -> np.ndarray:
        return self._signs(0.4) * self._either(0.6, self._sizes(0.1, 3), self._sizes(1e-3, 100))
