"""Lists a grammar's derivations, the likeliest first.

A derivation is some first decisions, and after those always the likeliest option. Its successors
each take another option at one of those later decisions, so every derivation comes once.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from math import log
from random import Random
from typing import Any

from ntc.grammar.constraints import RejectionError
from ntc.grammar.definitions import Site
from ntc.space.derive.context import Frame, Probabilities
from ntc.space.derive.distributions import Distribution
from ntc.space.genes import BLANK
from ntc.space.space import Candidate, Space

MOST_OPTIONS = 64
"""Of a long range, only the first values are listed."""


class _Prompter(Probabilities):
    """Leaves each decision one option, and notes the surprise of all that it had."""

    def __init__(self, space: Space, first: Sequence[Any]) -> None:
        super().__init__({"": ()})  # with any table, it is asked at each decision
        self.own, self.taken = space.probabilities, list(first)
        self.offers: list[tuple[str, dict[Any, float]]] = []

    def distribution(self, site: Site, distribution: Distribution, frame: Frame) -> Distribution:
        own = self.own.distribution(site, distribution, frame)
        whole, listed = (
            sum(own.priors),
            zip(range(MOST_OPTIONS), own.options, own.priors, strict=False),
        )
        surprises = {option: log(whole / prior) for _, option, prior in listed if prior}
        if len(self.offers) == len(self.taken):
            self.taken.append(min(surprises, key=surprises.__getitem__))
        option = self.taken[len(self.offers)]
        self.offers.append((site.path, surprises))
        return Distribution([option], [own.name(option)], [1.0])


def likeliest_first(space: Space) -> Iterator[Candidate | None]:
    """The order is close to that of the probabilities. None is a derivation that is rejected."""
    added: dict[tuple[str, Any], float] = {}
    """The surprise that an option adds with all that follows from it, once it has been tried."""
    order, rng = count(), Random(0)
    waiting: list[tuple[float, int, float, Sequence[Any], int, Any]] = [(0, -1, 0, (), 0, None)]
    while waiting:
        guess, _, before, taken, place, change = heappop(waiting)
        if change in added and before + added[change] > guess + 1e-9:
            heappush(waiting, (before + added[change], next(order), before, taken, place, change))
            continue
        first = [*taken[:place], change[1]] if change else []
        prompter = _Prompter(space, first)
        try:
            yield space.replay(BLANK, rng, prompter)
        except RejectionError:
            yield None
        taken, offers = prompter.taken, prompter.offers
        surprise = sum(own[option] for (_, own), option in zip(offers, taken, strict=False))
        added.setdefault(change, surprise - before)
        for place, (path, own) in enumerate(offers[len(first) :], len(first)):
            for option in own.keys() - {taken[place]}:
                more = added.get((path, option), own[option] - own[taken[place]])
                heappush(
                    waiting, (surprise + more, next(order), surprise, taken, place, (path, option))
                )
