from dataclasses import replace
from math import inf, log
from time import time

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

from ntc.ops.tensors.pruned import ROCKET_FEATURES, STUMPS, formulas
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.prepared import Part, Prepared
from ntc.train.networks import NetworkTrainer, fitting
from ntc.train.networks.features import pruning
from ntc.train.networks.features.regression import Regression
from ntc.train.networks.fusion.filters import rocket_features
from ntc.train.networks.members import pruned_layers

from .test_closed_form import CNN, SHAPE, SHORT, accuracy, outputs, prepared, train, waves

PRUNED = "concat(rocket_features(30), difference -> rocket_features(20)) -> ridge(outputs)"
MIXED = f"committee({PRUNED}, ({CNN} -> dense(outputs)){{2}})"


@pytest.mark.parametrize("shape", [(1, 1), (1, 77), (3, 30)])
def test_the_kernel_gives_what_the_source_does(graph_of, shape):
    x = np.random.default_rng(0).standard_normal((70, *shape), np.float32)
    layer = {name: each[::-1].copy() for name, each in ROCKET_FEATURES.from_inputs(x, 90).items()}
    expected = outputs(graph_of("rocket_features(90)", shape, 90), [layer], x)
    np.testing.assert_allclose(rocket_features(x, layer), expected, atol=2e-3)
    assert (expected.std(0) > 0).mean() > 0.9


def test_a_feature_counts_where_its_filter_passes_its_level():
    x = np.random.default_rng(0).normal(size=(2, 1, 40))
    layer = {"kept": np.array([5 * 84, 5 * 84 + 84]), "levels": np.array([0.5, -1.0])}
    taps = np.kron([2, 2, 2, -1, -1, -1, -1, -1, -1], [1, 0])[:-1]
    expected = [
        [(np.correlate(case, taps, mode) > level).sum() / 40 for mode, level in pairs]
        for case in x[:, 0]
        for pairs in [[("same", 0.5), ("valid", -1.0)]]
    ]
    np.testing.assert_allclose(formulas().rocket_features(x, layer, (1, 2)), expected)


def test_stumps_part_a_yes_or_no_feature():
    x = np.float32([[0], [1], [1], [1], [1]])
    assert (formulas().stumps(x, STUMPS.from_inputs(x, 9)) == x).all()


@pytest.mark.parametrize("width", [5, 50])
def test_the_regression_is_ridge(width):
    x, y, counts = (torch.rand(20, each, generator=torch.Generator()) for each in (width, 2, 1))
    [(slopes, bias)] = Regression(x, y, counts[:, 0]).fits([0.1])
    expected = Ridge(0.1 * width).fit(x.numpy(), y.numpy(), counts[:, 0].numpy())
    np.testing.assert_allclose(x @ slopes + bias, expected.predict(x.numpy()), atol=1e-4)


def test_pruning_keeps_the_features_that_matter(graph_of):
    x = np.random.default_rng(0).standard_normal((200, 8), np.float32)
    y = x[:, [5]] - x[:, [2]]
    preparation = Preparation(tuple(Column(str(at)) for at in range(8)), ("y",))
    data = Prepared(preparation, Part(x[:150], y[:150]), Part(x[150:], y[150:]))
    graph = graph_of("stumps(4) -> ridge(1)", (8,), 1)
    assert graph.params == 4 + 4 + 5
    assert set(train(data, graph).weights[0]["kept"].tolist()) == {2, 5}


def test_features_chosen_by_chance_labels_score_as_chance(graph_of):
    (x, y), graph = waves(90), graph_of(PRUNED, SHAPE, 3)
    fit = train(prepared(x, np.roll(y, 1)), graph)
    assert fit.score == pytest.approx(log(3), abs=0.05)


def test_groups_are_held_out_whole(graph_of):
    x, y = waves(45)
    x, y = x.repeat(2, axis=0) + 0.01 * waves(90, seed=1)[0], np.roll(y, 1).repeat(2)
    graph = graph_of(PRUNED.replace("30", "300"), SHAPE, 3)
    assert train(prepared(x, y, 30), graph).score < 0.7
    assert train(prepared(x, y, 30, groups=np.arange(90) // 2), graph).score > 1.0


@pytest.mark.parametrize("options", [{}, {"ordered": True}, {"groups": np.arange(90) // 30}])
@pytest.mark.parametrize("start", [PRUNED, MIXED], ids=["alone", "mixed"])
def test_it_learns_and_its_score_is_that_of_its_held_out_cases(graph_of, start, options):
    (x, y), graph = waves(90), graph_of(start, SHAPE, 3)
    data = prepared(x, y, **options)
    fit, trainer = train(data, graph), NetworkTrainer(data)
    cases, probabilities = trainer.held_out_probabilities(graph, fit.weights)
    assert cases.tolist() == list(range(70 if options else 0, 90))
    assert log_loss(y[cases], probabilities) == pytest.approx(fit.score, rel=1e-3)
    assert accuracy(graph, trainer.finish(graph, SHORT, fit.weights, 0)) > 0.95


def test_many_cases_are_pruned_by_a_sample_and_all_are_scored(graph_of, monkeypatch):
    monkeypatch.setattr(pruning, "PRUNING_CASES", 30)
    monkeypatch.setattr(pruning, "HELD_VALUES", 50 * 60)
    graph = graph_of(PRUNED, SHAPE, 3)
    fit = train(prepared(*waves(120)), graph)
    assert fit.score < 0.2
    assert accuracy(graph, fit.weights) > 0.95


def test_a_member_that_has_learned_nothing_costs_the_mix_little(graph_of):
    data = prepared(*waves(90))
    alone = train(data, graph_of(PRUNED, SHAPE, 3)).score
    assert train(data, graph_of(MIXED, SHAPE, 3), {"updates": 2, "lr": 1e-9}).score < 1.5 * alone


def test_members_are_used_again_and_that_changes_no_result(graph_of, monkeypatch):
    data = prepared(*waves(60))
    first, second = (graph_of(MIXED.replace("30", n), SHAPE, 3) for n in ("30", "40"))
    start = [None] * len(first.owners)
    expected, trainer = train(data, second), NetworkTrainer(data)
    assert NetworkTrainer(data, seed=1).train(second, SHORT, start, 0).score != expected.score
    trainer.train(first, SHORT, start, 1)
    monkeypatch.delattr(fitting, "descend")
    np.testing.assert_equal(trainer.train(second, SHORT, start, 0), expected)


def test_without_time_a_long_training_is_cut_short_and_still_scored(graph_of):
    graph, endless = graph_of(MIXED, SHAPE, 3), {"updates": 10**9}
    trainer = NetworkTrainer(prepared(*waves(90)), ends_at=time())
    fit = trainer.train(graph, endless, [None] * len(graph.owners), 0)
    assert accuracy(graph, trainer.finish(graph, endless, fit.weights, 0)) > 0.9


def test_only_what_the_head_alone_reads_is_pruned(graph_of):
    def count(start):
        return len(pruned_layers(graph_of(f"{start} -> ridge(3)", SHAPE, 3)))

    assert count("concat(rocket_features(4), global_avg)") == 1
    assert count("rocket_features(4) -> concat(x, stumps(3))") == 1
    assert count("rocket_features(4) -> sqrt") == count("conv(2, 3) -> rocket_features(4)") == 0


def test_overflow_diverges(graph_of):
    graph = graph_of(
        "concat(exp(99 * x)^4 -> global_avg, rocket_features(9)) -> ridge(3)", SHAPE, 3
    )
    assert train(prepared(*waves(60)), graph).score == inf


def test_cases_of_weight_zero_teach_nothing(graph_of):
    (x, y), graph = waves(90), graph_of(PRUNED, SHAPE, 3)
    counts = np.float32(np.arange(90) >= 30) * 1.5

    def weights(x, y):
        data = prepared(x, y)
        parts = zip((data.train, data.valid), np.split(counts, [70]), strict=True)
        parts = (replace(part, row_weights=own) for part, own in parts)
        return train(Prepared(data.preparation, *parts), graph).weights

    np.testing.assert_equal(weights(x, y), weights(np.concatenate([-x[:30], x[30:]]), y))
