"""One spurt of growth: terms are added where the gradient asks for them, and the weakest pruned."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from random import Random
from typing import NamedTuple

import numpy as np

from ntc.grammar.constraints import RejectionError
from ntc.search.growth.shelves import SHELVES, Shelf, plain_terms, units
from ntc.search.trials import Stairs
from ntc.space import Candidate
from ntc.space.breeding import replaced
from ntc.space.genes import Gene
from ntc.space.sums import Opening, Sums, Term
from ntc.train.trees.growth.fitting import Fitted, Problem, fit, values_of
from ntc.train.trees.growth.placing import placed_weights
from ntc.train.trees.growth.scoring import Summary
from ntc.train.trees.growth.screening import Addition, best_additions, landmarks, removal
from ntc.train.trees.growth.trainer import TOLERANCE, ForestTrainer, begin
from ntc.train.trees.interpreter.program import Program

MOST_REMOVALS = 24
"""In one pruning, for each output."""

_PLAIN_SHARE, _NESTED_SHARE = 0.3, 0.45  # of the screenings. The others see the root alone
_DEEPEST = 3  # terms around an opening: deeper ones would fit better and be hard to read
_SHELVES_AT_ONCE, _OPENINGS_AT_ONCE = 3, 24
_PLACINGS = 10  # of each finalist
_GROWING_STEPS, _PRUNING_STEPS = 6, 3
_REMOVAL_TRIES = 3


@dataclass
class Tree:
    sums: Sums
    gene: Gene
    program: Program
    places: dict[int, int]
    """Of each tag, among the program's weights."""
    fitted: Fitted
    summary: Summary

    @cached_property
    def parts(self) -> tuple[list[Opening], list[Term]]:
        return self.sums.parts(self.gene)

    @cached_property
    def removals(self) -> list[tuple[float, np.ndarray, Term]]:
        """Each term, after what the loss rises by without it and how the weights then move."""
        covariance, weights = self.fitted.root.T @ self.fitted.root, self.fitted.weights

        def places(tags: list[int]) -> list[int]:
            return [self.places[tag] for tag in tags]

        return [
            (*removal(covariance, weights, places(term.factors), places(term.tags)), term)
            for term in self.parts[1]
        ]

    def by_tag(self, move: np.ndarray | float = 0.0) -> dict[int, float]:
        return dict(zip(self.places, (self.fitted.weights + move).tolist(), strict=True))


class Outcome(NamedTuple):
    score: float
    output: int
    tree: Tree


class Offer(NamedTuple):
    addition: Addition
    opening: Opening
    term: Gene
    weights: dict[int, float]
    """The term's, by their tags."""


class DivergedError(Exception):
    """A tree that was sound cannot be fitted again."""


class Spurt:
    """Changes one output at a time, and remembers the best forest that it had of each size."""

    def __init__(
        self, sums: Sums, trainer: ForestTrainer, mother: Candidate, turn: int, rng: Random
    ) -> None:
        # Drawing takes time, so a short search makes do with fewer shelves.
        self.shelves = range(min(SHELVES, _SHELVES_AT_ONCE + turn))
        self.sums, self.settings, self.rng = sums, mother.settings, rng
        self.scorer, self._has_classes = trainer.scorer, trainer.has_classes
        self.chance = np.random.default_rng(rng.getrandbits(63))
        self.root = mother.derivation.root
        self.next_tag = self.root[1]
        graph, weights = mother.graph, mother.derivation.by_tag(mother.inherited)
        blocks = self.scorer.rows.blocks
        self.values = values_of(*begin(graph, np.array(mother.inherited), 0), blocks)
        genes = [point[0] for point in sums.outputs(self.root)]
        first = len(self.values) - len(genes)  # fixed outputs come first
        self.loss, self._has_several = self.scorer.loss(self.values), len(genes) > 1
        self._problems: dict[int, tuple[Problem, float]] = {}
        self.trees: dict[int, Tree] = {}
        for output, gene in enumerate(genes, first):
            if not (tree := self._tree(output, gene, [weights], 0)):
                raise DivergedError
            self.trees[output] = tree
        self.current = {*self.trees}
        """The outputs that were fitted to what the others now are."""
        self.score = self._score(first, self.trees[first])
        self.best: dict[int, tuple[float, list[tuple[Gene, dict[int, float]]]]] = {}

    @property
    def size(self) -> int:
        return sum(len(tree.places) for tree in self.trees.values())

    def grow(self, output: int) -> bool:
        """Add the most promising term of one screening, if the score is then better."""
        tree, rng = self._refreshed(output), self.rng
        shelves, deepest = [plain_terms(self.sums)], _DEEPEST
        if has_units := (kind := rng.random()) > _PLAIN_SHARE:
            shelves = [
                units(self.sums, each) for each in rng.sample(self.shelves, _SHELVES_AT_ONCE)
            ]
            deepest = 0 if kind > _PLAIN_SHARE + _NESTED_SHARE else deepest - 1
        openings = [each for each in tree.parts[0] if each.depth <= deepest]
        if len(openings) > _OPENINGS_AT_ONCE:
            openings = [openings[0], *rng.sample(openings[1:], _OPENINGS_AT_ONCE - 1)]
        offers = self._screened(output, openings, shelves)
        if has_units and offers:
            openings = list({id(each.opening): each.opening for each in offers}.values())
            finalists = Shelf.of(self.sums, list({id(o.term): o.term for o in offers}.values()))
            offers += self._screened(output, openings, [finalists] * _PLACINGS)
        if not offers:
            return False
        found, opening, term, drawn = max(offers, key=lambda each: each.addition.worth)
        gene, tags = self.sums.added(opening, term, self.next_tag)
        self.next_tag += len(tags)
        factors = self.sums.factors(term)
        starts = [
            tree.by_tag(share * found.move)
            | {
                new: drawn[old] * (share * found.factor if old in factors else 1)
                for new, old in tags.items()
            }
            for share in (1, 0.4, 0.1)
        ]
        return self._take(self._tried(output, gene, starts, _GROWING_STEPS), self.score)

    def prune(self, most: float) -> None:
        """Remove terms while that improves the score, or there are more than `most` weights."""
        for _ in range(MOST_REMOVALS * len(self.trees)):
            must = self.size > most
            outcomes = []
            for rise, output, move, term in self._weakest()[: _REMOVAL_TRIES if must else 1]:
                if rise > 0 and not must:
                    return
                outcomes += [outcome] if (outcome := self._without(output, move, term)) else []
                expected = self.score * (1 + 2 * max(rise, 0) * len(term.tags) / self._total())
                if outcome and outcome.score <= expected:
                    break
            best = min(outcomes, key=lambda each: each.score, default=None)
            if not self._take(best, inf if must else self.score):
                return

    def kick(self) -> None:
        """Remove a term that would not be pruned, so that another may do its job better."""
        if weakest := self._weakest():
            _, output, move, term = weakest[int(len(weakest) * self.rng.random() ** 2)]
            self._take(self._without(output, move, term), inf)

    def children(self, stairs: Stairs, most: float) -> Iterator[Candidate]:
        """Those that would join the front: the best first, then by how far they lead."""
        leads, lowest = [], inf
        for size, (score, _) in sorted(self.best.items()):
            if size <= most and score < min(lowest, stairs.at(size)):
                leads.append((score / stairs.at(size), size))
                lowest = score
        for _, size in [*leads[-1:], *sorted(leads[:-1])]:
            genes, weights = zip(*self.best[size][1], strict=True)
            root = self.sums.with_outputs(self.root, genes, self.next_tag)
            pool = {tag: weight for own in weights for tag, weight in own.items()}
            try:
                yield self.sums.space.replay(root, self.rng, pool=pool)
            except RejectionError:
                continue

    def _screened(
        self, output: int, openings: list[Opening], shelves: Sequence[Shelf | None]
    ) -> list[Offer]:
        """The most promising few. Each shelf's units are placed afresh."""
        if not (openings and (stock := [shelf for shelf in shelves if shelf])):
            return []
        tree = self.trees[output]
        fitted = tree.fitted
        block = landmarks(self._problem(output)[0], fitted, self.chance)
        state = np.array([self.rng.getrandbits(63)], np.uint64)
        placed = [(shelf, placed_weights(shelf.program, block, state)) for shelf in stock]
        values = [values_of(s.program, weights, fitted.tangent.blocks) for s, weights in placed]
        spans = np.concatenate([shelf.program.spans[:-1] for shelf in stock])
        terms = [(shelf, weights, gene) for shelf, weights in placed for gene in shelf.genes]
        places = [tree.places[opening.tag] for opening in openings]
        offers = []
        for found in best_additions(
            fitted, places, np.vstack(values), spans["high"] - spans["low"]
        ):
            shelf, weights, term = terms[found.term]
            own = slice(spans["low"][found.term], spans["high"][found.term])
            drawn = dict(zip(shelf.tags[own].tolist(), weights[own].tolist(), strict=True))
            offers.append(Offer(found, openings[found.opening], term, drawn))
        return offers

    def _total(self) -> float:
        return self.loss + sum(tree.summary.optimism for tree in self.trees.values())

    def _weakest(self) -> list[tuple[float, int, np.ndarray, Term]]:
        """By what each weight's removal is expected to cost, beyond what it saves."""
        price, loss = self.scorer.price(self.settings), self.loss
        found = []
        for output, tree in self.trees.items():
            saved = (2 + price) * self.scorer.noise(loss, tree.fitted)
            found += [(r / len(t.tags) - saved, output, move, t) for r, move, t in tree.removals]
        return sorted(found, key=lambda each: each[0])

    def _without(self, output: int, move: np.ndarray, term: Term) -> Outcome | None:
        tree = self.trees[output]
        starts = [tree.by_tag(share * move) for share in (1, 0.5, 0)]
        return self._tried(output, replaced(term.without, term.rest), starts, _PRUNING_STEPS)

    def _refreshed(self, output: int) -> Tree:
        if output not in self.current:
            tree = self.trees[output]
            if not self._take(self._tried(output, tree.gene, [tree.by_tag()], 1), inf):
                raise DivergedError
        return self.trees[output]

    def _tried(
        self, output: int, gene: Gene, starts: Sequence[dict[int, float]], steps: int
    ) -> Outcome | None:
        tree = self._tree(output, gene, starts, steps)
        return Outcome(self._score(output, tree), output, tree) if tree else None

    def _tree(
        self, output: int, gene: Gene, starts: Sequence[dict[int, float]], steps: int
    ) -> Tree | None:
        """None if it diverges, or if the grammar has no room for all of it."""
        try:
            (gene,), graph, tags = self.sums.lowered(gene, self.next_tag)
        except RejectionError:
            return None
        if not all(tag in starts[0] for tag in tags):
            return None
        program = begin(graph, np.ones(len(tags)), 0)[0]
        tags = [tags[owner] for owner in program.weights["owner"].tolist()]
        problem = self._problem(output)[0]
        vectors = [np.array([start[tag] for tag in tags]) for start in starts]
        if not (fitted := fit(problem, program, vectors, steps, TOLERANCE)):
            return None
        summary = self.scorer.summary(self.settings, output, program, fitted)
        places = {tag: place for place, tag in enumerate(tags)}
        return Tree(self.sums, gene, program, places, fitted, summary)

    def _score(self, output: int, tree: Tree) -> float:
        summaries = [each.summary for each in (self.trees | {output: tree}).values()]
        return self.scorer.score(max(tree.fitted.loss + self._problem(output)[1], 0), summaries)

    def _problem(self, output: int) -> tuple[Problem, float]:
        """With the part of the loss that this output has no say in."""
        if output not in self._problems:
            problem = self.scorer.problem(self.settings, self.values, output)
            own = problem.loss(self.values[output])
            self._problems[output] = problem, self.loss - own if self._has_several else 0.0
        return self._problems[output]

    def _take(self, outcome: Outcome | None, bar: float) -> bool:
        if not (outcome and outcome.score < bar):
            return False
        self.score, output, tree = outcome
        self._problems = {output: self._problem(output)}
        self.loss = max(tree.fitted.loss + self._problems[output][1], 0)
        self.trees[output], self.values[output] = tree, tree.fitted.values
        self.current = {output} if self._has_classes else self.current
        if self.score < self.best.get(self.size, (inf,))[0]:
            forest = [(each.gene, each.by_tag()) for each in self.trees.values()]
            self.best[self.size] = self.score, forest
        return True
