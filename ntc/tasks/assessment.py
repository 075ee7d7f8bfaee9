"""Score a finished model, as it is exported, beside the baselines."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ntc.data.dataset import Dataset, class_indices
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import ClassLabel, Preparation
from ntc.tasks.baselines import baseline_predictions, naive_forecasts
from ntc.tasks.metrics import Metrics, classification_metrics, finite, regression_metrics
from ntc.tasks.thresholds import positive_class

CONFIDENCE = 0.95
RESAMPLES = 500
RESAMPLED_VALUES = 20_000_000
LEAST_RESAMPLES = 100
MAIN_METRICS = ("nmse", "rmse", "accuracy", "auc")
BAND_LEVEL = 0.9
BAND_UPDATES = 200


@dataclass(frozen=True)
class Assessment:
    cases: int = 0
    test: Metrics = field(default_factory=dict)
    baselines: dict[str, Metrics] = field(default_factory=dict)
    intervals: dict[str, list[float]] = field(default_factory=dict)
    """Bootstrap intervals of the main metrics, at `CONFIDENCE`."""
    steps: dict[str, list[float | None]] = field(default_factory=dict)
    """For a horizon: the RMSE at each step, of `model` and of each baseline."""
    targets: dict[str, Metrics] = field(default_factory=dict)
    """With several targets, the metrics of each."""
    positive: ClassLabel | None = None
    """Of two classes, the one that sensitivity is about."""
    confusion: list[list[int]] = field(default_factory=list)
    """Counts by actual label, then by predicted label."""
    bands: dict[str, Any] = field(default_factory=dict)
    """For a forecast: `level`, `half_widths` by step and target, and their `coverage`."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def assess(model: Any, dataset: Dataset, preparation: Preparation) -> Assessment:
    """`model` has the `predict`, and for classes the `predict_proba`, of model.py."""
    if len(dataset.test) == 0:
        return Assessment()
    cases = dataset.test.take(_scored(dataset.test, preparation))
    baselines = baseline_predictions(dataset, cases)
    return _assess(
        cases.predicted(model, preparation), cases, preparation, baselines, dataset.ordered
    )


def score_cases(predicted: np.ndarray, cases: Cases, preparation: Preparation) -> Assessment:
    """Empty where the cases have no targets."""
    if cases.y is None:
        return Assessment()
    cases = cases.take(rows := _scored(cases, preparation))
    return _assess(
        predicted[rows], cases, preparation, naive_forecasts(cases), bool(preparation.forecast)
    )


def _scored(cases: Cases, preparation: Preparation) -> np.ndarray | slice:
    """Those with a target. Origins stop where the horizon meets the end, so steps count alike."""
    known = ~pd.isna(cases.y).reshape(len(cases), preparation.horizon, -1).all(axis=2)
    scored = known.any(axis=1) & (True if cases.row_weights is None else cases.row_weights > 0)
    scored[len(cases) - known[::-1, -1].argmax() :] = False
    return slice(None) if scored.all() else scored


def _assess(
    predicted: np.ndarray,
    cases: Cases,
    preparation: Preparation,
    others: dict[str, np.ndarray],
    ordered: bool,
) -> Assessment:
    assert cases.y is not None
    details: dict[str, Any] = {}

    own: dict[str, Any] = {}  # a baseline predicts its most probable label

    def score(
        actual: np.ndarray, predicted: np.ndarray, rows: Any = slice(None), **options: Any
    ) -> Metrics:
        weights = None if cases.row_weights is None else cases.row_weights[rows]
        return metrics(actual[rows], predicted[rows], weights=weights, **options)

    if labels := preparation.labels:
        actual, positive = class_indices(cases, preparation), positive_class(labels)
        metrics: Callable[..., Metrics] = partial(classification_metrics, positive=positive)
        own["decide"] = preparation.decide
        pairs = (actual * len(labels) + preparation.decide(predicted))[actual >= 0]
        counts = np.bincount(pairs, minlength=len(labels) ** 2).reshape(len(labels), -1)
        details["confusion"] = counts.tolist()
        details["positive"] = labels[positive] if len(labels) == 2 else None
    else:
        metrics = regression_metrics
        actual = cases.y.reshape(shape := predicted.shape)
        others = {name: values.reshape(shape) for name, values in others.items()}
        if preparation.horizon > 1:
            details["steps"] = {
                name: [score(actual[:, at], values[:, at])["rmse"] for at in range(shape[1])]
                for name, values in {"model": predicted, **others}.items()
            }
        if preparation.outputs > 1:
            details["targets"] = {
                name: score(actual[..., [at]], predicted[..., [at]])
                for at, name in enumerate(preparation.targets)
            }
        if preparation.forecast:
            details["bands"] = _bands(np.abs(predicted - actual))
    block = max(preparation.horizon, round(len(cases) ** (1 / 3))) if ordered else 1
    return Assessment(
        len(cases),
        score(actual, predicted, **own),
        {name: score(actual, values) for name, values in others.items()},
        _bootstrap(partial(score, actual, predicted, **own), cases, block, predicted.size),
        **details,
    )


def _bootstrap(
    score: Callable[[np.ndarray], Metrics], cases: Cases, block: int, size: int
) -> dict[str, list[float]]:
    """Whole groups are resampled, and a series in blocks, as their errors go together."""
    count, random = len(cases), np.random.default_rng(0)
    members = (
        None
        if cases.groups is None
        else list(pd.Series(0, range(count)).groupby(cases.groups).indices.values())
    )
    if (count // block if members is None else len(members)) < 5:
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
    for name in MAIN_METRICS:
        values = [value for metrics in scores if (value := metrics.get(name)) is not None]
        if 2 * len(values) > rounds:
            intervals[name] = np.quantile(values, ends).tolist()
    return intervals


def _bands(errors: np.ndarray) -> dict[str, Any]:
    """Coverage is out of sample: each origin gets its band from the errors known by then."""
    count, horizon, outputs = errors.shape
    stride = -(-count // BAND_UPDATES)
    covered = checked = 0
    for step in range(horizon):
        for target in range(outputs):
            own = errors[:, step, target]
            for origin in range(step + 1, count, stride):
                if (width := _half_width(own[: origin - step])) is not None:
                    later = own[origin : origin + stride]
                    covered += int((later <= width).sum())
                    checked += int((~np.isnan(later)).sum())
    widths = [[_half_width(own) for own in errors[:, step].T] for step in range(horizon)]
    if all(width is None for step in widths for width in step):
        return {}
    coverage = covered / checked if checked else None
    return {"level": BAND_LEVEL, "half_widths": widths, "coverage": coverage, "checked": checked}


def _half_width(errors: np.ndarray) -> float | None:
    """The conformal quantile of absolute errors, if there are enough of them."""
    errors = errors[~np.isnan(errors)]
    rank = int(np.ceil(BAND_LEVEL * (len(errors) + 1) - 1e-9))
    return finite(np.partition(errors, rank - 1)[rank - 1]) if rank <= len(errors) else None
