"""A graph as text, in any of the targets."""

import numpy as np

from ntc.diagnostics import InputError
from ntc.emit.python.assembly import assemble
from ntc.emit.python.dialects import NUMPY
from ntc.emit.python.numpy_source import numpy_program
from ntc.emit.python.stored_weights import check_weights
from ntc.emit.python.torch_source import TorchWriter
from ntc.emit.python.torch_tuning import tuned_for_torch
from ntc.ir import Graph, Signature, Weights
from ntc.ir.folding import fold_norms
from ntc.prepare.preparation import Preparation

TEXT_TARGETS = ("numpy", "torch", "formula", "latex")


def emit(
    graph: Graph,
    target: str,
    *,
    signature: Signature | None = None,
    weights: Weights | None = None,
    preparation: Preparation | None = None,
) -> str:
    """With weights and a preparation, numpy and torch source is a standalone model.py."""
    if target not in TEXT_TARGETS:
        raise InputError(f"`{target}` is no target for text: choose {', '.join(TEXT_TARGETS)}")
    check_trained(graph, weights, preparation)
    signature = preparation.signature if preparation else signature
    written = graph
    if target == "numpy":
        if weights is not None:
            written, weights = fold_norms(graph, weights, np.float64)
        return assemble(graph, numpy_program(written, signature, weights), preparation)
    if target == "torch":
        if weights is not None:
            written, weights = fold_norms(graph, weights, np.float32)
            written = tuned_for_torch(written) if graph.takes_any_layout else written
        return assemble(graph, TorchWriter(written, signature, weights).program(), preparation)
    from ntc.emit.formula.formulas import formulas

    return formulas(graph, signature, weights, preparation, as_latex=target == "latex")


def default_target(graph: Graph) -> str:
    """numpy wherever it can run the graph, since it is the lighter thing to depend on."""
    return "torch" if NUMPY.missing(graph) else "numpy"


def check_trained(graph: Graph, weights: Weights | None, preparation: Preparation | None) -> None:
    if weights is not None:
        check_weights(graph, weights)
    if preparation is None:
        return
    if weights is None:
        raise InputError("a model that takes raw values needs its trained weights")
    signature = preparation.signature
    if (signature.input, (signature.outputs,)) != (graph.shapes[0], graph.shapes[-1]):
        raise InputError("the data was prepared for a model of other inputs or outputs")
