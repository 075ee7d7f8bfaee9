"""A generation's parents, with the library of the subtrees that recur among them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from ntc.search.strategies.strategy import Proposer
from ntc.space import Candidate, Parent, Space
from ntc.space.library import Subtree, library_of


@dataclass(frozen=True)
class Mating(Proposer):
    parents: Sequence[Parent]
    """Best first."""
    reuse: float
    """The share of children that get a subtree from the library."""
    _listed: list[list[Subtree]] = field(default_factory=list, init=False)
    """The library, once it is needed, which spares the coordinator. It may be sent to workers."""
    breeds = True

    def reused(self, space: Space, mother: Parent, rng: Random) -> Candidate | None:
        """Such a child, if it is the turn of one."""
        if not (self.reuse and rng.random() < self.reuse):
            return None
        if not self._listed:
            self._listed.append(library_of(space, self.parents))
        if not (library := self._listed[0]):
            return None
        gene, holder = rng.choice(library)
        return space.graft(mother, holder, gene, rng, self.probabilities)
