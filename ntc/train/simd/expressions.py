"""Turns an operator's or a loss's expression into a SIMD function that the interpreter calls.

That takes milliseconds, once per operator and process, so a new operator leaves the cached
interpreter as it is. The function works on three rows: it finds `x` in the first and `y` in the
third, and leaves the value in the first and, if asked, the slopes by `x` and `y` in the others.
"""

from collections.abc import Callable
from functools import cache, partial, reduce
from operator import add
from typing import NamedTuple

from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from ntc.ops.primitives import fold_expression
from ntc.tasks.losses import PARABOLA
from ntc.train.simd.lanes import LANES, OPERATOR_TYPE
from ntc.train.simd.primitives import TABLE, Vector, clip

VALUE, X_SLOPE, Y_SLOPE = range(3)
OPERATOR_ROWS = 3
_LARGEST = 1e35  # leaves float32 some room for sums and slopes


class Compiled(NamedTuple):
    address: int
    is_step: bool
    """Whether it has no slope anywhere, so that no gradient reaches the weights below it."""
    engine: binding.ExecutionEngine
    """Owns the machine code."""


class _Dual(NamedTuple):
    value: Vector
    slopes: dict[int, Vector]
    """By the row that each goes to. Those that are always zero are left out."""


def _chain_rule(primitive: str, *operands: _Dual) -> _Dual:
    function, derivatives = TABLE[primitive]
    values = [operand.value for operand in operands]
    result = function(*values)
    partials = derivatives(*values, result)
    if primitive in ("div", "pow", "exp"):
        size, result = result.intrinsic("fabs"), clip(result, -_LARGEST, _LARGEST)
        partials = tuple(size.where(">", _LARGEST, 0, each) for each in partials)
    parts: dict[int, list[Vector]] = {}
    for operand, derivative in zip(operands, partials, strict=True):
        if derivative is not None:
            for row, slope in operand.slopes.items():
                parts.setdefault(row, []).append(slope * derivative)
    return _Dual(result, {row: reduce(add, terms) for row, terms in parts.items()})


def _fold(expression: str, x: Vector, y: Vector | None = None) -> _Dual:
    variables = {"x": _Dual(x, {X_SLOPE: x.like(1)})}
    return fold_expression(
        expression,
        variables | {"y": _Dual(y, {Y_SLOPE: y.like(1)})} if y else variables,
        lambda number: _Dual(x.like(number), {}),
        {name: partial(_chain_rule, name) for name in TABLE},
    )


def compile_expression(expression: str, binary: bool) -> Compiled:
    def body(x: Vector, y: Vector) -> _Dual:
        return _fold(expression, x, y if binary else None)

    return _compile(body, (X_SLOPE, Y_SLOPE)[: 1 + binary])


@cache
def compile_loss(expression: str) -> Compiled:
    """From errors as `x` and their spread as `y`, to the loss and the root of a reweighting.

    That is the factor on the squared error that gives it the loss's slope. Near zero, where it
    may have no bound, the parabola takes over from the loss.
    """

    def body(error: Vector, spread: Vector) -> _Dual:
        x = error / spread
        away = TABLE["sign"][0](x) * TABLE["max"][0](x.intrinsic("fabs"), x.like(PARABOLA))
        loss, slopes = _fold(expression, away)
        factor = slopes[X_SLOPE] / (2 * away)
        loss += factor * (x - away) * (x + away)
        return _Dual(loss * spread * spread, {X_SLOPE: factor.intrinsic("sqrt")})

    return _compile(body, (X_SLOPE,))


@cache
def compile_deviance(expression: str, deviation: str) -> Compiled:
    """From a prediction `x` and a target `y`, to the loss, a root and a residual.

    The root is one over the noise's deviation, and with the residual it gives the loss's slope.
    """

    def body(x: Vector, y: Vector) -> _Dual:
        loss, slopes = _fold(expression, x, y)
        size = _fold(deviation, x).value
        return _Dual(loss, {X_SLOPE: 1 / size, Y_SLOPE: slopes[X_SLOPE] * size * -0.5})

    return _compile(body, (X_SLOPE, Y_SLOPE))


def _compile(body: Callable[[Vector, Vector], _Dual], slope_rows: tuple[int, ...]) -> Compiled:
    module = ir.Module()
    function = ir.Function(module, OPERATOR_TYPE, "operator")
    builder = ir.IRBuilder(function.append_basic_block())
    first = builder.bitcast(function.args[0], ir.VectorType(ir.FloatType(), LANES).as_pointer())
    rows = [builder.gep(first, [cgutils.int32_t(row)]) for row in range(OPERATOR_ROWS)]
    with builder.if_else(cgutils.as_bool_bit(builder, function.args[1])) as branches:
        for branch, wanted in zip(branches, (slope_rows, ()), strict=True):
            with branch:
                x, y = (Vector(builder, builder.load(rows[at], align=4)) for at in (VALUE, Y_SLOPE))
                result = body(x, y)
                builder.store(result.value.value, rows[VALUE], align=4)
                for row in wanted:
                    builder.store(result.slopes.get(row, x.like(0)).value, rows[row], align=4)
    builder.ret_void()

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), get_host_cpu_features(), jit=True
    )
    # A context of its own, since numba may be compiling in the global one on another thread.
    parsed = binding.parse_assembly(str(module), binding.create_context())
    engine = binding.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()
    return Compiled(engine.get_function_address(function.name), not result.slopes, engine)
