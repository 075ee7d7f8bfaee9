"""Tables and arrays may hold either rows of columns or signals: arrange them as one of these."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ntc.data.options import ColumnOptions
from ntc.data.readers.recordings import Signals, numbered_signals
from ntc.data.readers.signal_files import Arrays
from ntc.data.readers.table import Table, table_from_frame
from ntc.diagnostics import InputError, counted, listed

LEAST_UCR_LENGTH = 16


def is_ucr(table: Table, options: ColumnOptions) -> bool:
    """A class, then the samples, with no header: named as the archive does, or a wide .tsv."""
    path, first = Path(table.name), table.names[0]
    named = re.search(r"_(TRAIN|TEST)\b", path.stem) and len(table.names) > 2
    if named and path.suffix.lower() == ".arff" and not (options.inputs or options.target):
        # The archive's ARFF numbers the samples' columns, and has the class last.
        return all(re.fullmatch(rf"att?{at}", n) for at, n in enumerate(table.names[:-1], 1))
    if table.has_header or options.inputs or options.target not in (None, "0"):
        return False
    if not named and not (path.suffix.lower() == ".tsv" and len(table.names) > LEAST_UCR_LENGTH):
        return False
    if table.kind(first) == "number" and (table.numbers(first) % 1 > 0).any():
        return False
    classes, last = (len(table.coded(name)[0]) for name in (first, table.names[-1]))
    return bool(named) or 2 * classes <= last


def signals_from_rows(table: Table, options: ColumnOptions, length: int | None) -> Signals:
    """A signal per row. Rows of just a model's `length` have no label."""
    table = _with_empty_samples(table)
    target = table.find(options.target or ("-1" if table.has_header else "0"), "target")
    aside = list(dict.fromkeys(table.named_by(options, "split group weights drop by")))
    unlabelled = len(table.names) - len(aside) == length
    names = [name for name in table.names if name not in aside and (unlabelled or name != target)]
    if not names:
        raise InputError(f"{table.name} has no columns of samples")
    values = np.column_stack([table.numbers(name) for name in names])
    # The archive pads cases of unequal length with NaN.
    lengths = len(names) - (~np.isnan(values[:, ::-1])).argmax(axis=1)
    cases = [row[None, :length] for row, length in zip(values, lengths, strict=True)]
    frame = table.frame[[*(name for name in aside if name != target), target]]
    if not table.has_header:
        frame = frame.rename(columns={target: "label"})
    labels = None if unlabelled else replace(table, frame=frame)
    return numbered_signals(cases, labels, None if table.has_header else True)


def _with_empty_samples(table: Table) -> Table:
    """An empty column between two others is a sample that every signal lacks."""
    frame = table.frame.copy(deep=False)
    places = [at for at in table.empty_columns if 0 < at < len(table.names)]
    for count, at in enumerate(places):
        frame.insert(at + count, f"empty {count}", np.nan)
    return replace(table, frame=frame, empty_columns=()) if places else table


def labelled_rows(
    table: Table, labels: Table, options: ColumnOptions, length: int | None
) -> Signals:
    """A signal per row, where the options name columns of `labels`."""
    table, own = _with_empty_samples(table), ColumnOptions(drop=options.drop)
    names = [name for name in table.names if name not in table.named_by(own, "drop")]
    if not is_ucr(table, own) and all(table.kind(name) != "text" for name in names):
        length = length or len(names)
    return with_labels(signals_from_rows(table, own, length), labels)


def with_labels(signals: Signals, labels: Table) -> Signals:
    """`labels` has a row for each case. The cases' own labels come first in it, as `label`."""
    if len(labels) != len(signals.cases):
        raise InputError(
            f"{labels.name} has {counted(len(labels), 'row')} for {len(signals.cases)} cases"
        )
    frame = labels.frame.copy()
    if signals.labels is not None and not labels.match("label"):
        own = signals.labels.frame.iloc[:, -1]
        if signals.classes:
            own = pd.Series(signals.labels.words(str(own.name)), dtype="category")
        frame.insert(0, "label", own.array)
    return signals._replace(labels=replace(labels, frame=frame), classes=None)


def from_arrays(
    arrays: Arrays, options: ColumnOptions, labels: Table | None, signals: bool, needs_y: bool
) -> Table | Signals:
    """An `x` of two axes is a table, unless `signals` or a table of `labels` says otherwise."""
    name, x, y = arrays.name, arrays.x, arrays.y
    named = {"split", options.split, options.group, options.weights, options.by}
    columns = {own: array for own, array in arrays.extra.items() if own in named}
    if needs_y and y is None and (strays := [own for own in arrays.extra if own not in named]):
        raise InputError(f"{name} has no `y`: if {listed(strays[:1])} is the target, call it y")
    if labels is not None:
        return with_labels(signals_from_array(x, name, None), labels)
    if x.ndim == 0 or x.size == 0:
        raise InputError(f"{name} has no cases")
    if y is not None:
        if y.dtype.kind == "c":
            raise InputError(f"{name} has complex targets: give two columns of real numbers")
        if y.ndim not in (1, 2) or len(y) != len(x):
            raise InputError(
                f"{name} has {counted(len(x), 'case')}, but targets of shape {y.shape}"
            )
        y = (y.astype(str) if y.dtype.kind == "S" else y).reshape(len(y), -1)
        columns |= {"y": y[:, 0]} if y.shape[1] == 1 else {f"y{at}": c for at, c in enumerate(y.T)}
    if x.ndim <= 2 and not signals:
        table = table_from_frame(pd.DataFrame(x), name)
        frame = table.frame.assign(**columns)
        return replace(table, frame=frame, has_header=table.has_header or bool(columns))
    labels = Table(name, pd.DataFrame(columns)) if columns else None
    whole = y is not None and y.shape[1] == 1 and y.dtype.kind in "iu"
    repeats = y is not None and whole and 2 * len(np.unique(y)) <= len(y)
    return signals_from_array(x, name, labels, True if repeats else None)


def signals_from_array(
    x: np.ndarray, name: str, labels: Table | None, classes: bool | None = None
) -> Signals:
    if not 2 <= x.ndim <= 4 or x.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {x.dtype} of shape {x.shape}: signals are numbers of shape (cases, "
            "channels, samples), and images of shape (cases, channels, height, width)"
        )
    return numbered_signals(x[:, None] if x.ndim == 2 else x, labels, classes)
