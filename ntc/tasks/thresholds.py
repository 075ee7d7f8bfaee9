"""From probabilities to labels: the class weights for a metric, a sensitivity or a rare class."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from ntc.diagnostics import InputError, counted
from ntc.prepare.preparation import ClassLabel
from ntc.prepare.prepared import Prepared
from ntc.tasks.metrics import METRICS

YES = ("1", "1.0", "true", "yes")
NEAR_TIE = 0.8
"""Above this share of the commoner class, being the rarer one says little."""
RARE = 0.25
"""A class is rare below this share of the commonest."""
MOST_BOOST = 16

ClassWeights = tuple[float, ...]


def positive_class(labels: Sequence[ClassLabel], counts: Sequence[int]) -> int:
    """Of two labels, the one that is 1, true or yes, or else the rarer."""
    named = _saying_yes(labels)
    return int(counts[1] <= counts[0]) if named is None else named


def refuse_near_tie(labels: Sequence[ClassLabel], counts: Sequence[int]) -> None:
    if _saying_yes(labels) is None and min(counts) > NEAR_TIE * max(counts):
        raise InputError(
            f"--sensitivity needs to know the positive class, and `{labels[0]}` and `{labels[1]}` "
            f"are about equally common ({counts[0]:,} and {counts[1]:,} training cases): "
            "name it with --positive LABEL"
        )


def _saying_yes(labels: Sequence[ClassLabel]) -> int | None:
    says = [str(label).lower() in YES for label in labels]
    return says.index(True) if sum(says) == 1 else None


def boosts(shares: np.ndarray) -> np.ndarray:
    """How many times a case of each class must count for none to be rare."""
    with np.errstate(divide="ignore"):
        return np.clip(np.round(RARE * shares.max() / shares), 1, MOST_BOOST).astype(int)


def class_weights_for(
    metric: str | None, shares: np.ndarray, boosts_rare: bool = True
) -> ClassWeights:
    """They need no fitting, since the probabilities are calibrated."""
    class_weights = np.ones(len(shares))
    kind = METRICS[metric].class_weights if metric else "boosts"
    if kind == "balanced":
        class_weights = shares.max() / shares
    elif kind == "boosts" and boosts_rare:
        class_weights = boosts(shares).astype(float)
    return tuple(class_weights.tolist()) if np.ptp(class_weights) else ()


def class_weights_at_sensitivity(
    wanted: float, prepared: Prepared, cases: np.ndarray, probabilities: np.ndarray
) -> tuple[ClassWeights, str]:
    """A conformal threshold, which a new positive case passes with about that chance.

    Also gives a caution, where the positive `cases` are too few to promise so much.
    """
    labels, positive = prepared.preparation.labels, prepared.preparation.positive
    is_positive = prepared.targets[cases] == positive
    if not (count := int(is_positive.sum())):
        raise InputError(f"--sensitivity needs validation cases of the label `{labels[positive]}`")
    found = probabilities[is_positive, positive].astype(float)
    row_weights = (
        np.ones(count) if prepared.row_weights is None else prepared.row_weights[cases][is_positive]
    )
    order = np.argsort(-found)
    passed = np.cumsum(row_weights[order] / row_weights.mean())
    last = int(np.searchsorted(passed, wanted * (count + 1) - 1e-6))
    threshold = float(found[order[min(last, count - 1)]]) * (1 - 1e-6)
    doubt = ""
    if last >= count:
        enough = f" That takes {ceil(wanted / (1 - wanted) - 1e-6)}." if wanted < 1 else ""
        doubt = (
            f"The threshold was set on {counted(count, 'positive case')}, "
            f"too few to promise a sensitivity of {wanted:g}.{enough}"
        )
    return ((threshold, 1 - threshold) if positive else (1 - threshold, threshold)), doubt
