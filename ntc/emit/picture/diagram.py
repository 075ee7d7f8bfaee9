"""What a picture of a graph shows: boxes of operators, and labelled arrows between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from ntc import ops
from ntc.emit.backend import ModelSpec
from ntc.emit.names import operator_name, printable, stem
from ntc.emit.outline import Outline
from ntc.ir import Graph
from ntc.ops import Shape, format_shape
from ntc.ops.guards import NEAR

MOST_LINES = 4
LONGEST_NAME = 40
ORDERED = {ops.SUBTRACT: "-", ops.DIVIDE: "/", ops.POWER: "^", ops.WHOLE_POWER: "^"}
ORDERED[NEAR[ops.DIVIDE]] = "/"


@dataclass
class Box:
    lines: list[str]
    kind: str
    rule: str = ""


class Arrow(NamedTuple):
    source: int
    target: int
    weight: str = ""
    """A factor on the way: a number, or `w` before training."""
    shape: str = ""


class Diagram:
    """A `w *` factor is a label on an arrow, and a chain within one rule is one box.

    Like members of a committee are drawn once, and their arrow counts them.
    """

    def __init__(self, model: ModelSpec) -> None:
        outline = Outline(model.graph, model.weights, training=True)
        self.graph, self.weights = outline.graph, outline.weights
        self.features, self.is_tree = model.features, model.graph.is_tree
        self.boxes: list[Box] = []
        self.arrows: list[Arrow] = []
        self._homes = outline.innermost_scopes(least=2)
        self._sources: dict[int, tuple[int, str]] = {}
        """For a node, the box that its value leaves, and the factor on the way."""
        last = len(self.graph.rows) - 1
        self._twins = _twins(self.graph)
        needed = {last}
        for index in range(last, 0, -1):
            needed.update(self._operands(index) if index in needed else ())
        for index in range(last if self.is_tree else last + 1):
            if (index in needed or not self._twins) and not self._is_leaf(index):
                self._add(index)
        if self.is_tree:
            for at, operand in enumerate(self.graph.operands[last]):
                self._box(Box([f"y[{at}]"], "end"), [operand])
        else:
            self._box(Box(["output"], "end"), [last])

    def _operands(self, index: int) -> tuple[int, ...]:
        return self._twins.get(index, self.graph.operands[index])

    def _is_leaf(self, index: int) -> bool:
        """A leaf is drawn afresh beside each of its users."""
        operator = self.graph.operators[index]
        return self._is_number(index) or (self.is_tree and operator in (ops.INPUT, ops.INDEX))

    def _is_number(self, index: int) -> bool:
        return self.graph.operators[index] in (ops.WEIGHT, ops.CONSTANT)

    def _add(self, index: int) -> None:
        operator, operands = self.graph.operators[index], self._operands(index)
        numbers = [each for each in operands if self._is_number(each)]
        others = [each for each in operands if not self._is_number(each)]
        if operator is ops.PRODUCT and len(numbers) == len(others) == 1:
            box, factor = self._source(others[0])
            if not factor:
                self._sources[index] = box, self._label(numbers[0])
                return
        line, home = self._label(index), self._homes.get(index)
        if index in self.graph.shared_layers:
            line += " (shared)"
        if index in self.graph.names:
            line = f"{stem(self.graph.names[index])} = {line}"
        kind = "layer" if operator.layer else "merge" if operator.merges else "plain"
        if len(operands) == 1 and self._continues(index, operands[0]):
            box, _ = self._sources[index] = self._sources[operands[0]]
            self.boxes[box].lines.append(line)
            if operator.layer:
                self.boxes[box].kind = kind
            return
        if operator is ops.SUM and len(numbers) == 1 and others:
            line += f" + {self._label(numbers[0])}".replace("+ -", "- ")
            operands = tuple(others)
        rule = stem(home.rule) if home else ""
        made = Box([line], kind if operands else "input", "" if rule == "start" else rule)
        self._sources[index] = self._box(made, operands, "ab" * (operator in ORDERED)), ""

    def _continues(self, index: int, operand: int) -> bool:
        if operand == 0 or operand not in self._sources or self.graph.uses[operand] > 1:
            return False
        box, factor = self._sources[operand]
        home = self._homes.get(index)
        in_rule = home is not None and stem(home.rule) != "start"
        has_room = not factor and len(self.boxes[box].lines) < MOST_LINES
        return in_rule and has_room and home == self._homes.get(operand)

    def _source(self, index: int) -> tuple[int, str]:
        if index in self._sources:
            return self._sources[index]
        self.boxes.append(Box([self._label(index)], "plain" if self._is_number(index) else "input"))
        return len(self.boxes) - 1, ""

    def _box(self, box: Box, operands: Sequence[int], roles: str = "") -> int:
        """Add a box, with one arrow from each box that feeds it, however often."""
        ways: dict[tuple[int, Shape], list[str]] = {}
        for operand, role in zip_longest(operands, roles):
            source, factor = self._source(operand)
            label = f"{factor} ({role})".lstrip() if role else factor
            ways.setdefault((source, self.graph.shapes[operand]), []).append(label)
        for (source, shape), labels in ways.items():
            label = ", ".join(each or "1" for each in labels)
            if not any(labels):
                label = f"({len(labels)} times)" if labels[1:] else ""
            is_counted = labels[1:] and operands in self._twins.values()  # which needs the room
            shown = format_shape(shape) if shape and not is_counted else ""
            self.arrows.append(Arrow(source, len(self.boxes), label, shown))
        self.boxes.append(box)
        return len(self.boxes) - 1

    def _label(self, index: int) -> str:
        operator, operands, arguments, _ = self.graph.rows[index]
        if constant := self.graph.constants.get(index):
            value = "" if self.weights is None else f" = {self.weights[index]:.3g}"
            return printable(constant.name)[:LONGEST_NAME] + value
        if operator is ops.WEIGHT:
            value = "w" if self.weights is None else f"{self.weights[index]:.3g}"
            return value + " (shared)" * (self.graph.uses[index] > 1)
        if operator is ops.CONSTANT:
            return f"{float(arguments[0]):.3g}"
        if operator in ORDERED:
            return f"a {ORDERED[operator]} b"
        if operator is ops.SLICE:
            return f"x[{arguments[0]}:{arguments[1]}]"
        if operator is ops.INDEX:
            named = self.features and operands == (0,)
            name = printable(str(self.features[arguments[0]])) if named else f"x[{arguments[0]}]"
            return name if len(name) <= LONGEST_NAME else f"{name[:24]}...{name[-13:]}"
        shown = [
            f"{float(value):g}" if each.default is None else f"{each.name}={float(value):g}"
            for each, value in zip(operator.parameters, arguments, strict=True)
            if value != each.default
        ]
        return operator_name(operator) + (f"({', '.join(shown)})" if shown else "")


def _twins(graph: Graph) -> dict[int, tuple[int, ...]]:
    """Each committee's members, where the first of those that are built alike stands for all."""
    if ops.COMMITTEE not in graph.operators:
        return {}
    known: dict[object, int] = {}
    forms: list[int] = []
    twins = {}
    for index, (operator, operands, arguments, _) in enumerate(graph.rows):
        form = operator, arguments, *(forms[each] for each in operands)
        forms.append(known.setdefault(form, len(known)))
        if operator is ops.COMMITTEE:
            firsts: dict[int, int] = {}
            twins[index] = tuple(firsts.setdefault(forms[each], each) for each in operands)
    return twins
