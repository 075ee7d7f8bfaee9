"""How often 90% prediction intervals cover a table's other rows. The last column is the target.

python benchmarks/intervals.py TABLE.parquet... --rows 100 1000
"""

import argparse
from pathlib import Path
from statistics import fmean

import pandas as pd

import ntc

TEST_ROWS = 2000


def coverage(table: pd.DataFrame, rows: int, evaluations: int | None, seed: int) -> float:
    table = table.sample(frac=1, random_state=seed)
    x, y, later = table.iloc[:, :-1], table.iloc[:, -1], slice(rows, rows + TEST_ROWS)
    model = ntc.GrammarRegressor(max_evaluations=evaluations, random_state=seed)
    lower, upper = model.fit(x[:rows], y[:rows]).predict_interval(x[later])
    return float(y[later].between(lower, upper).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 1000], help="to train on")
    parser.add_argument("--evaluations", type=int)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for rows in options.rows:
        means = []
        for path in options.tables:
            if len(table := pd.read_parquet(path)) >= 1.5 * rows:
                found = [
                    coverage(table, rows, options.evaluations, n) for n in range(options.seeds)
                ]
                means.append(fmean(found))
                print(f"{path.stem}, {rows} rows:", *(f"{own:.3f}" for own in found), flush=True)
        if means:
            print(f"Mean with {rows} rows: {fmean(means):.3f}")


if __name__ == "__main__":
    main()
