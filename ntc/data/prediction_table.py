"""Predictions as a table, and that table as CSV."""

import os
from typing import IO, Any

import pandas as pd

from ntc.data.readers.cells import read_number
from ntc.data.readers.table import unique_names
from ntc.tasks.task import Columns

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def prediction_table(columns: Columns) -> pd.DataFrame:
    """The first column is named last, so that it never takes a prediction's name."""
    (id_name, ids), *others = columns
    *names, id_name = unique_names([*(name for name, _ in others), id_name])
    return pd.DataFrame({id_name: ids} | dict(zip(names, (v for _, v in others), strict=True)))


def write_csv(frame: pd.DataFrame, destination: str | os.PathLike[str] | IO[str]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = frame[name].astype(object).map(_as_text)
    header = [_as_text(name) for name in frame.columns]
    safe.to_csv(destination, index=False, header=header, lineterminator="\n")


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", "\n")  # A lone carriage return is not quoted, and would start a row.
    formula = cell.startswith(FORMULA_STARTS) or cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if formula and read_number(cell, ".") is None else cell
