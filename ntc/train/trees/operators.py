"""Turns an operator's expression into a SIMD function that the interpreter calls.

That takes milliseconds, once per operator and process, so a new operator leaves the cached
interpreter as it is. The function works on three rows: it finds `x` in the first and `y` in the
third, and leaves the value in the first and, if asked, the slopes by `x` and `y` in the others.
"""

from functools import partial, reduce
from operator import add
from typing import NamedTuple

from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from ntc.ops.primitives import fold_expression
from ntc.train.simd.lanes import LANES, OPERATOR_TYPE
from ntc.train.trees.primitives import TABLE, Vector

VALUE, X_SLOPE, Y_SLOPE = range(3)
OPERATOR_ROWS = 3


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
    parts: dict[int, list[Vector]] = {}
    for operand, derivative in zip(operands, derivatives(*values, result), strict=True):
        if derivative is not None:
            for row, slope in operand.slopes.items():
                parts.setdefault(row, []).append(slope * derivative)
    return _Dual(result, {row: reduce(add, terms) for row, terms in parts.items()})


def _write_body(builder: ir.IRBuilder, expression: str, binary: bool, with_slopes: bool) -> _Dual:
    first = builder.bitcast(
        builder.function.args[0], ir.VectorType(ir.FloatType(), LANES).as_pointer()
    )
    rows = [builder.gep(first, [cgutils.int32_t(row)]) for row in range(OPERATOR_ROWS)]

    def variable(row: int, slope_row: int) -> _Dual:
        value = Vector(builder, builder.load(rows[row], align=4))
        return _Dual(value, {slope_row: value.like(1)})

    x = variable(VALUE, X_SLOPE)
    result = fold_expression(
        expression,
        {"x": x, "y": variable(Y_SLOPE, Y_SLOPE)} if binary else {"x": x},
        lambda number: _Dual(x.value.like(number), {}),
        {name: partial(_chain_rule, name) for name in TABLE},
    )
    builder.store(result.value.value, rows[VALUE], align=4)
    if with_slopes:
        for row in (X_SLOPE, Y_SLOPE)[: 1 + binary]:
            builder.store(result.slopes.get(row, x.value.like(0)).value, rows[row], align=4)
    return result


def compile_expression(expression: str, binary: bool) -> Compiled:
    module = ir.Module()
    function = ir.Function(module, OPERATOR_TYPE, "operator")
    builder = ir.IRBuilder(function.append_basic_block())
    with builder.if_else(cgutils.as_bool_bit(builder, function.args[1])) as branches:
        for branch, with_slopes in zip(branches, (True, False), strict=True):
            with branch:
                result = _write_body(builder, expression, binary, with_slopes)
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
