"""What a search costs besides training: `python benchmarks/coordinator.py [feed|memory]`.

`feed` runs searches on a local Dask cluster and sets the coordinator's processor time for a
candidate beside a worker's, which says how many workers it can keep busy. `memory` follows the
resident size over a million tree evaluations.
"""

import sys
import tempfile
from time import process_time

import numpy as np
import pandas as pd
import psutil
from distributed import LocalCluster

import ntc

WORKERS = 4


def table(rows):
    x = np.random.default_rng(0).uniform(size=(rows, 8))
    y = np.sin(np.pi * x[:, 0] * x[:, 1]) + 2 * (x[:, 2] - 0.5) ** 2 + x[:, 3] + 0.1 * x[:, 7]
    return pd.DataFrame(x[:, :7]).add_prefix("x").assign(y=y)


def feed():
    """The scheduler runs in this process, so its time counts as the coordinator's."""
    print("| Search | Coordinator, ms | Worker, ms | Workers fed |\n|---|---|---|---|")
    cluster = LocalCluster(WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    workers = [psutil.Process(worker.pid) for worker in cluster.workers.values()]
    for name, grammar, data, options in (
        ("Trees, `gp`, 1,000 rows", "sigma-pi", table(1000), {"evaluations": 40_000}),
        ("Trees, `gp`, 100,000 rows", "sigma-pi", table(100_000), {"evaluations": 4000}),
        ("Trees, `bayes`", "sigma-pi", table(1000), {"evaluations": 4000, "strategy": "bayes"}),
        ("Networks, `gp`", "lfe", "pulses", {"evaluations": 32, "population": 8}),
    ):
        marks = []

        def mark(progress, marks=marks):
            if progress.counts.generations > 1:  # by then all is imported and loaded
                working = sum(sum(worker.cpu_times()[:2]) for worker in workers)
                marks.append((progress.counts.trained, process_time(), working))

        with tempfile.TemporaryDirectory() as folder:
            fixed = {"strategy": "gp", "cluster": cluster.scheduler_address, "on_progress": mark}
            ntc.search_grammar(grammar, data, folder, **fixed | options)
        trained, ours, theirs = np.subtract(marks[-1], marks[0])
        each = 1e3 / trained
        print(f"| {name} | {ours * each:.3g} | {theirs * each:.3g} | {theirs / ours:.1f} |")
    cluster.close()


def memory():
    process, sizes = psutil.Process(), []
    with tempfile.TemporaryDirectory() as folder:
        run = ntc.search_grammar(
            "sigma-pi",
            table(100),
            folder,
            evaluations=1_000_000,
            on_progress=lambda _: sizes.append(process.memory_info().rss / 1e6),
        )
    print(
        f"{run.summary['evaluations']:,} evaluations in {run.summary['seconds']:.0f} s: "
        f"{sizes[0]:.0f} MB after the first batch, and at most {max(sizes) - sizes[0]:.0f} MB more"
    )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["feed", "memory"]:
        {"feed": feed, "memory": memory}[part]()
