"""Runs a program on one block of rows: forwards for its values, backwards for its Jacobian."""

from typing import Any, NamedTuple

import numpy as np

from ntc.train.simd.expressions import X_SLOPE, Y_SLOPE
from ntc.train.simd.jit import allocating, inlined, internal
from ntc.train.simd.lanes import LANES, call_operator, load, load_either, spread, store
from ntc.train.trees.interpreter.encoding import IS_PRODUCT, IS_SUM
from ntc.train.trees.interpreter.program import FIXED, ONE, Program, result_of


class Registers(NamedTuple):
    values: np.ndarray
    """Each instruction's result, and after it its operator's slopes."""
    adjoints: np.ndarray
    """The derivative by each result. The rows after those hold a product's partial products."""
    seeds: np.ndarray
    """For each output, the factor that `backward` gives its derivatives."""


@allocating
def make_values(program: Program) -> np.ndarray:
    values = np.empty((result_of(len(program.instructions)), LANES), np.float32)
    store(values, ONE, spread(1.0))
    return values


@allocating
def make_registers(program: Program) -> Registers:
    values = make_values(program)
    adjoints = np.empty((len(values) + len(program.terms), LANES), np.float32)
    return Registers(values, adjoints, np.empty((len(program.spans), LANES), np.float32))


@inlined
def _read(source: int, values: np.ndarray, blocks: np.ndarray, block: int) -> Any:
    return load_either(source >= 0, values, source, blocks, block * blocks.shape[1] + ~source)


@internal
def forward(
    instructions: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    blocks: np.ndarray,
    block: int,
    with_slopes: bool,
) -> None:
    for index in range(len(instructions)):
        instruction, row = instructions[index], result_of(index)
        term = terms[np.uint64(instruction.start)]
        result = term.coefficient * _read(term.source, values, blocks, block)
        if instruction.join == IS_SUM:
            for place in range(instruction.start + 1, instruction.stop):
                term = terms[np.uint64(place)]
                result += term.coefficient * _read(term.source, values, blocks, block)
        elif instruction.join == IS_PRODUCT:
            for place in range(instruction.start + 1, instruction.stop):
                term = terms[np.uint64(place)]
                result *= term.coefficient * _read(term.source, values, blocks, block)
        else:
            term = terms[instruction.start + 1]
            store(
                values, row + Y_SLOPE, term.coefficient * _read(term.source, values, blocks, block)
            )
        store(values, row, result)
        if instruction.function:
            call_operator(instruction.function, values, row, with_slopes)


@internal
def backward(
    program: Program,
    registers: Registers,
    blocks: np.ndarray,
    block: int,
    output: int,
    jacobian: np.ndarray,
    first_row: int,
) -> None:
    """Write a seeded output's derivatives by the weights of its span, from `first_row` on.

    One past the last output stands for the seeded sum of all. `forward` must have left slopes.
    """
    instructions, terms, _, spans = program
    values, adjoints, seeds = registers
    span, outputs = spans[output], len(spans) - 1
    for index in range(span.start, span.stop):
        store(adjoints, result_of(index), spread(0.0))
    for each in range(0 if output == outputs else output, min(output + 1, outputs)):
        row = spans[each].result
        store(adjoints, row, load(adjoints, row) + load(seeds, each))

    for index in range(span.stop - 1, span.start - 1, -1):
        instruction, row = instructions[index], result_of(index)
        start, stop = instruction.start, instruction.stop
        # Row `shares` gets the derivative by the first term, and so on if they differ.
        shares, differ = len(values), instruction.join != IS_SUM
        adjoint = load(adjoints, row)
        if instruction.function:
            if differ and instruction.join != IS_PRODUCT:
                store(adjoints, shares + 1, adjoint * load(values, row + Y_SLOPE))
            adjoint *= load(values, row + X_SLOPE)
        store(adjoints, shares, adjoint)
        if instruction.join == IS_PRODUCT:
            for place in range(start, stop - 1):
                term = terms[place]
                adjoint *= term.coefficient * _read(term.source, values, blocks, block)
                store(adjoints, shares + place + 1 - start, adjoint)
            after = spread(1.0)
            for place in range(stop - 1, start, -1):
                term, share = terms[place], shares + place - 1 - start
                after *= term.coefficient * _read(term.source, values, blocks, block)
                store(adjoints, share, load(adjoints, share) * after)

        for place in range(start, stop):
            term, share = terms[np.uint64(place)], shares + differ * (place - start)
            if term.weight != FIXED:
                derivative = load(adjoints, share) * _read(term.source, values, blocks, block)
                store(jacobian, first_row + term.weight - span.low, derivative)
            if term.source > ONE:
                passed = term.coefficient * load(adjoints, share)
                store(adjoints, term.source, load(adjoints, term.source) + passed)
