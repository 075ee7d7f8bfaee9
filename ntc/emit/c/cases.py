"""Seeded raw cases like a model's data, and whether such values fit C's `float`."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ntc.prepare.preparation import Preparation


class DrawnCases(NamedTuple):
    inputs: np.ndarray
    """As the C takes them."""
    arguments: list[np.ndarray]
    """As `predict` in model.py does."""


def draw_cases(preparation: Preparation, most: int = 64) -> DrawnCases:
    rng = np.random.default_rng(0)
    count = min(most, max(3, 2**14 // prod(preparation.signature.input)))
    parts = [_draw(each, count, rng) for each in (preparation, preparation.covariates) if each]
    inputs = np.hstack([codes.reshape(count, -1) for codes, _ in parts])
    return DrawnCases(inputs, [cells for _, cells in parts])


def _draw(preparation: Preparation, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
    slots, size = preparation.slots, preparation.signal.size if preparation.signal else ()
    usual = _usual(preparation)
    offset, scale = np.array([usual.get(column.name, (0, 1)) for column, _ in slots]).T
    drawn = rng.normal(size=(count, len(slots), *size))
    drawn[::2] = rng.random(drawn[::2].shape)  # within what training saw
    if preparation.input_bounds:
        drawn[1::8] *= 30  # beyond the bounds
    drawn[2::4][rng.random(drawn[2::4].shape) < 0.2] = np.nan
    spread = (-1, *[1] * len(size))
    codes = (drawn * scale.reshape(spread) + offset.reshape(spread)).astype(np.float32)
    if not any(column.categories for column, _ in slots):
        return codes, codes.astype(float)
    cells = codes.astype(float).astype(object)
    for at, (column, _) in enumerate(slots):
        if words := column.categories:
            codes[:, at] = chosen = rng.integers(-1, len(words), count)
            cells[:, at] = np.array([*words, "none of " + "".join(words)], object)[chosen]
    return codes, cells


def _usual(preparation: Preparation) -> dict[str, tuple[float, float]]:
    """Each column's offset and scale, or where it is left raw, the start and span of its values."""
    places = {feature.name: at for at, feature in enumerate(preparation.signature.features)}
    ranges = {key: (seen.low, seen.high) for key, seen in preparation.ranges.items()}
    ranges |= preparation.forecast.ranges if preparation.forecast else {}
    usual = {}
    for name in (column.name for column in preparation.inputs):
        scaling = preparation.input_scaling.at(places[name]) if name in places else (0, 1)
        low, high = ranges.get(name, (0, 1))
        usual[name] = (low, high - low) if scaling == (0, 1) else scaling
    return usual


def why_beyond_floats(preparation: Preparation, predict: Callable[..., Any]) -> str | None:
    """`predict` is that of model.py."""
    cause = "the {} lie beyond the range of C's float: change their unit"
    tables = filter(None, (preparation, preparation.covariates))
    usual = [pair for table in tables for pair in _usual(table).values()]
    if _is_beyond(np.abs(usual).sum(axis=1)):
        return cause.format("inputs")
    if preparation.classifies:
        return None
    with np.errstate(all="ignore"):
        within = [each[::2] for each in draw_cases(preparation, 16).arguments]
        typical = np.median(np.abs(predict(*within)), axis=0)
    return cause.format("predictions") if _is_beyond(typical) else None


def _is_beyond(magnitudes: np.ndarray) -> bool:
    return bool(((magnitudes > 1e36) | ((magnitudes > 0) & (magnitudes < 1e-36))).any())
