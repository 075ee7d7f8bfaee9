"""The strategies on real tasks, at equal budgets: `python benchmarks/strategies.py`.

They are compared by the best score that they reach, which is an estimate of the loss on unseen
cases. Test cases take no part, since the defaults follow from these figures.
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import ledger
import pandas as pd
from tree_tasks import load_task

import ntc
from ntc.search.strategies import STRATEGIES

TREES = "heart, 3 columns", "laser", "concrete", "airfoil"
BUDGETS = {"3 s": {"time": 3}, "2,000 candidates": {"evaluations": 2000}}


class Job(NamedTuple):
    budget: str
    task: str
    strategy: str
    seed: int


def run_job(folder, job):
    import pgmpy.causal_discovery  # noqa: F401  (loading it is no part of a search's time)

    options = {"strategy": job.strategy, "seed": job.seed, **BUDGETS[job.budget]}
    run = ntc.search_grammar("sigma-pi", load_task(folder, job.task), **options)
    return {name: run.summary[name] for name in ("score", "trained", "seconds")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--budgets", nargs="*", default=list(BUDGETS), choices=list(BUDGETS))
    parser.add_argument("--seeds", type=int, default=3)
    ledger.add_options(parser)
    options = parser.parse_args()
    jobs = [
        Job(budget, task, strategy, seed)
        for budget in options.budgets
        for seed in range(options.seeds)
        for task in TREES
        for strategy in STRATEGIES
        if strategy != "grow"
    ]
    results = pd.DataFrame(ledger.run_jobs(partial(run_job, options.data), jobs, options))
    for budget, runs in results.groupby("budget"):
        scores = runs.pivot_table("score", "strategy", "task", "median")
        rows = [
            [
                f"`{name}`",
                *(f"{score:.3g}" for score in row),
                f"{geometric_mean(row / scores.loc['random']):.2f}",
                f"{runs.trained[runs.strategy == name].median():,.0f}",
            ]
            for name, row in scores.iterrows()
        ]
        head = ["Strategy", *scores.columns, "Over `random`", "Trained"]
        ledger.print_table(f"{budget}: the median of the best scores", head, rows)


if __name__ == "__main__":
    main()
