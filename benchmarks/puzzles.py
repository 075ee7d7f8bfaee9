"""The strategies on royal tree and DMax: `python benchmarks/puzzles.py`.

It counts candidates and not seconds, so its figures are the same on any machine.
"""

import argparse
import runpy
from pathlib import Path
from typing import NamedTuple

import ledger
import pandas as pd

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "puzzles.py"))
SEEDS = {"bayes": 20, "context-free": 5, "gp": 5, "random": 5}


class Job(NamedTuple):
    puzzle: str
    strategy: str
    seed: int


def run_job(job):
    best, goal = EXAMPLE["solve"](*job)
    return {"solved": best.score <= goal, "found_at": best.found_at, "share": best.score / goal}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategies", nargs="*", default=list(SEEDS), choices=list(SEEDS))
    ledger.add_options(parser)
    options = parser.parse_args()
    jobs = [
        Job(puzzle, strategy, seed)
        for strategy in options.strategies
        for puzzle in EXAMPLE["PUZZLES"]
        for seed in range(SEEDS[strategy])
    ]
    results = pd.DataFrame(ledger.run_jobs(run_job, jobs, options))
    rows = []
    for names, runs in results.groupby(["puzzle", "strategy"]):
        counts = runs.found_at[runs.solved]
        spent = (
            f"{counts.mean():,.0f} ({counts.min():,} to {counts.max():,})" if any(counts) else ""
        )
        rows.append([*names, f"{len(counts)} of {len(runs)}", spent, f"{runs.share.median():.1%}"])
    head = ["Puzzle", "Strategy", "Solved", "Candidates: mean (range)", "Median share of optimum"]
    ledger.print_table("Each run stops at the optimum, or at 50,000 candidates", head, rows)


if __name__ == "__main__":
    main()
