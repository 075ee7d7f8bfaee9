"""Named values and shared blocks."""

from random import Random

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.emit import build_module, emit, export, read_weights
from ntc.grammar.analysis.counting import count_derivations
from ntc.space import Parent
from ntc.train.networks.calibration import can_rescale
from ntc.train.networks.fusion.rewrites import Fusion
from ntc.train.networks.members import members_of

X = np.random.default_rng(0).normal(size=(5, 3))
SIGNALS = np.random.default_rng(0).normal(size=(4, 2, 12))
CELL = """
start = conv(4, 3) -> cell -> global_avg -> dense(outputs)
edge  = x | relu -> conv(channels, 1 | 3) -> batchnorm | avgpool(3, 1)
cell  = { a = edge, b = edge + (a -> edge), edge + (a -> edge) + (b -> edge) }
"""
TWINS = """
let encode = shared(conv(8, 7) -> relu -> global_max)
start = (x[0] -> encode) - (x[1] -> encode) -> abs -> dense(outputs)
"""


def count(model):
    program = model.space.program
    return count_derivations(program.nestings, program.sizes, 1).whole


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{ a = x[0] + 1, b = a * a, b - a }", lambda a, b: (a + 1) ** 2 - a - 1),
        ("{\na = x[0]\n,\nb\n=\nx[1], a * b,\n}", lambda a, b: a * b),
        ("sum({ a = x[0] * i, a * a }{i: 2})", lambda a, b: 5 * a * a),
        ("{ a = x[0], { a = a + 1, a * a } + a }", lambda a, b: (a + 1) ** 2 + a),
        ("{ a = x[0], x[1] -> x * a }", lambda a, b: a * b),
        ("{ n = 1 + 1, sum(x[0]{n}) * { m = n, m * m } }", lambda a, b: 8 * a),
        ("{ a = x[0], f(a) }\nf(p) = { a = x[1], a - p }", lambda a, b: b - a),
        ("{ sin = x[0], f(sin) }\nf(p) = sin(p)", lambda a, b: np.sin(a)),
        ("{ g = x[0], f(g) }\nf(p) = p * g\ng = x[1]", lambda a, b: a * b),
    ],
)
def test_named_values(derived, text, expected):
    np.testing.assert_allclose(derived(f"start = {text}")(X)[:, 0], expected(*X.T[:2]))


def test_a_named_value_is_decided_and_built_once(derived):
    model = derived("start = { a = w * x[0..2], n = 1 | 2, sum(a{n}, sin(a)) }")
    assert (model.graph.params, count(model)) == (1, 6)
    assert {site.path for site in model.space.grammar.sites.values()} == {"start.x", "start.n"}


@pytest.mark.parametrize("seed", range(6))
def test_a_cell_of_six_edges(derived, seed):
    model = derived(CELL, (2, 12), seed=seed)
    assert count(model) == 4**6
    model(SIGNALS)
    assert all("    b = " in emit(model.graph, target) for target in ("numpy", "torch"))


def test_twin_encoders_are_one_module_used_twice(derived):
    model = derived(TWINS, (2, 12))
    y = model(SIGNALS)
    conv, dense = ({k: torch.tensor(a) for k, a in each.items()} for each in model.weights)
    left, right = (
        F.conv1d(each, **conv, padding=3).relu().amax(2)
        for each in torch.tensor(SIGNALS).split(1, 1)
    )
    np.testing.assert_allclose(y, F.linear((left - right).abs(), **dense))
    source = emit(model.graph, "torch")
    assert (source.count("nn.Conv1d"), source.count("self.encode_conv_1(")) == (1, 2)
    assert model.graph.params == 8 * 7 + 8 + 8 + 1
    export(model.graph, model.weights, None, "onnx")


@pytest.mark.parametrize(
    ("lets", "start", "params"),
    [
        ("let f = shared(w * x + w)", "(x[0] -> f) * (x[1] -> f -> f)", 2),
        ("let f = shared(w)", "f * x[0] + f", 1),
        ("let g = shared(w * x) let f = shared(g + w)", "f(x[0]) + f(x[1]) + g(x[2])", 2),
        ("let g = shared(w * x) let f = g + w", "f(x[0]) + f(x[1])", 3),
        ("let f = shared(dense(2))", "{ a = f, f } -> dense(1)", 11),
        ("let f = shared(dense(3))", "f -> tanh -> f -> x[0]", 12),
    ],
)
def test_what_is_shared_counts_once(derived, lets, start, params):
    model = derived(f"{lets}\nstart = {start}")
    assert model.graph.params == params
    model(X)


@pytest.mark.parametrize(
    "start",
    [
        "f -> batchnorm -> relu -> f",
        "norm -> conv(2, 1) -> norm -> relu -> conv(2, 3)",
        "batchnorm -> f -> relu -> sum(f, conv(2, 3)) -> maxpool(2) -> f",
        "avgpool(2) -> seq(unit{3})",
    ],
)
def test_folding_and_fusing_respect_shared_layers(derived, start):
    lets = "let f = shared(conv(2, 1)) let norm = shared(batchnorm) unit = norm -> relu -> f"
    model = derived(f"{lets}\nstart = {start} -> global_avg -> dense(1)", (2, 12))
    graph, rng = model.graph, np.random.default_rng(0)
    weights = [
        {name: rng.uniform(0.5, 2, t.shape).astype("f4") for name, t in graph.tensors(at).items()}
        for at in graph.owners
    ]
    model(SIGNALS, weights)
    fusion, x = Fusion(graph), torch.tensor(SIGNALS, dtype=torch.float32)
    plain, fused = build_module(graph, weights), build_module(fusion.graph, fusion.join(weights))
    for module in plain, fused:
        module(x).sum().backward()
        torch.optim.SGD(module.parameters(), 0.1).step()
    stepped = fusion.split(read_weights(fusion.graph, fused))
    for found, expected in zip(stepped, read_weights(graph, plain), strict=True):
        for name, array in expected.items():
            np.testing.assert_allclose(found[name], array, rtol=1e-3, atol=1e-3)


def test_members_train_apart_unless_they_share_weights(derived):
    prepared = load_dataset("pulses", DataOptions(), 0).prepare()
    text = "let f = shared(dense(3)) start = committee((f -> f -> dense(1)), {})"
    apart, together = (derived(text.format(e)).graph for e in ("dense(1)", "f -> dense(1)"))
    first, second = members_of(apart, prepared)
    assert (first.places, second.places, first.graph.ties) == ([0, 1], [2], {2: 1})
    assert len(members_of(together, prepared)) == 1
    assert not can_rescale(derived("let f = shared(dense(3)) start = f -> f", outputs=3).graph)


def test_every_use_has_the_same_decisions_and_a_child_inherits_the_weights(derived):
    text = "let f = shared(dense(3) -> (tanh | relu))\nstart = seq(f{2..4}) -> dense(1)"
    model = derived(text)
    assert count(model) == 6
    parent = Parent(model.candidate.derivation, ["shared", "head"])
    for seed in range(8):
        child = model.space.mutate(parent, Random(seed), {"change": 1})
        assert child.inherited == ["shared", "head"]
        assert len({each.name for each in child.graph.operators} & {"tanh", "relu"}) == 1


@pytest.mark.parametrize("text", [CELL, TWINS])
def test_they_train(text):
    run = ntc.search_grammar(f"{text}\ntrain updates = 5", "pulses", evaluations=2, population=2)
    assert np.isfinite(run.model.score) and run.model.source("torch")


def test_a_shared_scalar_beside_a_named_value_is_found_again(derived):
    text = "let f = shared({ h = dense(3), h * w + x })  start = f -> f -> f -> dense(1)"
    assert derived(text).graph.params == 12 + 1 + 4


@pytest.mark.parametrize("pin", ["dense(3)", "shared(dense(3))"])
def test_a_pinned_block_stays_shared(derived, pin):
    text = "let f = shared(dense(3) | relu)  start = f -> f -> dense(1)"
    assert derived(text, pins={"f": pin}).graph.params == 12 + 4


def test_a_cell_of_many_named_values_is_found_again(derived):
    nodes = "".join(f"a{at + 1} = a{at} + (a{at} -> (sin | tanh)), " for at in range(60))
    assert derived(f"start = {{ a0 = dense(2), {nodes} a60 }} -> dense(1)").graph.size == 122
