"""`symbolic` with default settings, on laws whose noise is in proportion to their value."""

import numpy as np
import pandas as pd
import pytest
import sympy

import ntc
from ntc.diagnostics import InputError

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


def test_keplers_eight_planets():
    planets = pd.DataFrame(
        {
            "a": [0.387, 0.723, 1, 1.524, 5.203, 9.537, 19.19, 30.07],
            "T": [0.241, 0.615, 1, 1.881, 11.86, 29.46, 84.01, 164.8],
        }
    )
    with pytest.raises(InputError, match="--test 0 trains on all 8"):
        ntc.search_grammar("symbolic", planets)
    # The longer tree fits the outer planets so well that the squared error is likelier for it.
    longer = "w * x[0]^w + w * x[0]^2 + w * x[0]^3 + w * x[0]^4"
    grammar = f"start = {longer} train loss = auto train simplify = on"
    assert str(ntc.train_architecture(grammar, planets, test=0).model.formula) == "T = a**1.5"


def test_a_squared_metric_decides_the_loss():
    data, grammar = (
        table(lambda m: 70 * m, 0.1, m=(0.01, 5e3)),
        "start = w * x[0] train loss = auto",
    )
    runs = [ntc.train_architecture(grammar, data, test=0, metric=each) for each in (None, "rmse")]
    assert [run.summary["loss"] for run in runs] == ["relative", "squared"]
    assert runs[1].model.weights == pytest.approx([data.m @ data.y / (data.m @ data.m)])
