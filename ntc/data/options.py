"""The data options as the user typed them: a record for each stage, and one of them all."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

from ntc.diagnostics import InputError, suggest

Stage = TypeVar("Stage", bound="Options")

TEST_SHARE = 0.25
MOST_FOLDS = 1000
CHOICES = {
    "task": ("regression", "classification"),
    "layout": ("table", "signals"),
    "floor": ("0", "none"),
    "spikes": ("skip", "keep"),
    "decimal": (".", ","),
    "splitting": ("safe", "random"),
    "intervals": ("relative", "all", "none"),
}
_CATEGORIES = "Columns whose numbers are names of categories, or a target whose `NA` is a class."


def described(metavar: str, help: str, default: Any = None) -> Any:
    """A field that the command line offers as an option."""
    return field(default=default, metadata={"help": help, "metavar": metavar})


def flag_of(name: str) -> str:
    """An option as the command line spells it. Python has no use of the word `class`."""
    return "--class" if name == "classes" else f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Options:
    def refuse(self, names: str, reason: str) -> None:
        """Stop at an option that would have no effect."""
        for name in names.split():
            if getattr(self, name) is not None:
                raise InputError(f"{flag_of(name)} {reason}")


@dataclass(frozen=True)
class StoredOptions(Options):
    """What a migration adds, so that a stored run reads its data as it did."""

    old_rules: int | None = field(default=None, metadata={"hidden": True})
    """1 for the first release's rules for cells, series and signals."""


@dataclass(frozen=True)
class FileOptions(StoredOptions):
    sheet: str | None = described("NAME", "The sheet of an Excel file. By default the largest.")
    header: int | None = described("LINE", "The line with the column names, from 1; 0 for none.")
    decimal: str | None = described(".|,", "The decimal mark, where the file leaves it open.")
    encoding: str | None = described("NAME", "The encoding of a text file. By default UTF-8.")
    gaps: str | None = described("LIST", "Further words that mean a missing value.")
    categories: str | None = described("LIST", _CATEGORIES)


@dataclass(frozen=True)
class ColumnOptions(StoredOptions):
    target: str | None = described(
        "COLUMN", "What to predict: names, or positions from 0. By default the last column."
    )
    inputs: str | None = described(
        "LIST", "The columns to predict from; by default all others. For signals, covariates."
    )
    drop: str | None = described("LIST", "Columns to leave out.")
    categories: str | None = described("LIST", _CATEGORIES)
    task: str | None = described("regression|classification", "By default the target decides.")
    classes: str | None = field(
        default=None,
        metadata={
            "multiple": True,
            "metavar": "NAME=LABELS",
            "help": "Merge labels into a class, as in S=A,a,J. Repeat it for each class.",
        },
    )
    split: str | None = described("COLUMN", "A column that says train, valid or test for each row.")
    group: str | None = described(
        "COLUMN",
        "Keep rows that agree here on one side of every split. In a forecast, they are one series.",
    )
    weights: str | None = described(
        "COLUMN", "How much each row counts, in training and in scores."
    )
    by: str | None = described("COLUMN", "Also score each subgroup. The model stays the same.")
    date: str | None = described("COLUMN", "The column that orders the rows in time.")
    date_format: str | None = described("FORMAT", "How dates are written, as in %d/%m/%Y.")
    known: str | None = described("LIST", "Columns whose future is known when forecasting.")
    splitting: str | None = described(
        "safe|random",
        "With random, look for no running numbers, subjects, copies or dates.",
    )
    in_grammar: str | None = field(default=None, metadata={"hidden": True})
    """The features that the grammar names."""
    tunes: int | None = field(default=None, metadata={"hidden": True})
    """1 where the cases are read for a stored model, to fine-tune it."""

    def grammar_names(self, column: str) -> bool:
        """Itself, or one of its categories. Such a column is an input, whatever it looks like."""
        return any(f"{each}=".startswith(f"{column}=") for each in items(self.in_grammar))

    @property
    def avoids_leaks(self) -> bool:
        return self.splitting != "random"


@dataclass(frozen=True)
class RowOptions(Options):
    rows: str | None = described("A:B", "Use only rows A up to B, counted from 0.")

    def row_range(self, count: int) -> slice:
        if self.rows is None:
            return slice(0, count)
        try:
            start, stop = (int(end) if end.strip() else None for end in self.rows.split(":"))
        except ValueError:
            raise InputError(f"--rows takes a range such as 0:1000, not `{self.rows}`") from None
        start, stop, _ = slice(start, stop).indices(count)
        if start >= stop:
            raise InputError(f"--rows {self.rows} selects none of the {count} rows")
        return slice(start, stop)


@dataclass(frozen=True)
class SeriesOptions(RowOptions, StoredOptions):
    lags: str | None = described("N|LIST", "Forecast from the last N values, or from lags 1,2,12.")
    horizon: int | None = described(
        "H", "Forecast H steps ahead. Without --lags, ntc chooses them."
    )
    floor: str | None = described(
        "0|none", "With none, a series that was never negative may be forecast below 0."
    )
    spikes: str | None = described(
        "skip|keep", "With keep, a series' gross outliers count as real."
    )
    cycles: str | None = field(default=None, metadata={"hidden": True})
    """Those whose `phase` the grammar reads."""
    summaries: str | None = field(default=None, metadata={"hidden": True})
    """For a direct forecast, those that the grammar reads."""

    @property
    def forecasts(self) -> bool:
        return (self.lags, self.horizon, self.summaries) != (None, None, None)


@dataclass(frozen=True)
class SignalOptions(RowOptions, StoredOptions):
    labels: str | None = described(
        "FILE.csv", "A table with a row for each record or case of signals."
    )
    channels: str | None = described(
        "LIST", "Channels by position, name or first match: 0,PLETH/ABP."
    )
    window: str | None = described("A:B", "The part of each signal, in samples or as 280s:300s.")
    stride: str | None = described(
        "STEP", "Cut long records into cases, one every STEP, as in 10s."
    )
    annotations: str | None = described(
        "EXTENSION", "Cut cases at the annotations in these files (atr, edf), labelled by them."
    )
    record: str | None = described(
        "COLUMN", "In a long table with a row for each sample, what names the recording."
    )
    clock: str | None = described("COLUMN", "The samples' times, if its name does not say so.")
    rate: str | None = described("HZ", "Samples per second, where the data does not state them.")
    intervals: str | None = described(
        "relative|all|none", "The covariates of annotated beats; all adds intervals in seconds."
    )
    layout: str | None = described("table|signals", "With signals, each row is one signal.")

    @property
    def extension(self) -> str:
        return (self.annotations or "").lstrip(".")

    @property
    def hertz(self) -> float | None:
        if self.rate is None:
            return None
        found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(?:hz)?", self.rate.strip().lower())
        if not found or not float(found[1]):
            raise InputError(f"--rate takes the samples per second, such as 50, not `{self.rate}`")
        return float(found[1])


@dataclass(frozen=True)
class DataOptions(FileOptions, SignalOptions, SeriesOptions, ColumnOptions):
    """From Python, lists, numbers, slices and paths are accepted too, and stored as text."""

    test: str | None = described(
        "FILE|FRACTION", "Test data, or the share to hold out for the test. By default 0.25."
    )
    folds: int | None = described(
        "K", "In place of --test: repeat the search on K folds, and pool their predictions."
    )
    fold: int | None = field(default=None, metadata={"hidden": True})
    """The one of them to hold out, from 1. Without it, all cases are fitted."""

    @property
    def test_share(self) -> float | None:
        """The share of cases to hold out for the test, or None where --test names a file."""
        if self.test is None:
            return 0.0 if self.folds else TEST_SHARE
        try:
            share = float(self.test.removesuffix("%")) / (100 if "%" in self.test else 1)
        except ValueError:
            return None
        if not 0 <= share < 1:
            raise InputError(f"--test takes a file, or a share from 0 to below 1, not {self.test}")
        return share

    def only(self, stage: type[Stage]) -> Stage:
        return stage(**{option.name: getattr(self, option.name) for option in fields(stage)})

    def __post_init__(self) -> None:
        for option in fields(self):
            if (value := getattr(self, option.name)) is None:
                continue
            value = _as_text(value, option.name)
            if option.name == "classes":
                value = value or None
            if option.type == int | None:
                if not value.isdecimal():
                    raise InputError(f"--{option.name} takes a whole number, not `{value}`")
                value = int(value)
            if value not in (choices := CHOICES.get(option.name, (value,))):
                raise InputError(f"--{option.name} is `{'` or `'.join(choices)}`, not `{value}`")
            object.__setattr__(self, option.name, value)
        if self.folds is not None:
            self.refuse("test split", "and --folds both say what to test on: leave one out")
            if not 2 <= self.folds <= MOST_FOLDS:
                raise InputError(f"--folds is from 2 to {MOST_FOLDS}, not {self.folds}")

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "DataOptions":
        names = [option.name for option in fields(cls)]
        for name in record:
            if name not in names:
                hint = suggest(name, names)
                raise InputError(f"there is no data option `{name}`. {hint}".strip())
        return cls(**record)


def items(text: str | None) -> list[str]:
    """The entries of a list option. One with a comma is quoted, as in CSV."""
    lines = csv.reader(io.StringIO(text or "", newline=""), skipinitialspace=True)
    return [item.strip() for line in lines for item in line if item.strip()]


def as_list(entries: Iterable[str]) -> str:
    """The text that `items` reads."""
    csv.writer(line := io.StringIO()).writerow(entries)
    return line.getvalue().rstrip()


def entries(text: str) -> list[str]:
    """The values of an option that is repeated. They are stored with semicolons between them."""
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=";")
    return [entry for line in lines for entry in line if entry.strip()]


def _as_text(value: Any, name: str) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if name == "classes" and isinstance(value, Iterable):
        if isinstance(value, Mapping):
            listed = {key: [own] if isinstance(own, str) else own for key, own in value.items()}
            value = [f"{key}={_as_text(own, 'labels')}" for key, own in listed.items()]
        csv.writer(line := io.StringIO(), delimiter=";").writerow(value)
        return line.getvalue().rstrip()
    if isinstance(value, slice) or (name in ("rows", "window") and isinstance(value, Iterable)):
        ends = (value.start, value.stop) if isinstance(value, slice | range) else value
        return ":".join("" if end is None else str(end) for end in ends)
    if hasattr(value, "columns"):
        raise InputError(f"`{name}` takes no table: save the table, and give its path")
    if isinstance(value, Iterable):
        entries = [str(item) for item in value]
        # The comma tells the list of lag 12 alone from the last 12 values.
        return as_list(entries) + ("," if name == "lags" and len(entries) == 1 else "")
    return str(value)
