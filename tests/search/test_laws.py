"""The search for laws: the order of derivations, rounded weights, and when it stops."""

import pickle
from itertools import islice
from math import pi
from random import Random

import numpy as np
import pandas as pd
import pytest
import sympy

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.emit.algebra.numbers import as_simple
from ntc.emit.algebra.terms import number
from ntc.emit.evaluation import evaluate_tree
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.search.strategies.archive import size_of
from ntc.space import Parent, Space
from ntc.space.likeliest import likeliest_first
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Terms
from ntc.train.trees.powers.lengths import SIMPLE
from ntc.train.trees.powers.residuals import shows_structure


def table(law, low=1, high=3, noise=0.0, rows=300):
    chance = np.random.default_rng(0)
    x = pd.DataFrame(chance.uniform(low, high, (rows, 3)), columns=[*"abc"])
    return x.assign(y=law(x.a, x.b, x.c) + noise * chance.normal(size=rows))


def fitted(form, data):
    dataset = load_dataset(data, DataOptions(target="y", test=0), 0)
    grammar = parse_grammar(f"{form}\ntrain fit = law\ntrain loss = auto")
    tree = Space(grammar, dataset.signature).derive(Random(0))
    evaluator = Evaluator({"none": dataset.prepare("none")}, Terms())
    fit = min((evaluator(tree, seed) for seed in range(12)), key=lambda fit: fit.score)
    return tree, fit.weights, evaluator.verdict(tree, fit.weights)


def test_every_derivation_is_listed_once_and_the_likeliest_first():
    text = "start = (x[0] @6 | x[1] @3 | x[2]) -> (sin @4 | cos)"
    trees = list(islice(likeliest_first(Space(parse_grammar(text), Signature((3,), 1))), 10))
    found = [(each.graph.arguments[1][0], each.graph.operators[2].name) for each in trees]
    assert found == [(0, "sin"), (1, "sin"), (0, "cos"), (2, "sin"), (1, "cos"), (2, "cos")]


def test_weights_are_rounded_in_any_units():
    data = table(lambda a, b, c: 3.7e20 * a / c**2, low=1e-9, high=1e-8)
    _, weights, verdict = fitted("start = w * x[0]^w * x[1]^w * x[2]^w", data)
    assert weights == [pytest.approx(3.7e20, rel=1e-4), 1, 0, -2]
    assert verdict == (True, True, 1)


@pytest.mark.parametrize(
    ("form", "law"),
    [
        ("start = w * x[0] * x[0]^w / (x[1] - w)", lambda a, b, c: 1.3 * a**3 / (b - 4.2)),
        ("start = -sqrt(w + square(x[0])) + w * x[1]^3", lambda a, b, c: b**3 - np.hypot(a, 1.1)),
        ("start = w * arctan(w * x[2]) + abs(x[0])", lambda a, b, c: pi * np.arctan(c) + abs(a)),
        ("let k = constant(min=0)\nstart = k * x[0] + k^2", lambda a, b, c: 1.7 * a + 1.7**2),
    ],
)
def test_the_kernel_computes_the_tree_on_inputs_of_either_sign(form, law):
    data = table(law, low=-3)
    tree, weights, verdict = fitted(form, data)
    predicted = evaluate_tree(tree.graph, weights, data.to_numpy()[:, :3])[:, 0]
    np.testing.assert_allclose(predicted, data.y, rtol=1e-4, atol=1e-4)
    assert verdict.is_exact


def test_a_faint_trend_is_told_from_noise_that_varies_in_size():
    chance = np.random.default_rng(0)
    x = chance.uniform(1, 3, (4000, 3))
    noise = x[:, 0] ** 2 * chance.normal(size=4000)
    assert not shows_structure(x, noise)
    assert shows_structure(x, noise + 2 * (x[:, 1] - 2) * (x[:, 2] - 2))


def test_a_search_stops_at_the_law_and_at_the_same_place_when_resumed(tmp_path):
    data = table(lambda a, b, c: a / np.sqrt(1 + b**2 / c**2))
    whole = ntc.search_grammar("symbolic", data, target="y")
    assert whole.summary["stopped"] == "found"
    assert whole.summary["evaluations"] < 1000
    a, b, c = (sympy.Symbol(name, positive=True) for name in "abc")
    found = whole.model.sympy().subs({"a": a, "b": b, "c": c})
    assert sympy.simplify(found**2 * (1 + b**2 / c**2)) == a**2

    ntc.search_grammar("symbolic", data, tmp_path / "run", target="y", evaluations=60)
    resumed = ntc.resume_run(tmp_path / "run", data, evaluations=20_000)
    for name in ("evaluations", "score", "formula"):
        assert resumed.summary[name] == whole.summary[name]


def test_on_few_rows_only_a_close_fit_may_end_the_search():
    data = table(lambda a, b, c: 12.3 * a / (2.7 + a), 0.1, 50, noise=0.01, rows=9)
    assert not fitted("start = w * x[0]", data)[2].is_complete
    assert fitted("start = w * x[0] / (w + x[0])", data)[2].is_complete


def test_what_the_search_rounds_to_is_simple_in_a_formula():
    values = SIMPLE[..., 0][np.isfinite(SIMPLE[..., 0])]
    assert all(as_simple(number(value)) for value in values)


def test_a_tree_has_one_size_in_the_archive_wherever_it_was_bred():
    space = ntc.bind(ntc.parse_grammar("start = a + a\na = b * b\nb = x[0..1]"), input=2, outputs=1)
    drawn = space.derive(Random(0))
    here = Parent(drawn.derivation, [])
    travelled = space.replay(pickle.loads(pickle.dumps(drawn.derivation.root)), Random(0))
    assert [size_of(space, each) for each in (drawn, space.restore(here), travelled)] == [7] * 3
