"""Which rows are held out: for the test, for validation, and in each of several folds."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from ntc.data.dataset import Reading
from ntc.data.leaks.subjects import crossing_groups
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.prepared import group_strata, rarest_labels

VALID_SHARE = 0.2
TESTED_IN_TIME = 0.5
"""Folds in time share out this much of the end, so that even the first has much to train on."""


def split_rows(
    reading: Reading, share: float, folds: int | None, fold: int | None, seed: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those to train, validate and test on. The test is a `fold`, or the data's, or a `share`."""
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
    if folds and not reading.preparation.forecast:
        every = list(_folds(reading, folds, random, notes))  # so that a bad one is refused at once
        train, test = every[fold - 1] if fold else (train, test)
    elif share and len(test) == 0:
        train, test = _hold_out(reading, train, share, random, notes)
    if len(valid) == 0:
        train, valid = _hold_out(reading, train, VALID_SHARE, random, notes)
    return train, valid, test


def _folds(
    reading: Reading, count: int, random: np.random.Generator, notes: list[str]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each fold's rows to fit and to test. No row is tested twice."""
    rows = np.arange(len(reading.cases))
    units = rows if reading.units is None else pd.factorize(reading.units)[0]
    sizes, is_grouped = np.bincount(units), reading.cases.groups is not None
    if reading.ordered or (len(sizes) == 1 and reading.starts is not None):
        cuts = [_hold_out(reading, rows, share, random, notes) for share in _shares_in_time(count)]
        for (kept, later), (_, tested_next) in pairwise([*cuts, (rows, rows[:0])]):
            if not len(tested := np.setdiff1d(later, tested_next)):
                raise _too_many_in_time(count)
            yield kept, tested
        return
    if len(sizes) < count or len(sizes) * (count - 1) // count < 2:
        available = counted(len(sizes), "group" if is_grouped else "case")
        raise InputError(
            f"--folds {count} is too many for {available}: "
            "each fold needs one to test on, and two others for training and validation"
        )
    # Taking turns in this order evens out both the classes and the sizes of the folds.
    strata = group_strata(units, _strata(reading, rows))
    turns = np.argsort(np.lexsort((random.permutation(len(sizes)), -sizes, strata)))[units] % count
    yield from ((rows[turns != fold], rows[turns == fold]) for fold in range(count))


def forecast_fold(cut: Callable[[float], Reading], count: int, fold: int) -> Reading:
    """`cut` holds out a share of the series' ends. A fold's test stops where the next begins."""
    shares = _shares_in_time(count)
    reading = cut(shares[fold - 1])
    if fold < count:
        following = cut(shares[fold])
        tested_next = _origins(following)[following.parts == "test"]
        origins = _origins(reading)
        is_later = pd.Series(origins.isin(tested_next)).groupby(origins.codes[0]).cummax()
        reading = reading.take(~is_later.to_numpy())
    if reading.parts is None or "test" not in reading.parts:
        raise _too_many_in_time(count)
    return reading


def _origins(reading: Reading) -> pd.MultiIndex:
    cases = reading.cases
    series = np.zeros(len(cases)) if cases.series is None else cases.series
    return pd.MultiIndex.from_arrays([series, cases.ids])


def _shares_in_time(count: int) -> list[float]:
    """For each fold, how much of the end it does not train on."""
    return [TESTED_IN_TIME * (count - fold) / count for fold in range(count)]


def _too_many_in_time(count: int) -> InputError:
    return InputError(
        f"--folds {count} is too many: in time order the folds share the later half of the data, "
        "and one of them would have nothing to test on"
    )


def _strata(reading: Reading, rows: np.ndarray) -> np.ndarray:
    if reading.classes and reading.cases.y is not None:
        return pd.factorize(reading.cases.y[rows])[0]
    if reading.preparation.multi_label and reading.cases.y is not None:
        return rarest_labels(reading.cases.y[rows])
    return np.zeros(len(rows), dtype=int)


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
    strata = _strata(reading, rows)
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
