"""Compiled expressions that decide nothing: they yield a value, or add nodes to the graph."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from ntc.diagnostics import Diagnostic, Label, Span, suggest
from ntc.grammar import constraints
from ntc.grammar import expressions as ex
from ntc.grammar.constraints import RejectionError, checked_position, nameless, no_branches, reject
from ntc.grammar.numbers import Number, format_number
from ntc.grammar.syntax.printer import abridged
from ntc.ir import Feature, Signature
from ntc.ops import (
    CONCAT,
    CONSTANT,
    COVARIATES,
    INDEX,
    POWER,
    PRODUCT,
    SUM,
    WHOLE_POWER,
    Operator,
    ShapeError,
)
from ntc.ops.shapes import describe
from ntc.space.derive.data_blocks import find_covariate
from ntc.space.derive.distributions import Distribution, uniform
from ntc.space.derive.walk import Block, Env, Genes, Run, Walk
from ntc.space.genes import take


def fixed(value: Any) -> Run:
    return lambda walk, x, env, old, new: value


def local(slot: int) -> Run:
    return lambda walk, x, env, old, new: env[slot]


def let(name: str) -> Run:
    return lambda walk, x, env, old, new: walk.lets[name]


def incoming_size(size: ex.Size) -> Run:
    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        walk.sizes_read.append(value := constraints.incoming_size(size, walk.rows[x][3]))
        return value

    return run


def computed(expression: ex.Expression, operands: Sequence[Run]) -> Run:
    @lru_cache(maxsize=1024, typed=True)
    def value_of(*numbers: Number) -> Number:
        return constraints.computed(expression, numbers)

    return lambda walk, x, env, old, new: value_of(*[o(walk, x, env, old, new) for o in operands])


def range_distribution(expression: ex.Range, ends: Sequence[Run]) -> Run:
    @lru_cache(maxsize=64)
    def between(*numbers: Number) -> Distribution:
        return uniform(constraints.range_of(expression, numbers))

    return lambda walk, x, env, old, new: between(*[end(walk, x, env, old, new) for end in ends])


def checked(run: Run, check: Callable[[Any], Any]) -> Run:
    return lambda walk, x, env, old, new: check(run(walk, x, env, old, new))


def incoming(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
    return x


def constant(number: Run) -> Run:
    return lambda walk, x, env, old, new: walk.constant(float(number(walk, x, env, old, new)))


def weight(kind: int) -> Run:
    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        walk.tag(kind, old, new)
        return walk.weight()

    return run


def apply(
    operator: Operator, arguments: Sequence[Run], kind: int, expression: ex.Expression
) -> Run:
    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        values = tuple([each(walk, x, env, old, new) for each in arguments]) if arguments else ()
        if operator.weights:
            walk.tag(kind, old, new)
        try:
            return walk.apply(operator, x, values)
        except ShapeError as failure:
            raise reject("shape", f"`{operator.name}` {failure}", expression.span) from None

    return run


def find_column(features: Sequence[Feature], name: str, lag: Any, span: Span) -> int:
    if not features:
        help = "search or train on data, or give the names with `--names`"
        raise reject("name", f"the input has no names, so `{name}` is unknown", span, help)
    if features.count(Feature(name, lag)) > 1:
        raise reject("name", f"the input has several columns `{name}`", span, "name them apart")
    if Feature(name, lag) in features:
        return features.index(Feature(name, lag))
    lags = [str(each.lag) for each in features if each.name == name and each.lag is not None]
    names = list(dict.fromkeys(each.name for each in features))
    if name not in names:
        help = suggest(name, names) or f"it has {abridged(names, 12)}"
        raise reject("name", f"the input has no column `{name}`", span, help)
    help = f"give one of its lags with `lag=`: {', '.join(lags)}" if lags else "it has no lags"
    which = "without a lag" if lag is None else f"with lag {format_number(lag)}"
    raise reject("lag", f"the input has no `{name}` {which}", span, help)


def pick(expression: ex.Pick, position: Run, lag: Run | None, signature: Signature) -> Run:
    span = expression.span
    column = cache(lambda name, lag: find_column(signature.features, name, lag, span))

    def look_up(name: Any, lag: Any, x: int, walk: Walk) -> int:
        if not isinstance(name, str):
            return checked_position(expression, name)
        if walk.rows[x][0] is COVARIATES:
            return find_covariate(signature.covariates, name, lag, span)
        if x:
            raise nameless(expression)
        return column(name, lag)

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        index = position(walk, x, env, old, new)
        if lag or type(index) is not int:
            index = look_up(index, lag and lag(walk, x, env, old, new), x, walk)
        if x and walk.rows[x][0] is CONCAT:
            # Taking a scalar back out of a `concat` keeps the graph a tree.
            joined = walk.rows[x][1]
            if 0 <= index < len(joined) and not any(walk.rows[each][3] for each in joined):
                return joined[index]
        try:
            return walk.apply(INDEX, x, (index,))
        except ShapeError as failure:
            raise reject("shape", f"`x[...]` {failure}", span) from None

    return run


def series(stages: Sequence[Run]) -> Run:
    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        for stage in stages:
            x = stage(walk, x, env, old, new)
        return x

    return run


def merge(expression: ex.Merge, branches: Sequence[Run]) -> Run:
    """The run of a `Repeat` among the branches yields a list of nodes."""
    operator = expression.operator
    repeats = [isinstance(item, ex.Repeat) for item in expression.items]
    steps = list(zip(branches, repeats, strict=True))
    keeps_single = operator is SUM or operator is PRODUCT

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        operands: list[int] = []
        ends = []
        for branch, is_repeat in steps:
            if is_repeat:
                operands += branch(walk, x, env, old, new)
            else:
                operands.append(branch(walk, x, env, old, new))
            ends.append(len(operands))
        if not operands:
            raise no_branches(expression)
        if keeps_single and len(operands) == 1:
            return operands[0]
        try:
            return walk.merge(operator, tuple(operands))
        except ShapeError as failure:
            items = [
                next(item for item, end in zip(expression.items, ends, strict=True) if place < end)
                for place in range(len(operands))
            ]
            raise _mismatch(walk, operator.name, failure, expression, operands, items) from None

    return run


def arithmetic(expression: ex.Arithmetic, operands: Sequence[Run]) -> Run:
    joins = [
        (symbol, ex.BLOCK_ARITHMETIC[symbol], operands[i:stop], expression.items[i - 1 : stop])
        for symbol, i, stop in expression.joins()
    ]
    first = operands[0]

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        result = first(walk, x, env, old, new)
        for symbol, operator, others, items in joins:
            nodes: tuple[int, ...] = (result,)
            for other in others:
                nodes += (other(walk, x, env, old, new),)
            try:
                result = walk.merge(operator, nodes)
            except ShapeError as failure:
                raise _mismatch(walk, symbol, failure, expression, nodes, items) from None
        return result

    return run


def power(expression: ex.Arithmetic, base: Run, exponent: Run) -> Run:
    """A trained exponent that passes a whole number must not flip the result's sign there."""

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        nodes = base(walk, x, env, old, new), exponent(walk, x, env, old, new)
        operator, _, arguments, _ = walk.rows[nodes[1]]
        is_whole = operator is CONSTANT and arguments[0].is_integer()
        try:
            return walk.merge(WHOLE_POWER if is_whole else POWER, nodes)
        except ShapeError as failure:
            raise _mismatch(walk, "^", failure, expression, nodes, expression.items) from None

    return run


def use(value_of: Run, kind: int) -> Run:
    """Builds the block that an argument or a `let` stands for."""

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        block = value_of(walk, x, env, old, new)
        if type(block) is not Block:
            return walk.constant(float(block))
        if not block.is_decided:
            return block.build(walk, x)
        # The block's genes hold the tags of its first use, so later uses keep their own.
        first = len(walk.tags)
        result = block.build(walk, x)
        tags = take(old, kind)[1] or ()
        if len(tags) != (count := len(walk.tags) - first):
            tags = tuple(range(walk.next_tag, walk.next_tag + count))
            walk.next_tag += count
        walk.tags[first:] = tags
        new.append((kind, tags, ()))
        return result

    return run


def _mismatch(
    walk: Walk,
    name: str,
    failure: ShapeError,
    expression: ex.Expression,
    operands: Sequence[int],
    items: Sequence[ex.Expression],
) -> RejectionError:
    labels = tuple(
        Label(items[place].span, f"this is {describe(walk.rows[operands[place]][3])}")
        for place in failure.operands
    )
    help = "match them with `conv(channels, 1)`, `resize(length)` or `dense(n)`"
    return RejectionError(
        Diagnostic("shape", f"`{name}` {failure}", labels or (Label(expression.span),), help)
    )
