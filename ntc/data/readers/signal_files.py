"""Read cases that lie in one file: .npy and .npz, and the .ts of sktime and aeon."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.options import FileOptions
from ntc.data.readers.recordings import Signals, numbered_signals
from ntc.data.readers.table import Table
from ntc.data.readers.table_files import open_text, reading
from ntc.diagnostics import InputError, listed

ARRAY_NAMES = (
    ("x", "data", "signals", "arr_0"),
    ("y", "label", "labels", "target", "targets", "arr_1"),
)


class Arrays(NamedTuple):
    name: str
    x: np.ndarray
    y: np.ndarray | None
    extra: dict[str, np.ndarray]
    """The other arrays with a value for each case."""


def read_numpy(path: Path, options: FileOptions, notes: list[str]) -> Arrays:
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
    if x.ndim > 2 and x.shape[1] > x.shape[-1]:
        notes.append(f"Read {x.shape[1]} channels: they are the second axis of x, not the last.")
    return Arrays(str(path), x, y, extra)


def read_ts(path: Path, options: FileOptions, notes: list[str]) -> Signals:
    """A line holds the channels between colons, then the label."""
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
    return numbered_signals(cases, table, header.get("classlabel") == "true")


def _ts_case(channels: list[str], place: str) -> np.ndarray:
    try:
        rows = [np.array(text.replace("?", "nan").split(","), dtype=float) for text in channels]
    except ValueError as problem:
        raise InputError(f"{place}: {problem}") from None
    if not rows:
        raise InputError(f"{place}: a case is its values, a colon and its label")
    length = max(map(len, rows))
    return np.array([np.pad(row, (0, length - len(row)), constant_values=np.nan) for row in rows])
