"""A table whose columns are found by name or position, and read as numbers or as words."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from ntc.data.options import Options, items
from ntc.data.readers.cells import GAPS, NUMBER_GAPS, is_date, is_number, read_number, spell
from ntc.diagnostics import InputError, listed, suggest

Kind = Literal["number", "text", "date", "empty"]
KIND_SAMPLE = 2000
LARGEST = 1e100


@dataclass(frozen=True)
class Table:
    name: str
    frame: pd.DataFrame
    """Its index holds the place of each row in the source, for messages."""
    place: str = "row"
    has_header: bool = True
    decimal: str | None = "."
    """None where neither the file nor the user says what a point or a comma means."""
    kinds: dict[str, Kind] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def take(self, rows: np.ndarray | slice) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    def where(self, row: int, column: str) -> str:
        return f"{self.name}, {self.place} {self.frame.index[row]}, column `{column}`"

    def refuse(self, faulty: np.ndarray, column: str, fault: str) -> None:
        """Stop at the first of the faulty rows, if there is one."""
        if faulty.any():
            raise InputError(f"{self.where(int(faulty.argmax()), column)}: {fault}")

    def match(self, name: str) -> str | None:
        """The column of this name, in any letter case if that leaves no doubt."""
        if name in self.frame.columns:
            return name
        alike = [own for own in self.names if own.casefold() == name.casefold()]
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
            self.kinds[name] = _kind(self.frame[name])
        return self.kinds[name]

    def numbers(self, name: str) -> np.ndarray:
        column = self.frame[name]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(dtype=float, na_value=np.nan)
        else:
            codes, cells = pd.factorize(column)
            read = [self._number(str(cell), name, codes, at) for at, cell in enumerate(cells)]
            values = np.array([*read, np.nan])[codes]
        huge = np.abs(values) > LARGEST
        self.refuse(huge, name, f"the value is beyond {LARGEST:g}. Correct or delete it")
        return values

    def _number(self, cell: str, name: str, codes: np.ndarray, code: int) -> float:
        value = read_number(cell, self.decimal or ".")
        open_mark = self.decimal is None and cell.strip() not in NUMBER_GAPS
        if open_mark and read_number(cell, ",") not in (None, value):
            fault = f"the mark in `{cell}` may be a decimal or a thousands separator"
            fix = "Give --decimal . or --decimal ,"
        elif value is None:
            fault = f"`{cell[:60]}` is no number"
            fix = "Correct it or leave the cell empty; for a column of categories, use --categories"
        else:
            return value
        raise InputError(f"{self.where(int((codes == code).argmax()), name)}: {fault}. {fix}")

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The column's sorted words, and each row's index into them, with -1 for a gap.

        A column of pandas' `category` type declares its words, so `NA` or `?` is no gap there.
        """
        codes, cells = pd.factorize(self.frame[name])
        if isinstance(cells, pd.DatetimeIndex):
            cells = cells.astype(str)  # without the time, if that is always midnight
        spelled = [spell(cell) for cell in cells]
        declared = isinstance(self.frame[name].dtype, pd.CategoricalDtype)
        words = sorted(set(spelled) - ({""} if declared else GAPS))
        places = {word: at for at, word in enumerate(words)}
        recoded = np.array([*(places.get(word, -1) for word in spelled), -1])[codes]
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
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) or level.name is not None:
            title = "date" if level.name is None else str(level.name)
            if title not in frame.columns:
                frame.insert(0, title, level)
    for own, dtype in frame.dtypes.items():
        if dtype.kind == "c":
            raise InputError(f"{name}: `{own}` is complex. Give it as two columns of real numbers")
        if dtype.kind in "mOS":
            frame[own] = _plain_cells(frame[own])
    return Table(name, frame, has_header=has_header)


def _plain_cells(column: pd.Series) -> pd.Series:
    """Durations become seconds, and bytes, lists and records become text."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    first = next(iter(column.dropna()), None)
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


def _kind(column: pd.Series) -> Kind:
    present = column.dropna()
    if present.empty:
        return "empty"
    if pd.api.types.is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return "date"
    if pd.api.types.is_numeric_dtype(column):
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    sample = present.iloc[:: len(present) // KIND_SAMPLE + 1]
    cells = [cell for cell in map(str.strip, map(str, sample)) if cell not in NUMBER_GAPS]
    if not cells:
        return "empty"
    if 2 * sum(map(is_date, cells)) > len(cells):
        return "date"
    return "number" if 2 * sum(map(is_number, cells)) > len(cells) else "text"
