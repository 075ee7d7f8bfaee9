"""Compiled expressions that use something twice: named values, constants and shared blocks."""

from collections.abc import Container, Sequence
from typing import Any

from ntc.diagnostics import Diagnostic, Label, Span
from ntc.grammar import expressions as ex
from ntc.grammar.constraints import RejectionError, checked_constant
from ntc.grammar.definitions import Definition
from ntc.ir import Constant
from ntc.ops import WEIGHT, Shape
from ntc.ops.operator import template
from ntc.ops.shapes import describe
from ntc.space.derive.walk import Env, Genes, Run, SharedUse, Walk


def braces(items: Sequence[Run], block_names: Sequence[str | None], slots: int) -> Run:
    """`block_names` has None for a value that is a number. That of a block is its node."""
    *values, result = items

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
        env = env[:slots]
        for name, value in zip(block_names, values, strict=True):
            first_row = len(walk.rows)
            env += (value(walk, x, env, old, new),)
            if name:
                names = walk.annotated().names
                if env[-1] >= first_row:
                    names[env[-1]] = name
        return result(walk, x, env, old, new)

    return run


def constant(expression: ex.Constant, name: str, arguments: Sequence[Run], weight: Run) -> Run:
    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        given = checked_constant(expression, [each(walk, x, env, old, new) for each in arguments])
        node = weight(walk, x, env, old, new)
        walk.annotated().constants[node] = Constant(name, **given)
        return node

    return run


def shared_use(let: Definition, use: ex.LetUse) -> Run:
    """Builds the block at each use. A later one then gives up its weights for the first one's."""
    name, is_constant = let.name, isinstance(let.body, ex.Constant)

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        block = walk.lets[name]
        first = block.first_use
        if first and is_constant:
            return first.owners[0]
        first_row, first_owner, first_size = len(walk.rows), len(walk.owners), len(walk.sizes_read)
        result = block.build(walk, x)
        others = {
            node
            for each in _first_uses(walk)
            if each.rows.start >= first_row
            for node in each.owners
        }
        owners = [node for node in walk.owners[first_owner:] if node not in others]
        rows = range(first_row, len(walk.rows))
        this = SharedUse(use.span, walk.rows[x][3], rows, owners, walk.sizes_read[first_size:])
        walk.annotated()
        if first:
            _check_fit(walk, let.span.text, first, this)
            owner_of = dict(zip(owners, first.owners, strict=True))
            _disown(walk, first_owner, owner_of)
            result = _tie(walk, owner_of, first_row, result)
        else:
            block.first_use = this
        if not is_constant:
            walk.scopes.append((name, first_row, len(walk.rows), x, result))
        return result

    return run


def _first_uses(walk: Walk) -> list[SharedUse]:
    return [use for let in walk.lets.values() if (use := getattr(let, "first_use", None))]


def _disown(walk: Walk, first_owner: int, nodes: Container[int]) -> None:
    kept = [at for at in range(first_owner, len(walk.owners)) if walk.owners[at] not in nodes]
    walk.tags[first_owner:] = [walk.tags[at] for at in kept]
    walk.owners[first_owner:] = [walk.owners[at] for at in kept]


def _tie(walk: Walk, owner_of: dict[int, int], first_row: int, result: int) -> int:
    """A layer is tied to its owner. A `w` is replaced by its owner, and so goes dead."""
    scalars = {node: owner for node, owner in owner_of.items() if walk.rows[node][0] is WEIGHT}
    walk.annotated().ties.update(each for each in owner_of.items() if each[0] not in scalars)
    for node in range(first_row, len(walk.rows)) if scalars else ():
        operator, operands, arguments, shape = walk.rows[node]
        walk.rows[node] = operator, tuple(scalars.get(n, n) for n in operands), arguments, shape
    return scalars.get(result, result)


def _check_fit(walk: Walk, name: str, first: SharedUse, later: SharedUse) -> None:
    def layers(use: SharedUse) -> list[Any]:
        return [_layer(walk, node) for node in use.owners]

    def steps(use: SharedUse) -> list[Any]:
        rows = (walk.rows[node] for node in use.rows)
        return [(operator, given) for operator, _, given, _ in rows if operator is not WEIGHT]

    if layers(first) != layers(later):
        help = "bring both to one width first, as with `conv(n, 1)` or `dense(n)`"
        raise _misfit(f"one set of weights for `{name}` cannot fit both uses", first, later, help)
    if first.sizes_read != later.sizes_read and steps(first) != steps(later):
        message = f"`{name}` is shared, but `channels` or `length` makes its uses differ"
        raise _misfit(message, first, later, "move the step that reads it out of `shared(...)`")


def _layer(walk: Walk, node: int) -> Any:
    """All that must be equal for two nodes to be one module."""
    operator, operands, arguments, _ = walk.rows[node]
    if not (operator.layer and operator.weights):
        return operator
    shapes = tuple(walk.rows[operand][3] for operand in operands)
    incoming = shapes if operator.merges else shapes[0]
    text = template(operator.layer, incoming, *arguments)
    constructor = text.substitute(operator.fields(incoming, *arguments))
    return operator, constructor, operator.weights(incoming, *arguments)


def _misfit(message: str, first: SharedUse, later: SharedUse, help: str) -> RejectionError:
    def label(span: Span, when: str, shape: Shape) -> Label:
        return Label(span, f"{when} it gets {describe(shape)}")

    labels = (
        label(later.span, "here", later.incoming),
        label(first.span, "at first", first.incoming),
    )
    return RejectionError(Diagnostic("shape", message, labels, help))
