"""Pieces of LLVM code for matrix products whose running sums stay in registers."""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils

REGISTER = ir.VectorType(ir.FloatType(), 8)
INDEX = ir.IntType(64)

intrinsic: Callable[..., Any] = extending.intrinsic  # its stubs count the typing context


class Tile:
    """Running sums of vectors. Twelve of them and four operands fill the registers of AVX2."""

    def __init__(self, builder: Any, rows: int, columns: int) -> None:
        self.builder = builder
        self.sums = {
            place: cgutils.alloca_once_value(builder, REGISTER(None))
            for place in product(range(rows), range(columns))
        }

    def add_product(self, row: int, column: int, left: Any, right: Any) -> None:
        builder, total, fused = self.builder, self.sums[row, column], ("contract",)
        term = builder.fmul(left, right, flags=fused)
        builder.store(builder.fadd(builder.load(total), term, flags=fused), total)


def broadcast(builder: Any, number: Any, vector: ir.VectorType) -> Any:
    first = builder.insert_element(vector(ir.Undefined), number, INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def add_lanes(builder: Any, start: Any, vector: Any) -> Any:
    kind = ir.FunctionType(start.type, [start.type, vector.type])
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [start, vector], fastmath=("reassoc",))
