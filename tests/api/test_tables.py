"""Weights, several targets and probabilities, from a table to the saved model."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.emit import load_source

LINE = "start = w * x[0] + w"
LAYER = "start = dense(outputs)\ntrain lr = 0.03\ntrain epochs = 60\ntrain smoothing = 0"
SPLIT = ["train"] * 450 + ["test"] * 150


@pytest.fixture(scope="module")
def mixed():
    """Two kinds of rows with opposite slopes, of which one weighs far more."""
    random = np.random.default_rng(0)
    a, noise = random.normal(size=(2, 600))
    heavy = random.random(600) < 0.5
    y = np.where(heavy, a, -a) + 0.3 * noise
    return pd.DataFrame({"a": a, "y": y, "mass": np.where(heavy, 900.0, 100.0), "part": SPLIT})


def weighed(architecture, frame):
    return ntc.train_architecture(architecture, frame, weights="mass", split="part")


@pytest.mark.parametrize(("architecture", "tolerance"), [(LINE, 0.01), (LAYER, 0.1)])
def test_weights_count_in_a_regression(mixed, architecture, tolerance):
    run, train, test = weighed(architecture, mixed), mixed[:450], mixed[450:]
    expected = LinearRegression().fit(train[["a"]], train.y, train.mass).predict(test[["a"]])
    predicted = ntc.predict_data(run, test[["a"]]).table.prediction
    np.testing.assert_allclose(predicted, expected, atol=3 * tolerance)
    mean = np.full(150, np.average(train.y, weights=train.mass))
    scores = {"model": run.summary["test"], **run.summary["baselines"]}
    mass = {"sample_weight": test.mass}
    # The baseline's slope is the same but for its ridge, which is slight with one input.
    line = metrics.r2_score(test.y, expected, **mass)
    assert scores["linear"]["r2"] == pytest.approx(line, abs=1e-3)
    for name, values in {"model": predicted, "mean": mean}.items():
        pair = test.y, values
        assert scores[name]["r2"] == pytest.approx(metrics.r2_score(*pair, **mass))
        assert scores[name]["mae"] == pytest.approx(metrics.mean_absolute_error(*pair, **mass))
    assert ntc.predict_data(run, test, weights="mass").metrics["test"] == run.summary["test"]


@pytest.mark.parametrize(("architecture", "tolerance"), [(LINE, 0.02), (LAYER, 0.1)])
def test_weights_count_in_a_classification(mixed, architecture, tolerance):
    frame = mixed.assign(y=(mixed.y > 0).astype(int))
    run, train, test = weighed(architecture, frame), frame[:450], frame[450:]
    peer = LogisticRegression(C=np.inf).fit(train[["a"]], train.y, train.mass)
    chances = run.model.predict_proba(test[["a"]])[:, 1]
    np.testing.assert_allclose(chances, peer.predict_proba(test[["a"]])[:, 1], atol=tolerance)
    mass, share = {"sample_weight": test.mass}, np.average(train.y, weights=train.mass)
    expected = {
        "accuracy": metrics.accuracy_score(test.y, chances > 0.5, **mass),
        "auc": metrics.roc_auc_score(test.y, chances, **mass),
        "log_loss": metrics.log_loss(test.y, chances, **mass),
    }
    assert {name: run.summary["test"][name] for name in expected} == pytest.approx(expected)
    majority = metrics.log_loss(test.y, np.full(150, share), **mass)
    assert run.summary["baselines"]["majority"]["log_loss"] == pytest.approx(majority)


def test_a_weight_of_zero_leaves_the_row_out(mixed):
    zeroed = weighed(LINE, mixed.assign(mass=mixed.mass.where(mixed.index >= 30, 0)))
    assert zeroed.model.source() == weighed(LINE, mixed[30:]).model.source()
    assert "Skipped 30 cases with a weight of 0." in zeroed.summary["notes"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({7: -1}, {}, "row 7, column `mass`: the weight is negative"),
        ({7: np.nan}, {}, "row 7, column `mass`: the weight is missing"),
        (dict.fromkeys(range(600), 0), {}, "every weight"),
        ({}, {"inputs": "a,mass"}, "two roles"),
        ({}, {"target": "mass"}, "two roles"),
    ],
)
def test_bad_weights_are_refused(mixed, change, options, message):
    frame = mixed.copy()
    frame.loc[list(change), "mass"] = list(change.values())
    with pytest.raises(ntc.InputError, match=message):
        load_dataset(frame, DataOptions(weights="mass", **options))


def test_signals_take_weights_from_their_labels(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(20.0)[:, None, None] + np.zeros((1, 1, 8)))
    labels = pd.DataFrame({"case": range(20), "kind": ["p", "q"] * 10, "mass": range(1, 21)})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    options = DataOptions(labels=tmp_path / "labels.csv", weights="mass")
    dataset = load_dataset(tmp_path / "x.npy", options)
    assert dataset.preparation.targets == ("kind",)
    np.testing.assert_array_equal(dataset.train.row_weights, dataset.train.values[:, 0, 0] + 1)


def test_several_targets_keep_their_own_units(table_file):
    frame = pd.read_csv(table_file).assign(z=lambda f: 1e6 + 1e3 * (f.a - f.c))
    run = ntc.search_grammar("sigma-pi", frame, target=["y", "z"], evaluations=4000)
    table = ntc.predict_data(run, frame[["c", "b", "a"]]).table
    assert metrics.r2_score(frame.y, table.prediction_y) > 0.9
    assert metrics.r2_score(frame.z, table.prediction_z) > 0.99
    assert run.summary["targets"].keys() == {"y", "z"}


def test_a_tables_probabilities_are_near_the_true_ones():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 1500))
    odds = np.exp([2 * a * b, 0 * a, 1.5 * a]).T
    true = odds / odds.sum(axis=1, keepdims=True)
    kind = [random.choice(["ash", "elm", "oak"], p=row) for row in true]
    frame = pd.DataFrame({"a": a, "b": b, "kind": kind})
    table = ntc.predict_data(ntc.search_grammar("sigma-pi", frame, evaluations=1000), frame).table
    chances = table[["p_ash", "p_elm", "p_oak"]]
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.abs(chances - true).mean(axis=None) < 0.05
    assert (chances.idxmax(axis=1) == "p_" + table.prediction).all()


@pytest.mark.parametrize("grammar", ["sigma-pi", "symbolic", "neural-tree"])
def test_the_score_is_that_of_the_saved_file_which_stays_finite(table_file, tmp_path, grammar):
    frame = pd.read_csv(table_file).assign(part=["train"] * 150 + ["test"] * 50)
    frame.y += 1e8  # float32 could not tell the targets apart
    run = ntc.search_grammar(grammar, frame, tmp_path / "run", split="part", evaluations=600)
    saved, x = load_source((run.path / "model.py").read_text()), frame[["a", "b", "c"]].to_numpy()
    errors = saved.predict(x[150:]) - frame.y[150:].to_numpy()
    assert run.summary["test"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-12)
    outside = np.random.default_rng(0).uniform(2 * x.min(axis=0), 2 * x.max(axis=0), (5000, 3))
    for model in (saved, *run.models):
        assert np.isfinite(model.predict(np.vstack([outside, np.zeros(3)]))).all()
