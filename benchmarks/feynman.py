"""How many of the Feynman laws `symbolic` recovers: `python benchmarks/feynman.py --workers 2`.

Each problem has one core. Inputs are drawn evenly from their ranges. As in SRBench, the noise is
normal, and `--noise` is its share of the target's root mean square.
"""

import argparse
import json
from itertools import product
from statistics import median
from typing import NamedTuple
from zlib import crc32

import ledger
import numpy as np
import pandas as pd
from recovery import evaluate, recover

QUICK_SECONDS = 3


class Job(NamedTuple):
    name: str
    noise: float
    seconds: float
    rows: int
    seed: int


def problems():
    return pd.read_csv(ledger.DATA / "feynman.csv", index_col="name")


def draw(problem, rows, noise, seed):
    chance = np.random.default_rng([crc32(problem.name.encode()), seed])
    ranges = json.loads(problem.ranges)
    inputs = pd.DataFrame({name: chance.uniform(*ends, rows) for name, ends in ranges.items()})
    targets = evaluate(problem.formula, inputs)
    return inputs, targets + chance.normal(0, noise * np.sqrt(np.mean(targets**2)), rows)


def run(job):
    problem = problems().loc[job.name]
    inputs, targets = draw(problem, job.rows, job.noise, job.seed)
    result = recover(inputs, targets, problem.formula, time=job.seconds, seed=job.seed)
    return shown(job, result)


def shown(job, result):
    mark = "found " if result["solved"] else "missed"
    print(f"{mark} {job.name:10} {job.noise:<5} {result['searched']:5.1f} s", end="  ")
    print(result["found"][:150], flush=True)
    return result


def row(part, noise, results):
    times = [each["searched"] for each in results if each["solved"]]
    counts = len(times), sum(each <= QUICK_SECONDS for each in times)
    shares = [f"{count} ({count / len(results):.0%})" for count in counts]
    return [part, f"{noise:.0%}", str(len(results)), *shares, f"{median(times or [np.nan]):.1f}"]


def new_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--part", nargs="+", choices=["tune", "report"], default=["tune"])
    parser.add_argument("--names", nargs="+", help="Only these problems of the part.")
    parser.add_argument("--noise", nargs="+", type=float, default=[0.0])
    parser.add_argument("--seconds", type=float, default=30.0, help="The most for one problem.")
    parser.add_argument("--rows", type=int, default=10_000, help="A quarter are for the test.")
    parser.add_argument("--seed", type=int, default=0)
    ledger.add_options(parser)
    return parser


def measure(run, parts, options):
    """`parts` is a series with the part of each problem."""
    names = [n for n in parts.index[parts.isin(options.part)] if n in (options.names or [n])]
    rest = options.seconds, options.rows, options.seed
    jobs = [Job(name, noise, *rest) for noise, name in product(options.noise, names)]
    done = {Job(*map(each.get, Job._fields)): each for each in ledger.run_jobs(run, jobs, options)}
    rows = []
    for part, noise in product(options.part, options.noise):
        if own := [done[job] for job in jobs if (parts[job.name], job.noise) == (part, noise)]:
            rows.append(row(part, noise, own))
    head = ["Part", "Noise", "Laws", "Found", f"And stopped in {QUICK_SECONDS} s", "Median seconds"]
    ledger.print_table(f"With at most {options.seconds:g} s each", head, rows)


if __name__ == "__main__":
    measure(run, problems().part, new_parser(__doc__).parse_args())
