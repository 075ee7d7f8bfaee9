"""`gp-bayes` beside `gp`, and beside itself with a part left out: `python benchmarks/gp_bayes.py`.

All have equal numbers of candidates on one core. They are compared by the search's own score,
which is an estimate of the loss on unseen cases. Test cases take no part.
"""

import argparse
from functools import partial
from statistics import geometric_mean
from time import perf_counter
from typing import NamedTuple

import feynman
import ledger
import numpy as np
import pandas as pd

import ntc
from ntc.search.strategies.credited import GeneticBayes

TABLES = [
    *["GeographicalOriginalofMusic", "SWD", "auto_price", "cpu_act", "house_16H", "houses"],
    *["pol", "tecator", "wind", "analcatdata_apnea2"],
]
SIGNALS = [
    *["BME", "CBF", "Chinatown", "ECG200", "GunPoint", "ItalyPowerDemand", "Plane"],
    *["SmoothSubspace", "TwoLeadECG", "Wine"],
]
CANDIDATES = {"tables": 6000, "laws": 2000, "signals": 48}
ROWS, NOISE = 500, 0.01
ONE_SHORT_TRAINING = {"mixed": 0, "members": 1, "updates": 40}


class Timed(GeneticBayes, name="whole"):
    seconds = 0.0

    def learned(self):
        began = perf_counter()
        learned = super().learned()
        Timed.seconds += perf_counter() - began
        return learned


class WithoutEdges(Timed, name="without edges"):
    max_parents = 0


class WithoutLibrary(Timed, name="without the library"):
    reuse = 0


class Job(NamedTuple):
    kind: str
    task: str
    strategy: str
    seed: int


def tasks_of(kind):
    """The laws are the longest ten of the part `tune`."""
    lengths = feynman.problems().query("part == 'tune'").formula.str.len()
    return {"tables": TABLES, "laws": lengths.nlargest(10).index, "signals": SIGNALS}[kind]


def grammar_and_data(job):
    if job.kind == "signals":
        return ntc.load_grammar(
            "signal", ONE_SHORT_TRAINING
        ), ledger.DATA / f"archive/{job.task}.npz"
    if job.kind == "laws":
        inputs, targets = feynman.draw(feynman.problems().loc[job.task], ROWS, NOISE, 0)
        return ntc.load_grammar("symbolic", {"simplify": "off"}), inputs.assign(target=targets)
    table = pd.read_parquet(ledger.DATA / f"tables/regression/{job.task}.parquet")
    return "sigma-pi", table.sample(min(len(table), ROWS), random_state=0)


def run_job(job):
    import ntc.search.bayesnet.credit  # loading pgmpy is no part of a search's time

    search = partial(ntc.search_grammar, *grammar_and_data(job), seed=job.seed)
    Timed.seconds = 0.0
    generations = search(strategy=job.strategy, evaluations=CANDIDATES[job.kind]).generations
    return {
        "scores": [(each["evaluations"], each["score"]) for each in generations],
        "seconds": generations[-1]["seconds"],
        "learning": Timed.seconds,
        "edges": generations[-1]["edges"],
    }


def score_after(candidates, scores):
    within = (score for count, score in scores if count <= candidates and score is not None)
    return min(within, default=np.nan)


def report(kind, runs):
    most = CANDIDATES[kind]
    runs = runs.set_index(["strategy", "task", "seed"]).sort_index()
    half, whole = (runs.scores.map(partial(score_after, each)) for each in (most / 2, most))
    rows = []
    for name, own in runs.groupby("strategy"):
        ratios = np.log(whole[name] / whole["gp"]).dropna()
        rows.append(
            [
                name,
                f"{geometric_mean((half[name] / whole['gp']).dropna()):.2f}",
                f"{np.exp(ratios.mean()):.2f} ± {ratios.sem():.2f}",
                f"{geometric_mean((runs.seconds[name] / runs.seconds['gp']).dropna()):.2f}",
                f"{own.learning.sum() / own.seconds.sum():.0%}",
                f"{own.edges.mean():.1f}",
            ]
        )
    head = ["Strategy", "After half", "After all", "Time", "Of it, learning", "Edges"]
    ledger.print_table(f"{kind}: over `gp`'s figures after {most:,} candidates", head, rows)


def main():
    strategies = ["gp", "whole", "without edges", "without the library"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="*", default=list(CANDIDATES), choices=list(CANDIDATES))
    parser.add_argument("--strategies", nargs="*", default=strategies)
    parser.add_argument("--seeds", type=int, default=3)
    ledger.add_options(parser)
    options = parser.parse_args()
    jobs = [
        Job(kind, task, strategy, seed)
        for kind in options.kinds
        for seed in range(options.seeds)
        for task in tasks_of(kind)
        for strategy in options.strategies
    ]
    for kind, runs in pd.DataFrame(ledger.run_jobs(run_job, jobs, options)).groupby("kind"):
        report(kind, runs)


if __name__ == "__main__":
    main()
