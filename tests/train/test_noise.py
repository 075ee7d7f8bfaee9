"""The losses whose noise grows with the value, and the choice that `auto` makes."""

from random import Random

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor

import ntc
from ntc.diagnostics import InputError
from ntc.grammar import parse_grammar
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.prepared import Part, Prepared
from ntc.space import Space
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Terms

POWER = "let a = constant\nlet n = constant\nstart = a * x[0] ^ n"
GROWTH = "let a = constant\nlet b = constant\nstart = exp(a + b * x[0])"
NETWORK = "start = dense(outputs)\ntrain epochs = 40\ntrain lr = 0.05\ntrain weight_decay = 0"
ROWS = 1000
UNIFORM = np.random.default_rng(0).uniform(-1, 1, ROWS)
NORMAL = np.random.default_rng(1).standard_normal(ROWS)
COUNTS = np.random.default_rng(2).poisson(np.exp(0.5 + 2 * UNIFORM)).astype(float)


def trained(form, loss, x, y, **columns):
    grammar = parse_grammar(f"{form}\ntrain loss = {loss}")
    table = pd.DataFrame({"x": x, **columns, "y": y})
    options = {"weights": "wt"} if columns else {}
    return ntc.train_architecture(grammar, table, test=0, task="regression", **options)


def constants(run, key="value"):
    return [each[key] for each in run.summary["constants"]]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_relative_error_finds_a_law_over_twenty_four_decades(sign):
    x = 10 ** (4 * UNIFORM)
    run = trained(POWER, "relative", x, sign * 7e-9 * x**3 * (1 + 0.1 * NORMAL))
    assert constants(run) == pytest.approx([sign * 7e-9, 3], rel=0.012, abs=0)
    expected = np.array([7e-9, 1 / np.log(x).std()]) * 0.1 / ROWS**0.5
    assert constants(run, "error") == pytest.approx(expected, rel=0.1, abs=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_kernel_alone_fits_thirty_decades_from_a_random_start(seed):
    x = 10 ** np.random.default_rng(0).uniform(-5, 5, (300, 2)).astype(np.float32)
    y = 9e-9 * x[:, :1] / x[:, 1:] ** 2
    preparation = Preparation((Column("a"), Column("b")), ("y",))
    evaluator = Evaluator({"none": Prepared(preparation, Part(x, y), Part(x[:0], y[:0]))}, Terms())
    grammar = parse_grammar("start = w * x[0]^w * x[1]^w\ntrain loss = auto\ntrain shrinkage = 0")
    tree = Space(grammar, preparation.signature).derive(Random(0))
    score, weights = evaluator(tree, seed)
    assert weights == pytest.approx([9e-9, 1, -2], rel=1e-4, abs=0)
    assert score == pytest.approx(evaluator.exact_score(tree), rel=0.3, abs=0)


def test_the_relative_error_takes_both_signs_and_zeros():
    x = np.sign(NORMAL[::-1]) * 10 ** (5 * UNIFORM) * (np.arange(ROWS) % 10 > 0)
    run = trained("let a = constant\nstart = a * x[0]", "relative", x, 3 * x * (1 + 0.01 * NORMAL))
    assert constants(run) == pytest.approx([3], rel=0.001)


def test_poisson_is_the_poisson_regression():
    exact = PoissonRegressor(alpha=0, tol=1e-10).fit(UNIFORM[:, None], COUNTS)
    run = trained(GROWTH, "poisson", UNIFORM, COUNTS)
    assert constants(run) == pytest.approx([exact.intercept_, exact.coef_[0]], abs=0.002)
    design = np.column_stack([np.ones(ROWS), UNIFORM])
    information = design.T * exact.predict(UNIFORM[:, None]) @ design
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    assert constants(run, "error") == pytest.approx(errors, rel=0.1)


@pytest.mark.parametrize("form", ["start = w * x[0] + w", NETWORK])
def test_poisson_predicts_no_negative_count(form):
    model = trained(form, "poisson", UNIFORM, COUNTS).model
    far, near = model.predict([[-50.0], [0.0]])
    assert far == 0
    assert near == pytest.approx(COUNTS.mean(), rel=0.1)


def test_poisson_refuses_negative_targets():
    with pytest.raises(InputError, match="`y` has negative values"):
        trained(GROWTH, "poisson", UNIFORM, COUNTS - 1)


def test_a_network_on_the_relative_error_heeds_the_small_targets():
    y = 1 + 50 * (UNIFORM + 1) ** 2
    errors = [
        np.abs(trained(NETWORK, loss, UNIFORM, y).model.predict(UNIFORM[:, None]) / y - 1).mean()
        for loss in ("relative", "squared")
    ]
    assert errors[0] < errors[1] / 3


def test_each_kind_of_noise_scores_best_under_its_own_loss():
    mean = np.exp(2 + 2 * UNIFORM)
    targets = {
        "squared": mean + 0.2 * NORMAL,
        "relative": mean * (1 + 0.05 * NORMAL),
        "poisson": np.random.default_rng(2).poisson(mean).astype(float),
    }
    for own, y in targets.items():
        scores = {loss: trained(GROWTH, loss, UNIFORM, y).model.score for loss in targets}
        assert min(scores, key=scores.get) == own
        if own == "relative":
            likely = 0.05**2 * np.exp(2 * np.log(y).mean())
            assert scores[own] * y.var() == pytest.approx(likely, rel=0.1)


@pytest.mark.parametrize("scale", ["none", "magnitude"])
@pytest.mark.parametrize("loss", ["squared", "relative"])
def test_auto_takes_the_likelier_loss(loss, scale):
    x = 10**UNIFORM
    y = x**2 + 0.01 * NORMAL * (x**2 if loss == "relative" else np.sqrt(np.mean(x**4)))
    auto, own = (trained(f"{POWER}\ntrain scale = {scale}", each, x, y) for each in ("auto", loss))
    assert auto.summary["loss"] == loss
    assert constants(auto) == pytest.approx(constants(own), rel=1e-6)


def test_auto_does_not_repeat_row_weights_that_allow_for_the_noise():
    x = 10**UNIFORM
    y = x**2 * (1 + 0.01 * NORMAL)
    assert trained(POWER, "auto", x, y, wt=y**-2).summary["loss"] == "squared"
    assert trained(POWER, "auto", x, y, wt=1 + np.arange(ROWS) % 3).summary["loss"] == "relative"


def test_a_pile_of_zeros_is_no_reason_for_the_relative_error():
    y = np.maximum(UNIFORM + 0.1 * NORMAL, 0)
    assert trained("start = relu(w * x[0] + w)", "auto", UNIFORM, y).summary["loss"] == "squared"
