"""`symbolic` with default settings, on laws whose noise is in proportion to their value."""

import numpy as np
import pandas as pd
import pytest
import sympy

import ntc

ROWS = 300


def table(law, noise, **ranges):
    chance = np.random.default_rng(0)
    x = {name: np.exp(chance.uniform(*np.log(ends), ROWS)) for name, ends in ranges.items()}
    return pd.DataFrame(x).assign(y=law(**x) * chance.normal(1, noise, ROWS))


def coulomb():
    charge = 1e-9, 1e-6
    return table(lambda p, q, r: 8.99e9 * p * q / r**2, 0.01, p=charge, q=charge, r=(0.01, 1))


def assert_found(data, factor, form, loss=None, **options):
    run = ntc.search_grammar("symbolic", data, target="y", evaluations=300, **options)
    number, rest = run.model.sympy().as_coeff_Mul()
    assert sympy.nsimplify(rest, rational=True) == sympy.sympify(form)
    assert float(number) == pytest.approx(factor, rel=0.003)
    assert loss in (None, run.summary["loss"])
    return run.model


def test_a_law_over_ten_decades():
    assert_found(coulomb(), 8.99e9, "p*q/r**2", "relative")


def test_a_fractional_power():
    assert_found(table(lambda m: 70 * m**0.75, 0.01, m=(0.01, 5e3)), 70, "m**(3/4)", "relative")


def test_row_weights_that_allow_for_the_noise():
    data = coulomb()
    assert_found(data.assign(wt=data.y**-2), 8.99e9, "p*q/r**2", "squared", weights="wt")


def test_noise_of_one_size_keeps_the_squared_error():
    data = table(lambda a, b: 3 * a * b**2, 0, a=(1, 5), b=(1, 5))
    data["y"] += np.random.default_rng(1).normal(0, 0.01 * np.sqrt(np.mean(data.y**2)), ROWS)
    assert_found(data, 3, "a*b**2", "squared")


def test_a_quotient_holds_far_outside_the_data():
    data = table(lambda a, n, d: 2 * np.pi * a / (n * d), 0, a=(1, 5), n=(1, 5), d=(1, 5))
    run = ntc.search_grammar("symbolic", data, target="y", evaluations=300)
    assert run.model.predict([[1, 1e-6, 1e-6]]) == pytest.approx([2e12 * np.pi], rel=1e-4)
    assert not run.model.sympy().atoms(sympy.Function, sympy.Add)
