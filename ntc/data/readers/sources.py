"""Pick the reader for a source."""

import os
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from ntc.data.options import DataOptions
from ntc.data.readers.signal_files import is_ucr, read_numpy, read_ts, select, signals_from_rows
from ntc.data.readers.table_files import read_table
from ntc.data.reading import Reading
from ntc.data.series.windows import (
    follow_with_test,
    forecast_form,
    prediction_windows,
    read_series,
    training_windows,
)
from ntc.data.signals.cutting import Signals, read_signals
from ntc.data.splits import held_share
from ntc.data.tables.roles import assign_roles, match_roles
from ntc.data.tables.rows import read_rows
from ntc.data.tables.table import Table, table_from_frame
from ntc.diagnostics import InputError, listed, suggest
from ntc.prepare.preparation import Preparation

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series"


def shipped_sets() -> dict[str, Path]:
    paths = [Path(str(entry)) for entry in files("ntc_data").iterdir()]
    return {path.stem: path for path in sorted(paths) if path.suffix in (".csv", ".npz")}


def read_source(
    source: Source, options: DataOptions, like: Preparation | None, notes: list[str]
) -> Reading:
    """With `like`, the cases that a model so prepared takes; otherwise cases to train on."""
    content = _open(source, options, like, notes)
    if like and isinstance(content, Signals) != bool(like.signal):
        kinds = ("signals", "a table") if like.signal else ("a table", "signals")
        raise InputError(f"the model takes {kinds[0]}, but this data is {kinds[1]}")
    labels = content.labels if isinstance(content, Signals) else content
    numpy_file = isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(
        ".npz"
    )
    if numpy_file and not like and labels is not None:
        several = [name for name in labels.names if name[0] == "y" and name[1:].isdecimal()]
        own_split = "split" if "split" in labels.names and options.test is None else None
        target = options.target or ",".join(several) or None
        options = replace(options, target=target, split=options.split or own_split)
    if isinstance(content, Signals):
        options.refuse("lags horizon known date inputs categories", "is for tables, not signals")
        return read_signals(content, options, like, notes)
    options.refuse("labels channels window stride annotations", "is for signals, not a table")
    if like:
        table, roles = match_roles(content, options, like)
        if like.forecast:
            return prediction_windows(read_series(table, roles, options, notes), like, notes)
        return read_rows(table, roles, options, like, notes)
    roles = assign_roles(content, options, notes)
    if options.lags is None:
        options.refuse("horizon known", "is for forecasts: give --lags too")
        return read_rows(content, roles, options, None, notes)
    form = forecast_form(content, roles, options)
    series = read_series(content, roles, options, notes)
    if options.test and held_share(options) is None and roles.date:
        plain = for_test_file(options)
        later = _open(options.test, plain, form, notes)
        if isinstance(later, Table):
            test = read_series(*match_roles(later, plain, form), plain, [])
            series = follow_with_test(series, test) or series
    return training_windows(series, form, options, notes)


def for_test_file(options: DataOptions) -> DataOptions:
    return replace(options, rows=None, split=None, target=None, date=None, test=None)


def _open(
    source: Source, options: DataOptions, like: Preparation | None, notes: list[str]
) -> Table | Signals:
    if isinstance(source, pd.DataFrame | pd.Series):
        content: Table | Signals = table_from_frame(source)
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"data is a path or a pandas table, not {type(source).__name__}")
    else:
        path = _locate(source)
        suffix = path.suffix.lower()
        if path.is_dir() or suffix == ".hea":
            from ntc.data.readers.wfdb_folder import read_folder

            return read_folder(path, options, like, notes)
        if suffix in (".npy", ".npz"):
            layout = "signals" if like and like.signal else options.layout
            content = read_numpy(path, replace(options, layout=layout), notes, like is None)
        else:
            content = (
                read_ts(path, options) if suffix == ".ts" else read_table(path, options, notes)
            )
    if isinstance(content, Table) and len(content) == 0:
        raise InputError(f"{content.name} has no rows of data")
    if isinstance(content, Table) and (like.signal if like else is_ucr(content, options)):
        fixed = like and like.signal and not like.signal.any_length and not options.window
        content = signals_from_rows(
            content, options, like.signature.input[-1] if like and fixed else None
        )
    return select(content, options) if isinstance(content, Signals) else content


def _locate(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    header = Path(f"{path.with_suffix('') if path.suffix in ('.dat', '.mat') else path}.hea")
    if not path.is_dir() and header.is_file():
        return header
    if path.exists() and os.fspath(source):
        return path
    shipped = shipped_sets()
    if str(source) in shipped:
        return shipped[str(source)]
    beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = (
        suggest(path.name, [*shipped, *beside]) or f"the shipped sets are {listed(list(shipped))}"
    )
    raise InputError(f"there is no file or folder `{source}`; {hint}")
