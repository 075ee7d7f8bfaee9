"""Windows and reshaping in ONNX, whose padding and rounding are not torch's."""

from random import Random

import numpy as np
import pytest
import torch

from ntc.emit import build_module, export_onnx, read_weights
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.space import Space

NETWORK = """
start = concat(
    conv(4, 6, stride=6, bias=0) -> position_encoding -> channelnorm -> elu -> flatten,
    conv(2, 3, dilation=2, causal=1) -> 9 * x -> relu6 -> last_step,
    conv(2, 1, stride=2, causal=1) -> flatten,
    concat(maxpool(4, 3), avgpool(4, 3), avgpool(4, 3, centred=1)) -> flatten,
    rocket_features(40), global_avg -> stumps(4),
    to_image -> conv(2, 4, height=1) -> concat(
        avgpool(5, height=1) -> to_signal -> flatten,
        avgpool(5, height=3, vertical_stride=1) -> flatten,
        maxpool(4, 3, height=2) -> position_encoding -> channelnorm -> flatten,
    ),
) -> dense(outputs)
"""


def test_onnx_gives_what_torch_does():
    pytest.importorskip("onnxscript")
    runtime = pytest.importorskip("onnxruntime")
    graph = Space(parse_grammar(NETWORK), Signature((3, 24), 5)).derive(Random(0)).graph
    module = build_module(graph).eval().requires_grad_(False)
    session = runtime.InferenceSession(export_onnx(graph, read_weights(graph, module), None))
    x = np.random.default_rng(0).normal(size=(7, 3, 24)).astype(np.float32)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], module(torch.tensor(x)), atol=1e-5)
