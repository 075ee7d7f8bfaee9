"""One run of Zhang and Joung's experiment beside DEAP with numpy: `python benchmarks/breeder.py`.

Both sides have one core, the same rows in float32, NT(5, 4), equations 8 and 9, and the same rates.
DEAP compiles each tree once, to a function of the weights, for all iterations of its hill climb.
"""

import argparse
import random
import runpy
from functools import partial, reduce
from operator import add, attrgetter, mul
from pathlib import Path
from time import process_time

import ledger
import numpy as np
from deap import gp

from ntc.search.strategies.breeder import Rates

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "zhang_joung.py"))
GRAMMAR, SEARCH, RATES = EXAMPLE["GRAMMAR"], EXAMPLE["SEARCH"], Rates()
LAGS = 3
ONE = np.float32(1)
OUTPUTS = {
    "sigmoid": lambda net: 1 / (1 + np.exp(-net)),
    "threshold": lambda net: np.where(net >= 0, ONE, -ONE),
}


class Weight:
    """A type of its own keeps weights out of the places of subtrees."""


class Tree(gp.PrimitiveTree):
    error = fitness = np.inf

    @property
    def complexity(self):
        return sum(node.ret is not Weight for node in self) + self.height


def unit(join, output, *links):
    return output(reduce(join, map(mul, links[::2], links[1::2])))


def primitives():
    found = gp.PrimitiveSetTyped("tree", [np.ndarray] * LAGS, np.ndarray)
    for count in range(1, GRAMMAR["b"] + 1):
        for join in (add, mul):
            for name, output in OUTPUTS.items():
                function, inputs = partial(unit, join, output), [Weight, np.ndarray] * count
                found.addPrimitive(function, inputs, np.ndarray, f"{join.__name__}{count}_{name}")
    return found


def grown(symbols, depth=1):
    """By the probabilities of the grammar `neural-tree`."""
    units = symbols.primitives[np.ndarray]
    (root,) = random.choices(units, [3 if "sigmoid" in each.name else 1 for each in units])
    nodes = [root]
    for _ in range(root.arity // 2):
        nodes.append(gp.Terminal(random.gauss(0, 1), False, Weight))
        is_leaf = depth == GRAMMAR["d"] or random.random() < 2 / 3
        nodes += (
            [random.choice(symbols.terminals[np.ndarray])] if is_leaf else grown(symbols, depth + 1)
        )
    return nodes


def climb(tree, symbols, x, y):
    places = [at for at, node in enumerate(tree) if node.ret is Weight]
    weights, written = [tree[at].value for at in places], Tree(tree)
    for number, at in enumerate(places):
        written[at] = gp.Terminal(f"weights[{number}]", True, Weight)
    symbols.context["weights"] = weights
    predict = gp.compile(written, symbols)

    def error():
        misses = predict(*x) - y
        return float(misses @ misses) / len(y)

    tree.error = error()
    for _ in range(GRAMMAR["climbs"] if places else 0):
        at = random.randrange(len(weights))
        before = weights[at]
        weights[at] += random.choice((-2, 2)) * 2 ** (-3 * random.random())
        if (tried := error()) < tree.error:
            tree.error = tried
        else:
            weights[at] = before
    for at, weight in zip(places, weights, strict=True):
        tree[at] = gp.Terminal(weight, False, Weight)


def bred(pool, symbols):
    mother = random.choice(pool)
    child = Tree(mother)
    if random.random() < RATES.crossover:
        child, _ = gp.cxOnePoint(child, Tree(random.choice(pool)))
        child = child if child.height <= GRAMMAR["d"] else Tree(mother)
    if random.random() < RATES.mutation:
        at = random.choice([at for at, node in enumerate(child) if node.ret is not Weight])
        others = [*symbols.primitives[np.ndarray], *symbols.terminals[np.ndarray]]
        child[at] = random.choice([each for each in others if each.arity == child[at].arity])
    return child


def run_deap(rates, seed):
    """The best tree's training NMSE, and the median weights in a mating pool."""
    random.seed(seed)
    series = rates.rate[rates.part == "train"].to_numpy(np.float32)
    series = 0.1 + 0.8 * (series - series.min()) / np.ptp(series)
    x, y = [series[LAGS - lag : -lag] for lag in range(1, LAGS + 1)], series[LAGS:]
    symbols, size, pool, sizes = primitives(), SEARCH["population"], [], []
    for _ in range(SEARCH["generations"]):
        trees = [bred(pool, symbols) if pool else Tree(grown(symbols)) for _ in range(size)]
        for tree in trees:
            climb(tree, symbols, x, y)
        last_best = (pool[0] if pool else min(trees, key=attrgetter("error"))).complexity
        trees += pool[:1]
        for tree in trees:
            tree.fitness = tree.error + tree.complexity / (len(y) * last_best)
        pool = sorted(trees, key=attrgetter("fitness"))[: int(RATES.truncation * size)]
        sizes.append(np.median([len(tree) // 2 for tree in pool]))
    return pool[0].error / y.var(), np.mean(sizes)


def run_ntc(rates, seed):
    run = EXAMPLE["search"](rates, LAGS, 1, seed)
    return run.summary["score"], np.mean([row["median_params"] for row in run.generations])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rates = EXAMPLE["read_rates"](options.data / "santa-fe-b" / "b1.txt")
    run_ntc(rates, options.seeds)  # loads the kernel
    rows = []
    for seed in range(options.seeds):
        for name, run in (("DEAP", run_deap), ("ntc", run_ntc)):
            began = process_time()
            with np.errstate(all="ignore"):
                error, weights = run(rates, seed)
            seconds = process_time() - began
            rows.append([str(seed), name, f"{seconds:.1f}", f"{weights:.1f}", f"{error:.3f}"])
    head = ["Seed", "Side", "Seconds", "Weights in a mating tree", "Training NMSE"]
    ledger.print_table("One run, in processor time", head, rows)


if __name__ == "__main__":
    main()
