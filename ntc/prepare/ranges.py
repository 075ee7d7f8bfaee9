"""The range of a table's training rows: bounds around it, and a remark on rows outside it."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, exp, floor, lgamma, log10, sqrt

import numpy as np

from ntc.diagnostics import counted
from ntc.prepare.cases import Cases
from ntc.prepare.outliers import fences
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.bounds import Bounds, Range

LEAST_MARGIN, MOST_MARGIN = 0.1, 2.0
"""In widths of the range."""
LEAST_TARGET_MARGIN = 0.5
MARGIN_IN_TIME = 1.0
"""Rows in time order drift, so later ones are expected outside the range."""

_CHANCE = 0.001  # of a false alarm, over all columns
_MOST_NAMED = 8
_SIZED, _OTHER_UNIT = 100, 200.0  # so many signals are measured, and may differ by this factor


def fit_ranges(preparation: Preparation, parts: Sequence[Cases]) -> Preparation:
    ranges = {}
    for at, column in enumerate(preparation.inputs):
        values = np.concatenate([part.values[:, at] for part in parts])
        if not column.categories and len(values := values[~np.isnan(values)]):
            ends = float(values.min()), float(values.max())
            ranges[column.name] = Range(len(values), *ends, fences(values))
    return replace(preparation, ranges=ranges)


def margin_for(unexplained: float, ordered: bool) -> float:
    """The less of the targets' variance a line leaves unexplained, the further it is trusted."""
    margin = min(MOST_MARGIN, LEAST_MARGIN / sqrt(min(max(unexplained, 1e-12), 1.0)))
    return max(margin, MARGIN_IN_TIME * ordered)


def input_bounds(preparation: Preparation, margin: float) -> Bounds:
    """A category is 0 or 1 anyway, and a column that had only gaps stays at its fill.

    Few rows understate a range, so the margin grows by 2 over their number.
    """
    ends: list[tuple[float, float]] = []
    for column in preparation.inputs:
        if seen := preparation.ranges.get(column.name):
            ends.append(_widened(seen.low, seen.high, margin + 2 / seen.count))
        else:
            ends += [(0.0, 1.0)] * len(column.categories) or [(column.fill, column.fill)]
    return Bounds(*zip(*ends, strict=True))


def target_bounds(targets: np.ndarray, margin: float) -> Bounds:
    margin = max(margin, LEAST_TARGET_MARGIN)
    ends = [_widened(float(own.min()), float(own.max()), margin) for own in targets.T]
    return Bounds(*zip(*ends, strict=True))


def _widened(low: float, high: float, margin: float) -> tuple[float, float]:
    """Rounded outwards, since formulas print them."""
    if (width := high - low) < 1e-300:
        return low, high
    digits = 1 - floor(log10(width))
    down, up = (low - margin * width) * 10.0**digits, (high + margin * width) * 10.0**digits
    return float(f"{floor(down)}e{-digits}"), float(f"{ceil(up)}e{-digits}")


def note_outside(preparation: Preparation, cases: Cases) -> list[str]:
    """Names the columns that leave their range more often, or further, than chance would."""
    if preparation.signal:
        return _note_other_sizes(preparation, cases)
    rows, named = np.zeros(len(cases), bool), []
    for at, column in enumerate(preparation.inputs):
        if not (seen := preparation.ranges.get(column.name)):
            continue
        values = cases.values[:, at]
        outside = (values < seen.low) | (values > seen.high)
        count, given = int(outside.sum()), int((~np.isnan(values)).sum())
        is_far = ((values < seen.fences[0]) | (values > seen.fences[1]))[outside].any()
        if is_far or _chance(count, given, seen.count) * len(preparation.ranges) < _CHANCE:
            rows |= outside
            named.append(
                f"`{column.name}` in {counted(count, 'row')} ({np.nanmin(values):.6g} to "
                f"{np.nanmax(values):.6g} here, {seen.low:.6g} to {seen.high:.6g} in training)"
            )
    if not named:
        return []
    more = f" and {len(named) - _MOST_NAMED} more columns" if len(named) > _MOST_NAMED else ""
    held = ", since the model holds such values near that range" * bool(preparation.input_bounds)
    return [
        f"Outside the training range in {int(rows.sum()):,} of {counted(len(cases), 'row')}: "
        f"{', '.join(named[:_MOST_NAMED])}{more}. Check the units, and do not rely on these "
        f"predictions{held}."
    ]


def _note_other_sizes(preparation: Preparation, cases: Cases) -> list[str]:
    """A file that states no unit cannot be converted."""
    scaling = preparation.input_scaling
    if preparation.per_case or not any(scaling.offset):
        return []
    sample = np.nan_to_num(cases.thinned(_SIZED).values)
    sizes = np.sqrt(np.square(sample, dtype=float).mean(axis=(0, *range(2, sample.ndim))))
    ratios = sizes / np.hypot(scaling.offset, scaling.scale)
    return [
        f"`{channel.name}` is {ratio:.4g} times as large as in training. Check its unit."
        for channel, ratio in zip(preparation.inputs, ratios, strict=True)
        if ratio > _OTHER_UNIT or 0 < ratio < 1 / _OTHER_UNIT
    ][:_MOST_NAMED]


def _chance(outside: int, new: int, old: int) -> float:
    """That at least so many of the new values leave the range of the old, if all are alike.

    That is the chance of at most one old value among the first `outside + 1` of them all.
    """
    if not outside or old < 2:
        return 1.0

    def ways(total: int, taken: int) -> float:
        if taken > total:
            return -np.inf
        return lgamma(total + 1) - lgamma(taken + 1) - lgamma(total - taken + 1)

    every = ways(new + old, outside + 1)
    return exp(ways(new, outside + 1) - every) + old * exp(ways(new, outside) - every)
