"""The settings that a grammar can fix or search with `train name = ...`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any, Literal, TypeAlias

Settings: TypeAlias = Mapping[str, Any]
"""The settings that a derivation made. Read them with `setting`, which knows the defaults."""


class Family(Enum):
    TREE = auto()
    NETWORK = auto()


@dataclass(frozen=True)
class Setting:
    summary: str
    default: int | float | str
    kind: Literal["count", "share", "positive", "amount", "word"]
    words: tuple[str, ...] = ()
    family: Family | None = None
    """The only kind of model that reads it."""


_of_trees = partial(Setting, family=Family.TREE)
_of_networks = partial(Setting, family=Family.NETWORK)


SETTINGS = {
    "scale": Setting(
        "How inputs and targets are scaled, from the training rows: to mean 0 and variance 1, "
        "into (0, 1), by their magnitude without centring, each signal on its own, or not at all. "
        "Trees default to `none`",
        "standard",
        "word",
        ("standard", "unit", "magnitude", "case", "none"),
    ),
    "loss": Setting(
        "What is made small where the targets are numbers. `auto` is the likelier of `squared` "
        "and `relative` for each tree. Classes always use the log-loss",
        "squared",
        "word",
        ("squared", "absolute", "huber", "relative", "poisson", "auto"),
    ),
    "guards": Setting(
        "Whether `/`, `log`, `sqrt` and `exp` are guarded only where they would not be finite, "
        "or already at 1e-6, 1e-12, 1e-12 and 30",
        "far",
        "word",
        ("far", "near"),
    ),
    "outliers": Setting(
        "Whether a table's training rows that hold a gross outlier are fitted",
        "keep",
        "word",
        ("keep", "skip"),
    ),
    "extrapolation": Setting(
        "Whether a table's inputs and predictions are held near their range in training",
        "free",
        "word",
        ("free", "bounded"),
    ),
    "forecast": Setting(
        "Whether the graph forecasts one step from lags and is rolled forward, or gives every "
        "step from summaries of the past, on each series' own scale",
        "recursive",
        "word",
        ("recursive", "direct"),
    ),
    "default": _of_networks(
        "Whether a search begins with the likeliest derivation, and leaves it only on evidence",
        "none",
        "word",
        ("none", "likeliest"),
    ),
    "epochs": _of_networks(
        "Passes over the training cases. Where it is not set, as many as make "
        "`updates`, and up to 10 where that takes more",
        0,
        "count",
    ),
    "updates": _of_networks("Optimiser steps, where `epochs` is not set", 300, "count"),
    "batch": _of_networks("Cases per step", 32, "count"),
    "optimizer": _of_networks("The optimiser", "adamw", "word", ("adamw", "sgd")),
    "lr": _of_networks("The peak learning rate", 0.01, "positive"),
    "weight_decay": _of_networks("The weight decay", 0.01, "share"),
    "momentum": _of_networks("The momentum of `sgd`", 0.9, "share"),
    "smoothing": _of_networks(
        "The share of each label that is spread over the classes", 0, "share"
    ),
    "schedule": _of_networks(
        "How the learning rate moves",
        "one_cycle",
        "word",
        ("one_cycle", "falling", "constant"),
    ),
    "strategy": _of_trees(
        "How a table is searched unless `--strategy` says otherwise. `grow` gives way to `gp` "
        "where it does not apply",
        "gp",
        "word",
        ("gp", "grow", "archive"),
    ),
    "steps": _of_trees("The most Levenberg-Marquardt steps for a candidate", 16, "count"),
    "fit": _of_trees(
        "Levenberg-Marquardt, after a hill climb where the tree has `threshold` units, "
        "or the hill climb alone. `law` tries many starts, rounds weights to simple values, "
        "and scores by description length",
        "gradient",
        "word",
        ("gradient", "climb", "law"),
    ),
    "climbs": _of_trees("Iterations of the hill climb for each candidate", 100, "count"),
    "score": _of_trees(
        "Rank by the expected loss on unseen rows, or by the plain training loss, "
        "without shrinkage or parsimony",
        "unseen",
        "word",
        ("unseen", "training"),
    ),
    "simplify": _of_trees(
        "Whether the last trees of a regression are simplified, "
        "and the one with the shortest description is the model",
        "off",
        "word",
        ("off", "on"),
    ),
    "shrinkage": _of_trees("The pull of the weights towards zero", 1, "amount"),
    "parsimony": _of_trees(
        "Each term must lower the loss by this many rows' share of it", 2.5, "amount"
    ),
}


def idle_settings(names: Iterable[str], is_tree: bool) -> list[str]:
    """Those that only the other kind of model reads."""
    other = Family.NETWORK if is_tree else Family.TREE
    return [name for name in names if SETTINGS[name].family is other]


def scale_of(settings: Settings, is_tree: bool) -> str:
    """A formula means what it says, so a tree sees raw values unless its grammar says otherwise."""
    return settings.get("scale", "none") if is_tree else setting(settings, "scale")


def setting(settings: Settings, name: str) -> Any:
    return settings.get(name, SETTINGS[name].default)
