"""Turn a sheet of an Excel workbook into text, which is then read like any other table."""

import csv
import io
import re
import warnings
from datetime import time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from ntc.data.options import FileOptions
from ntc.diagnostics import InputError, listed

SAMPLE_ROWS = 2000


def sheet_as_text(path: Path, options: FileOptions, notes: list[str]) -> tuple[str, set[int]]:
    """Also gives the positions of the columns that show numbers as percentages."""
    import openpyxl

    sheet = options.sheet
    with warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        book = openpyxl.load_workbook(file, data_only=True)
    sheets = {page.title: page for page in book.worksheets}
    if sheet is not None and sheet not in sheets:
        raise InputError(f"--sheet: {path} has no sheet `{sheet}`, only {listed(list(sheets))}")
    shown = [name for name, page in sheets.items() if page.sheet_state == "visible"]
    name = sheet or max(shown, key=lambda own: sheets[own].max_row * sheets[own].max_column)
    others = [own for own in shown if own != name and sheets[own].max_row > 1]
    if sheet is None and others:
        notes.append(f"Read the largest sheet, `{name}`; --sheet picks one of {listed(others)}.")
    text = io.StringIO()
    rows = [
        [cell.value if options.old_rules else _sheet_value(cell) for cell in row]
        for row in sheets[name].iter_rows()
    ]
    while rows and set(rows[-1]) <= {None}:
        rows.pop()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    first_rows = islice(sheets[name].iter_rows(), SAMPLE_ROWS)
    fractions = {at for row in first_rows for at, cell in enumerate(row) if _is_percentage(cell)}
    return text.getvalue(), fractions


def _is_percentage(cell: Any) -> bool:
    """A sign that the format quotes or escapes is only a suffix."""
    return isinstance(cell.value, int | float) and "%" in re.sub(
        r'".*?"|\\.', "", cell.number_format
    )


def _sheet_value(cell: Any) -> object:
    """A duration becomes seconds. A time that is shown without hours is one, too."""
    value = cell.value
    if isinstance(value, time) and "h" not in cell.number_format.lower():
        value = pd.Timedelta(value.isoformat())
    return value.total_seconds() if isinstance(value, timedelta) else value
