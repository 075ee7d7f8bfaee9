"""Score a finished model, as it is exported, beside the baselines."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NotRequired, TypedDict

import numpy as np

from ntc.prepare.cases import Cases
from ntc.prepare.preparation import ClassLabel
from ntc.tasks.class_scores import ClassScore, Z, class_scores
from ntc.tasks.metrics import METRICS, Metrics
from ntc.tasks.task import Task

CONFIDENCE = 0.95
RESAMPLES = 500
RESAMPLED_VALUES = 20_000_000
LEAST_RESAMPLES = 100
FIXED_CASES = 2000
"""Scoring one class or target costs as much as so many more cases would."""
SUBGROUP_RESAMPLES = 2000
"""For all subgroups together."""


class Bands(TypedDict, total=False):
    level: float
    half_widths: list[list[float | None]]
    coverage: float | None
    checked: int


class PartScore(TypedDict):
    """Of a subgroup or a fold."""

    cases: int
    test: Metrics
    intervals: dict[str, list[float]]


class Assessment(TypedDict):
    cases: int
    test: Metrics
    baselines: dict[str, Metrics]
    intervals: dict[str, list[float]]
    """Bootstrap intervals of the main metrics, at `CONFIDENCE`."""
    steps: dict[str, list[float | None]]
    """For a horizon: the RMSE at each step, of `model` and of each baseline."""
    targets: dict[str, Metrics]
    """With several targets, the metrics of each."""
    positive: ClassLabel | None
    """Of two classes, the one that sensitivity is about."""
    confusion: list[list[int]]
    """Counts by actual label, then by predicted label."""
    bands: Bands
    """Of prediction intervals: `level`, `half_widths` by step and target, and their `coverage`."""
    classes: NotRequired[dict[str, ClassScore]]
    subgroups: NotRequired[dict[str, PartScore]]


def unassessed() -> Assessment:
    return Assessment(
        cases=0,
        test={},
        baselines={},
        intervals={},
        steps={},
        targets={},
        positive=None,
        confusion=[],
        bands={},
    )


def assess(
    task: Task,
    predicted: np.ndarray,
    cases: Cases,
    fitted: Sequence[Cases] = (),
    ordered: bool = False,
) -> Assessment:
    """Empty where the cases have no targets. The baselines learn from the `fitted` cases."""
    if cases.y is None:
        return unassessed()
    if cases.time_ranks is not None:
        order, ordered = np.argsort(cases.time_ranks), True
        cases, predicted = cases.take(order), predicted[order]
    scored = scored_rows(cases, task.preparation.horizon)
    cases, predicted = cases.take(scored), predicted[scored]
    return assess_beside(task, predicted, task.baselines(fitted, cases), cases, ordered)


def assess_beside(
    task: Task, predicted: np.ndarray, others: dict[str, np.ndarray], cases: Cases, ordered: bool
) -> Assessment:
    """Of cases that are all to be scored, given the baselines' predictions too."""
    score = partial(task.scorer(cases), predicted)
    ordered = ordered or bool(task.preparation.forecast)
    block = max(task.preparation.horizon, round(len(cases) ** (1 / 3))) if ordered else 1
    plain = task.for_baselines().scorer(cases)
    details: Any = task.details(cases, {"model": predicted, **others})
    if task.preparation.classifies:
        units = np.arange(len(cases)) // block if cases.groups is None else cases.groups
        details["classes"] = class_scores(task, predicted, cases, units)
    if cases.subgroups is not None:
        details["subgroups"] = _by_subgroup(task, predicted, cases, ordered)
    return {
        **unassessed(),
        "cases": len(cases),
        "test": score(slice(None)),
        "baselines": {name: plain(own, slice(None)) for name, own in others.items()},
        "intervals": _bootstrap(
            score, cases, block, (len(cases) + FIXED_CASES) * predicted[:1].size
        ),
        **details,
    }


def _by_subgroup(
    task: Task, predicted: np.ndarray, cases: Cases, ordered: bool
) -> dict[str, PartScore]:
    """A subgroup that is one group, such as a patient, is resampled in blocks of its cases."""
    import pandas as pd

    members = pd.Series(0, range(len(cases))).groupby(cases.subgroups).indices
    found = {}
    for name in sorted(members, key=_natural_order):
        own, is_serial = cases.take(rows := members[name]), ordered
        if own.groups is not None and len(set(own.groups)) == 1:
            own, is_serial = replace(own, groups=None), True
        block = max(task.preparation.horizon, round(len(own) ** (1 / 3))) if is_serial else 1
        score = partial(task.scorer(own), predicted[rows])
        size = max(predicted.size, len(members) * RESAMPLED_VALUES // SUBGROUP_RESAMPLES)
        intervals = _bootstrap(score, own, block, size)
        found[str(name)] = PartScore(cases=len(own), test=score(slice(None)), intervals=intervals)
    return found


def _natural_order(name: Any) -> list[Any]:
    """With numbers by their value."""
    pieces = re.split(r"((?:^-)?\d+(?:\.\d+)?)", name)
    return [float(each) if at % 2 else each for at, each in enumerate(pieces)]


def scored_rows(cases: Cases, horizon: int) -> np.ndarray | slice:
    """Those with a target. Origins stop where the horizon meets the end, so steps count alike."""
    import pandas as pd  # opening a run needs this module's types, and no pandas

    known = ~pd.isna(cases.y).reshape(len(cases), horizon, -1).all(axis=2)
    scored = known.any(axis=1) & (True if cases.row_weights is None else cases.row_weights > 0)
    if horizon > 1:
        series = np.zeros(len(cases)) if cases.series is None else cases.series
        has_room = pd.Series(known[::-1, -1]).groupby(series[::-1])
        scored &= (has_room.cummax() | ~has_room.transform("any")).to_numpy()[::-1]
    return slice(None) if scored.all() else scored


def _bootstrap(
    score: Callable[[np.ndarray], Metrics], cases: Cases, block: int, size: int
) -> dict[str, list[float]]:
    """Whole groups are resampled, and a series in blocks, as their errors go together."""
    import pandas as pd

    count, random = len(cases), np.random.default_rng(0)
    members = (
        None
        if cases.groups is None
        else list(pd.Series(0, range(count)).groupby(cases.groups).indices.values())
    )
    if (units := count // block if members is None else len(members)) < 5:
        return {}

    def resample() -> np.ndarray:
        if members is not None:
            return np.concatenate([members[at] for at in random.choice(len(members), len(members))])
        starts = random.integers(count, size=-(-count // block))
        return (starts[:, None] + np.arange(block)).ravel()[:count] % count

    rounds = int(np.clip(RESAMPLED_VALUES // size, LEAST_RESAMPLES, RESAMPLES))
    scores = [score(resample()) for _ in range(rounds)]
    ends = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    intervals = {}
    for name in (name for name, metric in METRICS.items() if metric.bootstrapped):
        values = [value for metrics in scores if (value := metrics.get(name)) is not None]
        if 2 * len(values) > rounds:
            intervals[name] = np.quantile(values, ends).tolist()
            if METRICS[name].rises and min(values) == 1:  # no resample can show a mistake
                intervals[name][0] = units / (units + Z**2)
    return intervals
