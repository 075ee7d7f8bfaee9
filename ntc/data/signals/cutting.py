"""Signals as cases: their windows, their lengths, and the table that labels them."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ntc.data.options import DataOptions
from ntc.data.readers.table_files import read_table
from ntc.data.reading import Reading
from ntc.data.splits import is_split_column, read_groups, read_parts
from ntc.data.tables.table import Table
from ntc.data.tables.targets import are_classes, read_targets, read_weights
from ntc.diagnostics import InputError, counted
from ntc.prepare.cases import Cases, check_size
from ntc.prepare.preparation import Column, Preparation, Signal

SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
LABEL_OPTIONS = ("split", "group", "weights")
"""They name the columns that stand beside a signal's label."""


@dataclass(frozen=True)
class Signals:
    cases: list[np.ndarray] | np.ndarray
    """Each is (channels, samples) or (channels, height, width)."""
    channels: tuple[Column, ...]
    ids: np.ndarray
    id_name: str
    labels: Table | None
    """A row for each case."""
    rate: float | None = None
    classes: bool | None = None
    """None where the labels have to show it."""
    records: np.ndarray | None = None
    starts: np.ndarray | None = None
    channel_spec: str | None = None


def samples(text: str, rate: float | None, option: str) -> int:
    """A position such as 500, 2.5s or 250ms, in samples."""
    found = re.fullmatch(r"([+-]?\d+)|([+-]?(?:\d+\.?\d*|\.\d+)) ?(ms|s|min|m|h)", text.strip())
    if not found:
        raise InputError(f"--{option}: write samples (500) or a time (2.5s, 250ms), not `{text}`")
    if found[1]:
        return int(found[1])
    if rate is None:
        raise InputError(f"--{option}: this data states no rate, so give samples, not `{text}`")
    return round(float(found[2]) * SECONDS[found[3]] * rate)


def window_ends(window: str | None, rate: float | None) -> tuple[int | None, int | None]:
    if window is None:
        return None, None
    if window.count(":") != 1:
        raise InputError(f"--window takes a range such as 280s:300s or 0:500, not `{window}`")
    start, stop = (
        samples(end, rate, "window") if end.strip() else None for end in window.split(":")
    )
    return start, stop


def window_within(
    window: str | None, rate: float | None, length: int, name: str
) -> tuple[int, int]:
    """A negative end counts from the end of the signal."""
    first, last = window_ends(window, rate)
    start = 0 if first is None else first + length * (first < 0)
    stop = length if last is None else last + length * (last < 0)
    if not 0 <= start < stop <= length:
        lasts = f"{length / rate:g} s" if rate else counted(length, "sample")
        raise InputError(
            f"--window {window} does not fit {name}, which lasts {lasts}: give another"
        )
    return start, stop


def read_labels(options: DataOptions, notes: list[str]) -> Table | None:
    if options.labels is None:
        return None
    if not (path := Path(options.labels)).is_file():
        raise InputError(f"--labels: there is no file {path}")
    return read_table(path, options, notes, text=True)


def label_columns(table: Table, options: DataOptions, like: Preparation | None) -> list[str]:
    if options.target:
        return table.find_all(options.target, "target")
    if like and all(found := [table.match(name) or "" for name in like.targets]):
        return found
    aside = [n for o in LABEL_OPTIONS for n in table.find_all(getattr(options, o), o)]
    spare = [name for name in table.names if name not in aside and not is_split_column(table, name)]
    spare = [name for name in spare if name != record_column(table) or len(table.names) == 1]
    if not spare and not like:
        raise InputError(f"{table.name} has no column of labels")
    return spare[-1:]


def record_column(table: Table) -> str:
    return next(filter(None, map(table.match, ("record", "file", "filename"))), table.names[0])


def read_signals(
    signals: Signals, options: DataOptions, like: Preparation | None, notes: list[str]
) -> Reading:
    values, uneven = _stacked(signals.cases, like, notes)
    if np.isinf(values).any():
        case = signals.ids[np.isinf(values).reshape(len(values), -1).any(axis=1).argmax()]
        raise InputError(
            f"{signals.id_name} {case} has an infinite value: correct it, or make it NaN"
        )
    y, classes, names, parts, groups = None, False, [], None, signals.records
    if (table := signals.labels) is not None and (names := label_columns(table, options, like)):
        if like:
            classes = bool(like.labels)
        elif options.task is None and signals.classes is not None:
            classes = signals.classes
        else:
            classes = are_classes(table, names, options.task, notes)
        y = read_targets(table, names, classes, like, notes)
    weights = None
    if table is not None:
        if set(names) & set(table.find_all(options.weights, "weights")):
            raise InputError(f"`{options.weights}` has two roles: name it in one option only")
        weights = read_weights(table, options, y)
        parts = read_parts(table, options)
        groups = read_groups(table, options) if options.group else groups
    elif like:
        options.refuse("split weights", "needs --labels, the table that has this column")
    else:
        raise InputError("the signals have no labels: give --labels with a table of them")
    signal = Signal(values.shape[2:], signals.rate, uneven)
    form = Preparation(signals.channels, tuple(names), signal=signal)
    if signals.channel_spec:
        form = replace(form, reading={"channels": signals.channel_spec})
    cases = Cases(values, y, signals.ids, signals.id_name, groups, row_weights=weights)
    return Reading(cases, like or form, classes, parts, starts=signals.starts)


def _stacked(
    cases: list[np.ndarray] | np.ndarray, like: Preparation | None, notes: list[str]
) -> tuple[np.ndarray, bool]:
    """One array, in which short cases end in gaps, and whether there are any."""
    shapes = sorted({case.shape for case in cases})
    if gaps := sum(int(np.isnan(case).sum()) for case in cases):
        notes.append(f"Filled {counted(gaps, 'missing sample')} with the last value before each.")
    if like and like.signal:
        expected = like.signature.input
        for shape in shapes:
            free = like.signal.any_length and (len(shape), shape[0]) == (2, expected[0])
            if shape != expected and not free:
                raise InputError(
                    f"the model takes signals of shape {'x'.join(map(str, expected))} (channels by "
                    f"samples), not {'x'.join(map(str, shape))}: pick with --channels and --window"
                )
        if cut := sum(case.shape[-1] > expected[-1] for case in cases):
            notes.append(f"Cut {counted(cut, 'case')} after the model's {expected[-1]} samples.")
    if len(shapes) == 1:
        return np.asarray(cases, dtype=float), False
    if len({shape[0] for shape in shapes}) > 1:
        raise InputError(f"the cases have from {shapes[0][0]} to {shapes[-1][0]} channels")
    check_size(len(cases) * int(np.prod(shapes[-1])), "give a --window or a --stride")
    values = np.full((len(cases), *shapes[-1]), np.nan)
    for row, case in zip(values, cases, strict=True):
        row[:, : case.shape[1]] = case
    if not like:
        notes.append(
            f"The cases have {shapes[0][1]:,} to {shapes[-1][1]:,} samples. Each is padded with "
            "its last value, or cut, to the longest in training."
        )
    return values, True
