"""Trained exports beside the plain module: `python benchmarks/network_inference.py`.

Each side has one thread, the same weights, and prepared cases of the size of the VT alarms.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

from functools import partial
from random import Random
from statistics import geometric_mean
from timeit import timeit

import ledger
import numpy as np
import torch

from ntc.emit import build_module, emit, load_source, read_weights
from ntc.grammar import load_grammar
from ntc.ir import Signature
from ntc.space import Space

CHANNELS = {"signal": 3, "lfe": 1}
LENGTH, DERIVATIONS, ROUNDS = 5000, 6, 7


def best_seconds(calls, number):
    """In turns, so that a slow spell of the machine hits all alike."""
    return (
        np.min([[timeit(call, number=number) for call in calls] for _ in range(ROUNDS)], 0) / number
    )


def measure(graph, cases):
    plain, x = build_module(graph), torch.randn(cases, *graph.shapes[0])
    with torch.no_grad():
        plain(torch.randn(8, *graph.shapes[0]))  # gives batch norm some statistics
        weights = read_weights(graph, plain.eval())
        exported = load_source(emit(graph, "torch", weights=weights)).Model()
        forward = load_source(emit(graph, "numpy", weights=weights)).forward
        torch.testing.assert_close(exported(x), plain(x), rtol=1e-3, atol=1e-4)
        calls = partial(plain, x), partial(exported, x), partial(forward, x.numpy())
        return best_seconds(calls, 1 if cases > 1 else 10)


def main():
    rows = []
    for grammar, channels in CHANNELS.items():
        space = Space(load_grammar(grammar), Signature((channels, LENGTH), 2))
        for cases in (100, 1):
            graphs = (space.derive(Random(seed)).graph for seed in range(DERIVATIONS))
            plain, *others = np.transpose([measure(graph, cases) for graph in graphs])
            speeds = [
                f"{geometric_mean(each):.2f}x ({each.min():.2f} to {each.max():.2f})"
                for each in plain / others
            ]
            rows.append(
                [f"`{grammar}`", str(cases), f"{1000 * geometric_mean(plain):.2g}", *speeds]
            )
    head = ["Grammar", "Records", "Plain module, ms", "`torch` export", "`numpy` export"]
    ledger.print_table("Speed over the plain module's: the geometric mean (range)", head, rows)


if __name__ == "__main__":
    main()
