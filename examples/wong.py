"""Table 1 of Wong, Wong and Leung, on the VT alarms: `python examples/wong.py FOLDER`.

FOLDER has the records and splits.csv; docs/papers/wong.md describes it. Runs are kept in --output,
and finished ones are not made again.
"""

import argparse
from pathlib import Path

import pandas as pd

import ntc

BASELINES = "net-a", "net-b", "alexnet-a", "alexnet-b"
STRATEGIES = "bayes", "random"
SGD = {"optimizer": "sgd", "lr": 0.01, "schedule": "falling", "weight_decay": 0.0005}
SEARCH = {"population": 12, "generations": 4}
EPOCHS, FULL_EPOCHS, FULL_REPEATS = 40, 500, 50
ALEXNET_SPLITS = 3
METRICS = ["accuracy", "auc", "sensitivity", "specificity"]


def kept(stage, grammar, folder, data, **options):
    if folder.exists():
        return ntc.resume_run(folder, jobs=options.get("jobs"))
    return stage(grammar, data, folder, **options)


def best_run(name, split, given):
    """Of a baseline's repeats, the one with the best validation score."""
    options = {
        "data": given.data,
        "labels": given.data / "splits.csv",
        "target": "alarm",
        "split": f"split{split}",
        "channels": "0",
    }
    folder = given.output / ("full" if given.full else "scaled") / name / f"split{split}"
    pins = {"epochs": FULL_EPOCHS} if given.full else {}
    if name in STRATEGIES:
        grammar = ntc.load_grammar("lfe", SGD | {"epochs": EPOCHS} | pins, ["params <= 64000"])
        options |= SEARCH | {"strategy": name, "jobs": given.jobs, "seed": split}
        return kept(ntc.search_grammar, grammar, folder, **options)
    architecture = ntc.load_grammar(Path(__file__).parent / "wong" / f"{name}.ntc", pins)
    runs = (
        kept(ntc.train_architecture, architecture, folder / str(seed), seed=seed, **options)
        for seed in range(FULL_REPEATS if given.full else 1)
    )
    return min(runs, key=lambda run: run.summary["score"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("--output", type=Path, default=Path("runs/wong"))
    parser.add_argument("--models", nargs="+", default=BASELINES + STRATEGIES)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1, help="Workers of each search.")
    parser.add_argument("--full", action="store_true", help="500 epochs, and 50 runs a baseline.")
    given = parser.parse_args()
    rows = []
    for split in range(given.splits):
        for name in given.models:
            if "alexnet" in name and split >= ALEXNET_SPLITS and not given.full:
                continue
            summary = best_run(name, split, given).summary
            rows.append({"model": name, "params": summary["params"], **summary["test"]})
        rows.append({"model": "majority", "params": 0, **summary["baselines"]["majority"]})
    models = pd.DataFrame(rows).groupby("model")
    table = models[METRICS].mean().assign(spread=models.accuracy.std(), splits=models.size())
    table = table.assign(params=models.params.mean().round(), most_params=models.params.max())
    print("Test figures, the mean over the splits. `spread` is the accuracy's.")
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
