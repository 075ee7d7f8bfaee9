"""`sigma-pi` on tables beside boosting and the linear model: `python benchmarks/tables.py`.

Each run has one core. All sides get the same rows, split 75/25.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import ledger
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split
from table_peers import PEERS, predictions

import ntc

OURS = "sigma-pi"
FRONT_SETS = ["adult", "phoneme", "houses", "cpu_act"]


class Job(NamedTuple):
    table: str
    method: str
    split: int
    bound: int = 0
    """On the weights, in place of the default."""


def run_job(folder, job):
    (path,) = (folder / "tables").glob(f"*/{job.table}.parquet")
    kind, table = path.parent.name, pd.read_parquet(path)
    has_classes = kind == "classification"
    strata = table.target if has_classes else None
    train, test = train_test_split(table, test_size=0.25, random_state=job.split, stratify=strata)
    x, x_test = train.drop(columns="target"), test.drop(columns="target")

    def loss(predicted):
        if has_classes:
            return log_loss(test.target, predicted, labels=np.unique(train.target))
        return 1 - r2_score(test.target, predicted)

    began = perf_counter()
    if job.method != OURS:
        predicted = predictions(
            job.method, x.values, train.target.values, x_test.values, has_classes
        )
        return {"kind": kind, "loss": loss(predicted), "seconds": perf_counter() - began}
    grammar = ntc.load_grammar(OURS, bounds=[f"params <= {job.bound}"] if job.bound else [])
    estimator = ntc.GrammarClassifier if has_classes else ntc.GrammarRegressor
    models = estimator(grammar, random_state=job.split).fit(x, train.target).front_
    seconds = perf_counter() - began
    if job.bound or job.table not in FRONT_SETS:
        models = models[:1]
    front = [
        (model.n_params, loss((model.predict_proba if has_classes else model.predict)(x_test)))
        for model in models
    ]
    weights, best = front[0]
    return {"kind": kind, "loss": best, "seconds": seconds, "weights": weights, "front": front}


def report(results):
    means = results.pivot_table("loss", ["kind", "table"], "method")
    ours = results[results.method == OURS].groupby(["kind", "table"])[["weights", "seconds"]].mean()
    for kind, own in means.groupby("kind"):
        shown = own.join(ours) if len(ours) else own
        rows = [[name, *(f"{v:.4g}" for v in row)] for (_, name), row in shown.iterrows()]
        ledger.print_table(f"Mean test loss, {kind}", ["Table", *shown.columns], rows)
        for peer in {"lightgbm", "linear"} & {*own.columns}:
            ratios = own.div(own[peer], axis=0)
            found = np.exp(np.log(ratios).mean())
            print(f"Over {peer}: " + ", ".join(f"{name} {v:.3f}" for name, v in found.items()))
            if peer == "linear" and OURS in ratios:
                worst = ratios[OURS].idxmax()
                print(f"{OURS} is at most {ratios[OURS][worst]:.3f} of that, on {worst[1]}.")


def front_jobs(results, sizes):
    """For each size, a search bounded to that of the front's largest model within it."""
    for result in results:
        if not result["bound"] and result["table"] in FRONT_SETS and "front" in result:
            for size in sizes:
                if within := [weights for weights, _ in result["front"] if weights <= size]:
                    yield Job(result["table"], OURS, result["split"], max(within))


def report_front(results):
    fronts = {
        (each["table"], each["split"]): dict(each["front"])
        for each in results
        if "front" in each and not each["bound"]
    }
    rows = [
        [each["table"], str(each["split"]), str(each["bound"]), f"{own / each['loss']:.3f}"]
        for each in sorted(results, key=lambda each: (each["table"], each["split"], each["bound"]))
        if (own := fronts.get((each["table"], each["split"]), {}).get(each["bound"]))
    ]
    if rows:
        head = ["Table", "Split", "Weights", "Ratio"]
        ledger.print_table("Test loss of the front's model over a bounded search's", head, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--tables", nargs="+", help="By default all.")
    parser.add_argument("--methods", nargs="+", default=[OURS, *PEERS], choices=[OURS, *PEERS])
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument(
        "--front", nargs="*", type=int, default=[9, 20, 40], help="Sizes to check the front at."
    )
    parser.add_argument("--again", action="store_true", help="Keep only the peers' old results.")
    ledger.add_options(parser)
    options = parser.parse_args()
    if options.again and options.results.exists():
        lines = options.results.read_text().splitlines(keepends=True)
        options.results.write_text("".join(line for line in lines if f'"{OURS}"' not in line))

    paths = sorted((options.data / "tables").glob("*/*.parquet"), key=lambda p: -p.stat().st_size)
    tables = options.tables or [path.stem for path in paths]
    jobs = [Job(t, m, s) for s, t, m in product(range(options.splits), tables, options.methods)]
    run = partial(run_job, options.data)
    results = ledger.run_jobs(run, jobs, options)
    report(pd.DataFrame([each for each in results if not each["bound"]]))
    first = [each for each in results if each["split"] == 0 and each["table"] in tables]
    report_front(ledger.run_jobs(run, list(front_jobs(first, options.front)), options))


if __name__ == "__main__":
    main()
