"""Rare classes, metrics and thresholds, from the data to the exported model."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.emit import load_source
from ntc.prepare.preparation import Preparation
from ntc.tasks.classification import Classification

TREE = "start = w * x[0] + w"
NETWORK = "start = committee(dense(outputs){3})\ntrain updates = 150\ntrain lr = 0.05"
ALARMS = Path(__file__).parents[3] / "shared" / "data" / "vt-alarms"


def screening(share, rows=6000, labels=("healthy", "ill")):
    """Ill cases lie two standard deviations higher."""
    rng = np.random.default_rng(0)
    is_ill = rng.random(rows) < share
    level = rng.normal(size=rows) + 2 * is_ill
    return pd.DataFrame({"level": level, "state": np.take(labels, is_ill * 1)})


def assert_all_agree(run, table):
    """The summary, `predict_data`, the model and its source make the same decisions."""
    reopened = ntc.open_run(run.path)
    predicted = ntc.predict_data(reopened, table).table.prediction.to_numpy()
    source = load_source((run.path / "model.py").read_text())
    assert (predicted == source.predict(table[["level"]])).all()
    tested = predicted[[int(row) for row in run.test_cases.ids]]
    counts = [(tested == label).sum() for label in run.model.preparation.labels]
    assert counts == np.sum(run.summary["confusion"], axis=0).tolist()


def test_a_network_finds_a_rare_class_by_default_and_stays_calibrated(tmp_path):
    table = screening(0.02)
    run = ntc.train_architecture(NETWORK, table, tmp_path / "run")
    plain = ntc.train_architecture(NETWORK, table, metric="accuracy")
    assert plain.summary["test"]["sensitivity"] < 0.35 < 0.5 < run.summary["test"]["sensitivity"]
    assert run.summary["test"]["specificity"] > 0.9
    chances = run.model.predict_proba(table[["level"]])[:, 1]
    assert chances.mean() == pytest.approx((table.state == "ill").mean(), rel=0.2)
    assert "'ill' where its probability is above 0.0" in run.summary["notes"][-1]
    assert run.summary["baselines"]["majority"]["specificity"] == 1
    assert_all_agree(run, table)


def test_classes_that_are_not_rare_get_the_most_probable_label():
    assert (
        ntc.train_architecture(NETWORK, screening(0.3, 300)).model.preparation.class_weights == ()
    )


@pytest.mark.parametrize("labels", [("healthy", "ill"), ("normal", "abnormal")])
@pytest.mark.parametrize("architecture", [TREE, NETWORK], ids=["tree", "network"])
def test_the_threshold_gives_the_wanted_sensitivity(architecture, labels, tmp_path):
    table = screening(0.3, labels=labels)
    run = ntc.train_architecture(architecture, table, tmp_path / "run", sensitivity=0.95)
    assert run.summary["positive"] == labels[1]
    assert run.summary["test"]["sensitivity"] == pytest.approx(0.95, abs=0.025)
    assert_all_agree(run, table)


def test_too_few_positive_cases_for_a_sensitivity_are_noted():
    run = ntc.train_architecture(TREE, screening(0.2, 60), sensitivity=0.99)
    assert any(
        "too few to promise a sensitivity of 0.99. That takes 99" in n for n in run.summary["notes"]
    )


def test_balanced_accuracy_moves_a_trees_threshold_and_its_formula_says_so():
    run = ntc.train_architecture(TREE, screening(0.05), metric="balanced_accuracy")
    assert run.summary["test"]["balanced_accuracy"] == pytest.approx(0.84, abs=0.04)
    assert "once they are multiplied by 1.0, " in run.model.source("formula")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "there is no metric `f1`"),
        ({"metric": "mae"}, "the data has 2 classes, so the metric is one of log_loss"),
        ({"metric": "auc", "target": "level"}, "has numbers as targets"),
        ({"sensitivity": 0.9, "target": "level"}, "needs two classes"),
        ({"sensitivity": 95}, "from 0 to 1, not 95"),
        ({"timeout": "1ms"}, "1 candidate ran out of memory or time"),
    ],
)
def test_wrong_wishes_are_refused(options, message):
    with pytest.raises(ntc.InputError, match=message):
        ntc.search_grammar(NETWORK, screening(0.3, 100), evaluations=1, **options)


@pytest.mark.skipif(not ALARMS.exists(), reason="needs the VT alarms")
@pytest.mark.parametrize("target", ["numpy", "torch"])
def test_an_export_predicts_records_that_wfdb_alone_has_read(target, tmp_path):
    options = {"labels": ALARMS / "labels.csv", "target": "alarm", "rows": "0:24"}
    grammar = ntc.load_grammar("signal", {"epochs": 2})
    run = ntc.search_grammar(grammar, ALARMS, channels="0,1", evaluations=1, **options)
    expected = ntc.predict_data(run, ALARMS, **options).table
    (tmp_path / "model.py").write_text(run.model.source(target))
    script = f"""
import sys, numpy as np, wfdb, model
names = {[str(ALARMS / name) for name in expected.record]}
x = np.array([wfdb.rdsamp(name, channels=[0, 1])[0].T for name in names])
np.save("found.npy", model.predict_proba(x))
assert "ntc" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "found.npy"), expected.iloc[:, 2:], atol=1e-5)


def test_a_tree_with_many_weights_keeps_its_sensitivity_on_new_cases():
    tree = f"start = {' + '.join(f'w * x[{at}]' for at in range(20))} + w"
    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x, is_ill = rng.normal(size=(2100, 20)), rng.random(2100) < 0.4
        x[:, 0] += 1.5 * is_ill
        table = pd.DataFrame(x).add_prefix("c").assign(ill=is_ill)
        model = ntc.train_architecture(tree, table[:100], test=0, sensitivity=0.85).model
        passes = model.predict_proba(x[100:])[:, 1] > model.preparation.class_weights[0]
        found.append(passes[is_ill[100:]].mean())
    assert np.mean(found) == pytest.approx(0.85, abs=0.05)


@pytest.mark.parametrize(("weights", "threshold"), [((1, 9), "0.1"), ((99_999, 1), "0.99999")])
def test_the_threshold_is_stated_for_the_positive_class(weights, threshold):
    preparation = Preparation((), ("y",), ("well", "ill"), class_weights=weights)
    rule = f"The prediction is 'ill' where its probability is above {threshold}."
    assert Classification(preparation).decision_rule() == [rule]
