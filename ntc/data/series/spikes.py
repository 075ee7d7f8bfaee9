"""Find the gross errors in a series, and leave its real spikes, shifts and trends alone."""

import numpy as np

from ntc.prepare.outliers import outliers

PLACEHOLDERS = [sign * (10.0**digits - 1) for digits in range(3, 10) for sign in (1, -1)]
PLACEHOLDERS += [-99.0, -99.9, -99.99, -999.9, 999.9, 9999.9, -9999.9, -32768.0]
LEAST_VALUES = 8
MOST_WILD = 3
LONE_PEAKS, PEAKS = 5, 50
"""An outlier is no real spike if it is this many times the largest magnitude of the other values.
The first holds for a single one in a series that is seldom 0."""


def wild_values(values: np.ndarray, sound: tuple[float, ...] = ()) -> np.ndarray:
    """Their positions. `sound` is the range of the values that a model was trained on."""
    places = np.flatnonzero(~np.isnan(values))
    if len(places) < (2 if sound else LEAST_VALUES):
        return places[:0]
    values = values[places]
    wild = _placeholders(values, sound)
    places, marked, values = places[~wild], places[wild], values[~wild]
    trained = np.linspace(sound[0], sound[1], 2 * LEAST_VALUES) if sound else values[:0]
    suspects = np.flatnonzero(outliers(np.append(values, trained))[: len(values)])
    if 0 < len(suspects) <= MOST_WILD and _are_wild(values, suspects, sound):
        return np.union1d(marked, places[suspects])
    return marked


def _placeholders(values: np.ndarray, sound: tuple[float, ...]) -> np.ndarray:
    """Numbers such as -9999, where they lie outside the others by three times the largest step.

    A negative one needs no such distance where no other value is negative.
    """
    suspect = np.isin(values, PLACEHOLDERS)
    if not suspect.any() or 2 * suspect.sum() > len(values):
        return np.zeros(len(values), dtype=bool)
    others = values[~suspect]
    span = np.append(others, sound)
    outside = np.maximum(span.min() - values, values - span.max())
    step = np.abs(np.diff(others)).max(initial=0) if len(others) >= LEAST_VALUES else np.ptp(span)
    return suspect & ((outside > 3 * step) | ((values < 0) & (span.min() >= 0)))


def _are_wild(values: np.ndarray, suspects: np.ndarray, sound: tuple[float, ...]) -> bool:
    others = np.append(np.delete(values, suspects), sound)
    low, high, own = others.min(), others.max(), values[suspects]
    if low == high or (np.diff(suspects) == 1).any():  # A run of them is a shift of the level.
        return False
    is_steady = len(suspects) == 1 and 2 * (others == 0).sum() < len(others)
    large = np.abs(own) > (LONE_PEAKS if is_steady else PEAKS) * max(-low, high)
    return bool((large | ((own < -high) & (low >= 0))).all())


def stand_ins(filled: np.ndarray, rows: np.ndarray, season: int | None) -> np.ndarray:
    """The value before each row, moved as it did a season earlier where that has held so far."""
    if not season or season < 2:
        return filled[rows]
    steps = np.diff(filled, prepend=np.nan)
    earlier = np.append(np.full(season, np.nan), steps)[: len(steps)]
    holds = np.nancumsum(np.abs(steps) - np.abs(steps - earlier))[rows - 1] > 0
    return filled[rows] + np.where(holds & (rows > season), earlier[rows], 0)
