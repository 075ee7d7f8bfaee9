from random import Random

import numpy as np
import pytest
import torch

from ntc.emit import build_module, read_weights
from ntc.grammar import load_grammar
from ntc.ir import Signature
from ntc.space import Space
from ntc.train.networks.fusion.rewrites import Fusion, split_preamble

HEAD = " -> flatten -> dense(outputs)\nbrc(c, k) = batchnorm -> relu -> conv(c, k)"


def after_steps(graph, weights, batches):
    """The outputs, and the weights after adding each batch's gradients to a copy of them."""
    module = build_module(graph, weights)
    outputs = []
    for x in batches:
        torch.manual_seed(0)
        outputs.append(module(x))
        outputs[-1].sin().sum().backward()
    for parameter in module.parameters():
        parameter.data = parameter.grad
    return torch.cat(outputs).detach(), read_weights(graph, module)


def assert_same_training(graph):
    torch.manual_seed(0)
    module = build_module(graph)
    for tensor in module.state_dict().values():
        if tensor.ndim == 1:
            tensor += 0.3 * torch.randn_like(tensor)
    weights, fusion = read_weights(graph, module), Fusion(graph)
    batches = [1 + torch.randn(cases, *graph.shapes[0]) for cases in (11, 2, 11)]
    outputs, gradients = after_steps(graph, weights, batches)
    fused_outputs, fused_gradients = after_steps(fusion.graph, fusion.join(weights), batches)
    torch.testing.assert_close(fused_outputs, outputs, rtol=1e-3, atol=1e-4)
    # The running statistics of batch norm are among these arrays.
    for found, expected in zip(fusion.split(fused_gradients), gradients, strict=True):
        for name, array in expected.items():
            tolerance = 1e-3 * (np.abs(array).max() + 0.1)
            np.testing.assert_allclose(found[name], array, rtol=0, atol=tolerance, strict=True)
    return fusion.graph


@pytest.mark.parametrize("length", [5, 37, 200])
@pytest.mark.parametrize(
    ("body", "nodes"),
    [
        ("conv(1, 1)", 1),
        ("brc(5, 3)", 1),
        ("conv(6, 4) -> brc(9, 2) -> maxpool(3)", 2),
        ("conv(6, 3) -> relu -> conv(4, 5, dilation=3) -> maxpool(2)", 2),
        ("conv(6, 3) -> batchnorm -> conv(4, 4, dilation=3)", 2),
        ("conv(7, 3) -> sum(brc(7, 2*i - 1){i: 5}) -> maxpool(2) -> brc(3, 3)", 3),
        ("conv(7, 3) -> sum((relu -> conv(5, i, dilation=i)){i: 3})", 2),
        ("conv(8, 15, stride=4) -> maxpool(2)", 1),
        ("conv(8, 3) -> conv(5, 2, stride=5)", 2),
        ("conv(8, 3) -> batchnorm -> conv(5, 6, stride=3)", 3),
        ("conv(8, 3) -> conv(5, 5, stride=5) -> maxpool(2)", 2),
        ("conv(8, 3) -> conv(5, 4, stride=4, centred=1)", 2),
        ("conv(8, 3, bias=0) -> batchnorm -> relu -> conv(5, 4, bias=0) -> maxpool(2)", 2),
        ("conv(8, 3) -> sum(conv(5, i, bias=0){i: 3})", 2),
        ("conv(8, 3) -> sum(conv(5, 3, bias=0), conv(5, 3))", 4),
        ("conv(8, 2, causal=1) -> relu -> conv(5, 3, dilation=4, causal=1)", 2),
        ("conv(8, 3) -> sum(conv(5, 3, causal=1), conv(5, 3))", 2),
        ("conv(8, 3) -> (conv(5, 7, stride=3, causal=1) + conv(5, 1, stride=3, causal=1))", 4),
        ("conv(4, 3) -> position_encoding -> channelnorm -> elu -> conv(4, 1) -> relu6", 6),
        ("conv(4, 3) -> to_image -> conv(2, 3, height=1) -> to_signal -> conv(4, 1)", 5),
        ("conv(4, 3) -> last_step", 2),
        ("conv(4, 3) -> concat(global_avg, global_max)", 4),
        ("conv(4, 3) -> x + brc(4, 3) -> maxpool(2)", 4),
        ("conv(4, 3) -> batchnorm -> (x * (relu -> conv(4, 3)))", 4),
        ("conv(4, 3) -> sum(brc(4, 3), conv(4, 5))", 4),
        ("sum(x[0] -> conv(4, 3), x[1] -> conv(4, 3))", 5),
        ("conv(4, 3) -> (x + x) -> concat(brc(2, 3), maxpool(3, stride=1))", 5),
        ("conv(4, 3) -> maxpool(3, stride=2) -> batchnorm -> conv(4, 3, groups=2)", 4),
    ],
)
def test_fusion_keeps_outputs_gradients_and_statistics(graph_of, body, nodes, length):
    fused = assert_same_training(graph_of(body + HEAD, (3, length)))
    assert len(fused.rows) - 3 == nodes


@pytest.mark.parametrize("name", ["lfe", "signal"])
@pytest.mark.parametrize("seed", range(4))
def test_shipped_grammars_fuse_every_convolution(name, seed):
    graph = Space(load_grammar(name), Signature((2, 300), 3)).derive(Random(seed)).graph
    assert "conv" not in {operator.name for operator in Fusion(graph).graph.operators}


@pytest.mark.parametrize("seed", range(4))
def test_lfe_trains_the_same_when_fused(seed):
    assert_same_training(
        Space(load_grammar("lfe"), Signature((2, 300), 3)).derive(Random(seed)).graph
    )


@pytest.mark.parametrize("name", ["cell", "tcn", "eegnet", "mobilenet", "transformer"])
def test_published_networks_train_the_same_when_fused(name):
    pins = {} if name == "cell" else {"drop": 0}  # a mask is drawn in the order of memory
    space = Space(load_grammar(name, pins, ["params <= 3000"]), Signature((2, 70), 3))
    assert "unit" in map(str, assert_same_training(space.derive(Random(0)).graph).operators)


@pytest.mark.parametrize("length", [1, 2, 37, 200])
@pytest.mark.parametrize(
    ("chain", "nodes"),
    [
        ("random_order(2) -> random_flip -> random_shift(0.5) -> random_stretch(0.9)", 1),
        ("random_gain(0.3) -> random_order(3) -> random_shift(0.1) -> random_shift(0.9)", 1),
        ("random_stretch(0.3) -> random_flip -> random_shift(0.2)", 2),
        ("random_stretch(0.3) -> random_stretch(0.3)", 2),
        ("random_flip -> random_noise(0.1) -> random_gain(0.1)", 3),
        ("random_flip -> (x + random_gain(0.5))", 3),
        ("random_shift(0.3) + random_flip", 3),
    ],
)
def test_fused_augmentation_draws_and_gives_the_same(graph_of, chain, nodes, length):
    fused = assert_same_training(graph_of(chain + HEAD, (3, length)))
    assert len(fused.rows) - 3 == nodes


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("avgpool(2) -> abs -> conv(2, 3)", 2),
        ("avgpool(2) -> (abs + conv(3, 3))", 1),
        ("maxpool(2) -> random_flip -> avgpool(2)", 1),
        ("upsample(2) -> conv(2, 3)", 0),
        ("concat(avgpool(2), conv(2, 3, stride=2))", 0),
    ],
)
def test_a_preamble_is_split_off_where_it_shrinks_the_input(graph_of, body, steps):
    graph = graph_of(body + HEAD, (3, 20))
    preamble, rest = split_preamble(graph)
    assert len(graph.rows) - len(rest.rows) == steps
    whole, x = build_module(graph).eval(), torch.randn(4, 3, 20)
    tail = build_module(rest, read_weights(graph, whole)).eval()
    torch.testing.assert_close(tail(build_module(preamble)(x) if preamble else x), whole(x))
