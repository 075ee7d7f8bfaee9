import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.cli.summary import run_lines
from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.report.pages import run_page
from ntc.run.migrations.upgrading import positive_in_format_1

LINE = "start = concat(w * x[0] + w, w)"


def table(labels, counts=None):
    y = np.repeat(np.array(labels, dtype=object), counts or 20)
    return pd.DataFrame({"a": np.random.default_rng(0).normal(pd.factorize(y)[0]), "y": y})


def saved(frame, folder):
    frame.to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("ok", "fraud", "fraud"),
        ("no_cancer", "cancer", "cancer"),
        ("abnormal", "normal", "normal"),
        ("Yes", "No", "Yes"),
        ("TRUE", "FALSE", "TRUE"),
        (1, -1, 1),
        (4, 2, 2),
    ],
)
def test_the_positive_class_says_yes_or_is_the_rarer(common, rare, positive):
    preparation = load_dataset(table([common, rare], [40, 15])).preparation
    assert preparation.labels[preparation.positive] == positive


def test_a_named_positive_class_is_stored_and_used(tmp_path):
    frame = table(["cat", "dog"], [100, 95])
    with pytest.raises(ntc.InputError, match=r"about equally common.*--positive"):
        ntc.train_architecture(LINE, frame, sensitivity=0.9)
    with pytest.raises(ntc.InputError, match="no label `cow`"):
        ntc.train_architecture(LINE, frame, positive="cow")
    with pytest.raises(ntc.InputError, match="--positive needs two classes"):
        ntc.train_architecture(LINE, table(["p", "q", "r"]), positive="p")
    options = {"sensitivity": 0.9, "positive": "Cat", "metric": "balanced_accuracy"}
    run = ntc.open_run(ntc.train_architecture(LINE, frame, tmp_path / "run", **options).path)
    result = ntc.predict_data(run, new := frame.assign(a=frame.a + 1e-3))
    found = (result.table.prediction[new.y == "cat"] == "cat").mean()
    assert run.summary["positive"] == result.metrics["positive"] == "cat"
    assert result.metrics["test"]["sensitivity"] == pytest.approx(found) and found > 0.85
    assert any("balanced_accuracy" in line and "auc" in line for line in run_lines(run))
    assert "best baseline, linear: balanced accuracy" in run_page(run)


def test_runs_of_format_1_keep_their_positive_class():
    pairs = [("fraud", "ok"), ("ill", "normal"), ("no", "other"), (0, 1)]
    assert list(map(positive_in_format_1, pairs)) == [1, 0, 1, 1]


@pytest.mark.parametrize("word", ["NA", "?", "N/A", "null"])
def test_a_class_that_looks_like_a_gap_is_declared_or_asked_about(word, tmp_path):
    frame = table([word, "EU", "AS"])
    path, labels = saved(frame, tmp_path), tuple(sorted([word, "EU", "AS"]))
    for source in (path, frame):
        with pytest.raises(ntc.InputError, match=r"in 20 rows, may be a class.*--categories y"):
            load_dataset(source)
        assert load_dataset(source, DataOptions(gaps=word)).preparation.labels == ("AS", "EU")
        assert load_dataset(source, DataOptions(categories="y")).preparation.labels == labels
    preparation = load_dataset(frame.astype({"y": "category"})).preparation
    assert preparation.labels == labels
    assert load_cases(path, None, preparation).y.tolist() == frame.y.tolist()


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["USB 2.0", "USB 3.0", "USB 2"], ("USB 2", "USB 2.0", "USB 3.0")),
        (["1.0", "beta", "rc"], ("1.0", "beta", "rc")),
        (["None", "Mild", "NaN"], ("Mild", "None")),
        (["0.0", "1.0", "NA"], (0, 1)),
        (["yes", "no", "?"], ("no", "yes")),
    ],
)
def test_labels_keep_their_spelling_and_plain_gaps_are_skipped(written, labels, tmp_path):
    assert load_dataset(saved(table(written), tmp_path)).preparation.labels == labels


@pytest.mark.parametrize("labels", [["TRUE", "FALSE"], ["01", "02"]])
def test_labels_that_pandas_respelled_are_those_of_training(labels, tmp_path):
    path = saved(frame := table(labels), tmp_path)
    preparation = load_dataset(path).preparation
    assert load_cases(pd.read_csv(path), None, preparation).y.tolist() == frame.y.tolist()


def test_the_labels_of_signals_may_have_the_class_na(tmp_path):
    np.save(path := tmp_path / "x.npy", np.random.default_rng(0).normal(size=(40, 1, 8)))
    labels = saved(table(["NA", "EU"]), tmp_path)
    with pytest.raises(ntc.InputError, match="may be a class"):
        load_dataset(path, DataOptions(labels=labels))
    dataset = load_dataset(path, DataOptions(labels=labels, categories="y"))
    assert dataset.preparation.labels == ("EU", "NA")


def test_labels_of_one_value_in_two_spellings_stay_apart(tmp_path):
    path = saved(table(["1.1", "1.10", "1.2"]), tmp_path)
    dataset = load_dataset(path, DataOptions(task="classification"))
    assert dataset.preparation.labels == ("1.1", "1.10", "1.2")
