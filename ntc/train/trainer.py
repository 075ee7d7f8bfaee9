"""What the search and the API ask of a trainer."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Protocol

from ntc.ir import Graph, Weight, Weights
from ntc.ops.settings import Settings

HOPELESS = 1e100
"""The loss of a tree that was given up. Finite, because such a tree has not diverged."""


class Fit(NamedTuple):
    score: float
    """An estimate of the loss on unseen cases. Lower is better; infinity means that it diverged."""
    weights: Weights


class Terms(NamedTuple):
    """What the user asks of the training of networks, beyond a grammar's settings."""

    device: str = "cpu"
    metric: str | None = None
    timeout: float = inf
    """The seconds that one candidate may train."""
    seed: int = 0
    """The run's. It decides the members that candidates can have in common."""
    ends_at: float = inf
    """When all training must be over, on the clock of `time.time`, which workers share."""
    grows: bool = False
    """Whether trees are fitted as the strategy `grow` fits them."""


class Trainer(Protocol):
    """Built from the cases that may be fitted on; it is never given the test cases.

    Both methods run on one thread and depend on nothing but their arguments.
    """

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        """Train a candidate. `inherited` has a weight, or None, for each of `graph.owners`.

        It may stop early where the score will be above `give_up_above`, and may raise
        `MemoryError` or `TimeoutError`.
        """

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        """Train the chosen candidate for keeps, starting from what `train` gave."""
