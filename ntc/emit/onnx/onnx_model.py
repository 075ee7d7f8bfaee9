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
from onnxscript import FLOAT, opset18

from ntc.emit.backend import ModelSpec
from ntc.emit.python.code import batch_shape
from ntc.emit.pytorch.torch_modules import seeded_module
from ntc.ir.folding import fold_norms
from ntc.tasks.forecasting import PHASE_REMARK
from ntc.tasks.task import Task

op: Any = opset18  # its own annotations admit no cast


class _InUserUnits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, task: Task, reads_covariates: bool) -> None:
        super().__init__()
        self.model, self.task, self.reads_covariates = model, task, reads_covariates

    def forward(self, x: torch.Tensor, covariates: Any = None) -> torch.Tensor:
        # A maximum or a threshold could swallow a gap, and give a plausible wrong answer.
        raw, has_gap = x, x.isnan().flatten(1).any(dim=1, keepdim=True)
        for step in self.task.preparation.arithmetic:
            x = step.torch(x)
        if table := self.task.preparation.covariates:
            has_gap = has_gap | covariates.isnan().any(dim=1, keepdim=True)
            covariates = table.input_scaling.torch(covariates)
        y = self.model(x, covariates) if self.reads_covariates else self.model(x)
        y = self.task.torch_floor(self.task.torch_link(y), raw)
        return y.masked_fill(has_gap, torch.nan)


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


def _onnx_arcsin(x: Any) -> Any:
    """onnxruntime has it in float32 only. What that misses is so small that it equals its sine."""
    near, one = op.CastLike(op.Asin(op.Cast(x, to=FLOAT.dtype)), x), op.CastLike(1, x)
    cosine = op.Sqrt(op.Mul(op.Sub(one, x), op.Add(one, x)))
    return op.Add(near, op.Sub(op.Mul(x, op.Cos(near)), op.Mul(cosine, op.Sin(near))))


def _onnx_arctan(x: Any) -> Any:
    """Likewise, by the tangent of what is missed."""
    near = op.CastLike(op.Atan(op.Cast(x, to=FLOAT.dtype)), x)
    sine, cosine = op.Sin(near), op.Cos(near)
    return op.Add(near, op.Div(op.Sub(op.Mul(x, cosine), sine), op.Add(cosine, op.Mul(x, sine))))


_TRANSLATIONS: dict[Any, Any] = {
    torch.ops.aten.asin.default: _onnx_arcsin,
    torch.ops.aten.atan.default: _onnx_arctan,
}


def onnx_bytes(model: ModelSpec, dtype: type) -> bytes:
    graph, weights, task = model.graph, model.weights, model.task
    if weights is not None:
        graph, weights = fold_norms(graph, weights, dtype)
    module = seeded_module(graph, weights)
    for layer in module.modules():
        if type(layer).__name__ == "ChannelsFirstGRU":
            layer.forward = partial(_onnx_gru, layer)
    if task:
        module = _InUserUnits(module, task, bool(graph.covariates)).eval()
    shapes = {"x": graph.shapes[0]} | (
        {"covariates": (model.covariates,)} if model.covariates else {}
    )
    with _quiet():
        program = torch.onnx.export(
            module,
            tuple(torch.from_numpy(np.zeros((2, *shape), dtype)) for shape in shapes.values()),
            input_names=list(shapes),
            output_names=[task.output_name if task else "y"],
            dynamic_shapes=({0: "cases"},) * len(shapes),
            dynamo=True,
            custom_translation_table=_TRANSLATIONS,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.doc_string = _describe(model, dtype)
    if task:
        metadata = program.model.metadata_props
        metadata["inputs"] = json.dumps([str(feature) for feature in model.features])
        if covariates := task.preparation.signature.covariates:
            metadata["covariates"] = json.dumps([each.name for each in covariates])
        metadata["outputs"] = json.dumps(task.output_names)
        if task.preparation.class_weights:
            metadata["stakes"] = json.dumps(task.preparation.class_weights)
    return program.model_proto.SerializeToString()


def _describe(model: ModelSpec, dtype: type) -> str:
    takes = f"x is {np.dtype(dtype)} of shape {batch_shape(model.graph.shapes[0])}"
    if model.covariates:
        takes += f", and covariates of shape {batch_shape((model.covariates,))}"
    gives = f"The output has shape {batch_shape(model.graph.shapes[-1])}"
    if not (task := model.task):
        state = "Untrained" if model.weights is None else "Trained"
        return f"{state}, with no scaling or softmax. {takes}. {gives}."
    preparation, signal = task.preparation, task.preparation.signal
    sentences = [
        f"{takes}: raw values, in the order of the metadata's `inputs`.",
        f"{gives}: {task.output_meaning}, in the order of the metadata's `outputs`.",
        "Fill gaps first: a case with a NaN gives NaN.",
        *task.decision_rule(),
    ]
    if signal and signal.rate:
        sentences.append(f"The samples are at {signal.rate:g} Hz.")
    if preparation.covariates:
        sentences.append("The covariates are in the order of the metadata's `covariates`.")
    if preparation.forecast and preparation.forecast.cycles:
        sentences.append(PHASE_REMARK)
    if any(column.categories for column in (preparation.covariates or preparation).inputs):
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
