"""Divide cases into training, validation and test."""

import numpy as np
import pandas as pd

from ntc.data.options import DataOptions
from ntc.data.reading import Reading
from ntc.data.tables.table import Table
from ntc.diagnostics import InputError, listed
from ntc.prepare.prepared import group_strata

TEST_SHARE = 0.25
VALID_SHARE = 0.2
PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "val", "validation", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
    "": "",
}


def is_split_column(table: Table, name: str) -> bool:
    return all(word.lower() in PARTS for word in table.coded(name)[0])


def read_parts(table: Table, options: DataOptions) -> np.ndarray | None:
    """Each row's part, with "" for a row that is in none."""
    if options.split is None:
        return None
    name = table.find(options.split, "split")
    words, codes = table.coded(name)
    for code, word in enumerate(words):
        if word.lower() not in PARTS:
            place = table.where(int((codes == code).argmax()), name)
            raise InputError(f"{place}: a split column holds train, valid or test, not `{word}`")
    return np.array([*(PARTS[word.lower()] for word in words), ""], dtype="U5")[codes]


def read_groups(table: Table, options: DataOptions) -> np.ndarray | None:
    if options.group is None:
        return None
    groups = table.words(name := table.find(options.group, "group"))
    if (gaps := groups == "").any():
        raise InputError(f"{table.where(int(gaps.argmax()), name)}: the group is missing")
    return groups


def held_share(options: DataOptions) -> float | None:
    """The share of cases to hold out for the test, or None where --test names a file."""
    if options.test is None:
        return TEST_SHARE
    try:
        share = float(options.test.removesuffix("%")) / (100 if "%" in options.test else 1)
    except ValueError:
        return None
    if not 0 <= share < 1:
        raise InputError(f"--test takes a file, or a share from 0 to below 1, not {options.test}")
    return share


def split(
    reading: Reading, share: float, seed: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of each part. `share` is held out for the test unless the data names test rows."""
    random = np.random.default_rng([seed, 0x5EED])
    parts = reading.parts if reading.parts is not None else np.full(len(reading.cases), "train")
    _check_groups(reading.cases.groups, parts)
    train, valid, test = (np.flatnonzero(parts == name) for name in ("train", "valid", "test"))
    if len(train) == 0:
        raise InputError("the split column has no `train` rows")
    if share and len(test) == 0:
        train, test = _hold_out(reading, train, share, random, notes)
    if len(valid) == 0:
        train, valid = _hold_out(reading, train, VALID_SHARE, random, notes)
    return train, valid, test


def _check_groups(groups: np.ndarray | None, parts: np.ndarray) -> None:
    if groups is not None:
        sides = pd.Series(parts).groupby(groups).nunique()
        if len(crossing := sides.index[sides > 1]):
            raise InputError(
                f"the split column puts the group {listed(crossing, 3)} on more than one side: "
                "correct the column, or leave out --split"
            )


def _hold_out(
    reading: Reading, rows: np.ndarray, share: float, random: np.random.Generator, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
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
        return _latest_groups(rows, units, cut, notes)
    strata = np.zeros(len(rows), dtype=int)
    if reading.classes and cases.y is not None:
        strata = pd.factorize(cases.y[rows])[0]
    held = _draw(units, strata, share, random)
    if not held.any():
        held = _draw(units, np.zeros_like(strata), max(share, 1 / (units.max() + 1)), random, 1)
    return rows[~held], rows[held]


def _latest_groups(
    rows: np.ndarray, units: np.ndarray, cut: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """`units` are numbered as they first appear, and about `cut` rows are kept."""
    last_kept = np.abs(np.cumsum(np.bincount(units))[:-1] - cut).argmin()
    kept, held = rows[units <= last_kept], rows[units > last_kept]
    note = "The groups that begin last are held out, and earlier ones overlap them in time."
    notes += [note] if kept[-1] > held[0] and note not in notes else []
    return kept, held


def _draw(
    units: np.ndarray, strata: np.ndarray, share: float, random: np.random.Generator, least: int = 0
) -> np.ndarray:
    """Whole units, about `share` of each stratum."""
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
