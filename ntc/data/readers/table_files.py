"""Read a table from text, Excel or Parquet."""

import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
import pandas as pd

from ntc.data.options import FileOptions, items
from ntc.data.readers.cells import NO_LABELS, is_number, plain_text, read_number, shown_decimal
from ntc.data.readers.table import Table, table_from_frame, unique_names
from ntc.data.readers.text_layout import SPACES, Layout, find_layout, split_lines
from ntc.data.readers.workbooks import sheet_as_text
from ntc.diagnostics import InputError, counted
from ntc.prepare.steps.encoder import GAPS, NUMBER_GAPS

SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 300_000
TOTAL = re.compile(r"(grand )?totals?:?|sum:?|average|mean", re.IGNORECASE)
CODE = re.compile(r"0\d+")
LONG_DURATION = r"-?\d+ days?,? .*|(?:2[5-9]|[3-9]\d|\d{3,}):.*"

Opener: TypeAlias = Callable[[], IO[str]]


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Libraries meet a damaged file with errors of any type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not text in the expected encoding. Save it as UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except Exception as problem:
        raise InputError(f"cannot read {path} as {kind}: {problem}") from problem


def open_text(path: Path, options: FileOptions) -> IO[str]:
    return path.open(encoding=options.encoding or "utf-8-sig")


def read_text(path: Path, options: FileOptions, notes: list[str], text: bool = False) -> Table:
    with reading(path, "a table"):
        return _parse(str(path), lambda: open_text(path, options), options, notes, text)


def read_excel(path: Path, options: FileOptions, notes: list[str], text: bool = False) -> Table:
    with reading(path, "an Excel workbook"):
        sheet, fractions = sheet_as_text(path, options, notes)
        return _parse(str(path), lambda: io.StringIO(sheet), options, notes, text, fractions)


def read_parquet(path: Path, options: FileOptions, notes: list[str], text: bool = False) -> Table:
    with reading(path, "Parquet"):
        import pyarrow

        frame = pd.read_parquet(path, pre_buffer=False, use_threads=False)
        # Arrow's pool would hold on to as much memory again as the table takes.
        pyarrow.default_memory_pool().release_unused()
        return table_from_frame(frame, str(path))


def _parse(
    name: str,
    opener: Opener,
    options: FileOptions,
    notes: list[str],
    text: bool,
    fractions: Collection[int] = (),
) -> Table:
    with opener() as file:
        lines = list(islice(file, 20))
        lines += file.readlines(SAMPLE_CHARACTERS)[:SAMPLE_LINES]
    if any("\0" in line for line in lines):
        raise UnicodeError
    layout = find_layout(name, lines, options)
    if not layout.body:
        raise InputError(f"{name} has a header but no rows of data")
    if layout.skipped:
        notes.append(f"Skipped {counted(layout.skipped, 'line')} above the data in {name}.")
    decimal = shown_decimal(chain.from_iterable(layout.body[:50]))
    # Where the first lines leave it open what 1.234 means, the whole file has to show it.
    unsure = decimal is None and (layout.separator == ";" or options.decimal)
    wordy = range(layout.width) if unsure or text else _text_positions(layout, options)
    # Among words, `NA` may be a class, which the reader of that column decides.
    worded = [] if options.old_rules else [at for at in wordy if not _has_numbers(layout, at)]
    gaps = {at: [""] if at in worded else sorted(GAPS) for at in range(layout.width + 1)}
    with opener() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            frame = pd.read_csv(
                file,
                sep=r"\s+" if layout.separator == SPACES else layout.separator,
                names=range(layout.width + 1),
                index_col=False,
                skiprows=layout.start,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=gaps,
                dtype=dict.fromkeys(wordy, "str"),
                decimal=decimal or ".",
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            _check_widths(name, opener, layout, layout.width)
            raise
    frame.index += layout.start + 1
    names = [*(layout.names or ()), *[""] * layout.width][: layout.width]
    surplus = frame.pop(layout.width).notna().any()
    unused = [at for at, own in enumerate(names) if not own and _is_gap(frame[at]).all()]
    frame = frame.drop(columns=unused)
    closed = [] if layout.names or options.old_rules else frame.columns.searchsorted(unused)
    frame, empty_rows = _without_blank_rows(frame, opener, layout)
    if frame.empty:
        raise InputError(f"{name} has no rows of data")
    if frame.shape[1] == 1 and (blank := frame.index[-1] - frame.index[0] + 1 - len(frame)):
        notes.append(f"Skipped {counted(blank, 'blank line')} in {name}; write NaN for a gap.")
    if surplus or frame.iloc[:, -1].isna().any():
        _check_widths(name, opener, layout, frame.columns[-1] + 1)
    are_fractions = frame.columns.isin(fractions)
    frame.columns = unique_names([plain_text(" ".join(names[at].split())) for at in frame.columns])
    frame = _without_total(frame, name, notes)
    if not options.old_rules:
        frame = _with_seconds(frame)
    if decimal is None:
        cells = (frame[own].dropna().unique() for own in frame.select_dtypes(exclude="number"))
        decimal = shown_decimal(map(str, chain.from_iterable(cells))) or options.decimal
    if decimal is None and layout.separator == ",":
        decimal = "."
    shown = list(frame.columns[are_fractions])
    return Table(
        name,
        frame,
        "line",
        layout.names is not None,
        decimal,
        empty_rows,
        fractions=shown,
        empty_columns=list(closed),
    )


def _text_positions(layout: Layout, options: FileOptions) -> list[int]:
    """Columns that pandas would respell: `true` as a boolean, the code 007 as 7, `NA` as a gap."""
    named = {name.casefold() for name in (options.categories or "", *items(options.categories))}

    def is_text(at: int) -> bool:
        rows = layout.body[:20] if options.old_rules else layout.body
        cells = [row[at] for row in rows if at < len(row) and row[at]]
        present = [cell for cell in cells if cell not in NUMBER_GAPS]
        if any(map(CODE.fullmatch, present)) or not all(map(is_number, present[:20])):
            return True
        own = "".join((layout.names or [])[at : at + 1]).casefold() or f"x{at}"
        is_named = not named.isdisjoint([own, str(at), str(at - layout.width)])
        only_gap_words = not present and not NO_LABELS.issuperset(cells)
        if options.old_rules:
            return False
        few = set(present) if 4 * len(set(present)) <= len(present) else set()
        keeps_apart = len({read_number(cell, ".") for cell in few}) < len(few)  # 1.1 and 1.10
        return is_named or only_gap_words or keeps_apart

    return list(filter(is_text, range(layout.width)))


def _has_numbers(layout: Layout, at: int) -> bool:
    cells = [row[at] for row in layout.body if at < len(row) and row[at] not in NUMBER_GAPS]
    return bool(cells) and all(map(is_number, cells[:20]))


def _is_gap(column: pd.Series) -> pd.Series:
    return column.isna() if column.dtype.kind in "iuf" else column.isna() | column.isin(GAPS)


def _with_seconds(frame: pd.DataFrame) -> pd.DataFrame:
    """Times that can be no time of day, such as `0 days 01:30:00` or 36:00:00, are durations."""
    for name, column in frame.select_dtypes("str").items():
        is_timed = column.iloc[:SAMPLE_LINES].str.contains(r"\d:\d\d:\d\d").any()
        if is_timed and column.str.fullmatch(LONG_DURATION).any():
            spans = pd.to_timedelta(column, errors="coerce")
            if (spans.notna() | _is_gap(column)).all():
                frame[name] = spans.dt.total_seconds()
    return frame


def _without_blank_rows(
    frame: pd.DataFrame, opener: Opener, layout: Layout
) -> tuple[pd.DataFrame, list[int]]:
    """Also gives the lines of those with empty cells, such as `,,`. A blank line has no cells.

    A row that spells its gaps out, as NaN, is still a row.
    """
    blank = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        if blank.any():
            blank &= column.isna().to_numpy()
    padding = " \t\n" + layout.separator + ('"' if layout.width > 1 else "")
    with opener() as file:
        lines = enumerate(islice(file, None if blank.any() else layout.start), 1)
        empty = {line: text for line, text in lines if not text.strip(padding)}
    if len(empty) < blank.sum():
        blank &= frame.index.isin(empty)
    first = layout.start + 1
    while first - 1 in empty and (layout.names or layout.separator != "\t"):
        first -= 1
    dropped, kept = (
        [*range(first, layout.start + 1), *frame.index[blank]],
        frame[~blank] if blank.any() else frame,
    )
    if layout.width == 1:
        return kept, [line for line in dropped if line < kept.index.max()]
    return kept, [line for line in dropped if empty.get(line, ",").strip(" \n")]


def _check_widths(name: str, opener: Opener, layout: Layout, least: int) -> None:
    """pandas pads a short row, which would shift or lose values unnoticed."""
    with opener() as file:
        rows = islice(enumerate(split_lines(file, layout.separator), 1), layout.start, None)
        for line, row in rows:
            if any(row) and (len(row) < least or any(row[layout.width :])):
                raise InputError(
                    f"{name}, line {line}: {counted(len(row), 'cell')} where the table has "
                    f"{counted(layout.width, 'column')} (it starts with `{row[0][:40]}`). "
                    "Correct or delete the line"
                )


def _without_total(frame: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    for _, column in frame.select_dtypes(exclude="number").items():
        cell = column.iloc[-1]
        if TOTAL.fullmatch(str(cell).strip()) and (column == cell).sum() == 1:
            notes.append(f"Skipped the last line of {name}, `{cell}`.")
            return frame.iloc[:-1]
    return frame
