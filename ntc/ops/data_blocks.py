"""The blocks that read the data itself, whatever flows in: covariates, lags and the calendar."""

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


DATA_BLOCKS = {
    "covariates": DataParameters({}),
    "phase": DataParameters({"cycle": "cycle"}),
    "moving_mean": DataParameters({"column": "column", "n": "window"}),
    "smoothed_level": DataParameters({"column": "column", "alpha": "gain", "beta": "share"}, 1),
    "smoothed_trend": DataParameters({"column": "column", "alpha": "gain", "beta": "gain"}),
    "seasonal_index": DataParameters({"column": "column", "period": "period"}),
}
