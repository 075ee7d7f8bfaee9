"""Products with the Jacobian of a forest, in which each weight belongs to one output.

So the Jacobian is one array of (weights, rows). `starts` has each output's first weight, and then
the number of weights.
"""

from functools import partial

import numpy as np

from ntc.train.simd.jit import entry
from ntc.train.simd.lanes import LANES, load, spread, store
from ntc.train.trees.fitting.generalisation import linear_terms
from ntc.train.trees.fitting.initialisation import start_weights
from ntc.train.trees.interpreter.passes import backward, forward, make_registers, make_values
from ntc.train.trees.interpreter.program import Program, fuse, set_weights

_summing = partial(entry, fastmath={"reassoc", "contract"})


@entry
def begin(
    encoded: np.ndarray, arguments: np.ndarray, inherited: np.ndarray, state: np.ndarray
) -> tuple[Program, np.ndarray, int]:
    """The program, its starting weights, and how many of its terms the linear model has."""
    program = fuse(encoded, arguments)
    weights = start_weights(program, inherited, make_values(program), state)
    return program, weights, linear_terms(program)


@entry
def run(program: Program, weights: np.ndarray, x: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """The outputs, as (outputs, rows). It fills `jacobian` too, unless that is empty."""
    set_weights(program, weights)
    registers, outputs, blocks = make_registers(program), len(program.spans) - 1, len(x)
    values, slopes = registers.values, np.empty((len(weights), LANES), np.float32)
    result = np.empty((outputs, blocks * LANES), np.float32)
    for block in range(blocks):
        forward(program.instructions, program.terms, values, x, block, len(jacobian) > 0)
        for output in range(outputs):
            store(result, output * blocks + block, load(values, program.spans[output].result))
            store(registers.seeds, output, spread(1.0))
        if len(jacobian):
            backward(program, registers, x, block, outputs, slopes, np.int64(0))
            for weight in range(len(weights)):
                store(jacobian, weight * blocks + block, load(slopes, weight))
    return result


@_summing
def shifts(jacobian: np.ndarray, starts: np.ndarray, step: np.ndarray) -> np.ndarray:
    """How far a step in the weights moves each output, in each row."""
    result = np.zeros((len(starts) - 1, jacobian.shape[1]), np.float32)
    for output in range(len(result)):
        for weight in range(starts[output], starts[output + 1]):
            own, slopes, size = result[output], jacobian[weight], np.float32(step[weight])
            for row in range(len(own)):
                own[row] += size * slopes[row]
    return result


@_summing
def gathered(jacobian: np.ndarray, starts: np.ndarray, by_output: np.ndarray) -> np.ndarray:
    """The transpose of `shifts`: from a value for each output and row to one for each weight."""
    result = np.empty(len(jacobian))
    for output in range(len(by_output)):
        for weight in range(starts[output], starts[output + 1]):
            own, slopes, total = by_output[output], jacobian[weight], np.float32(0)
            for row in range(len(own)):
                total += own[row] * slopes[row]
            result[weight] = total
    return result


@_summing
def grams(jacobian: np.ndarray, starts: np.ndarray, factors: np.ndarray, width: int) -> np.ndarray:
    """For each output, J'J with a factor on each row, padded with zeros to `width`."""
    result = np.zeros((len(factors), width, width))
    for output in range(len(factors)):
        own, low = factors[output], starts[output]
        for one in range(starts[output + 1] - low):
            for other in range(one + 1):
                left, right, total = jacobian[low + one], jacobian[low + other], np.float32(0)
                for row in range(len(own)):
                    total += own[row] * left[row] * right[row]
                result[output, one, other] = result[output, other, one] = total
    return result


@_summing
def leverages(jacobian: np.ndarray, starts: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """For each output and row, the squared length of its lower triangular root times j."""
    rows = jacobian.shape[1]
    result, white = np.zeros((len(roots), rows), np.float32), np.empty(rows, np.float32)
    for output in range(len(roots)):
        own, low = result[output], starts[output]
        for one in range(starts[output + 1] - low):
            white[:] = 0
            for other in range(one + 1):
                slopes, factor = jacobian[low + other], np.float32(roots[output, one, other])
                for row in range(rows):
                    white[row] += factor * slopes[row]
            for row in range(rows):
                own[row] += white[row] * white[row]
    return result
