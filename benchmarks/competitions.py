"""The grammar `forecast` beside AutoETS and AutoTheta, on samples of M3 and Tourism.

    python -m venv ../peers && ../peers/bin/pip install statsforecast
    python benchmarks/competitions.py --peers ../peers/bin/python --steps test

Nothing but `--horizon` and a budget is given to ntc, and no model sees the steps that it is
scored on. Those are the last of each series' training steps, unless `--steps test` asks for the
official ones. Tune on the former only.
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import ntc

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "competitions"
FILES = {
    "m3-yearly": (1, 6),
    "m3-quarterly": (4, 8),
    "m3-monthly": (12, 18),
    "tourism-monthly": (12, 24),
}
"""The season and the horizon."""
PARTS = "pooled", "single", "growth"


def read(path, horizon, steps):
    """The table that models get, and each series' next values."""
    table = pd.read_parquet(path)
    table = (table if steps == "test" else table[table.part == "train"]).drop(columns="part")
    is_ahead = table.groupby("series").cumcount(ascending=False) < horizon
    return table[~is_ahead], by_series(table[is_ahead])


def by_series(table):
    return {name: own.value.to_numpy() for name, own in table.groupby("series", sort=False)}


def by_ntc(table, horizon, **options):
    """For each series the forecast and its interval, and the model's weights."""
    run = ntc.search_grammar("forecast", table, horizon=horizon, **options)
    found = ntc.predict_data(run, table).table
    groups = found.groupby("series") if "series" in found else [("", found)]
    columns = ["prediction", "lower", "upper"]
    return {name: own[columns].to_numpy()[-horizon:].T for name, own in groups}, run.model.n_params


def by_peers(python, past, season, horizon):
    job = {"season": season, "horizon": horizon, "series": {k: v.tolist() for k, v in past.items()}}
    command = [python, Path(__file__).with_name("statsforecast_peers.py")]
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return {name: own["forecasts"] for name, own in json.loads(done.stdout).items()}


def scores(forecasts, past, ahead, season, names):
    """The mean MASE, and the share of values within their intervals."""
    errors, covered = [], []
    for name in names:
        (forecast, lower, upper), actual = np.array(forecasts[name]), ahead[name]
        naive = np.abs(past[name][season:] - past[name][:-season]).mean()
        errors.append(np.abs(forecast - actual).mean() / naive)
        covered.append(np.mean((lower <= actual) & (actual <= upper)))
    return {"mase": float(np.mean(errors)), "coverage": float(np.mean(covered))}


def compare(file, options):
    season, horizon = FILES[file]
    table, ahead = read(options.data / f"{file}.parquet", horizon, options.steps)
    past = by_series(table)
    peers = by_peers(options.peers, past, season, horizon) if options.peers else {}

    def budget(seconds):
        limit = {"evaluations": options.evaluations} if options.evaluations else {"time": seconds}
        return limit | {"seed": options.seed, "jobs": options.jobs}

    for part in (each for each in options.parts if each != "growth"):
        began, names = time.perf_counter(), list(past)
        if part == "pooled":
            forecasts, weights = by_ntc(table, horizon, group="series", **budget(options.time))
        else:
            places = np.linspace(0, len(names) - 1, min(options.sample, len(names))).astype(int)
            names, forecasts, weights = [names[at] for at in places], {}, 0
            for name in names:
                own = table.loc[table.series == name, ["date", "value"]]
                found, count = by_ntc(own, horizon, **budget(options.single_time) | {"jobs": 1})
                forecasts[name], weights = found[""], weights + count / len(names)
        result = {"part": part, "file": file, "steps": options.steps, "series": len(names)}
        result |= {"seconds": time.perf_counter() - began, "weights": weights}
        result |= scores(forecasts, past, ahead, season, names)
        for peer, own in peers.items():
            result[peer] = scores(own, past, ahead, season, names)["mase"]
        if peers:
            result["over the better peer"] = result["mase"] / min(result[peer] for peer in peers)
        yield result


def growth(count):
    """A search and a prediction with default settings, on made-up series of 60 months."""
    chance, months = np.random.default_rng(0), np.arange(60)
    walks = chance.normal(0.003, 0.02, (count, 60)).cumsum(axis=1) + chance.normal(5, 1, (count, 1))
    seasons = 0.2 * np.sin(2 * np.pi * (months / 12 + chance.random((count, 1))))
    table = pd.DataFrame(
        {
            "series": np.repeat([f"s{at}" for at in range(count)], 60),
            "date": np.tile(pd.date_range("2015-01-01", periods=60, freq="MS"), count),
            "value": np.exp(walks + seasons + chance.normal(0, 0.03, walks.shape)).ravel(),
        }
    )
    by_ntc(table[:120], 12, group="series", evaluations=5, jobs=1)  # loads the libraries
    began = time.process_time()
    by_ntc(table, 12, group="series", jobs=1)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    seconds = time.process_time() - began
    return {"part": "growth", "series": count, "CPU seconds": seconds, "peak MB": megabytes}


def results(options):
    # Growth comes first, since a new process inherits the peak of this one.
    for count in options.counts if "growth" in options.parts else ():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # for a peak of its own
            yield pool.submit(growth, count).result()
    for file in options.files if set(options.parts) != {"growth"} else ():
        yield from compare(file, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--peers", help="a Python that has statsforecast")
    parser.add_argument("--steps", choices=("training", "test"), default="training")
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--time", default="60s", help="of a pooled search")
    parser.add_argument("--single-time", default="2s", help="of a search on one series")
    parser.add_argument("--evaluations", type=int, help="in place of both times")
    parser.add_argument("--sample", type=int, default=25, help="single series, evenly spaced")
    parser.add_argument("--counts", nargs="+", type=int, default=[100, 1000, 10_000])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="of a pooled search")
    default = Path(tempfile.gettempdir()) / "competitions.jsonl"
    parser.add_argument("--results", type=Path, default=default, help="each is appended to it")
    options = parser.parse_args()
    for result in results(options):
        cells = (f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in result.items())
        print(", ".join(cells), flush=True)
        with options.results.open("a") as file:
            print(json.dumps(result), file=file)


if __name__ == "__main__":
    main()
