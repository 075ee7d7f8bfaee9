"""The blocks that read the data itself, whatever flows in: covariates, lags and the calendar."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ntc.ops.operator import define_internal

CYCLES = ("day", "week", "month", "year")
PHASES = {cycle: f"phase({cycle})" for cycle in CYCLES}
"""The name of the feature that holds each cycle's phase."""

COVARIATES = define_internal("covariates", "The model's second input", flops=lambda _: 0)


class DataParameters(NamedTuple):
    kinds: dict[str, str]
    """By name. A `column` is a name or a position, and the kinds of numbers are an operator's."""
    optional: int = 0


_SMOOTHING = DataParameters({"damping": "share", "drift": "amount"})
SUMMARIES = {
    "smoothed_forecast": _SMOOTHING,
    "log_forecast": _SMOOTHING,
    "autoregression": DataParameters({"order": "order"}),
    "autoregression_lead": DataParameters({"order": "order"}),
    "season": DataParameters({"number": "count"}),
    **dict.fromkeys(("median_drift", "last_season", "fitted_gain"), DataParameters({})),
    **dict.fromkeys(("input_effect", "steps_ahead"), DataParameters({})),
}
"""The blocks of a direct forecast. Each is a feature that its preparation works out."""
STEPS_AHEAD = "steps_ahead()"
"""The one feature that every direct forecast has."""
INPUT_EFFECT = "input_effect()"
"""Where a grammar has it, the other blocks see the past without it."""


def summary_name(block: str, arguments: Iterable[float]) -> str:
    return f"{block}({', '.join(f'{each:.12g}' for each in arguments)})"


def is_summary(name: str) -> bool:
    """Whether `summary_name` gives this name. Source holds it as code, so nothing else passes."""
    found = re.fullmatch(r"(\w+)\([-+e\d., ]*\)", name)
    return bool(found and found[1] in SUMMARIES)


DATA_BLOCKS = {
    **SUMMARIES,
    "covariates": DataParameters({}),
    "phase": DataParameters({"cycle": "cycle"}),
    "moving_mean": DataParameters({"column": "column", "n": "window"}),
    "smoothed_level": DataParameters({"column": "column", "alpha": "gain", "beta": "share"}, 1),
    "smoothed_trend": DataParameters({"column": "column", "alpha": "gain", "beta": "gain"}),
    "seasonal_index": DataParameters({"column": "column", "period": "period"}),
}
