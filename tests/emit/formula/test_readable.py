"""The short formula: as text, as LaTeX and for SymPy."""

from random import Random

import numpy as np
import pytest
import sympy

from ntc.emit.backend import ModelSpec
from ntc.emit.evaluation import NUMBERS, evaluate_tree
from ntc.emit.formula.readable import readable_terms
from ntc.emit.formula.spelling import Formula
from ntc.grammar import parse_grammar
from ntc.ir import GraphBuilder, Signature
from ntc.ops import CONCAT, DIVIDE, INDEX, OPERATORS, SUM
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.steps.scaling import Scaling
from ntc.space import Space

POSITIVE = np.random.default_rng(0).uniform(1, 5, (200, 3))
SIGNED = POSITIVE - 3
POWERS = "exp(sum((w * log(x[i - 1])){i: 3}))"


def tree(text, seed=0):
    return Space(parse_grammar(text), Signature((3,), 1)).derive(Random(seed)).graph


def formula(graph, weights, x=POSITIVE, noise=0.0, names="abc", **scalings):
    graph = tree(f"start = {graph}") if isinstance(graph, str) else graph
    preparation = Preparation(tuple(map(Column, names)), ("y",), **scalings)
    y = evaluate_tree(graph, weights, preparation.input_scaling.apply(x))
    y = preparation.target_scaling.undo(y)
    y = y * (1 + noise * np.random.default_rng(1).normal(size=y.shape))
    model = ModelSpec(graph, weights, preparation)
    return Formula(readable_terms(model, x, y), preparation, model.features, graph.named_weights)


@pytest.mark.parametrize(
    ("text", "weights", "expected"),
    [
        ("w * x[0] * (w * x[1]) / (w * x[2]) + w", [4.157, 6, 3, 1e-12], "8.314*a*b/c"),
        (f"w * {POWERS}", [70, 0.75, 3e-12, -0.5], "70*a**0.75/sqrt(c)"),
        (POWERS, [0.5, 0.5, -0.5], "sqrt(a*b/c)"),
        ("(x[0] / x[1])^w", [0.62], "(a/b)**0.62"),
        ("x[0] * x[2] / sqrt(x[2]^2 + x[1]^2)", [], "a/sqrt(b**2/c**2 + 1)"),
        ("x[0]^2 * (1 + x[1]^2 / x[0]^2) -> sqrt", [], "sqrt(a**2 + b**2)"),
        ("(x[0] * x[2] / x[1] + 3) / (x[0] / x[1] + 1)", [], "(a*c + 3*b)/(a + b)"),
        ("1 / (1 + w / x[0]^w)", [9160, 2.8], "a**2.8/(a**2.8 + 9160)"),
        ("w / (w + 1 / sqrt(x[0]))", [0.6, 1.25], "0.48*sqrt(a)/(sqrt(a) + 0.8)"),
        ("x[0] / (1 - 0.125 * x[1] / x[2])", [], "a/(1 - b/(8*c))"),
        ("w / (1 + w / x[0])", [1.85, 2.3], "1.85*a/(a + 2.3)"),
        ("0.5 * x[0] * x[1]^2 + 0.5 * x[0] * x[2]^2", [], "a*(b**2 + c**2)/2"),
        ("x[0] * log(x[1]) - x[0] * log(x[2])", [], "a*log(b/c)"),
        ("sin(1.5707963267948966 - 6.283185307179586 * x[0])", [], "cos(2*pi*a)"),
        ("exp(w * x[0]) * exp(w * x[0] + w)", [-1.5, -0.2, 0], "exp(-1.7*a)"),
        ("x[0] - 5 - 3 * x[0]^2 + 2 * x[0]^3", [], "2*a**3 - 3*a**2 + a - 5"),
        ("12 * x[0] - w * x[0]^2 + w", [4.905, 1.7], "1.7 + 12*a - 4.905*a**2"),
        ("x[0]^(1/12) / x[1]^(2/3)", [], "a**(1/12)/b**(2/3)"),
        ("x[0]^(w * x[1]) * w", [1.7, 8.99e9], "8.99e9*a**(1.7*b)"),
    ],
)
def test_it_is_written_as_a_person_would(text, weights, expected):
    assert str(formula(text, weights)) == f"y = {expected}"


def test_a_magnitude_or_a_guard_shows_only_where_a_case_needs_it():
    text, with_zero = "sqrt(x[0]) + log(x[1]) + x[2]^w", np.vstack([POSITIVE, [1, 0, 1]])
    assert str(formula(text, [2.0])) == "y = sqrt(a) + log(b) + c**2"
    assert str(formula(text, [2.0], SIGNED)) == "y = sqrt(abs(a)) + log(abs(b)) + c**2"
    assert "log((b + 1e-30*(b == 0)))" in str(formula(text, [2.0], with_zero))
    near = tree("start = x[0] / x[1] train guards = near")
    assert str(formula(near, [])) == "y = a/b"
    assert "max(" in str(formula(near, [], POSITIVE * 5e-7))


def test_numbers_keep_the_digits_that_the_data_can_tell():
    found = [str(formula("w * x[0]", [8.314462618], noise=each)) for each in (0, 0.01, 0.1)]
    assert found == ["y = 8.3144626*a", "y = 8.314*a", "y = 8.31*a"]
    far = formula("sin(x[0] - w)", [1e6 + 0.123456], POSITIVE + 1e6, 0.01)
    assert str(far) == "y = sin(a - 1000000.12346)"


def test_scaling_is_folded_in():
    scalings = {"input_scaling": Scaling((3.0,) * 3, (2.0,) * 3)}
    scalings["target_scaling"] = Scaling((10.0,), (4.0,))
    found = formula("w * x[0] + tanh(w * x[1])", [0.35, 0.6], **scalings)
    assert str(found) == "y = 0.7*a + 4*tanh(0.3*b - 0.9) + 7.9"


def test_named_constants_keep_their_names_and_sympy_has_their_values():
    graph = tree("let top = constant let n = constant start = top * x[0]^n / (2 + x[0]^n)")
    found = formula(graph, [4.7, 1.3], np.vstack([POSITIVE, [0, 1, 1]]))
    assert str(found).splitlines()[-1] == "y = top*a**n/(a**n + 2)"
    a = sympy.Symbol("a")
    assert found.sympy() == 4.7 * a**1.3 / (a**1.3 + 2)


def test_names_stay_text():
    names = ["E", "I", "gamma"], ["lambda", "a b", "x_1$%"], ["__import__('os')", "pi", "k_B"]
    found = [formula("6.283185307179586 * x[0] * x[1] / x[2]", [], names=each) for each in names]
    for own, each in zip(names, found, strict=True):
        a, b, c = map(sympy.Symbol, own)
        assert each.sympy() == 2 * sympy.pi * a * b / c
    assert [each.latex().strip() for each in found] == [
        r"y = \frac{2 \, \pi \, E \, I}{\gamma}",
        r"y = \frac{2 \, \pi \, \lambda \, \text{a b}}{\text{x\_1\$\%}}",
        r"y = \frac{2 \, \pi \, \text{\_\_import\_\_('os')} \, \text{pi}}{k_{B}}",
    ]
    assert str(found[2]) == """y = 2*3.141592653589793*x["__import__('os')"]*pi/k_B"""


def test_t_x_and_y_stand_bare_unless_the_notation_needs_them():
    text = "x[0] * x[1] / x[2]"
    assert str(formula(text, [], names="xtc")) == "y = x*t/c"
    assert str(formula(text, [], names=["x", "t", "k=lead"])) == 'y = x["x"]*t/x["k=lead"]'
    assert str(formula(text, [], names="xty")) == 'y = x["x"]*t/x["y"]'


def test_sympy_keeps_a_guard_within_a_guard():
    x = np.random.default_rng(0).integers(-1, 3, (60, 3)).astype(float)
    graph = tree("start = log(x[0]^-0.5 * (x[1] - x[0])) + threshold(x[2])")
    found = sympy.lambdify(sympy.symbols("a b c"), formula(graph, [], x).sympy(), "numpy")(*x.T)
    np.testing.assert_allclose(found, evaluate_tree(graph, [], x)[:, 0], atol=1e-9)


def test_latex_sets_indices_and_powers_as_a_paper_does():
    found = formula("w * x[0]^2 * sin(x[1])^2 / x[2]", [8.99e9], names=["a<b", "theta_0", "m_e"])
    assert found.latex() == (
        r"y = \frac{8.99 \times 10^{9} \, \left(\text{a\textless{}b}\right)^{2} \, "
        r"\sin^{2}\left(\theta_{0}\right)}{m_{e}}" + "\n"
    )


def test_text_and_sympy_give_what_any_tree_gives(awkward_trees):
    for seed in range(40):
        graph, x = tree(awkward_trees, seed), SIGNED[:30]
        weights = np.random.default_rng(seed).normal(size=len(graph.owners)).tolist()
        with np.errstate(all="ignore"):
            expected, found = evaluate_tree(graph, weights, x)[:, 0], formula(graph, weights, x)
            exec(
                str(found), names := {**NUMBERS, "pi": np.pi, **dict(zip("abc", x.T, strict=True))}
            )
            symbolic = sympy.lambdify(sympy.symbols("a b c"), found.sympy(), "numpy")(*x.T)
        for values in (names["y"], symbolic):
            np.testing.assert_allclose(values + 0 * expected, expected, 1e-9, 1e-5 * expected.std())


def test_deep_and_repeated_parts_get_names():
    builder = GraphBuilder((1,))
    deep = doubled = leaf = builder.apply(INDEX, 0, (0,))
    for _ in range(400):
        deep = builder.apply(OPERATORS["tanh"], deep)
    for _ in range(30):
        wave = builder.apply(OPERATORS["sin"], doubled)
        doubled = builder.merge(DIVIDE, (wave, builder.merge(SUM, (doubled, leaf))))
    found = Formula.of(ModelSpec(builder.finish(builder.merge(CONCAT, (deep, doubled))), []))
    assert len(found.latex()) < 50_000
    assert "u_{1} &= " in found.latex()
    assert found.sympy()[0].func is sympy.tanh


def test_a_law_of_named_constants_gets_no_fraction_in_its_divisor():
    graph = tree("let V = constant\nlet K = constant\nstart = V * x[0] / (K + x[0])")
    assert str(formula(graph, [2.0, 3.0])).splitlines()[-1] == "y = V*a/(a + K)"


def test_noise_never_rounds_away_every_input():
    assert "a" in str(formula("w * x[0] + w", [1e-3, 5.0], noise=10.0))
