import numpy as np
import pytest
import torch

from ntc.emit import build_module, emit, export, load_source

HEAD = " -> flatten -> dense(outputs)"


def with_statistics(weights, signs=(1,)):
    rng = np.random.default_rng(0)
    for weight in weights:
        if isinstance(weight, dict) and "running_var" in weight:
            for name, array in weight.items():
                array[:] = rng.uniform(0.5, 2, len(array))
                array *= np.resize(signs, len(array)) if name == "weight" else 1
    return weights


def assert_exports_match(graph, weights):
    sources = {target: emit(graph, target, weights=weights) for target in ("numpy", "torch")}
    module = build_module(graph, weights).double().eval()
    for cases in (1, 9):
        x = np.random.default_rng(cases).normal(size=(cases, *graph.shapes[0]))
        expected = module(torch.tensor(x)).detach().numpy()
        for target, tolerance in (("numpy", 1e-11), ("torch", 2e-5)):
            found = load_source(sources[target]).forward(x)
            np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    assert not any("batchnorm" in source.lower() for source in sources.values())
    return sources


@pytest.mark.parametrize("shape", [(3, 13), (2, 5, 4)])
@pytest.mark.parametrize(
    ("body", "signs", "left"),
    [
        ("conv(4, 3) -> batchnorm -> relu", (1, -1), 0),
        ("conv(4, 3) -> maxpool(2) -> batchnorm -> relu", (1,), 0),
        ("conv(4, 3) -> maxpool(2) -> batchnorm -> relu", (1, -1), 1),
        ("conv(4, 3) -> avgpool(3, 2) -> batchnorm -> relu", (1, -1), 0),
        ("(conv(4, 3) + conv(4, 2)) -> batchnorm -> relu", (1, -1), 0),
        ("conv(4, 3) -> (x + conv(4, 3)) -> batchnorm -> relu", (1,), 1),
        ("conv(4, 3) -> (x + x) -> batchnorm -> relu", (1,), 1),
        ("(conv(4, 3) + w) -> batchnorm -> relu", (1,), 1),
        ("(conv(4, 3) + (global_avg -> dense(4))) -> batchnorm", (1, -1), 0),
        ("conv(4, 3) -> sum((batchnorm -> relu -> conv(4, 3)){2})", (1,), 2),
        ("conv(4, 3, bias=0) -> batchnorm -> relu", (1, -1), 0),
        ("(conv(4, 3, bias=0) + conv(4, 2, causal=1)) -> batchnorm -> relu", (1, -1), 0),
        ("batchnorm -> conv(4, 1, bias=0) -> relu", (1, -1), 0),
        ("batchnorm -> conv(4, 3)", (1,), 1),
        ("batchnorm -> conv(4, 1, stride=2) -> batchnorm", (1, -1), 0),
        ("conv(4, 3) -> batchnorm -> batchnorm -> relu", (1, -1), 1),
        ("global_max -> batchnorm -> dense(5) -> batchnorm -> tanh", (1, -1), 0),
    ],
)
def test_batch_norm_is_folded_where_that_is_exact(derive, body, signs, left, shape):
    graph, weights = derive(f"start = {body}{HEAD}", shape, 2)
    sources = assert_exports_match(graph, with_statistics(weights, signs))
    assert sources["numpy"].count('["scale"]') == left


def test_batch_norm_stays_out_of_a_kernel_that_is_padded_above_and_below(derive):
    graph, weights = derive(f"start = batchnorm -> conv(4, 1, height=3){HEAD}", (2, 5, 4), 2)
    assert '["scale"]' in assert_exports_match(graph, with_statistics(weights))["numpy"]


@pytest.mark.parametrize("length", [1, 12, 13])
@pytest.mark.parametrize(
    "body",
    [
        "avgpool(3) -> conv(4, 4) -> maxpool(5)",
        "conv(4, 3, dilation=2) -> avgpool(2) -> conv(6, 5, stride=2, groups=2) -> maxpool(1)",
        "conv(4, 3) -> maxpool(3, 2) -> concat(global_max, global_avg, resize(2) -> flatten)",
        "conv(4, 3) -> attention(2) -> layernorm -> gru(3) -> upsample(2)",
        "conv(4, 6, stride=6, bias=0) -> conv(4, 2, dilation=2, causal=1) -> maxpool(4, 3)",
        "conv(4, 3) -> position_encoding -> channelnorm -> to_image -> to_signal -> last_step",
        "committee((conv(4, 3) -> maxpool(2)){3})",
    ],
)
def test_the_faster_torch_text_predicts_the_same(derive, body, length):
    graph, weights = derive(f"start = {body}{HEAD}", (3, length), 2)
    exported = load_source(assert_exports_match(graph, weights)["torch"]).Model()
    exported(torch.randn(9, 3, length)).sum().backward()
    assert all(each.grad is not None for each in exported.parameters())


def test_onnx_has_its_batch_norms_folded(derive):
    onnx = pytest.importorskip("onnx")
    body = "batchnorm -> (conv(4, 3) + conv(4, 5)) -> maxpool(2) -> batchnorm -> relu"
    graph, weights = derive(f"start = {body}{HEAD}", (3, 13), 2)
    written = export(graph, with_statistics(weights), None, "onnx")  # compared with the model
    operators = [node.op_type for node in onnx.load_from_string(written).graph.node]
    assert "BatchNormalization" not in operators
    assert operators.count("Mul") == 1
