"""Every command and API entry on a small and a large input: `python benchmarks/commands.py`.

Commands run in fresh processes, and the API in this one, after its imports. Searches have fixed
budgets. The data is made up, so nothing was tuned to it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import ledger
import numpy as np
import pandas as pd

import ntc

INPUTS = {  # the shape, the grammar, and its budget
    "Table, 200 x 5": ((200, 5), "sigma-pi", 1000),
    "Table, 300,000 x 20": ((300_000, 20), "sigma-pi", 1000),
    "Signals, 60 x 1x100": ((60, 1, 100), "signal", 1),
    "Signals, 3,000 x 2x2000": ((3000, 2, 2000), "signal", 1),
}


def made_up(shape):
    x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    if len(shape) == 2:
        return x, np.tanh(x[:, 0]) * x[:, 1] + x[:, 2]
    y = np.arange(len(x)) % 2
    x[y == 1, 0] += np.sin(np.arange(shape[-1]) / 9)
    return x, y


def write_data(folder, x, y):
    if x.ndim == 2:
        pd.DataFrame(x).add_prefix("v").assign(y=y).to_csv(path := folder / "data.csv", index=False)
    else:
        np.savez(path := folder / "data.npz", x=x, y=y)
    return path


def seconds(call, *arguments, **options):
    began = perf_counter()
    call(*arguments, **options)
    return perf_counter() - began


def measure(folder, shape, grammar, evaluations):
    x, y = made_up(shape)
    data, run = write_data(folder, x, y), folder / "run"
    lines = {
        "search": [grammar, data, "--evaluations", evaluations, "--jobs", 1, "-o", run],
        "resume": [run, "--evaluations", 2 * evaluations, "--jobs", 1],
        "train ARCHITECTURE": [run / "architecture.ntc", data, "-o", folder / "trained"],
        "train RUN": [run, data, "-o", folder / "tuned"],
        "learn": [grammar, run, "-o", folder / "learned.ntc"],
        "predict": [run, data],
        "compile": [run, "--to", "torch"],
        "draw": [run],
        "report": [run],
        "compare": [run],
    }
    taken = {
        f"`ntc {name}`": seconds(
            subprocess.run,
            [sys.executable, "-m", "ntc", name.split()[0], *map(str, arguments)],
            check=True,
            capture_output=True,
        )
        for name, arguments in lines.items()
    }
    ntc.predict_data(run, data)  # loads the libraries
    taken["`open_run`"] = seconds(ntc.open_run, run)
    taken["`predict_data`"] = seconds(ntc.predict_data, run, data)
    taken["`Model.predict`"] = seconds(ntc.open_run(run).model.predict, x)
    estimator = ntc.GrammarRegressor if len(shape) == 2 else ntc.GrammarClassifier
    taken["An estimator's `fit`"] = seconds(
        estimator(grammar, max_evaluations=evaluations).fit, x, y
    )
    return taken


def main():
    columns = []
    for given in INPUTS.values():
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), *given))
    rows = [[name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0]]
    ledger.print_table("Seconds", ["", *INPUTS], rows)


if __name__ == "__main__":
    main()
