"""From a source to a data set for training, or to cases for prediction."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ntc.data.columns.assignment import MOST_CATEGORIES, column_of
from ntc.data.columns.roles import Roles
from ntc.data.dataset import Dataset, Reading
from ntc.data.layouts import signals_from_array
from ntc.data.leaks.overlap import refuse_overlap
from ntc.data.options import ColumnOptions, DataOptions, SeriesOptions
from ntc.data.readers.formats import Source
from ntc.data.readers.table import table_from_frame
from ntc.data.series.forecast_cases import refuse_other_lags
from ntc.data.signals.stacking import signal_cases
from ntc.data.splits import divide, usable_cases
from ntc.data.stages import for_test_file, read_cases
from ntc.diagnostics import InputError, listed
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import note_gaps, note_unseen
from ntc.prepare.preparation import Preparation

REUSED = (
    "channels",
    "window",
    "stride",
    "annotations",
    "record",
    "clock",
    "rate",
    "classes",
    "sheet",
    "decimal",
    "date_format",
    "spikes",
    "gaps",
    "old_rules",
)
"""A model remembers these options, and reads later files with them."""


def load_dataset(
    source: Source,
    options: DataOptions | None = None,
    seed: int = 0,
    stored: Preparation | None = None,
) -> Dataset:
    """With a model's `stored` preparation, the cases are that model's, and nothing is fitted."""
    options = options or DataOptions()
    if stored:
        options.refuse("inputs drop task", "would change the stored model: leave it out")
        options = replace(_as_trained(options, stored), tunes=1)
    notes: list[str] = []
    share, test = options.test_share, Path(options.test or "").resolve()
    if share is None and isinstance(source, str | os.PathLike) and Path(source).resolve() == test:
        raise InputError("--test names the training data: give another file, or a share")
    reading = read_cases(source, options, stored, notes)
    preparation = reading.preparation
    if reading.cases.y is None:
        raise InputError(f"the data has no targets ({listed(preparation.targets)}) to train on")
    if (ranks := reading.cases.time_ranks) is not None:
        reading = reading.take(np.argsort(ranks))._replace(ordered=True)
    if reading.parts is not None and (preparation.forecast or options.test is None):
        share = 0.0
    elif reading.parts is not None and (reading.parts == "test").any():
        raise InputError("both --test and the split column give test rows: leave one out")
    reused = preparation.reading | _reused(options.to_json())
    if reading.cases.id_name == "record" and preparation.signal and not options.labels:
        reused["comment"] = options.target
    if options.labels and reading.cases.id_name == "case" and not options.old_rules:
        reused["own_labels"] = preparation.targets == ("label",)
    is_private = bool(preparation.signal) and isinstance(source, str | os.PathLike)
    reading = reading._replace(
        preparation=replace(preparation, reading=reused), is_private=is_private
    )
    reading = usable_cases(reading, notes)  # under the same name, so that all cases are freed
    dataset = divide(reading, share or 0.0, seed, notes, options)
    if options.test and options.test_share is None and len(dataset.test) == 0:
        if "own_labels" in reused:
            raise InputError(
                "--labels has a row for each training case, and none for those of --test: "
                "put all cases in one file, and mark the test cases with --split"
            )
        dataset = replace(dataset, test=_test_file(options, dataset.preparation, notes))
        refuse_overlap(dataset, notes)
    if dataset.valid_is_given and options.test is None and len(dataset.test) == 0:
        notes.append(
            "The `valid` rows choose the model and may be fitted on, so they give no score. "
            "To hold rows out, mark them `test`, or give --test 0.25."
        )
    note_unseen(dataset.test, dataset.preparation, notes)
    if options.by:
        notes.append(_describe_subgroups(options.by, dataset.preparation))
    return dataset


def _describe_subgroups(by: str, preparation: Preparation) -> str:
    names = [own.name for own in (preparation.covariates or preparation).inputs]
    if by.isdecimal() and int(by) < len(preparation.file_columns):
        by = preparation.file_columns[int(by)]
    if by.casefold() in map(str.casefold, names):
        return f"Scores are broken down by `{by}`, which is also an input."
    return f"Scores are broken down by `{by}`, which is no input."


def _as_trained(options: DataOptions, preparation: Preparation) -> DataOptions:
    """With the options that a model remembers."""
    if preparation.forecast:
        options.refuse("classes", "does not go with a forecast")
        refuse_other_lags(preparation.forecast, options.only(SeriesOptions))
    else:
        options.refuse(
            "lags horizon known floor spikes", "is for forecasts, and this model makes none"
        )
    remembered = _reused(preparation.reading)
    if options.stride or options.annotations:  # one way of cutting replaces the other
        remembered |= {"stride": None, "annotations": None}
    return DataOptions(**remembered | options.to_json())


def load_cases(source: Source, options: DataOptions | None, preparation: Preparation) -> Cases:
    options = _as_trained(options or DataOptions(), preparation)
    options.refuse("folds", "is for a search or a training, not for predictions")
    notes: list[str] = []
    if options.test:
        notes.append("--test is for training, so it picks no cases here; --rows and --split do.")
    reading = read_cases(source, options, preparation, notes)
    cases = reading.cases
    if reading.parts is not None:
        if not (tested := reading.parts == "test").any():
            raise InputError(f"--split: the column `{options.split}` has no `test` rows")
        cases = cases.take(tested)
    if cases.y is not None and pd.isna(cases.y).all():
        cases = replace(cases, y=None)
    note_gaps(preparation, cases, notes)
    note_unseen(cases, preparation, notes)
    return replace(cases, notes=tuple(notes))


def dataset_from_arrays(
    x: Any,
    y: Any,
    *,
    classification: bool,
    seed: int = 0,
    test: float = 0.0,
    row_weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Dataset:
    """Every column is an input, so the model takes `x` as it is given here."""
    notes: list[str] = []
    names = [str(y.name)] if isinstance(y, pd.Series) and y.name is not None else []
    names = list(map(str, y.columns)) if isinstance(y, pd.DataFrame) else names
    x, y = x if isinstance(x, pd.DataFrame) else np.asarray(x), np.asarray(y)
    if x.ndim < 2 or y.ndim not in (1, 2) or len(x) != len(y) or 0 in x.shape:
        raise InputError(f"x and y need a row for each case, not shapes {x.shape} and {y.shape}")
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if multi_label := classification and y.ndim > 1:
        if y.dtype.kind not in "biuf" or not np.isin(y, (0, 1)).all():
            raise InputError("a classifier takes one label for each case, or columns of 0 and 1")
        classification = False
    try:
        y = np.array(y.tolist(), dtype=object) if classification else y.astype(float)
    except ValueError:
        raise InputError("a regression needs numbers as targets") from None
    if not classification and np.isinf(y).any():
        raise InputError("the targets must be finite")
    targets = tuple(names or (["y"] if y.ndim == 1 else [f"y{at}" for at in range(y.shape[1])]))
    if x.ndim > 2:
        reading = signal_cases(signals_from_array(x, "x", None), None, None, notes)
        cases = replace(reading.cases, y=y)
        preparation = replace(reading.preparation, targets=targets)
    else:
        table = table_from_frame(pd.DataFrame(x, copy=False).reset_index(drop=True), "x")
        inputs = tuple(column_of(table, name) for name in table.names)
        for column in inputs:
            if table.kind(column.name) == "date" or len(column.categories) > MOST_CATEGORIES:
                raise InputError(f"`{column.name}` holds dates or too many categories: drop it")
        roles = Roles(table, ColumnOptions(), targets, inputs)
        values, words = roles.read_inputs()
        cases, preparation = Cases(values, y, np.arange(len(y)), words=words), roles.preparation()
    cases = replace(cases, row_weights=row_weights, groups=groups)
    preparation = replace(preparation, multi_label=multi_label)
    reading = usable_cases(Reading(cases, preparation, classification), notes)
    return divide(reading, DataOptions(test=str(test)).test_share or 0.0, seed, notes, None)


def _test_file(options: DataOptions, preparation: Preparation, notes: list[str]) -> Cases:
    assert options.test is not None
    own: list[str] = []
    plain = replace(for_test_file(options), channels=preparation.reading.get("channels"))
    reading = read_cases(options.test, plain, preparation, own)
    if reading.cases.y is None or pd.isna(reading.cases.y).all():
        raise InputError(f"--test: {options.test} has no targets ({listed(preparation.targets)})")
    if preparation.forecast:
        if len(reading.cases) <= preparation.horizon:
            raise InputError(f"--test: {options.test} is shorter than the lags and the horizon")
        inside = np.delete(np.arange(len(reading.cases)), list(reading.cases.ends()))
        cases = replace(reading.cases.take(inside), ahead={})
    else:
        cases = usable_cases(reading, own).cases
    note_gaps(preparation, cases, own)
    notes += [f"Test data: {note}" for note in own]
    return cases


def _reused(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in REUSED}
