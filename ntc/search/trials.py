"""Evaluated candidates, and the ways to keep the best of them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import inf
from typing import NamedTuple, Protocol

from ntc.ir import Graph, Weight
from ntc.space import Candidate, Derivation, Parent
from ntc.train.trainer import Fit

PLACES_PER_SIZE = 2


class Evaluate(Protocol):
    def __call__(self, candidate: Candidate, seed: int, give_up_above: float = inf) -> Fit:
        """Lower is better. It may give up on a candidate whose score will be above that."""


class Trial(NamedTuple):
    """Trials rank by their first three fields: a smaller model wins a tie, then an earlier one."""

    score: float
    params: int
    number: int
    """How many candidates were proposed before it."""
    key: int
    derivation: Derivation
    weights: Sequence[Weight | None]
    flops: int = 0
    """Of a network. Those of a tree follow its size, and would take long to count."""
    mother: int | None = None

    @classmethod
    def of(
        cls,
        candidate: Candidate,
        score: float,
        weights: Sequence[Weight | None] = (),
        number: int = 0,
    ) -> "Trial":
        """A score that is not a number ranks last. Without weights, children inherit none."""
        return cls(
            score if score < inf else inf,
            candidate.graph.params,
            number,
            candidate.key,
            candidate.derivation,
            weights or candidate.inherited,
            0 if candidate.graph.is_tree else candidate.graph.flops,
            candidate.mother,
        )

    @property
    def parent(self) -> Parent:
        return Parent(self.derivation, self.weights, self.number)


class Gain(NamedTuple):
    """A child that beat its mother."""

    number: int
    mother: Derivation
    child: Derivation


def by_rank(trials: Iterable[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial[:3])


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """Best first, with only the best of each set of duplicates."""
    best: dict[int, Trial] = {}
    for trial in by_rank(trials):
        best.setdefault(trial.key, trial)
    return list(best.values())


def survivors(trials: Iterable[Trial], count: int) -> list[Trial]:
    """As `ranked`, but all beyond the best few of one size come last, so no family takes over."""
    sizes: Counter[int] = Counter()

    def is_crowded(trial: Trial) -> bool:
        sizes[trial.params] += 1
        return sizes[trial.params] > PLACES_PER_SIZE

    return sorted(ranked(trials), key=is_crowded)[:count]


def front(trials: Iterable[Trial]) -> list[Trial]:
    """Those that no smaller one matches, or no cheaper one, from the worst to the best."""
    kept: list[Trial] = []
    params = flops = inf
    for trial in ranked(trials):
        if trial.score < inf and (trial.params < params or trial.flops < flops):
            kept.append(trial)
            params, flops = min(params, trial.params), min(flops, trial.flops)
    return kept[::-1]


class Bar(NamedTuple):
    """What a trial must beat to be of any use. Workers send back no others."""

    cutoff: float
    by_params: "Stairs"
    by_flops: "Stairs"

    @classmethod
    def of(cls, cutoff: float, trials: Sequence[Trial]) -> "Bar":
        return cls(cutoff, Stairs.of(trials, "params"), Stairs.of(trials, "flops"))

    def height(self, graph: Graph, mother: float) -> float:
        """The worst score that joins the front, or the members if it is no worse than `mother`."""
        height = max(min(self.cutoff, mother), self.by_params.at(graph.params))
        return height if graph.is_tree else max(height, self.by_flops.at(graph.flops))


class Stairs(NamedTuple):
    """The best score so far at each size or less."""

    sizes: Sequence[int]
    scores: Sequence[float]

    @classmethod
    def of(cls, trials: Sequence[Trial], measure: str) -> "Stairs":
        steps = sorted((getattr(trial, measure), trial.score) for trial in trials)
        return cls([size for size, _ in steps], [*accumulate((score for _, score in steps), min)])

    def at(self, size: int) -> float:
        place = bisect_right(self.sizes, size)
        return self.scores[place - 1] if place else inf
