"""`rocket_features` in numba, for a block of cases at once."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ntc.ir import Graph
from ntc.ir.builder import with_operators
from ntc.ops.tensors.pruned import ROCKET_FEATURES, dilations_for, formulas
from ntc.ops.tensors.statistics import RAMP
from ntc.train.simd.jit import entry
from ntc.train.simd.lanes import LANES, load, maximum, minimum, spread, store

TILE = 12
"""The samples whose nine taps stay in the first cache while all filters of a dilation read them."""

_HELPER = """
def by_kernel(x, layer):
    from ntc.train.networks.fusion.filters import rocket_features

    arrays = {name: each.cpu().numpy() for name, each in layer.state_dict().items()}
    return x.new_tensor(rocket_features(x.cpu().numpy(), arrays))
"""
_BY_KERNEL = replace(
    ROCKET_FEATURES,
    torch="by_kernel($x, $layer)",
    torch_helpers=ROCKET_FEATURES.torch_helpers + _HELPER,
)


def with_kernel(graph: Graph) -> Graph:
    """It has the same weights and outputs but for rounding, and gives no gradients."""
    swaps = {ROCKET_FEATURES: _BY_KERNEL}
    return with_operators(graph, swaps) if ROCKET_FEATURES in graph.operators else graph


@partial(entry, _nrt=False)
def _count(
    padded: np.ndarray,
    dilation: int,
    plan: np.ndarray,
    levels: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add up a third of each filter's ramp. `plan` has its three peaks, and its stretch's ends."""
    length = len(padded) - 8 * dilation
    for first in range(0, length, TILE):
        last = min(first + TILE, length)
        for t in range(first, last):
            total = load(padded, t)
            for k in range(1, 9):
                total += load(padded, t + k * dilation)
            store(means, t - first, total / 3)
        for f in range(len(plan)):
            a, b, c = plan[f, 0] * dilation, plan[f, 1] * dilation, plan[f, 2] * dilation
            level, count = spread(levels[f] / 3), load(counts, f)
            for t in range(max(first, plan[f, 3]), min(last, plan[f, 4])):
                y = load(padded, t + a) + load(padded, t + b) + load(padded, t + c)
                count += minimum(maximum(y - load(means, t - first) - level, 0.0), RAMP / 3)
            store(counts, f, count)


def rocket_features(x: np.ndarray, layer: Mapping[str, np.ndarray]) -> np.ndarray:
    """As the operator's source gives them."""
    cases, channels, length = x.shape
    dilations, order = dilations_for(length), layer["kept"].argsort(kind="stable")
    levels = layer["levels"][order]
    row, stretch, kind = formulas().rocket_choices(layer["kept"][order].astype(int))
    inside, at = formulas().rocket_stretches(length, dilations), (row % len(dilations), stretch)
    first, size = inside.argmax(2)[at], inside.sum(2).astype(int)[at]
    plan = np.column_stack([formulas().rocket_peaks()[kind], first, first + size])
    rows, starts = np.unique(row, return_index=True)
    sources, reach = formulas().rocket_sources(channels).astype(np.float32), 4 * dilations[-1]
    padded = np.zeros((len(sources), length + 2 * reach, LANES), np.float32)
    means, y = np.empty((TILE, LANES), np.float32), np.empty((cases, len(row)), np.float32)
    for start in range(0, cases, LANES):
        block, counts = x[start : start + LANES], np.zeros((len(row), LANES), np.float32)
        padded[:, reach:-reach, : len(block)] = np.einsum("sc,nct->stn", sources, block)
        for each, own in zip(rows, map(slice, starts, [*starts[1:], None]), strict=True):
            source, dilation = each // len(dilations), dilations[each % len(dilations)]
            seen = padded[source, reach - 4 * dilation : reach + length + 4 * dilation]
            _count(seen, dilation, plan[own], levels[own], means, counts[own])
        y[start : start + LANES, order] = counts[:, : len(block)].T * (3 / RAMP / length)
    return y
