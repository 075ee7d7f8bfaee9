"""From a source to a data set for training, or to cases for prediction."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ntc.data.dataset import Dataset
from ntc.data.options import DataOptions
from ntc.data.overlap import refuse_overlap
from ntc.data.readers.signal_files import from_arrays
from ntc.data.readers.sources import Source, for_test_file, read_source
from ntc.data.reading import Reading
from ntc.data.signals.cutting import Signals, read_signals
from ntc.data.splits import held_share, split
from ntc.data.tables.roles import MOST_CATEGORIES, column_of, read_inputs
from ntc.data.tables.table import table_from_frame
from ntc.data.tables.targets import has_target
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import fit_columns, note_gaps
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of

LEAST_ROWS = 8
LEAST_SIGNALS = 4
REUSED = ("channels", "window", "stride", "annotations", "sheet", "decimal", "date_format")


def load_dataset(source: Source, options: DataOptions | None = None, seed: int = 0) -> Dataset:
    options = options or DataOptions()
    notes: list[str] = []
    share = held_share(options)
    if share is None and isinstance(source, str | os.PathLike) and _same_file(source, options.test):
        raise InputError("--test names the training data: give another file, or a share")
    reading = read_source(source, options, None, notes)
    if reading.parts is not None and (reading.preparation.forecast or options.test is None):
        share = 0.0
    elif reading.parts is not None and (reading.parts == "test").any():
        raise InputError("both --test and the split column give test rows: leave one out")
    reused = {name: value for name, value in options.to_json().items() if name in REUSED}
    if reading.cases.id_name == "record" and reading.preparation.signal and not options.labels:
        reused["comment"] = options.target
    reading = replace(
        reading,
        preparation=replace(reading.preparation, reading=reading.preparation.reading | reused),
    )
    reading = _usable(reading, notes)
    dataset = _divide(reading, share or 0.0, seed, notes, strict=True)
    if options.test and held_share(options) is None and len(dataset.test) == 0:
        dataset = replace(dataset, test=_test_file(options, dataset.preparation, notes))
        refuse_overlap(dataset, notes)
    _note_unseen(dataset.test, dataset.preparation, notes)
    return dataset


def dataset_from_arrays(
    x: Any, y: Any, *, classification: bool, seed: int = 0, test: float = 0.0
) -> Dataset:
    """Every column is an input, so the model takes `x` as it is given here."""
    notes: list[str] = []
    names = [str(y.name)] if isinstance(y, pd.Series) and y.name is not None else []
    names = list(map(str, y.columns)) if isinstance(y, pd.DataFrame) else names
    x, y = x if isinstance(x, pd.DataFrame) else np.asarray(x), np.asarray(y)
    if x.ndim < 2 or y.ndim not in (1, 2) or len(x) != len(y) or 0 in x.shape:
        raise InputError(f"x and y need a row for each case, not shapes {x.shape} and {y.shape}")
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if classification and y.ndim > 1:
        raise InputError("a classifier takes one label for each case")
    try:
        y = np.array(y.tolist(), dtype=object) if classification else y.astype(float)
    except ValueError:
        raise InputError("a regression needs numbers as targets") from None
    if not classification and np.isinf(y).any():
        raise InputError("the targets must be finite")
    targets = tuple(names or (["y"] if y.ndim == 1 else [f"y{at}" for at in range(y.shape[1])]))
    if x.ndim > 2:
        signals = from_arrays(x, np.zeros(len(x)), "x", DataOptions(), {})
        assert isinstance(signals, Signals)
        reading = read_signals(signals, DataOptions(), None, notes)
        cases, form = replace(reading.cases, y=y), replace(reading.preparation, targets=targets)
    else:
        table = table_from_frame(pd.DataFrame(x, copy=False).reset_index(drop=True), "x")
        inputs = tuple(column_of(table, name) for name in table.names)
        for column in inputs:
            if table.kind(column.name) == "date" or len(column.categories) > MOST_CATEGORIES:
                raise InputError(f"`{column.name}` holds dates or too many categories: drop it")
            if table.kind(column.name) == "number":
                _refuse_spelled_numbers(table.frame[column.name])
        values, words = read_inputs(table, inputs)
        cases = Cases(values, y, np.arange(len(y)), words=words)
        form = Preparation(inputs, targets, file_columns=tuple(table.names))
    reading = _usable(Reading(cases, form, classification), notes)
    return _divide(
        reading, held_share(DataOptions(test=str(test))) or 0.0, seed, notes, strict=False
    )


def _refuse_spelled_numbers(column: pd.Series) -> None:
    """A file's reader takes `1,200` and `$5`, but the model that gets `x` later would not."""
    try:
        pd.to_numeric(column)
    except ValueError as failure:
        raise InputError(
            f"`{column.name}` mixes numbers with text: convert it. {failure}"
        ) from None


def load_cases(source: Source, options: DataOptions | None, preparation: Preparation) -> Cases:
    options = options or DataOptions()
    _refuse_changes(options, preparation)
    notes: list[str] = []
    if options.test:
        notes.append("--test is for training, so it picks no cases here; --rows and --split do.")
    reused = {name: value for name, value in preparation.reading.items() if name in REUSED}
    options = DataOptions(**reused | options.to_json())
    reading = read_source(source, options, preparation, notes)
    cases = reading.cases
    if reading.parts is not None:
        if not (tested := reading.parts == "test").any():
            raise InputError(f"--split: the column `{options.split}` has no `test` rows")
        cases = cases.take(tested)
    if cases.y is not None and pd.isna(cases.y).all():
        cases = replace(cases, y=None)
    note_gaps(preparation, cases, notes)
    _note_unseen(cases, preparation, notes)
    return replace(cases, notes=tuple(notes))


def _refuse_changes(options: DataOptions, preparation: Preparation) -> None:
    if (forecast := preparation.forecast) is None:
        options.refuse("lags horizon known", "is for forecasts, and this model makes none")
        return
    options.refuse("weights", "does not go with a forecast")
    spellings = {",".join(map(str, forecast.lags))}
    if forecast.lags == tuple(range(1, len(forecast.lags) + 1)):
        spellings.add(str(len(forecast.lags)))
    if options.lags and options.lags.replace(" ", "").strip(",") not in spellings:
        raise InputError(f"the model was trained with --lags {min(spellings, key=len)}")
    if options.horizon not in (None, forecast.horizon):
        raise InputError(f"the model was trained with --horizon {forecast.horizon}")


def _usable(reading: Reading, notes: list[str]) -> Reading:
    """Without the cases that have no target or weight, or that the split column leaves out."""
    cases, parts = reading.cases, reading.parts
    assert cases.y is not None
    if reading.preparation.forecast:
        usable = has_target(task_of(reading.preparation).actual(cases)[:, 0])
        usable |= (parts == "test") & ~np.isnan(cases.y).reshape(len(cases), -1).all(axis=1)
    elif not (usable := has_target(cases.y)).all():
        notes.append(f"Skipped {counted(int((~usable).sum()), 'case')} without a target.")
    if cases.row_weights is not None and (weightless := usable & (cases.row_weights == 0)).any():
        notes.append(f"Skipped {counted(int(weightless.sum()), 'case')} with a weight of 0.")
        usable &= ~weightless
    if parts is not None and (unassigned := usable & (parts == "")).any():
        notes.append(f"Skipped {counted(int(unassigned.sum()), 'case')} with an empty split.")
        usable &= ~unassigned
    if usable.all():
        return reading
    return replace(
        reading,
        cases=cases.take(usable),
        parts=None if parts is None else parts[usable],
        starts=None if reading.starts is None else reading.starts[usable],
    )


def _divide(
    reading: Reading, share: float, seed: int, notes: list[str], *, strict: bool
) -> Dataset:
    """With `strict`, what is useless to a search is refused or left out."""
    cases, form = reading.cases, reading.preparation
    assert cases.y is not None
    least = 2 if not strict else LEAST_SIGNALS if form.signal else LEAST_ROWS
    spare = len(cases) if reading.parts is None else int((reading.parts != "test").sum())
    if (spare := spare - round(share * spare)) < least:
        raise InputError(
            f"too few rows: {counted(spare, 'case')} would be left to train on, and at least "
            f"{least} are needed"
        )
    train, valid, test = split(reading, share, seed, notes)
    if len(train) == 0:
        raise InputError("too few cases: all of them overlap the held-out ones")
    rows = np.union1d(train, valid)
    fitted = fit_columns(form, cases, rows, notes, prune=strict)
    if len(fitted.inputs) < len(form.inputs):
        kept = {column.name for column in fitted.inputs}
        cases = cases.keep_positions([at for at, (c, _) in enumerate(form.slots) if c.name in kept])
    fitted = task_of(fitted, reading.classes).fit(cases, rows, strict)
    note_gaps(fitted, cases, notes)
    parts = [cases.take(part) for part in (train, valid, test)]
    return Dataset(parts[0], parts[1], parts[2], fitted, reading.ordered, notes)


def _test_file(options: DataOptions, form: Preparation, notes: list[str]) -> Cases:
    assert options.test is not None
    own: list[str] = []
    plain = replace(for_test_file(options), channels=form.reading.get("channels"))
    reading = read_source(options.test, plain, form, own)
    if reading.cases.y is None or pd.isna(reading.cases.y).all():
        raise InputError(f"--test: {options.test} has no targets ({listed(form.targets)})")
    if form.forecast:
        if len(reading.cases) <= form.horizon:
            raise InputError(f"--test: {options.test} is shorter than the lags and the horizon")
        cases = replace(reading.cases.take(slice(0, -1 if reading.cases.ahead else None)), ahead=())
    else:
        cases = _usable(reading, own).cases
    note_gaps(form, cases, own)
    notes += [f"Test data: {note}" for note in own]
    return cases


def _same_file(source: str | os.PathLike[str], other: str | None) -> bool:
    return Path(source).resolve() == Path(other or "").resolve()


def _note_unseen(cases: Cases, form: Preparation, notes: list[str]) -> None:
    given = cases.y.tolist() if form.labels and cases.y is not None else []
    if unseen := sorted(set(given) - {None, *form.labels}, key=str):
        notes.append(f"Labels that training did not see count as errors: {listed(unseen)}.")
    for at, words in cases.words.items():
        column, lag = form.slots[at]
        codes = cases.values[:, at]
        seen = set(words[np.unique(codes[~np.isnan(codes)]).astype(int)])
        if not lag and (new := sorted(seen - set(column.categories))):
            notes.append(
                f"`{column.name}` has categories that training did not see: {listed(new)}."
            )
