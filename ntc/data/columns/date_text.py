"""Read dates that are written as text, in any one spelling."""

import re

import pandas as pd

from ntc.data.readers.cells import MONTH, TIME, WEEKDAY
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError

FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y"),
    *("%b %d %Y", "%d %b %Y", "%b %d %y", "%d %b %y", "%Y %b %d", "%b %Y", "%b %y", "%Y %b"),
)
LAST_SHORT_YEAR = 2040
"""A year of two digits lies in the century up to this one."""


def read_dates(table: Table, name: str, cells: pd.Series) -> pd.DatetimeIndex:
    """`cells` are those of the column, without their time zones."""
    readings = _readings(cells)
    fewest = min(dates.isna().sum() for dates in readings)
    best = [dates for dates in readings if dates.isna().sum() == fewest]
    first = complete(table, name, best[0])
    if len(best) == 1 or best[0].equals(best[1]):
        return first
    steady = [dates for dates in best if _is_steady(dates)]
    if len(steady) == 1:
        return pd.DatetimeIndex(steady[0])
    row = int((best[0] != best[1]).to_numpy().argmax())
    raise InputError(
        f"{table.where(row, name)}: `{cells[row]}` may have the day or the month first. "
        "Give --date-format, as in %d/%m/%Y or %m/%d/%Y"
    )


def complete(table: Table, name: str, dates: pd.Series) -> pd.DatetimeIndex:
    if dates.isna().any():
        row = int(dates.isna().to_numpy().argmax())
        raise InputError(
            f"{table.where(row, name)}: cannot read `{table.words(name)[row]}` as a date. "
            "Correct it, give --date-format, as in %d/%m/%Y, or --drop the column to take the "
            "rows in the file's order"
        )
    return pd.DatetimeIndex(dates)


def _is_steady(dates: pd.Series) -> bool:
    steps = dates.drop_duplicates().sort_values().diff().dropna()
    return bool(steps.max() <= 4 * steps.median())


def _readings(cells: pd.Series) -> list[pd.Series]:
    """The dates under each format that may apply, with NaT where it does not."""
    if cells.str.match(r"\d{4}-\d\d-\d\d").all():
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        if dates.notna().all():
            return [dates.dt.tz_localize(None)]
    parts = cells.str.lower().str.extract(rf"(?s)^(?:{WEEKDAY})?(.*?)(?:(?:^|,? |t)({TIME}))?$")
    days = parts[0].map({day: _plain_day(day) for day in parts[0].unique()})
    times = pd.to_datetime(
        "2000-01-01 " + parts[1].fillna("0:00").str.upper(),
        format="mixed",
        errors="coerce",
        utc=True,
    ) - pd.Timestamp("2000-01-01", tz="UTC")
    times = times.mask(parts[1].isin(["24:00", "24:00:00"]), pd.Timedelta(days=1))
    readings = []
    for spelling in FORMATS:
        dates = pd.to_datetime(days, format=spelling, errors="coerce")
        if "%y" in spelling:
            dates = dates.mask(dates.dt.year > LAST_SHORT_YEAR, dates - pd.DateOffset(years=100))
        readings.append(dates + times)
    return readings


def _plain_day(day: str) -> str:
    """A day as words between single spaces."""
    year, number = re.search(r"\d{4}", day), re.search(r"([qw])(\d\d?)\b", day)
    if year and number and number[1] == "q":
        return f"{year[0]} {3 * int(number[2]) - 2}"
    if year and number:
        monday = pd.to_datetime(f"{year[0]} {number[2]} 1", format="%G %V %u", errors="coerce")
        return day if pd.isna(monday) else monday.strftime("%Y %m %d")
    day = re.sub(r"^(\d{4})m?(\d\d)(\d\d)?$", r"\1 \2 \3", day)
    day = re.sub(rf"({MONTH})[a-z]*", r" \1 ", day)
    return " ".join(re.sub(r"[-/.,年月日]|(?<=\d)(?:st|nd|rd|th)", " ", day).split()) or "1970 1 1"
