"""Predictions as a table, and that table as CSV."""

import os
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from ntc.data.tables.cells import read_number
from ntc.data.tables.table import unique_names
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def prediction_table(
    predicted: np.ndarray,
    cases: Cases,
    preparation: Preparation,
    *,
    half_widths: Sequence[Sequence[float | None]] | None = None,
    refitted: Any = None,
) -> pd.DataFrame:
    """A row for each case; a forecast has one for each date, with every step past the end.

    `half_widths` are an assessment's, by step and target. `refitted` is a model for those steps.
    """
    columns: list[tuple[str, Any]] = []
    ids = cases.ids
    if preparation.labels:
        labels = np.array(preparation.labels, dtype=object)
        columns.append(("prediction", labels[preparation.decide(predicted)]))
        columns += zip((f"p_{label}" for label in labels), predicted.T, strict=True)
    else:
        shape = (-1, preparation.horizon, preparation.outputs)
        values, steps = predicted[:, 0], np.ones(len(cases), dtype=int)
        if count := len(cases.ahead):
            last = refitted.predict(cases.take(slice(-1, None)).x) if refitted else predicted[-1]
            values = np.vstack([values[:-1], last.reshape(shape)[0, :count]])
            steps = np.append(steps[:-1], np.arange(1, count + 1))
            ids = np.append(ids[:-1].astype(str), cases.ahead)
        if preparation.horizon > 1:
            columns.append(("step", steps))
        for at, target in enumerate(preparation.targets):
            suffix = f"_{target}" if preparation.outputs > 1 else ""
            columns.append((f"prediction{suffix}", values[:, at]))
            if half_widths:
                half = np.array(half_widths, dtype=float)[steps - 1, at]
                columns.append((f"lower{suffix}", values[:, at] - half))
                columns.append((f"upper{suffix}", values[:, at] + half))
    *names, id_name = unique_names([*(name for name, _ in columns), cases.id_name])
    return pd.DataFrame({id_name: ids} | dict(zip(names, (v for _, v in columns), strict=True)))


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
