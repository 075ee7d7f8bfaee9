"""Powers, very small numbers, and ranges of channels."""

from fractions import Fraction

import numpy as np
import pytest
import torch

from ntc.emit import build_module, emit, export
from ntc.grammar.numbers import ARITHMETIC, format_number, parse_number
from ntc.train.trees.evaluate import jacobian, outputs

X = np.array([[-2.0, 3.0, 0.5], [0.0, -1.5, 2.0], [4.0, 0.25, -3.0]])
A, B, C = X.T


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2^3^2 * x[0]", 512 * A),
        ("-2^2 * x[0]", -4 * A),
        ("(-2)^3 * 2^-1^2 * x[0]", -4 * A),
        ("2^0.5 * x[0]", 2**0.5 * A),
        ("3 * x[0]^2", 3 * A**2),
        ("-x[0]^2 + x[0]^0", 1 - A**2),
        ("x[0]^3 / x[1]^-1", A**3 * B),
        ("(x[0] + 1)^17", (A + 1) ** 17),
        ("x[0]^1.5", abs(A) ** 1.5),
        ("2^x[0] + x[1]^x[2]", 2**A + abs(B) ** C),
        ("sum((x[1]^i / 2^i){i: 3})", B / 2 + B**2 / 4 + B**3 / 8),
        ("6.626e-34 * 1e34 * x[0]", 6.626 * A),
    ],
)
def test_values(derived, text, expected):
    np.testing.assert_allclose(derived(f"start = {text}")(X)[:, 0], expected, rtol=1e-12)


def test_powers_of_numbers_are_exact_where_they_can_be():
    power = ARITHMETIC["^"]
    assert power(Fraction(8, 27), Fraction(-2, 3)) == Fraction(9, 4)
    assert power(3**200, Fraction(1, 2)) == 3**100
    assert power(-1, 10**30 + 1) == -1


@pytest.mark.parametrize("text", ["6.626e-34", "6.02214076e23", "0.001", "1200", "1e-300", "0"])
def test_numbers_are_spelt_as_they_were_written(text):
    assert format_number(parse_number(text)) == text


def test_a_trained_exponent_keeps_the_sign_as_it_passes_a_whole_number(derived):
    np.testing.assert_allclose(derived("start = x[0]^w")(X, [3.0])[:, 0], abs(A) ** 3)


@pytest.mark.parametrize("exponent", [0.5, 1.0, 2.5])
def test_slopes_are_right_and_finite_at_zero(derived, exponent):
    graph = derived("start = (w * x[0])^w").graph
    size = abs(2 * A)
    value = size**exponent
    expected = np.stack([exponent * value / 2, value * np.log(size + (size == 0))], axis=1)
    np.testing.assert_allclose(jacobian(graph, [2.0, exponent], X)[:, 0], expected, rtol=1e-5)
    module = build_module(graph, [2.0, exponent])
    module(torch.from_numpy(X)).sum().backward()
    np.testing.assert_allclose(module.w.grad, expected.sum(axis=0))


def test_the_kernel_multiplies_out_small_whole_powers(derived):
    x = np.arange(-60.0, 60.0).reshape(-1, 3)
    graph = derived("start = (x[0] + w)^3").graph
    assert (outputs(graph, [0.0], x)[:, 0] == x[:, 0] ** 3).all()
    np.testing.assert_allclose(jacobian(graph, [0.0], x)[:, 0, 0], 3 * x[:, 0] ** 2, rtol=1e-6)


def test_formulas_show_powers(derived):
    graph = derived("start = x[0]^2 + x[1]^0.5").graph
    assert emit(graph, "formula", weights=[]) == "y[0] = x[0]**2 + abs(x[1])**0.5\n"


@pytest.mark.parametrize(
    ("picked", "channels"),
    [("x[1:3]", [1, 2]), ("x[half:channels]", [2, 3]), ("x[(1 | 1):half + 1]", [1, 2])],
)
def test_a_range_of_channels(derived, picked, channels):
    x = np.random.default_rng(0).normal(size=(2, 4, 5))
    model = derived(f"let half = 2\nstart = {picked}^2 -> global_avg", (4, 5), 2)
    np.testing.assert_allclose(model(x), (x[:, channels] ** 2).mean(axis=2))
    assert model.graph.takes_any_layout


def test_labels_in_a_pick_are_still_labels(derived):
    assert derived("start = x[only: 2]").text == "start = x[2]\n"
    assert derived("let a = 1\nstart = a * x[a: 2 | b: 2]").text == "start = 1 * x[2]\n"


def test_onnx(derived):
    model = derived("start = x[0:2] -> x^3 + x^w + 2^x -> dense(1)")
    model(X)
    export(model.graph, model.weights, None, "onnx")


@pytest.mark.parametrize("seed", range(4))
def test_an_exponent_is_trained_on_data_with_zeros(trained, seed):
    x = np.linspace(0, 4, 41)
    model = trained("start = w * x[0]^w", {"a": x}, 3 * x**1.7, seed=seed)
    np.testing.assert_allclose(model.weights, [3, 1.7], rtol=1e-3)
