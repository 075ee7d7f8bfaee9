"""Strategies behind ask and tell, the Bayesian networks that they learn, and the workers."""

from ntc.search.loop import Budget, Search
from ntc.search.strategies import STRATEGIES, Strategy
from ntc.search.trials import Trial
from ntc.search.workers import open_pool

__all__ = ["STRATEGIES", "Budget", "Search", "Strategy", "Trial", "open_pool"]
