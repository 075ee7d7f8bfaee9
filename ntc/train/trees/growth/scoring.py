"""The score of a forest: its leave-one-out loss, plus what the best of many gains by luck."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import comb, exp, fsum, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from ntc.ops.settings import Settings, setting
from ntc.prepare.design_effect import price_in_groups
from ntc.train.trees.fitting.kernel import MOST_PRICE
from ntc.train.trees.growth.fitting import Fitted, Problem, values_of
from ntc.train.trees.interpreter.program import ONE, Program
from ntc.train.trees.trainer import probes_around

_SUBSET_PRICE = 3.0  # of the logarithm of the number of such subsets of the inputs
_KNEE = 40_000  # over the rows: the price from which further terms get cheaper
_NEARLY_EXACT = 1e-6
_LEAST_SPARE = 0.1  # rows


class Rows(NamedTuple):
    x: np.ndarray
    blocks: np.ndarray
    y: np.ndarray
    """(outputs, rows), and one-hot for classes."""
    row_weights: np.ndarray
    total: float
    """Of the row weights."""


class Summary(NamedTuple):
    """What the score needs of one tree."""

    optimism: float
    price: float
    overshoot: float


class Scorer(ABC):
    """For one sample of rows. `values` are those of all outputs, as (outputs, rows)."""

    def __init__(self, rows: Rows, design_effect: float) -> None:
        self.rows, self._design_effect = rows, design_effect

    @abstractmethod
    def loss(self, values: np.ndarray) -> float: ...

    @abstractmethod
    def noise(self, loss: float, fitted: Fitted) -> float:
        """What a price of 1 comes to in the loss."""

    def problem(self, settings: Settings, values: np.ndarray, output: int) -> Problem:
        """For one output, while the others are held."""
        rows, shrinkage = self.rows, float(setting(settings, "shrinkage"))
        offset = self._offset(values, output)
        return Problem(rows.x, rows.blocks, rows.y[output], rows.row_weights, offset, shrinkage)

    def price(self, settings: Settings) -> float:
        """Of a term, in the noise's variance."""
        return price_in_groups(float(setting(settings, "parsimony")), self._design_effect - 1)

    def summary(self, settings: Settings, output: int, tree: Program, fitted: Fitted) -> Summary:
        luck = self._luck(settings, tree, fitted)
        return Summary(fitted.optimism, luck, self._overshoot(output, tree, fitted))

    def score(self, loss: float, trees: Sequence[Summary]) -> float:
        optimism, price, overshoot = map(fsum, zip(*trees, strict=True))
        unseen, price = (loss + optimism) / self.rows.total, price / self.rows.total
        return self._score(unseen, price, overshoot, len(trees))

    @abstractmethod
    def _score(self, unseen: float, price: float, overshoot: float, trees: int) -> float: ...

    def _offset(self, values: np.ndarray, output: int) -> np.ndarray | None:
        return None

    def _overshoot(self, output: int, tree: Program, fitted: Fitted) -> float:
        return 0.0

    def _luck(self, settings: Settings, tree: Program, fitted: Fitted) -> float:
        """What the best of many such trees gains by chance, in the noise's variance."""
        inputs, sources = self.rows.x.shape[1], tree.terms["source"]
        top = sources[tree.instructions["start"][-1] :]
        linear = len(set(top[top < ONE].tolist()))
        caution = setting(settings, "parsimony") / setting({}, "parsimony")
        picks = np.count_nonzero(sources < ONE) - linear
        units = self.price(settings) * (len(sources) - linear - 1)
        units += caution * 2 * log(inputs) * picks
        # Where many terms have proved real, the next is likelier to be real too.
        knee = _KNEE / self.rows.total
        units = 2 * knee * (sqrt(1 + units / knee) - 1)
        subset = log(comb(inputs, linear))  # the whole linear model was chosen from no others
        # Few spare rows are easily fitted by chance, and exactly so where there are none.
        independent = self.rows.total / self._design_effect
        crowding = max(1, independent / 2 / max(independent - fitted.freedom, _LEAST_SPARE))
        if fitted.noise < _NEARLY_EXACT:  # where the smallest exact tree should win
            subset = linear if crowding == 1 else max(linear, subset)
        chosen = units + caution * _SUBSET_PRICE * subset * self._design_effect
        return float(crowding * chosen + 2 * (self._design_effect - 1) * linear)


class TargetScorer(Scorer):
    """Under the squared error."""

    def __init__(self, rows: Rows, design_effect: float) -> None:
        super().__init__(rows, design_effect)
        self._probes = probes_around(rows.blocks, 1, np.random.default_rng(0))
        low, high = rows.y.min(axis=1), rows.y.max(axis=1)
        self._middles, self._widths = (low + high) / 2, 2 * np.where(high > low, high - low, 1)

    def loss(self, values: np.ndarray) -> float:
        return float(np.square(values - self.rows.y).sum(axis=0) @ self.rows.row_weights)

    def noise(self, loss: float, fitted: Fitted) -> float:
        return fitted.noise

    def _score(self, unseen: float, price: float, overshoot: float, trees: int) -> float:
        penalty = exp(min(price / trees, MOST_PRICE)) * (1 + log1p(overshoot / trees))
        score = unseen / trees * penalty
        return score if score < inf else inf

    def _overshoot(self, output: int, tree: Program, fitted: Fitted) -> float:
        values = values_of(tree, fitted.weights, self._probes)[0]
        excess = np.abs(values - self._middles[output]) / self._widths[output] - 0.5
        return float(np.square(np.maximum(excess, 0)).mean())


class ClassScorer(Scorer):
    """Under twice the log-loss."""

    def __init__(self, rows: Rows, design_effect: float) -> None:
        # A heavy row is still one label, so the total is Kish's effective number of rows.
        given = rows.row_weights
        row_weights = given * (given.sum() / (given @ given))
        total = float(row_weights.sum())
        super().__init__(rows._replace(row_weights=row_weights, total=total), design_effect)
        # A loss that is low only because a class is rare is no sign of separation.
        shares = rows.y @ row_weights / total
        majority_loss = -2 * float(shares @ np.log(np.maximum(shares, 1e-12)))
        self._rarity = 1 / sqrt(np.clip(majority_loss, 1 / total, 1))

    def loss(self, values: np.ndarray) -> float:
        losses = 2 * (_log_sum_exp(values) - np.einsum("kr,kr->r", values, self.rows.y))
        return max(float(losses @ self.rows.row_weights), 0.0)

    def noise(self, loss: float, fitted: Fitted) -> float:
        return self._rarity * sqrt((loss + fitted.optimism) / self.rows.total)

    def _score(self, unseen: float, price: float, overshoot: float, trees: int) -> float:
        # Near separation a term can gain less by chance, so its price falls with the loss.
        return (sqrt(unseen) + self._rarity * price / 2) ** 2 / 2

    def _offset(self, values: np.ndarray, output: int) -> np.ndarray:
        return _log_sum_exp(np.delete(values, output, axis=0))


def _log_sum_exp(logits: np.ndarray) -> np.ndarray:
    highest = logits.max(axis=0)
    if len(logits) == 1:
        return highest
    return highest + np.log(np.exp(np.maximum(logits - highest, -50)).sum(axis=0))
