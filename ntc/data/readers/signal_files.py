"""Read signals that lie in one file: UCR's .tsv, .ts, .npy and .npz."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ntc.data.options import DataOptions, items
from ntc.data.readers.table_files import open_text, reading
from ntc.data.signals.cutting import LABEL_OPTIONS, Signals, read_labels, window_within
from ntc.data.tables.table import Table, table_from_frame
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Column

LEAST_UCR_LENGTH = 16
ARRAY_NAMES = (
    ("x", "data", "signals", "arr_0"),
    ("y", "label", "labels", "target", "targets", "arr_1"),
)


def is_ucr(table: Table, options: DataOptions) -> bool:
    """A class, then the samples, with no header: named as the archive does, or a wide .tsv."""
    if options.layout:
        return options.layout == "signals"
    if table.has_header or options.lags or options.inputs or options.target not in (None, "0"):
        return False
    path, first = Path(table.name), table.names[0]
    named = re.search(r"_(TRAIN|TEST)\b", path.stem) and len(table.names) > 2
    if not named and not (path.suffix.lower() == ".tsv" and len(table.names) > LEAST_UCR_LENGTH):
        return False
    if table.kind(first) == "number" and (table.numbers(first) % 1 > 0).any():
        return False
    classes, last = (len(table.coded(name)[0]) for name in (first, table.names[-1]))
    return bool(named) or 2 * classes <= last


def signals_from_rows(table: Table, options: DataOptions, length: int | None = None) -> Signals:
    """A signal per row. Rows of just a model's `length` have no label."""
    target = table.find(options.target or ("-1" if table.has_header else "0"), "target")
    aside = [n for o in (*LABEL_OPTIONS, "drop") for n in table.find_all(getattr(options, o), o)]
    unlabelled = len(table.names) - len(aside) == length
    names = [name for name in table.names if name not in aside and (unlabelled or name != target)]
    if not names:
        raise InputError(f"{table.name} has no columns of samples")
    values = np.column_stack([table.numbers(name) for name in names])
    # The archive pads cases of unequal length with NaN.
    lengths = len(names) - (~np.isnan(values[:, ::-1])).argmax(axis=1)
    cases = [row[None, :length] for row, length in zip(values, lengths, strict=True)]
    frame = table.frame[[*aside, target]]
    if not table.has_header:
        frame = frame.rename(columns={target: "label"})
    labels = None if unlabelled else replace(table, frame=frame, kinds={})
    return _signals(cases, labels, None if table.has_header else True)


def read_ts(path: Path, options: DataOptions) -> Signals:
    """The text format of sktime and aeon: channels between colons, then the label."""
    header: dict[str, str] = {}
    cases, labels = [], {}
    with reading(path, "a .ts file"), open_text(path, options) as file:
        for number, raw in enumerate(file, 1):
            line = raw.strip()
            if line.startswith("@"):
                key, *rest = line[1:].lower().split() or [""]
                header[key] = rest[0] if rest else ""
            elif line and line[0] not in "#%":
                if "data" not in header:
                    raise InputError(f"{path}, line {number}: the values must come after `@data`")
                if header.get("timestamps") == "true":
                    raise InputError(f"{path} has time stamps: resample it to a regular rate")
                channels = line.split(":")
                if "true" in (header.get("classlabel"), header.get("targetlabel")):
                    labels[number] = channels.pop().strip()
                cases.append(_ts_case(channels, f"{path}, line {number}"))
    if not cases:
        raise InputError(f"{path} has no cases")
    table = Table(str(path), pd.DataFrame({"label": labels}), "line") if labels else None
    return _signals(cases, table, header.get("classlabel") == "true")


def _ts_case(channels: list[str], place: str) -> np.ndarray:
    try:
        rows = [np.array(text.replace("?", "nan").split(","), dtype=float) for text in channels]
    except ValueError as problem:
        raise InputError(f"{place}: {problem}") from None
    if not rows:
        raise InputError(f"{place}: a case is its values, a colon and its label")
    length = max(map(len, rows))
    return np.array([np.pad(row, (0, length - len(row)), constant_values=np.nan) for row in rows])


def read_numpy(
    path: Path, options: DataOptions, notes: list[str], needs_targets: bool
) -> Table | Signals:
    with reading(path, "numpy arrays of numbers or text, without pickles"), path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    arrays = {n.lower(): a.astype(a.dtype.newbyteorder("="), copy=False) for n, a in arrays.items()}
    if "x" not in arrays and {"x_train", "y_train"} <= set(arrays):
        parts = [part for part in ("train", "valid", "val", "test") if f"x_{part}" in arrays]
        with reading(path, "arrays x_train, y_train, x_test and y_test"):
            arrays |= {v: np.concatenate([arrays[f"{v}_{part}"] for part in parts]) for v in "xy"}
        arrays["split"] = np.repeat(parts, [len(arrays[f"x_{part}"]) for part in parts])
    x, y = (next((arrays[n] for n in names if n in arrays), None) for names in ARRAY_NAMES)
    if x is None and len(arrays) == 1:
        (x,) = arrays.values()
    if x is None:
        raise InputError(
            f"{path} holds {listed(list(arrays))}: call the cases x, and the targets y"
        )
    extra = {
        n: a for n, a in arrays.items() if a is not x and a is not y and a.shape == x.shape[:1]
    }
    named = {"split", *(getattr(options, option) for option in LABEL_OPTIONS)}
    strays = [name for name in extra if name not in named]
    if needs_targets and strays and y is None and not (options.labels or options.lags):
        raise InputError(f"{path} has no `y`: if {listed(strays[:1])} is the target, call it y")
    extra = {n: a for n, a in extra.items() if n in named}
    if x.ndim > 2 and x.shape[1] > x.shape[-1]:
        notes.append(f"Read {x.shape[1]} channels: they are the second axis of x, not the last.")
    if (labels := read_labels(options, notes)) is None:
        return from_arrays(x, y, str(path), options, extra)
    if len(labels) != len(x):
        raise InputError(f"{labels.name} has {counted(len(labels), 'row')} for {len(x)} cases")
    return _signals(_signal_array(x, str(path)), labels, None)


def from_arrays(
    x: np.ndarray,
    y: np.ndarray | None,
    name: str,
    options: DataOptions,
    extra: dict[str, np.ndarray],
) -> Table | Signals:
    if x.ndim == 0 or x.size == 0:
        raise InputError(f"{name} has no cases")
    columns = dict(extra)
    if y is not None:
        if y.dtype.kind == "c":
            raise InputError(f"{name} has complex targets: give two columns of real numbers")
        if y.ndim not in (1, 2) or len(y) != len(x):
            raise InputError(
                f"{name} has {counted(len(x), 'case')}, but targets of shape {y.shape}"
            )
        y = (y.astype(str) if y.dtype.kind == "S" else y).reshape(len(y), -1)
        columns |= {"y": y[:, 0]} if y.shape[1] == 1 else {f"y{at}": c for at, c in enumerate(y.T)}
    if x.ndim <= 2 and options.layout != "signals":
        table = table_from_frame(pd.DataFrame(x), name)
        frame = table.frame.assign(**columns)
        return replace(table, frame=frame, has_header=table.has_header or bool(columns))
    labels = Table(name, pd.DataFrame(columns)) if columns else None
    whole = y is not None and y.shape[1] == 1 and y.dtype.kind in "iu"
    repeats = y is not None and whole and 2 * len(np.unique(y)) <= len(y)
    return _signals(_signal_array(x, name), labels, True if repeats else None)


def _signal_array(x: np.ndarray, name: str) -> np.ndarray:
    if not 2 <= x.ndim <= 4 or x.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {x.dtype} of shape {x.shape}: signals are numbers of shape (cases, "
            "channels, samples), and images of shape (cases, channels, height, width)"
        )
    return x[:, None] if x.ndim == 2 else x


def _signals(
    cases: list[np.ndarray] | np.ndarray, labels: Table | None, classes: bool | None
) -> Signals:
    channels = tuple(Column(f"channel {at}") for at in range(len(cases[0])))
    return Signals(cases, channels, np.arange(len(cases)), "case", labels, classes=classes)


def select(signals: Signals, options: DataOptions) -> Signals:
    """Apply --rows, --channels and --window."""
    options.refuse("stride annotations", "cuts WFDB records, and this data is cut into cases")
    rows = options.row_range(len(signals.cases))
    cases, channels = signals.cases[rows], signals.channels
    if options.channels:
        chosen = items(options.channels)
        fewest = min(map(len, cases))
        if not chosen or not all(item.isdecimal() and int(item) < fewest for item in chosen):
            raise InputError(f"--channels: this data has channels 0 to {fewest - 1}, without names")
        places = list(dict.fromkeys(map(int, chosen)))
        cases, channels = [case[places] for case in cases], tuple(channels[at] for at in places)
    if options.window:
        cases = [
            case[..., slice(*window_within(options.window, None, case.shape[-1], f"case {at}"))]
            for at, case in enumerate(cases, rows.start)
        ]
    labels = signals.labels.take(rows) if signals.labels is not None else None
    return replace(signals, cases=cases, channels=channels, ids=signals.ids[rows], labels=labels)
