"""The candidates that a search keeps a record of, as lines of its journal."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import inf
from random import Random
from typing import Literal, TypeAlias, TypedDict

from ntc.grammar.definitions import Site
from ntc.space import Candidate, Probabilities, Space
from ntc.space.derive.context import Frame
from ntc.space.derive.distributions import Distribution
from ntc.space.genes import BLANK

Status: TypeAlias = Literal["trained", "given up", "diverged", "failed"]
Decisions: TypeAlias = Mapping[str, Sequence[int | str]]
"""By site, the options taken there in order, as `Space.to_json` stores them."""


class Entry(TypedDict):
    number: int
    parent: int | None
    status: Status
    score: float | None
    params: int
    nodes: int
    flops: int
    seconds: float | None
    decisions: dict[str, list[int | str]]


def is_logged(number: int, per_doubling: int) -> bool:
    """All at first, and then so many each time that the number doubles. Scores play no part."""
    return bool(per_doubling) and not number % (1 << (number // per_doubling >> 1).bit_length())


def entry_of(
    space: Space,
    candidate: Candidate,
    number: int,
    score: float,
    status: Status = "trained",
    seconds: float | None = None,
) -> Entry:
    decisions = defaultdict(list)
    for site, _, option, _ in space.decisions(candidate.derivation, with_context=False):
        decisions[site.path].append(option if type(option) is int else str(option))
    graph = candidate.graph
    return Entry(
        number=number,
        parent=candidate.mother,
        status=status,
        score=float(score) if score < inf else None,
        params=graph.params,
        nodes=graph.size,
        flops=graph.flops,
        seconds=seconds and round(seconds, 6),
        decisions=dict(decisions),
    )


def candidate_of(space: Space, decisions: Decisions) -> Candidate:
    return space.replay(BLANK, Random(0), _Logged(decisions))


class _Logged(Probabilities):
    """Leaves each decision the one option that was taken."""

    def __init__(self, decisions: Decisions) -> None:
        super().__init__({"": ()})  # with any table, it is asked at each decision
        self.waiting = {path: iter(options) for path, options in decisions.items()}

    def distribution(self, site: Site, distribution: Distribution, frame: Frame) -> Distribution:
        stored = next(self.waiting[site.path])
        option = Fraction(stored) if isinstance(stored, str) else stored
        return Distribution([option], [distribution.name(option)], [1.0])
