"""The emitted torch module as an ONNX file, from raw values to the user's units."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from ntc.emit.python.code import batch_shape
from ntc.emit.python.torch_modules import seeded_module
from ntc.ir import Graph, Weights
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of


class _InUserUnits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, preparation: Preparation) -> None:
        super().__init__()
        self.model, self.preparation = model, preparation

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        # A maximum or a threshold could swallow a gap, and give a plausible wrong answer.
        has_gap = x.isnan().flatten(1).any(dim=1, keepdim=True)
        for step in self.preparation.arithmetic:
            x = step.torch(x)
        return task_of(self.preparation).torch_link(self.model(x)).masked_fill(has_gap, torch.nan)


def _onnx_gru(gru: Any, x: torch.Tensor) -> torch.Tensor:
    """ONNX's own GRU. The exporter would trace every sample, which takes minutes."""
    n = gru.hidden_size

    def gates(*names: str) -> torch.Tensor:
        split = [getattr(gru, name).split(n) for name in names]
        return torch.cat([gate for reset, keep, new in split for gate in (keep, reset, new)])[None]

    weights = gates("weight_ih_l0"), gates("weight_hh_l0"), gates("bias_ih_l0", "bias_hh_l0")
    states = torch.onnx.ops.symbolic(
        "GRU",
        (x.permute(2, 0, 1), *weights),
        {"hidden_size": n, "linear_before_reset": 1},
        dtype=x.dtype,
        shape=(x.shape[2], 1, x.shape[0], n),
    )
    return states[:, 0].permute(1, 2, 0)


def onnx_dtype(graph: Graph) -> type:
    return np.float64 if graph.is_tree else np.float32


def onnx_bytes(graph: Graph, weights: Weights | None, preparation: Preparation | None) -> bytes:
    module = seeded_module(graph, weights)
    for layer in module.modules():
        if type(layer).__name__ == "ChannelsFirstGRU":
            layer.forward = partial(_onnx_gru, layer)
    if preparation:
        module = _InUserUnits(module, preparation).eval()
    example = torch.from_numpy(np.zeros((2, *graph.shapes[0]), onnx_dtype(graph)))
    with _quiet():
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["x"],
            output_names=[task_of(preparation).output_name if preparation else "y"],
            dynamic_shapes=({0: "cases"},),
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    model.doc_string = _describe(graph, weights, preparation)
    if preparation:
        names = [str(feature) for feature in preparation.signature.features]
        model.metadata_props["inputs"] = json.dumps(names)
        model.metadata_props["outputs"] = json.dumps(task_of(preparation).output_names)
        if preparation.class_weights:
            model.metadata_props["stakes"] = json.dumps(preparation.class_weights)
    return program.model_proto.SerializeToString()


def _describe(graph: Graph, weights: Weights | None, preparation: Preparation | None) -> str:
    takes = f"x is {np.dtype(onnx_dtype(graph))} of shape {batch_shape(graph.shapes[0])}"
    gives = f"The output has shape {batch_shape(graph.shapes[-1])}"
    if preparation is None:
        state = "Untrained" if weights is None else "Trained"
        return f"{state}, with no scaling or softmax. {takes}. {gives}."
    signal, task = preparation.signal, task_of(preparation)
    sentences = [
        f"{takes}: raw values, in the order of the metadata's `inputs`.",
        f"{gives}: {task.output_meaning}, in the order of the metadata's `outputs`.",
        "Fill gaps first: a case with a NaN gives NaN.",
        *task.decision_rule(),
    ]
    if signal and signal.rate:
        sentences.append(f"The samples are at {signal.rate:g} Hz.")
    if any(column.categories for column in preparation.inputs):
        sentences.append("An input named column=word is 1 where the column holds it, else 0.")
    if preparation.forecast:
        sentences.append("It forecasts one step, t, without a bound on how far that may move.")
    return " ".join(sentences)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own internals, and of libraries that it could also have used."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
