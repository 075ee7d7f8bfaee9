"""Finds gross outliers: the few values that lie far beyond what a column's own tail leads to."""

import re
from collections.abc import Iterator
from itertools import chain, combinations
from math import comb
from typing import NamedTuple

import numpy as np

LEAST_VALUES = 10
MOST_OUTLIERS = 8
"""Distinct values in a target or a series. More than that are a part of its distribution."""
MOST_SHARE = 0.05

_SAMPLE = 10_000
_TAIL = 20  # values, from which the tail's weight is estimated
_PRIOR_STEP, _PRIOR_COUNT = 0.5, 2  # a tail of few values is taken to be fairly heavy
_SURPRISE = 6.0  # a Pareto tail makes such a jump with a chance of exp(-6)
_LEAST_JUMP = 3.0
_LEAST_REST = 5  # values off the median, to tell what is usual
_LEAST_ECHO = 1.5
_CHANCE = 0.01
_SHOULDERS = 3
_NINES = re.compile(r"-?9{2,}(\.9+)?")
_LEAST_STRAY, _MOST_STRAYS, _MOST_TERMS = 1.3, 3, 200
_STRAY_MISS = 5.0  # times the largest miss among the other rows


class Cell(NamedTuple):
    row: int
    column: int


def outliers(values: np.ndarray) -> np.ndarray:
    """Which of one column's values are gross outliers, judged by that column alone."""
    return next(_suspects(values), np.zeros(len(values), bool))


def fences(values: np.ndarray) -> tuple[float, float]:
    """Beyond these, a further value would be a gross outlier. `values` has no gaps."""
    centre, distances = _tail(values)
    reach = float(distances[0] * _jump(distances)) if len(distances) else 0.0
    return centre - reach, centre + reach


def frequent_code(values: np.ndarray) -> float | None:
    """A value such as -999, as far out as a gross outlier, in several rows."""
    sample = values[:: len(values) // _SAMPLE + 1]
    for code in {np.fmin.reduce(sample), np.fmax.reduce(sample)}:
        rest = sample[(sample != code) & ~np.isnan(sample)]
        if (
            _NINES.fullmatch(f"{code:g}")
            and (sample == code).sum() > 2
            and len(rest) >= LEAST_VALUES
        ):
            low, high = fences(rest)
            if low < high and not low <= code <= high:
                return float(code)
    return None


def wild_cells(numbers: list[np.ndarray], codes: list[np.ndarray], inputs: int = 0) -> list[Cell]:
    """The gross outliers among columns of `numbers` that no other column accounts for.

    `codes` are the columns of categories or classes. The first of the `numbers` are so many
    `inputs`, which may hold more than `MOST_OUTLIERS`.
    """
    cells: list[Cell] = []
    for at, values in enumerate(numbers):
        for suspects in _suspects(values, many=at < inputs):
            if not _is_explained(values, suspects, numbers[:at] + numbers[at + 1 :], codes):
                cells += (Cell(row, at) for row in np.flatnonzero(suspects).tolist())
                break
    return sorted(cells)


def stray_targets(
    target: np.ndarray, inputs: list[np.ndarray], codes: list[np.ndarray]
) -> list[int]:
    """Rows whose target lies only somewhat beyond the rest, but grossly far from what is expected.

    That is a sum of a parabola for each input, a constant for each category and, where the rows
    allow, the products of two inputs.
    """
    centre, largest = _tail(target)
    jumps = np.flatnonzero((largest[:-1] > _LEAST_STRAY * largest[1:])[:_MOST_STRAYS])
    if not len(jumps) or len(target) > _SAMPLE:  # among that many, such a row does no harm
        return []
    edge = largest[jumps[-1] + 1]
    suspects, terms = np.abs(target - centre) > edge, [np.ones(len(target))]
    varied = (own for own in inputs if np.fmax.reduce(own) > np.fmin.reduce(own))
    scaled = [np.nan_to_num((own - np.nanmean(own)) / np.nanstd(own)) for own in varied]
    terms += [*scaled, *(own**2 for own in scaled)]
    terms += (column == code for column in codes for code in np.unique(column))
    if (room := min(len(target) / 4, _MOST_TERMS) - len(terms)) < 0:
        return []
    if comb(len(scaled), 2) <= room:
        terms += (a * b for a, b in combinations(scaled, 2))
    design = np.column_stack(terms)
    expected = design @ np.linalg.lstsq(design[~suspects], target[~suspects], rcond=None)[0]
    misses = np.abs(target - expected)
    suspects &= (misses > _STRAY_MISS * misses[~suspects].max()) & (
        np.abs(expected - centre) < edge / 2
    )
    if not suspects.any() or _is_explained(target, suspects, inputs, codes):
        return []
    return np.flatnonzero(suspects).tolist()


def _is_explained(
    values: np.ndarray, suspects: np.ndarray, numbers: list[np.ndarray], codes: list[np.ndarray]
) -> bool:
    others, tries = chain(numbers, _flags(codes, suspects)), len(numbers) + len(codes)
    return any(_is_peak(other, values, suspects) for other in numbers) or any(
        _explains(other, values, suspects, tries) for other in others
    )


def _is_peak(other: np.ndarray, values: np.ndarray, suspects: np.ndarray) -> bool:
    """Whether the rows on both sides of the suspects, along `other`, are the next farthest out."""
    own, distances = other[suspects], np.nan_to_num(np.abs(values - np.nanmedian(values)))
    below, above = other < own.min(), other > own.max()
    if not (below.any() and above.any()) or (~below & ~above).sum() > len(own):
        return False
    beside = (other == other[below].max()) | (other == other[above].min())
    return bool((distances[~suspects] >= distances[beside].min()).sum() <= _SHOULDERS)


def _flags(codes: list[np.ndarray], suspects: np.ndarray) -> Iterator[np.ndarray]:
    """For each column, 1 in the categories that suspects favour, or that no other row has."""
    for column in codes:
        found, counts = np.unique(column[suspects], return_counts=True)
        totals = np.array([(column == code).sum() for code in found])
        favoured = (counts > 1) & (counts > totals * suspects.mean())
        yield np.isin(column, found[favoured | (totals[0] == 1)]).astype(float)


def _suspects(values: np.ndarray, many: bool = False) -> Iterator[np.ndarray]:
    """Each set of values that a jump cuts off from the rest, the largest set first."""
    if len(values) - np.count_nonzero(np.isnan(values)) < LEAST_VALUES:
        return
    centre, largest = _tail(values, MOST_SHARE * many)
    for count in np.flatnonzero(largest[:-1] > _LEAST_JUMP * largest[1:])[::-1] + 1:
        is_allowed = count <= MOST_OUTLIERS or (many and len(largest) - count >= _TAIL)
        if is_allowed and largest[count - 1] > largest[count] * _jump(largest[count:]):
            distances = np.abs(values - centre)
            suspects, varied = distances > largest[count], np.count_nonzero(distances > 0)
            if suspects.sum() <= min(max(2, MOST_SHARE * varied), varied - _LEAST_REST):
                yield suspects


def _tail(values: np.ndarray, share: float = 0.0) -> tuple[float, np.ndarray]:
    """The median, and the largest distinct distances from it, falling: `share` and some more."""
    wanted = 4 * (_TAIL + MOST_OUTLIERS)
    sample = values[:: len(values) // _SAMPLE + 1]
    sample = values if np.isnan(sample).all() else sample
    centre = float(np.nanmedian(sample))
    # Only what lies beyond the sample's own tail needs sorting.
    sampled = np.unique(np.abs(sample[~np.isnan(sample)] - centre))
    taken = wanted + int(share * len(sample))
    least = sampled[-taken - 1] if len(sampled) > taken else 0.0
    beyond = values[(values > centre + least) | (values < centre - least)]
    distinct = np.unique(np.abs(beyond - centre))[::-1][: wanted + int(share * len(values))]
    # Those that differ by rounding alone count once.
    return centre, distinct[np.diff(distinct, prepend=np.inf) < -1e-9 * distinct]


def _jump(largest: np.ndarray) -> float:
    """The factor by which a value must exceed these, from Hill's estimate of their tail."""
    count = min(_TAIL, len(largest) // 2)
    steps = np.log(largest[:count]).sum() - count * np.log(largest[count])
    step = (steps + _PRIOR_STEP * _PRIOR_COUNT) / (count + _PRIOR_COUNT)
    return max(_LEAST_JUMP, float(np.exp(min(_SURPRISE * step, 100))))


def _explains(other: np.ndarray, values: np.ndarray, suspects: np.ndarray, tries: int) -> bool:
    """Whether the suspects' rows stand out in another column too, which is one of `tries`."""
    own, rest = other[suspects], other[~suspects & ~np.isnan(other)]
    # A code for a failed reading often fills several cells of a row.
    if 2 * np.isnan(own).sum() >= len(own) or not len(rest) or (own == values[suspects]).any():
        return False
    own = own[~np.isnan(own)]
    if _excess(other, suspects) >= max(_LEAST_ECHO, _excess(values, suspects) ** (1 / 3)):
        return True
    return len(own) > 1 and _chance_of(own, np.sort(rest)) * tries < _CHANCE


def _excess(values: np.ndarray, suspects: np.ndarray) -> float:
    """How many times farther out than any other row the nearest of the suspects is."""
    distances = np.abs(values - np.nanmedian(values))
    nearest, edge = float(np.nanmin(distances[suspects])), float(np.nanmax(distances[~suspects]))
    return nearest / edge if edge else np.inf if nearest else 0.0


def _chance_of(own: np.ndarray, rest: np.ndarray) -> float:
    """That so many values drawn from the sorted `rest` are as high, as low or as close together."""
    from scipy.special import gammaincc

    count, total = len(own), len(rest) + len(own)
    below, up_to = np.searchsorted(rest, own), np.searchsorted(rest, own, "right")
    tails = np.array([up_to + 1, len(rest) - below + 1]) / total
    one_sided = gammaincc(count, -np.log(tails).sum(axis=1)).min()  # Fisher's method
    close = count * ((up_to.max() - below.min() + count) / total) ** (count - 1)
    return 3 * float(min(one_sided, close))
