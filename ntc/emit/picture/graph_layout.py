"""Places the nodes of an acyclic graph in layers, with lanes for edges that skip some."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import fmean
from typing import NamedTuple

from ntc.diagnostics import InputError

MOST_PLACES = 50_000
"""The layers that all edges cross, added up."""
SWEEPS = 8


class Layout(NamedTuple):
    """Places are the nodes, and after them the points where an edge passes through a layer."""

    layers: list[list[int]]
    across: list[float]
    """The centre of each place within its layer, from 0."""
    routes: list[list[int]]
    """For each edge, its places from source to target."""


def lay_out(breadths: Sequence[float], edges: Sequence[tuple[int, int]], gap: float) -> Layout:
    """Edges are sorted by target and lead to later nodes. All nodes lead to the last."""
    depths = [0] * len(breadths)
    for source, target in reversed(edges):
        depths[source] = max(depths[source], depths[target] + 1)
    if sum(depths[source] - depths[target] for source, target in edges) > MOST_PLACES:
        raise InputError(f"this graph is too large to draw: it needs over {MOST_PLACES:,} places")
    routes = []
    for source, target in edges:
        passed = range(depths[source] - 1, depths[target], -1)
        routes.append([source, *range(len(depths), len(depths) + len(passed)), target])
        depths += passed
    before: list[list[int]] = [[] for _ in depths]
    after: list[list[int]] = [[] for _ in depths]
    for route in routes:
        for source, target in pairwise(route):
            before[target].append(source)
            after[source].append(target)
    # Breadth first from the output, trees and nested branches have no crossings.
    layers = [[len(breadths) - 1]]
    while layer := list(dict.fromkeys(each for place in layers[-1] for each in before[place])):
        layers.append(layer)
    layers.reverse()
    sizes = [*breadths, *[gap] * (len(depths) - len(breadths))]
    across = [0.0] * len(depths)
    for _ in range(SWEEPS):
        for order, neighbours in ((layers[::-1], after), (layers, before)):
            for layer in order:
                wishes = [fmean(across[n] for n in neighbours[at] or [at]) for at in layer]
                spaced = _spaced(wishes, [sizes[at] + gap for at in layer])
                for place, centre in zip(layer, spaced, strict=True):
                    across[place] = centre
    edge = min(centre - size / 2 for centre, size in zip(across, sizes, strict=True))
    return Layout(layers, [centre - edge for centre in across], routes)


def _spaced(wishes: list[float], sizes: list[float]) -> list[float]:
    """The centres nearest to the wishes that keep order and do not overlap, by pooling."""
    packed = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
    pools: list[tuple[float, int]] = []
    for wish, centre in zip(wishes, packed, strict=True):
        total, count = wish - centre, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            earlier = pools.pop()
            total, count = total + earlier[0], count + earlier[1]
        pools.append((total, count))
    shifts = [total / count for total, count in pools for _ in range(count)]
    return [centre + shift for centre, shift in zip(packed, shifts, strict=True)]
