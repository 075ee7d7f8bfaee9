"""The graph that every back end reads: flat, in topological order, with static shapes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from math import prod
from operator import iadd
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ntc.ir import hashing
from ntc.ir.annotations import Annotations, Constant
from ntc.ops import (
    CONCAT,
    COVARIATES,
    PRODUCT,
    STRUCTURE,
    WEIGHT,
    Operator,
    Shape,
    Tensor,
)

if TYPE_CHECKING:
    import numpy as np

Weight: TypeAlias = float | Mapping[str, "np.ndarray"]
"""The value of a `w`, or a layer's arrays under the names that its operator gives them."""

Weights: TypeAlias = Sequence[Weight]
"""A model's weights, in the order of `Graph.owners`."""

NodeRow: TypeAlias = tuple[Operator, tuple[int, ...], tuple[Any, ...], Shape]
"""A node: its operator, operands, arguments and shape."""
ScopeRow: TypeAlias = tuple[str, int, int, int, int]


class Scope(NamedTuple):
    """One use of a rule. It made the nodes from `start` up to `stop`, possibly none."""

    rule: str
    start: int
    stop: int
    input: int
    output: int


class Graph:
    """Node 0 is the input, the last node is the output, and every other node feeds it.

    The output is a vector. Nodes and scopes are kept as plain tuples, which are several times
    cheaper to make; `scopes` names a scope's fields for all but the search loop.
    """

    annotations: Annotations | None = None
    ties: Mapping[int, int] = {}
    constants: Mapping[int, Constant] = {}
    names: Mapping[int, str] = {}

    def __init__(
        self,
        rows: Sequence[NodeRow],
        owners: Sequence[int],
        scope_rows: Sequence[ScopeRow] = (),
        annotations: Annotations | None = None,
    ) -> None:
        self.rows = rows
        self.owners = owners
        """The nodes that own weights, in order. A layer in `ties` owns none."""
        self.scope_rows = scope_rows
        self.operators, self.operands, self.arguments, self.shapes = zip(*rows, strict=True)
        self.edges: list[int] = reduce(iadd, filter(None, self.operands), [])
        """The operands of all nodes, one after another."""
        if annotations:
            self.annotations = annotations
            self.ties, self.constants, self.names = annotations

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.rows, self.owners, self.scope_rows, self.annotations)

    @cached_property
    def scopes(self) -> list[Scope]:
        """Uses of rules, each listed after those inside it."""
        return [Scope(*row) for row in self.scope_rows]

    @cached_property
    def is_tree(self) -> bool:
        """Whether all between a vector of features and the outputs is a formula of scalars."""
        inner = self.shapes[1:-1]
        return (
            len(self.shapes[0]) == 1
            and self.operators[-1] is CONCAT
            and inner.count(()) == len(inner)
            and 0 not in self.operands[-1]
            and all(each.expression for each in set(self.operators) - STRUCTURE)
        )

    @cached_property
    def covariates(self) -> int:
        """The length of its second input. 0 if it reads none, and then takes none."""
        return next((shape[0] for operator, _, _, shape in self.rows if operator is COVARIATES), 0)

    @property
    def user_operators(self) -> list[str]:
        """The names of those that bring torch text of their own."""
        written = (op for op in dict.fromkeys(self.operators) if op.torch or op.layer)
        return [op.name for op in written if not op.is_built_in]

    @property
    def takes_any_layout(self) -> bool:
        """A user's torch text may call `view`, which needs the usual order of memory."""
        return not self.user_operators

    def incoming(self, index: int) -> Any:
        """What flows into a node, as its operator's rules take it."""
        shapes = tuple(self.shapes[operand] for operand in self.operands[index])
        if self.operators[index].merges:
            return shapes
        return shapes[0] if shapes else ()

    def tensors(self, owner: int) -> Mapping[str, Tensor]:
        operator, _, arguments, _ = self.rows[owner]
        return operator.weights(self.incoming(owner), *arguments) if operator.weights else {}

    def by_owner(self, weights: Weights) -> dict[int, Any]:
        return dict(zip(self.owners, weights, strict=True))

    def owner_of(self, node: int) -> int:
        return self.ties.get(node, node)

    @cached_property
    def shared_layers(self) -> set[int]:
        """All the layers whose weights serve more than one."""
        return {*self.ties, *self.ties.values()}

    @property
    def named_weights(self) -> dict[int, Constant]:
        """Each constant's name, start and bounds, by its position among the weights."""
        constants = self.constants
        return {at: constants[node] for at, node in enumerate(self.owners) if node in constants}

    @cached_property
    def uses(self) -> Counter[int]:
        """How often each node is an operand."""
        return Counter(self.edges)

    @cached_property
    def last_user(self) -> dict[int, int]:
        """For each node, the last that reads it. The output is read after all of them."""
        users = {each: user for user, operands in enumerate(self.operands) for each in operands}
        return {0: len(self.rows), len(self.rows) - 1: len(self.rows)} | users

    @cached_property
    def params(self) -> int:
        """The number of trained values."""
        if self.operators.count(WEIGHT) == len(self.owners):
            return len(self.owners)
        tensors = (each for owner in self.owners for each in self.tensors(owner).values())
        return sum(prod(tensor.shape) for tensor in tensors if tensor.trained)

    @cached_property
    def flops(self) -> int:
        """The arithmetic operations in predicting one case."""
        return sum(
            operator.flops(self.incoming(index), *arguments)
            if operator.flops
            else prod(shape) * max(1, len(operands) - 1)
            for index, (operator, operands, arguments, shape) in enumerate(self.rows)
        )

    @cached_property
    def size(self) -> int:
        """What a grammar calls `nodes`: operators and leaves, but not a `w *` factor."""
        operators = self.operators
        left_out = {0}
        for index, operands in enumerate(self.operands):
            if operators[index] is PRODUCT:
                for operand in operands:
                    if operators[operand] is WEIGHT:
                        left_out.update((operand, index) if len(operands) == 2 else (operand,))
                        break
        only_wraps_output = operators[-1] is CONCAT and len(self.operands[-1]) == 1
        return len(operators) - len(left_out) - only_wraps_output

    @cached_property
    def canonical_hash(self) -> int:
        """Equal for graphs that differ only in names and in the order within sums and products.

        It is the same in every process: Python seeds only the hashes of text.
        """
        return (
            self.wiring_hash if self.annotations else hashing.plain_hash(self.rows, self.operators)
        )

    @cached_property
    def wiring_hash(self) -> int:
        """As `canonical_hash`, and tells which of two nodes that are built alike is used where.

        That costs more, and matters only with named values, constants and shared layers.
        """
        return hashing.wiring_hash(self.rows, self.ties, self.constants)
