"""Forecasts from rolling origins beside their baselines: `python benchmarks/forecasts.py`.

Each series is searched with `sigma-pi` and default settings, and tested on its last quarter. A
seasonal series gets the lags of the airline model: the last two values, and those one season
earlier than the step and than the newest value. The gas furnace has no season, and gets as many
lags as steps. Its future gas rate is not known to any model.
"""

import argparse
from pathlib import Path
from statistics import median

import ntc

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "forecasting"
BASELINES = ("persistence", "seasonal-naive", "linear")
SERIES = {
    "CO2": ("co2_weekly.csv", {"lags": "1,2,52,53", "horizon": 26}),
    "Airline": ("airline.csv", {"lags": "1,2,12,13", "horizon": 12}),
    "Gas furnace": (
        "gas_furnace.csv",
        {"lags": "5", "horizon": 5, "target": "CO2", "inputs": "InputGasRate"},
    ),
}


def row(name: str, path: Path, options: dict, seeds: int, evaluations: int | None) -> list[str]:
    summaries = [
        ntc.search_grammar("sigma-pi", path, seed=seed, evaluations=evaluations, **options).summary
        for seed in range(seeds)
    ]
    errors = [summary["test"]["rmse"] for summary in summaries]
    baselines = {name: scores["rmse"] for name, scores in summaries[0]["baselines"].items()}
    return [
        name,
        options["lags"],
        str(options["horizon"]),
        str(summaries[0]["cases"]),
        *(f"{baselines[name]:.3f}" if name in baselines else "-" for name in BASELINES),
        f"{median(errors):.3f}",
        f"{max(errors) / baselines['linear']:.3f}",
        f"{median(summary['params'] for summary in summaries):g}",
        f"{median(summary['bands']['coverage'] for summary in summaries):.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the series")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--evaluations", type=int, help="by default, that of `ntc search`")
    arguments = parser.parse_args()
    print(f"Test RMSE over all steps. ntc's figures are medians of {arguments.seeds} seeds.\n")
    head = ["Series", "`--lags`", "Steps", "Origins", *map(str.capitalize, BASELINES), "ntc"]
    head += ["Worst seed over linear", "Params", "Coverage of 90% intervals"]
    print("|", " | ".join(head), "|\n" + "|---" * len(head) + "|")
    for name, (file, options) in SERIES.items():
        cells = row(name, arguments.data / file, options, arguments.seeds, arguments.evaluations)
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
