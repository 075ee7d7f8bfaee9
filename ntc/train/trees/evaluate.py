"""The kernel's outputs and Jacobian for given weights, without any training."""

from collections.abc import Sequence

import numpy as np

from ntc.ir import Graph
from ntc.train.simd.blocks import to_blocks
from ntc.train.simd.jit import allocating, entry
from ntc.train.simd.lanes import LANES, load, spread, store
from ntc.train.trees.interpreter.encoding import encode
from ntc.train.trees.interpreter.passes import backward, forward, make_registers, make_values
from ntc.train.trees.interpreter.program import Program, fuse


@entry
def _weighted_program(encoded: np.ndarray, arguments: np.ndarray, weights: np.ndarray) -> Program:
    program = fuse(encoded, arguments)
    for weight in program.weights:
        program.terms[weight.term].coefficient = weights[weight.owner]
    return program


def make_program(graph: Graph, weights: Sequence[float]) -> Program:
    if len(weights) != len(graph.owners):
        raise ValueError(f"the graph has {len(graph.owners)} weights, not {len(weights)}")
    return _weighted_program(*encode(graph), np.array(weights, np.float64))


@allocating
def run(program: Program, blocks: np.ndarray, result: np.ndarray) -> None:
    """Fill `result`, whose shape is (outputs, blocks, lanes)."""
    values = make_values(program)
    for block in range(len(blocks)):
        forward(program.instructions, program.terms, values, blocks, block, np.bool_(False))
        for output in range(len(result)):
            store(result, output * len(blocks) + block, load(values, program.spans[output].result))


@entry
def _outputs(program: Program, blocks: np.ndarray) -> np.ndarray:
    result = np.empty((len(program.spans) - 1, len(blocks), LANES), np.float32)
    run(program, blocks, result)
    return result


@entry
def _jacobian(program: Program, blocks: np.ndarray, result: np.ndarray) -> None:
    registers = make_registers(program)
    _, outputs, size, _ = result.shape
    for block in range(len(blocks)):
        forward(
            program.instructions, program.terms, registers.values, blocks, block, np.bool_(True)
        )
        for output in range(outputs):
            store(registers.seeds, output, spread(1.0))
            first_row = (block * outputs + output) * size + program.spans[output].low
            backward(program, registers, blocks, block, output, result, first_row)


def _blocks_for(graph: Graph, x: np.ndarray) -> np.ndarray:
    if x.shape[1:] != graph.shapes[0]:
        raise ValueError(f"the graph takes cases of shape {graph.shapes[0]}, not {x.shape[1:]}")
    return to_blocks(x)


def outputs(graph: Graph, weights: Sequence[float], x: np.ndarray) -> np.ndarray:
    """Float32, of shape (cases, outputs)."""
    result = _outputs(make_program(graph, weights), _blocks_for(graph, x))
    return result.reshape(len(result), -1).T[: len(x)]


def jacobian(graph: Graph, weights: Sequence[float], x: np.ndarray) -> np.ndarray:
    """Float32, of shape (cases, outputs, weights), with the weights in the order of `owners`."""
    program, blocks = make_program(graph, weights), _blocks_for(graph, x)
    result = np.zeros((len(blocks), len(program.spans) - 1, len(weights), LANES), np.float32)
    _jacobian(program, blocks, result)
    by_case = np.concatenate(np.moveaxis(result, 3, 1))[: len(x)]
    return by_case[:, :, np.argsort(program.weights["owner"])]
