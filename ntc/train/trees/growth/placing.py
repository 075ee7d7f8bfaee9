"""Gives drawn units weights that put their bends among the data."""

import numpy as np

from ntc.train.simd.jit import entry
from ntc.train.simd.lanes import LANES
from ntc.train.trees.fitting.random_numbers import uniform
from ntc.train.trees.interpreter.encoding import IS_SUM
from ntc.train.trees.interpreter.passes import forward, make_values
from ntc.train.trees.interpreter.program import FIXED, ONE, Program

_GENTLEST, _STEEPEST = 0.7, 20.0  # a unit's rise between its two rows
_PAIRINGS = 8  # tries at a second row that differs from the first


@entry
def placed_weights(program: Program, block: np.ndarray, state: np.ndarray) -> np.ndarray:
    """For a forest of terms. Each unit bends between two rows of the block, along their difference.

    So its place and its steepness follow the data, however skewed. All other weights are 1.
    """
    terms, values = program.terms, make_values(program)
    weights, seen = np.ones(len(program.weights)), np.empty((len(terms), LANES))
    for weight in program.weights:
        terms[weight.term].coefficient = 1.0
    for output in range(len(program.spans) - 1):
        one = int(uniform(state) * LANES)
        for index in range(program.spans[output].start, program.spans[output].stop):
            instruction = program.instructions[index]
            places = range(instruction.start, instruction.stop)
            bias = terms[instruction.stop - 1]
            if instruction.join != IS_SUM or bias.source != ONE or bias.weight == FIXED:
                continue
            for place in places:
                source = terms[place].source
                if source > ONE:
                    forward(program.instructions[:index], terms, values, block, 0, False)
                for lane in range(LANES):
                    seen[place, lane] = (
                        values[source, lane] if source >= 0 else block[0, ~source, lane]
                    )
            other, distance = one, 0.0
            for _ in range(_PAIRINGS):
                other = int(uniform(state) * LANES)
                for place in places:
                    distance += (seen[place, other] - seen[place, one]) ** 2
                if distance > 1e-6:
                    break
            rise = _GENTLEST * (_STEEPEST / _GENTLEST) ** uniform(state)
            rise, level = rise if instruction.function else 1.0, 0.0
            for place in places:
                term = terms[place]
                if term.weight != FIXED and term.source != ONE:
                    slope = rise * (seen[place, other] - seen[place, one]) / distance
                    weights[term.weight] = term.coefficient = slope if distance > 1e-6 else 1.0
                    level += term.coefficient * seen[place, one]
            weights[bias.weight] = bias.coefficient = -level - rise * uniform(state) / 2
    return weights
