"""Tells errors that are noise from errors that a better formula could explain."""

from itertools import combinations_with_replacement

import numpy as np

from ntc.train.simd.lanes import LANES

PAIRED_BLOCKS = 8
SURE = 3.5
"""Standard deviations by which a test must exceed what noise gives."""
_MOST_PRODUCTS, _ROWS_PER_PRODUCT = 150, 10


def _ranks(x: np.ndarray) -> np.ndarray:
    """From -1 to 1, so that neither units nor tails matter."""
    ranks = [np.searchsorted(np.sort(column), column) for column in x.T]
    return np.column_stack(ranks) * (2 / len(x)) - 1


def neighbours(x: np.ndarray) -> np.ndarray:
    """Row numbers, in blocks: some rows, then the nearest other row to each, and so on."""
    points, blocks = _ranks(x).astype(np.float32), []
    halves = np.square(points).sum(axis=1) / 2
    for rows in np.resize(np.arange(len(x))[::-1], (PAIRED_BLOCKS, LANES)):
        distances = halves - points[rows] @ points.T
        distances[np.arange(LANES), rows] = np.inf
        blocks += [rows, distances.argmin(axis=1)]
    return np.concatenate(blocks)


def shows_structure(x: np.ndarray, errors: np.ndarray) -> bool:
    """Whether neighbours err alike, or a polynomial of the inputs predicts the errors."""
    first, second = np.sign(errors[neighbours(x)]).reshape(-1, 2, LANES).transpose(1, 0, 2)
    if np.mean(first * second) > SURE * np.sqrt(2 / min(first.size, len(x))):
        return True
    points, most = _ranks(x).T, min(_MOST_PRODUCTS, len(x) // _ROWS_PER_PRODUCT)
    products = [np.ones(len(x))]
    for degree in range(1, 5):
        for factors in combinations_with_replacement(points, degree):
            if len(products) < most:
                products.append(np.prod(factors, axis=0))
        # Regressing 1 on the scores is a test that holds however the noise varies in size.
        scores = np.array(products, float) * errors / (errors.std() or 1.0)
        sums = scores.sum(axis=1)
        solution, _, freedom, _ = np.linalg.lstsq(scores @ scores.T, sums, rcond=1e-10)
        if sums @ solution > freedom + SURE * np.sqrt(2 * freedom) + SURE:
            return True
        if len(products) >= most:
            break
    return False
