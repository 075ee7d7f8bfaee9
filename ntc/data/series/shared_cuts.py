"""Split series that run side by side at the same dates, so that none learns another's future."""

import numpy as np
import pandas as pd

from ntc.data.held_out import VALID_SHARE
from ntc.data.series.reading import Panel
from ntc.prepare.preparation import Preparation

MOST = 2 / 3
"""Of the series."""
TOGETHER = 0.02
"""Series end together within this share of their usual span."""


def with_shared_cuts(panel: Panel, preparation: Preparation, share: float) -> Panel | None:
    """Marks each row's part. None where a split column or unrelated spans split each by itself."""
    assert preparation.forecast is not None
    given = [series.parts for series in panel.series if series.parts is not None]
    has_test_file = len(panel.tables) > 1
    if given and (not has_test_file or any("valid" in parts for parts in given)):
        return None
    targets = [at for at, own in enumerate(preparation.inputs) if own.name in preparation.targets]
    times = [as_numbers(series.clock.instants) for series in panel.series]
    parts = [own.astype("U5") for own in given] or [np.full(len(own), "train") for own in times]
    known = [~np.isnan(series.values[:, targets]).all(axis=1) for series in panel.series]

    def training_times() -> list[np.ndarray]:
        each = zip(times, parts, known, strict=True)
        return [own[(part == "train") & has_target] for own, part, has_target in each]

    def hold_out(name: str, among: list[np.ndarray], share: float) -> bool:
        dates, counts = np.unique(np.concatenate(among), return_counts=True)
        if len(dates) < 2:
            return False
        first = dates[1 + np.abs(np.cumsum(counts)[:-1] / counts.sum() - (1 - share)).argmin()]
        for own, part in zip(times, parts, strict=True):
            part[(own >= first) & (part == "train")] = name
        return bool(np.mean([own[0] < first for own in among if len(own)]) > 0.5)

    if not _end_together(training_times()):
        return None
    if share and not given and not hold_out("test", training_times(), share):
        return None
    first = 0 if preparation.forecast.direct else max(preparation.forecast.lags)
    origins = [own[first:] for own in training_times()]
    if not hold_out("valid", origins, VALID_SHARE):
        return None
    marked = [series._replace(parts=own) for series, own in zip(panel.series, parts, strict=True)]
    return panel._replace(series=marked)


def as_numbers(times: pd.Index) -> np.ndarray:
    return times.as_unit("us").asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()


def _end_together(times: list[np.ndarray]) -> bool:
    if not (spans := [(own[0], own[-1]) for own in times if len(own)]):
        return False
    starts, ends = np.array(spans, dtype=float).T
    is_near = np.abs(ends - np.median(ends)) <= TOGETHER * np.median(ends - starts)
    return bool(is_near.mean() >= MOST)
