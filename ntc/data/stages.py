"""Runs the stages before the split in order, and gives each its own options.

They are: read (`readers`, `layouts`), type the columns (`columns`) and cut into cases (`rows`,
`series`, `signals`). A stage that is given a trained model's `preparation` makes the cases that
this model takes.
"""

import os
from dataclasses import replace
from functools import partial

from ntc.data.columns.assignment import assign_roles, match_roles
from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.data.held_out import forecast_fold
from ntc.data.layouts import from_arrays, is_ucr, labelled_rows, signals_from_rows, with_labels
from ntc.data.leaks.subjects import with_subjects
from ntc.data.options import ColumnOptions, DataOptions, FileOptions, SeriesOptions, SignalOptions
from ntc.data.readers.for_model import read_for_model
from ntc.data.readers.formats import Source, TableFiles, read_labels
from ntc.data.readers.recordings import Records, Signals
from ntc.data.readers.signal_files import Arrays
from ntc.data.readers.table import Table
from ntc.data.rows import row_cases
from ntc.data.series.forecast_cases import (
    forecast_preparation,
    prediction_cases,
    refuse_other_panel,
    split_cases,
    training_cases,
)
from ntc.data.series.reading import follow_with_test, read_panel, refuse_falling_years, with_counter
from ntc.data.signals.covariates import refuse_without_table, with_covariates
from ntc.data.signals.cutting import crop_signals, cut_records
from ntc.data.signals.labels import label_records, label_roles
from ntc.data.signals.stacking import signal_cases
from ntc.data.signals.table_records import is_recording, table_records
from ntc.diagnostics import InputError
from ntc.prepare.preparation import Preparation


def read_cases(
    source: Source, options: DataOptions, preparation: Preparation | None, notes: list[str]
) -> Reading:
    content = _read(source, options, preparation, notes)
    if preparation and isinstance(content, Signals) != bool(preparation.signal):
        kinds = ("signals", "a table") if preparation.signal else ("a table", "signals")
        raise InputError(f"the model takes {kinds[0]}, but this data is {kinds[1]}")
    table = content.labels if isinstance(content, Signals) else content
    if isinstance(content, Signals) and table is not None:
        table = table.read_with(options.only(FileOptions))
    columns = options.only(ColumnOptions)
    is_npz = isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".npz")
    if is_npz and (not preparation or options.tunes) and table is not None:
        several = [name for name in table.names if name[0] == "y" and name[1:].isdecimal()]
        own_split = "split" if "split" in table.names and options.test is None else None
        target = columns.target or ",".join(several) or None
        columns = replace(columns, target=target, split=columns.split or own_split)
    if isinstance(content, Signals):
        return _from_signals(content, table, columns, options, preparation, notes)
    options.refuse(
        "labels channels window stride annotations record clock rate", "is for signals, not a table"
    )
    if preparation:
        roles = match_roles(content, columns, preparation)
        if preparation.forecast:
            refuse_falling_years(source, roles)
            series = options.only(SeriesOptions)
            panel = read_panel(roles, series, preparation.forecast.group, notes)
            if not options.tunes:
                return prediction_cases(panel, preparation, series, notes)
            refuse_other_panel(panel, preparation)
            return split_cases(panel, preparation, series, options.test_share or 0.0, notes)
    else:
        roles = assign_roles(content, columns, options.forecasts, notes)
        if options.forecasts:
            refuse_falling_years(source, roles)
            return _forecast_cases(roles, options, notes)
        options.refuse("known floor", "is for forecasts: give --horizon or --lags too")
        options.refuse("spikes", "is for forecasts: for a table, give --set outliers=keep")
    return row_cases(roles, options.row_range(len(content)), preparation, notes)


def _from_signals(
    signals: Signals,
    table: Table | None,
    columns: ColumnOptions,
    options: DataOptions,
    preparation: Preparation | None,
    notes: list[str],
) -> Reading:
    """`table` has a row for each case, with its labels and covariates."""
    options.refuse("lags horizon known floor spikes date", "is for tables, not signals")
    if not options.labels:
        refuse_without_table(preparation, table)
    if not (options.labels or preparation or (table and table.place == "case")):
        options.refuse("inputs", "names columns of the signals' table: give --labels too")
    labels = label_roles(table, columns, preparation)
    named = partial(labels.table.named_by, columns) if labels else None
    if not (labels and named) or {*named("categories")} - {*labels.targets, *named("inputs")}:
        options.refuse("categories", "is for tables, or for signals' target or --inputs")
    reading = signal_cases(signals, labels, preparation, notes)
    reading = with_covariates(reading, labels, signals.intervals, bool(preparation), notes)
    return with_subjects(reading, labels, bool(preparation), notes) if labels else reading


def _read(
    source: Source, options: DataOptions, preparation: Preparation | None, notes: list[str]
) -> Table | Signals:
    """The source as a table, or as signals that are cut into cases."""
    file, columns = options.only(FileOptions), options.only(ColumnOptions)
    signal, cutting = preparation.signal if preparation else None, options.only(SignalOptions)
    content = read_for_model(source, file, preparation, notes)
    labels = read_labels(options.labels, file, notes)
    labels = labels and labels.read_with(file)
    is_long = isinstance(content, Table) and is_recording(content, options, preparation)
    if isinstance(content, TableFiles) or (isinstance(content, Table) and is_long):
        content = table_records(content, labels, options, preparation, notes)
    elif not preparation:
        options.refuse("record clock", "is for recordings in tables, with a row for each sample")
    if isinstance(content, Signals) and labels is not None:
        content = with_labels(content, labels)
    if isinstance(content, Records):
        records, labels = label_records(content, labels, cutting, columns, preparation, notes)
        return cut_records(records, labels, cutting, preparation, notes)
    if isinstance(content, Arrays):
        signals = bool(signal) or options.layout == "signals"
        needs_y = not (preparation or options.labels or options.forecasts)
        content = from_arrays(content, columns, labels, signals, needs_y)
    if isinstance(content, Table):
        content = content.read_with(file)
        if len(content) == 0:
            raise InputError(f"{content.name} has no rows of data")
        own = columns if labels is None else ColumnOptions()
        guess = not (preparation or options.layout or options.forecasts) and is_ucr(content, own)
        if not (signal if preparation else guess or options.layout == "signals"):
            return content
        length = signal.size[-1] if signal and not (signal.any_length or options.window) else None
        if labels is None:
            content = signals_from_rows(content, columns, length)
        else:
            content = labelled_rows(content, labels, columns, length)
    if labels is None and preparation and not preparation.reading.get("own_labels", True):
        content = content._replace(labels=None)  # they are not what the model predicts
    return crop_signals(content, cutting)


def _forecast_cases(roles: Roles, options: DataOptions, notes: list[str]) -> Reading:
    """Cases to train on. A test file whose dates follow on becomes the end of the series."""
    options.refuse("classes", "does not go with --lags, which forecasts numbers")
    if options.task == "classification":
        raise InputError("--lags forecasts numbers, so it does not go with --task classification")
    roles, series = with_counter(roles), options.only(SeriesOptions)
    preparation = forecast_preparation(roles, series)
    panel = read_panel(roles, series, None, notes)
    if options.test and options.test_share is None and panel.date:
        plain = for_test_file(options)
        if isinstance(later := _read(options.test, plain, preparation, notes), Table):
            roles = match_roles(later, plain.only(ColumnOptions), preparation)
            test = read_panel(roles, SeriesOptions(), panel.group, [])
            panel = follow_with_test(panel, test) or panel
    cut = partial(training_cases, panel, preparation, series)
    if options.folds and options.fold:
        return forecast_fold(partial(cut, notes=[]), options.folds, options.fold)
    if options.folds:  # The last is the likeliest to be refused, and so is tried before any search.
        forecast_fold(partial(cut, notes=[]), options.folds, options.folds - 1)
    return cut(options.test_share or 0.0, notes)


def for_test_file(options: DataOptions) -> DataOptions:
    return replace(options, rows=None, split=None, target=None, date=None, test=None, tunes=None)
