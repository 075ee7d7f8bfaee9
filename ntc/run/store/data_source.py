"""Where a run's data is, and reading it again."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.run.store.record import Record

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame | pd.Series | Dataset"
"""A file or folder, the name of a shipped set, or a pandas table."""


def located(source: object) -> str | None:
    """Paths are stored whole, so that a run resumes from any folder."""
    if not isinstance(source, str | os.PathLike):
        return None
    return str(Path(source).absolute()) if Path(source).exists() else os.fspath(source)


def stored_options(options: DataOptions) -> dict[str, Any]:
    stored = options.to_json()
    return stored | {name: located(stored[name]) for name in ("labels", "test") if name in stored}


def same_data(record: Record, data: "Data | None", may_differ: bool = False) -> Dataset:
    if "tunes" in record.data.options:
        raise InputError("a fine-tuned run has no search to go on with: give `ntc train` again")
    source = record.data.source if data is None else data
    if source is None:
        raise InputError("this run's data was no file: resume it from Python, with the same `data`")
    options, seed = DataOptions.from_json(record.data.options), record.training.seed
    dataset = source if isinstance(source, Dataset) else load_dataset(source, options, seed)
    if may_differ:
        record.data.digest = dataset.digest
    elif dataset.digest != record.data.digest:
        raise InputError(
            "the data has changed since this run began, so its scores would no longer compare: "
            "put the original back, or start a new search with `--start` from its architecture"
        )
    record.data.source = located(source) or record.data.source
    return dataset
