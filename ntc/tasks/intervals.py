"""Conformal intervals around forecasts and other predictions."""

from typing import Any

import numpy as np

from ntc.tasks.scoring import finite

BAND_LEVEL = 0.9
BAND_UPDATES = 200
USUAL_WIDTH, USUAL_ORIGINS = 2.6, 15
"""In spreads: the half-width before any error is seen, and how many origins that counts as."""
WILD_ERROR = 1e4
"""In spreads. It follows a constant past, which has no spread to be a multiple of."""


def bands(errors: np.ndarray) -> dict[str, Any]:
    """Coverage is out of sample: each origin gets its band from the errors known by then."""
    count, horizon, outputs = errors.shape
    stride = -(-count // BAND_UPDATES)
    covered = checked = 0
    for step in range(horizon):
        for target in range(outputs):
            own = errors[:, step, target]
            for origin in range(step + 1, count, stride):
                if (width := half_width(own[: origin - step])) is not None:
                    later = own[origin : origin + stride]
                    covered += int((later <= width).sum())
                    checked += int((~np.isnan(later)).sum())
    widths = [[half_width(own) for own in errors[:, step].T] for step in range(horizon)]
    if all(width is None for step in widths for width in step):
        return {}
    coverage = covered / checked if checked else None
    return {"level": BAND_LEVEL, "half_widths": widths, "coverage": coverage, "checked": checked}


def shrunken_widths(errors: np.ndarray) -> np.ndarray:
    """For each step, from absolute errors in spreads by origin and step, however few there are.

    Origins less than h steps apart share their errors at step h, and so count for less.
    """
    widths = np.full(errors.shape[1], USUAL_WIDTH)
    for step, own in enumerate(errors.T):
        if len(own := own[own < WILD_ERROR]):
            count = len(own) / (1 + step / 2)
            seen = max(np.quantile(own, BAND_LEVEL), 1e-9)
            widths[step] *= (seen / USUAL_WIDTH) ** (count / (count + USUAL_ORIGINS))
    return widths


def half_width(errors: np.ndarray) -> float | None:
    """The conformal quantile of absolute errors, if there are enough of them."""
    errors = errors[~np.isnan(errors)]
    rank = int(np.ceil(BAND_LEVEL * (len(errors) + 1) - 1e-9))
    return finite(np.partition(errors, rank - 1)[rank - 1]) if rank <= len(errors) else None
