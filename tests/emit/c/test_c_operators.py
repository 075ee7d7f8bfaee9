"""The C is held to numpy under the sanitizers, and its sizes to those that bound a search."""

import os

import pytest

from ntc.diagnostics import GrammarError, InputError
from ntc.emit import export_c
from ntc.emit.c.expressions import primitives
from ntc.emit.c.networks.kernels import KERNELS
from ntc.grammar import load_grammar, parse_grammar, shipped_grammars
from ntc.ir.footprint import footprint
from ntc.ir.stages import is_elementwise
from ntc.ops import BUILT_IN, OPERATORS, STRUCTURE, Operator, add_operator
from ntc.ops.operator import _INTERNAL
from ntc.ops.primitives import PRIMITIVES

ROUNDS = int(os.environ.get("NTC_C_ROUNDS", "1"))
"""More rounds draw more models."""

SHAPES = dict.fromkeys(["sigma-pi", "neural-tree", "symbolic", "formula"], (4,))
SHAPES["image"] = (1, 9, 11)
WINDOWS = """
    start = conv(4, 1 | 2) -> seq(step{2..4}) -> end -> dense(outputs)
    step = window @6 | concat(x, same) -> conv(4, 1) | x + same | x * (global_avg -> sigmoid)
         | upsample(2 | 3) | resize(7 | 50) | batchnorm -> relu | w * x | channelnorm
    same = conv(4, 1..7, dilation=1 | 9, groups=1 | 2 | 4, causal=0 | 1) | maxpool(2..5, stride=1)
    window = conv(4, 1..6, stride=1..5, dilation=1..3, groups=1 | 2 | 4, bias=0 | 1, causal=0 | 1)
           | conv(4, 1..6, stride=1..5, centred=1)
           | maxpool(1..5, stride=1..5, centred=0 | 1) | avgpool(1..5, stride=1..5, centred=0 | 1)
    end = global_avg | global_max | flatten
"""
EVERY_KERNEL = {
    (3, 150): [
        "conv(19, 3) -> gru(3) -> position_encoding -> concat(last_step, global_avg)",
        "conv(4, 8, stride=8) -> layernorm -> attention(2) -> conv(1, 3) -> flatten -> layernorm",
        "concat(x[1], x[0:2] -> difference -> resize(150), trend_filters(6)) -> thresholds(2)"
        " -> concat(share_above, mean_above, position_above) -> thresholds(2)",
        "concat(rocket_filters(5, 3, 0) -> global_max, x[0] -> rocket_filters(3, 9) -> global_avg,"
        " spectrum -> quantiles(3, 9, 4) -> flatten, quantiles(1) -> flatten,"
        " rocket_features(60), x[0] -> difference -> rocket_features(30), global_avg -> stumps(5))",
        "to_image -> conv(3, 5, height=2) -> avgpool(3, height=1) -> to_signal -> upsample(2)"
        " -> committee(x, channelnorm) -> maxpool(7) -> dropout(0.5) -> flatten",
    ],
    (2, 5, 7): [
        "position_encoding -> attention(1) -> channelnorm -> layernorm -> thresholds(2) -> flatten"
    ],
    (5,): ["concat(x[1] -> dense(3), w, 2, x[2:4] / (x[0] - w)) -> batchnorm -> gelu -> x^2"],
}


def test_every_built_in_operator_and_primitive_has_c():
    for name, each in (BUILT_IN | _INTERNAL).items():
        assert each.training_only or each in STRUCTURE or is_elementwise(each) or name in KERNELS
    assert primitives("float").keys() == PRIMITIVES.keys()


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_derivations_of_every_shipped_grammar(c, seed, tmp_path):
    models = []
    for name in sorted(set(shipped_grammars()) - {"blocks", "forecast"}):  # C refuses the latter
        grammar, preparation = load_grammar(name), c.preparation(SHAPES.get(name, (2, 131)))
        count = 3 if len(preparation.signature.input) == 1 else 1
        models += [c.model(grammar, preparation, count * seed + at) for at in range(count)]
    c.hold_to_numpy(models, tmp_path)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_windows_of_every_kind_stream_alike(c, seed, tmp_path):
    grammar = parse_grammar(WINDOWS)
    shapes = [(2, 301), (1, 64), (3, 1000), (2, 3), (2, 9, 43), (1, 4, 6)] * 2
    models = [
        c.model(grammar, c.preparation(shape, per_case=at % 2 == 0), 100 * seed + at)
        for at, shape in enumerate(shapes)
    ]
    c.hold_to_numpy(models, tmp_path, flags=[f"-DLANES={2 ** (4 - seed % 5)}"])


@pytest.mark.parametrize("int8", [False, True])
def test_every_kernel(c, int8, tmp_path):
    models = [
        c.model(f"start = {text} -> {head}(outputs)", c.preparation(shape))
        for shape, texts in EVERY_KERNEL.items()
        for text, head in zip(texts, ["dense", "ridge"] * 3, strict=False)
    ]
    assert KERNELS.keys() <= {each.name for model in models for each in model.graph.operators}
    paths = c.hold_to_numpy(models[:2] if int8 else models, tmp_path, int8)
    c.compile_quietly(paths)


def test_trees_and_networks_of_every_elementwise_operator(c, awkward_trees, tmp_path):
    add_operator(Operator("snake", expression="x + sin(x) * sin(x) - -2 / -(1 + x * x)"))
    try:
        names = [name for name, each in OPERATORS.items() if each.expression]
        every = f"concat({', '.join(f'{name}(x[0] - x[1])' for name in names)}, x[0]^w, x[1]^3)"
        wide = c.preparation((3,), targets=tuple(map(str, range(len(names) + 2))))
        models = [c.model(f"start = {every}{tail}", wide) for tail in ("", " -> dense(outputs)")]
        models += [c.model(awkward_trees, c.preparation((3,)), seed) for seed in range(6 * ROUNDS)]
        models.append(c.model("start = concat(w, 2)", c.preparation((3,))))
        c.compile_quietly(c.hold_to_numpy(models, tmp_path)[:2])
    finally:
        del OPERATORS["snake"]


@pytest.mark.parametrize("name", ["softplus", "spectrum", "flatten"])
def test_an_operator_without_an_expression_has_no_c_and_no_size(c, name, monkeypatch):
    monkeypatch.setitem(OPERATORS, name, None)  # to be put back afterwards
    add_operator(Operator(name, torch="F.softplus($x)", flops=lambda _: 1))
    text, preparation = f"start = {name} -> dense(outputs)", c.preparation((3,))
    model = c.model(text, preparation)
    with pytest.raises(InputError, match=f"no C for `{name}`"):
        export_c(model.graph, model.weights, preparation)
    assert footprint(model.graph, preparation.signature) is None
    with pytest.raises(GrammarError, match=f"`ram` is a size in C, and there is no C for `{name}`"):
        c.model(f"{text}\nrequire ram <= 9_000", preparation)


def test_an_expression_may_take_the_name_of_a_built_in_operator(c, monkeypatch, tmp_path):
    for name in ("global_max", "trend_filters", "gru"):
        monkeypatch.setitem(OPERATORS, name, None)
        add_operator(Operator(name, expression="x + sin(x)"))
    text = "start = global_max -> trend_filters -> gru -> global_avg -> dense(outputs)"
    c.hold_to_numpy([c.model(text, c.preparation((2, 9)))], tmp_path)


def test_a_long_signal_is_never_held_at_full_width(c):
    text = """start = conv(16, 9, stride=2) -> seq(block{3}) -> global_avg -> dense(outputs)
              block = x + (batchnorm -> relu -> conv(16, 5)) -> maxpool(2)"""
    models = [c.model(text, c.preparation((3, length))) for length in (1024, 102_400)]
    short, long = (footprint(each.graph, each.preparation.signature) for each in models)
    assert short == long
    assert long.ram < 16 * 512 * 4 / 2  # half of one layer at the shorter length
    text = "start = rocket_filters(84, 500) -> share_above -> ridge(outputs)"
    dilated = c.model(text, c.preparation((1, 5000)))
    assert footprint(dilated.graph, dilated.preparation.signature).ram < 84 * 5000 * 4 / 40


def test_shared_layers_and_graphs_that_do_next_to_nothing(c, tmp_path):
    shared = """
        let gain = constant
        let f = shared(conv(2, 3) -> batchnorm -> (gain + 1) * x^2)
        start = f -> {a = maxpool(2), f(a) - gain * a} -> global_avg -> dense(outputs)
        train guards = near
    """
    models = [
        c.model(shared, c.preparation((2, 300))),
        c.model("start = x", c.preparation((2,))),
        c.model("start = global_max", c.preparation((2, 300))),
        c.model(
            "start = w / (w + 2) -> dense(outputs)\ntrain guards = near", c.preparation((2, 9))
        ),
    ]
    c.hold_to_numpy(models, tmp_path)
