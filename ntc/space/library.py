"""The subtrees that recur in a population, which Zhang and Joung store and reuse."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ntc.space.genes import Derivation, Gene, Role
from ntc.space.space import Parent, Space

FEWEST_DECISIONS = 3
"""A smaller subtree is as easily drawn again."""

_subtrees: WeakKeyDictionary[Derivation, list[tuple[Hashable, Gene]]] = WeakKeyDictionary()


class Subtree(NamedTuple):
    gene: Gene
    holder: Parent
    """The fittest that has it, whose weights it takes along."""


def library_of(space: Space, parents: Sequence[Parent]) -> list[Subtree]:
    """Uses of rules that make the same decisions in two places or more. The fittest come first."""
    places: dict[Hashable, list[Subtree]] = defaultdict(list)
    for parent in parents:
        if (derivation := parent.derivation) not in _subtrees:
            _subtrees[derivation] = list(_subtrees_of(space, derivation))
        for decisions, gene in _subtrees[derivation]:
            places[decisions].append(Subtree(gene, parent))
    return [first for first, *others in places.values() if others]


def _subtrees_of(space: Space, derivation: Derivation) -> Iterator[tuple[Hashable, Gene]]:
    roles = space.moves.kinds.roles

    def decisions(gene: Gene) -> Iterator[tuple[int, object]]:
        kind, value, inside = gene
        if roles[kind] is Role.DECISION:
            yield kind, value
        elif roles[kind] is Role.REPEAT:
            yield kind, len(inside)
        for each in inside:
            yield from decisions(each)

    for gene, _, _ in space.moves.points(derivation).uses:
        if len(made := tuple(decisions(gene))) >= FEWEST_DECISIONS:
            yield (gene[0], made), gene
