"""Score a finished model, as it is exported, beside the baselines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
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
WEIGHED = 2_000_000
"""So many row weights are held at once."""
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
    ordered = ordered or bool(task.preparation.forecast)
    block, plain = _block(task, cases, ordered), task.for_baselines()
    details: Any = task.details(cases, {"model": predicted, **others})
    if task.preparation.classifies:
        units = np.arange(len(cases)) // block if cases.groups is None else cases.groups
        details["classes"] = class_scores(task, predicted, cases, units)
    if cases.subgroups is not None:
        details["subgroups"] = _by_subgroup(task, predicted, cases, ordered)
    return {
        **unassessed(),
        "cases": len(cases),
        "test": task.score(cases, predicted),
        "baselines": {name: plain.score(cases, own) for name, own in others.items()},
        "intervals": _bootstrap(task, predicted, cases, block, _rounds(predicted.size)),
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
        block, rounds = _block(task, own, is_serial), _rounds(predicted.size, len(members))
        intervals = _bootstrap(task, predicted[rows], own, block, rounds)
        test = task.score(own, predicted[rows])
        found[str(name)] = PartScore(cases=len(own), test=test, intervals=intervals)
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


def _block(task: Task, cases: Cases, is_serial: bool) -> int:
    return max(task.preparation.horizon, round(len(cases) ** (1 / 3))) if is_serial else 1


def _rounds(values: int, subgroups: int = 1) -> int:
    """How often so many predicted values are resampled."""
    affordable = min(RESAMPLED_VALUES // max(values, 1), SUBGROUP_RESAMPLES // subgroups)
    return int(np.clip(affordable, LEAST_RESAMPLES, RESAMPLES))


def _bootstrap(
    task: Task, predicted: np.ndarray, cases: Cases, block: int, rounds: int
) -> dict[str, list[float]]:
    """Whole groups are resampled, and a series in blocks, as their errors go together."""
    import pandas as pd

    count, random = len(cases), np.random.default_rng(0)
    groups = None if cases.groups is None else pd.factorize(cases.groups, sort=True)[0]
    if (units := count // block if groups is None else int(groups.max()) + 1) < 5:
        return {}

    def times_drawn() -> np.ndarray:
        if groups is not None:
            return np.bincount(random.integers(units, size=units), minlength=units)[groups]
        starts = random.integers(count, size=-(-count // block))
        rows = (starts[:, None] + np.arange(block)).ravel()[:count] % count
        return np.bincount(rows, minlength=count)

    actual, row_weights = task.actual(cases), task.row_weights(cases)
    scores: dict[str, list[float]] = defaultdict(list)
    for together in np.array_split(range(rounds), min(rounds, 1 + rounds * count // WEIGHED)):
        times = np.array([times_drawn() for _ in together], float)
        found = task.compare(actual, predicted, times * (1 if row_weights is None else row_weights))
        for name in (name for name in found.names if METRICS[name].bootstrapped):
            scores[name].extend(found.value(name))
    ends = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    intervals = {}
    for name, own in scores.items():
        if 2 * len(values := np.extract(np.isfinite(own), own)) > rounds:
            intervals[name] = np.quantile(values, ends).tolist()
            if METRICS[name].rises and np.allclose(values, 1, rtol=1e-12):
                intervals[name][0] = units / (units + Z**2)  # no resample can show a mistake
    return intervals
