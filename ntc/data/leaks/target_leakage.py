"""Name an input that alone gives the target, as one does that was computed from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ntc.data.leaks.copies import fingerprints
from ntc.data.leaks.running_numbers import correlation
from ntc.diagnostics import listed
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation

SAMPLE = 2_000
SAMPLED_VALUES = 200_000
LEAST_ROWS = 12
UNEXPLAINED = 0.002
"""Of the target's variance."""


def note_giveaways(
    cases: Cases, preparation: Preparation, notes: list[str], wanted: Sequence[str] = ()
) -> None:
    """The grammar names the `wanted` inputs, so they are meant to give it."""
    if preparation.covariates and cases.covariates is not None:
        table = replace(preparation.covariates, labels=preparation.labels)
        # The intervals between beats, which come last, are computed without the labels.
        if count := len(table.inputs) - len(preparation.intervals):
            given = replace(cases.covariates.keep_positions(list(range(count))), y=cases.y)
            note_giveaways(given, replace(table, inputs=table.inputs[:count]), notes)
    if not preparation.is_table or len(cases) < LEAST_ROWS:
        return
    if len(preparation.inputs) == 1 and not preparation.labels:
        return
    most = max(SAMPLE // 10, min(SAMPLE, SAMPLED_VALUES // len(preparation.inputs)))
    # Shuffled, so that rows which tie are not in the file's order.
    cases = cases.take(np.random.default_rng(0).choice(len(cases), min(most, len(cases)), False))
    assert cases.y is not None
    distinct = len(np.unique(fingerprints(cases)))
    targets = (
        [pd.factorize(cases.y)[0]] if preparation.labels else cases.y.reshape(len(cases), -1).T
    )
    for target, y in zip(preparation.targets, targets, strict=True):
        names = [
            column.name
            for column, x in zip(preparation.inputs, cases.values.T, strict=True)
            if column.name not in wanted and _gives(x, y, distinct, bool(preparation.labels))
        ]
        if names:
            alone = "alone gives" if len(names) == 1 else "each give"
            notes.append(
                f"{listed(names)} {alone} the target `{target}`. That is no fault in a law. But an "
                "input that was computed from the target, or is known only later, makes the scores "
                "too good: leave such a one out with --drop."
            )


def _gives(x: np.ndarray, y: np.ndarray, distinct: int, classes: bool) -> bool:
    order = np.argsort(x, kind="stable")
    if 10 * (gaps := np.isnan(x).sum()) < len(x):
        order = order[: len(x) - gaps]
    x, y = np.nan_to_num(x[order], nan=1e150), y[order]
    steps, tied = np.diff(y), np.diff(x) == 0
    has_levels = 2 * (1 + (~tied).sum()) <= distinct and tied.any()
    if not steps.any():
        return False
    if classes:
        counts = np.bincount(y)
        if (others := len(y) - counts.max()) < LEAST_ROWS // 3:
            return False
        slips, changes = others // 25, steps != 0
        is_cut = changes.sum() < len(counts) + slips and (changes & tied).sum() <= slips
        return bool(is_cut or (has_levels and (changes & tied).sum() <= slips))
    misses = steps[tied] if has_levels else steps
    ranks = pd.DataFrame({"x": x, "y": y}).rank().to_numpy().T
    fit = max(correlation(x, y) ** 2, correlation(*ranks) ** 2)
    is_function = distinct > len(x) / 2 or has_levels
    return 1 - fit < UNEXPLAINED or (is_function and np.mean(misses**2) < UNEXPLAINED * y.var())
