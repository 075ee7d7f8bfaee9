"""The settings that a grammar can fix or search with `train name = ...`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Settings: TypeAlias = Mapping[str, Any]
"""The settings that a derivation made. Read them with `setting`, which knows the defaults."""

BAR = "score to reach"
"""A setting that the search adds, and no grammar can. A trainer may give up on a candidate that
will not reach this score, which for a regression is a share of the targets' variance."""


@dataclass(frozen=True)
class Setting:
    summary: str
    default: int | float | str
    kind: Literal["count", "share", "positive", "word"]
    words: tuple[str, ...] = ()


SETTINGS = {
    "scale": Setting(
        "How inputs and targets are scaled, from the training rows: to mean 0 and variance 1, "
        "into (0, 1), by their magnitude without centring, each signal on its own, or not at all",
        "standard",
        "word",
        ("standard", "unit", "magnitude", "case", "none"),
    ),
    "epochs": Setting(
        "Networks: passes over the training cases. Where it is not set, as many as make "
        "`updates`, and up to 10 where that takes more",
        0,
        "count",
    ),
    "updates": Setting("Networks: optimiser steps, where `epochs` is not set", 300, "count"),
    "batch": Setting("Networks: cases per step", 32, "count"),
    "optimizer": Setting("Networks: the optimiser", "adamw", "word", ("adamw", "sgd")),
    "lr": Setting("Networks: the peak learning rate", 0.01, "positive"),
    "weight_decay": Setting("Networks: the weight decay", 0.01, "share"),
    "momentum": Setting("Networks: the momentum of `sgd`", 0.9, "share"),
    "smoothing": Setting(
        "Networks: the share of each label that is spread over the classes", 0, "share"
    ),
    "schedule": Setting(
        "Networks: how the learning rate moves",
        "one_cycle",
        "word",
        ("one_cycle", "falling", "constant"),
    ),
    "steps": Setting("Trees: the most Levenberg-Marquardt steps for a candidate", 16, "count"),
    "fit": Setting(
        "Trees: Levenberg-Marquardt, after a hill climb where the tree has `threshold` units, "
        "or the hill climb alone",
        "gradient",
        "word",
        ("gradient", "climb"),
    ),
    "climbs": Setting("Trees: iterations of the hill climb for each candidate", 100, "count"),
    "score": Setting(
        "Trees: rank by the expected loss on unseen rows, or by the plain training loss, "
        "without shrinkage or parsimony",
        "unseen",
        "word",
        ("unseen", "training"),
    ),
    "shrinkage": Setting("Trees: the pull of the weights towards zero", 1, "positive"),
    "parsimony": Setting(
        "Trees: each term must lower the loss by this many rows' share of it", 2.5, "positive"
    ),
}


def idle_settings(names: Iterable[str], is_tree: bool) -> list[str]:
    """Those that only the other kind of model reads."""
    other = "Networks:" if is_tree else "Trees:"
    return [name for name in names if SETTINGS[name].summary.startswith(other)]


def setting(settings: Settings, name: str) -> Any:
    return settings.get(name, SETTINGS[name].default)
