from dataclasses import replace
from math import inf, isfinite

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

from ntc.diagnostics import InputError
from ntc.emit import build_module
from ntc.ops import OPERATORS, Operator
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.prepare.prepared import Part, Prepared
from ntc.train.networks import NetworkTrainer
from ntc.train.networks.descent import Effort
from ntc.train.networks.fusion.rewrites import split_preamble
from ntc.train.networks.members import members_of

CNN = "conv(4, 3) -> batchnorm -> relu -> conv(4, 3) -> global_avg -> dense(outputs)"
MLP = "dense(8) -> batchnorm -> tanh -> dense(outputs)"
SHORT = {"epochs": 3}


def prepared(shape, train=96, valid=64, classes=True, make_y=None):
    """The target follows the mean of the first channel or feature."""
    x = np.random.default_rng(0).standard_normal((train + valid, *shape), np.float32)
    level = x[:, 0].reshape(len(x), -1).mean(1) * np.sqrt(np.prod(shape[1:]))
    y = (level > 0).astype(np.int64) if classes else level[:, None].astype(np.float32)
    y = make_y(level) if make_y else y
    columns = tuple(Column(str(n)) for n in range(shape[0]))
    signal = Signal(shape[1:]) if shape[1:] else None
    preparation = Preparation(columns, ("y",), (0, 1) if classes else (), signal)
    return Prepared(preparation, Part(x[:train], y[:train]), Part(x[train:], y[train:]))


def train(data, graph, settings=SHORT, seed=0, inherited=None, bar=inf):
    inherited = inherited or [None] * len(graph.owners)
    return NetworkTrainer(data).train(graph, settings, inherited, seed, bar)


def outputs(graph, weights, part):
    return build_module(graph, weights).float().eval()(torch.tensor(part.x)).detach()


def loss(graph, weights, part):
    measure = F.cross_entropy if part.y.ndim == 1 else F.mse_loss
    return measure(outputs(graph, weights, part), torch.tensor(part.y)).item()


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize(
    ("start", "shape"),
    [(MLP, (3,)), ("w * x[0] + w", (3,)), (CNN, (2, 12)), (CNN, (1, 5, 5))],
    ids=["table", "tree", "signal", "image"],
)
def test_it_learns_and_scores_the_weights_that_it_returns(graph_of, start, shape, classes):
    data = prepared(shape, classes=classes)
    graph = graph_of(start, shape, 2 if classes else 1)
    fit = train(data, graph, {"updates": 120, "lr": 0.05})
    assert fit.score < 0.3
    assert fit.score == pytest.approx(loss(graph, fit.weights, data.valid), rel=1e-4, abs=1e-7)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_sgd_matches_torch(graph_of, momentum):
    data, graph = prepared((2, 12), 20, classes=False), graph_of(CNN, (2, 12), 1)
    start = train(data, graph).weights
    settings = {"optimizer": "sgd", "schedule": "constant", "lr": 0.1, "momentum": momentum}
    found = train(data, graph, settings | SHORT, inherited=start).weights
    module = build_module(graph, start)
    optimiser = torch.optim.SGD(module.parameters(), 0.1, momentum, weight_decay=0.01)
    for _ in range(3):
        optimiser.zero_grad()
        F.mse_loss(module(torch.tensor(data.train.x)), torch.tensor(data.train.y)).backward()
        optimiser.step()
    for pair in zip(build_module(graph, found).parameters(), module.parameters(), strict=True):
        torch.testing.assert_close(*pair)


def test_a_graph_without_weights_is_only_scored(graph_of):
    graph = graph_of("x[0]", (3,), 1)
    data = prepared((3,), classes=False)
    assert train(data, graph) == (0.0, [])
    assert NetworkTrainer(data).finish(graph, SHORT, [], 0) == []


@pytest.mark.parametrize(
    ("cases", "valid", "batch"), [(33, 0, 32), (1, 1, 32), (2, 0, 32), (5, 2, 1)]
)
@pytest.mark.parametrize(("start", "shape"), [(MLP, (3,)), (CNN, (2, 1))])
def test_few_cases_and_lone_ones(graph_of, start, shape, cases, valid, batch):
    data, graph = prepared(shape, cases, valid), graph_of(start, shape)
    fit = train(data, graph, {"epochs": 2, "batch": batch})
    assert isfinite(fit.score)
    assert fit.score == pytest.approx(loss(graph, fit.weights, data.valid if valid else data.train))


@pytest.mark.parametrize("classes", [True, False])
def test_divergence_scores_infinity_and_never_spoils_a_finished_model(graph_of, classes):
    data, graph = prepared((2, 12), classes=classes), graph_of(CNN, (2, 12), 1 + classes)
    wild = {"optimizer": "sgd", "lr": 1e30, "epochs": 5}
    assert train(data, graph, wild).score == inf
    sound = train(data, graph).weights
    np.testing.assert_equal(NetworkTrainer(data).finish(graph, wild, sound, 0), sound)


def test_the_seed_decides_and_the_process_is_left_as_it_was(graph_of):
    data, graph = prepared((2, 12)), graph_of(f"random_noise(0.1) -> {CNN}", (2, 12))
    first, threads = train(data, graph), torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        torch.set_default_dtype(torch.float64)
        state = torch.manual_seed(7).get_state()
        with torch.inference_mode():
            other, again = train(data, graph, seed=1), train(data, graph)
        assert (torch.get_num_threads(), torch.get_default_dtype()) == (2, torch.float64)
        assert torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
    np.testing.assert_equal(again, first)
    assert other.score != first.score


def test_inherited_weights_start_the_layers_that_they_fit(graph_of):
    data = prepared((2, 12))
    parent = train(data, graph_of(CNN, (2, 12))).weights
    child = graph_of(CNN.replace("relu -> conv(4, 3)", "relu -> conv(4, 5)"), (2, 12))
    weights = train(data, child, {"epochs": 1, "lr": 1e-9}, seed=1, inherited=parent).weights
    np.testing.assert_allclose(weights[0]["weight"], parent[0]["weight"], atol=1e-6)
    assert weights[2]["weight"].shape == (4, 4, 5)


def test_only_finish_learns_from_the_validation_cases(graph_of):
    data, graph = prepared((6,), 6, 100, classes=False), graph_of("dense(outputs)", (6,), 1)
    fit = train(data, graph, {})
    other = Prepared(data.preparation, data.train, Part(-data.valid.x, data.valid.y))
    np.testing.assert_equal(train(other, graph, {}).weights, fit.weights)
    finished = NetworkTrainer(data).finish(graph, {}, fit.weights, 0)
    assert loss(graph, finished, data.valid) < fit.score / 10


def test_a_rare_class_gets_calibrated_probabilities_despite_smoothing(graph_of):
    def draw(level):
        chances = 1 / (1 + np.exp(4.5 - 1.5 * level))
        return (np.random.default_rng(1).random(len(level)) < chances).astype(np.int64)

    data, graph = prepared((3,), 3000, 1500, make_y=draw), graph_of(MLP, (3,))
    settings = {"smoothing": 0.1, "batch": 128}
    fit = train(data, graph, settings)
    truth = 1 / (1 + np.exp(4.5 - 1.5 * data.valid.x[:, 0]))
    for weights in fit.weights, NetworkTrainer(data).finish(graph, settings, fit.weights, 0):
        found = outputs(graph, weights, data.valid).softmax(1)[:, 1].numpy()
        assert found.mean() == pytest.approx(truth.mean(), rel=0.3)
        assert np.abs(found - truth).mean() < 0.015


def test_labels_of_pure_noise_earn_no_confidence(graph_of):
    data = prepared((20,), 40, 100, make_y=lambda level: np.arange(len(level)) % 2)
    assert train(data, graph_of(MLP, (20,)), {"updates": 100}).score < 0.8


@pytest.mark.parametrize("shape", [(2, 12), (2, 4, 4)])
def test_a_users_operator_gets_the_usual_order_of_memory(graph_of, monkeypatch, shape):
    operator = Operator("viewed", torch="$x.view(len($x), -1).view($x.shape)")
    monkeypatch.setitem(OPERATORS, "viewed", operator)
    graph = graph_of(CNN.replace("batchnorm", "viewed"), shape)
    assert isfinite(train(prepared(shape), graph).score)


COMMITTEE = f"committee(({MLP}){{4}})"


def test_a_committee_is_scored_on_cases_that_each_member_never_saw(graph_of):
    data = prepared((20,), 60, 20, make_y=lambda level: np.arange(len(level)) % 2)
    graph, trainer = graph_of(COMMITTEE, (20,)), NetworkTrainer(data)
    fit = train(data, graph, {"updates": 60})
    assert loss(graph, fit.weights, data.train) < np.log(2) < fit.score
    cases, probabilities = trainer.held_out_probabilities(graph, fit.weights)
    assert cases.tolist() == list(range(80))
    assert fit.score == pytest.approx(-np.log(probabilities[cases, data.targets]).mean(), rel=1e-4)


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize(
    "start", [COMMITTEE, f"dense(4) -> {COMMITTEE}"], ids=["ordered", "shared"]
)
def test_without_folds_a_committee_is_scored_as_one_model(graph_of, start, classes):
    data, graph = prepared((3,), classes=classes), graph_of(start, (3,), 1 + classes)
    data = replace(data, ordered=start == COMMITTEE)
    fit = train(data, graph)
    assert fit.score == pytest.approx(loss(graph, fit.weights, data.valid), rel=1e-4)


def test_folds_keep_groups_whole_and_share_out_the_classes(graph_of):
    graph, groups = graph_of(COMMITTEE, (3,)), np.arange(160) // 8
    data = prepared((3,), make_y=lambda level: (groups < 4).astype(np.int64))
    folds = [member.held_out for member in members_of(graph, replace(data, groups=groups))]
    assert (np.sum(folds, axis=0) == 1).all()
    assert [(len(set(groups[f])), data.targets[f].sum()) for f in folds] == [(5, 8)] * 4
    too_few = members_of(graph, replace(data, groups=groups // 7))
    assert all(member.held_out.tolist() == [False] * 96 + [True] * 64 for member in too_few)


def test_a_committee_that_cannot_reach_the_bar_is_given_up(graph_of):
    data, graph = prepared((3,)), graph_of(COMMITTEE, (3,))
    whole = train(data, graph)
    np.testing.assert_equal(train(data, graph, bar=2 * whole.score), whole)
    lost = train(data, graph, bar=whole.score / 4)
    assert lost.weights == ()
    assert lost.score > whole.score / 4


@pytest.mark.parametrize("seed", range(4))
def test_on_clean_data_the_first_fold_does_not_lose_for_its_caution(graph_of, seed):
    data = prepared((3,), 60, 20)
    for part in (data.train, data.valid):
        part.x[:, 0] += 16 * part.y - 8
    data, graph = data, graph_of(COMMITTEE, (3,))
    settings = {"updates": 40, "lr": 0.05, "smoothing": 0.2}
    bar = 1.3 * train(data, graph, settings, seed).score
    assert train(data, graph, settings, seed, bar=bar).weights


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "auc"])
def test_a_metric_decides_the_score(graph_of, metric):
    data, graph = prepared((3,), make_y=lambda level: (level > 1) * 1), graph_of(MLP, (3,))
    fit = NetworkTrainer(data, metric=metric).train(graph, SHORT, [None] * 3, 0)
    found = outputs(graph, fit.weights, data.valid).softmax(1)[:, 1].numpy()
    expected = {
        "accuracy": accuracy_score(data.valid.y, found > 0.5),
        "balanced_accuracy": balanced_accuracy_score(data.valid.y, found > data.targets.mean()),
        "auc": roc_auc_score(data.valid.y, found),
    }
    tie_break = 0.01 * loss(graph, fit.weights, data.valid)
    assert fit.score == pytest.approx(1 - expected[metric] + tie_break, rel=1e-4)


def test_a_kept_preamble_serves_only_networks_that_begin_alike(graph_of):
    data = prepared((2, 24))
    trainer = NetworkTrainer(data)
    for start in "avgpool(2)", "avgpool(2)", "maxpool(2)", "avgpool(3)":
        graph = graph_of(f"{start} -> {CNN}", (2, 24))
        assert split_preamble(graph)[0]
        fit = trainer.train(graph, SHORT, [None] * len(graph.owners), 0)
        np.testing.assert_equal(fit, train(data, graph))


def test_mae_fits_the_median(graph_of):
    skewed = lambda level: (level > 1)[:, None].astype(np.float32)  # noqa: E731
    data, graph = prepared((3,), classes=False, make_y=skewed), graph_of("0 * x[0] + w", (3,), 1)
    fit = NetworkTrainer(data, metric="mae").train(graph, {"lr": 0.05}, [None], 0)
    assert fit.weights[0] == pytest.approx(0, abs=0.01)
    assert fit.score == pytest.approx(data.valid.y.mean() ** 2, rel=0.05)


def test_many_cases_get_their_full_epochs_only_in_the_end():
    steps = [Effort(is_final).steps({}, n) for n in (100, 32_000) for is_final in (False, True)]
    assert steps == [300, 300, 900, 10_000]
    assert Effort(is_final=False).steps({"epochs": 20}, 32_000) == 20_000


def test_running_out_of_memory_or_time_is_told_apart(graph_of, monkeypatch):
    greedy = Operator("greedy", torch="$x + torch.empty(2**50).sum()")
    monkeypatch.setitem(OPERATORS, "greedy", greedy)
    with pytest.raises(MemoryError):
        train(prepared((3,)), graph_of(f"greedy -> {MLP}", (3,)))
    with pytest.raises(TimeoutError):
        NetworkTrainer(prepared((3,)), timeout=0).train(graph_of(MLP, (3,)), {}, [None] * 3, 0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_replayed_steps_on_a_gpu_end_where_the_cpu_does(graph_of, optimizer):
    # A bias before batch norm has a gradient of pure rounding, which Adam turns into full steps.
    text = CNN.replace("conv(4, 3)", "conv(4, 3, bias=0)", 1)
    data, graph = prepared((2, 12), 20, classes=False), graph_of(text, (2, 12), 1)
    start, settings = train(data, graph).weights, {"optimizer": optimizer, "epochs": 40}
    fits = [NetworkTrainer(data, on).train(graph, settings, start, 0) for on in ("cpu", "cuda")]
    assert fits[1].score == pytest.approx(fits[0].score, rel=1e-3)


@pytest.mark.parametrize("device", ["cuda:99", "tpu", "cuda:x"])
def test_a_missing_device_is_refused(device):
    with pytest.raises(InputError, match=device):
        NetworkTrainer(prepared((3,)), device)
