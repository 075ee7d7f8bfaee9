"""`signal` with default settings on five kinds of data: `python benchmarks/signals.py`.

All six rows take about 80 minutes, one run at a time. `--rows` and `--tasks` take a subset.
`--aeon PYTHON`, the interpreter of an environment with aeon, adds two Rockets on the alarms.
"""

import argparse
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import ledger
import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, roc_auc_score

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions


class Row(NamedTuple):
    folder: str
    seconds: int
    bound: str | None = None
    peer: str | None = None
    """A column of the folder's published.csv."""
    seeds: int = 1


ROWS = {
    "archive": Row("archive", 30, peer="MultiRocketHydra"),
    "quick": Row("archive", 3, peer="MiniRocket"),
    "small": Row("archive", 30, "params <= 2000 + 100 * outputs", "LITE"),
    "multivariate": Row("archive/multivariate", 30, peer="HC2"),
    "alarms": Row("vt-alarms", 120, seeds=2),
    "beats": Row("mit-bih", 300, "params <= 4000"),
}
ROCKETS = dict.fromkeys(["MiniRocket", "MultiRocket"], Row("vt-alarms", 120))
BEATS = {
    "annotations": "atr",
    "window": "-0.25s:0.45s",
    "split": "part",
    "classes": ["N=N,L,R,e,j", "S=A,a,J,S", "V=V,E"],
}


class Job(NamedTuple):
    row: str
    task: str
    seed: int
    jobs: int


def tasks_of(data, row):
    splits = [f"split{number}" for number in range(5)]
    named = dict.fromkeys(["alarms", *ROCKETS], splits) | {"beats": ["beats"]}
    return named.get(row) or sorted(path.stem for path in (data / ROWS[row].folder).glob("*.npz"))


def load_task(folder, job):
    if job.row in ("alarms", *ROCKETS):
        options = {"channels": "0,1,PLETH/ABP", "target": "alarm", "split": job.task}
        return load_dataset(folder, DataOptions(labels=folder / "splits.csv", **options), job.seed)
    if job.row == "beats":
        return load_dataset(folder, DataOptions(labels=folder / "split.csv", **BEATS), job.seed)
    return load_dataset(folder / f"{job.task}.npz", DataOptions(), job.seed)


@cache
def warm_up():
    """Loads the libraries and the kernels, on made-up data."""
    x = np.random.default_rng(0).normal(size=(40, 1, 30))
    grammar = ntc.load_grammar("signal", {"updates": 2})
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "cases.npz"), x=x, y=np.arange(40) % 2)
        ntc.search_grammar(grammar, path, evaluations=1)


def run_rocket(python, name, data):
    """Records are standardised one by one, and MultiRocket gets them at half the rate."""
    prepared = data.prepare("case")
    x = np.concatenate([prepared.train.x, prepared.valid.x])
    test = data.test.apply(prepared.preparation.source().load().prepare).astype(x.dtype)
    if name == "MultiRocket":
        x, test = ((each[..., ::2] + each[..., 1::2]) / 2 for each in (x, test))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "cases.npz"), x=x, y=prepared.targets, test=test)
        subprocess.run([python, Path(__file__).with_name("rocket.py"), name, path], check=True)
        found = dict(np.load(path))
    actual, scores = data.task.actual(data.test), found["scores"]
    metrics = {"accuracy": accuracy_score(actual, scores > 0), "auc": roc_auc_score(actual, scores)}
    return metrics | {"seconds": round(float(found["seconds"]), 1)}


def run_job(options, job):
    row = (ROWS | ROCKETS)[job.row]
    data = load_task(options.data / row.folder, job)
    if job.row in ROCKETS:
        return run_rocket(options.aeon, job.row, data)
    warm_up()
    grammar = ntc.load_grammar("signal", bounds=[row.bound] if row.bound else [])
    began = perf_counter()
    summary = ntc.search_grammar(
        grammar, data, time=row.seconds, jobs=job.jobs, seed=job.seed
    ).summary
    result = {"seconds": round(perf_counter() - began, 1)}
    result |= {name: summary[name] for name in ("params", "trained")}
    result |= {name: summary["test"].get(name) for name in ("accuracy", "auc")}
    if job.row == "beats":
        confusion, labels = np.array(summary["confusion"]), data.preparation.labels
        found = zip(labels, confusion.diagonal() / confusion.sum(1), strict=True)
        result |= {f"sensitivity {label}": share for label, share in found}
    print(*job[:3], result, flush=True)
    return result


def report(folder, results):
    measures = ["accuracy", "auc", "sensitivity S", "sensitivity V"]
    rows = []
    for name, runs in results.groupby("row", sort=False):
        row, peer = (ROWS | ROCKETS)[name], ""
        if row.peer:
            published = pd.read_csv(folder / row.folder / "published.csv", index_col="dataset")
            peer = f"{published[row.peer].reindex(runs.task).mean():.3f} ({row.peer})"
        means = runs.reindex(columns=measures).astype(float).mean(skipna=False)
        figures = ["" if np.isnan(each) else f"{each:.3f}" for each in means]
        params = "" if name in ROCKETS else f"{runs.params.max():,.0f}"
        costs = params, f"{runs.seconds.max():g} of {row.seconds}"
        rows.append([name, str(len(runs)), *figures, peer, *costs])
    head = ["Row", "Runs", *measures, "Published", "Most parameters", "Most seconds"]
    ledger.print_table("Means over the runs, on the test cases", head, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--rows", nargs="*", default=list(ROWS), choices=ROWS)
    parser.add_argument("--tasks", nargs="*", help="Such as GunPoint or split0. By default, all.")
    parser.add_argument("--jobs", type=int, default=1, help="Workers of each search.")
    parser.add_argument("--aeon", type=Path, metavar="PYTHON")
    ledger.add_options(parser)
    options = parser.parse_args()
    jobs = [
        Job(row, task, seed, options.jobs)
        for row in [*options.rows, *(ROCKETS if options.aeon else ())]
        for seed in range((ROWS | ROCKETS)[row].seeds)
        for task in tasks_of(options.data, row)
        if not options.tasks or task in options.tasks
    ]
    results = ledger.run_jobs(partial(run_job, options), jobs, options)
    report(options.data, pd.DataFrame(results))


if __name__ == "__main__":
    main()
