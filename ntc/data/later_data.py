"""Compare test data, or data to predict for, with the training data."""

import numpy as np

from ntc.data.dataset import Dataset
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation

DISTINCT_SHARE = 0.9
"""Where fewer of the training cases are distinct, test cases repeat them by chance."""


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


def note_unseen(cases: Cases, preparation: Preparation, notes: list[str]) -> None:
    given = cases.y.tolist() if preparation.labels and cases.y is not None else []
    if unseen := sorted(set(given) - {None, *preparation.labels}, key=str):
        notes.append(f"Labels that training did not see count as errors: {listed(unseen)}.")
    for at, words in cases.words.items():
        column, lag = preparation.slots[at]
        codes = cases.values[:, at]
        seen = set(words[np.unique(codes[~np.isnan(codes)]).astype(int)])
        if not lag and (new := sorted(seen - set(column.categories))):
            notes.append(
                f"`{column.name}` has categories that training did not see: {listed(new)}."
            )
