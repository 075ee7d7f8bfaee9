"""The table of metrics. The command line reads it at start-up, so it must not import numpy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

Metrics = dict[str, float | None]
"""Scores by the metric's name. One that is undefined is None."""


@dataclass(frozen=True)
class Metric:
    compute: Callable[[Any], Any]
    """From `scoring.Errors` for numbers, `scoring.Decisions` for classes, or `scoring.Answers`."""
    targets: Literal["numbers", "scaled", "classes", "two classes", "several labels"]
    """`scaled` is a forecast's numbers, over the mean seasonal change before each origin."""
    spoken: str = ""
    """Where that is not just its name."""
    rises: bool = False
    """Whether higher is better."""
    shown: bool = True
    """In the closing summary."""
    bootstrapped: bool = False
    """It gets an interval, and a chart in the report."""
    compared: bool = False
    """It heads a comparison of runs."""
    choosable: bool = True
    """By `--metric`."""
    loss: str | None = None
    """The loss that it follows, which then ranks networks. Else their shortfall in it does."""
    suits_trees: bool = True
    """Else the summary says that their loss stood in for it."""
    class_weights: Literal["equal", "boosts", "balanced"] = "equal"


METRICS = {
    "nmse": Metric(
        lambda e: e.nmse, "numbers", "NMSE", bootstrapped=True, compared=True, loss="squared"
    ),
    "rmse": Metric(
        lambda e: e.mean(e.errors**2) ** 0.5, "numbers", "RMSE", bootstrapped=True, loss="squared"
    ),
    "mae": Metric(
        lambda e: e.mean(abs(e.errors)), "numbers", "MAE", loss="absolute", suits_trees=False
    ),
    "mase": Metric(lambda e: e.mean(abs(e.errors)), "scaled", "MASE", choosable=False),
    "r2": Metric(lambda e: 1 - e.nmse, "numbers", "R²", rises=True, shown=False, choosable=False),
    "accuracy": Metric(
        lambda d: d.mean(d.correct), "classes", rises=True, bootstrapped=True, compared=True
    ),
    "auc": Metric(
        lambda d: d.auc(),
        "classes",
        "AUC",
        rises=True,
        bootstrapped=True,
        compared=True,
        suits_trees=False,
        class_weights="boosts",
    ),
    "balanced_accuracy": Metric(
        lambda d: d.mean_recall(),
        "classes",
        rises=True,
        shown=False,
        class_weights="balanced",
    ),
    "log_loss": Metric(lambda d: -d.mean(d.log_likelihoods()), "classes", shown=False, loss="log"),
    "sensitivity": Metric(
        lambda d: d.recall(d.positive), "two classes", rises=True, choosable=False
    ),
    "specificity": Metric(
        lambda d: d.recall(1 - d.positive), "two classes", rises=True, choosable=False
    ),
    "f1": Metric(lambda d: d.f1(), "several labels", "F1", rises=True, choosable=False),
    "exact_match": Metric(
        lambda a: a.mean(a.correct), "several labels", rises=True, choosable=False
    ),
}


def metrics_for(classes: int) -> dict[str, Metric]:
    """Those that suit so many classes, where 0 stands for numbers as targets."""
    suits = {"numbers": not classes, "classes": classes > 0, "two classes": classes == 2}
    return {name: metric for name, metric in METRICS.items() if suits.get(metric.targets)}


def choices(metrics: dict[str, Metric] = METRICS) -> list[str]:
    """What `--metric` takes, with those that follow a loss first."""
    names = [name for name, metric in metrics.items() if metric.choosable]
    return sorted(names, key=lambda name: not metrics[name].loss)
