"""What a fitted tree can be expected to lose on rows that it has not seen."""

from typing import Any

import numpy as np

from ntc.train.simd.jit import inlined, internal
from ntc.train.simd.lanes import LANES, exp, load, log, maximum, minimum, spread, store, total
from ntc.train.trees.fitting.gauss_newton import (
    Cases,
    Work,
    block_loss,
    deviance,
    function_loss,
    presence,
    target,
)
from ntc.train.trees.fitting.linear_algebra import whiten
from ntc.train.trees.interpreter.encoding import IS_SUM
from ntc.train.trees.interpreter.passes import backward, forward
from ntc.train.trees.interpreter.program import ONE, Program, instruction_of

LEAST_FREEDOM = 0.01  # of 1 - leverage, which rounding could take below zero
LARGEST_SHIFT = 30.0  # of a logit


@inlined
def _influence(program: Program, work: Work, cases: Cases, block: int, output: int) -> Any:
    """j' (J'J + ridge)^-1 j for each row, where j is the gradient of a seeded output."""
    span = program.spans[output]
    backward(program, work.registers, cases.x, block, output, work.panel, np.int64(0))
    whiten(work.factor, span.low, span.high, work.panel, span.high - span.low)
    return load(work.panel, span.high - span.low)


@internal
def leave_one_out(program: Program, work: Work, cases: Cases) -> float:
    """The sum of each row's loss had it been left out, to first order. It follows `descend`.

    It is optimistic for the absolute error, whose reweighting understates most rows' leverage.
    """
    values, seeds, misses = work.registers.values, work.registers.seeds, work.misses
    outputs, result = len(program.spans) - 1, 0.0
    for block in range(len(cases.x)):
        forward(program.instructions, program.terms, values, cases.x, block, np.bool_(True))
        loss = block_loss(program.spans, values, cases, block, misses)
        present = presence(cases, block)
        if not cases.has_classes:
            for output in range(outputs):
                store(seeds, output, load(misses, outputs + output))
                leverage = _influence(program, work, cases, block, output)
                freedom = maximum(1 - leverage, LEAST_FREEDOM)
                fitted = load(values, program.spans[output].result)
                if len(cases.noise):
                    own = deviance(cases, misses, block, output, fitted)
                    result += total(own / (freedom * freedom))
                elif cases.function:
                    error = (target(cases, block, output) - fitted) / freedom
                    result += total(function_loss(cases, misses, error) * present * present)
                else:
                    residual = load(misses, output) / freedom
                    result += total(residual * residual)
            continue

        # The true class against all others is a logistic regression on one margin.
        wrong = spread(0.0)
        for output in range(outputs):
            wrong += (1 - target(cases, block, output)) * load(misses, output)
        right = maximum(1 - wrong, 0.0)
        for output in range(outputs):
            is_true = target(cases, block, output)
            store(seeds, output, is_true - (1 - is_true) * load(misses, output) / wrong)
        row_weight = present * present
        pull = row_weight * wrong * _influence(program, work, cases, block, outputs)
        shift = minimum(pull / maximum(1 - right * pull, LEAST_FREEDOM), LARGEST_SHIFT)
        result += loss + 2 * total(log(right + wrong * exp(shift)) * row_weight)
    return result


@internal
def overshoot(
    program: Program, values: np.ndarray, probes: np.ndarray, bounds: np.ndarray
) -> float:
    """The mean square by which outputs on the probes leave `bounds`, in widths of the bounds."""
    result = 0.0
    for block in range(len(probes)):
        forward(program.instructions, program.terms, values, probes, block, np.bool_(False))
        for output in range(len(bounds)):
            low, high = bounds[output, 0], bounds[output, 1]
            value = load(values, program.spans[output].result)
            excess = (value - minimum(maximum(value, low), high)) * (1 / (high - low))
            result += total(excess * excess)
    return result / (len(probes) * LANES * len(bounds))


@internal
def linear_terms(program: Program) -> int:
    """How many of the linear model's terms the outputs have. One that is repeated counts once."""
    terms, count = program.terms, 0
    for output in range(len(program.spans) - 1):
        root = program.instructions[instruction_of(program.spans[output].result)]
        if root.join == IS_SUM and not root.function:
            for place in range(root.start, root.stop):
                is_new = terms[place].source <= ONE
                for earlier in range(root.start, place):
                    is_new &= terms[earlier].source != terms[place].source
                count += is_new
    return count
