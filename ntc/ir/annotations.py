"""What a graph says of some of its nodes beyond their rows: shared weights, and names."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple


class Constant(NamedTuple):
    """A trainable scalar with a name, and maybe a start and bounds."""

    name: str
    start: float | None = None
    min: float = -inf
    max: float = inf

    @property
    def initial(self) -> float:
        """The start. Without one, it is 1, or else a value well inside the bounds."""
        if self.start is not None:
            return self.start
        if self.min < 1 < self.max:
            return 1.0
        if self.min == -inf:
            return self.max - (abs(self.max) or 2.0) / 2
        return 2 * self.min if self.max == inf else (self.min + self.max) / 2


class Annotations(NamedTuple):
    ties: dict[int, int]
    """For a layer that has no weights of its own, the earlier layer whose weights it uses."""
    constants: dict[int, Constant]
    """By their `w` nodes."""
    names: dict[int, str]
    """Of named values."""

    def moved(self, places: Mapping[int, int]) -> "Annotations":
        """For nodes in new places. Those that have none are left out."""
        return Annotations(
            {places[node]: places[owner] for node, owner in self.ties.items() if node in places},
            {places[node]: each for node, each in self.constants.items() if node in places},
            {places[node]: name for node, name in self.names.items() if node in places},
        )
