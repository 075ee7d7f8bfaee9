"""How well a classifier's probabilities rank the test cases, and how far they can be trusted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ntc.prepare.preparation import Preparation
from ntc.report.charts import COLOURS, Chart, Series
from ntc.report.words import percent
from ntc.run.run import TestCases

BINS, LEAST_IN_BIN = 10, 5

Points = tuple[np.ndarray, np.ndarray]


class _Label(NamedTuple):
    name: str
    holds: np.ndarray
    probabilities: np.ndarray


def class_charts(preparation: Preparation, cases: TestCases) -> list[Chart]:
    labels, note = _labels(preparation, cases)
    if not labels:
        return []

    def curves(points: Callable[[np.ndarray, np.ndarray], Points], mark: str) -> list[Series]:
        return [
            Series(label.name, *points(label.holds, label.probabilities), colour, mark)
            for label, colour in zip(labels, COLOURS, strict=False)
        ]

    diagonal, unit = Series("chance", [0, 1], [0, 1], "grey", "dashes"), {"also": (0, 1)}
    share = labels[0].holds.mean()
    chance = [diagonal._replace(y=[share, share])] * (len(labels) == 1)
    trust = curves(calibration_curve, "line")
    dots = [each._replace(name="", mark="dots") for each in trust]
    return [
        Chart(
            "ROC curve",
            "false positive rate",
            "true positive rate",
            [diagonal, *curves(roc_curve, "line")],
            note=note,
        ),
        Chart(
            "Precision and recall",
            "recall, or sensitivity",
            "precision",
            [*chance, *curves(_precision_steps, "line")],
            note=note or f"{percent(share)} of the cases are {labels[0].name}.",
            y_options=unit,
        ),
        Chart(
            "Calibration",
            "predicted probability",
            "share that has the label",
            [diagonal._replace(name="ideal"), *trust, *dots],
            note=f"Each dot is a range of probabilities with at least {LEAST_IN_BIN} cases.",
        ),
    ]


def _labels(preparation: Preparation, cases: TestCases) -> tuple[list[_Label], str]:
    """Those to draw, which some cases have and some lack, and a note on them."""
    if preparation.multi_label:
        found = [
            _Label(name, actual[known] == 1, predicted[known])
            for name, actual, predicted in zip(
                preparation.targets, cases.actual.T, cases.predicted.T, strict=True
            )
            if (known := ~np.isnan(actual)).any()
        ]
    else:
        places = (
            range(len(preparation.labels)) if preparation.labels[2:] else [preparation.positive]
        )
        found = [
            _Label(str(preparation.labels[at]), cases.actual == at, cases.predicted[:, at])
            for at in places
        ]
    varied = [label for label in found if label.holds.any() and not label.holds.all()]
    commonest = np.argsort([-label.holds.sum() for label in varied], kind="stable")
    shown = [varied[at] for at in sorted(commonest[: len(COLOURS)])]
    which = "label" if len(shown) == len(found) else f"of the {len(shown)} commonest labels"
    against = "by itself" if preparation.multi_label else "against all the others"
    return shown, f"Each {which} {against}." * (len(found) > 1)


def _counts(is_positive: np.ndarray, scores: np.ndarray) -> Points:
    """The false and the true positives, as the threshold falls past each score.

    Here, since importing scikit-learn takes longer than the whole report.
    """
    values, ranks = np.unique(-scores, return_inverse=True)
    false, true = (
        np.bincount(ranks[side], minlength=len(values)).cumsum()
        for side in (~is_positive, is_positive)
    )
    return false, true


def roc_curve(is_positive: np.ndarray, scores: np.ndarray) -> Points:
    false, true = _counts(is_positive, scores)
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


def precision_recall_curve(is_positive: np.ndarray, scores: np.ndarray) -> Points:
    false, true = _counts(is_positive, scores)
    return true / true[-1], true / (true + false)


def _precision_steps(is_positive: np.ndarray, scores: np.ndarray) -> Points:
    """Each precision holds up to its recall: a straight line between two would flatter."""
    recall, precision = precision_recall_curve(is_positive, scores)
    recall, firsts = np.unique(recall, return_index=True)
    recall, precision = recall[recall > 0], precision[firsts][recall > 0]
    return np.append(0, recall.repeat(2)[:-1]), precision.repeat(2)


def calibration_curve(is_positive: np.ndarray, probabilities: np.ndarray) -> Points:
    """In bins of one width. One with too few cases joins a neighbour."""
    bins = np.minimum(np.nan_to_num(probabilities) * BINS, BINS - 1).astype(int)
    joined, waiting, count = np.zeros(BINS, int), 0, 0
    for at, size in enumerate(np.bincount(bins, minlength=BINS)):
        joined[at], waiting = count, waiting + size
        if waiting >= max(LEAST_IN_BIN, np.sqrt(len(bins)) / 2):
            waiting, count = 0, count + 1
    bins = np.minimum(joined, max(count - 1, 0))[bins]
    sizes = np.bincount(bins)
    return np.bincount(bins, probabilities) / sizes, np.bincount(bins, is_positive) / sizes
