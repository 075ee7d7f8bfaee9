import math
from dataclasses import replace

import numpy as np
import pytest

from ntc.diagnostics import InputError
from ntc.emit import emit, export, load_source
from ntc.ir import GraphBuilder
from ntc.ops import CONCAT, DIVIDE, INDEX, OPERATORS, SUM
from ntc.prepare.preparation import Column, Forecast, Preparation
from ntc.prepare.steps.bounds import Bounds
from ntc.prepare.steps.scaling import Scaling

MATH = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")}
CO2 = Preparation(
    (Column("co2"),),
    ("co2",),
    forecast=Forecast((1, 2, 52)),
    input_scaling=Scaling((300.0,) * 3, (8.0,) * 3),
    target_scaling=Scaling((300.0,), (8.0,)),
)


def run(formula, **names):
    """As a reader would: plain Python, one case at a time."""
    names |= {"y": {}, "logit": {}, "t": 0, **MATH}
    exec(formula, names)
    return names


def test_scaling_is_folded_and_like_terms_are_collected(derive):
    graph, _ = derive("start = sum(w * x[0], w * x[0], w * tanh(w * x[2] + w), w)")
    weights = [0.5, 0.25, 0.75, 1.0, 0.5, 0.25]
    assert export(graph, weights, CO2, "formula") == (
        "co2[t] = 0.75*co2[t-1] + 6*tanh(0.125*co2[t-52] - 37) + 77\n"
    )
    assert export(graph, weights, CO2, "latex") == (
        r"\text{co2}_{t} = 0.75 \, \text{co2}_{t-1} + 6 \, "
        r"\tanh\left(0.125 \, \text{co2}_{t-52} - 37\right) + 77" + "\n"
    )


def test_as_printed_it_reproduces_predict_even_on_the_guards(derive, awkward_trees):
    cases = [[301.5, 288.25, 310.125], [300.0, 300.0, 300.0], [900.0, -200.0, 300.0]]
    for seed in range(60):
        graph, weights = derive(awkward_trees, seed=seed)
        formula = export(graph, weights, CO2, "formula")
        model = load_source(emit(graph, "numpy", weights=weights, preparation=CO2))
        found = [run(formula, co2=dict(zip((-1, -2, -52), c, strict=True))) for c in cases]
        assert [each["co2"][0] for each in found] == pytest.approx(model.predict(cases), rel=1e-7)


def test_a_threshold_at_the_offset_falls_on_the_models_side(derive):
    graph, _ = derive("start = threshold(w * x[0] + w * x[1])")
    preparation = replace(CO2, input_scaling=Scaling((0.1, 0.7, 0.0), (0.3, 0.9, 1.0)))
    for weights in np.random.default_rng(0).normal(size=(10, 2)).tolist():
        formula = emit(graph, "formula", weights=weights, preparation=preparation)
        assert run(formula, co2={-1: 0.1, -2: 0.7})["co2"][0] == 308


def test_bounds_and_floors_hold_the_output_and_not_a_named_constant(derive):
    graph, _ = derive("let K = constant\nstart = K * x[0]")
    columns = tuple(map(Column, "abc"))
    table = Preparation(columns, ("z",), target_bounds=Bounds((1.0,), (6.0,)))
    assert export(graph, [-2.0], table, "formula") == "K = -2\nz = min(max(K*a, 1), 6)\n"
    forecast = Forecast((1, 2, 3), non_negative=("z",))
    series = Preparation((Column("z"),), ("z",), forecast=forecast)
    assert export(graph, [-2.0], series, "formula").endswith("K = -2\nz[t] = max(K*z[t-1], 0)\n")


def test_a_huge_offset_costs_no_digits(derive):
    graph, _ = derive("start = w * x[0] + w")
    preparation = replace(CO2, input_scaling=Scaling((1.7e15,) * 3, (3.0,) * 3))
    formula = export(graph, [0.3, 0.1], preparation, "formula")
    assert run(formula, co2={-1: 1.7e15 + 3})["co2"][0] == pytest.approx(303.2, rel=1e-12)


def test_names_and_labels_stay_text(derive, awkward_names):
    count = len(awkward_names)
    preparation = Preparation(tuple(map(Column, awkward_names)), ("class",), awkward_names[1:3])
    graph, _ = derive(f"start = sum((w * x[i - 1]){{i: {count}}})", (count,), 2)
    weights = [1.0] * count + [2.0] * count
    formula = export(graph, weights, preparation, "formula")
    logits = run(formula, x=dict.fromkeys(awkward_names, 1.0))["logit"]
    assert logits == {awkward_names[1]: count, awkward_names[2]: 2 * count}
    latex = export(graph, weights, preparation, "latex")
    assert r"\text{heart rate (\%)}" in latex
    assert r"\textbackslash{}nraise SystemExit  \# noqa \textbackslash{}}" in latex
    assert len(latex.splitlines()) == 5


def test_deep_nests_and_guards_within_guards_stay_small():
    builder = GraphBuilder((1,))
    deep = quotient = leaf = builder.apply(INDEX, 0, (0,))
    for _ in range(400):
        deep = builder.apply(OPERATORS["tanh"], deep)
    for _ in range(30):
        quotient = builder.merge(DIVIDE, (leaf, builder.merge(SUM, (quotient, leaf))))
    graph = builder.finish(builder.merge(CONCAT, (deep, quotient)))
    formula = export(graph, [], None, "formula")
    assert formula.startswith("u1 = ")
    assert len(formula) < 50_000


def test_only_a_trained_tree_has_a_formula(derive):
    graph, weights = derive("start = dense(1)")
    with pytest.raises(InputError, match="is a network"):
        emit(graph, "formula", weights=weights)
    with pytest.raises(InputError, match="needs trained weights"):
        emit(derive("start = w")[0], "latex")
