"""Time zones: offsets, names such as CEST, and the hour that a local clock repeats in autumn."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from ntc.diagnostics import InputError, listed

_TIME = r"\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_OFFSET = r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?"
_ZONE = rf"(?:[Zz]|utc|{_OFFSET}|[A-Z]{{1,4}}T|UTC|MSK|MES?Z|[A-Z][a-z]+/[A-Za-z_/-]+)"
ZONED = rf"({_TIME}) ?{_ZONE}$"


class Clock(NamedTuple):
    instants: pd.Index
    """They order the rows."""
    local: pd.Index
    """What the clock on the wall showed, which is what a calendar goes by."""

    def take(self, rows: np.ndarray | slice) -> "Clock":
        return Clock(self.instants[rows], self.local[rows])


def clock_of(times: pd.Index) -> Clock:
    return Clock(times, times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times)


def without_zones(cells: pd.Series) -> pd.Series:
    return cells.str.replace(ZONED, r"\1", regex=True)


def in_zones(local: pd.DatetimeIndex, cells: pd.Series, where: str) -> Clock:
    """`cells` end in the zones of the `local` times."""
    codes, zones = pd.factorize(cells.str.replace(rf"^.*?{_TIME} ?", "", regex=True))
    offsets = [_offset(zone) for zone in zones]
    if None not in offsets:
        return Clock((local - pd.TimedeltaIndex(offsets)[codes]).tz_localize("UTC"), local)
    if len(zones) == 1:
        return Clock(local, local)
    # A name such as CST means several offsets, but the names of one place differ by a known time.
    samples = local[np.unique(codes, return_index=True)[1]].to_pydatetime()
    for place in _places():
        shown = (time.replace(tzinfo=place, fold=fold) for time in samples for fold in (0, 1))
        known = {time.tzname(): time.utcoffset() for time in shown}
        if set(zones) <= set(known):
            return Clock(local - pd.TimedeltaIndex([known[zone] for zone in zones])[codes], local)
    raise InputError(
        f"{where}: the time zones {listed(zones)} are not those of one place. "
        "Write them as offsets, as in +02:00"
    )


def with_autumn_hours(clock: Clock) -> Clock:
    """Where times repeat just as some place's clocks went back, the file's order tells which."""
    local = clock.local
    if not isinstance(local, pd.DatetimeIndex) or not local.equals(clock.instants):
        return clock
    repeats = local[local.duplicated()]
    if repeats.empty or abs(pd.Series(local).diff()).median() > pd.Timedelta(hours=1):
        return clock
    first, way = repeats[0].to_pydatetime(warn=False), 1 if local[0] < local[-1] else -1
    for place in _places():
        if place.utcoffset(first) != place.utcoffset(first.replace(fold=1)):
            with suppress(ValueError):
                instants = local[::way].tz_localize(place, ambiguous="infer").tz_convert(None)
                if instants.is_unique:
                    return Clock(instants[::way], local)
    return clock


def _offset(zone: str) -> pd.Timedelta | None:
    if match := re.fullmatch(_OFFSET, zone):
        return int(f"{match[1]}1") * pd.Timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return pd.Timedelta(0) if zone.upper() in ("", "Z", "UTC") else None


def _places() -> Iterator[ZoneInfo]:
    return map(ZoneInfo, sorted(available_timezones()))
