"""The shipped grammars of published networks, against those networks in plain torch."""

from random import Random

import numpy as np
import pytest
import torch

from ntc.emit import build_module, emit, load_source, read_weights
from ntc.grammar import load_grammar
from ntc.ir import Signature
from ntc.space import Space
from ntc.space.survey import survey

from . import published

NAMES = ["cell", "tcn", "eegnet", "mobilenet", "transformer"]


def space_of(name, shape, outputs, bound=None, **pins):
    bounds = [f"params <= {bound}"] if bound else []
    return Space(load_grammar(name, pins, bounds), Signature(shape, outputs))


def assert_same_network(graph, reference, layers=None):
    """Gives both the same random weights and running statistics."""
    assert graph.params == sum(each.numel() for each in reference.parameters())
    rng, weights = np.random.default_rng(0), read_weights(graph, build_module(graph))
    layers = layers or [each for each in reference.modules() if list(each.parameters(False))]
    reference.double().eval()
    for arrays, layer in zip(weights, layers, strict=True):
        tensors = [each for each in layer.state_dict().values() if each.is_floating_point()]
        for array, tensor in zip(arrays.values(), tensors, strict=True):
            spread = array[0].size ** -0.5 if array.ndim > 1 else 0.1
            array += rng.normal(0, spread, array.shape)
            tensor.copy_(torch.tensor(array).reshape(tensor.shape))
    x = 3 * rng.normal(size=(3, *graph.shapes[0]))
    expected = reference(torch.tensor(x)).detach().numpy()
    assert np.ptp(expected, axis=0).min() > 1e-4  # the input reaches every output
    module = build_module(graph, weights).double().eval()
    np.testing.assert_allclose(module(torch.tensor(x)).detach(), expected, rtol=1e-8)
    exported = load_source(emit(graph, "numpy", weights=weights))
    np.testing.assert_allclose(exported.forward(x), expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [(3, 32, 32), (3, 256)])
def test_there_are_15625_cells_and_the_largest_fits_the_bound(monkeypatch, shape):
    monkeypatch.setattr("ntc.space.survey.DRAWS", 5)
    space = space_of("cell", shape, 10)
    assert "derivations  15,625 before size bounds" in survey(space).lines()
    assert 75_000 < space.from_json([3] * 6).graph.params <= 100_000


@pytest.mark.parametrize(
    "edges", ["conv3 pool conv1 skip none conv3", "none conv1 pool pool conv3 skip"]
)
def test_cell_is_nas_bench_201(edges):
    space, edges = space_of("cell", (3, 8, 8), 10, cells=2, c=4, stages=3), edges.split()
    candidate = space.from_json([[*published.OPERATIONS].index(name) for name in edges])
    assert_same_network(candidate.graph, published.nas_bench_201(edges, 2, 10, width=4))


def test_tcn_is_the_temporal_convolutional_network():
    graph = space_of("tcn", (2, 50), 3, k=3, c=5).derive(Random(0)).graph
    assert_same_network(graph, published.TCN(2, 5, size=3, levels=4, classes=3))


@pytest.mark.parametrize("length", [1, 5, 6, 61, 62, 256, 1000])
def test_the_last_step_of_a_tcn_sees_the_first_sample(length):
    graph = space_of("tcn", (1, length), 1, k=3, c=1).derive(Random(0)).graph
    module = build_module(graph).eval().requires_grad_(False)
    for tensor in module.parameters():
        tensor.fill_(tensor.ndim > 1)
    assert module(torch.eye(1, length)[None]) > 0


def test_eegnet_is_eegnet_8_2():
    graph = space_of("eegnet", (64, 128), 4, filters=8, mixes=2, k=64).derive(Random(0)).graph
    assert_same_network(graph, published.eegnet(64, 128, 4))


def test_mobilenet_has_the_blocks_of_mobilenet_v2():
    space = space_of("mobilenet", (3, 32, 32), 5, c=4, k=3, expansion=6, repeats=1)
    table = [(6, 4, 2, 2), (6, 8, 2, 2), (6, 12, 2, 2)]
    assert_same_network(space.derive(Random(0)).graph, published.mobilenet_v2(4, table, 24, 5))


def test_transformer_is_torchs_encoder_on_patches():
    space = space_of("transformer", (2, 256), 3, patch=16, c=12, heads=3, expansion=2, layers=2)
    reference = published.Transformer(2, 16, width=12, heads=3, hidden=24, layers=2, classes=3)
    assert_same_network(space.derive(Random(0)).graph, reference, [*reference.in_order_of_use()])


@pytest.mark.parametrize("shape", [(1, 24), (3, 5000), (22, 250)])
@pytest.mark.parametrize("name", NAMES)
def test_it_checks_without_warnings_and_its_widths_follow_the_bound(name, shape, monkeypatch):
    monkeypatch.setattr("ntc.space.survey.DRAWS", 30)
    for bound in (2000, 200_000):
        found = survey(space_of(name, shape, 4, bound))
        assert not found.diagnostics
        assert bound / 8 < max(found.params) <= bound
