"""The heart-rate experiment of Zhang and Joung: `python examples/zhang_joung.py b1.txt`.

b1.txt is from Santa Fe set B; docs/papers/zhang-joung.md describes the experiment. Runs and
figures are kept in --output, and finished runs are not made again. Figures need matplotlib.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

import ntc

POINTS = 500
LAGS = 3, 5
PENALTIES = {"with": 1, "without": 0}
GRAMMAR = {"d": 5, "b": 4, "fit": "climb", "climbs": 100, "score": "training"}
SEARCH = {"strategy": "breeder", "population": 200, "generations": 60}


def search(rates, lags, penalty, seed, folder=None):
    if folder and folder.exists():
        return ntc.resume_run(folder, rates)
    grammar = ntc.load_grammar("neural-tree", GRAMMAR)
    options = {"lags": lags, "target": "rate", "split": "part", "penalty": penalty, "seed": seed}
    return ntc.search_grammar(grammar, rates, folder, **options, **SEARCH)


def read_rates(path):
    rates = np.loadtxt(path)[: 2 * POINTS, 0]
    return pd.DataFrame({"rate": rates, "part": np.repeat(["train", "test"], POINTS)})


def pair(title):
    figure, axes = plt.subplots(1, 2, figsize=(9, 2.6), sharey=True, layout="constrained")
    figure.suptitle(title)
    return figure, axes


def draw_series(rates):
    figure, axes = pair("Figure 2: the heart rate")
    for axis, part in zip(axes, ("train", "test"), strict=True):
        axis.plot(rates.rate[rates.part == part], linewidth=0.8)
        axis.set(title=part, xlabel="time step", ylabel="beats a minute")
    return figure


def draw_histories(runs, title, measure):
    figure, axes = pair(f"{title}: median and quartiles over the seeds")
    for axis, lags in zip(axes, LAGS, strict=True):
        for name in PENALTIES:
            values = pd.DataFrame(
                {row["generation"]: row[measure] for row in run.generations}
                for run in runs[lags, name]
            ).T
            low, middle, high = values.quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
            axis.plot(values.index, middle, label=f"{name} the penalty")
            axis.fill_between(values.index, low, high, alpha=0.2)
        axis.set(title=f"{lags} inputs", xlabel="generation", ylabel=measure)
    axes[0].legend()
    return figure


def draw_predictions(number, rates, run, lags, part):
    past = np.column_stack([rates.rate.shift(lag) for lag in range(1, lags + 1)])[lags:]
    rows = rates[lags:].assign(predicted=run.model.predict(past)).query("part == @part")
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 2.6), layout="constrained")
    figure.suptitle(f"Figure {number}: one step ahead from {lags} inputs, {part} data")
    left.plot(rows[["rate", "predicted"]], linewidth=0.8, label=["measured", "predicted"])
    left.set(xlabel="time step", ylabel="beats a minute")
    left.legend()
    right.plot(rows.rate - rows.predicted, linewidth=0.8)
    right.set(xlabel="time step", ylabel="difference")
    return figure


def draw(rates, runs, folder):
    figures = [
        draw_series(rates),
        draw_histories(runs, "Figure 3, the best tree's fitness", "fitness"),
        draw_histories(runs, "Figure 4, its units plus layers", "complexity"),
    ]
    for lags in LAGS:
        by_training_error = sorted(runs[lags, "with"], key=lambda run: run.summary["score"])
        typical = by_training_error[len(by_training_error) // 2]
        for part in ("train", "test"):
            figures.append(draw_predictions(len(figures) + 2, rates, typical, lags, part))
    for number, figure in enumerate(figures, 2):
        figure.savefig(folder / f"zhang-joung-{number}.png", dpi=90)


def report(runs):
    results = pd.DataFrame(
        {
            "lags": lags,
            "penalty": name,
            "complexity": run.generations[-1]["complexity"],
            "train": run.summary["score"],
            "test": run.summary["test"]["nmse"],
            "persistence": run.summary["baselines"]["persistence"]["nmse"],
            "linear": run.summary["baselines"]["linear"]["nmse"],
        }
        for (lags, name), group in runs.items()
        for run in group
    ).groupby(["lags", "penalty"])
    print("Medians over the seeds. Errors are NMSE.", results.median().round(4), sep="\n")
    claims = [
        ((lags, "without"), (lags, "with"), m) for m in ("complexity", "test") for lags in LAGS
    ]
    for more, less, measure in [*claims, ((5, "with"), (3, "with"), "test")]:
        samples = (results.get_group(key)[measure] for key in (more, less))
        chance = mannwhitneyu(*samples, alternative="greater").pvalue
        print(f"{measure} is higher for {more} than for {less}: p = {chance:.2g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="b1.txt")
    parser.add_argument("--output", type=Path, default=Path("runs/zhang-joung"))
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    rates = read_rates(given.data)
    runs = {
        (lags, name): [
            search(rates, lags, penalty, seed, given.output / f"{lags}-{name}" / str(seed))
            for seed in range(given.seeds)
        ]
        for lags in LAGS
        for name, penalty in PENALTIES.items()
    }
    report(runs)
    draw(rates, runs, given.output)
    print(f"The figures are in {given.output}.")


if __name__ == "__main__":
    main()
