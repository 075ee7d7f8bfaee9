"""The network trainer beside a plain PyTorch loop: `python benchmarks/network_training.py`.

Both train the emitted modules of the same derivations, on random signals of the size of the VT
alarms, for equal epochs with AdamW, and score them on validation cases. Building is timed too;
imports and a first candidate are not. Every row runs in fresh processes.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from random import Random
from time import perf_counter

import numpy as np
import torch
import torch.nn.functional as F

from ntc.emit import build_module
from ntc.grammar import load_grammar
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.prepare.prepared import Part, Prepared
from ntc.search.jobs import WORKER_ENVIRONMENT
from ntc.space import Space
from ntc.train.networks import NetworkTrainer

CHANNELS = {"lfe": 1, "signal": 3}
LENGTH, TRAIN, VALID, BATCH = 5000, 174, 44, 32
WIDTHS = 8, 12, 16
ALLOCATOR = {name: value for name, value in WORKER_ENVIRONMENT.items() if "MALLOC" in name}


@cache
def data(grammar):
    chance, channels = np.random.default_rng(0), CHANNELS[grammar]
    columns = tuple(Column(str(channel)) for channel in range(channels))
    parts = [
        Part(chance.standard_normal((n, channels, LENGTH), np.float32), np.arange(n) % 2)
        for n in (TRAIN, VALID)
    ]
    return Prepared(Preparation(columns, ("label",), (0, 1), Signal((LENGTH,))), *parts)


@cache
def candidate(grammar, seed):
    pins = {"c": WIDTHS[seed % len(WIDTHS)]} | ({"members": 1} if grammar == "signal" else {})
    space = Space(load_grammar(grammar, pins), data(grammar).preparation.signature)
    return space.derive(Random(seed))


def plain_loop(grammar, seed, epochs, device="cpu"):
    train, valid = data(grammar).train, data(grammar).valid
    arrays = train.x, train.y, valid.x, valid.y
    x, y, valid_x, valid_y = (torch.from_numpy(each).to(device) for each in arrays)
    module = build_module(candidate(grammar, seed).graph).to(device)
    optimiser = torch.optim.AdamW(module.parameters(), 0.01)
    for _ in range(epochs):
        for batch in torch.randperm(len(x), device=device).split(BATCH):
            optimiser.zero_grad()
            F.cross_entropy(module(x[batch]), y[batch]).backward()
            optimiser.step()
    with torch.no_grad():
        F.cross_entropy(module.eval()(valid_x), valid_y).item()


def ntc_trainer(grammar, seed, epochs, device="cpu"):
    _, graph, settings, inherited, _ = candidate(grammar, seed)
    settings = {**settings, "epochs": epochs, "batch": BATCH}
    NetworkTrainer(data(grammar), device).train(graph, settings, inherited, seed)


def start(train, grammar, count, threads, ready):
    torch.set_num_threads(threads)
    for seed in range(count):
        candidate(grammar, seed)
    train(grammar, 0, 1)
    ready.wait()


def seconds(train, grammar, count, epochs, workers, threads):
    context = get_context("spawn")
    ready = context.Barrier(workers + 1, timeout=120)
    with ProcessPoolExecutor(
        workers, context, start, (train, grammar, count, threads, ready)
    ) as pool:
        seeds = sorted(range(count), key=lambda seed: -candidate(grammar, seed).graph.flops)
        jobs = [pool.submit(train, grammar, seed, epochs) for seed in seeds]
        ready.wait()
        begun = perf_counter()
        for job in jobs:
            job.result()
        return perf_counter() - begun


def peak_flops():
    """Of a large matrix product on one thread."""
    torch.set_num_threads(1)
    matrix, best = torch.randn(1536, 1536), np.inf
    for _ in range(5):
        begun = perf_counter()
        matrix @ matrix
        best = min(best, perf_counter() - begun)
    return 2 * len(matrix) ** 3 / best


def training_flops(graph):
    """A product forwards and two backwards, but only one for the stem, whose input is fixed."""
    stem = graph.owners[0]
    saved = graph.operators[stem].flops(graph.incoming(stem), *graph.arguments[stem])
    return 3 * graph.flops - saved


def compare(grammar, cores, count, epochs, peak):
    work = epochs * TRAIN * sum(training_flops(candidate(grammar, n).graph) for n in range(count))
    plain = seconds(plain_loop, grammar, count, epochs, 1, cores)
    rows = {"plain loop": plain, "ntc": seconds(ntc_trainer, grammar, count, epochs, cores, 1)}
    os.environ.update(ALLOCATOR)
    rows["ntc, glibc keeps memory"] = seconds(ntc_trainer, grammar, count, epochs, cores, 1)
    for name in ALLOCATOR:
        del os.environ[name]
    for name, taken in rows.items():
        figures = f"{taken / count:.2f} | {plain / taken:.1f}x | {work / taken / cores / peak:.0%}"
        print(f"| `{grammar}` | {cores} | {name} | {figures} |", flush=True)


def compare_on_gpu(grammar, workers, count, epochs):
    plain = seconds(partial(plain_loop, device="cuda"), grammar, count, epochs, 1, 1)
    ours = seconds(partial(ntc_trainer, device="cuda"), grammar, count, epochs, workers, 1)
    print(f"| `{grammar}` | {workers} | ntc, cuda | {ours / count:.2f} | {plain / ours:.1f}x | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grammars", nargs="+", default=list(CHANNELS), choices=list(CHANNELS))
    parser.add_argument("--cores", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--candidates", type=int, default=6)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    options = parser.parse_args()
    peak = peak_flops()
    print(f"A matrix product runs at {peak / 1e9:.0f} GFLOP/s on one thread.\n")
    print("| Grammar | Cores | Trainer | Seconds a candidate | Speed | Share of the peak |")
    print("|---|---|---|---|---|---|")
    for grammar in options.grammars:
        for cores in options.cores:
            run = compare_on_gpu if options.device == "cuda" else partial(compare, peak=peak)
            run(grammar, cores, options.candidates, options.epochs)


if __name__ == "__main__":
    main()
