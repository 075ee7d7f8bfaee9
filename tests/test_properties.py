"""What holds for every derivation, crossover and mutation of the grammars below."""

import pickle
import re
from collections import Counter
from functools import cache
from random import Random

import numpy as np
import pytest
import torch

from ntc.emit import build_module, emit, load_source, read_weights
from ntc.grammar import format_grammar, load_grammar, parse_grammar, shipped_grammars
from ntc.grammar.numbers import COMPARISONS
from ntc.ir import Signature
from ntc.space import MUTATIONS, Parent, Space
from ntc.space.assumptions import with_phases
from ntc.space.match.matching import match_graph
from ntc.train.trees.evaluate import jacobian, outputs

TREES = ["sigma-pi", "neural-tree", "symbolic", "formula", "forecast"]
NETWORKS = ["lfe", "signal", "resnet", "unet", "densenet", "image"]
NETWORKS += ["cell", "tcn", "eegnet", "mobilenet", "transformer", "rocket", "quant", "lite"]
SHARING = {
    "sharing tree": """
        let K = constant(start=0.5 | 1, min=-2)
        let L = constant
        let f = shared(w * x + (K | w) -> (sin | tanh))
        start = w * term + term
        term = x[0..3] | K * term | f(term) | gauss(term)^(2 | 3 | 0.5 | L)
             | { a = w * term, n = 1..2, b = f(a), sum(mixed(a, b){n}) }
        mixed(p, q) = p * q | p - L * term
        require depth(term) <= 3
    """,
    "sharing network": """
        let gain = constant(min=0)
        let f = shared(conv(4, 1 | 3) -> (x | batchnorm) -> (relu | w * x^2))
        start = conv(4, 3) -> seq(cell{1..3}) -> global_avg -> dense(outputs)
        cell = { a = edge, b = edge + (a -> edge), (a -> edge) + (b -> edge) }
        edge = x | f @3 | gain * x | batchnorm -> conv(4, 1) | concat(x[0:2], x[2:4] -> tanh)
    """,
}
"""No shipped grammar has all of the forms that share values and weights."""
TREES += ["sharing tree"]
NETWORKS += ["sharing network"]
ALL = TREES + NETWORKS


def test_every_shipped_grammar_is_covered():
    assert {*shipped_grammars(), *SHARING} == {*ALL, "blocks"}


@cache
def family(name):
    """Derivations, and children two generations down by every move."""
    shape = (4,) if name in TREES else (1, 9, 11) if name == "image" else (2, 131)
    grammar = parse_grammar(SHARING[name]) if name in SHARING else load_grammar(name)
    space = Space(grammar, with_phases(Signature(shape, 2), grammar))
    rng = Random(1)
    parents = candidates = [
        space.derive(rng) for _ in range(12 if name in TREES else 4 if name == "rocket" else 2)
    ]
    for _ in range(2):
        pool = [Parent(each.derivation, each.inherited) for each in parents]
        children = [space.cross(mother, rng.choice(pool), rng) for mother in pool]
        for move in MUTATIONS:
            children += [space.mutate(each, rng, {move: 1}) for each in pool[: len(pool) // 2]]
        children = [child for child in children if child]
        candidates = candidates + children
        parents = rng.sample(children, min(len(children), len(parents)))
    return space, candidates


def cases(graph, count=5):
    return np.random.default_rng(0).normal(size=(count, *graph.shapes[0]))


def nesting(steps, depths):
    """The deepest nesting of each rule, from the record of what was evaluated."""
    deepest = Counter(depths)
    for step in steps:
        is_call = type(step.expression).__name__ == "Call"
        inside = depths + Counter([step.expression.name]) if is_call else depths
        deepest |= nesting(step.inside, inside)
    return deepest


@pytest.mark.parametrize("name", ALL)
def test_bounds_hold(name):
    space, candidates = family(name)
    assert len({candidate.key for candidate in candidates}) > 4
    for candidate in candidates:
        graph = candidate.graph
        depths = nesting(space.steps(candidate.derivation), Counter())
        sizes = {"params": graph.params, "nodes": graph.size, "flops": graph.flops}
        for bound in space.grammar.bounds:
            measured = depths[bound.rule] if bound.rule else sizes[bound.measure]
            assert COMPARISONS[bound.comparison](measured, space.program.limit(bound))


@pytest.mark.parametrize("name", ALL)
def test_shapes_parameters_and_values_agree_with_torch(name):
    for seed, candidate in enumerate(family(name)[1]):
        graph = candidate.graph
        torch.manual_seed(seed)
        module = build_module(graph).double().eval()
        layer_shapes = record_layer_shapes(module)
        x = cases(graph)
        expected = module(torch.from_numpy(x)).detach().numpy()
        if name in NETWORKS:
            assert layer_shapes == [shape for operator, *_, shape in graph.rows if operator.layer]
        assert expected.shape == (len(x), *graph.shapes[-1])
        assert sum(each.numel() for each in module.parameters()) == graph.params
        source = load_source(emit(graph, "numpy", weights=read_weights(graph, module)))
        np.testing.assert_allclose(source.forward(x), expected, rtol=1e-4, atol=1e-5)


def record_layer_shapes(module):
    shapes = []
    for name, layer in module.named_modules():
        if re.search(r"channelnorm_\d+$", name):  # it works with the channels last
            layer.register_forward_hook(lambda _, x, y: shapes.append(tuple(y.mT.shape[1:])))
        elif re.search(
            r"(conv|dense|batchnorm|attention|thresholds|ridge|features|stumps)_\d+$", name
        ):
            layer.register_forward_hook(lambda _, x, y: shapes.append(tuple(y.shape[1:])))
    return shapes


@pytest.mark.parametrize("name", TREES)
def test_the_kernel_and_its_jacobian_agree_with_autograd(name):
    agreeing, weighted = 0, [each for each in family(name)[1] if each.graph.params]
    for seed, candidate in enumerate(weighted):
        graph = candidate.graph
        weights = np.random.default_rng(seed).uniform(-1, 1, graph.params).tolist()
        module = build_module(graph, weights)
        x = cases(graph, 3)
        y, slopes = values_and_slopes(graph, module, x)
        values_agree = np.allclose(outputs(graph, weights, x), y, 2e-3, 2e-4)
        if values_agree and np.allclose(jacobian(graph, weights, x), slopes, 2e-3, 2e-3):
            agreeing += 1
            continue
        # The kernel works in float32, so it may differ at an ill-conditioned point, and only there.
        nearby, nearby_slopes = values_and_slopes(graph, module, x * (1 + 1e-6))
        assert not (np.allclose(slopes, nearby_slopes, 3e-4, 3e-4) and np.allclose(y, nearby, 3e-4))
    assert agreeing > 0.8 * len(weighted)


def values_and_slopes(graph, module, x):
    """Slopes in the order of the graph's weights, found by each weight's own value."""
    y = module(torch.from_numpy(x))
    parameters = list(module.parameters())
    values = torch.cat([each.detach().ravel() for each in parameters]).tolist()
    order = [values.index(weight) for weight in read_weights(graph, module)]
    rows = [
        torch.autograd.grad(value, parameters, retain_graph=True, materialize_grads=True)
        for value in y.ravel() + 0 * parameters[0].sum()
    ]
    slopes = torch.stack([torch.cat([part.ravel() for part in row]) for row in rows])
    return y.detach().numpy(), slopes[:, order].reshape(*y.shape, -1).numpy()


@pytest.mark.parametrize("name", ALL)
def test_printing_and_parsing_change_nothing(name):
    space, candidates = family(name)
    printed = format_grammar(space.grammar)
    twin = Space(parse_grammar(printed), space.signature)
    assert format_grammar(twin.grammar) == printed
    assert twin.derive(Random(5)).graph.rows == space.derive(Random(5)).graph.rows
    for candidate in candidates:
        text = space.architecture(candidate.derivation)
        again = Space(parse_grammar(text), space.signature)
        copy = again.derive(Random(0))
        assert not again.grammar.sites
        assert (copy.graph.rows, copy.settings) == (candidate.graph.rows, candidate.settings)
        assert again.architecture(copy.derivation) == text
        if name in NETWORKS:
            assert emit(copy.graph, "torch") == emit(candidate.graph, "torch")


@pytest.mark.parametrize("name", ALL)
def test_a_derivation_survives_storage_and_travel(name):
    space, candidates = family(name)
    twin = pickle.loads(pickle.dumps(space))
    for candidate in candidates:
        assert twin.from_json(space.to_json(candidate.derivation)).key == candidate.key
        root = pickle.loads(pickle.dumps(candidate.derivation.root))
        assert twin.replay(root, Random(0)).graph.rows == candidate.graph.rows


@pytest.mark.parametrize("name", SHARING)
def test_what_is_shared_is_found_again(name):
    space, candidates = family(name)
    for candidate in candidates[::3]:
        assert match_graph(space, candidate.graph).graph.wiring_hash == candidate.graph.wiring_hash


@pytest.mark.parametrize("name", SHARING)
def test_what_is_shared_is_inherited_as_one_weight(name):
    space, candidates = family(name)
    rng = Random(2)
    for candidate in candidates:
        parent = Parent(candidate.derivation, range(len(candidate.graph.owners)))
        assert space.restore(parent).inherited == list(parent.weights)
        child = space.mutate(parent, rng, dict.fromkeys(MUTATIONS, 1))
        kept = [each for each in child.inherited if each is not None]
        assert len(child.inherited) == len(child.graph.owners) and len(set(kept)) == len(kept)
