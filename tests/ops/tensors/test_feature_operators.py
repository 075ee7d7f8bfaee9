"""Fixed filters, thresholds and their pools, against plain numpy."""

from itertools import combinations
from random import Random

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from ntc.diagnostics import GrammarError
from ntc.emit import build_module, emit, export_onnx, load_source, read_weights
from ntc.grammar import parse_grammar
from ntc.ir import GraphBuilder, Signature
from ntc.ops import OPERATORS
from ntc.space import Space

X = np.random.default_rng(0).normal(size=(3, 2, 31))


def graph_of(name, shape, *arguments):
    builder, operator = GraphBuilder(shape), OPERATORS[name]
    defaults = [each.default for each in operator.parameters[len(arguments) :]]
    return builder.finish(builder.apply(operator, 0, (*arguments, *defaults)))


def run(name, x, *arguments):
    graph = graph_of(name, x.shape[1:], *arguments)
    return load_source(emit(graph, "numpy", weights=[])).network(x)


def taps_of(name, channels, width, *arguments):
    """By filter, channel and tap, from what impulses do to the middle sample."""
    impulses = np.eye(channels * width).reshape(-1, channels, width)
    return run(name, impulses, *arguments)[:, :, width // 2].T.reshape(-1, channels, width)


def test_the_rocket_filters_are_all_with_three_taps_of_two_and_six_of_minus_one():
    expected = {
        tuple(2 if t in high else -1 for t in range(9)) for high in combinations(range(9), 3)
    }
    assert {tuple(row) for row in taps_of("rocket_filters", 1, 9, 84)[:, 0]} == expected


@pytest.mark.parametrize("channels", [1, 2])
def test_a_dilation_spreads_the_taps_and_no_padding_drops_the_ends(channels):
    x, taps = X[:, :channels], taps_of("rocket_filters", channels, 25, 84, 3)
    assert not np.delete(taps, range(0, 25, 3), axis=2).any()
    expected = [[sum(map(np.correlate, case, row, ["same"] * 2)) for row in taps] for case in x]
    np.testing.assert_allclose(run("rocket_filters", x, 84, 3), expected, atol=1e-12)
    if channels == 1:  # the same filters, in another order
        inner = np.sort(np.array(expected)[:, :, 12:-12], axis=1)
        np.testing.assert_allclose(np.sort(run("rocket_filters", x, 84, 3, 0), axis=1), inner)


@pytest.mark.parametrize("channels", [2, 5, 12, 42])
def test_rocket_filters_read_every_channel_in_small_sets(channels):
    reads = taps_of("rocket_filters", channels, 9, 42).any(axis=2)
    assert reads.any(axis=0).all()
    assert reads.sum(axis=1).min() == 1 < reads.sum(axis=1).max() <= 8


@pytest.mark.parametrize("size", [4, 8, 64])
def test_the_trend_filters_are_those_of_lite(size):
    left = np.linspace(0, 1, size // 4 + 1)[1:] ** 2
    peak = np.concatenate([-left, -left[::-1], 2 * left, 2 * left[::-1], -left, -left[::-1]])
    rise = np.where(np.arange(size) % 2, 1.0, -1.0)
    x = np.random.default_rng(0).normal(size=(2, 3, 100))

    def same(signal, taps):
        return np.correlate(np.pad(signal, ((len(taps) - 1) // 2, len(taps) // 2)), taps)

    expected = [[same(case.sum(axis=0), taps) for taps in (rise, -rise, peak)] for case in x]
    np.testing.assert_allclose(run("trend_filters", x, size), expected, atol=1e-12)


def test_difference_and_spectrum():
    np.testing.assert_allclose(run("difference", X), X[..., 1:] - X[..., :-1])
    waves = np.exp(-2j * np.pi * np.outer(range(31), range(16)) / 31)
    np.testing.assert_allclose(run("spectrum", X), np.abs(X @ waves) / np.sqrt(31))


def test_pools_of_what_is_above_zero():
    x = np.array([[[-1, 3, 0, 1], [-2, -1, 0, -5], [2, -1, -1, -1]]], float)
    np.testing.assert_allclose(run("share_above", x), [[0.5, 0, 0.25]])
    np.testing.assert_allclose(run("mean_above", x), [[2, 0, 2]])
    np.testing.assert_allclose(run("position_above", x), [[0.125, 0, -0.375]])


@pytest.mark.parametrize("name", ["share_above", "mean_above", "position_above"])
def test_rounding_around_zero_hardly_moves_a_pool(name):
    x = np.array([[[1.0, 0, 0, 0], [0, 0, 0, 0]]])
    np.testing.assert_allclose(run(name, x + 1e-8), run(name, x - 1e-8), atol=1e-3)


def test_quantiles_of_windows_that_reach_from_end_to_end():
    windows = np.stack([X[..., start : start + 10] for start in (0, 7, 14, 21)], axis=2)
    expected = np.quantile(windows, np.linspace(0, 1, 5), axis=3).transpose(1, 2, 0, 3)
    np.testing.assert_allclose(run("quantiles", X, 5, 10, 4), expected.reshape(3, 10, 4))
    np.testing.assert_allclose(run("quantiles", X, 1)[..., 0], np.median(X, axis=2))


def test_thresholds_are_spread_over_each_channels_quantiles_and_clear_of_ties():
    x = np.random.default_rng(0).exponential(size=(20, 3, 50)) * [[1], [100], [0]] + 7
    levels = OPERATORS["thresholds"].from_inputs(x, 4)["levels"]
    below = (x[:, :, None] < levels[..., None]).mean(axis=(0, 3))
    assert (np.floor(4 * below[:2]) == range(4)).all()
    assert (below[0] != below[1]).all()
    assert (levels[2] > 7).all()
    graph = graph_of("thresholds", (3, 50), 4)
    found = load_source(emit(graph, "numpy", weights=[{"levels": levels}])).network(x)
    np.testing.assert_allclose(found, x.repeat(4, axis=1) - levels.reshape(12, 1), atol=1e-4)
    assert graph.params == 12


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("rocket_filters", (1, 30), (84, 2)),
        ("rocket_filters", (5, 30), (7, 2, 0)),
        ("trend_filters", (1, 30), (8,)),
    ],
)
def test_filters_cost_what_torch_counts_and_store_nothing(name, shape, arguments):
    graph = graph_of(name, shape, *arguments)
    module = build_module(graph)
    with FlopCounterMode(display=False) as counter:
        module(torch.zeros(1, *shape))
    assert graph.flops == counter.get_total_flops()
    assert (graph.params, module.state_dict()) == (0, {})


@pytest.mark.parametrize(
    ("start", "place", "message"),
    [
        ("rocket_filters(85)", "rocket_filters", "has 84 filters, not 85"),
        ("rocket_filters(4, 2, padded=0)", "rocket_filters", "spans 17 samples without padding"),
        ("rocket_filters(4, 10)", "rocket_filters", "has taps 10 samples apart"),
        ("trend_filters(3)", "trend_filters", "needs an even size, not 3"),
        ("trend_filters(20)", "trend_filters", "over twice as long as a signal of 3x9"),
        ("resize(1) -> difference", "difference", "needs two samples or more"),
        ("global_avg -> spectrum", "spectrum", "needs a signal, but gets a vector"),
        ("to_image -> share_above", "share_above", "needs a signal, but gets an image"),
        ("quantiles(5, 4)", "quantiles", "cannot take 5 quantiles of 4 samples"),
        ("quantiles(2, 8, 3)", "quantiles", "needs 10 samples for 3 different windows of 8"),
        ("w -> thresholds(2)", "thresholds", "but gets a scalar"),
        ("global_avg -> ridge(4)", "ridge", "no step may follow it"),
        ("global_avg -> x + head", "ridge", "no step may follow it"),
    ],
)
def test_a_mistake_is_shown_at_its_place(start, place, message):
    text = f"start = {start} -> flatten -> dense(1)" + "\nhead = x | ridge(3)" * ("head" in start)
    with pytest.raises(GrammarError) as failure:
        Space(parse_grammar(text), Signature((3, 9), 1)).derive(Random(0))
    (found,) = failure.value.diagnostics
    assert found.labels[0].span.text.startswith(place)
    assert message in found.message


def test_onnx_gives_what_torch_does():
    pytest.importorskip("onnxscript")
    runtime = pytest.importorskip("onnxruntime")
    text = """start = concat(
        concat(rocket_filters(5, 2), x[0] -> rocket_filters(3), trend_filters(4)) -> thresholds(2)
            -> concat(share_above, mean_above, position_above),
        difference -> concat(quantiles(3, 7, 4) -> flatten, spectrum -> flatten),
    ) -> thresholds(2) -> ridge(outputs)"""
    graph = Space(parse_grammar(text), Signature(X.shape[1:], 5)).derive(Random(0)).graph
    module = build_module(graph).eval().requires_grad_(False)
    session = runtime.InferenceSession(export_onnx(graph, read_weights(graph, module), None))
    x = X.astype(np.float32)
    np.testing.assert_allclose(session.run(None, {"x": x})[0], module(torch.tensor(x)), atol=1e-4)
