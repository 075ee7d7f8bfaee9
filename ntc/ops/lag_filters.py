"""Summaries of a series' past. Each is linear, so it is a fixed factor for each lag.

A function takes how many lags there are from lag 1 on without a break, and then its arguments.
It gives the factors, newest first: more of them than there are lags, if those are too few.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache

NEGLIGIBLE = 1e-9
LEAST_SMOOTHED = 2

Terms = tuple[tuple[float, tuple[int, ...]], ...]
"""Each factor, with the lags that it multiplies."""


def _moving_mean(lags: int, n: int) -> list[float]:
    return [1 / n] * n


def _holt(lags: int, alpha: float, beta: float, level: float, trend: float) -> list[float]:
    """Of `level` times the last level plus `trend` times the last trend in Holt's method.

    That starts with the oldest value as its level and no trend. This follows its steps backwards.
    """
    factors = []
    for _ in range(max(lags, LEAST_SMOOTHED) - 1):
        factors.append(factor := alpha * (level + beta * trend))
        level, trend = level - factor, level + trend - factor
    return [*factors, level]


def _seasonal_index(lags: int, period: int) -> list[float]:
    """The mean, over whole periods back, of a value less the centred moving mean around it.

    The moving mean is centred so that a straight trend does not change the index.
    """
    half = period // 2
    seasons = max(1, (lags - half) // period)
    factors = [Fraction(0)] * (seasons * period + half)
    for centre in range(period - 1, seasons * period, period):
        factors[centre] += 1
        for offset in range(-half, half + 1):
            factors[centre + offset] -= Fraction(1, period * (1 + (2 * abs(offset) == period)))
    return [float(factor / seasons) for factor in factors]


LAG_FILTERS: dict[str, Callable[..., Sequence[float]]] = {
    "moving_mean": _moving_mean,
    "smoothed_level": lambda lags, alpha, beta=0.0: _holt(lags, alpha, beta, 1.0, 0.0),
    "smoothed_trend": lambda lags, alpha, beta: _holt(lags, alpha, beta, 0.0, 1.0),
    "seasonal_index": _seasonal_index,
}


@lru_cache(maxsize=1024)
def lags_needed(name: str, *arguments: float) -> int:
    return len(LAG_FILTERS[name](0, *arguments))


@lru_cache(maxsize=1024)
def filter_terms(name: str, lags: int, *arguments: float) -> Terms:
    """Lags with one factor are gathered, so that a moving mean is one factor times a sum."""
    terms = defaultdict(list)
    for lag, factor in enumerate(LAG_FILTERS[name](lags, *arguments), 1):
        if abs(factor) >= NEGLIGIBLE:
            terms[float(f"{factor:.15g}")].append(lag)  # source shows 0.096, not 0.09600...02
    return tuple((factor, tuple(own)) for factor, own in terms.items())
