from math import inf

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from ntc.train.trees import RawTreeTrainer
from ntc.train.trees.evaluate import outputs
from ntc.train.trees.trainer import FITTED_ROWS, SCORED_ROWS

PLAIN = {"score": "training", "steps": 50}
UNPENALISED = {"shrinkage": 1e-9, "parsimony": 1e-9, "steps": 20}


def linear(*features):
    return ("sum", *(("prod", "w", feature) for feature in features), "w")


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def fresh(trainer, graph, settings=None, seed=0, bar=inf):
    return trainer.train(graph, settings or {}, [None] * len(graph.owners), seed, bar)


def finished(trainer, graph, settings=None):
    return trainer.finish(graph, settings or {}, fresh(trainer, graph, settings).weights, 0)


def test_known_weights_are_recovered(build, trainer_for):
    graph, x = build(2, linear(("tanh", linear(0, 1)), ("prod", 0, 1))), normal(300, 2)
    truth = [1.5, 0.8, -1.2, 0.3, -0.7, 0.25]
    trainer = trainer_for(x, outputs(graph, truth, x), valid=60)
    fit = trainer.train(graph, {}, [1.0, 0.5, -0.5, 0.0, 0.0, 0.0], 0)
    np.testing.assert_allclose(trainer.finish(graph, {}, fit.weights, 0), truth, atol=1e-5)


@pytest.mark.parametrize(
    ("x_size", "y_size"), [(1e-4, 1), (1, 1e5), (1e4, 1e-3), (1e-30, 1e30), (1e30, 1e-30)]
)
def test_unscaled_data_is_fitted(build, trainer_for, x_size, y_size):
    x = x_size * normal(200, 1)
    trainer = trainer_for(x, y_size * (3 * x / x_size + 2), kind=RawTreeTrainer)
    weights = finished(trainer, build(1, linear(0)), {"scale": "none"})
    np.testing.assert_allclose(weights, [3 * y_size / x_size, 2 * y_size], rtol=1e-4)


@pytest.mark.parametrize("features", [1, 2, 3, 4, 28, 31, 32, 70])
def test_score_of_a_linear_model_is_its_leave_one_out_error(build, trainer_for, features):
    x = normal(600, features)
    y = x[:, 0] + normal(600, seed=1)
    design = np.column_stack([x, np.ones(len(x))])
    hat = design @ np.linalg.pinv(design)
    expected = np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2)
    fit = fresh(trainer_for(x, y), build(features, linear(*range(features))), UNPENALISED)
    assert fit.score == pytest.approx(expected, rel=1e-3)


def test_several_targets_with_and_without_a_shared_branch(build, trainer_for):
    x, hidden = normal(200, 2), [("tanh", ("prod", "w", 0))]
    for graph, truth in [
        (build(2, linear(0), linear(0, 1)), [2, -1, 0.5, 3, 1]),
        (build(2, ("sum", hidden, "w"), linear(hidden, 1)), [0.7, -1, 2, 3, 1]),
    ]:
        weights = finished(trainer_for(x, outputs(graph, truth, x)), graph)
        np.testing.assert_allclose(weights, truth, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_classes_match_logistic_regression_and_its_leave_one_out(build, trainer_for, classes):
    x = normal(100, 3)
    noise = np.random.default_rng(1).gumbel(size=(100, classes))
    y = np.argmax(x @ normal(3, classes, seed=2) + noise, axis=1)
    graph, trainer = build(3, *[linear(0, 1, 2)] * classes), trainer_for(x, y)
    peer = LogisticRegression(C=1e6)
    best = log_loss(y, peer.fit(x, y).predict_proba(x))
    assert fresh(trainer, graph, PLAIN).score == pytest.approx(best, rel=3e-3)
    left_out = [
        peer.fit(np.delete(x, row, 0), np.delete(y, row)).predict_proba(x[[row]])[0]
        for row in range(len(x))
    ]
    optimism = fresh(trainer, graph, UNPENALISED).score - best
    assert optimism == pytest.approx(log_loss(y, left_out) - best, rel=0.15)


def test_separable_classes_keep_finite_weights(build, trainer_for):
    x = normal(100, 1)
    y, graph = (x[:, 0] > 0).astype(np.int64), build(1, linear(0), linear(0))
    weights = finished(trainer_for(x, y), graph)
    assert np.abs(weights).max() < 100
    assert np.mean(outputs(graph, weights, x).argmax(axis=1) == y) > 0.97


@pytest.mark.parametrize("settings", [{}, PLAIN, {"fit": "climb"}])
@pytest.mark.parametrize("has_classes", [False, True])
def test_divergence_scores_infinity(build, trainer_for, settings, has_classes):
    huge = ("square", ("square", ("exp", ("prod", 100.0, 0))))
    x = normal(100, 1)
    trainer = trainer_for(x, (x[:, 0] > 0).astype(np.int64) if has_classes else x)
    for form in ("sum", huge, "w"), ("sum", ("-", huge, huge), "w"), huge:
        graph = build(1, *[form] * (1 + has_classes))
        fit = fresh(trainer, graph, settings)
        assert fit.score == inf
        assert np.isfinite(trainer.finish(graph, settings, fit.weights, 0)).all()


def test_bare_outputs_and_no_weights(build, trainer_for):
    x = normal(100, 1)
    trainer = trainer_for(x, x + 2)
    assert fresh(trainer, build(1, 0), PLAIN) == (pytest.approx(4), [])
    assert fresh(trainer, build(1, "w"), PLAIN).weights == [pytest.approx(2 + x.mean(), abs=0.01)]


@pytest.mark.parametrize("rows", [1, 2, 64, 65])
def test_few_rows_and_a_constant_target(build, trainer_for, rows):
    x, graph = normal(rows, 3), build(3, linear(0, 1, 2))
    weights = finished(trainer_for(x, np.ones(rows)), graph)
    np.testing.assert_allclose(outputs(graph, weights, x), 1, atol=0.05)


def test_a_fit_depends_on_its_seed_and_nothing_else(build, trainer_for):
    x = normal(5000, 2)
    graph, y = build(2, linear(("sin", linear(0, 1)), ("threshold", linear(1)))), x.prod(axis=1)
    used = trainer_for(x, y)
    other = fresh(used, graph, seed=2**64 - 1)
    assert fresh(used, graph, seed=1) == fresh(trainer_for(x, y), graph, seed=1) != other


@pytest.mark.parametrize(
    "grow",
    [
        lambda old: ("sum", old, ("prod", "w", ("tanh", linear(1)))),
        lambda old: ("sum", old, ("prod", linear(0), linear(1))),
        lambda old: ("prod", old, linear(0, 1)),
        lambda old: ("prod", old, "w"),
        lambda old: ("-", old, linear(1)),
        lambda old: ("/", old, linear(1)),
        lambda old: linear(old, 1),
    ],
)
def test_a_new_branch_starts_neutral(build, trainer_for, grow):
    x = normal(200, 2)
    old = ("tanh", linear(0))
    graph = build(2, grow(old))
    first = next(place for place, row in enumerate(graph.rows) if row[0].name == "tanh")
    inherited = [None] * len(graph.owners)
    bias = graph.owners.index(first - 2)
    inherited[bias - 1 : bias + 1] = 2.0, 0.5
    trainer = trainer_for(x, np.tanh(2 * x[:, 0] + 0.5))
    for seed in range(5):
        assert trainer.train(graph, {**PLAIN, "steps": 0}, inherited, seed).score < 0.01


def test_weights_below_a_threshold_are_trained(build, trainer_for):
    x = normal(400, 2)
    trainer = trainer_for(x, np.sign(x[:, 0] - 2 * x[:, 1]))
    graph = build(2, ("threshold", linear(0, 1)))
    assert trainer.train(graph, PLAIN, [-1.0, 1.0, 0.0], 0).score < 0.2


def test_a_climb_moves_one_weight_by_equation_8(build, trainer_for):
    trainer, graph = trainer_for(normal(10, 1), np.full(10, 100.0)), build(1, "w")
    settings = {"fit": "climb", "climbs": 1}
    moves = np.array([trainer.train(graph, settings, [0.0], seed).weights for seed in range(2000)])
    assert np.mean(moves == 0) == pytest.approx(0.5, abs=0.05)  # the steps away are undone
    quantiles = np.quantile(np.log2(moves[moves != 0]), [0, 0.5, 1])
    np.testing.assert_allclose(quantiles, [-2, -0.5, 1], atol=0.15)


def test_useless_weights_worsen_the_score(build, trainer_for):
    x = normal(80, 12)
    trainer = trainer_for(x, x[:, 0] + normal(80, seed=1))
    small, large = build(12, linear(0)), build(12, linear(*range(12)))
    assert fresh(trainer, large, PLAIN).score < fresh(trainer, small, PLAIN).score
    assert fresh(trainer, large).score > 1.1 * fresh(trainer, small).score


def test_blowing_up_just_outside_the_data_worsens_the_score(build, trainer_for):
    x = np.linspace(-1, 1, 200)[:, None]
    trainer = trainer_for(x, x[:, 0] + 0.1 * normal(200))

    def score(edge):
        cliff = ("exp", ("prod", 100.0, ("sum", 0, -edge)))
        return fresh(trainer, build(1, ("sum", linear(0), cliff))).score

    assert score(1.1) > 2 * score(9.0)


def test_many_rows_are_sampled_fairly_and_finished_on_all(build, trainer_for):
    rows = 2 * SCORED_ROWS + 5
    x = np.sort(normal(rows, 1), axis=0)
    y = np.abs(x[:, 0])  # any one stretch of the rows would give another line
    graph, trainer = build(1, linear(0)), trainer_for(x, y, valid=rows // 3)
    fit = fresh(trainer, graph)
    assert fit.score == pytest.approx(y.var(), rel=0.03)
    weights = trainer.finish(graph, {}, fit.weights, 0)
    np.testing.assert_allclose(weights, np.polyfit(x[:, 0], y, 1), atol=2e-4)


@pytest.mark.parametrize("rows", [300, 3 * FITTED_ROWS])
@pytest.mark.parametrize("has_classes", [False, True])
def test_only_a_tree_that_cannot_reach_the_bar_is_given_up(build, trainer_for, rows, has_classes):
    x = normal(rows, 2)
    y = np.tanh(2 * x[:, 0]) + 0.3 * np.random.default_rng(1).standard_t(3, rows)
    graph = build(2, *[linear(("tanh", linear(0, 1)))] * (1 + has_classes))
    trainer = trainer_for(x, (y > 0).astype(np.int64) if has_classes else y)
    fit = fresh(trainer, graph)
    assert fresh(trainer, graph, bar=1.01 * fit.score) == fit
    assert 1e6 < fresh(trainer, graph, bar=0.8 * fit.score).score < inf


def test_a_weak_bend_in_a_series_is_not_carried_far_outside_its_range(build, trainer_for):
    x, far = normal(200, 1), np.array([[-6.0], [6.0]])
    y = x[:, 0] + 0.1 * np.cos(2 * x[:, 0]) + 0.5 * normal(200, seed=1)
    graph = build(1, linear(0, ("prod", 0, 0), ("prod", 0, 0, 0)))
    table, series = (
        np.abs(outputs(graph, finished(trainer_for(x, y, ordered=ordered), graph), far) - far).max()
        for ordered in (False, True)
    )
    assert series < 0.5 < table / 2


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_clear_law_in_a_series_is_kept(build, trainer_for, noise):
    x, graph = normal(200, 1), build(1, linear(0, ("prod", 0, 0)))
    trainer = trainer_for(x, x[:, 0] ** 2 + noise * normal(200, seed=1), ordered=True)
    np.testing.assert_allclose(finished(trainer, graph), [0, 1, 0], atol=1e-5 + noise / 2)


def test_a_series_is_charged_more_for_bends_and_for_repeated_inputs_only(build, trainer_for):
    x = normal(200, 2)
    y = x[:, 0] + normal(200, seed=1)
    table, series = trainer_for(x, y), trainer_for(x, y, ordered=True)

    def surcharge(*terms):
        graph = build(2, linear(*terms))
        return fresh(series, graph).score / fresh(table, graph).score

    assert surcharge(0, 1) < surcharge(0) < surcharge(0, 0) < surcharge(0, ("prod", 0, 1))
