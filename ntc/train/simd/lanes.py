"""A block of rows as one SIMD value in numba, so that nothing hangs on the auto-vectoriser.

LLVM spreads such a value over as many registers as the processor needs. An array is read in
rows of 256 bytes, whatever its shape, and without a check of bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ntc.train.simd.primitives import TABLE, Vector
from ntc.train.simd.tiles import INDEX, REGISTER, Tile, add_lanes, broadcast, intrinsic

LANES = 64
"""The rows in a block."""
DOUBLE_LANES = LANES // 2
TILE_ROWS, TILE_COLUMNS = 3, 4


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        count = LANES * 32 // kind.dtype.bitwidth
        super().__init__(manager, kind, ir.VectorType(element, count))


_SINGLES = Lanes(types.float32)


def _vector(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Vector:
    """`value` as `lanes`: a number goes to every lane."""
    if kind != lanes:
        number = context.cast(builder, value, kind, lanes.dtype)
        value = broadcast(builder, number, context.get_value_type(lanes))
    return Vector(builder, value)


def _lower_primitive(name: str) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            _vector(context, builder, value, kind, signature.return_type)
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return TABLE[name][0](*operands).value

    return lower


def _define_binary(function: Any, name: str) -> Any:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Lanes)), None)

    for pair in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *pair)(_lower_primitive(name))
    return function


def _define_unary(name: str) -> Any:
    return intrinsic(lambda typing, a: (a(a), _lower_primitive(name)))


for _name, _function in ("add", "add"), ("sub", "sub"), ("mul", "mul"), ("div", "truediv"):
    _define_binary(getattr(operator, _function), _name)
    _define_binary(getattr(operator, f"i{_function}"), _name)
maximum = _define_binary(lambda a, b: None, "max")
minimum = _define_binary(lambda a, b: None, "min")
exp, log, sqrt, magnitude, sign = map(_define_unary, ("exp", "log", "sqrt", "abs", "sign"))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = context.get_value_type(Lanes(kind.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


def _sum(builder: Any, vector: Any) -> Any:
    return builder.fpext(add_lanes(builder, ir.FloatType()(-0.0), vector), ir.DoubleType())


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _vector(context, builder, values[0], number, _SINGLES).value

    return _SINGLES(number), lower


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    return types.float64(lanes), lambda context, builder, _, values: _sum(builder, values[0])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=4)

    return Lanes(array.dtype)(array, types.int64), lower


@intrinsic
def load_either(typing: Any, use_first: Any, first: Any, row: Any, second: Any, other: Any) -> Any:
    """A row of one of two arrays, without a branch to mispredict."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        one = _pointer(context, builder, first, *values[1:3])
        two = _pointer(context, builder, second, *values[3:])
        return builder.load(builder.select(values[0], one, two), align=4)

    return _SINGLES(types.boolean, first, types.int64, second, types.int64), lower


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, lanes), lower


OPERATOR_TYPE = ir.FunctionType(ir.VoidType(), [ir.FloatType().as_pointer(), ir.IntType(8)])


@intrinsic
def call_operator(typing: Any, address: Any, array: Any, row: Any, with_slopes: Any) -> Any:
    """Run what `expressions.py` compiled, on the rows from `row` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        rows = _pointer(context, builder, array, *values[1:3])
        function = builder.inttoptr(values[0], OPERATOR_TYPE.as_pointer())
        builder.call(function, [builder.bitcast(rows, OPERATOR_TYPE.args[0]), values[3]])

    return types.void(types.int64, array, types.int64, types.uint8), lower


@intrinsic
def dot_tile(typing: Any, panel: Any, blocks: Any, row: Any, column: Any) -> Any:
    """The dot products of `TILE_ROWS` by `TILE_COLUMNS` vectors `panel[:blocks, i]`, by rows."""
    result = types.UniTuple(types.float64, TILE_ROWS * TILE_COLUMNS)
    parts = LANES // REGISTER.count

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(panel)(context, builder, values[0])
        width = builder.extract_value(array.shape, 1)
        tile = Tile(builder, TILE_ROWS, TILE_COLUMNS)
        with (
            cgutils.for_range(builder, values[1]) as block,
            cgutils.for_range(builder, INDEX(parts)) as part,
        ):

            def read(first: Any, offset: int) -> Any:
                index = builder.add(builder.mul(block.index, width), first)
                start = _pointer(context, builder, panel, values[0], index)
                place = builder.add(part.index, INDEX(offset * parts))
                pointer = builder.gep(builder.bitcast(start, REGISTER.as_pointer()), [place])
                return builder.load(pointer, align=4)

            rows = [read(values[2], offset) for offset in range(TILE_ROWS)]
            for offset in range(TILE_COLUMNS):
                right = read(values[3], offset)
                for down, left in enumerate(rows):
                    tile.add_product(down, offset, left, right)
        sums = [_sum(builder, builder.load(cell)) for cell in tile.sums.values()]
        return context.make_tuple(builder, result, sums)

    return result(panel, types.int64, types.int64, types.int64), lower
