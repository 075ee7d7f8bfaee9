"""`train simplify = on` and a model's formula, from the search to the stored run."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy

import ntc
from ntc.cli.summary import run_lines
from ntc.diagnostics import InputError
from ntc.run.selection import formulas, simplified
from ntc.train.trees.simplifying import simplifier

GRAMMAR = """
    start = term | term + term | term + w
    term = w * exp(sum((w * log(x[i - 1])){i: inputs}))
    train scale = magnitude
    train shrinkage = 1e-6
    train steps = 40
    train loss = auto
    train simplify = on
"""


@pytest.fixture(scope="module")
def gas():
    chance = np.random.default_rng(0)
    table = pd.DataFrame(10 ** chance.uniform(0, 2, (400, 4)), columns=["n", "T", "V", "idle"])
    noise = 1 + 0.001 * chance.normal(size=400)
    return table.assign(P=8.314 * table.n * table["T"] / table.V * noise)


def test_the_simplified_tree_is_the_model_everywhere(gas, tmp_path):
    ntc.search_grammar(GRAMMAR, gas, tmp_path / "run", evaluations=20, jobs=1)
    run = ntc.open_run(tmp_path / "run")
    model, (n, t, v) = run.model, sympy.symbols("n T V")
    assert (model.n_params, run.summary["params"], model.is_scaled) == (1, 1, False)
    factor, rest = model.sympy().as_coeff_Mul()
    assert (rest, factor) == (n * t / v, pytest.approx(8.314, abs=0.002))
    shown = f"P = {float(factor):g}*n*T/V"
    assert run.summary["formula"] == run.summary["front"][0]["formula"] == shown
    assert f"  {shown}" in run_lines(run)
    assert str(pickle.loads(pickle.dumps(model)).formula) == shown
    assert model.source("latex") == rf"P = \frac{{{float(factor):g} \, n \, T}}{{V}}" + "\n"
    assert repr(model.weights[0]) in model.source("formula")
    new = pd.DataFrame({"n": [-2.0, 0.0], "T": [3.0, 1.0], "V": [4.0, 1.0]})
    np.testing.assert_allclose(model.predict(new), [-1.5 * model.weights[0], 0])
    assert "pow(" not in model.export_c().source


def test_steps_are_judged_on_a_sample_and_the_last_fit_takes_all_rows(gas, monkeypatch):
    monkeypatch.setattr(simplified, "MOST_CASES", 50)
    table = gas[["n"]].assign(y=17.3 * gas.n + np.random.default_rng(1).normal(size=400))
    model = ntc.train_architecture("start = w * x[0] + w train simplify = on", table, test=0).model
    assert model.weights == pytest.approx([table.n @ table.y / (table.n @ table.n)], rel=1e-9)


def test_when_the_work_is_spent_a_tree_keeps_its_weights_and_still_fits(gas, monkeypatch):
    monkeypatch.setattr(simplifier, "MOST_WORK", -1)
    run = ntc.search_grammar(GRAMMAR, gas, evaluations=20, jobs=1)
    assert run.model.n_params >= 5
    assert run.summary["test"]["nmse"] < 1e-4


def test_without_the_setting_the_tree_stays_whole(gas):
    run = ntc.search_grammar(GRAMMAR.replace("= on", "= off"), gas, evaluations=20, jobs=1)
    assert run.model.n_params >= 5
    assert run.model.is_scaled


def test_the_bounds_on_size_hold():
    table = pd.DataFrame({"a": np.linspace(1, 5, 40)}).assign(y=lambda t: 3.7 * t.a + 11.3)
    grammar = "start = w * x[0] train scale = standard train simplify = on require params <= 1"
    model = ntc.train_architecture(grammar, table).model
    assert model.n_params == 1
    assert str(model.formula) == "y = 3.7*a + 11.3"


def test_a_forecast_is_simplified_and_refitted():
    values = [0.3]
    for _ in range(199):
        values.append(3.83 * values[-1] * (1 - values[-1]))
    grammar = "start = w * x[0] + w * x[0]^2 + w * x[1] + w train simplify = on"
    run = ntc.train_architecture(grammar, pd.Series(values, name="z"), lags=2)
    assert run.model.n_params == 1
    assert run.model.sympy().free_symbols == {sympy.Symbol("z[t-1]")}
    assert run.refitted.weights == pytest.approx([3.83], rel=1e-4)


def test_several_outputs_come_by_name(gas):
    both = gas[["n", "V"]].assign(sum=gas.n + gas.V, gap=17 * (gas.n - gas.V))
    grammar = "start = w * x[0] + w * x[1] + w train simplify = on"
    n, v = sympy.symbols("n V")
    found = ntc.train_architecture(grammar, both, target="sum,gap").model.sympy()
    assert found == {"sum": n + v, "gap": 17 * n - 17 * v}
    classes = ntc.GrammarClassifier(grammar).fit(gas[["n", "V"]], np.where(gas["T"] > 9, "b", "a"))
    assert list(classes.sympy()) == ["a", "b"]


def test_a_network_has_no_formula(gas):
    preparation = ntc.train_architecture("start = w * x[0]", gas).model.preparation
    layer = {"weight": np.ones((1, 4)), "bias": np.ones(1)}
    with pytest.raises(InputError, match="so it has no formula"):
        ntc.Model("start = dense(1)", [layer], preparation).sympy()


def test_every_law_of_the_front_has_its_formula(gas, monkeypatch, tmp_path):
    monkeypatch.setattr(formulas, "MOST_WEIGHTS_IN_FRONT", -1)
    run = ntc.search_grammar("symbolic", gas, tmp_path / "run", evaluations=40, jobs=1)
    assert len(run.summary["front"]) > 1
    assert all("formula" in each for each in run.summary["front"])
    with pytest.raises(InputError, match="a simplified model may lie outside its grammar"):
        ntc.search_grammar("symbolic", gas, start=run.model.architecture)


def test_the_summary_says_what_the_formula_leaves_out(gas):
    run = ntc.train_architecture("start = w * x[0] + w train loss = poisson", gas)
    assert any("holds values within bounds" in line for line in run_lines(run))
