"""The tables and series on which tree searches are measured."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions

SERIES = {  # the file, its columns, the lags, and where the training and the test rows end
    "heart, 3 lags": ("santa-fe-b/b1.txt", [0], 3, 500, 1000),
    "heart, 5 lags": ("santa-fe-b/b1.txt", [0], 5, 500, 1000),
    "heart, 3 columns": ("santa-fe-b/b1.txt", [0, 1, 2], 5, 12_000, None),
    "laser": ("forecasting/santafe_a_laser.txt", [0], 8, 1000, 2000),
    "sunspots": ("forecasting/sunspots_yearly.csv", [1], 9, 221, None),
}
TABLES = "concrete", "airfoil", "yacht", "energy"
TASKS = [*SERIES, *TABLES]


@cache
def load_task(folder: Path, task: str) -> Dataset:
    if task in TABLES:
        table = pd.read_csv(folder / "regression" / f"{task}.tsv", sep="\t")
        table = table.iloc[np.random.default_rng(0).permutation(len(table))]
        part = np.where(np.arange(len(table)) < int(0.75 * len(table)), "train", "test")
        options = DataOptions(target="target", split="part", task="regression")
    else:
        file, columns, lags, split, stop = SERIES[task]
        reading = {"skiprows": 1, "delimiter": ","} if file.endswith(".csv") else {}
        table = pd.DataFrame(np.loadtxt(folder / file, ndmin=2, **reading)[:stop, columns])
        table = table.add_prefix("column")
        part = np.where(np.arange(len(table)) < split, "train", "test")
        target, inputs = table.columns[0], ",".join(table.columns)
        options = DataOptions(target=target, inputs=inputs, split="part", lags=lags)
    return load_dataset(table.assign(part=part).reset_index(drop=True), options, 0)
