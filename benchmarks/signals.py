"""`signal` beside the Rocket classifiers: `python benchmarks/signals.py --aeon PYTHON`.

PYTHON is the interpreter of an environment that has aeon. Every method fits on the same training
and validation cases, and is scored on the same test cases.
"""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import ledger
import numpy as np
import pandas as pd
from scipy.special import softmax

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.tasks.classification import Classification
from ntc.tasks.scoring import Decisions

HERE = Path(__file__).parent
ALARMS = [f"split{number}" for number in range(5)]
UCR = ["BasicMotions", "ECG200", "GunPoint", "ItalyPowerDemand", "JapaneseVowels", "TwoLeadECG"]
ROCKETS = ["MiniRocket", "MultiRocket"]
METHODS = ["search", "random search", "fixed CNN", *ROCKETS]


class Job(NamedTuple):
    task: str
    method: str
    seed: int
    jobs: int


def load_task(folder, task, seed):
    if task in ALARMS:
        records = folder / "vt-alarms"
        options = {"labels": records / "splits.csv", "target": "alarm", "split": task}
        return load_dataset(records, DataOptions(channels="0,1,PLETH/ABP", **options), seed)
    train, test = (next(folder.glob(f"ucr/{task}_{part}.*")) for part in ("TRAIN", "TEST"))
    return load_dataset(train, DataOptions(test=test), seed)


def run_rocket(python, job, data):
    """Alarms are standardised record by record, and MultiRocket gets them at half the rate."""
    prepared = data.prepare("case" if job.task in ALARMS else "none")
    x = np.concatenate([prepared.train.x, prepared.valid.x])
    test = Classification(prepared.preparation).prepared(data.test).x
    if job.task in ALARMS and job.method == "MultiRocket":
        x, test = ((each[..., ::2] + each[..., 1::2]) / 2 for each in (x, test))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.npz")
        np.savez(path, x=x, y=prepared.targets, test=test)
        subprocess.run([python, HERE / "rocket.py", job.method, path], check=True)
        found = dict(np.load(path))
    return softmax(found["scores"], axis=1), {"seconds": float(found["seconds"])}


def run_ntc(job, data):
    began = perf_counter()
    if job.method == "fixed CNN":
        pins = {"scale": "case", "epochs": 40} if job.task in ALARMS else {}
        grammar = ntc.load_grammar(HERE / "fixed-cnn.ntc", pins)
        run = ntc.train_architecture(grammar, data, seed=job.seed)
    else:
        options = {"strategy": "random"} if job.method == "random search" else {}
        seconds = 300 if job.task in ALARMS else 120
        run = ntc.search_grammar(
            "signal", data, time=seconds, jobs=job.jobs, seed=job.seed, **options
        )
    facts = {name: run.summary[name] for name in ("params", "trained", "score")}
    facts |= {"seconds": perf_counter() - began, "architecture": run.model.architecture}
    return data.test.apply(run.model.predict_proba), facts | {
        "class_weights": run.model.preparation.class_weights
    }


def run_job(options, job):
    data = load_task(options.data, job.task, job.seed)
    run = partial(run_rocket, options.aeon) if job.method in ROCKETS else run_ntc
    probabilities, facts = run(job, data)
    actual = data.task.actual(data.test)
    task = Classification(replace(data.preparation, class_weights=facts.pop("class_weights", ())))
    predicted = task.decide(probabilities)
    right, missed = (predicted == actual).sum(), (predicted < actual).sum()
    metrics = Decisions(actual, probabilities, 1, decide=task.decide).metrics()
    return metrics | facts | {"challenge": right / (len(actual) + 4 * missed)}


def report(results):
    alarms, ucr = (results[results.task.isin(tasks)] for tasks in (ALARMS, UCR))
    measures = ["accuracy", "auc", "challenge", "sensitivity", "specificity"]

    def costs(runs):
        largest = runs.reindex(columns=["params", "trained"])
        counts = largest.params.max(), largest.trained.mean(), runs.seconds.max(), len(runs)
        return ["" if np.isnan(each) else f"{each:,.0f}" for each in counts]

    tail = ["Most params", "Mean candidates", "Most seconds", "Runs"]
    rows = [
        [method, *(f"{runs[each].mean():.3f}" for each in measures), *costs(runs)]
        for method, runs in alarms.groupby("method")
    ]
    ledger.print_table("VT alarms: means over the splits", ["Method", *measures, *tail], rows)
    rows = []
    for method, runs in ucr.groupby("method"):
        accuracies = runs.groupby("task").accuracy.mean().reindex(UCR)
        figures = [*accuracies, accuracies.mean(skipna=False)]
        rows.append([method, *(f"{each:.3f}" for each in figures), *costs(runs)])
    ledger.print_table("UCR and UEA: accuracy", ["Method", *UCR, "Mean", *tail], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aeon", type=Path, metavar="PYTHON", help="Without it, no Rocket runs.")
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--tasks", nargs="*", default=ALARMS + UCR, choices=ALARMS + UCR)
    parser.add_argument("--methods", nargs="*", default=METHODS, choices=METHODS)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="Workers of each search.")
    ledger.add_options(parser)
    options = parser.parse_args()
    jobs = [
        Job(task, method, seed, options.jobs if "search" in method else 1)
        for seed in range(options.seeds)
        for method in options.methods
        for task in options.tasks
        if options.aeon or method not in ROCKETS
    ]
    report(pd.DataFrame(ledger.run_jobs(partial(run_job, options), jobs, options)))


if __name__ == "__main__":
    main()
