"""A grammar bound to shapes: derives, lowers, crosses and mutates within every bound."""

from ntc.space.breeding import MUTATIONS
from ntc.space.derive.context import Probabilities
from ntc.space.genes import Derivation
from ntc.space.space import Candidate, Parent, Space

__all__ = ["MUTATIONS", "Candidate", "Derivation", "Parent", "Probabilities", "Space"]
