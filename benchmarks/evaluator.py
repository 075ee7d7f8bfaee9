"""The tree kernel's throughput beside Operon's evaluator: `python benchmarks/evaluator.py`.

Both evaluate the same random trees on the same float32 data with one thread, from their own
ready-made form of a tree, in one call for the population, into a result that already exists.
Operon gets its most compact form: n-ary nodes that carry their own weights.
"""

import random
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pyoperon as operon
from numba import njit
from numba.typed import List

from ntc.ir import Graph, GraphBuilder
from ntc.ops import CONCAT, INDEX, OPERATORS, PRODUCT
from ntc.train.simd.blocks import to_blocks
from ntc.train.trees.evaluate import make_program, run

FEATURES = 10
POPULATIONS = {500: 1000, 100_000: 100}  # by the number of rows
SIZES = 10, 70
ACTIVATIONS = "tanh", "tanh", "sin", "cos"
REPEATS = 7
OPERON_TYPES = {"sum": "Add", "prod": "Mul", "tanh": "Tanh", "sin": "Sin", "cos": "Cos"}


class Tree(NamedTuple):
    """`weight` times an operator's value, a feature (named by its position), or a `bias` of 1."""

    name: str | int
    weight: float
    children: tuple["Tree", ...] = ()


def random_tree(chance: random.Random, size: int, activations: bool) -> Tree:
    weight = float(np.float32(chance.uniform(-1, 1)))
    if size <= 2:
        return Tree("bias" if chance.random() < 0.2 else chance.randrange(FEATURES), weight)
    if activations and size > 3 and chance.random() < 0.4:
        return Tree(chance.choice(ACTIVATIONS), weight, (random_merge(chance, size - 1, True, 1),))
    return random_merge(chance, size, activations, weight)


def random_merge(chance: random.Random, size: int, activations: bool, weight: float) -> Tree:
    cuts = sorted(chance.sample(range(1, size - 1), min(size - 2, chance.randint(1, 3))))
    sizes = np.diff([0, *cuts, size - 1]).tolist()
    children = tuple(random_tree(chance, each, activations) for each in sizes)
    return Tree(chance.choice(["sum", "sum", "prod"]), weight, children)


def to_graph(tree: Tree) -> tuple[Graph, list[float]]:
    builder, weights = GraphBuilder((FEATURES,)), []

    def add(tree: Tree) -> int:
        factors = []
        if tree.weight != 1:
            weights.append(tree.weight)
            factors.append(builder.weight())
        if isinstance(tree.name, int):
            factors.append(builder.apply(INDEX, 0, (tree.name,)))
        elif tree.name in ACTIVATIONS:
            factors.append(builder.apply(OPERATORS[tree.name], add(tree.children[0])))
        elif tree.children:
            factors.append(builder.merge(OPERATORS[tree.name], tuple(map(add, tree.children))))
        return builder.merge(PRODUCT, tuple(factors)) if factors[1:] else factors[0]

    return builder.finish(builder.merge(CONCAT, (add(tree),))), weights


def to_postfix(tree: Tree, hashes: list[int]) -> list[operon.Node]:
    if isinstance(tree.name, int):
        node = operon.Node(operon.NodeType.Variable, hashes[tree.name])
    else:
        node = operon.Node(getattr(operon.NodeType, OPERON_TYPES.get(tree.name, "Constant")))
    node.Value, node.Arity = tree.weight, len(tree.children)
    return [each for child in tree.children for each in to_postfix(child, hashes)] + [node]


@njit(nogil=True)
def run_population(programs: List, blocks: np.ndarray, results: np.ndarray) -> None:
    for index, program in enumerate(programs):
        run(program, blocks, results[index])


def best_times(*tasks: Callable[[], object]) -> list[float]:
    """The tasks take turns, so that a busy spell of the machine hits them alike."""
    best = [np.inf] * len(tasks)
    for _ in range(REPEATS):
        for index, task in enumerate(tasks):
            start = perf_counter()
            task()
            best[index] = min(best[index], perf_counter() - start)
    return best


def compare(rows: int, activations: bool) -> str:
    chance, count = random.Random(0), POPULATIONS[rows]
    trees = [random_merge(chance, chance.randint(*SIZES), activations, 1) for _ in range(count)]
    x = np.random.default_rng(0).standard_normal((rows, FEATURES), np.float32)

    columns = np.asfortranarray(x)
    dataset = operon.Dataset(columns)
    hashes = [each.Hash for each in sorted(dataset.Variables, key=lambda each: each.Index)]
    their_trees = [operon.Tree(to_postfix(tree, hashes)).UpdateNodes() for tree in trees]
    theirs = np.zeros(count * rows, np.float32)

    programs, blocks = List(make_program(*to_graph(tree)) for tree in trees), to_blocks(x)
    ours = np.zeros((count, 1, len(blocks), blocks.shape[2]), np.float32)

    their_time, our_time = best_times(
        lambda: operon.EvaluateTrees(their_trees, dataset, operon.Range(0, rows), theirs, 1),
        lambda: run_population(programs, blocks, ours),
    )
    np.testing.assert_allclose(
        ours.reshape(count, -1)[:, :rows], theirs.reshape(count, rows), rtol=1e-3, atol=1e-3
    )
    nodes = np.mean([tree.Length for tree in their_trees])
    return (
        f"| {rows:,} | {'yes' if activations else 'no'} | {count:,} | {nodes:.0f} "
        f"| {their_time / count * 1e6:,.1f} | {our_time / count * 1e6:,.1f} "
        f"| {their_time / our_time:.1f}x |"
    )


def main() -> None:
    print(
        "| Rows | Activations | Trees | Mean nodes | Operon, µs a tree | ntc, µs a tree | Ratio |"
    )
    print("|---|---|---|---|---|---|---|")
    for rows in POPULATIONS:
        for activations in (False, True):
            print(compare(rows, activations), flush=True)


if __name__ == "__main__":
    main()
