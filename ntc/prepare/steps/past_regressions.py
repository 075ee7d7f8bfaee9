"""Regressions that each origin fits to its own past. model.py holds them as they stand here.

A series is a row, oldest first, with NaN before it begins.
"""

import numpy as np


def mean_known(values: np.ndarray) -> np.ndarray:
    """Of each row, as a column. It is 0 where all are NaN."""
    count = (~np.isnan(values)).sum(axis=1, keepdims=True)
    return np.nansum(values, axis=1, keepdims=True) / np.maximum(count, 1)


def autoregress(values: np.ndarray, order: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Each change from those before it and from the level, with a ridge that grows by lag.

    It gives the changes from the newest value, and each past step's error when left out of the fit.
    """
    changes = np.diff(values, axis=1)
    size = np.sqrt(mean_known(changes**2)) + 1e-9
    levels = np.nan_to_num(values - mean_known(values)) / size
    padded = np.pad(np.nan_to_num(changes) / size, ((0, 0), (order, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, order, axis=1)
    rows = np.dstack([windows, levels, np.ones_like(levels)])
    fitted = rows[:, :-1] * ~np.isnan(changes)[..., None]
    products, moments = (
        fitted.transpose(0, 2, 1) @ own for own in (fitted, padded[:, order:, None])
    )
    noise = np.ones_like(size)
    for _ in range(2):  # The less is left unexplained, the weaker the ridge.
        inverse = np.linalg.inv(
            products + noise[..., None] * np.diag(4.0 * np.r_[order:0:-1, 4, 1])
        )
        leverage = (fitted @ inverse * fitted).sum(axis=2)
        errors = (changes / size - (fitted @ (inverse @ moments))[..., 0]) / (1 - leverage)
        noise = np.clip(mean_known(errors**2), 1e-4, 1)
    slopes = (inverse @ moments)[..., 0]
    slopes[:, order] = np.minimum(slopes[:, order], 0)
    row, path = rows[:, -1].copy(), []
    for _ in range(horizon):
        change = np.clip((row * slopes).sum(axis=1), -4, 4)
        row[:, : order + 1] = np.column_stack([row[:, 1:order], change, row[:, order] + change])
        path.append(row[:, order] - levels[:, -1])
    return size * np.stack(path, axis=1), size * errors


def input_effects(values: np.ndarray, columns: list, period: int, horizon: int) -> np.ndarray:
    """What other columns add to each value and each step ahead, by a regression of the changes.

    A column that goes on over the horizon acts at once and a step later. The others act through
    their lags, and go on by their own autoregression.
    """
    length, terms, groups = values.shape[1], [], []
    delays = int(np.clip(40 // len(columns), 1, 8))
    for number, column in enumerate(columns):
        column = column - mean_known(column[:, :length])
        step = np.sqrt(mean_known(np.diff(column[:, :length]) ** 2))
        column /= np.where(step > 0, step, np.inf)
        if not (is_known := column.shape[1] > length):
            column = np.hstack([column, column[:, -1:] + autoregress(column, 6, horizon)[0]])
        for lag in (0, 1) if is_known else range(1, delays + 1):
            terms.append(np.pad(column, ((0, 0), (lag, 0)), "edge")[:, : length + horizon])
            groups.append(2 * number + is_known * lag)
    inputs = np.dstack(terms)
    changes = np.diff(np.dstack([inputs[:, :length], values]), axis=1)
    changes[np.isnan(changes[..., -1])] = np.nan
    count = (~np.isnan(changes[..., -1])).sum(axis=1, keepdims=True)
    has_season = count >= 3 * period
    changes -= mean_known(changes)
    for place in range(period):
        changes[:, place::period] -= has_season[..., None] * mean_known(changes[:, place::period])
    changes = np.nan_to_num(changes)
    products = changes.transpose(0, 2, 1) @ changes
    own, moments, total = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1:]
    free, together = count - np.where(has_season, period, 1), np.equal.outer(groups, groups) * 1.0
    ridge = np.ones_like(moments)
    for _ in range(8):  # MacKay's updates, which drop a column within two standard errors of 0
        inverse = np.linalg.inv(own + ridge[..., None] * np.eye(len(groups)))
        slopes = (inverse @ moments[..., None])[..., 0]
        used = np.maximum(1 - ridge * np.diagonal(inverse, axis1=1, axis2=2), 1e-12)
        left = total - (slopes * (moments + ridge * slopes)).sum(axis=1, keepdims=True)
        noise = np.maximum(left, 0) / np.maximum(free - used.sum(axis=1, keepdims=True), 1)
        ridge = 4 * noise * (used @ together) / (slopes**2 @ together + 1e-12 * noise + 1e-300)
        ridge = np.clip(ridge, 1e-6, 1e9)
    return (free >= 8) * (np.nan_to_num(inputs) @ slopes[..., None])[..., 0]
