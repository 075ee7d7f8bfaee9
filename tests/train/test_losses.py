"""Each loss, on the same line, for trees and for networks."""

from math import pi

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import QuantileRegressor

import ntc
from ntc.grammar import parse_grammar
from ntc.ir import GraphBuilder
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM
from ntc.ops.settings import SETTINGS
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.prepared import Part, Prepared
from ntc.tasks.losses import LOSSES
from ntc.train.networks import NetworkTrainer
from ntc.train.normal_errors import as_variance
from ntc.train.trees import TreeTrainer

ROBUST = ["absolute", "huber"]
ADDITIVE = ["squared", *ROBUST, "auto"]
ROWS = 2000
X, NOISE = np.random.default_rng(0).standard_normal((2, ROWS, 1), np.float32)
LINE = 2 * X + 1


def line():
    builder = GraphBuilder((1,))
    slope = builder.merge(PRODUCT, (builder.weight(), builder.apply(INDEX, 0, (0,))))
    return builder.finish(builder.merge(CONCAT, (builder.merge(SUM, (slope, builder.weight())),)))


def fitted(trainer, loss, y, row_weights=None, **settings):
    """The score, and the finished slope and intercept."""
    halves = slice(ROWS // 2), slice(ROWS // 2, None)
    parts = [Part(X[at], y[at], None if row_weights is None else row_weights[at]) for at in halves]
    trainer = trainer(Prepared(Preparation((Column("x"),), ("y",)), *parts))
    settings |= {"loss": loss, "lr": 0.1, "epochs": 20, "batch": 256}
    fit = trainer.train(line(), settings | {"weight_decay": 0}, [None, None], 0)
    return fit.score, trainer.finish(line(), settings | {"weight_decay": 0}, fit.weights, 0)


both = pytest.mark.parametrize("trainer", [TreeTrainer, NetworkTrainer])


def test_the_setting_names_every_loss_for_numbers():
    assert set(SETTINGS["loss"].words) == {
        name for name, loss in LOSSES.items() if loss.link == "identity"
    }


@both
@pytest.mark.parametrize("loss", ADDITIVE)
def test_on_normal_errors_every_loss_scores_their_variance(trainer, loss):
    score, weights = fitted(trainer, loss, LINE + 0.3 * NOISE)
    assert score == pytest.approx(0.09, rel=0.08)
    assert weights == pytest.approx([2, 1], abs=0.03)


@both
@pytest.mark.parametrize("loss", ROBUST)
def test_gross_outliers_pull_only_the_squared_error(trainer, loss):
    y = LINE + 0.1 * NOISE
    y[::10] += 50
    (score, weights), (worse, pulled) = (fitted(trainer, each, y) for each in (loss, "squared"))
    assert weights == pytest.approx([2, 1], abs=0.05)
    assert pulled[1] > 4
    assert score < worse


@both
@pytest.mark.parametrize("loss", ROBUST)
def test_rows_count_by_their_row_weights(trainer, loss):
    counts = np.arange(ROWS) % 4 == 0
    y = LINE + 0.1 * NOISE + 50 * ~counts[:, None]
    score, weights = fitted(trainer, loss, y.astype(np.float32), 4 * counts.astype(np.float32))
    assert weights == pytest.approx([2, 1], abs=0.03)
    assert score == pytest.approx(0.01, rel=0.25)


@pytest.mark.parametrize("loss", ROBUST)
def test_a_tree_finds_an_exact_law(loss):
    score, weights = fitted(TreeTrainer, loss, LINE)
    assert weights == pytest.approx([2, 1], abs=1e-5)
    assert score < 1e-8


def test_a_tree_on_the_absolute_error_is_the_median_regression():
    y = LINE + np.exp(NOISE)
    exact = QuantileRegressor(alpha=0).fit(X, y[:, 0])
    score, weights = fitted(TreeTrainer, "absolute", y, score="training")
    assert weights == pytest.approx([exact.coef_[0], exact.intercept_], abs=0.01)
    assert score == pytest.approx(pi / 2 * np.abs(exact.predict(X) - y[:, 0]).mean() ** 2, rel=0.01)


@both
def test_huber_lies_where_its_capped_errors_balance(trainer):
    y = LINE + np.exp(NOISE)
    _, (slope, intercept) = fitted(trainer, "huber", y, score="training")
    errors = y - slope * X - intercept
    threshold = 1.345 * np.median(np.abs(errors)) / 0.6745
    assert errors.clip(-threshold, threshold).mean() == pytest.approx(0, abs=0.01)
    assert np.median(errors) < -0.1 < 0.1 < errors.mean()


@pytest.mark.parametrize("spread", [1e-3, 1, 50])
def test_the_absolute_error_scores_alike_at_any_spread(spread):
    assert as_variance(LOSSES["absolute"], 3 * spread, spread) == pytest.approx(
        9 * pi / 2, rel=0.005
    )


def test_on_classes_the_setting_is_noted_as_idle():
    table = pd.DataFrame({"x": X[:200, 0], "y": np.where((X + NOISE)[:200, 0] > 0, "a", "b")})
    plain, run = (
        ntc.train_architecture(parse_grammar(f"start = w * x[0] + w\n{more}"), table)
        for more in ("", "train loss = absolute")
    )
    assert run.model.weights == plain.model.weights
    assert any("log-loss: `loss`" in note for note in run.summary["notes"])


@pytest.mark.parametrize("loss", SETTINGS["loss"].words)
def test_a_tree_is_given_up_only_if_it_cannot_reach_the_bar(loss):
    y = np.abs(LINE + 20 + 0.3 * NOISE)
    parts = Part(X, y), Part(X[:0], y[:0])
    trainer = TreeTrainer(Prepared(Preparation((Column("x"),), ("y",)), *parts))

    def score(bar):
        return trainer.train(line(), {"loss": loss}, [1.5, 20], 0, bar).score

    assert score(1.05 * score(np.inf)) == score(np.inf) < 0.2
    assert score(0.9 * score(np.inf)) > 1e50
