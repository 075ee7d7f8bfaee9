"""Breeds from an archive of unlike trees of every size, with most effort on the small ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from math import inf, log1p, log2
from random import Random
from weakref import WeakKeyDictionary

from ntc.search.strategies.strategy import Proposer, Strategy
from ntc.search.trials import Trial, ranked
from ntc.space import Candidate, Derivation, Parent, Space
from ntc.space.likeliest import likeliest_first

RIVALS = 3
"""A tree stays until so many others are better and no larger."""
WEIGHTS_SIZE = 2
"""As many weights as a linear model has count as so many uses of rules."""
LISTED_SHARE, LISTED_STRETCH = 0.75, 3000
"""The likeliest derivations have this share of the places at first, and half after so many."""
PRUNED_SHARE, FRESH_SHARE = 0.05, 0.05
"""Of the other places: for the best tree with a part cut out, and for trees drawn afresh."""
FIRST_STRETCH = 500
"""What follows grows each time that the candidates double, from about so many on."""
BEST_SHARE, MOST_BEST_SHARE, BEST_PLACES = 0.02, 0.3, 2.0
"""The share of mothers that are chosen for their score, and their mean place."""
FIRST_ROOM, GROWTH, TRIES = 13, 3, 6
"""By how much the children of other mothers may exceed the smallest tree, and the tries at that."""
HALVING = 6.0
"""Such a mother's chance halves when she is larger by so much."""
RETRIED_SHARE, CROSSOVER_SHARE, FURTHER_SHARE = 0.1, 0.1, 0.2
"""Of the children: copies that are trained anew, crosses, and those that are mutated once more."""
MUTATION_SHARES = {"regrow": 5, "change": 1.5, "insert": 2, "delete": 1, "wrap": 4, "hoist": 1}
PRUNING_SHARES = {"delete": 1, "hoist": 1}


def size_of(space: Space, candidate: Candidate) -> int:
    """Mostly its uses of rules: a product of powers has many weights, and is one decision."""
    graph, uses = candidate.graph, space.moves.points(candidate.derivation).uses
    return 1 + len(uses) + round(WEIGHTS_SIZE * graph.params / (graph.shapes[0][0] + 1))


@dataclass(frozen=True)
class Archived(Proposer):
    parents: Sequence[Parent]
    """Best first."""
    scores: Sequence[float]
    sizes: Sequence[int]
    odds: Sequence[float]
    """Accumulated."""
    largest: float
    best_share: float
    listed: Mapping[int, Parent]
    """By the candidate's number."""
    breeds = True

    def propose(self, space: Space, rng: Random) -> Candidate:
        if not self.parents:
            return super().propose(space, rng)
        if (drawn := rng.random()) < PRUNED_SHARE:
            best = self.parents[0]
            return space.mutate(best, rng, PRUNING_SHARES) or space.restore(best)
        if drawn < PRUNED_SHARE + self.best_share:
            place = min(int(rng.expovariate(1 / BEST_PLACES)), len(self.parents) - 1)
            return self._child(space, self.parents[place], rng)
        for _ in range(TRIES):
            (mother,) = rng.choices(self.parents, cum_weights=self.odds)
            is_fresh = drawn > 1 - FRESH_SHARE
            child = super().propose(space, rng) if is_fresh else self._child(space, mother, rng)
            if min(self.sizes) < size_of(space, child) <= self.largest:
                break
        return child

    def _child(self, space: Space, mother: Parent, rng: Random) -> Candidate:
        drawn, child = rng.random(), None
        if drawn < RETRIED_SHARE:
            return space.restore(mother)
        if drawn < RETRIED_SHARE + CROSSOVER_SHARE:
            father = rng.choice((mother, rng.choice(self.parents)))
            child = space.cross(mother, father, rng, whole_rules=True)
        while not child or rng.random() < FURTHER_SHARE:
            parent = Parent(child.derivation, child.inherited, child.mother) if child else mother
            child = space.mutate(parent, rng, MUTATION_SHARES) or space.restore(parent)
        return child

    def numbered(self, space: Space, rng: Random, number: int) -> tuple[Candidate, float]:
        listed = self.listed.get(number)
        child = space.restore(listed) if listed else self.propose(space, rng)
        pairs, own = zip(self.sizes, self.scores, strict=True), size_of(space, child)
        rivals = [score for size, score in pairs if size <= own]
        return child, rivals[RIVALS - 1] if len(rivals) >= RIVALS else inf


def _listed_before(number: int) -> int:
    return int(LISTED_SHARE * LISTED_STRETCH * log1p(number / LISTED_STRETCH))


class Archive(Strategy, name="archive"):
    summary = "the likeliest derivations, and mutants of the best few of every size"
    tree_population = 48

    def select(self, children: list[Trial]) -> list[Trial]:
        """Of trees that tie, which are taken for one formula, only the smallest stays."""
        kept: list[Trial] = []
        sizes: list[int] = []
        for trial in sorted(ranked([*self.members, *children]), key=self._rank):
            size = self._size(trial)
            is_new = not kept or kept[-1].score != trial.score
            if is_new and sum(each <= size for each in sizes) < RIVALS:
                kept.append(trial)
                sizes.append(size)
        return kept

    def proposer(self) -> Proposer:
        members = self.members
        sizes = [*map(self._size, members)]
        doublings = log2(1 + self.evaluations / FIRST_STRETCH)
        smallest = min(sizes, default=0)
        largest = smallest + FIRST_ROOM + GROWTH * doublings
        odds = [0.5 ** ((size - smallest) / HALVING) * (size <= largest) for size in sizes]
        parents, scores = [each.parent for each in members], [each.score for each in members]
        best_share = min(BEST_SHARE * doublings, MOST_BEST_SHARE)
        return Archived(
            None, parents, scores, sizes, [*accumulate(odds)], largest, best_share, self._listed()
        )

    def _listed(self) -> dict[int, Parent]:
        """Those of this generation's candidates that are the next of the likeliest derivations."""
        known, source = self._likeliest
        listed = {}
        for number in range(self.evaluations, self.evaluations + self.population):
            if (place := _listed_before(number)) < _listed_before(number + 1):
                known += islice(source, max(0, place + 1 - len(known)))
                if place < len(known) and (parent := known[place]):
                    listed[number] = parent
        return listed

    @cached_property
    def _likeliest(self) -> tuple[list[Parent | None], Iterator[Parent | None]]:
        found = likeliest_first(self.space)
        return [], (each and Parent(each.derivation, each.inherited) for each in found)

    def _rank(self, trial: Trial) -> tuple[float, int]:
        return trial.score, self._size(trial)

    def _size(self, trial: Trial) -> int:
        if trial.derivation not in self._sizes:
            self._sizes[trial.derivation] = size_of(self.space, self.space.restore(trial.parent))
        return self._sizes[trial.derivation]

    @cached_property
    def _sizes(self) -> WeakKeyDictionary[Derivation, int]:
        return WeakKeyDictionary()
