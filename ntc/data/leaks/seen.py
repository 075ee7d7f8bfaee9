"""What a run keeps of the cases that it was fitted on, to know them again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.dataset import Dataset
from ntc.data.leaks.copies import CHANCE_SHARE, find_copies, fingerprints, with_values
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


def remember(dataset: Dataset, absent: Sequence[int] = ()) -> dict[str, np.ndarray]:
    """The fields of `Seen`, in six bytes for each case, as if the inputs at `absent` were gaps."""
    preparation = dataset.preparation
    train, valid, test = (_blanked(part, absent) for part in (*dataset.fitted, dataset.test))
    parts = [part for part in (train, valid) if len(part)]
    fitted = np.concatenate([_keys(part, preparation) for part in parts])
    repeats = np.count_nonzero(np.diff(np.sort(fitted)) == 0)
    by_chance = repeats > CHANCE_SHARE * len(fitted) and (
        bool(preparation.forecast) or find_copies(train) is None
    )
    if by_chance and preparation.forecast:
        fitted = np.concatenate([_keys(part, preparation, timed=True) for part in parts])
    tested = _keys(test, preparation) if by_chance and len(test) else fitted[:0]
    return {"fitted": _packed(fitted), "tested": _packed(tested), "by_chance": np.array(by_chance)}


class Seen(NamedTuple):
    fitted: np.ndarray
    """Sorted fingerprints, from which no value can be read back."""
    tested: np.ndarray
    """Those of the test cases, where rows repeat by chance."""
    by_chance: np.ndarray

    @classmethod
    def checked(cls, arrays: dict[str, np.ndarray]) -> "Seen":
        seen = cls(**arrays)
        if seen.by_chance.shape or any((a.dtype, a.shape[1:]) != ("<u2", (3,)) for a in seen[:2]):
            raise TypeError("it holds no fingerprints")
        return seen

    def with_later(self, later: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Those fields, for a model that was fitted on these cases first."""
        fitted = _packed(np.append(_unpacked(self.fitted), _unpacked(later["fitted"])))
        return later | {
            "fitted": fitted,
            "by_chance": np.array(self.by_chance | later["by_chance"]),
        }

    def among(self, cases: Cases, preparation: Preparation) -> np.ndarray | None:
        """Whether each case was fitted on. None where the values cannot tell."""
        timed = bool(self.by_chance and preparation.forecast)
        keys, fitted = _keys(cases, preparation, timed), _unpacked(self.fitted)
        times = np.searchsorted(fitted, keys, "right") - np.searchsorted(fitted, keys)
        if timed or not self.by_chance or not times.any():
            return times > 0
        whole = np.sort(np.append(fitted, _unpacked(self.tested)))
        if not any(np.array_equal(np.sort(keys), own) for own in (whole, fitted)):
            return None
        return pd.Series(keys).groupby(keys).cumcount().to_numpy() < times


def _blanked(cases: Cases, absent: Sequence[int]) -> Cases:
    if not absent:
        return cases
    is_absent = np.isin(np.arange(cases.values.shape[1]), absent)
    return replace(cases, values=np.where(is_absent, np.nan, cases.values))


def _keys(cases: Cases, preparation: Preparation, timed: bool = False) -> np.ndarray:
    """A forecast is known by its first step, since training hides steps that lie in the test."""
    assert cases.y is not None
    y = cases.y if preparation.labels else cases.y.reshape(len(cases), -1)[:, : preparation.outputs]
    keys = fingerprints(cases, y)
    return (with_values(keys, cases.ids.astype(str)) if timed else keys) >> 16


def _packed(keys: np.ndarray) -> np.ndarray:
    return np.sort(keys).astype("<u8").view("<u2").reshape(-1, 4)[:, :3].copy()


def _unpacked(packed: np.ndarray) -> np.ndarray:
    return np.pad(packed, ((0, 0), (0, 1))).view("<u8")[:, 0]
