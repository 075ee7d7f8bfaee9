"""Find the same channels in every record, and read them in one unit and at one rate."""

from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd

from ntc.data.options import items
from ntc.data.readers.recordings import Record
from ntc.data.readers.table import unique_names
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Column

VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "\N{MICRO SIGN}V": 1e-6}


def default_channels(records: list[Record], notes: list[str]) -> str:
    """The channels that all records have by name, or else by position."""
    names = records[0].names
    shared = [n for n in names if all(record.names.count(n) == 1 for record in records)]
    if shared and all(name and "," not in name and not name.isdecimal() for name in shared):
        if any(len(record.names) > len(shared) for record in records):
            notes.append(
                f"Used the channels that all records have, {listed(shared)}; see --channels."
            )
        return ",".join(shared)
    count = min(len(record.names) for record in records)
    if any(record.names != names for record in records):
        notes.append(
            f"No channel name is in all records, so the first {count} are taken by position; "
            "--channels picks by name or first match."
        )
    return ",".join(map(str, range(count)))


def find_channels(records: list[Record], spec: str) -> tuple[list[list[int]], tuple[Column, ...]]:
    """Each record's positions of the channels, and the channels' names and units."""
    if not items(spec):
        raise InputError("there are no channels to read")
    places, names, units = [], [], []
    for item in items(spec):
        found = [(record, _place(record, item)) for record in records]
        if lacking := [record for record, place in found if place is None]:
            raise InputError(
                f"--channels: `{item}` is not in {counted(len(lacking), 'record')}, such as "
                f"{lacking[0].name}, which has {listed(lacking[0].names)}. "
                "A/B takes the first that a record has"
            )
        chosen = [record.channels[place or 0] for record, place in found]
        places.append([place or 0 for _, place in found])
        alike = len({channel.name for channel in chosen}) == 1 and chosen[0].name
        names.append(alike or (f"channel {item}" if item.isdecimal() else item))
        spellings = Counter(channel.unit for channel in chosen)
        convertible = all(unit in VOLTS for unit in spellings)
        units.append(
            spellings.most_common(1)[0][0] if convertible else " or ".join(sorted(spellings))
        )
    columns = tuple(Column(n, unit=u) for n, u in zip(unique_names(names), units, strict=True))
    return [list(own) for own in zip(*places, strict=True)], columns


def _place(record: Record, spec: str) -> int | None:
    """The position of a channel given by position, by name, or as the first of A/B."""
    folded = [name.casefold() for name in record.names]
    for choice in (spec, *map(str.strip, spec.split("/"))):
        if choice.isdecimal() and int(choice) < len(folded):
            return int(choice)
        if choice in record.names:
            return record.names.index(choice)
        if choice.casefold() in folded:
            return folded.index(choice.casefold())
    return None


def read_channels(
    record: Record, places: list[int], units: list[str], rate: float, start: int, stop: int
) -> np.ndarray:
    """Samples `start` up to `stop`, counted at `rate`."""
    first = int(start * record.frame_rate / rate + 1e-6)
    last = min(record.frames, int(np.ceil(stop * record.frame_rate / rate - 1e-6)))
    skip = start - round(first * rate / record.frame_rate)
    rows = []
    for place, unit, read in zip(places, units, record.read(places, first, last), strict=True):
        values = _resampled(read, record.rates[place], rate)[skip : skip + stop - start]
        if (own := record.channels[place].unit) in VOLTS and unit in VOLTS:
            values = values * (VOLTS[own] / VOLTS[unit])
        rows.append(np.pad(values, (0, stop - start - len(values)), mode="edge"))
    return np.array(rows)


def _resampled(values: np.ndarray, old: float, new: float) -> np.ndarray:
    """Polyphase resampling, which filters out what a lower rate cannot hold. Gaps stay gaps."""
    if old == new:
        return values
    from scipy.signal import resample_poly

    ratio = Fraction(new / old).limit_denominator(1000)
    held = pd.Series(values).ffill().bfill().fillna(0.0).to_numpy()
    level = np.median(held)
    result = resample_poly(held - level, ratio.numerator, ratio.denominator, padtype="edge") + level
    nearest = np.minimum((np.arange(len(result)) * old / new).astype(int), len(values) - 1)
    return np.where(np.isnan(values[nearest]), np.nan, result)
