"""Several targets that are each yes or no."""

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.api.predictions import predict_data
from ntc.cli.summary import run_lines
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.prepare.source import load_source
from ntc.tasks.scoring import Answers

TARGETS = "hot,rare,odd"


@pytest.fixture(scope="module")
def study():
    """A table, and the true probabilities. `odd` is a toss-up."""
    random = np.random.default_rng(0)
    x = random.normal(size=(800, 2))
    chances = 1 / (1 + np.exp(-(x @ [[3, 0, 0], [0, 2, 0]] + [0, -3, 0])))
    yes = random.random(chances.shape) < chances
    labels = {"hot": np.where(yes[:, 0], "Yes", "no"), "rare": yes[:, 1], "odd": yes[:, 2] * 1}
    return pd.DataFrame({"a": 50 + 10 * x[:, 0], "b": x[:, 1], **labels}), chances


@pytest.mark.parametrize(
    "text",
    [
        "start = concat(line{outputs})\nline = w * x[0] + w * x[1] + w",
        "start = dense(outputs)\ntrain updates = 200\ntrain lr = 0.1",
        "start = ridge(outputs)",
    ],
    ids=["raw tree", "network", "ridge"],
)
def test_every_trainer_finds_the_probabilities(study, text):
    table, chances = study
    model = ntc.train_architecture(text, table, target=TARGETS).model
    found = model.predict_proba(table[["a", "b"]])
    assert np.abs(found - chances).mean() < 0.035
    assert (model.predict(table[["a", "b"]]) == (found > 0.5)).all()
    model.export_c()  # which is checked against the model


def test_onnx_may_round_a_tiny_probability(study):
    text = "start = concat(line{outputs})\nline = tanh(w) - 30 + x[1]"
    assert ntc.train_architecture(text, study[0], target=TARGETS).model.export("onnx")


def test_a_search_is_stored_reported_and_predicts(study, tmp_path):
    table, chances = study
    run = ntc.search_grammar(
        "sigma-pi", table, target=TARGETS, evaluations=100, output=tmp_path / "run"
    )
    scores = run.summary
    assert scores["targets"]["hot"]["auc"] > 0.85 > 0.65 > scores["targets"]["odd"]["auc"]
    assert scores["test"]["log_loss"] < 0.85 * scores["baselines"]["majority"]["log_loss"]
    assert any(line.split()[:1] == ["rare"] for line in run_lines(run))
    assert "ROC curve" in (tmp_path / "run" / "report.html").read_text()
    found = predict_data(tmp_path / "run", table[["b", "a"]]).table
    assert list(found)[1:3] == ["prediction_hot", "p_hot"]
    probabilities = found[["p_hot", "p_rare", "p_odd"]].to_numpy()
    assert np.abs(probabilities - chances).mean() < 0.04
    exported = load_source((tmp_path / "run" / "model.py").read_text())
    np.testing.assert_allclose(exported.predict_proba(table[["a", "b"]]), probabilities)
    assert "sigmoid of each logit" in run.model.source("formula")
    again = predict_data(tmp_path / "run", table).metrics
    assert again["test"] == pytest.approx(scores["test"])
    with pytest.raises(InputError, match="row 0, column `odd`: a label is yes or no"):
        predict_data(tmp_path / "run", table.assign(odd=2))


def test_the_estimator_takes_a_column_for_each_label(study):
    table, chances = study
    x, y = table[["a", "b"]], table[["rare", "odd"]].astype(bool)
    found = ntc.GrammarClassifier(max_evaluations=20).fit(x, y)
    assert np.abs(found.predict_proba(x) - chances[:, 1:]).mean() < 0.04
    assert found.predict(x).dtype == bool


@pytest.mark.parametrize("options", [{"task": "regression"}, {"old_rules": 1}])
def test_they_can_still_be_quantities(study, options):
    dataset = load_dataset(study[0].drop(columns="hot"), DataOptions(target="rare,odd", **options))
    assert dataset.task.activity == "Predicting"


def test_the_scores_leave_out_unknown_labels():
    actual = np.array([[1, 0], [1, np.nan], [0, 1], [0, 0]])
    found = Answers(actual, np.array([[0.9, 0.2], [0.4, 0.9], [0.1, 0.7], [0.2, 0.6]])).metrics()
    right = {"accuracy": (3 / 4 + 2 / 3) / 2, "auc": 1, "f1": 2 / 3, "exact_match": 0.5}
    assert {name: found[name] for name in right} == pytest.approx(right)
