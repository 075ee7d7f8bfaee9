"""Fuses an encoded graph into a program for the interpreter.

An instruction is a sum or a product of terms and then an optional operator, or an operator of
two terms. A term is a coefficient times a source: a feature, an earlier result, or one. Each
weight is the coefficient of exactly one term, and weights are numbered in the program's order.
"""

from typing import NamedTuple

import numpy as np

from ntc.train.simd.expressions import OPERATOR_ROWS
from ntc.train.simd.jit import allocating, inlined, internal
from ntc.train.trees.interpreter.encoding import (
    IS_CONSTANT,
    IS_FEATURE,
    IS_PRODUCT,
    IS_SUM,
    IS_WEIGHT,
)

IS_PAIR = -1
"""How an instruction joins its terms when it is neither `IS_SUM` nor `IS_PRODUCT`."""
ONE = 0
"""The source that is always 1. Results follow it, and feature `i` is the source `~i`."""
FIXED = -1
"""In place of a weight's number, for a coefficient that is not trained."""


def _record(integers: str, *others: tuple[str, type]) -> np.dtype:
    return np.dtype([*((name, np.int64) for name in integers.split()), *others], align=True)


_TERM = _record("source weight", ("coefficient", np.float32))
_INSTRUCTION = _record("join start stop function shared weights_before")
_WEIGHT = _record("term owner")
_SPAN = _record("result start stop low high")
_NODE = _record("code first arity uses consumer is_output merged")


class Program(NamedTuple):
    instructions: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    """For each weight, its term and its position in `Graph.owners`."""
    spans: np.ndarray
    """For each output its result, and the instructions (`start` to `stop`) and weights (`low` to
    `high`) that it may depend on. A last span covers the whole program."""


@inlined
def result_of(instruction: int) -> int:
    return 1 + OPERATOR_ROWS * instruction


@inlined
def instruction_of(source: int) -> int:
    return (source - 1) // OPERATOR_ROWS


@inlined
def _set(term: np.record, source: int, weight: int, coefficient: float) -> None:
    term.source, term.weight, term.coefficient = source, weight, coefficient


@inlined
def _is_bare(term: np.record) -> bool:
    return term.weight == FIXED and term.coefficient == 1


@inlined
def _emit(instruction: np.record, join: int, start: int, stop: int, function: int) -> None:
    instruction.join, instruction.start, instruction.stop = join, start, stop
    instruction.function, instruction.shared = function, 0


@internal
def _read_nodes(encoded: np.ndarray, nodes: np.ndarray) -> None:
    count = len(nodes)
    first = 1 + 2 * count
    for index in range(count):
        node = nodes[index]
        node.code, node.arity, node.first = encoded[1 + index], encoded[1 + count + index], first
        node.uses = node.is_output = node.merged = 0
        for place in range(first, first + node.arity):
            operand = nodes[encoded[place]]
            operand.uses += 1
            operand.consumer = node.code
            operand.is_output = index == count - 1
        first += node.arity


@internal
def _gather(
    encoded: np.ndarray,
    nodes: np.ndarray,
    forms: np.ndarray,
    stack: np.ndarray,
    index: int,
    terms: np.ndarray,
    stop: int,
) -> int:
    """Append a node's operands as terms, looking through those that merge into it."""
    stack[0], height = index, 1
    while height:
        height -= 1
        node = nodes[stack[height]]
        if stack[height] == index or node.merged:
            for place in range(node.arity):
                stack[height + place] = encoded[node.first + node.arity - 1 - place]
            height += node.arity
        else:
            terms[stop] = forms[stack[height]]
            stop += 1
    return stop


@internal
def _absorb_scalars(terms: np.ndarray, start: int, stop: int) -> int:
    """Make a product's scalar factors the coefficients of factors that have none."""
    taker = start
    for place in range(stop - 1, start - 1, -1):
        if terms[place].source == ONE:
            while taker < stop and (terms[taker].source == ONE or not _is_bare(terms[taker])):
                taker += 1
            if taker == stop:
                break
            _set(terms[taker], terms[taker].source, terms[place].weight, terms[place].coefficient)
            stop -= 1
            terms[place] = terms[stop]
    return stop


@internal
def _number_weights(instructions: np.ndarray, terms: np.ndarray, weights: np.ndarray) -> None:
    count = 0
    for index in range(len(instructions)):
        instruction = instructions[index]
        instruction.weights_before = count
        for place in range(instruction.start, instruction.stop):
            if terms[place].weight != FIXED:
                weights[count].term, weights[count].owner = place, terms[place].weight
                terms[place].weight = count
                count += 1


@internal
def _find_spans(instructions: np.ndarray, terms: np.ndarray, spans: np.ndarray, size: int) -> None:
    """The outputs of a forest each get their own stretch; outputs that share get everything."""
    start, is_forest = 0, True
    for output in range(len(spans) - 1):
        span = spans[output]
        span.start, span.stop = start, instruction_of(span.result) + 1
        if span.stop <= start:
            is_forest = False
            break
        for place in range(instructions[start].start, instructions[span.stop - 1].stop):
            is_forest &= not ONE < terms[place].source < result_of(start)
        start = span.stop
    for output in range(len(spans)):
        span = spans[output]
        if not is_forest or output == len(spans) - 1:
            span.start, span.stop = 0, len(instructions)
        span.low = instructions[span.start].weights_before
        span.high = (
            instructions[span.stop].weights_before if span.stop < len(instructions) else size
        )


@allocating
def fuse(encoded: np.ndarray, arguments: np.ndarray) -> Program:
    nodes = np.empty(encoded[0], _NODE)
    _read_nodes(encoded, nodes)
    forms = np.empty(len(nodes), _TERM)  # each node's value, as a term
    stack = np.empty(len(encoded), np.int64)
    terms = np.empty(len(encoded), _TERM)
    instructions = np.empty(len(nodes), _INSTRUCTION)
    count = filled = owners = argument = np.int64(0)  # a literal would compile the callees twice

    for index in range(1, len(nodes) - 1):
        node, form = nodes[index], forms[index]
        is_merge = node.code == IS_SUM or node.code == IS_PRODUCT
        if node.code == IS_FEATURE:
            _set(form, ~int(arguments[argument]), FIXED, 1.0)
            argument += 1
        elif node.code == IS_CONSTANT:
            _set(form, ONE, FIXED, arguments[argument])
            argument += 1
        elif node.code == IS_WEIGHT:
            _set(form, ONE, owners, 0.0)
            owners += 1
        elif is_merge and node.uses == 1 and node.consumer == node.code:
            node.merged = 1
            continue
        else:
            stop = _gather(encoded, nodes, forms, stack, index, terms, filled)
            if node.code == IS_PRODUCT:
                stop = _absorb_scalars(terms, filled, stop)
            alone, term = stop == filled + 1, terms[filled]
            below = instructions[max(0, instruction_of(term.source))]
            is_result = alone and term.source > ONE and _is_bare(term)
            if is_merge and alone:
                forms[index] = term
            elif is_result and not below.shared and not below.function:
                below.function = node.code
                forms[index] = term
            else:
                join = node.code if is_merge else IS_SUM if alone else IS_PAIR
                _emit(instructions[count], join, filled, stop, 0 if is_merge else node.code)
                _set(form, result_of(count), FIXED, 1.0)
                count, filled = count + 1, stop

        repeats_weight = node.uses > 1 and form.weight != FIXED
        if repeats_weight or (node.is_output and not (form.source > ONE and _is_bare(form))):
            terms[filled] = form
            _emit(instructions[count], IS_SUM, filled, filled + 1, 0)
            _set(form, result_of(count), FIXED, 1.0)
            count, filled = count + 1, filled + 1
        if node.uses > 1 and form.source > ONE:
            instructions[instruction_of(form.source)].shared = 1

    last = nodes[len(nodes) - 1]
    spans = np.empty(last.arity + 1, _SPAN)
    for output in range(last.arity):
        spans[output].result = forms[encoded[last.first + output]].source
    program = Program(instructions[:count], terms[:filled], np.empty(owners, _WEIGHT), spans)
    _number_weights(program.instructions, program.terms, program.weights)
    _find_spans(program.instructions, program.terms, spans, owners)
    return program


@inlined
def set_weights(program: Program, weights: np.ndarray) -> None:
    for index in range(len(program.weights)):
        program.terms[program.weights[index].term].coefficient = weights[index]
