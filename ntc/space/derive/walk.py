"""The state of one pass that replays or draws decisions and builds the graph as it goes."""

from collections.abc import Callable, Container, Iterator
from random import Random
from typing import Any, NamedTuple, TypeAlias

from ntc.diagnostics import InputError, Span
from ntc.grammar.constraints import reject, too_large
from ntc.grammar.definitions import Site
from ntc.grammar.expressions import Expression
from ntc.grammar.limits import MAX_TERMS
from ntc.ir import GraphBuilder
from ntc.ir.graph import NodeRow
from ntc.ops import Shape
from ntc.space.derive.context import Decision, Frame, Probabilities
from ntc.space.derive.distributions import Depth, Distribution
from ntc.space.genes import BLANK, Gene, Other, take

Env: TypeAlias = tuple[Any, ...]
Genes: TypeAlias = list[Gene]
Run: TypeAlias = Callable[["Walk", int, Env, Genes, Genes], Any]
"""A compiled expression, called as `run(walk, x, env, old, new)`.

`x` is the node that flows in and `env` holds the values of the locals. It takes the genes to
replay from `old`, adds those that it ends up with to `new`, and returns a node or a value.
"""

_Placed: TypeAlias = tuple[list[NodeRow], list[int], list[int], int]
"""Rows, owners, tags and the result."""

_NO_OPERANDS = ((), (0,))
_MOST_PLACES = 32
_ONE_MORE = 0.35  # the chance of each further copy in a frugal draw


class Walk(GraphBuilder):
    __slots__ = (
        "decisions",
        "depth",
        "frame",
        "keeps_seen",
        "let_names",
        "lets",
        "next_tag",
        "probabilities",
        "reusing",
        "rng",
        "script",
        "sizes_read",
        "steps",
        "tags",
        "terms_left",
    )

    def __init__(
        self, input_shape: Shape, depth: Depth, rng: Random, let_names: Container[str]
    ) -> None:
        super().__init__(input_shape)
        self.depth = depth
        self.rng = rng
        self.let_names = let_names
        self.lets: dict[str, Any] = {}
        self.tags: list[int] = []
        """One for each of `owners`."""
        self.next_tag = 0
        self.terms_left = MAX_TERMS
        self.reusing: Span | None = None
        """Set while a block is used again, which must repeat the decisions of its first use."""
        self.script: Iterator[Any] | None = None
        """Options to take in turn, in place of drawing them."""
        # Context costs more than all the rest, so it is kept only where something reads it.
        self.frame: Frame | None = None
        self.probabilities: Probabilities | None = None
        self.decisions: list[Decision] | None = None
        self.keeps_seen = False
        """Whether each of `decisions` gets a copy of its context."""
        self.steps: list[Any] = []
        self.sizes_read: list[int] = []
        """Each value that `channels` and `length` have had."""

    def decide(self, site: Site, distribution: Distribution, option: Any) -> Any:
        """Keep `option` if the distribution allows it, else draw one."""
        frame = self.frame
        if frame is not None:
            frame.approach(site, self.depth.nearest)
            if self.probabilities is not None:
                distribution = self.probabilities.distribution(site, distribution, frame)
        if option is None or option not in distribution.allowed:
            if self.reusing is not None:
                message = "this block is decided once, and its decisions do not fit a later use"
                raise reject("shape", message, self.reusing)
            option = self._draw(distribution, option)
        if frame is not None:
            if self.decisions is not None:
                seen = frame.lets | frame.seen if self.keeps_seen else {}
                self.decisions.append(Decision(site, distribution, option, seen))
            frame.record((site, distribution.name(option), frame.copy), self.let_names)
        return option

    def tag(self, kind: int, old: Genes, new: Genes) -> None:
        """Tag the weights of the node that comes next, as before or else afresh."""
        gene = take(old, kind) if old else BLANK
        if gene[1] is None:
            gene = kind, self.next_tag, ()
            self.next_tag += 1
        self.tags.append(gene[1])
        new.append(gene)

    def _draw(self, distribution: Distribution, unwanted: Any) -> Any:
        if self.script is None:
            if type(unwanted) is Other:
                distribution = distribution.without(unwanted.option)
            return distribution.draw(self.rng)
        if (option := next(self.script, None)) not in distribution.allowed:
            raise InputError("the stored decisions do not fit the grammar")
        return option


class FrugalWalk(Walk):
    """Draws few copies wherever it may choose how many."""

    def decide(self, site: Site, distribution: Distribution, option: Any) -> Any:
        if option is not None:
            return super().decide(site, distribution, option)
        place = 0
        while place + 1 < len(distribution.options) and self.rng.random() < _ONE_MORE:
            place += 1
        return distribution.options[place]


class Argument(NamedTuple):
    """With a `kind`, `run` builds a block when it is used. Without, it yields a value at once."""

    run: Run
    expression: Expression
    kind: int | None = None
    terms: int = 0

    def bind(self, walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        if self.kind is None:
            return self.run(walk, x, env, old, new)
        return Block(self, walk, env, take(old, self.kind))


class SharedUse(NamedTuple):
    """One use of a shared block. `owners` leaves out those of other shared blocks inside it."""

    span: Span
    incoming: Shape
    rows: range
    owners: list[int]
    sizes_read: list[int]


class Block:
    """What an argument or a `let` stands for: decided at its first use, built at every use.

    It is derived as if where it was written, but on what flows in where it is used.
    """

    __slots__ = ("argument", "depth", "env", "first_use", "frame", "genes", "is_decided")

    def __init__(self, argument: Argument, walk: Walk, env: Env, gene: Gene) -> None:
        self.argument = argument
        self.env = env
        self.depth = walk.depth
        self.frame = walk.frame
        self.genes = gene[2]
        self.is_decided = False
        self.first_use: SharedUse | None = None

    def gene(self) -> Any:
        """Its decisions, which belong to the place where it is written."""
        return self.argument.kind, None, self.genes if self.is_decided else ()

    def build(self, walk: Walk, x: int) -> int:
        run, expression, _, terms = self.argument
        span = expression.span
        walk.terms_left -= terms
        if walk.terms_left < 0:
            raise too_large(span)
        outer = walk.depth, walk.frame, walk.reusing
        walk.depth = self.depth
        walk.frame, walk.reusing = (None, span) if self.is_decided else (self.frame, outer[2])
        genes: Genes = []
        result = run(walk, x, self.env, [*self.genes[::-1]], genes)
        walk.depth, walk.frame, walk.reusing = outer
        if not self.is_decided:
            self.genes, self.is_decided = tuple(genes), True
        return result


class CachedSubgraph:
    """The nodes that one use of a rule made from the model's input, without arguments.

    A child copies those that it shares with its parent. Replaying the genes gives the same graph.
    """

    __slots__ = (
        *("depth", "is_copy", "lets", "made", "owners", "placed"),
        *("result", "rows", "spans", "tags", "terms"),
    )

    def __init__(self, walk: Walk, firsts: tuple[int, int, int], result: int, terms: int) -> None:
        first_row, first_owner, first_made = firsts
        frame = walk.frame
        self.made = frame.made[first_made:] if frame else []
        """What it decided in the frame around it, which later decisions there may depend on."""
        self.is_copy = frame and frame.copy > 0
        self.rows, self.owners, self.tags = walk.rows, walk.owners, walk.tags
        self.spans = first_row, len(walk.rows), first_owner, len(walk.owners)
        self.depth, self.lets = walk.depth, walk.lets
        self.result = result
        self.terms = terms
        self.placed: dict[int, _Placed] = {}
        """By their first row. Most edits move them by the same few steps, or not at all."""

    def suits(self, walk: Walk) -> bool:
        frame = walk.frame
        is_alike = not frame or self.is_copy is (frame.copy > 0)
        return is_alike and self.depth is walk.depth and self.lets == walk.lets

    def copy_into(self, walk: Walk) -> int:
        if frame := walk.frame:
            for made in self.made:
                frame.record(made, walk.let_names)
        start = len(walk.rows)
        rows, owners, tags, result = self.placed.get(start) or self._place(start)
        walk.rows += rows
        walk.owners += owners
        walk.tags += tags
        walk.terms_left -= self.terms
        return result

    def _place(self, start: int) -> _Placed:
        first_row, stop_row, first_owner, stop_owner = self.spans
        rows = self.rows[first_row:stop_row]
        owners = self.owners[first_owner:stop_owner]
        if shift := start - first_row:
            owners = [owner + shift for owner in owners]
            for place, (operator, operands, arguments, shape) in enumerate(rows):
                if operands not in _NO_OPERANDS:
                    moved = tuple([operand and operand + shift for operand in operands])
                    rows[place] = operator, moved, arguments, shape
        if len(self.placed) >= _MOST_PLACES:
            self.placed.clear()
        self.placed[start] = rows, owners, self.tags[first_owner:stop_owner], self.result + shift
        return self.placed[start]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()
