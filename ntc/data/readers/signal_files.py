"""Read cases that lie in one file: .npy and .npz."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ntc.data.options import FileOptions
from ntc.data.readers.table_files import reading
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
