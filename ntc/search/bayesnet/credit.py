"""Learns from what made children better than their mothers."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from ntc.search.bayesnet.learning import Learned, learn_decisions
from ntc.search.trials import Gain
from ntc.space import Space
from ntc.space.derive.context import CALLER, Decision

PSEUDO_COUNT = 2.0
"""What is drawn more often also succeeds more often, so the grammar's own odds must weigh much."""


def learn_from_gains(space: Space, gains: Sequence[Gain], max_parents: int) -> Learned:
    added = [each for gain in gains for each in added_decisions(space, gain)]
    return learn_decisions(space.grammar, added, max_parents, PSEUDO_COUNT)


def added_decisions(space: Space, gain: Gain) -> Iterator[Decision]:
    """Those of the child that the mother had not made in the same alternative."""
    hers = Counter(map(_identity, space.decisions(gain.mother)))
    for decision in space.decisions(gain.child):
        hers[_identity(decision)] -= 1
        if hers[_identity(decision)] < 0:
            yield decision


def _identity(decision: Decision) -> Hashable:
    return decision.site, decision.seen[CALLER], decision.option
