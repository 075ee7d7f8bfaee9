"""Divide the usable cases into training, validation and test, and fit the preparation."""

import numpy as np
import pandas as pd

from ntc.data.columns.targets import has_target
from ntc.data.dataset import Dataset, Reading
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import Cases
from ntc.prepare.fitting import fit_columns, note_gaps
from ntc.prepare.prepared import group_strata
from ntc.tasks.lookup import task_of

VALID_SHARE = 0.2
LEAST_ROWS = 8
LEAST_SIGNALS = 4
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


def divide(reading: Reading, share: float, seed: int, notes: list[str], *, strict: bool) -> Dataset:
    """With `strict`, what is useless to a search is refused or left out."""
    cases, preparation = reading.cases, reading.preparation
    least = 2 if not strict else LEAST_SIGNALS if preparation.signal else LEAST_ROWS
    spare = len(cases) if reading.parts is None else int((reading.parts != "test").sum())
    if (spare := spare - round(share * spare)) < least:
        raise InputError(
            f"too few rows: {counted(spare, 'case')} would be left to train on, and at least "
            f"{least} are needed"
        )
    train, valid, test = _split(reading, share, seed, notes)
    if len(train) == 0:
        raise InputError("too few cases: all of them overlap the held-out ones")
    rows = np.union1d(train, valid)
    fitted = fit_columns(preparation, cases, rows, notes, prune=strict)
    if len(fitted.inputs) < len(preparation.inputs):
        kept = {column.name for column in fitted.inputs}
        slots = enumerate(preparation.slots)
        cases = cases.keep_positions([at for at, (column, _) in slots if column.name in kept])
    fitted = task_of(fitted, reading.classes).fit(cases, rows, strict)
    note_gaps(fitted, cases, notes)
    parts = cases.take(train), cases.take(valid), cases.take(test)
    return Dataset(*parts, fitted, reading.ordered, notes)


def _split(
    reading: Reading, share: float, seed: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of each part. `share` is held out for the test unless the data names test rows."""
    random = np.random.default_rng([seed, 0x5EED])
    parts = reading.parts if reading.parts is not None else np.full(len(reading.cases), "train")
    if (groups := reading.cases.groups) is not None:
        sides = pd.Series(parts).groupby(groups).nunique()
        if len(crossing := sides.index[sides > 1]):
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
    units = np.arange(len(rows)) if cases.groups is None else pd.factorize(cases.groups[rows])[0]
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
        return rows[:cut], rows[cut:]
    if reading.ordered:
        last_kept = np.abs(np.cumsum(np.bincount(units))[:-1] - cut).argmin()
        kept, later = rows[units <= last_kept], rows[units > last_kept]
        note = "The groups that begin last are held out, and earlier ones overlap them in time."
        notes += [note] if kept[-1] > later[0] and note not in notes else []
        return kept, later
    strata = np.zeros(len(rows), dtype=int)
    if reading.classes and cases.y is not None:
        strata = pd.factorize(cases.y[rows])[0]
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
        if shared:
            raise InputError(f"--test: the group {listed(sorted(shared), 3)} is in training too")
    seen = {*_fingerprints(train), *_fingerprints(valid)}
    if len(seen) < DISTINCT_SHARE * (len(train) + len(valid)):
        return
    repeated = sum(each in seen for each in _fingerprints(test))
    if 2 * repeated > len(test):
        raise InputError(
            f"--test: {repeated:,} of the {len(test):,} test cases are training cases too, so the "
            "score would flatter the model: give other cases, or a share such as --test 0.25"
        )
    if repeated:
        notes.append(f"The test data repeats {counted(repeated, 'case')} of the training data.")


def _fingerprints(cases: Cases) -> list[int]:
    """Of the numbers and the targets, as each file codes its words in its own way."""
    numbers = np.delete(cases.values, list(cases.words), axis=1)
    targets = map(str, np.asarray(cases.y).tolist())
    return [hash((row.tobytes(), y)) for row, y in zip(numbers, targets, strict=True)]
