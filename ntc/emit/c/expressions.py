"""The table of primitives in C, elementwise operators made of them, and a tree's statements."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ntc.emit.c.text import Block, comment
from ntc.emit.c.unit import Unit
from ntc.emit.evaluation import apply, walk_tree
from ntc.emit.names import operator_name
from ntc.emit.outline import Outline
from ntc.ir.footprint import features_read
from ntc.ops import COMMITTEE, NEGATE, PRODUCT, SUBTRACT, SUM, Operator
from ntc.ops.primitives import LIBRARY_FUNCTIONS

SUM_LEVEL, PRODUCT_LEVEL, ATOM = range(3)
LONGEST_INLINED = 60


class Code(NamedTuple):
    text: str
    level: int = ATOM

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def _infix(symbol: str, level: int, left: Code, right: Code) -> Code:
    return Code(f"{left.within(level)} {symbol} {right.within(level + 1)}", level)


def _call(name: str, *operands: Code) -> Code:
    return Code(f"{name}({', '.join(each.text for each in operands)})")


def primitives(real: str) -> dict[str, Callable[..., Code]]:
    suffix = "f" * (real == "float")
    called = {name: name + suffix for name in (*LIBRARY_FUNCTIONS, "pow")}
    called |= {"abs": f"fabs{suffix}", "max": "maximum", "min": "minimum"}
    called |= {"arcsin": f"asin{suffix}", "arctan": f"atan{suffix}"}
    called |= {name: name for name in ("sign", "relu", "sigmoid", "nonzero")}
    return {
        "add": partial(_infix, "+", SUM_LEVEL),
        "sub": partial(_infix, "-", SUM_LEVEL),
        "mul": partial(_infix, "*", PRODUCT_LEVEL),
        "div": partial(_infix, "/", PRODUCT_LEVEL),
        "neg": lambda x: Code(f"-{x.within(ATOM)}", PRODUCT_LEVEL),
        **{name: partial(_call, function) for name, function in called.items()},
    }


class Elementwise:
    """An operator whose expression is more than one call becomes a function of the file."""

    def __init__(self, unit: Unit) -> None:
        self._unit, self._primitives = unit, primitives(unit.real)
        self._functions: dict[Operator, str] = {}

    def literal(self, value: float) -> Code:
        text = self._unit.number(value)
        return Code(text, PRODUCT_LEVEL if text.startswith("-") else ATOM)

    def __call__(self, operator: Operator, operands: Sequence[Code]) -> Code:
        if operator is COMMITTEE:
            total, count = self(SUM, operands), len(operands)
            return self._primitives["div"](total, self.literal(count)) if count > 1 else total
        is_one_call = (operator.expression or "").removesuffix("(x)") in self._primitives
        if is_one_call or operator in (SUM, PRODUCT, SUBTRACT, NEGATE):
            return apply(operator, operands, self._primitives, self.literal)
        if operator not in self._functions:
            unit, variables = self._unit, "xy"[: len(operands)]
            self._functions[operator] = name = unit.names.new(operator_name(operator))
            body = Block()
            value = apply(operator, [*map(Code, variables)], self._primitives, self.literal)
            body.add(f"return {value.text};")
            parameters = ", ".join(f"{unit.real} {each}" for each in variables)
            unit.definitions.append(body.function(f"static {unit.real} {name}({parameters})"))
        return _call(self._functions[operator], *operands)


def write_tree(unit: Unit, outline: Outline, names: Sequence[str]) -> int:
    """Define `tree`, from the features that it reads to its outputs. Gives how many both are."""
    graph, elementwise, body = outline.graph, Elementwise(unit), Block()
    read, weights = features_read(graph), list((outline.weights or {}).values())
    if graph.owners:
        body.add(f"const double *w = {unit.array('w', weights)};")
    features = [Code("")] * graph.shapes[0][0]
    for at, feature in enumerate(read):
        features[feature] = Code(f"x[{at}]")
    symbols = {node: Code(f"w[{at}]") for at, node in enumerate(graph.owners)}

    def compute(node: int, operands: list[Code]) -> Code:
        value = elementwise(graph.operators[node], operands)
        name = graph.names.get(node)
        if not name and graph.uses[node] == 1 and len(value.text) <= LONGEST_INLINED:
            return value
        home = outline.made_by.get(node)
        name = unit.names.new(name or outline.yielded_by.get(node) or (home.rule if home else "h"))
        body.add(f"const double {name} = {value.text};")
        return Code(name)

    outputs = walk_tree(graph, weights, features, elementwise.literal, compute, symbols)
    body.add(*(f"y[{at}] = {value.text};" for at, value in enumerate(outputs)))
    if not read:
        body.add("(void)x;")
    legend = [f"  x[{at}] is {names[feature]}" for at, feature in enumerate(read)]
    legend += [f"  w[{at}] is {each.name}" for at, each in graph.named_weights.items()]
    head = "static void tree(const double *x, double *y)"
    unit.definitions.append(f"{comment('On prepared values.', *legend)}\n{body.function(head)}")
    return len(read) + graph.shapes[-1][0]
