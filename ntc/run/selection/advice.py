"""What the outcome of a search says about its grammar and its settings."""

from collections.abc import Iterator

from ntc.diagnostics import counted, listed
from ntc.grammar import Grammar
from ntc.ops import POWER
from ntc.ops.settings import idle_settings, scale_of, setting
from ntc.prepare.preparation import Preparation
from ntc.search.budget import Counts
from ntc.space import Candidate
from ntc.tasks.losses import LOSSES
from ntc.tasks.metrics import METRICS

NARROW = 0.05
"""An input whose range is below this share of its size is all but constant, uncentred."""


def note_idle_settings(
    best: Candidate, preparation: Preparation, metric: str | None
) -> Iterator[str]:
    is_tree = best.graph.is_tree
    if idle := idle_settings(best.settings, is_tree):
        kind = "tree" if is_tree else "network"
        yield f"Without effect, as the model is a {kind}: {listed(idle)}."
    if "loss" in best.settings and preparation.classifies:
        yield "Without effect, as classes train on the log-loss: `loss`."
    loss = setting(best.settings, "loss")
    is_other = LOSSES[loss].deviation and not preparation.classifies
    if is_tree and metric and (is_other or not METRICS[metric].suits_trees):
        yield (
            "Trees are ranked by their leave-one-out log-loss or "
            f"{'squared or relative' if LOSSES[loss].may_be_squared else loss} error, "
            f"which stands in for {metric}."
        )


def note_far_inputs(best: Candidate, preparation: Preparation, grammar: Grammar) -> Iterator[str]:
    """No weight can centre the input of a `tanh(w * x[0])` that has no bias."""
    if setting(best.settings, "fit") == "law":
        return  # a law is meant in the data's units
    if POWER in best.graph.operators:
        return  # centring would take its base below zero
    is_raw = scale_of(best.settings, best.graph.is_tree) == "none"
    if grammar.sites and "scale" not in grammar.settings and is_raw:
        ranges = preparation.ranges.items()
        if far := [name for name, seen in ranges if seen.high - seen.low < NARROW * abs(seen.low)]:
            yield (
                f"Far from zero for their spread: {listed(far)}. Trees see raw values, so "
                "unless the grammar is meant in the data's units, add `train scale = standard`."
            )


def why_none(counts: Counts) -> str:
    if counts.failed:
        return (
            f"{counted(counts.failed, 'candidate')} ran out of memory or time, and none was "
            "trained: search anew with a longer --timeout, a lower `batch` or a bound on `flops`"
        )
    return (
        f"all {counts.trained:,} candidates diverged: lower `lr`, "
        "or let the data be scaled (`train scale = standard`)"
    )
