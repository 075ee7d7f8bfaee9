"""Named constants."""

from math import inf
from random import Random

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.emit import build_module, draw, emit, load_source, read_weights
from ntc.grammar import load_grammar
from ntc.ir import Constant, Feature, Signature
from ntc.run.selection.committee import committee
from ntc.space import MUTATIONS, Parent
from ntc.train.trees.evaluate import jacobian

X = np.random.default_rng(0).normal(size=(5, 3))
HILL = """
let top  = constant
let half = constant(min=0)
let n    = constant
start = top * x["dose"]^n / (half^n + x["dose"]^n)
"""


def test_one_weight_serves_every_use_and_every_output(derived):
    model = derived("let K = constant\nstart = K * x[0..2] + sin(K)", outputs=2, seed=4)
    assert model.graph.params == 1
    picked = X[:, [row[2][0] for row in model.graph.rows if row[1] == (0,)]]
    np.testing.assert_allclose(model(X, [0.7]), 0.7 * picked + np.sin(0.7))
    slopes = jacobian(model.graph, [0.7], X)[:, :, 0]
    np.testing.assert_allclose(slopes, picked + np.cos(0.7), atol=1e-5)


def test_the_graph_has_names_starts_and_bounds(derived):
    text = "let K = constant(start=2, min=0, max=9)\nlet L = constant\nstart = w + K * L * K"
    assert derived(text).graph.named_weights == {1: Constant("K", 2, 0, 9), 2: Constant("L")}
    assert derived(text, pins={"K": 3}).graph.named_weights == {1: Constant("L")}
    assert derived(text, pins={"K": "constant(max=1)"}).graph.named_weights[1].max == 1


@pytest.mark.parametrize(
    "bounds", [(-inf, inf), (0, inf), (5, inf), (-inf, 0), (-inf, -3), (-inf, 1), (1, 2), (0, 1e-9)]
)
def test_the_default_start_is_inside_the_bounds(bounds):
    assert bounds[0] < Constant("K", None, *bounds).initial < bounds[1]


def test_untrained_source_starts_there(derived):
    graph = derived("let K = constant(start=0.1)\nstart = w * x[0] + K").graph
    assert read_weights(graph, build_module(graph))[1] == 0.1
    assert load_source(emit(graph, "numpy")).init()["w"][1] == 0.1
    assert load_source(emit(graph, "torch")).Model().w[1].item() == pytest.approx(0.1)


def test_it_is_named_in_formulas_source_and_pictures(derived):
    model = derived(HILL, signature := Signature((1,), 1, (Feature("dose"),)))
    graph, weights = model.graph, [9.0, 2.5, 3.0]
    dose = np.array([[0.0], [1.0], [4.0]])
    np.testing.assert_allclose(model(dose, weights), 9 * dose**2.5 / (3**2.5 + dose**2.5))
    formula = emit(graph, "formula", weights=weights, signature=signature)
    assert formula.startswith("top = 9\nn = 2.5\nhalf = 3\ny[0] = top*abs(dose)**n/")
    assert "    half = 3.0\n" in emit(graph, "numpy", weights=weights)
    assert "    half = self.w[2]\n" in emit(graph, "torch")
    assert "half = 3" in draw(graph, signature, weights)


@pytest.mark.parametrize("name", ["np", "F", "y", "t", "lambda", "power", "len", "dose", "μ", "_"])
def test_no_name_hides_what_an_export_needs(derived, name):
    text = f"let {name} = constant\nstart = relu(x[0]^{name}) + {name}"
    model = derived(text, signature := Signature((1,), 1, (Feature("dose"),)))
    np.testing.assert_allclose(model(X[:, :1], [2.0]), X[:, :1] ** 2 + 2)
    assert not emit(model.graph, "formula", weights=[2.0], signature=signature).startswith("dose =")


def test_the_users_own_definitions_win(derived):
    text = "let K = constant\nlet f = shared(w)\nconstant = w\nshared(e) = e\nstart = K * K + f * f"
    assert derived(text).graph.params == 4


def test_graphs_differ_by_where_a_constant_is_used(derived):
    forms = ["K * x[0] + K * x[1] + w * x[2]", "K * x[0] + w * x[1] + K * x[2]"]
    forms.append("w * x[2] + x[1] * K + K * x[0]")
    first, second, third = (derived(f"let K = constant\nstart = {e}").candidate.key for e in forms)
    assert first == third != second


def test_children_inherit_it(derived):
    text = "let K = constant\nlet L = constant\nstart = sum(term{2..5})\n"
    space = derived(
        text + "term = (K | L | w) * x[0..2] | sin(K * term) \nrequire depth(term) <= 3"
    ).space
    rng, values, compared = Random(0), {"K": 10.0, "L": 20.0}, 0

    def parent():
        drawn = space.derive(rng)
        named = {at: values[each.name] for at, each in drawn.graph.named_weights.items()}
        return Parent(drawn.derivation, [named.get(at, 0.5) for at in range(drawn.graph.params)])

    for _ in range(60):
        mother = parent()
        mutant = space.mutate(mother, rng, dict.fromkeys(MUTATIONS, 1))
        for child in filter(None, [mutant, space.cross(mother, parent(), rng)]):
            for at, weight in enumerate(child.inherited):
                constant = child.graph.named_weights.get(at)
                if constant and values[constant.name] in mother.weights:
                    assert weight == values[constant.name]
                    compared += 1
                elif not constant:
                    assert weight in (0.5, None)
    assert compared > 100


def test_a_dose_response_curve_is_recovered(trained):
    dose = np.linspace(0, 10, 60)
    model = trained(HILL, {"dose": dose}, 9 * dose**2.5 / (3**2.5 + dose**2.5))
    np.testing.assert_allclose(np.abs(model.weights), [9, 2.5, 3], rtol=1e-3)


def test_a_tree_starts_where_it_is_told(trained):
    t = np.linspace(0, 6, 200)
    model = trained("let f = constant(start=19.9)\nstart = sin(f * x[0])", {"t": t}, np.sin(20 * t))
    assert model.weights[0] == pytest.approx(20, rel=1e-4)


def test_a_network_keeps_to_the_bounds(trained):
    a = np.linspace(-1, 1, 64)
    text = "let K = constant(start=0.05, min=0, max=0.1)\nstart = K * x[0:1]\ntrain updates = 40"
    (weight,) = trained(text + "\ntrain lr = 0.05", {"a": a}, 3 * a).weights
    assert 0.0999 < weight <= 0.1


@pytest.mark.parametrize(
    "start",
    [
        "K * x[0] + w * f",
        "{ a = K * x[0] + w, concat(a * f) }",
        "{ a = concat(w * f + K), a }",
    ],
)
def test_a_committee_of_trees_keeps_each_members_constants(trained, start):
    text = f"let K = constant\nlet f = shared(w + g)\ng = x[1] * K\nstart = {start}"
    x = np.random.default_rng(0).normal(size=(40, 2))
    members = [trained(text, {"a": x[:, 0], "b": x[:, 1]}, x @ s) for s in ([1, 2], [-3, 1])]
    mean = np.mean([member.predict(x) for member in members], axis=0)
    np.testing.assert_allclose(committee(members).predict(x), mean)


@pytest.mark.parametrize("strategy", ["bayes", "gp-bayes"])
def test_bayesian_networks_learn_the_decisions_in_what_is_shared(strategy, tmp_path):
    text = """
    let K = constant
    let f = shared(sin | tanh | square)
    start = { a = K * x[0..1], b = f(a), b * (a | b) + K }
    train scale = none
    """
    u, v = np.random.default_rng(0).normal(size=(2, 80))
    table = pd.DataFrame({"u": u, "v": v, "y": np.tanh(2 * v) * 2 * v + 2})
    run = ntc.search_grammar(
        text, table, tmp_path / "run", strategy=strategy, evaluations=90, population=30
    )
    assert "let f = shared(tanh)" in run.model.architecture
    assert run.model.weights == pytest.approx([2], rel=1e-3)
    assert "f" in run.networks["root"] and "f" in load_grammar(run.path / "learned.ntc").lets
