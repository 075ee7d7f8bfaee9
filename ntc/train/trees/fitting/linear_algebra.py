"""The linear algebra of a Gauss-Newton step, for matrices too small to be worth a BLAS call.

A system holds a symmetric matrix in its upper triangle, and the right-hand side in the column
after it. A panel holds Jacobians as (blocks, vectors, lanes).
"""

import numpy as np

from ntc.train.simd.jit import allocating, internal
from ntc.train.simd.lanes import (
    DOUBLE_LANES,
    TILE_COLUMNS,
    TILE_ROWS,
    dot_tile,
    load,
    spread,
    store,
    total,
)

OVERHANG = TILE_COLUMNS - 1
"""How many vectors of zeros must follow a Jacobian in a panel, for the last tiles to read."""


@allocating
def make_system(size: int) -> np.ndarray:
    width = ((size + OVERHANG) // DOUBLE_LANES + 1) * DOUBLE_LANES
    return np.empty((size + OVERHANG, width))


@internal
def clear(system: np.ndarray) -> None:
    for row in range(len(system)):
        for column in range(system.shape[1]):
            system[row, column] = 0.0


@internal
def add_gram(
    system: np.ndarray, low: int, high: int, panel: np.ndarray, blocks: int, first: int, sign: float
) -> None:
    """Add `sign` times J'J, where J starts at the vector `first` and covers `low` to `high`."""
    for row in range(low, high, TILE_ROWS):
        for column in range(row, high, TILE_COLUMNS):
            tile = dot_tile(panel, blocks, first + row - low, first + column - low)
            for down in range(TILE_ROWS):
                for across in range(TILE_COLUMNS):
                    cell = np.uint64(row + down), np.uint64(column + across)
                    system[cell] += sign * tile[down * TILE_COLUMNS + across]


@internal
def dot(panel: np.ndarray, blocks: int, one: int, other: int) -> float:
    products = spread(0.0)
    for block in range(blocks):
        start = block * panel.shape[1]
        products += load(panel, start + one) * load(panel, start + other)
    return total(products)


@internal
def factorise(system: np.ndarray, size: int, added: np.ndarray, factor: np.ndarray) -> bool:
    """Cholesky's U of the matrix plus a diagonal, and U' \\ right side. False if there is none."""
    pieces = system.shape[1] // DOUBLE_LANES
    for row in range(size):
        own = range(row // DOUBLE_LANES, size // DOUBLE_LANES + 1)
        for piece in own:
            rest = load(system, row * pieces + piece)
            for above in range(row):
                rest -= factor[above, row] * load(factor, above * pieces + piece)
            store(factor, row * pieces + piece, rest)
        pivot = factor[row, row] + added[row]
        if not 0 < pivot < np.inf:
            return False
        root = np.sqrt(pivot)
        for piece in own:
            store(factor, row * pieces + piece, load(factor, row * pieces + piece) * (1 / root))
        factor[row, row] = root
    return True


@internal
def solve(factor: np.ndarray, solution: np.ndarray) -> float:
    """Finish what `factorise` began. Returns the right side's dot product with the solution."""
    size, gain = len(solution), 0.0
    for row in range(size):
        solution[row] = factor[row, size]
        gain += solution[row] * solution[row]
    for column in range(size - 1, -1, -1):
        value = solution[column] = solution[column] / factor[column, column]
        for row in range(column):
            solution[row] -= factor[row, np.uint64(column)] * value
    return gain


@internal
def whiten(factor: np.ndarray, low: int, high: int, panel: np.ndarray, squares: int) -> None:
    """Each lane's j' (U'U)^-1 j, into the panel's vector `squares`. It uses up j, at the start."""
    sums = spread(0.0)
    for column in range(low, high):
        rest = load(panel, column - low)
        for row in range(low, column):
            rest -= factor[np.uint64(row), np.uint64(column)] * load(panel, row - low)
        rest *= 1 / factor[column, column]
        store(panel, column - low, rest)
        sums += rest * rest
    store(panel, squares, sums)
