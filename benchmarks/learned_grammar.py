"""What `ntc learn` gains on data that it has not seen: `python benchmarks/learned_grammar.py`.

A shipped grammar without its `@` and `weights` searches half of the tasks, and probabilities are
learned from those runs. Then that grammar, the learned one and the shipped one search the other
half. Only the searches' own scores take part. The learned grammars are kept beside `--results`.
"""

import argparse
import re
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import competitions
import feynman
import ledger
import numpy as np
import pandas as pd
from gp_bayes import score_after

import ntc

ROWS, EXACT, SERIES = 1000, 1e-9, 12
CANDIDATES = {"symbolic": 1536, "forecast": 1024, "signal": 16}
SETTINGS = {"symbolic": {"simplify": "off"}, "signal": {"updates": 200}}


class Job(NamedTuple):
    grammar: str
    probabilities: str
    task: str
    evaluations: int


def halves(grammar):
    """The tasks to learn from, and the others."""
    if grammar == "symbolic":
        parts = feynman.problems().part
        return parts.index[parts == "tune"], parts.index[parts == "report"]
    if grammar == "forecast":
        tasks = [f"{file} {place}" for file in competitions.FILES for place in range(SERIES)]
    else:
        tasks = sorted(path.stem for path in (ledger.DATA / "archive").glob("*.npz"))
    return tasks[::2], tasks[1::2]


def data_and_options(job):
    if job.grammar == "symbolic":
        inputs, targets = feynman.draw(feynman.problems().loc[job.task], ROWS, 0, 0)
        return inputs.assign(target=targets), {"test": 0}
    if job.grammar == "signal":
        return ledger.DATA / f"archive/{job.task}.npz", {"population": 4}
    file, place = job.task.split()
    horizon = competitions.FILES[file][1]
    table, _ = competitions.read(competitions.DATA / f"{file}.parquet", horizon, "train")
    names = table.series.unique()
    own = table[table.series == names[int(place) * len(names) // SERIES]]
    return own[["date", "value"]], {"horizon": horizon}


def text_of(folder, grammar, probabilities):
    if probabilities == "learned":
        return (folder / f"{grammar}.ntc").read_text()
    shipped = files("ntc_grammars").joinpath(f"{grammar}.ntc").read_text()
    return re.sub(r" @[\d.]+|\nweights .*", "", shipped) if probabilities == "even" else shipped


def run_job(folder, job):
    text = text_of(folder, job.grammar, job.probabilities)
    grammar = ntc.parse_grammar(text, SETTINGS.get(job.grammar))
    data, options = data_and_options(job)
    output = folder / job.grammar / job.task if job.task in halves(job.grammar)[0] else None
    run = ntc.search_grammar(grammar, data, output, evaluations=job.evaluations, **options)
    return {"scores": [(each["evaluations"], each["score"]) for each in run.generations]}


def measure(grammar, options):
    folder, most = options.results.with_suffix(""), CANDIDATES[grammar]
    run, (seen, unseen) = partial(run_job, folder), halves(grammar)
    jobs = [Job(grammar, "even", task, most) for task in seen]
    runs = pd.DataFrame(ledger.run_jobs(run, jobs, options))
    runs = runs.query("grammar == @grammar and task in @seen")
    if grammar == "symbolic":  # an imitation teaches nothing about laws
        runs = runs[runs.scores.map(partial(score_after, most)) < EXACT]
    even = text_of(folder, grammar, "even")
    learned = ntc.learn_grammar(even, [folder / grammar / task for task in runs.task])
    (folder / f"{grammar}.ntc").write_text(learned.text)
    budgets = {"even": most} | dict.fromkeys(["learned", "shipped"], most // 4)
    jobs = [Job(grammar, name, task, count) for name, count in budgets.items() for task in unseen]
    runs = pd.DataFrame(ledger.run_jobs(run, jobs, options))
    runs = runs.query("grammar == @grammar and task in @unseen")
    return runs.set_index(["probabilities", "task"]).scores.sort_index()


def report(grammar, runs):
    most = CANDIDATES[grammar]
    quarter, whole = (runs.map(partial(score_after, each)) for each in (most // 4, most))

    def figure(scores):
        if grammar == "symbolic":
            return f"{(scores < EXACT).sum()} of {len(scores)} fitted exactly"
        ratios = np.log(scores / whole["even"])
        return f"{np.exp(ratios.mean()):.3f} ± {ratios.sem():.3f}"

    rows = [["even", str(most), figure(whole["even"])]]
    rows += [
        [name, str(most // 4), figure(quarter[name])] for name in ("even", "learned", "shipped")
    ]
    ledger.print_table(grammar, ["Probabilities", "Candidates", "Score"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--grammars", nargs="*", default=list(CANDIDATES), choices=list(CANDIDATES))
    ledger.add_options(parser)
    options = parser.parse_args()
    for grammar in options.grammars:
        report(grammar, measure(grammar, options))


if __name__ == "__main__":
    main()
