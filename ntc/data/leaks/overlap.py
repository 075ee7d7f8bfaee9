"""Keeps copies of a case, and the cases of a group, out of both training and test at once."""

import numpy as np

from ntc.data.dataset import Dataset, Reading
from ntc.data.leaks.copies import fingerprints, joined_units
from ntc.data.leaks.subjects import crossing_groups
from ntc.diagnostics import InputError, counted, listed

DISTINCT_SHARE = 0.9
"""Where fewer of the training cases are distinct, test cases repeat them by chance."""


def with_copies(reading: Reading, copies: np.ndarray, notes: list[str]) -> Reading:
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


def without_copies(test: np.ndarray, is_copy: np.ndarray, notes: list[str]) -> np.ndarray:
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
