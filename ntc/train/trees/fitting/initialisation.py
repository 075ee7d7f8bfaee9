"""The weights that training starts from.

A child should start out computing what its parent did, so each new branch is given an aim: 0
under a sum, and 1 under a product. Behind a weight that meets the aim, weights are random.
"""

import numpy as np

from ntc.train.simd.expressions import Y_SLOPE
from ntc.train.simd.jit import allocating, inlined, internal
from ntc.train.simd.lanes import call_operator, spread, store
from ntc.train.trees.fitting.random_numbers import bell
from ntc.train.trees.interpreter.encoding import IS_PRODUCT, IS_SUM
from ntc.train.trees.interpreter.program import FIXED, ONE, Program, instruction_of, result_of

_ANYTHING, _ZERO, _UNITY, _INHERITED = range(4)
_NEARLY_ZERO = 0.01
_FAINT = 0.15
_BENDING = 2.0  # on a narrow range an activation is nearly a line, and adds nothing new


@inlined
def _aim_of(term: np.record, aims: np.ndarray) -> int:
    return aims[instruction_of(term.source)] if term.source > ONE else _ANYTHING


@inlined
def _is_fresh(term: np.record, weights: np.ndarray) -> bool:
    return term.weight != FIXED and np.isnan(weights[term.weight])


@inlined
def _of_two_and_zero(function: int, values: np.ndarray) -> float:
    """Tells operators of two terms apart: 2 is like a difference, and 1 like a power."""
    row = result_of(0)
    store(values, row, spread(2.0))
    store(values, row + Y_SLOPE, spread(0.0))
    call_operator(function, values, row, False)
    return values[row, 0]


@internal
def _start_instruction(
    instruction: np.record,
    aim: int,
    terms: np.ndarray,
    aims: np.ndarray,
    weights: np.ndarray,
    adds: bool,
    state: np.ndarray,
) -> None:
    """Draw the instruction's fresh weights, and hand aims down to its new branches."""
    count = instruction.stop - instruction.start
    bias = -1
    for place in range(instruction.start, instruction.stop):
        if terms[place].source == ONE:
            bias = place
    scale = (_BENDING if instruction.function else 1.0) / np.sqrt(count) if adds else 1.0
    if aim == _UNITY and adds and bias < 0:
        aim = _ANYTHING
    if aim == _ZERO and instruction.function and instruction.join == IS_SUM:
        aim, scale = _ANYTHING, scale * _FAINT  # many operators have no slope at zero

    for place in range(instruction.start, instruction.stop):
        term, wanted = terms[place], _ZERO
        if aim == _ANYTHING or (aim == _ZERO and not adds and place > instruction.start):
            wanted = _ANYTHING
        elif aim != _ZERO and (not adds or (aim == _UNITY and place == bias)):
            wanted = _UNITY
        if _is_fresh(term, weights):
            if wanted == _UNITY or _aim_of(term, aims) == _INHERITED:
                weights[term.weight] = 1 + _NEARLY_ZERO * bell(state)
            else:
                weights[term.weight] = (_NEARLY_ZERO if wanted == _ZERO else scale) * bell(state)
                wanted = _ANYTHING
        if term.source > ONE and _aim_of(term, aims) != _INHERITED:
            aims[instruction_of(term.source)] = wanted


@allocating
def start_weights(
    program: Program, inherited: np.ndarray, values: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """In the program's order. `inherited` is in the graph's, with NaN for a fresh weight."""
    instructions, terms = program.instructions, program.terms
    weights = np.empty(len(inherited))
    for index in range(len(weights)):
        weights[index] = inherited[program.weights[index].owner]
    aims = np.empty(len(instructions), np.int64)
    for index in range(len(instructions)):
        aims[index] = _ANYTHING
        for place in range(instructions[index].start, instructions[index].stop):
            term = terms[place]
            kept = term.weight != FIXED and not _is_fresh(term, weights)
            if kept or _aim_of(term, aims) == _INHERITED:
                aims[index] = _INHERITED
    for index in range(len(instructions) - 1, -1, -1):
        instruction = instructions[index]
        adds = instruction.join == IS_SUM
        if not adds and instruction.join != IS_PRODUCT:
            found, last = (
                _of_two_and_zero(instruction.function, values),
                terms[instruction.stop - 1],
            )
            adds = found == 2
            if found == 1 and last.source == ONE and _is_fresh(last, weights):
                weights[last.weight] = 1 + _FAINT * bell(state)  # 0 has no negative power
        _start_instruction(instruction, aims[index], terms, aims, weights, adds, state)
    return weights
