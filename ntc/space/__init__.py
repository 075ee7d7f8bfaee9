"""A grammar bound to shapes: derives, lowers, crosses and mutates within every bound."""

from ntc.space.context import Odds
from ntc.space.genes import Derivation
from ntc.space.moves import MUTATIONS
from ntc.space.space import Candidate, Parent, Space

__all__ = ["MUTATIONS", "Candidate", "Derivation", "Odds", "Parent", "Space"]
