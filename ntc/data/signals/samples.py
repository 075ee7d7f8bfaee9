"""Read a record's channels in given units and at one rate."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd

from ntc.data.readers.recordings import Record
from ntc.data.signals.channels import EITHER, conversion
from ntc.diagnostics import InputError
from ntc.prepare.preparation import Column


def read_channels(
    record: Record,
    places: list[int],
    channels: tuple[Column, ...],
    rate: float,
    span: range,
    exact: bool,
) -> np.ndarray:
    """`span` counts samples at `rate`. Unless `exact`, a ratio of rates is rounded."""
    first = int(span.start * record.frame_rate / rate + 1e-6)
    last = min(record.frames, int(np.ceil(span.stop * record.frame_rate / rate - 1e-6)))
    skip = span.start - round(first * rate / record.frame_rate)
    rows = []
    for place, wanted, read in zip(places, channels, record.read(places, first, last), strict=True):
        own = record.channels[place]
        if (ratio := conversion(own.unit, wanted.unit.split(EITHER))) is None:
            raise InputError(
                f"record {record.name} has `{own.name}` in {own.unit}, which cannot be converted "
                f"to the {wanted.unit} of the model's `{wanted.name}`"
            )
        values = _resampled(read, record.rates[place], rate, exact)[skip : skip + len(span)]
        rows.append(np.pad(values * ratio, (0, len(span) - len(values)), mode="edge"))
    return np.array(rows)


def _resampled(values: np.ndarray, old: float, new: float, exact: bool) -> np.ndarray:
    """Polyphase resampling, which filters out what a lower rate cannot hold. Gaps stay gaps."""
    if old == new:
        return values
    from scipy.ndimage import map_coordinates
    from scipy.signal import resample_poly

    ratio = Fraction(new / old).limit_denominator(1000) or Fraction(1, round(old / new))
    held = pd.Series(values).ffill().bfill().fillna(0.0).to_numpy()
    level = np.median(held)
    result = resample_poly(held - level, ratio.numerator, ratio.denominator, padtype="edge")
    if exact and not math.isclose(ratio, new / old, rel_tol=1e-12):
        # No small fraction is this ratio, so a spline makes up the rest.
        positions = np.arange(math.ceil(len(values) * new / old)) * (float(ratio) * old / new)
        result = map_coordinates(result, [positions], mode="nearest")
    nearest = np.minimum((np.arange(len(result)) * old / new).astype(int), len(values) - 1)
    return np.where(np.isnan(values[nearest]), np.nan, result + level)
