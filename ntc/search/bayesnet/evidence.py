"""Which of the learned probabilities the candidates' scores bear out.

A population drifts towards some options even where scores are pure noise, so their frequency among
the top-ranked proves nothing. But within one generation, such scores cannot follow the decisions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import false_discovery_control, norm, rankdata

from ntc.grammar.definitions import Site
from ntc.search.bayesnet.learning import Learned, Situation
from ntc.space import Derivation, Space
from ntc.space.derive.context import Decision

CHANCE = 0.05
"""Of keeping anything where scores are noise."""

Generation = Sequence[tuple[Derivation, float]]


def borne_out(learned: Learned, space: Space, generations: Iterable[Generation]) -> Learned:
    """With only the situations in which some option goes with a better or a worse rank."""
    every = [each for own in learned.situations.values() for each in own]
    sums: dict[tuple[int, object], np.ndarray] = defaultdict(lambda: np.zeros(2))
    for generation in generations:
        scores = np.array([score for _, score in generation])
        counts = [_taken(every, space.decisions(derivation)) for derivation, _ in generation]
        for place in set().union(*counts):
            met = [at for at, each in enumerate(counts) if place in each]
            taken = [counts[at][place] for at in met]
            ranks = rankdata(scores[met]) / len(met)
            for option in set().union(*taken) if len(met) > 1 else ():
                shares = np.array([each[option] / each.total() for each in taken])
                sums[place, option] += _covariation(shares, ranks)
    tested = {
        key: total / np.sqrt(spread) for key, (total, spread) in sums.items() if spread > 1e-12
    }
    chances = false_discovery_control(2 * norm.sf(np.abs([*tested.values()]))) if tested else []
    firm = {id(every[key[0]]) for key, p in zip(tested, chances, strict=True) if p <= CHANCE}
    kept = {name: [s for s in own if id(s) in firm] for name, own in learned.situations.items()}
    return replace(learned, situations=kept)


def _taken(situations: Sequence[Situation], decisions: list[Decision]) -> dict[int, Counter]:
    """By each situation's place, the options that one derivation took in it."""
    by_site: dict[Site | None, list[Decision]] = defaultdict(list)
    for each in decisions:
        by_site[each.site].append(each)
    found = (
        Counter(each.option for each in by_site[situation.column.site] if situation.covers(each))
        for situation in situations
    )
    return {place: taken for place, taken in enumerate(found) if taken}


def _covariation(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The centred sum of products, and its variance over all orders of one of the two."""
    first, second = first - first.mean(), second - second.mean()
    return first @ second, (first @ first) * (second @ second) / (len(first) - 1)
