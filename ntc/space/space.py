"""A grammar with the shapes of its input and output. Every candidate meets every bound."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial
from math import inf, prod
from random import Random
from typing import Any, NamedTuple
from zlib import crc32

from ntc.diagnostics import Diagnostic, GrammarError, error
from ntc.grammar import Grammar
from ntc.grammar.constraints import RejectionError, reject, too_large
from ntc.grammar.definitions import START, Bound
from ntc.grammar.limits import MAX_TERMS, MAX_VALUES
from ntc.grammar.numbers import COMPARISONS
from ntc.grammar.syntax.printer import format_bound
from ntc.ir import Graph, Signature, Weight
from ntc.ir.builder import live_nodes, with_operators
from ntc.ir.footprint import footprint, why_no_c
from ntc.ops.guards import NEAR
from ntc.ops.settings import Settings
from ntc.space.architecture import format_architecture, format_tree
from ntc.space.breeding import MUTATIONS, Grafted, Moves
from ntc.space.derive.compiler import Program
from ntc.space.derive.context import Decision, Frame, Probabilities, traits_of
from ntc.space.derive.trace import Step, TracingProgram
from ntc.space.derive.walk import FrugalWalk, Walk
from ntc.space.genes import BLANK, Derivation, Gene

PLAIN_DRAWS = 100
"""Draws before `derive` starts to mutate the draw nearest the bounds, which biases the result."""
MOST_DRAWS = 2_000
BREEDING_TRIES = 20

_MEASURES = {"params": "params", "nodes": "size", "flops": "flops"}
"""The attribute of a graph that each bound limits. Any other limits its `Footprint`."""

Pool = Mapping[int, Weight | None]
"""The weights that a child can inherit, by tag."""


class Candidate(NamedTuple):
    derivation: Derivation
    graph: Graph
    settings: Settings
    inherited: Sequence[Weight | None]
    """For each of `graph.owners`, the weights that a parent had there."""
    mother: int | None = None
    """That parent's number in a search."""

    @property
    def key(self) -> int:
        """Equal for duplicates, in every process."""
        return hash((self.graph.canonical_hash, crc32(repr(self.settings).encode())))


class Parent(NamedTuple):
    derivation: Derivation
    weights: Sequence[Weight | None]
    number: int | None = None


class MissError(RejectionError):
    """A whole derivation that misses a size bound, by the factor `excess`."""

    def __init__(self, bound: Bound, measured: int, excess: float, derivation: Derivation) -> None:
        self.bound = bound
        self.measured = measured
        self.excess = excess
        self.derivation = derivation

    @property
    def diagnostic(self) -> Diagnostic:  # type: ignore[override]
        message = f"no derivation was found with {format_bound(self.bound)}"
        help = f"the nearest has {self.measured:,} {self.bound.measure}"
        return error("bound", message, self.bound.span, help)


class Space:
    def __init__(self, grammar: Grammar, signature: Signature) -> None:
        self.grammar = grammar
        self.signature = signature
        self.program = Program(grammar, signature)
        self.moves = Moves(self.program)
        self.probabilities = Probabilities(grammar.tables)
        lines = (line for each in grammar.tables.values() for line in each)
        tested = {each.variable for line in lines for each in line.conditions}
        self._traits = {key: each for key, each in traits_of(signature).items() if key in tested}
        limit = self.program.limit
        self._bounds = [
            (bound, _MEASURES.get(bound.measure), COMPARISONS[bound.comparison], limit(bound))
            for bound in grammar.bounds
            if not bound.rule
        ]
        self.terms_spent = 0

    @property
    def most_params(self) -> float:
        bounds = self.grammar.upper_bounds("params")
        return min((bound.greatest(self.program.limit(bound)) for bound in bounds), default=inf)

    def derive(
        self, rng: Random, probabilities: Probabilities | None = None, patience: int = 1
    ) -> Candidate:
        """Draw a candidate by these probabilities or the grammar's, or say why none is found."""
        failures: Counter[Diagnostic] = Counter()
        nearest: MissError | None = None
        last_term = self.terms_spent + 2 * MAX_TERMS * patience
        for attempt in range(MOST_DRAWS * patience if self.grammar.sites else 1):
            root: Gene | None = BLANK
            if nearest and attempt >= PLAIN_DRAWS and attempt % 10:
                root = self.moves.mutate(rng.choice(MUTATIONS), nearest.derivation, rng)
            try:
                return self.replay(root or BLANK, rng, probabilities)
            except MissError as miss:
                nearest = miss if not nearest or miss.excess <= nearest.excess else nearest
            except RejectionError as rejection:
                failures[rejection.diagnostic] += 1
            if self.terms_spent >= last_term:
                break
        if nearest and (candidate := self.derive_small(rng)):
            return candidate
        raise GrammarError(nearest.diagnostic if nearest else failures.most_common(1)[0][0])

    def derive_small(self, rng: Random) -> Candidate | None:
        """With few copies wherever their number is a choice, if that meets the bounds."""
        last_term = self.terms_spent + MAX_TERMS
        for _ in range(PLAIN_DRAWS):
            walk = FrugalWalk(
                self.signature.input, self.program.depths.root, rng, self.grammar.lets
            )
            with suppress(RejectionError, RecursionError):
                return self.replay(self.program.lower(walk, BLANK)[0], rng)
            if self.terms_spent >= last_term or walk.terms_left < MAX_TERMS / 2:
                break
        return None

    def mutate(
        self,
        parent: Parent,
        rng: Random,
        shares: Mapping[str, float],
        probabilities: Probabilities | None = None,
    ) -> Candidate | None:
        """A child that differs by one of `MUTATIONS`, drawn by `shares`, if one is found."""
        pool = self._pool(parent, probabilities)
        names, priors = list(shares), list(shares.values())
        for _ in range(BREEDING_TRIES):
            root = self.moves.mutate(rng.choices(names, priors)[0], parent.derivation, rng)
            if root and (child := self._child(root, parent, pool, rng, probabilities)):
                return child._replace(mother=parent.number)
        return None

    def cross(
        self,
        mother: Parent,
        father: Parent,
        rng: Random,
        probabilities: Probabilities | None = None,
        whole_rules: bool = False,
    ) -> Candidate | None:
        """With `whole_rules`, a use of a rule is swapped, and new weights alone make a child."""
        move = partial(self.moves.cross, mother.derivation, father.derivation, rng, whole_rules)
        return self._joined(
            move, mother, father, None if whole_rules else mother, rng, probabilities
        )

    def graft(
        self,
        mother: Parent,
        holder: Parent,
        gene: Gene,
        rng: Random,
        probabilities: Probabilities | None = None,
    ) -> Candidate | None:
        """With a part of `holder`, and its weights."""
        move = partial(self.moves.graft, mother.derivation, gene, rng)
        return self._joined(move, mother, holder, mother, rng, probabilities)

    def _joined(
        self,
        move: Callable[[], Grafted | None],
        mother: Parent,
        father: Parent,
        unlike: Parent | None,
        rng: Random,
        probabilities: Probabilities | None,
    ) -> Candidate | None:
        hers, his = self._pool(mother, probabilities), self._pool(father, probabilities)
        for _ in range(BREEDING_TRIES):
            if grafted := move():
                root, his_tags = grafted
                pool = hers | {tag: his.get(old_tag) for tag, old_tag in his_tags.items()}
                if child := self._child(root, unlike, pool, rng, probabilities):
                    return child._replace(mother=mother.number)
        return None

    def restore(self, parent: Parent) -> Candidate:
        """The candidate of a derivation, holding its own weights."""
        derivation = parent.derivation
        same = self.replay(derivation.root, Random(0), pool=derivation.by_tag(parent.weights))
        return same._replace(mother=parent.number)

    def replay(
        self,
        root: Gene,
        rng: Random,
        probabilities: Probabilities | None = None,
        pool: Pool | None = None,
        script: Iterator[Any] | None = None,
    ) -> Candidate:
        """Follow the genes where they are legal and draw the rest. May raise `RejectionError`."""
        walk = self.program.start_walk(rng)
        walk.script = script
        probabilities = probabilities or self.probabilities
        if probabilities.tables:
            walk.probabilities, walk.frame = probabilities, Frame.root(self._traits)
        try:
            root, output, settings = self.program.lower(walk, root)
        except RecursionError:
            raise too_large(self.grammar.rules[START].span) from None
        finally:
            self.terms_spent += MAX_TERMS - max(walk.terms_left, 0)
        graph = walk.finish(output)
        if settings.get("guards") == "near":
            graph = with_operators(graph, NEAR)
        tags = walk.tags
        if len(graph.owners) < len(tags):
            needed = walk.heirs(live_nodes(walk.rows, output))
            tags = [tag for tag, owner in zip(tags, walk.owners, strict=True) if owner in needed]
        derivation = Derivation(root, tags)
        derivation.lowered = graph.rows, settings, graph.annotations
        self._check_size(graph, derivation)
        inherited = list(map(pool.get, tags)) if pool else [None] * len(tags)
        return Candidate(derivation, graph, settings, inherited)

    def decisions(self, derivation: Derivation, with_context: bool = True) -> list[Decision]:
        """Every decision of a derivation, in order."""
        walk = self._observer(self.program, Random(0), None)
        walk.keeps_seen = with_context
        self.program.lower(walk, derivation.root)
        return walk.decisions or []

    def shows_every_alternative(self, terms: int) -> bool:
        """Whether each alternative occurs in a draw whose shapes fit, within `terms` of draws."""
        sites = self.grammar.sites.values()
        unseen = {(site.path, place) for site in sites for place in range(len(site.options))}
        rng = Random(0)
        while terms > 0:
            walk = self._observer(self.program, rng, None)
            with suppress(RejectionError, RecursionError):
                self.program.lower(walk, BLANK)
                unseen -= {(each.site.path, each.option) for each in walk.decisions or ()}
                if not unseen:
                    return True
            terms -= 1 + MAX_TERMS - walk.terms_left
        return False

    def to_json(self, derivation: Derivation) -> list[int | str]:
        """The options taken, in order. Unlike genes, they depend on nothing but the grammar."""
        options = (decision.option for decision in self.decisions(derivation, False))
        return [option if type(option) is int else str(option) for option in options]

    def from_json(self, options: Sequence[int | str]) -> Candidate:
        script = (Fraction(option) if isinstance(option, str) else option for option in options)
        return self.replay(BLANK, Random(0), script=script)

    def architecture(self, derivation: Derivation) -> str:
        """The derivation as a grammar without choices."""
        return format_architecture(self.grammar, self.steps(derivation))

    def tree(self, derivation: Derivation) -> str:
        return format_tree(self.steps(derivation))

    def _pool(
        self, parent: Parent, probabilities: Probabilities | None
    ) -> dict[int, Weight | None]:
        derivation = parent.derivation
        if derivation.lowered is None:  # it came from another process
            derivation.adopt(self.replay(derivation.root, Random(0), probabilities).derivation)
        return derivation.by_tag(parent.weights)

    def _child(
        self,
        root: Gene,
        unlike: Parent | None,
        pool: Pool,
        rng: Random,
        probabilities: Probabilities | None,
    ) -> Candidate | None:
        try:
            child = self.replay(root, rng, probabilities, pool)
        except RejectionError:
            return None
        return None if unlike and child.derivation.lowered == unlike.derivation.lowered else child

    def is_small_enough(self, graph: Graph) -> bool:
        """Whether a graph from elsewhere keeps the upper bounds on size."""
        in_c = footprint(graph, self.signature)
        return all(
            holds(getattr(graph, measure) if measure else getattr(in_c, bound.measure, inf), limit)
            for bound, measure, holds, limit in self._bounds
            if bound.comparison.startswith("<")
        )

    def _check_size(self, graph: Graph, derivation: Derivation) -> None:
        if not graph.is_tree and max(graph.params, *map(prod, graph.shapes)) > MAX_VALUES:
            message = f"this model has more than {MAX_VALUES:,} weights, or values in one layer"
            raise reject("size", message, self.grammar.rules[START].span)
        worst = in_c = None
        excess = 1.0
        for bound, measure, holds, limit in self._bounds:
            if measure:
                measured = getattr(graph, measure)
            else:
                if not (in_c := in_c or footprint(graph, self.signature)):
                    message = f"`{bound.measure}` is a size in C, and {why_no_c(graph)}"
                    raise reject("size", message, bound.span)
                measured = getattr(in_c, bound.measure)
            if not holds(measured, limit):
                low, high = sorted((measured, limit))
                excess *= (high + 1) / (low + 1) if low > -1 else inf
                worst = worst or (bound, measured)
        if worst:
            raise MissError(*worst, excess, derivation)

    @cached_property
    def _tracing(self) -> TracingProgram:
        return TracingProgram(self.grammar, self.signature)

    def steps(self, derivation: Derivation) -> list[Step]:
        walk = self._observer(self._tracing, Random(0), self.probabilities)
        self._tracing.lower(walk, derivation.root)
        return walk.steps

    def _observer(self, program: Program, rng: Random, probabilities: Probabilities | None) -> Walk:
        walk = program.start_walk(rng)
        walk.frame, walk.probabilities, walk.decisions = Frame.root(self._traits), probabilities, []
        return walk

    def __reduce__(self) -> tuple[Any, ...]:
        return Space, (self.grammar, self.signature)
