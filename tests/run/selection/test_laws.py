import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit, least_squares

import ntc
from ntc.cli.summary import run_lines
from ntc.data.loading import load_dataset
from ntc.emit.evaluation import NUMBERS
from ntc.emit.formula.formula_backends import FormulaBackend
from ntc.ops.primitives import PRIMITIVES
from ntc.train.trees.laws.aliases import plainest
from ntc.train.trees.laws.descent import Problem
from ntc.train.trees.laws.slopes import PARTIALS

U, NOISE = np.random.default_rng(0).random(120), np.random.default_rng(1).normal(size=120)


def fitted(text, t, y, constants="", output=None, **columns):
    lets = "".join(f"let {name} = constant\n" for name in constants.split())
    table = pd.DataFrame({"t": t, **columns, "y": y})
    options = {"weights": "share"} if columns else {}
    return ntc.train_architecture(f'{lets}t = x["t"]\n{text}', table, output, test=0, **options)


def found(run, field="value"):
    return {each["name"]: each[field] for each in run.summary["constants"]}


@pytest.mark.parametrize(
    ("text", "t", "law"),
    [
        ("12 * t / (5e-8 + t)", 1e-9 * 1e3**U, lambda t: 12 * t / (5e-8 + t)),
        ("6.626e-34 * t", 1e15 * U, lambda t: 6.626e-34 * t),
        ("t / 1.054e-34", 1e-19 * U, lambda t: t / 1.054e-34),
        ("exp(t)", 59 + U, np.exp),
        ("log(t) + 1e15 * sqrt(t)", 1e-30 * U, lambda t: np.log(t) + 1e15 * np.sqrt(t)),
    ],
)
def test_a_formula_means_what_it_says(text, t, law):
    run = fitted(f"start = {text}", t, law(t))
    np.testing.assert_allclose(run.model.predict(t[:, None]), law(t), rtol=1e-12, atol=0)
    assert run.summary["score"] < 1e-12 and "==" not in run.model.source("formula")


@pytest.mark.parametrize(
    ("text", "t", "truth"),
    [
        ("a * exp(-b / t)", 280 + 120 * U, {"a": 1e10, "b": 7217}),
        ("a * t / (b + t)", 1e30 * U, {"a": 1e-30, "b": 2e29}),
        ("a / (1 + (b / t)^c)", 1e-9 * np.round(9 * U), {"a": 1e30, "b": 3e-9, "c": 2.5}),
        ("a * exp(-((t - b) / c)^2)", 656 + U, {"a": 4e-13, "b": 656.3, "c": 0.04}),
        ("a * sin(b * t)", np.arange(120) * 1e-4, {"a": 0.005, "b": 6e3}),
    ],
)
def test_constants_are_found_without_a_start(text, t, truth):
    with np.errstate(divide="ignore"):
        y = eval(text.replace("^", "**"), {"exp": np.exp, "sin": np.sin, "t": t, **truth})
    run = fitted(f"start = {text}", t, y, " ".join(truth))
    assert found(run) == pytest.approx(truth, rel=1e-8, abs=0)


@pytest.mark.parametrize("settings", ["", "train scale = magnitude\ntrain shrinkage = 1e-6"])
def test_no_ridge_biases_unnamed_weights(settings):
    t = 280 + 120 * U
    y = 1e10 * np.exp(-7217 / t) + 5 * NOISE
    peer = curve_fit(
        lambda t, a, b: a * np.exp(b / t), t, y, [1e10, -7217], xtol=1e-14, ftol=1e-14
    )[0]
    model = fitted(f"start = w * exp(w / t)\n{settings}", t, y).model
    np.testing.assert_allclose(model.predict(t[:, None]), peer[0] * np.exp(peer[1] / t), 1e-5)


def test_standard_errors_are_those_of_curve_fit_and_are_shown(tmp_path):
    t = 1e-9 * 1e3**U
    sigma = 0.05 * 12 * t / (5e-8 + t)
    y = 12 * t / (5e-8 + t) + sigma * NOISE
    run = fitted("start = a * t / (b + t)", t, y, "a b", tmp_path / "run", share=sigma**-2)
    values, covariance = curve_fit(lambda t, a, b: a * t / (b + t), t, y, [12, 5e-8], sigma)
    errors = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose([*found(run).values()], values, rtol=1e-5)
    np.testing.assert_allclose([*found(run, "error").values()], errors, rtol=1e-3)
    assert json.dumps(ntc.open_run(run.path).summary) == json.dumps(run.summary)
    assert f"{errors[1]:.2g}" in "".join(run_lines(run))
    assert f"<td>{errors[1]:.2g}</td>" in (run.path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("settings", ["", "train shrinkage = 1"])
def test_a_constant_at_its_bound_and_two_that_cannot_be_told_apart(settings):
    text = f"let c = constant(min=0)\nstart = a * b * t + c + d * t^2\n{settings}"
    y = 3 * U - 1 + 0.01 * NOISE
    run = fitted(text, U, y, "a b d")
    remarks = {"a": "not identifiable", "b": "not identifiable", "c": "at its lower bound", "d": ""}
    assert found(run, "remark") == remarks and found(run)["c"] == 0
    best = np.linalg.lstsq(np.column_stack([U, U**2]), y)[0]
    assert found(run)["d"] == pytest.approx(best[1], rel=0.05 if settings else 1e-6)


def test_a_start_picks_among_equal_fits():
    run = fitted("let a = constant(start=-1)\nstart = a^2 * t", U, 9 * U)
    assert found(run)["a"] == pytest.approx(-3)


def test_the_last_fit_is_under_the_trees_loss():
    y = 5e6 * np.exp(-3 * U) + 1e4 * NOISE + 4e6 * (np.arange(120) % 15 == 0)
    a, b = found(fitted("start = a * exp(-b * t)\ntrain loss = huber", U, y, "a b")).values()
    spread = np.sort(np.abs(a * np.exp(-b * U) - y))[59] / 0.6745
    peer = least_squares(
        lambda p: (p[0] * 1e6 * np.exp(-p[1] * U) - y) / spread, [5, 3], loss="huber", f_scale=1.345
    )
    np.testing.assert_allclose([a / 1e6, b], peer.x, rtol=1e-4)


def test_a_search_on_raw_values_is_as_good_in_any_units():
    grammar = "start = sum(link{1..3}, w)\nlink = w * (x[0] | sum(w * x[0], w) -> tanh)"
    y = np.tanh(6 * U - 3) + 0.02 * NOISE
    for offset, unit in (1e5, 100), (0, 1e-25), (-3e25, 1e24):
        table = pd.DataFrame({"t": offset + unit * U, "y": (y + 50) / unit})
        run = ntc.search_grammar(grammar, table, evaluations=20, jobs=1)
        assert run.summary["test"]["nmse"] < 0.002
        assert ("Far from zero" in "".join(run.summary["notes"])) == bool(offset)


def test_a_formula_keeps_the_guard_that_the_data_meets():
    t = np.round(5 * U)
    model = fitted("start = w * log(t)", t, np.log(np.maximum(t, 1e-30)) + NOISE).model
    names = {"x": {"t": t}, "log": np.log, "abs": np.abs}
    exec(model.source("formula"), names)
    np.testing.assert_allclose(names["y"], model.predict(t[:, None]))


@pytest.mark.parametrize("name", sorted(PRIMITIVES.keys() - {"sign"}))
def test_float64_slopes_match_differences(name):
    operands = np.array([0.7, 1.3][: PRIMITIVES[name]])
    for step, derivative in zip(1e-6 * np.eye(len(operands)), PARTIALS[name], strict=True):
        expected = (NUMBERS[name](*operands + step) - NUMBERS[name](*operands - step)) / 2e-6
        assert float(derivative(*operands, NUMBERS[name](*operands))) == pytest.approx(expected)


def test_an_export_is_checked_at_the_size_of_its_outputs(monkeypatch):
    t = 1e-25 * (1 + U)
    model = fitted("start = t^2 * w", t, 1e30 * t**2).model
    assert model.source("formula")
    monkeypatch.setattr(FormulaBackend, "write", lambda *_: "y = 0\n")
    with pytest.raises(ntc.InputError, match="withheld"):
        model.export("formula")


def test_a_formula_has_no_guard_that_only_chance_could_meet():
    run = fitted("start = a / (1 + ((t - b) / c)^2)", U, 2 / (1 + (9 * U - 4) ** 2), "a b c")
    assert "==" not in run.model.source("formula")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("f", 1.7e9 + 1e4 * np.arange(120)),
        ("id", 1.0 + np.arange(120)),
        ("subject", 1.0 + np.arange(120) // 10),
        ("T, in K", np.full(120, 298.0)),
    ],
)
def test_a_column_that_the_grammar_names_is_an_input(name, values):
    table = pd.DataFrame({"y": 3 * values * (1 + U), "u": 1 + U, name: values})
    run = ntc.train_architecture(f'let a = constant\nstart = a * x["{name}"] * x["u"]', table)
    assert found(run)["a"] == pytest.approx(3)


@pytest.mark.parametrize(("name", "is_clock"), [("f", False), ("timestamp", True)])
def test_the_only_input_is_kept_though_it_looks_like_unix_times(name, is_clock):
    dataset = load_dataset(pd.DataFrame({name: 1.7e9 + 3600 * np.arange(120), "y": U}))
    assert [column.name for column in dataset.preparation.inputs] == [name]
    assert dataset.ordered == is_clock


@pytest.mark.parametrize(
    ("text", "t", "is_guarded"),
    [
        ("exp(-7217 / t)", 1 + 400 * U, False),
        ("exp(-((t - 3) / 0.01)^2) + exp(9 * sin(t))", 6 * U, False),
        ("exp(exp(t))", U, False),
        ("1 / (1 + exp(t))", 800 * U, True),
        ("1 / (1 + exp(1 / t))", U - 0.5, True),
        ("1 / (1 + exp(-1 / t))", U - 0.5, True),
        ("1 / (1 + exp(800 - t^2))", 60 * U - 30, True),
    ],
)
def test_an_exponential_shows_its_guard_only_where_the_data_comes_near_it(text, t, is_guarded):
    model = fitted(f"start = {text}", t, U).model
    assert ("700" in model.export("formula")) == is_guarded


def test_five_readings_fit_a_law_whose_divisor_needs_no_guard():
    n = np.arange(3.0, 8)
    run = fitted("start = 1 / (R * (0.25 - 1 / t^2))", n, 1 / (1.097e7 * (0.25 - 1 / n**2)), "R")
    assert found(run)["R"] == pytest.approx(1.097e7) and "==" not in run.model.export("formula")


@pytest.mark.parametrize("alias", [(2, 9, 0.4 + 18 * np.pi), (2, -9, np.pi - 0.4), (-2, -9, -0.4)])
def test_a_wave_gets_a_positive_frequency_and_its_least_phase(alias):
    y = 2 * np.sin(9 * U + 0.4)
    graph = fitted("start = a * sin(b * t + c)", U, y, "a b c").model.graph
    given = dict(zip("abc", alias, strict=True))
    names = [constant.name for constant in graph.named_weights.values()]
    problem = Problem(graph, U[:, None], y[:, None], np.ones((120, 1)))
    weights = plainest(problem, np.array([[given[name] for name in names]]), 1e-20)
    assert dict(zip(names, weights, strict=True)) == pytest.approx({"a": 2, "b": 9, "c": 0.4})


def test_a_product_of_powers_is_not_told_to_centre_its_inputs():
    year = 1970 + 12 * U
    table = pd.DataFrame({"year": year, "y": (year - 1900) ** 2 * (1 + NOISE / 100)})
    grammar = "start = w * prod((column^w){1..2})\ncolumn = x[0] | x[0] - 1900"
    run = ntc.search_grammar(grammar, table, evaluations=20, jobs=1)
    assert "Far from zero" not in "".join(run.summary["notes"])
