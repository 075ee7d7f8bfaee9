"""Tree search beside Operon and the linear model: `python benchmarks/tree_search.py`.

Each run has one core and its own seed. All sides get the same cases. ntc's clock covers the whole
call of `search_grammar`, with its final training and its scoring of the test. Operon's covers
`fit`. Neither covers imports, loading the kernel or reading the data.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise, product
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any, NamedTuple

import ledger
import numpy as np
import pandas as pd
from pyoperon.sklearn import SymbolicRegressor
from tree_tasks import TASKS, load_task

import ntc
from ntc.data.dataset import Dataset

OPERON = {
    "Operon A": {
        "objectives": ["r2", "length"],
        "model_selection_criterion": "bayesian_information_criterion",
        "max_length": 50,
        "optimizer_iterations": 2,
        "population_size": 300,
    },
    "Operon B": {
        "objectives": ["r2"],
        "max_length": 80,
        "optimizer_iterations": 4,
        "population_size": 150,
    },
}
METHODS = ["linear", *OPERON, "sigma-pi", "symbolic"]


class Job(NamedTuple):
    task: str
    method: str
    budget: float
    seed: int


class CoresJob(NamedTuple):
    task: str
    cores: int
    evaluations: int | None


class Fitted(NamedTuple):
    predictions: np.ndarray
    weights: int
    nodes: int


def flat(values: Any) -> np.ndarray:
    return np.asarray(values, float).reshape(len(values), -1)


def fit_standardised(data: Dataset, fit: Callable[..., Fitted]) -> Fitted:
    x = np.concatenate([flat(part.x) for part in (data.train, data.valid) if len(part)])
    y = np.concatenate([np.ravel(part.y) for part in (data.train, data.valid)])
    inputs, test = ((each - x.mean(0)) / x.std(0) for each in (x, flat(data.test.x)))
    fitted = fit(inputs, (y - y.mean()) / y.std(), test)
    return fitted._replace(predictions=fitted.predictions * y.std() + y.mean())


def fit_linear(x: np.ndarray, y: np.ndarray, test: np.ndarray) -> Fitted:
    inputs = x.shape[1]
    return Fitted(test @ np.linalg.lstsq(x, y, rcond=1e-8)[0], inputs + 1, inputs + 2)


def fit_operon(job: Job, x: np.ndarray, y: np.ndarray, test: np.ndarray) -> Fitted:
    regressor = SymbolicRegressor(
        allowed_symbols="add,sub,mul,aq,tanh,constant,variable",
        generations=10**9,
        max_evaluations=10**15,
        max_time=int(job.budget),
        n_threads=1,
        random_state=job.seed,
        **OPERON[job.method],
    ).fit(x, y)
    tree = regressor.model_
    return Fitted(regressor.predict(test), tree.CoefficientsCount, tree.Length)


@cache
def warm_up(folder: Path, task: str, grammar: str) -> None:
    """Loads the libraries and kernels."""
    ntc.search_grammar(grammar, load_task(folder, task), evaluations=100)


def fit_ntc(job: Job, data: Dataset) -> Fitted:
    model = ntc.search_grammar(job.method, data, seed=job.seed, time=job.budget).model
    return Fitted(model.predict(data.test.x), model.n_params, model.graph.size)


def run_job(folder: Path, job: Job) -> dict[str, Any]:
    data = load_task(folder, job.task)
    if job.method not in ("linear", *OPERON):
        warm_up(folder, job.task, job.method)
    began = perf_counter()
    if job.method == "linear":
        fitted = fit_standardised(data, fit_linear)
    elif job.method in OPERON:
        fitted = fit_standardised(data, lambda *arrays: fit_operon(job, *arrays))
    else:
        fitted = fit_ntc(job, data)
    seconds = perf_counter() - began
    y = np.ravel(data.test.y)
    nmse = float(np.mean((np.ravel(fitted.predictions) - y) ** 2) / y.var())
    print(*job, f"NMSE {nmse:.3g} in {seconds:.2f} s", sep=", ", flush=True)
    return {"nmse": nmse, "weights": fitted.weights, "nodes": fitted.nodes, "seconds": seconds}


def run_on_cores(folder: Path, job: CoresJob) -> dict[str, Any]:
    """The whole call includes starting the worker. The second half of the search does not."""
    warm_up(folder, job.task, "sigma-pi")
    began = perf_counter()
    run = ntc.search_grammar(
        "sigma-pi", load_task(folder, job.task), evaluations=job.evaluations, jobs=job.cores
    )
    seconds = perf_counter() - began
    marks = [event["seconds"] for event in run.journal if event["event"] == "generation"]
    counts = [event["evaluations"] for event in run.journal if event["event"] == "generation"]
    print(*job, f"{seconds:.2f} s", sep=", ", flush=True)
    half = np.searchsorted(counts, counts[-1] / 2, "right") - 1
    return {"seconds": seconds, "second half": marks[-1] - marks[half]}


def report_cores(results: list[dict[str, Any]]) -> None:
    table = pd.DataFrame(results).groupby(["cores", "task"])[["seconds", "second half"]].median()
    ratios = table.loc[1] / table.loc[2]
    rows = [
        [task, f"{table.seconds[1, task]:.1f}", *(f"{each:.2f}x" for each in ratios.loc[task])]
        for task in ratios.index
    ]
    head = ["Task", "One core, s", "The whole call", "The second half of the search"]
    ledger.print_table("The speed-up of the same search on two cores", head, rows)


def report_budgets(table: pd.DataFrame) -> None:
    """A longer search goes on from a shorter one of its seed, so only such pairs are compared."""
    nmse = table[table.method == "sigma-pi"].set_index(["budget", "task", "seed"]).nmse.sort_index()
    rows = []
    for short, long in pairwise(nmse.index.unique("budget")):
        ratios = (nmse[long] / nmse[short]).dropna().groupby("task").agg(geometric_mean)
        wins = f"{(ratios < 1).sum()} of {len(ratios)}"
        rows.append([f"{long:g} s over {short:g} s", f"{geometric_mean(ratios):.2f}", wins])
    title = "Our NMSE over that of a shorter search with the same seed"
    ledger.print_table(title, ["", "Geometric mean", "Tasks that gain"], rows)


def report(results: list[dict[str, Any]]) -> None:
    table = pd.DataFrame(results).fillna({"nmse": np.inf})
    runs = {
        key: group.groupby("task").median(numeric_only=True).assign(seeds=group.task.value_counts())
        for key, group in table.groupby(["method", "budget"])
    }
    runs = dict(sorted(runs.items(), key=lambda run: (METHODS.index(run[0][0]), run[0][1])))
    names = {key: f"{key[0]}, {key[1]:g} s" if key[1] else key[0] for key in runs}
    tasks = [task for task in TASKS if task in set(table.task)]
    for title, cell in {
        "Test NMSE, median over the seeds": "{0.nmse:.3g}",
        "Weights / nodes": "{0.weights:.0f} / {0.nodes:.0f}",
        "Seconds taken in all (seeds)": "{0.seconds:.2f} ({0.seeds:.0f})",
    }.items():
        rows = [
            [task, *(cell.format(r.loc[task]) if task in r.index else "" for r in runs.values())]
            for task in tasks
        ]
        ledger.print_table(title, ["Task", *names.values()], rows)

    peers = [key for key in runs if key[0] in ("linear", *OPERON)]
    rows = []
    for ours in (key for key in runs if key not in peers):
        rows.append([names[ours]])
        for peer in peers:
            ratios = (runs[ours].nmse / runs[peer].nmse).dropna()
            is_whole = len(ratios) == len(tasks)
            rows[-1].append(
                f"{geometric_mean(ratios):.2f} ({ratios.max():.2f})" if is_whole else ""
            )
    title = "Our NMSE over theirs: the geometric mean over the tasks (and the worst task)"
    ledger.print_table(title, ["", *(names[peer] for peer in peers)], rows)
    report_budgets(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--budgets", nargs="*", type=float, default=[0.6, 6, 60], help="Seconds.")
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[5], help="One count, or one for each budget."
    )
    parser.add_argument(
        "--operon-budgets", nargs="*", type=int, default=[6], help="Those that Operon runs too."
    )
    parser.add_argument(
        "--cores", nargs="*", default=[], choices=TASKS, help="Tasks to time on one and two cores."
    )
    parser.add_argument("--evaluations", type=int, help="For --cores; by default a search's own.")
    ledger.add_options(parser)
    options = parser.parse_args()
    seeds = options.seeds * len(options.budgets) if len(options.seeds) == 1 else options.seeds

    jobs = [
        Job(task, method, 0, 0) if method == "linear" else Job(task, method, budget, seed)
        for budget, count in zip(options.budgets, seeds, strict=True)
        for seed, task, method in product(range(count), options.tasks, options.methods)
        if method not in OPERON or budget in options.operon_budgets
    ]
    jobs.sort(key=lambda job: -job.budget)  # so that no worker is left alone with a long one
    ledger.run_jobs(partial(run_job, options.data), jobs, options)
    options.workers = 1
    timings = (CoresJob(*each, options.evaluations) for each in product(options.cores, (1, 2)))
    results = ledger.run_jobs(partial(run_on_cores, options.data), timings, options)
    if searches := [each for each in results if "method" in each]:
        report(searches)
    if timed := [each for each in results if "cores" in each]:
        report_cores(timed)


if __name__ == "__main__":
    main()
