"""Hashes of graphs that ignore names, and the order within sums and products."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias
from zlib import crc32

from ntc.ir.annotations import Constant
from ntc.ops import PRODUCT, SUM, Operator

Rows: TypeAlias = Sequence[tuple[Operator, tuple[int, ...], Any, Any]]


def plain_hash(rows: Rows, operators: Sequence[Operator]) -> int:
    return _combined(rows, _node_hashes(rows, operators))


def wiring_hash(rows: Rows, ties: Mapping[int, int], constants: Mapping[int, Constant]) -> int:
    """Where nodes that are built alike could be mixed up, each is marked by what it feeds."""
    operators, operands, _, _ = zip(*rows, strict=True)
    hashes = _node_hashes(rows, operators)
    twins, uses = Counter(hashes), Counter(chain.from_iterable(operands))
    limits = {at: each[1:] for at, each in constants.items() if each != Constant(each.name)}
    is_unclear = any(twins[hashes[node]] > 1 for node, times in uses.items() if times > 1)
    if not (is_unclear or limits or ties):
        return _combined(rows, hashes)
    has_order = [operator not in (SUM, PRODUCT) for operator in operators]
    users = [0] * len(hashes)
    for node in reversed(range(len(hashes))):
        for place, operand in enumerate(operands[node]):
            users[operand] += hash((users[node], hashes[node], place * has_order[node]))
    marks = [crc32(b"%r" % (limits.get(node),)) for node in range(len(hashes))]
    for node, own in enumerate(users):
        marks[ties.get(node, node)] += hash((own, hashes[node]))
    wired: list[int] = []
    for node, own_operands in enumerate(operands):
        inner = [wired[operand] for operand in own_operands]
        inner = inner if has_order[node] else sorted(inner)
        wired.append(hash((hashes[node], marks[ties.get(node, node)], *inner)))
    return _combined(rows, wired)


def _combined(rows: Rows, hashes: list[int]) -> int:
    # The sum tells a value that is used twice from two values that are built alike.
    return hash((rows[0][3], hashes[-1], sum(hashes)))


def _node_hashes(rows: Rows, operators: Sequence[Operator]) -> list[int]:
    codes = {operator: crc32(operator.name.encode()) for operator in set(operators)}
    hashes: list[int] = []
    for operator, operands, arguments, _ in rows:
        if not operands:  # Python hashes -1 and -2 alike, so a constant goes in as text
            value = crc32(b"%r" % arguments) if arguments else codes[operator]
        elif operator is SUM or operator is PRODUCT:
            value = 0
            for operand in operands:
                value += hashes[operand]
            value = hash((codes[operator], value))
        elif len(operands) == 1:
            value = hash((codes[operator], arguments, hashes[operands[0]]))
        else:
            value = hash((codes[operator], arguments, *map(hashes.__getitem__, operands)))
        hashes.append(value)
    return hashes
