"""Lays cases out for the kernel as (blocks, columns, lanes): a block's column is one value."""

import numpy as np

from ntc.train.simd.lanes import LANES

_CACHE_LINE = 64
_BLOCKS_AT_ONCE = 64


def count_blocks(rows: int) -> int:
    return -(-rows // LANES)


def to_blocks(*parts: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
    """The rows of the parts, joined and then taken in `order`. Repeats fill the last block."""
    starts = np.cumsum([0, *map(len, parts)])
    order = np.arange(starts[-1]) if order is None else order
    order = np.resize(order, (count_blocks(len(order)), LANES))
    blocks = _aligned((len(order), parts[0].shape[1], LANES))
    for first in range(0, len(order), _BLOCKS_AT_ONCE):
        wanted = order[first : first + _BLOCKS_AT_ONCE]
        by_row = blocks[first : first + _BLOCKS_AT_ONCE].transpose(0, 2, 1)
        for part, start in zip(parts, starts, strict=False):
            inside = (start <= wanted) & (wanted < start + len(part))
            by_row[inside] = part[wanted[inside] - start]
    return blocks


def from_blocks(blocks: np.ndarray) -> np.ndarray:
    """As float64 rows, the padding included."""
    return np.concatenate(blocks.transpose(0, 2, 1), dtype=np.float64)


def joined(*parts: np.ndarray) -> np.ndarray:
    blocks = _aligned((sum(map(len, parts)), parts[0].shape[1], LANES))
    return np.concatenate(parts, out=blocks)


def _aligned(shape: tuple[int, int, int]) -> np.ndarray:
    size = 4 * int(np.prod(shape))
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(np.float32).reshape(shape)
