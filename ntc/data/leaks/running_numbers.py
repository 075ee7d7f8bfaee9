"""Tell a column that numbers the rows from a quantity that is sorted or evenly spaced.

Both may hold 1, 2, 3 and so on. A target follows a quantity gradually. It has nothing to do with a
running number, unless the rows were sorted by the target before they were numbered.
"""

import numpy as np
import pandas as pd

from ntc.data.leaks.names import IDENTIFIER, SUBJECT, YEAR
from ntc.prepare.cases import Cases
from ntc.prepare.least_squares import residuals
from ntc.prepare.preparation import Preparation

SAMPLE = 5_000
LEAST_ROWS = 8
DISTINCT_SHARE = 0.9
SIGNIFICANT = 3.5
"""In standard errors."""


def numbering_columns(cases: Cases, preparation: Preparation, quantities: list[str]) -> list[int]:
    """The inputs that may be running numbers: whole, distinct, and in order or without gaps."""
    if not preparation.is_table or len(preparation.inputs) < 2:
        return []
    return [
        at
        for at, column in enumerate(preparation.inputs)
        if not (column.categories or column.name in quantities or YEAR.fullmatch(column.name))
        and _may_number_rows(cases.values[:, at], column.name)
    ]


def _is_named(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(name) or SUBJECT.fullmatch(name))


def _mostly_distinct_whole(values: np.ndarray) -> bool:
    """Judged by the first rows, so that most columns cost next to nothing."""
    first = _present(values[:SAMPLE])
    repeats = len(first) - len(np.unique(first))
    return not (first % 1).any() and repeats <= max(1, (1 - DISTINCT_SHARE) * len(first))


def _may_number_rows(values: np.ndarray, name: str) -> bool:
    if not _mostly_distinct_whole(values) or len(values := _present(values)) < LEAST_ROWS:
        return False
    return _is_named(name) or is_sorted(values, slack=0.05) or _counts(values)


def _counts(values: np.ndarray) -> bool:
    """Measurements that lay this close together would often coincide."""
    steps = np.diff(np.sort(values))
    ones = (steps == 1).sum()
    return bool(ones >= max(LEAST_ROWS - 2, len(steps) / 5) and (steps == 0).sum() <= ones / 6)


def running_numbers(
    cases: Cases, preparation: Preparation, numbering: list[int], rows: np.ndarray, classes: bool
) -> list[int]:
    """Those of the `numbering` columns that are no quantity. Only the targets of `rows` count."""
    sample = cases.take(rows[:: len(rows) // SAMPLE + 1]) if numbering else cases
    named = [at for at in numbering if _is_named(preparation.inputs[at].name)]
    others = [at for at in numbering if at not in named]
    found = named + [at for at in others if _is_running(cases.values[:, at], sample, at, classes)]
    return found[: len(preparation.inputs) - 1]


def _is_running(whole: np.ndarray, sample: Cases, at: int, classes: bool) -> bool:
    own = sample.values[:, at]
    sample = sample.take(np.argsort(own, kind="stable")[: len(_present(own))])
    assert sample.y is not None
    own, others = sample.values[:, at], np.delete(sample.values, [at, *sample.words], axis=1)
    if len(own) < LEAST_ROWS // 2:
        return False
    if classes:
        codes = pd.factorize(sample.y)[0]
        y = codes[:, None] == np.argsort(-np.bincount(codes))[:10]
        by_target = in_blocks(codes)
    else:
        y = sample.y.reshape(len(own), -1)
        may_sweep = np.nanmin(whole) not in (0, 1)
        by_target = any(
            _is_sorted_sample(own, target) and not (may_sweep and _is_rounded_curve(own, target))
            for target in y.T
        )
    if by_target or not _counts(whole := _present(whole)):
        return by_target
    if whole.min() in (0, 1):
        # The order of the rows says nothing that the column they are sorted by does not.
        sorts = any(is_sorted(each) and 2 * len(np.unique(each)) > len(own) for each in others.T)
        if sorts or (classes and is_sorted(whole, slack=0.05)):
            return True
        y = left_by_blocks(y, np.delete(sample.values, at, axis=1))
    return not _follows(own, y.astype(float), others)


def in_blocks(codes: np.ndarray) -> bool:
    """Whether the class changes from one row to the next far more rarely than by chance."""
    shares = np.bincount(codes) / len(codes)
    by_chance = len(codes) * (1 - shares @ shares)
    return bool(np.count_nonzero(np.diff(codes)) <= len(shares) - 1 + by_chance / 10)


def _is_sorted_sample(x: np.ndarray, y: np.ndarray) -> bool:
    """Sorted draws rise by uneven steps, and a function of `x` by steps like their neighbours."""
    slopes = np.abs(np.diff(y)) / np.maximum(np.diff(x), 1)
    sums = slopes[1:] + slopes[:-1]
    if not (is_sorted(y, slack=0.01) and sums.any()):
        return False
    return bool(np.mean(np.abs(np.diff(slopes))[sums > 0] / sums[sums > 0]) > 1 / 3)


def _is_rounded_curve(x: np.ndarray, y: np.ndarray) -> bool:
    """Readings of a sweep rise unevenly too, if they are coarse, but stay near a smooth curve."""
    levels = np.unique(y)
    if not max(LEAST_ROWS, len(y) / 10) <= len(levels) < len(y):
        return False
    misses = y - np.polynomial.Polynomial.fit(x, y, 3)(x)
    return bool(np.abs(misses).max() < 0.7 * np.diff(levels).min())


def _follows(x: np.ndarray, y: np.ndarray, others: np.ndarray) -> bool:
    """Whether the targets, or what a line through the other inputs leaves, drift along `x`."""
    y, left = y - y.mean(axis=0), left_by_line(y, others)
    return any(
        max(abs(correlation(x, each)), correlation(each[1:], each[:-1]))
        > SIGNIFICANT / np.sqrt(len(x) - 2 + SIGNIFICANT**2)
        for each in np.hstack([y, left, np.abs(y), np.abs(left)]).T
    )


def left_by_blocks(y: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Less its mean in each block of rows that share an input's value."""
    for column in inputs.T:
        blocks = pd.factorize(column, use_na_sentinel=False)[0]
        if 4 * blocks.max() < len(blocks) and in_blocks(blocks):
            y = y - pd.DataFrame(y, dtype=float).groupby(blocks).transform("mean").to_numpy()
    return y


def left_by_line(y: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The residuals of a linear model."""
    return residuals(np.nan_to_num(inputs[:, : len(y) // 5]), y)


def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """0 where either is constant."""
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1.0))


def is_sorted(values: np.ndarray, slack: float = 0.0) -> bool:
    steps = np.diff(values)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(min(rises, falls) <= slack * (rises + falls))


def _present(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]
