"""Tell which columns hold dates, by their values, and read them. Names only break ties."""

import re

import numpy as np
import pandas as pd

from ntc.data.columns.date_text import complete, read_dates
from ntc.data.columns.zones import ZONED, Clock, clock_of, in_zones, without_zones
from ntc.data.readers.cells import TIME, is_date, read_number, spell
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError
from ntc.prepare.calendar import DAY, HOUR
from ntc.prepare.steps.encoder import NUMBER_GAPS

DATE_NAME = re.compile(
    r"(?<![a-z])(?<!\bto[ _-])(?<!_to_)(?:date|datum|datetime|timestamp)(?![a-z])"
    r"|(?-i:[a-z](?<!To)Date\b)|^(?:day|week|month|quarter|when)$|_at$",
    re.IGNORECASE,
)
CLOCK_NAME = re.compile(
    r"date|datum|datetime|timestamp|time|t|ds|ts|year|yr|quarter|month|week|day|period|step",
    re.IGNORECASE,
)
UNIX_NAME = re.compile(r"time|epoch|unix|(?<![a-z])(?:t|ts|dt|ds)(?![a-z])", re.IGNORECASE)
HOUR_NAME = re.compile(r"hour(?:[ _]?(?:ending|of[ _]day))?|hr|hh?|he|time", re.IGNORECASE)
SAMPLE = 2000
LEAST_DATES = 8
"""So many must be evenly spaced for numbers to be dates whatever their name."""
SPREADSHEET_EPOCH = "1899-12-30"
SPREADSHEET_DAYS = (10_000, 70_000)
UNIX_SECONDS = (1e8, 4.2e9)
UNIX_UNITS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def holds_dates(table: Table, name: str) -> bool:
    """Whether a column has dates, be they text, or numbers such as 19580329."""
    if table.kind(name) == "number":
        return _numbered_as(table, name) is not None
    if table.kind(name) == "text" and not table.old_cells:
        cells = _sample(table, name)
        zoned = cells[cells.str.count(ZONED) > 0]
        return 2 * sum(map(is_date, without_zones(zoned))) > len(cells)
    return table.kind(name) == "date"


def holds_unix_times(table: Table, name: str) -> bool:
    return table.kind(name) == "number" and _numbered_as(table, name) in UNIX_UNITS


def is_named_as_time(name: str) -> bool:
    return bool(DATE_NAME.search(name) or UNIX_NAME.search(name))


def _sample(table: Table, name: str) -> pd.Series:
    return table.frame[name].iloc[:SAMPLE].dropna().astype(str).str.strip()


def _numbered_as(table: Table, name: str) -> str | None:
    """How numbers spell dates, if they do: `digits`, `days`, or a unit of Unix time."""
    column = table.frame[name]
    column = column.iloc[:SAMPLE].dropna() if column.iloc[:SAMPLE].count() else column.dropna()
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.Series([read_number(str(c), table.decimal or ".") for c in column.unique()])
    values = np.unique(column.astype(float).dropna())
    if not len(values):
        return None
    named = bool(DATE_NAME.search(name))
    digits = r"(1[7-9]|2[01])\d\d(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])"
    if named or CLOCK_NAME.fullmatch(name):
        digits += r"(([01]\d|2[0-3])([0-5]\d){0,2})?|(1[7-9]|2[01])\d\d(0[1-9]|1[012])"
    if all(re.fullmatch(digits, spell(value)) for value in values):
        return "digits"
    if SPREADSHEET_DAYS[0] <= values[0] and values[-1] <= SPREADSHEET_DAYS[1]:
        return "days" if _are_day_numbers(values, name) else None
    for unit, per_second in () if table.old_cells else UNIX_UNITS.items():
        if UNIX_SECONDS[0] <= values[0] / per_second and values[-1] / per_second <= UNIX_SECONDS[1]:
            return unit if is_named_as_time(name) or _ticks(values / per_second) else None
    return None


def _are_day_numbers(days: np.ndarray, name: str) -> bool:
    """A price could be 45123 too, so the name must tell, or all must begin or end a month."""
    dates = _from_day_numbers(days)
    if DATE_NAME.search(name):
        return bool(CLOCK_NAME.fullmatch(name) or (dates.second == 0).all())
    is_monthly = dates.is_month_start.all() or dates.is_month_end.all()
    return bool(is_monthly and dates.is_normalized and len(dates) >= LEAST_DATES)


def _ticks(seconds: np.ndarray) -> bool:
    """Whether they step as a clock does: by whole hours, or mostly by one part of a day."""
    steps = np.diff(seconds).round(3)
    if len(seconds) < LEAST_DATES or not (usual := np.median(steps)):
        return False
    return not (steps % HOUR).any() or bool(DAY % usual == 0 and (steps == usual).mean() > 0.7)


def _from_day_numbers(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.to_datetime((days * DAY).round(), unit="s", origin=SPREADSHEET_EPOCH)


def find_clock(table: Table, names: list[str]) -> str | None:
    """The first column of dates, or else one that counts time, or that looks like dates."""
    dated = [name for name in names if holds_dates(table, name)]
    for name in sorted(dated, key=lambda name: _holds_times_of_day(table, name)):
        return name
    for name in names:
        if table.kind(name) == "number" and _counts_time(table, name):
            return name
    if "x0" in names and _is_saved_index(table):
        return "x0"
    return next((n for n in names if table.kind(n) == "text" and _looks_dated(table, n)), None)


def _is_saved_index(table: Table) -> bool:
    """A first column that the header leaves unnamed, and that counts up, or counts years down."""
    if not table.starts_unnamed or table.kind("x0") != "number":
        return False
    steps = set(np.diff(values := table.numbers("x0")))
    return len(steps) == 1 and (min(steps) > 0 or (min(steps) < 0 and values.min() > 1000))


def _counts_time(table: Table, name: str) -> bool:
    if not (CLOCK_NAME.fullmatch(name) or DATE_NAME.search(name)):
        return False
    if name.lower() == "year" and len(clock_columns(table, name)) > 1:
        return True
    values = table.numbers(name)
    steps, spacing = np.diff(values), np.diff(np.sort(values))
    shuffled = len(steps) > 1 and spacing[0] > 0 and np.allclose(spacing, spacing[0])
    if not CLOCK_NAME.fullmatch(name):
        return bool(shuffled)
    return bool(shuffled or (steps > 0).all() or (steps < 0).all() or "dat" in name.lower())


def _looks_dated(table: Table, name: str) -> bool:
    """Text that is a clock in an unknown spelling, so that reading it fails rather than passes."""
    cells = _sample(table, name)
    named = CLOCK_NAME.fullmatch(name) or DATE_NAME.search(name)
    pattern = r"\d" if named else r"\d:\d\d|(?:^|\D)(?:19|20)\d\d(?:\D|$)"
    is_clock = 2 * cells.nunique() > len(cells) and cells.str.contains(pattern).mean() > 0.9
    return bool(is_clock and not _counts_up(cells))


def _counts_up(cells: pd.Series) -> bool:
    """Labels such as `Week 1` or `1960/61` show that the file's order is that of time."""
    numbers = [tuple(map(int, found)) for found in cells.str.findall(r"\d+")]
    return len(numbers[0]) <= 2 and numbers[0] < numbers[-1] and numbers == sorted(numbers)


def _holds_times_of_day(table: Table, name: str) -> bool:
    if table.kind(name) != "date":
        return False
    return all(re.fullmatch(TIME, cell, re.IGNORECASE) for cell in _sample(table, name)[:50])


def clock_columns(table: Table, name: str) -> list[str]:
    """The parts of a year, or a date's time, may stand in columns of their own."""
    parts = [name]
    if name.lower() == "year" and (month := table.match("month")):
        parts += [month, *filter(None, [table.match("day")])]
    elif name.lower() == "year" and (part := table.match("quarter") or table.match("week")):
        return parts if table.frame[name].is_unique else [name, part]
    times = [own for own in table.names if own != name and _holds_times_of_day(table, own)]
    if (
        len(parts) == 2
        or not times
        or _sample(table, name).str.contains(r":(?:[1-5]|0[1-9])|[1-9]0?:").any()
    ):
        return parts
    timed = table.match("time") in times
    repeats = not timed and table.frame[parts].iloc[:SAMPLE].duplicated().any()
    return parts + ([table.find("time", "date")] if timed else times[:1] * bool(repeats))


def hour_columns(table: Table, names: list[str]) -> list[str]:
    """Of these, the one that counts the hours of a day, and then the one with the minutes."""
    for name in (name for name in names if table.kind(name) == "number"):
        hours = set(table.frame[name].unique()[:26].tolist())
        hours = {read_number(str(hour), ".") for hour in hours}
        if hours == set(range(24)) or (HOUR_NAME.fullmatch(name) and hours <= set(range(25))):
            return [name, *(own for own in names if own.lower() in ("minute", "min"))][:2]
    return []


def read_clock(table: Table, name: str, date_format: str | None) -> pd.Index:
    """Dates, or plain numbers such as years."""
    return read_local_clock(table, name, date_format).instants


def read_local_clock(table: Table, name: str, date_format: str | None) -> Clock:
    column, parts = table.frame[name], clock_columns(table, name)
    table.refuse(column.isna().to_numpy(), name, "the date is missing")
    if isinstance(column.dtype, pd.PeriodDtype):
        return clock_of(pd.PeriodIndex(column).to_timestamp())
    if pd.api.types.is_datetime64_any_dtype(column) and len(parts) == 1:
        return clock_of(pd.DatetimeIndex(column))
    if len(parts) > 1:
        return _read_text(table, name, _joined(table, parts), date_format)
    codes, distinct = pd.factorize(column)
    cells = pd.Series(distinct).astype(str).str.strip().str.removesuffix(".0")
    table.refuse(cells.isin(NUMBER_GAPS).to_numpy()[codes], name, "the date is missing")
    firsts = table if len(cells) == len(table) else table.take(~column.duplicated().to_numpy())
    if table.kind(name) == "number" and not (
        date_format and _formatted(cells, date_format).count()
    ):
        if (spelling := _numbered_as(table, name)) != "digits":
            return clock_of(_from_numbers(table.numbers(name), spelling))
        cells = pd.Series(firsts.numbers(name)).map(spell)
        if (size := len(cells[0])) > len("yyyymmdd"):
            date_format = "%Y%m%d%H%M%S"[: size - 2]
    return _read_text(firsts, name, cells, date_format).take(codes)


def _from_numbers(numbers: np.ndarray, spelling: str | None) -> pd.Index:
    if spelling in UNIX_UNITS:
        microseconds = (numbers * (1e6 / UNIX_UNITS[spelling])).round().astype(np.int64)
        return pd.to_datetime(microseconds, unit="us", utc=True)
    return _from_day_numbers(numbers) if spelling else pd.Index(numbers)


def _joined(table: Table, parts: list[str]) -> pd.Series:
    cells, *others = (pd.Series(table.words(part), dtype="str") for part in parts)
    if parts[1].lower() in ("quarter", "week"):
        return cells + f" {parts[1][0]}" + others[0].str.replace(r"^\D*", "", regex=True)
    if _numbered_as(table, parts[0]) == "days":
        cells = pd.Series(_from_day_numbers(table.numbers(parts[0])).astype(str))
    for other in others:
        cells = cells.str.removesuffix(" 00:00:00") + " " + other
    return cells


def _read_text(table: Table, name: str, cells: pd.Series, date_format: str | None) -> Clock:
    bare = without_zones(cells) if cells.str.contains(":", regex=False).any() else cells
    local = None
    if date_format:
        dates = _formatted(bare, re.sub(r" ?%[zZ]$|Z$| [A-Z]{3,5}$", "", date_format))
        local = complete(table, name, dates) if dates.count() else None
    if local is None:
        local = read_dates(table, name, bare)
    if bare.equals(cells):
        return clock_of(local)
    return in_zones(local, cells, f"{table.name}, column `{name}`")


def _formatted(cells: pd.Series, date_format: str) -> pd.Series:
    try:
        return pd.to_datetime(cells, format=date_format, errors="coerce", utc="%z" in date_format)
    except ValueError as problem:
        raise InputError(f"--date-format {date_format}: {problem}") from None
