"""Find the cases that repeat each other, and tell copies from rows that agree by chance."""

from dataclasses import replace
from zlib import crc32

import numpy as np
import pandas as pd

from ntc.prepare.cases import Cases

SAMPLE = 5_000
LEAST_SIGNALS = 4
LEAST_MEASURED = 10
LEAST_DISTINCT = 30
"""With fewer distinct rows, a table lists settings, and a model should see each of them."""
AGREEING_SHARE = 0.8
CHANCE_SHARE = 0.05
"""Up to this share of the rows, it matters little whether they repeat by chance."""
COMMON_SHARE = 0.2
_ROUNDED_BITS = 20  # of a float's 52, so that a value survives being saved as text


def fingerprints(cases: Cases, targets: np.ndarray | None = None) -> np.ndarray:
    """64 bits for each case's inputs and `targets`. Runs store them, so they must never change."""
    hashes = []
    for chunk in cases.chunks():
        values = chunk.values.astype(float)
        for at, words in chunk.words.items():
            values[:, at] = np.append(_word_numbers(words), np.nan)[chunk.codes(at)]
        hashes.append(_hashed(values))
    inputs = np.concatenate(hashes) if hashes else np.empty(0, np.uint64)
    return inputs if targets is None else with_values(inputs, targets)


def with_values(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Fingerprints that take in further numbers or labels."""
    if values.dtype.kind != "f":
        codes, labels = pd.factorize(values.ravel())
        values = np.append(_word_numbers(labels), np.nan)[codes].reshape(values.shape)
    return _mixed(hashes) + _hashed(
        values.astype(float).reshape(len(values), int(np.prod(values.shape[1:])))
    )


def _word_numbers(words: np.ndarray) -> list[int]:
    return [crc32(str(word).encode(errors="replace")) for word in words]


def _hashed(values: np.ndarray) -> np.ndarray:
    """A gap adds nothing, so padding leaves a signal's fingerprint as it is."""
    places = np.zeros(values.shape[1:], np.uint64)
    for axis in range(places.ndim):
        places = _mixed(places + np.indices(places.shape, np.uint64)[axis] + 1)
    bits = ((values + 0.0).view(np.uint64) + (1 << _ROUNDED_BITS - 1)) >> _ROUNDED_BITS
    bits = _mixed(bits + places)
    return bits.sum(axis=tuple(range(1, values.ndim)), where=~np.isnan(values))


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = bits * np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> 32
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> 29
    return bits


def find_copies(cases: Cases) -> np.ndarray | None:
    """For each case, a number that its copies share. None where there are no copies.

    Rows that repeat by chance are no copies, since new data will repeat them too.
    """
    assert cases.y is not None
    inputs = fingerprints(cases)
    if np.diff(np.sort(inputs)).all():
        return None
    units = pd.factorize(inputs)[0]
    if cases.values.ndim > 2:
        return units if units.max() + 1 >= LEAST_SIGNALS else None
    whole = pd.factorize(with_values(inputs, cases.y))[0]
    pairs, exact = (np.bincount(each) @ (np.bincount(each) - 1) for each in (units, whole))
    distinct = _distinct(cases, units)
    # Rows of a few codes that agree in all but the target were observed apart.
    is_same = exact >= AGREEING_SHARE * pairs or _is_measured(replace(distinct, y=None))
    if not (is_same and _is_sparse(distinct)):
        units, repeats = whole, len(cases) - 1 - whole.max()
        if repeats <= CHANCE_SHARE * len(cases) or not _is_measured(_distinct(cases, units)):
            return None
    # A row as common as one of all zeros belongs on every side.
    is_common = np.bincount(units)[units] > COMMON_SHARE * len(units)
    units = pd.factorize(np.where(is_common, -1 - np.arange(len(units)), units))[0]
    return units if units.max() + 1 < len(units) else None


def _distinct(cases: Cases, units: np.ndarray) -> Cases:
    return cases.take(np.flatnonzero(~pd.Index(units).duplicated())[:SAMPLE])


def _is_sparse(distinct: Cases) -> bool:
    """Whether most combinations of the columns' values are absent, so new rows will be new."""
    room = 0.0
    for column in distinct.values.T:
        shares = np.unique(column, return_counts=True)[1] / len(column)
        room -= float(np.log(shares @ shares))
    return len(distinct) >= LEAST_DISTINCT and room >= np.log(2 * len(distinct))


def _is_measured(distinct: Cases) -> bool:
    """Whether some column nearly tells the rows apart by itself, as a fine measurement does."""
    inputs, y = list(np.delete(distinct.values, list(distinct.words), axis=1).T), distinct.y
    targets = [] if y is None or y.dtype == object else list(y.reshape(len(y), -1).T)
    for at, column in enumerate(inputs + targets):
        values = np.unique(column[~np.isnan(column)])
        least = LEAST_MEASURED if at < len(inputs) and (values % 1).any() else LEAST_DISTINCT
        if len(values) >= max(least, len(distinct) / 2):
            return True
    return False


def joined_units(groups: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Groups that share a copy become one, unless that leaves too little to divide."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = groups.max() + copies.max() + 2
    links = coo_array((np.ones(len(groups)), (groups, groups.max() + 1 + copies)), (count, count))
    units = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    return units if units.max() >= 3 and 2 * np.bincount(units).max() <= len(units) else groups
