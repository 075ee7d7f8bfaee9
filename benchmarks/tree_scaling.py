"""How tree search scales with cores and rows, and how soon it starts.

`python benchmarks/tree_scaling.py [cores] [rows] [start]`. Every measurement has a fresh process.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter, time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import ntc

MEGABYTE = 1e6
FIRST_CANDIDATES = """
import sys, time, ntc
times = []
ntc.search_grammar(
    "sigma-pi", sys.argv[1], evaluations=1, on_progress=lambda _: times.append(time.time())
)
print(times[0])
"""


class Measured(NamedTuple):
    seconds: float
    """Of the whole call."""
    per_candidate: float
    """From the first candidates to the last, so without starting the workers."""
    peak_bytes: int


def friedman(rows: int, columns: int) -> pd.DataFrame:
    """Friedman's first problem. The target is the last column."""
    chance = np.random.default_rng(0)
    values = chance.random((rows, columns + 1))
    a, b, c, d, e = values[:, :5].T
    values[:, -1] = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    values[:, -1] += chance.standard_normal(rows)
    return pd.DataFrame(values, columns=[f"x{at}" for at in range(columns + 1)], copy=False)


def measure(rows: int, columns: int, evaluations: int, jobs: int = 1) -> Measured:
    table = friedman(rows, columns)
    marks: dict[int, float] = {}
    began = perf_counter()
    ntc.search_grammar(
        "sigma-pi",
        table,
        evaluations=evaluations,
        jobs=jobs,
        on_progress=lambda now: marks.setdefault(now.counts.evaluations, perf_counter()),
    )
    seconds, first, last = perf_counter() - began, min(marks), max(marks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return Measured(seconds, (marks[last] - marks[first]) / (last - first), peak)


def afresh(function: Callable[..., Measured], *arguments: Any) -> Measured:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def cores(options: argparse.Namespace) -> None:
    print("| Rows | One core, µs a candidate | Two cores | Speed-up | With start and finish |")
    print("|---|---|---|---|---|")
    for rows in (1000, 10_000):
        one, two = (afresh(measure, rows, 10, 10 * options.evaluations, jobs) for jobs in (1, 2))
        print(
            f"| {rows:,} | {one.per_candidate * 1e6:.0f} | {two.per_candidate * 1e6:.0f} "
            f"| {one.per_candidate / two.per_candidate:.2f}x | {one.seconds / two.seconds:.2f}x |"
        )


def rows(options: argparse.Namespace) -> None:
    print("| Rows of 100 columns | µs a candidate | Seconds in all | Data, MB | Peak, MB ", end="")
    print("| Peak over that of 1,000 rows, in data sizes |\n|---|---|---|---|---|---|")
    fixed = None
    for count in (each for each in (1000, 10_000, 100_000, 1_000_000) if each <= options.most_rows):
        result, size = afresh(measure, count, 100, options.evaluations), count * 101 * 8
        fixed = fixed or result.peak_bytes
        print(
            f"| {count:,} | {result.per_candidate * 1e6:.0f} | {result.seconds:.1f} "
            f"| {size / MEGABYTE:.0f} | {result.peak_bytes / MEGABYTE:.0f} "
            f"| {(result.peak_bytes - fixed) / size:.1f} |"
        )


def start(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        friedman(1000, 10).to_csv(table := Path(folder, "table.csv"), index=False)

        def wait() -> float:
            began = time()
            command = [sys.executable, "-c", FIRST_CANDIDATES, table]
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            return float(subprocess.check_output(command, env=environment)) - began

        first, later = wait(), median(wait() for _ in range(3))
    print("| Seconds from starting Python to the first score | |\n|---|---|")
    print(f"| The first run, which compiles | {first:.1f} |\n| Later runs | {later:.2f} |")


def main() -> None:
    parts = {part.__name__: part for part in (cores, rows, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), help="By default all.")
    parser.add_argument("--evaluations", type=int, default=2000, help="Ten times that for cores.")
    parser.add_argument("--most-rows", type=int, default=1_000_000)
    options = parser.parse_args()
    afresh(measure, 1000, 10, 200)  # fills the kernel's cache
    for name in options.parts or parts:
        parts[name](options)
        print()


if __name__ == "__main__":
    main()
