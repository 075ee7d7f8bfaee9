"""The strategies. Defining a subclass of `Strategy` enters it in `STRATEGIES`."""

from ntc.search.strategies import archive, breeder, credited, drawing, genetic, growth  # noqa: F401
from ntc.search.strategies.strategy import STRATEGIES, Proposer, Strategy, find_strategy

__all__ = ["STRATEGIES", "Proposer", "Strategy", "find_strategy"]
