"""Simpler terms that might stand in for parts of a formula."""

from collections.abc import Iterator, Sequence

import numpy as np

from ntc.emit.algebra.numbers import is_fraction, new_key
from ntc.emit.algebra.rules import Algebra, inside, is_plain, split
from ntc.emit.algebra.terms import ONE, ZERO, Term, in_order, number, term

_ROUGHEST = 0.3  # of a part's spread: a stand-in that misses by more is not tried
_SMALL_EXPONENT, _LARGE_EXPONENT = 0.2, 4.0


def rewrites(roots: Sequence[Term], algebra: Algebra) -> list[tuple[Term, Term]]:
    """Each part with a stand-in, the closest first."""
    found = []
    for part in in_order(roots):
        if part.args and part.first < np.inf:
            values = algebra.values(part)
            for other in _stand_ins(part, algebra):
                miss = np.std(values - algebra.values(other)) / np.sqrt(np.mean(values**2))
                if other is not part and miss < np.inf and (miss < _ROUGHEST or part.kind == "sum"):
                    found.append((miss, part, other))
    return [(part, other) for _, part, other in sorted(found, key=lambda each: each[0])]


def _stand_ins(part: Term, algebra: Algebra) -> Iterator[Term]:
    values, first = algebra.values(part), part.args[0]

    def line(*terms: Term) -> Iterator[Term]:
        """The best combination of these."""
        columns = np.stack(np.broadcast_arrays(values, *map(algebra.values, terms))[1:], axis=1)
        sizes = abs(columns).max(axis=0)
        if np.isfinite(sizes).all() and sizes.all() and np.isfinite(values).all():
            factors = np.linalg.lstsq(columns / sizes, values)[0] / sizes
            keys = (0 if is_fraction(f) else new_key(part.rank, at) for at, f in enumerate(factors))
            weights = map(number, factors, keys)
            yield algebra.sum(map(algebra.product, zip(weights, terms, strict=True)))

    if part.kind == "sum":
        yield from (algebra.sum(t for t in part.args if t is not each) for each in part.args)
    if part.kind == "power" and part.args[1].is_weight:
        exponent = part.args[1].value
        if abs(exponent) < _SMALL_EXPONENT:
            yield from line(ONE, algebra.call("log", first))
        if abs(exponent) > _LARGE_EXPONENT and inside(first).kind == "sum":
            rate = number(exponent / algebra.values(first).mean(), new_key(part.rank, -1))
            varying = algebra.sum(each for each in inside(first).args if not each.is_number)
            yield from line(algebra.call("exp", algebra.product([rate, varying])))
    if all(map(is_plain, split(part)[1])):
        return
    yield from line(ONE)
    if part.kind not in ("sum", "product") and not (part.kind == "power" and first.kind != "sum"):
        yield from line(first)
        yield from line(ONE, first)
    if len(inputs := _inputs(part)) == 1 and len(np.unique(algebra.values(inputs[0]))) == 2:
        yield from line(ONE, *inputs)  # as any function of a category is
    if part.kind == "cos":
        yield from line(ONE, algebra.power(first, number(2)))
    if (powers := _as_powers(part, algebra)) is not ZERO:
        yield from line(powers)


def _inputs(part: Term) -> list[Term]:
    return [each for each in in_order([part]) if each.kind == "input"]


def _as_powers(part: Term, algebra: Algebra) -> Term:
    """The product of powers of its inputs that is nearest to it, in proportion."""
    values, inputs = algebra.values(part), _inputs(part)
    logs = np.log(abs(np.column_stack([values, *map(algebra.values, inputs)])))
    if not np.isfinite(logs).all():
        return ZERO
    logs -= logs.mean(axis=0)
    factors, signs = [], np.sign(values)
    for each, exponent in zip(inputs, np.linalg.lstsq(logs[:, 1:], logs[:, 0])[0], strict=True):
        own = np.sign(algebra.values(each))
        is_odd = round(exponent) % 2 if own.min() < own.max() else 0
        signs = signs * own**is_odd
        weight = number(exponent - is_odd, new_key(part.rank, each.key, 1))
        factors += [term("power", each, weight), *[each] * is_odd]
    return algebra.product(algebra.rebuilt(factors)) if signs.min() == signs.max() else ZERO
