"""Leaves and merges: the operators that give a graph its structure."""

from ntc.ops.data_blocks import COVARIATES
from ntc.ops.operator import Parameter, Tensor, define, define_internal
from ntc.ops.primitives import NEARLY_ZERO
from ntc.ops.shapes import Shape, ShapeError, format_shape


def _broadcast(shapes: tuple[Shape, ...]) -> Shape:
    """Scalars go with anything, and a vector with a value for each channel goes over length."""
    widest = max(range(len(shapes)), key=lambda position: len(shapes[position]))
    for position, shape in enumerate(shapes):
        if shape not in ((), shapes[widest][:1], shapes[widest]):
            raise _mismatch(shapes, position, widest)
    return shapes[widest]


def _alike(shapes: tuple[Shape, ...], from_axis: int = 0) -> Shape:
    for position, shape in enumerate(shapes):
        if shape[from_axis:] != shapes[0][from_axis:]:
            raise _mismatch(shapes, 0, position)
    return shapes[0][from_axis:]


def _concatenated(shapes: tuple[Shape, ...]) -> Shape:
    return (sum(shape[0] if shape else 1 for shape in shapes), *_alike(shapes, from_axis=1))


def _mismatch(shapes: tuple[Shape, ...], *positions: int) -> ShapeError:
    first, second = sorted(positions)
    both = f"{format_shape(shapes[first])} and {format_shape(shapes[second])}"
    return ShapeError(f"cannot join the shapes {both}", (first, second))


def _indexed(incoming: Shape, position: int) -> Shape:
    if not incoming:
        raise ShapeError("cannot pick from a scalar")
    if not 0 <= position < incoming[0]:
        raise ShapeError(f"cannot pick {position}: positions here are 0 to {incoming[0] - 1}")
    return (1, *incoming[1:]) if incoming[1:] else ()


def _sliced(incoming: Shape, start: int, stop: int) -> Shape:
    if not incoming:
        raise ShapeError("cannot pick from a scalar")
    if start >= stop:
        raise ShapeError(f"picks nothing from {start} to {stop}: the second end is left out")
    if stop > incoming[0]:
        raise ShapeError(f"cannot pick up to {stop}: the ends here are 0 to {incoming[0]}")
    return (stop - start, *incoming[1:])


def _free(*_: object) -> int:
    return 0


INPUT = define_internal("input", "The model's input: node 0 of every graph", flops=_free)
CONSTANT = define_internal(
    "constant", "A fixed scalar", (Parameter("value", "number"),), flops=_free
)
WEIGHT = define_internal(
    "w", "A trainable scalar", weights=lambda _: {"value": Tensor(())}, flops=_free
)
INDEX = define_internal(
    "x[...]",
    "One feature as a scalar, or one channel as a signal of one channel",
    (Parameter("position", "number"),),
    _indexed,
    flops=_free,
)
SLICE = define_internal(
    "x[:]",
    "The features or channels from `start` up to, but without, `stop`",
    (Parameter("start", "whole"), Parameter("stop")),  # type: ignore[arg-type]
    _sliced,
    flops=_free,
    torch="$x[:, $start:$stop]",
    numpy="$x[:, $start:$stop]",
)
SUBTRACT = define_internal("-", "The difference", shape=_broadcast, merges=True, expression="x - y")
DIVIDE = define_internal(
    "/",
    f"The quotient, where a divisor of exactly zero counts as {NEARLY_ZERO}",
    shape=_broadcast,
    merges=True,
    expression=f"x / nonzero(y, {NEARLY_ZERO})",
)
_ZERO_BASE = f"{NEARLY_ZERO} * relu(-sign(y))"  # under a negative exponent only
POWER = define_internal(
    "^",
    "The power of the magnitude",
    shape=_broadcast,
    merges=True,
    expression=f"pow(nonzero(abs(x), {_ZERO_BASE}), y)",
)
WHOLE_POWER = define_internal(
    "whole ^",
    "A fixed, whole power",
    shape=_broadcast,
    merges=True,
    expression=f"pow(nonzero(x, {_ZERO_BASE}), y)",
)
NEGATE = define_internal("negate", "The negative", expression="-x")
SUM = define("sum", "The sum of its branches", shape=_broadcast, merges=True)
PRODUCT = define("prod", "The product of its branches", shape=_broadcast, merges=True)
CONCAT = define(
    "concat",
    "Its branches side by side, as features or channels",
    shape=_concatenated,
    merges=True,
    flops=_free,
)
COMMITTEE = define(
    "committee",
    "The mean of its branches. As a network's last step, it has them trained apart",
    shape=_alike,
    merges=True,
    torch="torch.stack($x).mean(dim=0)",
    numpy="np.mean($x, axis=0)",
)

STRUCTURE = frozenset({INPUT, COVARIATES, CONSTANT, WEIGHT, INDEX, SUM, PRODUCT, CONCAT})
"""The operators without an expression or a text. Each back end knows them itself."""
