"""Tree search beside Operon and the linear model: `python benchmarks/tree_search.py`.

Each run has one core and its own seed. All sides get the same cases.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from itertools import product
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
from ntc.grammar import format_grammar, load_grammar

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
EQUAL_SIZE = {"symbolic, 50 nodes": "Operon A", "symbolic, 80 nodes": "Operon B"}
"""Operon's length and our `nodes` both count a weighted input as one."""
METHODS = ["linear", *OPERON, "sigma-pi", *EQUAL_SIZE]
WARMING_EVALUATIONS = 1000


class Job(NamedTuple):
    task: str
    method: str
    budget: float
    seed: int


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
def grammar_of(method: str) -> Any:
    if method not in EQUAL_SIZE:
        return method
    lines = format_grammar(load_grammar("symbolic")).splitlines()
    bound = f"require nodes <= {OPERON[EQUAL_SIZE[method]]['max_length']}"
    return ntc.parse_grammar(
        "\n".join([*(line for line in lines if not line.startswith("require nodes")), bound])
    )


def search(job: Job, data: Dataset, **budget: Any) -> ntc.Run:
    return ntc.search_grammar(grammar_of(job.method), data, jobs=1, seed=job.seed, **budget)


def overhead(job: Job, data: Dataset) -> float:
    """The seconds that a warm call spends before and after its search. They count as ours."""
    search(job, data, evaluations=100)
    began = perf_counter()
    run = search(job, data, evaluations=WARMING_EVALUATIONS)
    return perf_counter() - began - run.summary["seconds"]


def fit_ntc(job: Job, data: Dataset, seconds: float) -> Fitted:
    model = search(job, data, time=f"{max(seconds, 0.001):.3f}s").pick(0)
    return Fitted(model.predict(data.test.x), model.n_params, model.graph.size)


def run_job(folder: Path, job: Job) -> dict[str, Any]:
    data = load_task(folder, job.task)
    kept_back = 0.0 if job.method in ("linear", *OPERON) else overhead(job, data)
    began = perf_counter()
    if job.method == "linear":
        fitted = fit_standardised(data, fit_linear)
    elif job.method in OPERON:
        fitted = fit_standardised(data, lambda *arrays: fit_operon(job, *arrays))
    else:
        fitted = fit_ntc(job, data, job.budget - kept_back)
    seconds = perf_counter() - began
    y = np.ravel(data.test.y)
    nmse = float(np.mean((np.ravel(fitted.predictions) - y) ** 2) / y.var())
    return {"nmse": nmse, "weights": fitted.weights, "nodes": fitted.nodes, "seconds": seconds}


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--tasks", nargs="+", default=TASKS, choices=TASKS)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument(
        "--budgets",
        nargs="*",
        type=float,
        default=[1.5, 6, 60],
        help="Seconds. Operon takes only whole ones. With none, just print the tables.",
    )
    parser.add_argument("--seeds", type=int, default=5)
    ledger.add_options(parser)
    options = parser.parse_args()

    jobs = (
        Job(task, method, 0, 0) if method == "linear" else Job(task, method, budget, seed)
        for budget, seed, task, method in product(
            sorted(options.budgets), range(options.seeds), options.tasks, options.methods
        )
        if method not in OPERON or budget % 1 == 0
    )
    if results := ledger.run_jobs(partial(run_job, options.data), jobs, options):
        report(results)


if __name__ == "__main__":
    main()
