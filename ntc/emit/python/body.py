"""Writes the flat statements that compute one block."""

import re
from collections import Counter
from functools import cached_property
from heapq import heappop, heappush
from typing import NamedTuple

from ntc import ops
from ntc.diagnostics import InputError
from ntc.emit.evaluation import apply
from ntc.emit.names import operator_name, stem
from ntc.emit.outline import Outline
from ntc.emit.python import code, wrapping
from ntc.emit.python.code import ATOM, SUM, Code, batch_shape, literal
from ntc.emit.python.dialects import Dialect
from ntc.emit.python.helpers import Helpers, is_taken_in_function
from ntc.ir import Graph, Scope
from ntc.ops import Shape
from ntc.ops.operator import template

LONGEST_OPERAND = 56
MOST_TERMS = 32  # Python compiles a long chain of + by recursion

_WHOLE_ARGUMENT = re.compile(r"\(\$x[,)]")


class Block(NamedTuple):
    """A use of a rule that is written as a function of its input."""

    scope: Scope
    inner: list["Block"]
    """The blocks directly inside it."""
    height: int = 0

    @classmethod
    def whole(cls, graph: Graph, inner: list["Block"]) -> "Block":
        return cls(Scope("start", 1, len(graph.rows), 0, len(graph.rows) - 1), inner)


class Statement(NamedTuple):
    head: str
    expression: str
    shape: Shape

    def lines(self, indent: str) -> list[str]:
        comment = batch_shape(self.shape) if self.shape else ""
        return wrapping.statement(self.head, self.expression, indent, comment)


class Body:
    """Subclasses say how weights are reached: `scalar_weight`, `layer` and `inner_block`."""

    def __init__(self, outline: Outline, dialect: Dialect, helpers: Helpers, block: Block) -> None:
        self.outline, self.graph = outline, outline.graph
        self.dialect, self.helpers = dialect, helpers
        self.block, self.scope = block, block.scope
        self.statements: list[Statement] = []
        self._values = {block.scope.input: Code("x")}
        self._unbatched: set[int] = set()
        self._numbers: Counter[str] = Counter()
        self._scratch: dict[int, int] = {}
        self._free: list[int] = []
        self._layers: dict[int, str] = {}
        self._given_names: set[str] = set()

    def scalar_weight(self, index: int) -> Code:
        raise NotImplementedError

    def layer(self, index: int, name: str) -> str:
        raise NotImplementedError

    def inner_block(self, block: Block, name: str) -> str:
        raise NotImplementedError

    def write(self) -> None:
        blocks = {block.scope.start: block for block in self.block.inner}
        index = self.scope.start
        while index < self.scope.stop:
            if block := blocks.get(index):
                inner = block.scope
                callee = self.inner_block(block, self._name(stem(inner.rule)))
                value = code.call(callee, self._values[inner.input])
                self._release((inner.input,), inner.stop)
                self._keep(inner.output, value, None)
                index = inner.stop
            else:
                value = self._compute(index)
                self._release(self.graph.operands[index], index + 1)
                self._keep(index, value, self.outline.yielded_by.get(index))
                index += 1
        output = self.scope.output
        result = Statement("return ", self._values[output].text, self.graph.shapes[output])
        self.statements.append(result)

    def _compute(self, index: int) -> Code:
        operator, operands, arguments, shape = self.graph.rows[index]
        if operator is ops.COVARIATES:
            return Code("covariates")
        if not operands:
            self._unbatched.add(index)
            value = self.scalar_weight(index) if operator is ops.WEIGHT else literal(arguments[0])
            constant = self.graph.constants.get(index)
            return self._bind_as(constant.name, value) if constant else value
        if operator is ops.INDEX:
            at = arguments[0]
            picked = f"{at}:{at + 1}" if shape else at
            return Code(f"{self._values[operands[0]].within(ATOM)}[:, {picked}]")
        if operator is ops.CONCAT:
            return self._concatenated(operands)
        if not (operator.expression or operator is ops.SUM or operator is ops.PRODUCT):
            return self._from_text(index, [self._batched(each) for each in operands])
        if self._unbatched.issuperset(operands):
            self._unbatched.add(index)
        values = [self._spread(each, shape) for each in operands]
        constants = [value.constant for value in values]
        if None not in constants:
            return literal(apply(operator, constants))
        if not operator.expression:
            return self._joined(index, values)
        # Trees keep to the primitives, which ONNX runtimes also have in float64.
        if shape and self.dialect.text(operator):
            return self._from_text(index, values)
        return self.dialect.elementwise(operator, values, self.helpers)

    def _spread(self, operand: int, shape: Shape) -> Code:
        """An operand with the axes that let it broadcast to `shape`."""
        value, own = self._values[operand], self.graph.shapes[operand]
        if own == shape or operand in self._unbatched:
            return value
        axes = [":"] * (1 + len(own)) + ["None"] * (len(shape) - len(own))
        return Code(f"{value.within(ATOM)}[{', '.join(axes)}]")

    def _batched(self, operand: int) -> Code:
        value = self._values[operand]
        if operand not in self._unbatched:
            return value
        return Code(self.dialect.repeat.format(self.dialect.as_array(value).text))

    def _concatenated(self, operands: tuple[int, ...]) -> Code:
        values = [self._batched(each) for each in operands]
        shapes = [self.graph.shapes[each] for each in operands]
        if len(values) > 1 and not any(shapes):
            return Code(self.dialect.stack.format(", ".join(value.text for value in values)))
        parts = [
            value.text if shape else f"{value.within(ATOM)}[:, None]"
            for value, shape in zip(values, shapes, strict=True)
        ]
        return Code(self.dialect.concatenate.format(", ".join(parts)) if parts[1:] else parts[0])

    def _joined(self, index: int, values: list[Code]) -> Code:
        operator = self.graph.operators[index]
        join = code.add if operator is ops.SUM else code.multiply
        total = join(*values[:MOST_TERMS])
        for start in range(MOST_TERMS, len(values), MOST_TERMS):
            total = join(self._bind(operator.name, total), *values[start : start + MOST_TERMS])
        return total

    def _from_text(self, index: int, values: list[Code]) -> Code:
        operator, _, arguments, _ = self.graph.rows[index]
        incoming, source = self.graph.incoming(index), self.dialect.text(operator)
        assert source
        self.helpers.offer(self.dialect.helpers_of(operator))
        text = template(source, incoming, *arguments)
        if "x" not in text.get_identifiers():  # a bare x would be the whole block's input
            raise InputError(
                f"`{text.template}`, the {self.dialect.name} text of `{operator.name}`, "
                "ignores what flows in: write that as `$x`"
            )
        fields = operator.fields(incoming, *arguments)
        fields = {name: f"({n})" if n < 0 else n for name, n in fields.items()}
        if index in self.graph.ties:
            fields["layer"] = self._layers[self.graph.ties[index]]
        elif operator.layer:
            scope = self.outline.made_by.get(index)
            prefix = f"{stem(scope.rule)}_" if scope and self._is_inside(scope) else ""
            name = self._name(prefix.removeprefix("start_") + stem(operator.name))
            fields["layer"] = self._layers[index] = self.layer(index, name)
        if text.template.count("$x") > 1:
            values = [v if v.text.isidentifier() else self._bind("value", v) for v in values]
        if operator.merges:
            fields["x"] = f"[{', '.join(value.text for value in values)}]"
        else:
            fields["x"] = values[0].within(SUM if _WHOLE_ARGUMENT.search(text.template) else ATOM)
        return code.parsed(text.substitute(fields))

    def _keep(self, index: int, value: Code, rule: str | None) -> None:
        """Leave a value to be written where it is used, or give it a statement of its own."""
        shape = self.graph.shapes[index]
        name = self.graph.names.get(index)
        if self.graph.operators[index] is ops.COVARIATES:
            self._values[index] = value
        elif name and index != self.scope.output and value.constant is None:
            self._values[index] = self._bind_as(name, value, shape)
        elif index == self.scope.output or (not shape and self._is_inlined(index, value, rule)):
            self._values[index] = value
        elif rule or not shape:
            name = rule or stem(operator_name(self.graph.operators[index]))
            self._values[index] = self._bind(name, value, shape)
        else:
            slot = heappop(self._free) if self._free else len(self._scratch)
            self._scratch[index] = slot
            self._values[index] = Code(f"h{slot + 1}" if slot else "h")
            self.statements.append(Statement(f"{self._values[index].text} = ", value.text, shape))

    def _release(self, operands: tuple[int, ...], done: int) -> None:
        """Free the scratch names of values that no node from `done` on reads."""
        for operand in operands:
            # A scalar may be written later than it is computed, so what it reads keeps its name.
            finished = self.graph.last_user[operand] < done
            if finished and operand in self._scratch and operand not in self.outline.feeds_scalar:
                heappush(self._free, self._scratch.pop(operand))

    def _is_inlined(self, index: int, value: Code, rule: str | None) -> bool:
        operator, operands, _, _ = self.graph.rows[index]
        if value.constant is not None or operator is ops.WEIGHT or operator is ops.INDEX:
            return True
        is_weighted = operator is ops.PRODUCT and not self._unbatched.isdisjoint(operands)
        if self.graph.uses[index] > 1 or (rule and not is_weighted):
            return False
        user = self.graph.operators[self.graph.last_user[index]]
        is_activated = operator.merges and user.expression is not None and not user.merges
        return is_activated or len(value.text) <= LONGEST_OPERAND

    def _is_inside(self, scope: Scope) -> bool:
        """Whether a scope is a part of this block, not all of it."""
        return scope.stop - scope.start < self.scope.stop - self.scope.start

    def _bind(self, name: str, value: Code, shape: Shape = ()) -> Code:
        name = self._name(name)
        self.statements.append(Statement(f"{name} = ", value.text, shape))
        return Code(name)

    def _bind_as(self, name: str, value: Code, shape: Shape = ()) -> Code:
        """Under a user's own name, with a number only where that would hide something."""
        name = stem(name)
        if name in self._given_names or name in self._called or is_taken_in_function(name):
            return self._bind(name, value, shape)
        self._given_names.add(name)
        self.statements.append(Statement(f"{name} = ", value.text, shape))
        return Code(name)

    @cached_property
    def _called(self) -> set[str]:
        """The names of this graph's operators and of their helpers."""
        operators = set(self.graph.operators)
        texts = [*map(operator_name, operators), *map(self.dialect.helpers_of, operators)]
        return set(re.findall(r"(?:^|def |class )(\w+)", "\n".join(texts), re.MULTILINE))

    def _name(self, name: str) -> str:
        """The number keeps a name clear of keywords, helpers and the attributes of nn.Module."""
        self._numbers[name] += 1
        return f"{name}_{self._numbers[name]}"
