"""What `ntc learn` gains on laws that it has not seen: `python benchmarks/learned_grammar.py`.

`symbolic` without its `@` weights searches the Feynman laws of the part `tune`, and probabilities
are learned from those runs. Then that grammar, the learned one and the shipped one search the
laws of the part `report`. A law counts as fitted once its score is that of an exact fit.
"""

import argparse
import re
from functools import partial
from importlib.resources import files
from typing import NamedTuple

import feynman
import ledger
import pandas as pd

import ntc

ROWS, EXACT = 1000, 1e-9
SHIPPED = files("ntc_grammars").joinpath("symbolic.ntc").read_text()
EVEN = re.sub(r" @[\d.]+", "", SHIPPED)


class Job(NamedTuple):
    grammar: str
    name: str
    evaluations: int


def run_job(folder, job):
    problem = feynman.problems().loc[job.name]
    inputs, targets = feynman.draw(problem, ROWS, 0, 0)
    text = {"even": EVEN, "shipped": SHIPPED, "learned": folder / "learned.ntc"}[job.grammar]
    grammar = ntc.parse_grammar(
        text if isinstance(text, str) else text.read_text(), {"simplify": "off"}
    )
    output = folder / job.name if problem.part == "tune" else None
    table = inputs.assign(target=targets)
    run = ntc.search_grammar(grammar, table, output, test=0, evaluations=job.evaluations)
    exact = (each["evaluations"] for each in run.generations if (each["score"] or 1) < EXACT)
    return {"fitted after": next(exact, None)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=1536)
    ledger.add_options(parser)
    options = parser.parse_args()
    folder, parts, most = (
        options.results.with_suffix(""),
        feynman.problems().part,
        options.evaluations,
    )
    run = partial(run_job, folder)
    ledger.run_jobs(
        run, [Job("even", name, most) for name in parts.index[parts == "tune"]], options
    )
    (folder / "learned.ntc").write_text(ntc.learn_grammar(EVEN, folder).text)
    unseen = parts.index[parts == "report"]
    jobs = [Job(each, name, most) for each in ("even", "learned", "shipped") for name in unseen]
    results = pd.DataFrame(ledger.run_jobs(run, jobs, options)).query("name in @unseen")
    budgets = [most // 16, most // 4, most]
    rows = [
        [name, *(str((own["fitted after"] <= budget).sum()) for budget in budgets)]
        for name, own in results.groupby("grammar")
    ]
    title = f"Laws fitted exactly, of {len(unseen)}, within so many candidates"
    ledger.print_table(title, ["Probabilities", *map(str, budgets)], rows)


if __name__ == "__main__":
    main()
