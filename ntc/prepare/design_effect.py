"""How far the cases of a group, or the copies of a case, repeat each other's evidence."""

import numpy as np

from ntc.prepare.least_squares import residuals
from ntc.prepare.prepared import Prepared

SAMPLED_VALUES = 400_000
MOST_FEATURES = 200


def design_effect(prepared: Prepared) -> float:
    """Moulton's factor: groups count as far as their inputs and a line's errors both agree."""
    groups, parts = prepared.groups, (prepared.train, prepared.valid)
    if groups is None or prepared.preparation.signal:
        return 1.0
    features, sizes = min(prepared.train.x.shape[1], MOST_FEATURES), np.bincount(groups)
    taken = groups % (len(groups) * features // SAMPLED_VALUES + 1) == 0
    masks = np.split(taken, [len(prepared.train)])
    x = np.vstack([part.x[own, :features] for part, own in zip(parts, masks, strict=True)])
    y, groups = prepared.targets[taken], groups[taken]
    if prepared.preparation.labels:
        y = y[:, None] == np.argsort(-np.bincount(y))[:10]
    x, errors = x - x.mean(axis=0, dtype=float), residuals(x, y)
    size = sizes @ sizes / sizes.sum()
    return float(1 + (size - 1) * _agreement(x, groups) * _agreement(errors, groups))


def price_in_groups(price: float, repeats: float) -> float:
    """Leaving out one row leaves `repeats` like it in, which hides that much of a term's cost."""
    return price + repeats * (max(price, 0) + 2)


def _agreement(columns: np.ndarray, groups: np.ndarray) -> float:
    """The mean over centred columns of the correlation between two cases of one group."""
    sizes = np.bincount(groups)
    pairs, correlations = sizes @ (sizes - 1), []
    for column in columns.T:
        if pairs and (squares := column @ column):
            sums = np.bincount(groups, column)
            correlations.append((sums @ sums - squares) / pairs / (squares / len(column)))
    return float(np.clip(np.mean(correlations or [0.0]), 0, 1))
