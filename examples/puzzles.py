"""Royal tree and DMax, two puzzles that a search solves only by learning dependencies.

python examples/puzzles.py [royal|dmax] [STRATEGY] [SEED]
"""

import cmath
import math
import sys

import ntc

# Levels a to e have one to five children.
ROYAL_TREE = """
start = node
node = leaf: x[0] | a: node -> abs | b: sum(node{2}) | c: sum(node{3}) | d: sum(node{4})
     | e: sum(node{5})
require depth(node) <= 6
"""

DMAX = """
start = node
node = real: x[0] | root: x[1] | sum(node{5}) | prod(node{5})
require depth(node) <= 4
"""


def royal_tree(architecture: ntc.Architecture) -> float:
    """A tree is perfect when all its children are perfect trees of the level below."""
    trees = []  # level, is perfect, score
    for node in architecture.graph.nodes[:-1]:
        if node.operands in ((), (0,)):
            trees.append((0, True, 1.0))
            continue
        level, children = len(node.operands), [trees[each] for each in node.operands]
        is_perfect = all(below == level - 1 and perfect for below, perfect, _ in children)
        score = sum(
            score * (1 / 3 if below != level - 1 else 2 if perfect else 1)
            for below, perfect, score in children
        )
        trees.append((level, is_perfect, score * (2 if is_perfect else 1)))
    return -trees[-1][2]


def dmax(architecture: ntc.Architecture) -> float:
    """The real part of the value, with leaves of 0.95 and a cube root of one."""
    leaves = 0.95, cmath.exp(2j * math.pi / 3)
    values: list[complex] = [0]
    for node in architecture.graph.nodes[1:-1]:
        join = sum if node.operator.name == "sum" else math.prod
        operands = [values[each] for each in node.operands]
        values.append(leaves[node.arguments[0]] if node.arguments else join(operands))
    return -values[-1].real


PUZZLES = {
    "royal": (ROYAL_TREE, royal_tree, -122_880, 400),
    "dmax": (DMAX, dmax, -4.75 * 5**24 * (1 - 1e-9), 600),
}


def solve(name: str = "dmax", strategy: str = "bayes", seed: int = 0) -> int | None:
    """The number of candidates that it took to reach the optimum, if 50,000 were enough."""
    grammar, objective, goal, population = PUZZLES[name]
    space = ntc.bind(grammar, input=2, outputs=1)
    best = ntc.minimise(
        space, objective, 50_000, goal=goal, strategy=strategy, population=population, seed=seed
    )
    return best.found_at if best.score <= goal else None


if __name__ == "__main__":
    evaluations = solve(*sys.argv[1:3], *map(int, sys.argv[3:]))
    print(f"Solved after {evaluations:,} candidates" if evaluations else "Not solved")
