"""Sensitivity and precision for each class, with intervals that allow for groups."""

from typing import TypedDict

import numpy as np

from ntc.prepare.cases import Cases
from ntc.tasks.classification import Classification
from ntc.tasks.multi_label import THRESHOLD
from ntc.tasks.task import Task

Z = 1.959964
"""For 95%."""


class ClassScore(TypedDict):
    cases: int
    sensitivity: float | None
    precision: float | None
    intervals: dict[str, list[float]]


def class_scores(
    task: Task, predicted: np.ndarray, cases: Cases, units: np.ndarray
) -> dict[str, ClassScore]:
    """By label. The cases of a unit, such as a patient, may err together."""
    actual, scores = task.actual(cases), {}
    decided = task.decide(predicted) if isinstance(task, Classification) else None
    counts = np.ones(len(cases)) if cases.row_weights is None else cases.row_weights
    for at, name in enumerate(task.output_names):
        if decided is None:
            holds = actual[:, at] == 1
            said = (predicted[:, at] > THRESHOLD) & ~np.isnan(actual[:, at])
        else:
            holds, said = actual == at, decided == at
        found = {
            metric: _share((holds & said)[rows], counts[rows], units[rows])
            for metric, rows in (("sensitivity", holds), ("precision", said))
            if rows.any()
        }
        scores[str(name)] = ClassScore(
            cases=int(holds.sum()),
            sensitivity=found.get("sensitivity", [None])[0],
            precision=found.get("precision", [None])[0],
            intervals={metric: own[1:] for metric, own in found.items()},
        )
    return scores


def _share(hits: np.ndarray, counts: np.ndarray, units: np.ndarray) -> list[float]:
    """The share of hits, and Wilson's interval for as many independent cases as they are worth.

    A bootstrap would claim certainty for a class that was never found, or always.
    """
    counts, units = counts / counts.sum(), np.unique(units, return_inverse=True)[1]
    share = float(np.average(hits, weights=counts))
    sizes, misses = np.bincount(units, counts), np.bincount(units, counts * (hits - share))
    least, most = 1 / float(sizes @ sizes), 1 / float(counts @ counts)
    worth = least  # if the cases of each unit agree entirely
    if len(sizes) > 1 and 0 < share < 1:
        variance = max(float(misses @ misses) * len(sizes) / (len(sizes) - 1), 1e-300)
        worth = min(share * (1 - share) / variance, most) * (Z / _student(least - 1)) ** 2
    room = Z**2 / max(worth, least)
    half = np.sqrt(room * share * (1 - share) + room**2 / 4)
    ends = (share + room / 2 + np.array([-half, half])) / (1 + room)
    return [share, *ends.clip([0, share], [share, 1]).tolist()]


def _student(freedom: float) -> float:
    """Student's t for `Z`, by the Cornish-Fisher series: SciPy is slow to load."""
    freedom = max(freedom, 0.5)
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
