"""Read a column of dates in any one spelling."""

import re

import numpy as np
import pandas as pd

from ntc.data.readers.cells import MONTH, NUMBER_GAPS, TIME, WEEKDAY, read_number, spell
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError

FORMATS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y"),
    *("%b %d %Y", "%d %b %Y", "%b %d %y", "%d %b %y", "%Y %b %d", "%b %Y", "%b %y", "%Y %b"),
)
LAST_SHORT_YEAR = 2040
"""A year of two digits lies in the century up to this one."""
DATE_NAME = re.compile(r"(?:.*[ _])?(?:date|datetime|timestamp)|datum", re.IGNORECASE)
CLOCK_NAME = re.compile(
    rf"{DATE_NAME.pattern}|time|t|year|yr|quarter|month|week|day|period|step", re.IGNORECASE
)
DAY_WORD = re.compile(
    r"(?<![a-z])(?:date|datum)(?![a-z])|(?-i:[a-z]Date\b)|^(?:day|week|month|quarter|when)$|_at$",
    re.IGNORECASE,
)
"""Under such a name, numbers in `SPREADSHEET_DAYS` are no quantity."""
LEAST_MONTHS = 8
SPREADSHEET_EPOCH = "1899-12-30"
SPREADSHEET_DAYS = (10_000, 70_000)


def holds_dates(table: Table, name: str) -> bool:
    """Whether a column has dates, be they text, or numbers such as 19580329."""
    if table.kind(name) != "number":
        return table.kind(name) == "date"
    is_named = bool(DATE_NAME.fullmatch(name))
    return is_named or _holds_digit_dates(table, name) or _holds_day_numbers(table, name)


def _holds_day_numbers(table: Table, name: str) -> bool:
    """A price could be 45123 too, so the name must tell, or all must begin or end a month."""
    cells = table.frame[name].dropna()
    if not pd.api.types.is_numeric_dtype(cells):
        cells = pd.Series([read_number(str(c), table.decimal or ".") for c in cells.unique()])
    days = cells.astype(float).dropna()
    if days.empty or not days.between(*SPREADSHEET_DAYS).all():
        return False
    if DATE_NAME.fullmatch(name) or DAY_WORD.search(name):
        return True
    dates = _from_day_numbers(days.drop_duplicates())
    is_monthly = dates.is_month_start.all() or dates.is_month_end.all()
    return bool(is_monthly and dates.is_normalized and len(dates) >= LEAST_MONTHS)


def _from_day_numbers(days: pd.Series) -> pd.DatetimeIndex:
    seconds = (days * 86_400).round()
    return pd.DatetimeIndex(pd.to_datetime(seconds, unit="s", origin=SPREADSHEET_EPOCH))


def _holds_digit_dates(table: Table, name: str) -> bool:
    pattern = r"(1[7-9]|2[01])\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])"
    if CLOCK_NAME.fullmatch(name):
        pattern += "?"
    cells = [str(cell) for cell in table.frame[name].iloc[:50].dropna()]
    numbers = (read_number(cell, table.decimal or ".") for cell in cells)
    return bool(cells) and all(re.fullmatch(pattern, spell(number)) for number in numbers)


def find_clock(table: Table, names: list[str]) -> str | None:
    """The first column of dates, or else one that is called a time and counts one way."""
    for name in names:
        if holds_dates(table, name):
            return name
    for name in names:
        if CLOCK_NAME.fullmatch(name) and table.kind(name) == "number":
            steps = np.diff(table.numbers(name))
            by_parts = name.lower() == "year" and table.match("month")
            if by_parts or (steps > 0).all() or (steps < 0).all():
                return name
    return None


def clock_columns(table: Table, name: str) -> list[str]:
    """A year's month and day, or a date's time, may stand in columns of their own."""
    if name.lower() == "year" and (month := table.match("month")):
        return [name, month, *filter(None, [table.match("day")])]
    time = table.match("time")
    return [name, time] if time and time != name and table.kind(time) == "date" else [name]


def read_clock(table: Table, name: str, date_format: str | None) -> pd.Index:
    """Dates, or plain numbers such as years."""
    column, parts = table.frame[name], clock_columns(table, name)
    table.refuse(pd.Index(table.words(name)).isin(NUMBER_GAPS), name, "the date is missing")
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(column).to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column) and len(parts) == 1:
        return pd.DatetimeIndex(column)
    cells = pd.Series(table.words(name), dtype="str")
    for part in parts[1:]:
        cells = (
            cells.str.removesuffix(" 00:00:00") + " " + pd.Series(table.words(part), dtype="str")
        )
    if date_format:
        try:
            dates = pd.to_datetime(cells, format=date_format, errors="coerce")
        except ValueError as problem:
            raise InputError(f"--date-format {date_format}: {problem}") from None
        if dates.notna().any():
            return _complete(table, name, dates)
    if len(parts) == 1 and table.kind(name) == "number":
        numbers = pd.Series(table.numbers(name))
        if _holds_day_numbers(table, name):
            return _from_day_numbers(numbers)
        if not _holds_digit_dates(table, name):
            return pd.Index(numbers)
        cells = numbers.map(spell)
    readings = _readings(cells)
    fewest = min(dates.isna().sum() for dates in readings)
    best = [dates for dates in readings if dates.isna().sum() == fewest]
    first = _complete(table, name, best[0])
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


def _complete(table: Table, name: str, dates: pd.Series) -> pd.DatetimeIndex:
    if dates.isna().any():
        row = int(dates.isna().to_numpy().argmax())
        raise InputError(
            f"{table.where(row, name)}: cannot read `{table.words(name)[row]}` as a date like the "
            "others. Correct it, or give --date-format, as in %d/%m/%Y"
        )
    return pd.DatetimeIndex(dates)


def _is_steady(dates: pd.Series) -> bool:
    steps = dates.sort_values().diff().dropna()
    return bool(steps.max() <= 4 * steps.median())


def _readings(cells: pd.Series) -> list[pd.Series]:
    """The dates under each format that may apply, with NaT where it does not."""
    zoned = bool(cells.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d)").any())
    if cells.str.match(r"\d{4}-\d\d-\d\d").all():
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=zoned)
        if dates.notna().all():
            return [dates]
    parts = cells.str.lower().str.extract(rf"(?s)^(?:{WEEKDAY})?(.*?)(?:(?:^|,? |t)({TIME}))?$")
    days = parts[0].map({day: _plain_day(day) for day in parts[0].unique()})
    times = pd.to_datetime(
        "2000-01-01 " + parts[1].fillna("0:00").str.upper(),
        format="mixed",
        errors="coerce",
        utc=True,
    ) - pd.Timestamp("2000-01-01", tz="UTC")
    readings = []
    for spelling in FORMATS:
        dates = pd.to_datetime(days, format=spelling, errors="coerce", utc=zoned)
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
    return " ".join(re.sub(r"[-/.,]|(?<=\d)(?:st|nd|rd|th)", " ", day).split()) or "1970 1 1"
