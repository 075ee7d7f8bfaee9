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
    for operands in architecture.graph.operands[:-1]:
        if operands in ((), (0,)):
            trees.append((0, True, 1.0))
            continue
        level, is_perfect, total = len(operands), True, 0.0
        for child in operands:
            below, perfect, score = trees[child]
            is_perfect = is_perfect and perfect and below == level - 1
            total += score * (1 / 3 if below != level - 1 else 2 if perfect else 1)
        trees.append((level, is_perfect, total * (2 if is_perfect else 1)))
    return -trees[-1][2]


def dmax(architecture: ntc.Architecture) -> float:
    """The real part of the value, with leaves of 0.95 and a cube root of one."""
    leaves = 0.95, cmath.exp(2j * math.pi / 3)
    values: list[complex] = [0]
    for operator, operands, arguments, _ in architecture.graph.rows[1:-1]:
        join = sum if operator.name == "sum" else math.prod
        values.append(leaves[arguments[0]] if arguments else join(values[at] for at in operands))
    return -values[-1].real


PUZZLES = {
    "royal": (ROYAL_TREE, royal_tree, -122_880, 200),
    "dmax": (DMAX, dmax, -4.75 * 5**24 * (1 - 1e-9), 300),
}


def solve(name: str = "dmax", strategy: str = "bayes", seed: int = 0):
    """The best of at most 50,000 candidates, and the score that it had to reach."""
    grammar, objective, goal, population = PUZZLES[name]
    space = ntc.bind(grammar, input=2, outputs=1)
    best = ntc.minimise(
        space, objective, 50_000, goal=goal, strategy=strategy, population=population, seed=seed
    )
    return best, goal


if __name__ == "__main__":
    best, goal = solve(*sys.argv[1:3], *map(int, sys.argv[3:]))
    print(f"Solved after {best.found_at:,} candidates" if best.score <= goal else "Not solved")
