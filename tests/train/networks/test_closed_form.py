from dataclasses import replace
from math import inf, log
from random import Random

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge, RidgeClassifierCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from ntc.emit import build_module
from ntc.grammar import load_grammar
from ntc.ir import Signature
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.prepare.prepared import Part, Prepared
from ntc.space import Space
from ntc.train.networks import NetworkTrainer, fitting
from ntc.train.networks.descent import Effort
from ntc.train.networks.members import members_of
from ntc.train.networks.ridge import PENALTIES

SHAPE = (2, 24)
FEATURES = "rocket_filters(40) -> thresholds(3) -> share_above"
ROCKET = f"{FEATURES} -> ridge(outputs)"
CNN = "conv(4, 5) -> relu -> global_avg"
SHORT = {"updates": 60, "lr": 0.05}


def waves(count, seed=0):
    """Noisy waves, whose class is their pitch."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(count) % 3
    angles = (0.4 + 0.8 * y[:, None, None]) * np.arange(SHAPE[1]) + rng.uniform(0, 7, (count, 2, 1))
    return (np.sin(angles) + 0.5 * rng.normal(size=angles.shape)).astype(np.float32), y


def prepared(x, y, valid=20, **options):
    labels = (0, 1, 2) if y.ndim == 1 else ()
    preparation = Preparation((Column("a"), Column("b")), ("y",), labels, Signal(SHAPE[1:]))
    parts = Part(x[:-valid], y[:-valid]), Part(x[-valid:], y[-valid:])
    return Prepared(preparation, *parts, **options)


def train(data, graph, settings=SHORT, bar=inf):
    return NetworkTrainer(data).train(graph, settings, [None] * len(graph.owners), 0, bar)


def outputs(graph, weights, x):
    return build_module(graph, weights).eval()(torch.tensor(x)).detach().numpy()


def accuracy(graph, weights):
    x, y = waves(150, seed=1)
    return (outputs(graph, weights, x).argmax(1) == y).mean()


def test_fitted_layers_alone_take_no_step_and_classify_as_ridge_does(graph_of, monkeypatch):
    (x, y), graph = waves(60), graph_of(ROCKET, SHAPE, 3)
    trainer = NetworkTrainer(prepared(x, y))
    monkeypatch.delattr(fitting, "descend")
    fit = trainer.train(graph, {}, [None] * 2, 0)
    assert graph.params == 120 + 120 * 3 + 3
    features = scale(outputs(graph_of(FEATURES, SHAPE, 120), fit.weights[:1], x).astype(float))
    expected = RidgeClassifierCV(np.multiply(PENALTIES, 120)).fit(features, y)
    pair = outputs(graph, fit.weights, x), expected.decision_function(features)
    assert np.corrcoef([each.ravel() for each in pair])[0, 1] > 0.999999
    assert accuracy(graph, fit.weights) > 0.9
    assert trainer.finish(graph, {}, fit.weights, 0) == fit.weights
    cases, probabilities = trainer.held_out_probabilities(graph, fit.weights)
    assert cases.tolist() == list(range(60))
    assert log_loss(y, probabilities) == pytest.approx(fit.score, rel=1e-3)


def test_numbers_are_scored_by_leaving_one_out_with_row_weights(graph_of):
    x, _ = waves(60)
    y = x[:, 0, :3].sum(1, keepdims=True) + waves(60, seed=1)[0][:, 0, :1]
    counts = np.tile(np.float32([0.5, 1.5]), 30)
    data = prepared(x, y)
    parts = (
        replace(data.train, row_weights=counts[:40]),
        replace(data.valid, row_weights=counts[40:]),
    )
    fit = train(Prepared(data.preparation, *parts), graph_of("flatten -> ridge(1)", SHAPE, 1))
    flat = x.reshape(60, -1).astype(float)
    z = flat / np.sqrt(np.diag(np.cov(flat.T, aweights=counts, ddof=0)))
    expected = RidgeCV(np.multiply(PENALTIES, 48)).fit(z, y, counts)
    assert fit.score == pytest.approx(-expected.best_score_, rel=1e-4)


def test_chance_labels_score_as_chance(graph_of):
    x, y = waves(90)
    fit = train(prepared(x, np.roll(y, 1)), graph_of(ROCKET, SHAPE, 3))
    assert fit.score == pytest.approx(log(3), abs=0.1)


def test_near_copies_in_a_group_do_not_vouch_for_each_other(graph_of):
    x, y = waves(45)
    x, y = x.repeat(2, axis=0) + 0.01 * waves(90, seed=1)[0], np.roll(y, 1).repeat(2)
    graph = graph_of(ROCKET, SHAPE, 3)
    assert train(prepared(x, y, 30), graph).score < 0.3
    assert train(prepared(x, y, 30, groups=np.arange(90) // 2), graph).score > 0.9


@pytest.mark.parametrize(
    "options",
    [{"ordered": True}, {"valid_is_given": True}, {"groups": np.arange(60) // 2}],
    ids=["ordered", "given", "groups"],
)
def test_held_out_cases_score_where_they_must_and_join_in_the_finish(graph_of, options):
    (x, y), graph = waves(60), graph_of(ROCKET, SHAPE, 3)
    data = prepared(x, y, **options)
    fit = train(data, graph)
    probabilities = torch.tensor(outputs(graph, fit.weights, x[40:])).double().softmax(1)
    assert fit.score == pytest.approx(log_loss(y[40:], probabilities), rel=1e-3)
    other = train(prepared(np.concatenate([x[:40], 3 * x[40:]]), y, **options), graph)
    assert (other.weights[0]["levels"] == fit.weights[0]["levels"]).all()
    finished = NetworkTrainer(data).finish(graph, {}, fit.weights, 0)
    assert (finished[0]["levels"] != fit.weights[0]["levels"]).any()
    assert accuracy(graph, finished) > 0.9


def test_a_committee_of_both_kinds_is_scored_as_it_is_weighted(graph_of):
    (x, y), network = waves(60), f"{CNN} -> dense(outputs)"
    data, graph = prepared(x, y), graph_of(f"committee({network}, {ROCKET}, {network})", SHAPE, 3)
    first, solved, last = members = members_of(graph, data)
    assert [each.scores_itself for each in members] == [False, True, False]
    assert (first.held_out != last.held_out).all()
    fit, trainer = train(data, graph), NetworkTrainer(data)
    folded = [outputs(each.graph, each.own(fit.weights), x) for each in (first, last)]
    unseen = np.log(trainer.held_out_probabilities(solved.graph, solved.own(fit.weights))[1])
    logits = torch.tensor(2 * np.where(first.held_out[:, None], *folded) + unseen) / 3
    assert fit.score == pytest.approx(log_loss(y, logits.softmax(1)), rel=1e-3)
    assert accuracy(graph, trainer.finish(graph, SHORT, fit.weights, 0)) > 0.9
    assert train(data, graph, bar=1e-9).weights == ()


@pytest.mark.parametrize(
    "start",
    [
        f"{CNN} -> ridge(outputs)",
        "conv(8, 5) -> thresholds(2) -> mean_above -> ridge(outputs)",
        f"{FEATURES} -> batchnorm -> dense(outputs)",
    ],
)
def test_fitted_layers_among_trained_ones_are_scored_on_held_out_cases(graph_of, start):
    (x, y), graph = waves(90), graph_of(start, SHAPE, 3)
    data = prepared(x, y)
    fit = train(data, graph)
    probabilities = torch.tensor(outputs(graph, fit.weights, x[70:])).double().softmax(1)
    assert fit.score == pytest.approx(log_loss(y[70:], probabilities), rel=1e-3)
    assert accuracy(graph, NetworkTrainer(data).finish(graph, SHORT, fit.weights, 0)) > 0.85


@pytest.mark.parametrize(
    "start",
    [
        "ridge(1)",
        "x[0] -> ridge(1)",
        "thresholds(2) -> concat(x, relu) -> ridge(1)",
        "concat(x[0:1] -> cut, x[1:2] -> cut) -> ridge(1)\nlet cut = shared(thresholds(2))",
        "committee(ridge(1), x[0] -> ridge(1))",
    ],
)
def test_a_table_is_fitted_too(graph_of, start):
    x = waves(60)[0][:, :, 0]
    y = 2 * x[:, :1] + 1
    preparation = Preparation((Column("a"), Column("b")), ("y",))
    graph = graph_of(start, (2,), 1)
    fit = train(Prepared(preparation, Part(x[:40], y[:40]), Part(x[40:], y[40:])), graph)
    assert fit.score < 1e-4
    np.testing.assert_allclose(outputs(graph, fit.weights, x), y, atol=0.01)


def test_no_gradient_moves_a_threshold(graph_of):
    data, heads = prepared(*waves(60), ordered=True), ("dense", "ridge")
    fits = [train(data, graph_of(f"{FEATURES} -> {head}(3)", SHAPE, 3)) for head in heads]
    assert (fits[0].weights[0]["levels"] == fits[1].weights[0]["levels"]).all()


def test_overflow_diverges_and_a_timeout_stops_it(graph_of):
    data = prepared(*waves(60))
    assert train(data, graph_of("exp(99 * x)^4 -> flatten -> ridge(3)", SHAPE, 3)).score == inf
    with pytest.raises(TimeoutError):
        NetworkTrainer(data, timeout=0).train(graph_of(ROCKET, SHAPE, 3), {}, [None] * 2, 0)


@pytest.mark.parametrize("name", ["rocket", "quant", "lite"])
def test_the_shipped_grammars_learn(name):
    space = Space(load_grammar(name, bounds=["params <= 2000"]), Signature(SHAPE, 3))
    _, graph, settings, *_ = space.derive(Random(0))
    assert accuracy(graph, train(prepared(*waves(90)), graph, settings | SHORT).weights) > 0.85


@pytest.mark.parametrize("name", ["rocket", "quant", "lite"])
@pytest.mark.parametrize("bound", [2000, 16_000])
@pytest.mark.parametrize(("shape", "classes"), [((1, 15), 2), ((1, 500), 20), ((6, 3000), 4)])
def test_the_shipped_grammars_follow_the_bound(name, bound, shape, classes):
    space = Space(load_grammar(name, bounds=[f"params <= {bound}"]), Signature(shape, classes))
    sizes = [space.derive(Random(seed)).graph.params for seed in range(5)]
    assert max(sizes) <= bound
    assert max(sizes) > 0.6 * bound or (name, shape) == ("quant", (1, 15))


def test_a_case_and_its_copy_are_left_out_together(graph_of):
    x = waves(60)[0][:, :, :3]
    y = x.sum((1, 2))[:, None] + waves(60, seed=1)[0][:, 0, :1]
    x[1], y[1] = x[0], y[0]
    data = prepared(x, y, groups=np.maximum(np.arange(60) - 1, 0))
    graph = graph_of("flatten -> ridge(1)", (2, 3), 1)
    [member] = members_of(graph, data)
    solved = NetworkTrainer(data)._solved(member, Effort(is_final=False))
    z = scale(x.reshape(60, -1).astype(float))
    expected = Ridge(6 * solved.tuning.penalty).fit(z[2:], y[2:]).predict(z[:2])
    assert member.scores_itself
    np.testing.assert_allclose(solved.unseen[:2].ravel(), expected.ravel(), rtol=1e-4)
