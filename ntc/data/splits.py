"""Divide the usable cases into training, validation and test, and fit the preparation."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ntc.data.columns.targets import has_target
from ntc.data.dataset import Dataset, Reading
from ntc.data.held_out import TESTED_IN_TIME, split_rows
from ntc.data.leaks.copies import find_copies
from ntc.data.leaks.overlap import with_copies, without_copies
from ntc.data.leaks.running_numbers import numbering_columns, running_numbers
from ntc.data.leaks.target_leakage import note_giveaways
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import fit_columns, note_gaps
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of

LEAST_ROWS = 8
LEAST_SIGNALS = 4
LEAST_FOR_A_LAW = 4
"""A grammar that names its columns brings its own form, so the rows have less to tell."""
MOST_RESAMPLED_UNITS = 2_000
"""Intervals resample copies together where that is quick: they are narrow by then."""


def usable_cases(reading: Reading, notes: list[str]) -> Reading:
    """Without the cases that have no target or row weight, or that the split column leaves out."""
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
    return reading if usable.all() else reading.take(usable)


def divide(
    reading: Reading, share: float, seed: int, notes: list[str], options: DataOptions | None
) -> Dataset:
    """What is useless to a search is refused or left out, but not for arrays without `options`."""
    _refuse_too_few(reading, share, options)
    given, wanted = options or DataOptions(), _wanted(reading.preparation, options)
    prunes = options is not None and given.avoids_leaks and not (given.inputs or given.tunes)
    reading, copies, numbering = _with_units(reading, given, wanted if prunes else None, notes)
    train, valid, test = split_rows(reading, share, given.folds, given.fold, seed, notes)
    if len(train) == 0:
        raise InputError("too few cases: all of them overlap the held-out ones")
    rows = np.sort(np.append(train, valid))
    is_drawn = reading.parts is None or "test" not in reading.parts
    if copies is not None and reading.cases.groups is not None and is_drawn:
        test = without_copies(test, np.isin(copies[test], copies[rows]), notes)
    if reading.ordered and reading.classes and options and not options.date:
        _check_classes_in_time(reading, rows, test, notes)
    if not given.tunes:
        reading = _fitted(reading, numbering, rows, notes, options)
    note_gaps(reading.preparation, reading.cases, notes)
    dataset = _in_parts(reading, train, valid, test)
    if options:
        note_giveaways(dataset.train, dataset.preparation, notes, wanted)
    return replace(
        dataset, notes=notes, avoids_leaks=given.avoids_leaks, keeps_scaling=bool(given.tunes)
    )


def _refuse_too_few(reading: Reading, share: float, options: DataOptions | None) -> None:
    least = 2 if not options else LEAST_SIGNALS if reading.preparation.signal else LEAST_ROWS
    least = LEAST_FOR_A_LAW if options and options.in_grammar else least
    least = 2 if reading.preparation.direct else least  # Its grammar can forecast without a weight.
    if options and options.folds and reading.parts is None:
        share = TESTED_IN_TIME if reading.ordered else 1 / options.folds
    spare = len(reading.cases) if reading.parts is None else int((reading.parts != "test").sum())
    if (left := spare - round(share * spare)) < least:
        remedy = f". --test 0 trains on all {spare}" if options and spare >= least else ""
        raise InputError(
            f"too few rows: {counted(left, 'case')} would be left to train on, and at least "
            f"{least} are needed{'' if options and options.folds else remedy}"
        )


def _wanted(preparation: Preparation, options: DataOptions | None) -> list[str]:
    """The inputs that the grammar names."""
    return [own.name for own in preparation.inputs if options and options.grammar_names(own.name)]


def _with_units(
    reading: Reading, options: DataOptions, wanted: list[str] | None, notes: list[str]
) -> tuple[Reading, np.ndarray | None, list[int]]:
    """Also the copies, and the columns that may be running numbers, unless all are `wanted`."""
    cases, preparation = reading.cases, reading.preparation
    numbering = [] if wanted is None else numbering_columns(cases, preparation, wanted)
    if cases.groups is not None:
        reading = reading._replace(units=pd.factorize(cases.groups)[0])
    may_copy = options.avoids_leaks and not preparation.forecast
    if (copies := _copies(reading, numbering) if may_copy else None) is None:
        return reading, None, numbering
    if wanted is not None:  # a running number may have been copied with its row
        distinct = cases.take(~pd.Index(copies).duplicated())
        numbering = sorted({*numbering, *numbering_columns(distinct, preparation, wanted)})
    return with_copies(reading, copies, notes), copies, numbering


def _fitted(
    reading: Reading,
    numbering: list[int],
    rows: np.ndarray,
    notes: list[str],
    options: DataOptions | None,
) -> Reading:
    """With the preparation fitted to these rows, and without the columns that it leaves unused."""
    cases, preparation, strict = reading.cases, reading.preparation, options is not None
    wanted = _wanted(preparation, options)
    fitted = _without_running_numbers(reading, numbering, rows, notes)
    if len(fitted.inputs) < len(preparation.inputs):
        cases, preparation = _only_inputs(cases, preparation, fitted), fitted
    fitted = fit_columns(preparation, cases, rows, notes, prune=strict, wanted=wanted)
    if len(fitted.inputs) < len(preparation.inputs):
        cases = _only_inputs(cases, preparation, fitted)
    if cases.covariates is not None and preparation.covariates and fitted.covariates:
        table = _only_inputs(cases.covariates, preparation.covariates, fitted.covariates)
        cases = replace(cases, covariates=table)
    fitted = task_of(fitted, reading.classes).fit(cases, rows, strict)
    return reading._replace(cases=cases, preparation=fitted)


def _in_parts(reading: Reading, train: np.ndarray, valid: np.ndarray, test: np.ndarray) -> Dataset:
    cases, units = reading.cases, reading.units
    rows: list[np.ndarray] | list[slice] = [train, valid, test]
    if reading.is_private:
        cases = reading.take(np.concatenate([train, valid, test])).cases
        ends = np.cumsum([0, len(train), len(valid), len(test)])
        rows = [slice(*own) for own in pairwise(ends)]
    trained, validated, tested = (cases.take(own) for own in rows)
    if units is not None:
        if cases.groups is None and not reading.ordered and 0 < len(test) <= MOST_RESAMPLED_UNITS:
            tested = replace(tested, groups=units[test])
        units = pd.factorize(units[np.append(train, valid)])[0]
    is_given = reading.parts is not None and bool((reading.parts == "valid").any())
    parts = trained, validated, tested
    return Dataset(
        *parts, reading.preparation, reading.ordered, units=units, valid_is_given=is_given
    )


def _check_classes_in_time(
    reading: Reading, rows: np.ndarray, test: np.ndarray, notes: list[str]
) -> None:
    """Classes that were collected one after the other cannot be split in time."""
    codes, labels = pd.factorize(reading.cases.y)
    lost = np.bincount(codes[rows], minlength=len(labels)) == 0
    advice = "If their order does not matter, give --splitting random"
    if lost.any() and (len(labels) - lost.sum() < 2 or lost[codes[test]].mean() > 0.5):
        raise InputError(
            f"{listed(labels[lost])} occurs only in the latest rows, which are held out for the "
            f"test, so a model could not learn it. {advice}"
        )
    if len(np.unique(codes[test])) == 1:
        notes.append(
            f"The latest rows are all `{labels[codes[test[0]]]}`, so the test says nothing about "
            f"another class. {advice}."
        )


def _only_inputs(cases: Cases, preparation: Preparation, fewer: Preparation) -> Cases:
    kept = {column.name for column, _ in fewer.slots}
    slots = enumerate(preparation.slots)
    return cases.keep_positions([at for at, (column, _) in slots if column.name in kept])


def _copies(reading: Reading, numbering: list[int]) -> np.ndarray | None:
    """Rows that differ in nothing but their numbers are copies too."""
    others = [at for at in range(reading.cases.values.shape[1]) if at not in numbering]
    return find_copies(
        reading.cases.keep_positions(others) if numbering and others else reading.cases
    )


def _without_running_numbers(
    reading: Reading, numbering: list[int], rows: np.ndarray, notes: list[str]
) -> Preparation:
    preparation = reading.preparation
    running = running_numbers(reading.cases, preparation, numbering, rows, reading.classes)
    if names := [preparation.inputs[at].name for at in running]:
        notes.append(
            f"Left unused, as running numbers: {listed(names)}. --inputs takes one as a quantity."
        )
    if names := [preparation.inputs[at].name for at in numbering if at not in running]:
        notes.append(
            f"Taken as quantities, though they could be running numbers: {listed(names)}. "
            "--drop leaves one out."
        )
    inputs = tuple(column for at, column in enumerate(preparation.inputs) if at not in running)
    return replace(preparation, inputs=inputs)
