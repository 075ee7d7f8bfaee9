"""Divide the usable cases into training, validation and test, and fit the preparation."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ntc.data.columns.targets import has_target
from ntc.data.dataset import Dataset, Reading
from ntc.data.leaks.copies import find_copies, fingerprints, joined_units
from ntc.data.leaks.running_numbers import numbering_columns, running_numbers
from ntc.data.leaks.subjects import crossing_groups
from ntc.data.leaks.target_leakage import note_giveaways
from ntc.data.options import ColumnOptions
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import fit_columns, note_gaps
from ntc.prepare.preparation import Preparation
from ntc.prepare.prepared import group_strata, rarest_labels
from ntc.tasks.lookup import task_of

VALID_SHARE = 0.2
LEAST_ROWS = 8
LEAST_SIGNALS = 4
LEAST_FOR_A_LAW = 4
"""A grammar that names its columns brings its own form, so the rows have less to tell."""
MOST_RESAMPLED_UNITS = 2_000
"""Intervals resample copies together where that is quick: they are narrow by then."""
DISTINCT_SHARE = 0.9
"""Where fewer of the training cases are distinct, test cases repeat them by chance."""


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
    reading: Reading, share: float, seed: int, notes: list[str], options: ColumnOptions | None
) -> Dataset:
    """What is useless to a search is refused or left out, but not for arrays without `options`."""
    strict, is_safe = options is not None, options is None or options.avoids_leaks
    cases, preparation = reading.cases, reading.preparation
    least = 2 if not strict else LEAST_SIGNALS if preparation.signal else LEAST_ROWS
    least = LEAST_FOR_A_LAW if options and options.in_grammar else least
    least = 2 if preparation.direct else least  # Its grammar can forecast without a weight.
    spare = len(cases) if reading.parts is None else int((reading.parts != "test").sum())
    if (spare := spare - round(share * spare)) < least:
        raise InputError(
            f"too few rows: {counted(spare, 'case')} would be left to train on, and at least "
            f"{least} are needed"
        )
    prunes = options is not None and is_safe and not options.inputs
    wanted = [own.name for own in preparation.inputs if options and options.grammar_names(own.name)]
    numbering = numbering_columns(cases, preparation, wanted) if prunes else []
    if cases.groups is not None:
        reading = reading._replace(units=pd.factorize(cases.groups)[0])
    copies = _copies(reading, numbering) if is_safe and not preparation.forecast else None
    if copies is not None:
        reading = _with_copies(reading, copies, notes)
        if prunes:  # a running number may have been copied with its row
            distinct = cases.take(~pd.Index(copies).duplicated())
            numbering = sorted({*numbering, *numbering_columns(distinct, preparation, wanted)})
    train, valid, test = _split(reading, share, seed, notes)
    if len(train) == 0:
        raise InputError("too few cases: all of them overlap the held-out ones")
    rows = np.sort(np.append(train, valid))
    is_drawn = reading.parts is None or "test" not in reading.parts
    if copies is not None and cases.groups is not None and is_drawn:
        test = _without_copies(test, np.isin(copies[test], copies[rows]), notes)
    if reading.ordered and reading.classes and options and not options.date:
        _check_classes_in_time(reading, rows, test, notes)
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
    note_gaps(fitted, cases, notes)
    training, tested, units = cases.take(train), cases.take(test), reading.units
    if strict:
        note_giveaways(training, fitted, notes)
    if units is not None:
        if cases.groups is None and not reading.ordered and 0 < len(test) <= MOST_RESAMPLED_UNITS:
            tested = replace(tested, groups=units[test])
        units = pd.factorize(units[np.append(train, valid)])[0]
    is_given = reading.parts is not None and bool((reading.parts == "valid").any())
    parts = training, cases.take(valid), tested
    dataset = Dataset(*parts, fitted, reading.ordered, notes)
    return replace(dataset, units=units, valid_is_given=is_given, avoids_leaks=is_safe)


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


def _with_copies(reading: Reading, copies: np.ndarray, notes: list[str]) -> Reading:
    units = copies if reading.units is None else joined_units(reading.units, copies)
    repeats = f"{counted(len(copies) - int(copies.max()) - 1, 'case')} with the inputs of another"
    if reading.parts is not None and len(crossing := crossing_groups(reading.parts, copies)):
        notes.append(
            f"The split column has copies of {counted(len(crossing), 'case')} on more than one "
            "side, which flatters the scores."
        )
    elif len(crossing_groups(units.astype(str), copies) if units is reading.units else ()):
        notes.append(f"Found {repeats}, spread over many groups. Each group stays whole.")
    else:
        notes.append(
            f"Found {repeats}. Copies stay on one side of every split; "
            "--splitting random undoes that."
        )
    return reading._replace(units=units)


def _without_copies(test: np.ndarray, is_copy: np.ndarray, notes: list[str]) -> np.ndarray:
    """Where copies link too many groups to be kept on one side, the test does without them."""
    if not is_copy.any():
        return test
    if is_copy.all():
        raise InputError(
            "every case of the groups held out for the test has the inputs of a training case: "
            "remove the copies, or give --splitting random if such repeats are to be expected"
        )
    notes.append(
        f"Left {counted(int(is_copy.sum()), 'case')} out of the test, as copies of training cases."
    )
    return test[~is_copy]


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


def _split(
    reading: Reading, share: float, seed: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of each part. `share` is held out for the test unless the data names test rows."""
    random = np.random.default_rng([seed, 0x5EED])
    parts = reading.parts if reading.parts is not None else np.full(len(reading.cases), "train")
    groups = None if reading.parts is None else reading.cases.groups
    if groups is not None and len(crossing := crossing_groups(parts, groups)):
        raise InputError(
            f"the split column puts the group {listed(crossing, 3)} on more than one side: "
            "correct the column, or leave out --split"
        )
    train, valid, test = (np.flatnonzero(parts == name) for name in ("train", "valid", "test"))
    if len(train) == 0:
        raise InputError("the split column has no `train` rows")
    if share and len(test) == 0:
        train, test = _hold_out(reading, train, share, random, notes)
    if len(valid) == 0:
        train, valid = _hold_out(reading, train, VALID_SHARE, random, notes)
    return train, valid, test


def _hold_out(
    reading: Reading, rows: np.ndarray, share: float, random: np.random.Generator, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """`rows` in two: those that are kept, and about `share` of them that are held out."""
    cases, starts = reading.cases, reading.starts
    units = np.arange(len(rows)) if reading.units is None else pd.factorize(reading.units[rows])[0]
    if cases.groups is None and units.max() == 0:  # copies of one case are all that is left
        units = np.arange(len(rows))
    cut = len(rows) - min(max(1, round(share * len(rows))), len(rows) - 1)
    if cases.groups is not None and units.max() == 0:
        if starts is None or (np.diff(starts[rows]) < 0).any():
            raise InputError(
                "--group leaves too few groups: training, validation and test need one each"
            )
        note = (
            "With one record to divide, its later cases are held out: "
            "their score says nothing about other records."
        )
        notes += [note] if note not in notes else []
        return rows[:cut][starts[rows[:cut]] + 1 <= starts[rows[cut]] + 1e-9], rows[cut:]
    if reading.ordered and cases.groups is None:
        held = units > units[:cut].max()  # a later copy goes with the first
        held = held if held.any() else np.arange(len(rows)) >= cut
        return rows[~held], rows[held]
    if reading.ordered:
        last_kept = np.abs(np.cumsum(np.bincount(units))[:-1] - cut).argmin()
        kept, later = rows[units <= last_kept], rows[units > last_kept]
        note = "The groups that begin last are held out, and earlier ones overlap them in time."
        notes += [note] if kept[-1] > later[0] and note not in notes else []
        return kept, later
    strata = np.zeros(len(rows), dtype=int)
    if reading.classes and cases.y is not None:
        strata = pd.factorize(cases.y[rows])[0]
    elif reading.preparation.multi_label and cases.y is not None:
        strata = rarest_labels(cases.y[rows])
    held = _draw(units, strata, share, random)
    if not held.any():
        held = _draw(units, np.zeros_like(strata), max(share, 1 / (units.max() + 1)), random, 1)
    return rows[~held], rows[held]


def _draw(
    units: np.ndarray, strata: np.ndarray, share: float, random: np.random.Generator, least: int = 0
) -> np.ndarray:
    """Which rows to hold out: whole units (groups, or single rows), `share` of each stratum."""
    sizes, unit_strata = np.bincount(units), group_strata(units, strata)
    held = np.zeros(len(sizes), dtype=bool)
    owed = 0.0
    for stratum in np.unique(unit_strata):
        members = random.permutation(np.flatnonzero(unit_strata == stratum))
        totals = np.append(0, np.cumsum(sizes[members]))
        owed += share * totals[-1]
        count = max(int(np.abs(totals[:-1] - owed).argmin()), least, int(len(members) >= 4))
        held[members[:count]] = True
        owed -= totals[count]
    return held[units]


def refuse_overlap(dataset: Dataset, notes: list[str]) -> None:
    train, valid, test = dataset.train, dataset.valid, dataset.test
    if train.groups is not None and valid.groups is not None and test.groups is not None:
        shared = set(test.groups) & {*train.groups, *valid.groups}
        if shared and (subject := dataset.preparation.reading.get("subject")):
            notes.append(
                f"The test data shares {counted(len(shared), 'value')} of `{subject}` with the "
                "training data, so its scores say little about new subjects."
            )
        elif shared:
            raise InputError(f"--test: the group {listed(sorted(shared), 3)} is in training too")
    *fitted, tested = (fingerprints(part, part.y) for part in (train, valid, test))
    seen = np.unique(np.concatenate(fitted))
    if len(seen) < DISTINCT_SHARE * (len(train) + len(valid)):
        return
    repeated = int(np.isin(tested, seen).sum())
    if 2 * repeated > len(test):
        raise InputError(
            f"--test: {repeated:,} of the {len(test):,} test cases are training cases too, so the "
            "score would flatter the model: give other cases, or a share such as --test 0.25"
        )
    if repeated:
        notes.append(f"The test data repeats {counted(repeated, 'case')} of the training data.")
