"""The loss of a program on the cases, and its Gauss-Newton approximation.

The loss is the sum of squared errors, or for classes twice the log-loss, so that in both cases
a step solves `(J'J) step = J' residual`. Any other loss is a compiled function, which reweights
the squared errors afresh for each step. Where the noise grows with the value, that is Fisher's
scoring: a row counts by one over the noise's variance at its prediction.
"""

from typing import Any, NamedTuple

import numpy as np

from ntc.tasks.losses import LEAST_MEDIAN, NORMAL_MEDIAN
from ntc.train.simd.expressions import OPERATOR_ROWS, X_SLOPE, Y_SLOPE
from ntc.train.simd.jit import allocating, inlined, internal
from ntc.train.simd.lanes import (
    LANES,
    call_operator,
    exp,
    load,
    log,
    magnitude,
    maximum,
    sign,
    spread,
    sqrt,
    store,
    total,
)
from ntc.train.trees.fitting.linear_algebra import OVERHANG, add_gram, clear, dot, make_system
from ntc.train.trees.interpreter.passes import Registers, backward, forward, make_registers
from ntc.train.trees.interpreter.program import Program

_PANEL_BLOCKS = 8  # J'J is summed over this many blocks at a time
_LEAST_PROBABILITY = 1e-20
_MEDIAN_RANGE, _BISECTIONS = 1e8, 12  # which find it to half a percent


class Cases(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    """A column for each output (one-hot for classes), then the root of the row weight.

    That is 0 in rows of padding.
    """
    has_classes: bool
    function: int
    """The address of the compiled loss, or 0 for one that is written out here."""
    noise: np.ndarray
    """`Noise.table` for a deviance, and else empty."""


class Work(NamedTuple):
    registers: Registers
    misses: np.ndarray
    """For each output of the last block, its residual, or its class's probability. Then the
    factor on each residual, and the rows of the loss's function, whose last holds the spread."""
    panel: np.ndarray
    """For each span: its Jacobian, `OVERHANG` zeros, and the residuals."""
    system: np.ndarray
    factor: np.ndarray


@inlined
def _panel_vectors(span: np.record) -> int:
    return span.high - span.low + OVERHANG + 1


@allocating
def make_work(program: Program, cases: Cases) -> Work:
    spans, size = program.spans, len(program.weights)
    vectors = 0
    for output in range(len(spans) - 1 + cases.has_classes):
        vectors += _panel_vectors(spans[output])
    # An odd width keeps the blocks from competing for the same sets of the cache.
    panel = np.empty((_PANEL_BLOCKS, vectors | 1, LANES), np.float32)
    misses = np.empty((2 * len(spans) + OPERATOR_ROWS, LANES), np.float32)
    return Work(make_registers(program), misses, panel, make_system(size), make_system(size))


@inlined
def target(cases: Cases, block: int, column: int) -> Any:
    return load(cases.y, block * cases.y.shape[1] + column)


@inlined
def presence(cases: Cases, block: int) -> Any:
    return target(cases, block, cases.y.shape[1] - 1)


@inlined
def function_loss(cases: Cases, misses: np.ndarray, errors: Any) -> Any:
    row = len(misses) - OPERATOR_ROWS
    store(misses, row, errors)
    call_operator(cases.function, misses, row, True)
    return load(misses, row)


@inlined
def has_spread(cases: Cases) -> bool:
    return cases.function != 0 and len(cases.noise) == 0


@inlined
def deviance(cases: Cases, misses: np.ndarray, block: int, output: int, predicted: Any) -> Any:
    """Times the row weight. Fills the output's rows of `misses`."""
    row, outputs = len(misses) - OPERATOR_ROWS, len(cases.noise)
    zero, per_floor = cases.noise[output, 0], cases.noise[output, 1]
    store(misses, row, (predicted - zero) * per_floor)
    store(misses, row + Y_SLOPE, (target(cases, block, output) - zero) * per_floor)
    call_operator(cases.function, misses, row, True)
    root = presence(cases, block) * cases.noise[output, 2]
    store(misses, output, load(misses, row + Y_SLOPE) * root)
    store(misses, outputs + output, load(misses, row + X_SLOPE) * per_floor * root)
    return load(misses, row) * root * root


@allocating
def find_spread(program: Program, work: Work, cases: Cases, variance: float) -> None:
    """Give the loss's function the spread of the errors, from their median by row weight."""
    values, outputs = work.registers.values, len(program.spans) - 1
    sizes = np.empty((len(cases.x) * outputs, LANES), np.float32)
    for block in range(len(cases.x)):
        forward(program.instructions, program.terms, values, cases.x, block, np.bool_(False))
        for output in range(outputs):
            error = target(cases, block, output) - load(values, program.spans[output].result)
            store(sizes, block * outputs + output, magnitude(error))
    median, factor = LEAST_MEDIAN * np.sqrt(variance), _MEDIAN_RANGE
    for _ in range(_BISECTIONS):
        factor, above = np.sqrt(factor), spread(0.0)
        for row in range(len(sizes)):
            present = presence(cases, row // outputs)
            above += sign(load(sizes, row) - median * factor) * present * present
        if total(above) > 0:
            median *= factor
    store(work.misses, len(work.misses) - 1, spread(median / NORMAL_MEDIAN))


@internal
def block_loss(
    spans: np.ndarray, values: np.ndarray, cases: Cases, block: int, misses: np.ndarray
) -> float:
    """The loss of the block that `values` were computed on. Fills `misses`."""
    outputs, present, loss = len(spans) - 1, presence(cases, block), spread(0.0)
    if len(cases.noise):
        for output in range(outputs):
            loss += deviance(cases, misses, block, output, load(values, spans[output].result))
        return total(loss)
    if not cases.has_classes:
        for output in range(outputs):
            error, root = target(cases, block, output) - load(values, spans[output].result), present
            if cases.function:
                loss += function_loss(cases, misses, error) * present * present
                root *= load(misses, len(misses) - OPERATOR_ROWS + X_SLOPE)
            else:
                loss += (error * root) * (error * root)
            store(misses, output, error * root)
            store(misses, outputs + output, root)
        return total(loss)

    highest, mass = load(values, spans[0].result), spread(0.0)
    for output in range(1, outputs):
        highest = maximum(highest, load(values, spans[output].result))
    for output in range(outputs):
        logit = load(values, spans[output].result) - highest
        loss -= target(cases, block, output) * logit
        store(misses, output, exp(logit))
        mass += load(misses, output)
    for output in range(outputs):
        store(misses, output, maximum(load(misses, output) / mass, _LEAST_PROBABILITY))
    return 2 * total((loss + log(mass)) * present * present)


@internal
def measure(
    program: Program, values: np.ndarray, misses: np.ndarray, cases: Cases, limit: float
) -> float:
    """The loss, or infinity as soon as it is not below `limit`."""
    loss = 0.0
    for block in range(len(cases.x)):
        forward(program.instructions, program.terms, values, cases.x, block, np.bool_(False))
        loss += block_loss(program.spans, values, cases, block, misses)
        if not loss < limit:
            return np.inf
    return loss


@internal
def is_squared_likelier(
    program: Program, work: Work, squared: Cases, cases: Cases, stride: int, exact: float
) -> bool:
    """Than the deviance of `cases`, on every so many blocks. `exact` is a row's loss in a tie."""
    values, excess = work.registers.values, 0.0
    for block in range(0, len(cases.x), stride):
        forward(program.instructions, program.terms, values, cases.x, block, np.bool_(False))
        excess += block_loss(program.spans, values, squared, block, work.misses)
        excess -= block_loss(program.spans, values, cases, block, work.misses) + exact * LANES
    return excess <= 0


@inlined
def _fill_panel(program: Program, work: Work, cases: Cases, block: int) -> None:
    """For classes, the Hessian by the logits is diag(p) - pp'. The last span takes the pp'."""
    registers, misses, panel, _, _ = work
    outputs, present = len(program.spans) - 1, presence(cases, block)
    first = block % _PANEL_BLOCKS * panel.shape[1]
    for output in range(outputs + cases.has_classes):
        residual, seed = spread(0.0), present
        if output == outputs:
            for each in range(outputs):
                store(registers.seeds, each, load(misses, each) * present)
        elif cases.has_classes:
            root = sqrt(load(misses, output))
            residual, seed = (target(cases, block, output) / root - root) * present, root * present
        else:
            residual, seed = load(misses, output), load(misses, outputs + output)
        store(registers.seeds, output, seed)
        backward(program, registers, cases.x, block, output, panel, first)
        first += _panel_vectors(program.spans[output])
        store(panel, first - 1, residual)
        for vector in range(first - 1 - OVERHANG, first - 1):
            store(panel, vector, spread(0.0))


@internal
def linearise(program: Program, work: Work, cases: Cases) -> float:
    """Fill `work.system` with J'J and J' residual, and return the loss."""
    values, panel, system = work.registers.values, work.panel, work.system
    outputs, size, loss = len(program.spans) - 1, len(program.weights), 0.0
    clear(system)
    for start in range(0, len(cases.x), _PANEL_BLOCKS):
        blocks = min(_PANEL_BLOCKS, len(cases.x) - start)
        for block in range(start, start + blocks):
            forward(program.instructions, program.terms, values, cases.x, block, np.bool_(True))
            loss += block_loss(program.spans, values, cases, block, work.misses)
            _fill_panel(program, work, cases, block)
        first = np.int64(0)
        for output in range(outputs + cases.has_classes):
            span = program.spans[output]
            stop = first + _panel_vectors(span)
            add_gram(
                system, span.low, span.high, panel, blocks, first, 1.0 - 2 * (output == outputs)
            )
            for weight in range(span.low, span.high):
                system[weight, size] += dot(panel, blocks, first + weight - span.low, stop - 1)
            first = stop
    return loss
