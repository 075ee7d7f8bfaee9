"""Readings of what is used twice. Each use assumes the nodes that it found, and all must agree."""

from collections.abc import Iterator
from typing import Any

from ntc.grammar import expressions as ex
from ntc.grammar.analysis.evaluator import NOTHING, Assumptions, Closure, Place
from ntc.grammar.digraph import reached
from ntc.ir import Graph
from ntc.ops import WEIGHT
from ntc.space.match.branches import ANYTHING, Branches, Reading, Reused, listed
from ntc.space.match.solving import Solver


def shared_reading(graph: Graph, name: str, node: int, reading: Reading) -> Reading:
    """Every use of a shared block or a constant must have the weights that this one has."""
    source, assumed, genes = reading
    inside = reached({**dict(enumerate(graph.operands)), source: ()}, [node]) - {source}
    scalars = tuple(sorted(each for each in inside if graph.operators[each] is WEIGHT))
    owners = frozenset(graph.owner_of(each) for each in inside if graph.operators[each].weights)
    return source, assumed | {(Reused(name), scalars), ((name, "owners"), owners)}, genes


def braces_readings(
    branches: Branches, braces: ex.Braces, place: Place, node: int
) -> Iterator[Reading]:
    """The result is read first. Its uses of the names say which nodes the values must be."""
    for env, assumed, numbers in _envs(branches.solver, braces, place):
        names = {
            env[slot]: Closure(item, Place(env[:slot], place.nesting))
            for slot, item in enumerate(braces.items[:-1], len(place.env))
            if branches.solver.is_block(item)
        }
        result = Closure(braces.items[-1], Place(env, place.nesting))
        for source, found, parts in _ways(branches, names, result, node, assumed):
            outer = frozenset(each for each in found if each[0] not in names)
            if branches.are_separate(source, outer, *zip(*parts.values(), strict=True)):
                genes = numbers | {item: reading[2] for item, (_, reading) in parts.items()}
                yield source, outer, tuple(gene for item in braces.items for gene in genes[item])


def _envs(solver: Solver, braces: ex.Braces, place: Place) -> list[Any]:
    """The locals for each choice of the named numbers, with its assumptions and their genes."""
    envs: list[Any] = [(place.env, NOTHING, {})]
    for item in braces.items[:-1]:
        if solver.is_block(item):
            # A name that held the earlier ones would take twice as long to hash as the last.
            name = Reused((item, place.env, place.nesting))
            envs = [((*env, name), *rest) for env, *rest in envs]
        else:
            envs = [
                ((*env, value), both, {**numbers, item: genes})
                for env, assumed, numbers in envs
                for (value, others), genes in solver.evaluate(item, place._replace(env=env)).items()
                if (both := solver.agreed(assumed, others)) is not None
            ]
            solver.spend(len(envs))
    return envs


def _ways(
    branches: Branches, names: dict[Any, Closure], result: Closure, node: int, assumed: Assumptions
) -> list[Any]:
    """Each way to read the result and the named blocks from one input, with nodes and readings."""
    ways: list[Any] = [(ANYTHING, assumed, {})]
    for name in (None, *reversed(names)):
        block = names.get(name, result)
        branches.solver.spend(len(ways))
        ways = [
            (max(source, reading[0]), both, {**parts, block.expression: (at, reading)})
            for source, found, parts in ways
            for at in (dict(found).get(name, [ANYTHING]) if name else [node])
            for reading in listed(branches.read(block, at))
            if source == reading[0] or ANYTHING in (source, reading[0])
            if (both := branches.solver.agreed(found, reading[1])) is not None
        ]
    return ways
