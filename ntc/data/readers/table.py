"""A table whose columns are found by name or position, and read as numbers or as words."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Literal

import numpy as np
import pandas as pd

from ntc.data.options import FileOptions, Options, items
from ntc.data.readers.cells import BOOLEANS, is_date, is_number, spell
from ntc.diagnostics import InputError, listed, suggest
from ntc.prepare.preparation import Column
from ntc.prepare.steps.encoder import GAPS, NUMBER_GAPS, cell_category, cell_number, cell_text

Kind = Literal["number", "text", "date", "empty"]
KIND_SAMPLE = 2000
LARGEST = 1e100
MOST_GAP_WORDS = 3
LEAST_FRACTIONS, LEAST_WHOLE_NUMBERS = 3, 5
"""So many different numbers for each word show a column of quantities."""


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    """Its index holds the place of each row in the source, for messages."""
    place: str = "row"
    has_header: bool = True
    decimal: str | None = "."
    """None where neither the file nor the user says what a point or a comma means."""
    empty_rows: Sequence[int] = ()
    """The places of the rows that were left out for having nothing in any cell."""
    old_cells: bool = False
    """Whether cells are read by the rules of the first release, for the runs that it stored."""
    fractions: Sequence[str] = ()
    """The columns that a workbook shows as percentages: what it shows as 12% holds 0.12."""
    empty_columns: Sequence[int] = ()
    """In a file without a header: for each that was left out, the position of the next column."""
    kinds: dict[str, Kind] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    @property
    def starts_unnamed(self) -> bool:
        """Whether the header leaves out just its first name, as it does for a saved index."""
        return self.has_header and self.names[0] == "x0" and self.names[1:2] != ["x1"]

    def take(self, rows: np.ndarray | slice) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    def read_with(self, options: FileOptions) -> "Table":
        """With the options that say what cells mean, whatever the file's format."""
        if numbers := [word for word in items(options.gaps) if is_number(word)]:
            raise InputError(f"--gaps takes words, not `{numbers[0]}`: leave those cells empty")
        words = list(map(cell_text, items(options.gaps)))
        frame = self.frame.copy(deep=False)
        for name, column in self.frame.select_dtypes(exclude="number").items() if words else ():
            gaps = [cell for cell in column.dropna().unique() if cell_text(cell) in words]
            frame[name] = column.mask(column.isin(gaps))
        return replace(self, frame=frame, old_cells=bool(options.old_rules))

    def where(self, row: int, column: str) -> str:
        return f"{self.name}, {self.place} {self.frame.index[row]}, column `{column}`"

    def refuse(self, faulty: np.ndarray, column: str, fault: str) -> None:
        """Stop at the first of the faulty rows, if there is one."""
        if faulty.any():
            raise InputError(f"{self.where(int(faulty.argmax()), column)}: {fault}")

    def refuse_missing(self, missing: list[str]) -> None:
        """Stop if there are any of these columns, which a model takes and this table lacks."""
        if missing:
            raise InputError(
                f"{self.name} lacks {listed(missing, 20)}, which the model needs. "
                f"Its columns are {listed(self.names, 12)}"
            )

    def match(self, name: str) -> str | None:
        """The column of this name, in any letter case if that leaves no doubt."""
        if name in self.frame.columns:
            return name
        alike = [own for own in self.names if _plain_name(own) == _plain_name(name)]
        return alike[0] if len(alike) == 1 else None

    def find(self, spec: str, option: str) -> str:
        if (name := self.match(spec.strip())) is not None:
            return name
        if re.fullmatch(r"-?\d+", spec) and -len(self.names) <= int(spec) < len(self.names):
            return self.names[int(spec)]
        columns = (
            f"Its columns are {listed(self.names, 12)}"
            if self.has_header
            else f"It has no header: give a position from 0 to {len(self.names) - 1}"
        )
        hint = suggest(spec, self.names) if self.has_header else ""
        ending = f"; {hint}" if hint else "."
        raise InputError(f"--{option}: {self.name} has no column `{spec}`{ending} {columns}")

    def find_all(self, spec: str | None, option: str) -> list[str]:
        if spec and (name := self.match(spec)):
            return [name]
        return list(dict.fromkeys(self.find(item, option) for item in items(spec)))

    def named_by(self, options: Options, names: str) -> list[str]:
        """The columns that these options name."""
        return [
            own for name in names.split() for own in self.find_all(getattr(options, name), name)
        ]

    def kind(self, name: str) -> Kind:
        """What most cells hold, so that a stray word does not make a column text."""
        if name not in self.kinds:
            self.kinds[name] = _kind(self.frame[name], self.old_cells)
        return self.kinds[name]

    def percent_units(self, names: Sequence[str]) -> dict[str, float]:
        """For each of these columns that holds percentages, the number that 1% is read as."""
        texts = self.frame.iloc[:KIND_SAMPLE].select_dtypes(exclude=["number", "bool"])
        signed = (name for name in texts if name in names and _is_percent(texts[name]).any())
        units = {name: 1.0 for name in signed if self.kind(name) == "number"}
        return units | {name: 0.01 for name in self.fractions if name in names}

    def with_percent_units(self, units: dict[str, float]) -> "Table":
        """With percentages as training read them, be they text or a workbook's fractions."""
        frame = self.frame.copy(deep=False)
        for trained, unit in units.items():
            if (name := self.match(trained)) is None:
                continue
            if name in self.fractions:
                frame[name] = self.numbers(name) * np.where(
                    _is_percent(frame[name]), unit, 100 * unit
                )
            elif unit != 1 and (signed := _is_percent(frame[name])).any():
                frame[name] = self.numbers(name) * np.where(signed, unit, 1)
        return replace(self, frame=frame)

    def numbers(self, name: str) -> np.ndarray:
        column = self.frame[name]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
        else:
            codes, cells = pd.factorize(column)
            read = [self._number(cell, name, codes, at) for at, cell in enumerate(cells)]
            values = np.array([*read, np.nan])[codes]
        huge = np.abs(values) > LARGEST
        self.refuse(huge, name, f"the value is beyond {LARGEST:g}. Correct or delete it")
        return values

    def _number(self, cell: object, name: str, codes: np.ndarray, code: int) -> float:
        value = cell_number(cell, self.decimal or ".")
        if isinstance(cell, str) and ":" in cell and self.kind(name) == "number":
            value = None  # A lone time among plain numbers is a slip, and no duration.
        open_mark = self.decimal is None and cell_text(cell) not in NUMBER_GAPS
        if open_mark and ":" not in str(cell) and cell_number(cell, ",") not in (None, value):
            fault = f"the mark in `{cell}` may be a decimal or a thousands separator"
            fix = "Give --decimal . or --decimal ,"
        elif value is None:
            fault = f"`{str(cell)[:60]}` is no number"
            fix = (
                "Correct it, or name it in --gaps if it means a missing value; "
                "for a column of categories, use --categories"
            )
        else:
            return value
        raise InputError(f"{self.where(int((codes == code).argmax()), name)}: {fault}. {fix}")

    def coded(
        self, name: str, known: Column | None = None, gaps: frozenset[str] = GAPS
    ) -> tuple[np.ndarray, np.ndarray]:
        """The column's sorted words, and each row's index into them, with -1 for a gap.

        A cell that stands for one of the `known` categories is spelled as that. A column of
        pandas' `category` type declares its words, so `NA` or `?` is no gap there.
        """
        codes, distinct = pd.factorize(self.frame[name])
        if isinstance(distinct, pd.DatetimeIndex):
            distinct = distinct.astype(str)  # without the time, if that is always midnight
        cells = distinct.tolist()
        if isinstance(self.frame[name].dtype, pd.CategoricalDtype) and not self.old_cells:
            gaps = frozenset([""])
        spelled = list(map(spell, cells)) if self.old_cells else _spelled(cells)
        spelled = ["" if word in gaps else word for word in spelled] + [""]
        if known and not self.old_cells:
            # Only in a text file is a gap known to have been no word.
            cells.append(np.nan if self.place == "row" and (codes < 0).any() else "")
            for at, cell in enumerate(cells):
                try:
                    word = cell_category(
                        cell, self.decimal or ".", known.categories, known.gap_words
                    )
                except ValueError as doubt:
                    self.refuse(codes == (at if at < len(distinct) else -1), name, str(doubt))
                spelled[at] = word or spelled[at]
            spelled[-1] = spelled[-1] if (codes < 0).any() else ""
        words = sorted(set(spelled) - {""})
        places = {word: at for at, word in enumerate(words)}
        recoded = np.array([places.get(word, -1) for word in spelled])[codes]
        return np.array(words, dtype=object), recoded

    def words(self, name: str) -> np.ndarray:
        """Each row's word, with "" for a gap."""
        words, codes = self.coded(name)
        return np.append(words, "")[codes]


def table_from_frame(frame: pd.DataFrame | pd.Series, name: str = "the table") -> Table:
    """An index that is named, or holds dates, becomes a column."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    names = [str(own).strip() if has_header else "" for own in frame.columns]
    index = frame.index
    frame = frame.set_axis(unique_names(names), axis=1).reset_index(drop=True)
    for at in reversed(range(index.nlevels)):
        level = index.get_level_values(at)
        if level.name is not None or _is_dated(level):
            title = "date" if level.name is None else str(level.name)
            if title not in frame.columns:
                frame.insert(0, title, level)
    for own, dtype in frame.dtypes.items():
        if dtype.kind == "c":
            raise InputError(f"{name}: `{own}` is complex. Give it as two columns of real numbers")
        if dtype.kind in "mOS":
            frame[own] = _plain_cells(frame[own])
    return Table(name, frame, has_header=has_header)


def _is_dated(index: pd.Index) -> bool:
    if index.dtype.kind != "O" or isinstance(index, pd.PeriodIndex):
        return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    return len(index) > 0 and all(is_date(str(label)) for label in index[:20])


def _plain_cells(column: pd.Series) -> pd.Series:
    """Durations become seconds, and bytes, lists and records become text."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    first = next(iter(column.dropna()), None)
    if isinstance(first, timedelta) and pd.api.types.infer_dtype(column) == "timedelta":
        return pd.to_timedelta(column).dt.total_seconds()
    if isinstance(first, bytes):
        return column.astype(object).str.decode("utf-8", "backslashreplace")
    return column if isinstance(first, Hashable) else column.map(str, na_action="ignore")


def unique_names(names: list[str]) -> list[str]:
    """A column without a name is called after its position, and a repeated name is numbered."""
    unique: dict[str, None] = {}
    for position, given in enumerate(names):
        name = base = given or f"x{position}"
        repeat = 1
        while name in unique:
            repeat += 1
            name = f"{base} ({repeat})"
        unique[name] = None
    return list(unique)


def _is_percent(column: pd.Series) -> np.ndarray:
    return column.isin([cell for cell in column.unique() if "%" in str(cell)]).to_numpy()


def _plain_name(name: str) -> str:
    return " ".join(cell_text(name).casefold().split())


def _spelled(cells: list[object]) -> list[str]:
    """Words keep their spelling. But among numbers 3.0 is 3, and `TRUE` and `True` are one."""
    words = list(map(cell_text, cells))
    ends_in_zero = any(word.endswith(".0") for word in words)
    if ends_in_zero and all(word in NUMBER_GAPS or is_number(word) for word in words):
        return [word.removesuffix(".0") for word in words]
    truths = {word.lower(): word for word in sorted(w for w in words if w.lower() in BOOLEANS)}
    return [truths.get(word.lower(), word) for word in words] if truths else words


def _kind(column: pd.Series, old_cells: bool) -> Kind:
    present = column.dropna()
    if present.empty:
        return "empty"
    if pd.api.types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    if pd.api.types.is_numeric_dtype(column):
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    present = present[~present.isin(GAPS)]
    sample = present.iloc[:: len(present) // KIND_SAMPLE + 1]
    cells = [cell for cell in map(str.strip, map(str, sample)) if cell not in NUMBER_GAPS]
    if not cells:
        return "empty"
    if 2 * sum(map(is_date, cells)) > len(cells):
        return "date"
    numbers = {cell for cell in set(cells) if is_number(cell)}
    if 2 * sum(cell in numbers for cell in cells) > len(cells):
        return "number"
    # However often it stands there, a word among many different numbers is no category.
    words = len(set(cells) - numbers)
    has_fractions = any(re.search(r"[.,]\d*[1-9]", number) for number in numbers)
    least = LEAST_FRACTIONS if has_fractions else LEAST_WHOLE_NUMBERS
    measured = words <= MOST_GAP_WORDS and len(numbers) >= least * words
    return "number" if measured and not old_cells else "text"
