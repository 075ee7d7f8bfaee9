"""Classes merged from labels, and the intervals between beats."""

import numpy as np
import pandas as pd
import pytest
import wfdb
from scipy.stats import zscore

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.prepare.steps.intervals import beat_functions

BEATS = [20, 30, 40, 45, 60, 70, 82, 90]
CUT = {"annotations": "atr", "window": "-3:3", "classes": ["N=N", "S=A,a"], "test": 0}
TYPICAL = np.float64(0.5**0.25)


@pytest.fixture
def beats(tmp_path):
    """Record r1 beats half as fast as r0, and so on. A rhythm and noise are marked too."""
    for at in range(4):
        name, slow = f"r{at}", at + 1
        np.random.default_rng(at).integers(99, size=400).astype("<i2").tofile(
            tmp_path / f"{name}.dat"
        )
        (tmp_path / f"{name}.hea").write_text(
            f"{name} 1 10 400\n{name}.dat 16 1/mV 16 0 0 0 0 II\n"
        )
        marks = sorted([*zip(BEATS, "NNNAFNaN", strict=True), (43, "+"), (65, "~")])
        places, symbols = zip(*marks, strict=True)
        wfdb.wrann(name, "atr", np.array(places) * slow, list(symbols), write_dir=str(tmp_path))
    return tmp_path


def test_intervals_count_every_beat_and_no_other_mark(beats):
    dataset = load_dataset(beats, DataOptions(**CUT, intervals="all"))
    assert dataset.preparation.labels == ("N", "S")
    assert sum(map(len, dataset.fitted)) == 4 * 7
    rows = {n: x for p in dataset.fitted for n, x in zip(p.ids, p.covariates.x, strict=True)}
    right = np.array([0.5, 1.5, *[0.5 / TYPICAL, 1.5 / TYPICAL] * 2])
    np.testing.assert_allclose(np.exp(rows["r0@45"][:6]), right, rtol=1e-5)
    np.testing.assert_allclose(np.exp(rows["r2@135"][:6]), right * [3, 3, 1, 1, 1, 1], rtol=1e-5)

    new = load_cases(beats / "r2", None, dataset.preparation)
    assert list(new.y) == ["N", "N", "N", "S", None, "N", "S", "N"]
    np.testing.assert_array_equal(new.covariates.x[3], rows["r2@135"])
    exported = dataset.task.model(None).intervals(np.array(BEATS) * 0.3, new.x)
    np.testing.assert_allclose(exported, new.covariates.x, atol=2e-6)
    assert "log of the seconds to the next beat" in dataset.task.describe()
    with pytest.raises(InputError, match="needs annotations that mark the beats"):
        load_cases(beats / "r2", DataOptions(stride="10"), dataset.preparation)
    assert not load_dataset(beats, DataOptions(**CUT, intervals="none")).preparation.covariates


def test_intervals_follow_the_covariates_of_the_table(beats):
    pd.DataFrame({"record": [f"r{at}" for at in range(4)], "age": [30, 41, 52, 67]}).to_csv(
        table := beats / "patients.csv", index=False
    )
    preparation = load_dataset(beats, DataOptions(**CUT, labels=table, inputs="age")).preparation
    new = load_cases(beats / "r1", DataOptions(labels=table), preparation)
    np.testing.assert_allclose(
        new.covariates.x[3, :3], [41, *np.log([0.5, 1.5] / TYPICAL)], atol=1e-6
    )
    with pytest.raises(InputError, match="also takes `age`: give --labels"):
        load_cases(beats / "r1", None, preparation)


def test_likeness_is_the_correlation_with_the_latest_beats():
    rng = np.random.default_rng(0)
    x = np.sin(np.arange(40) / 4) * [[1], [500]] + rng.normal(3, [[0.5], [90]], (400, 2, 40))
    x[350] *= -1
    x[380, 0, 5], x[381] = np.nan, 7
    found = beat_functions().likeness(x)
    usual = zscore(x[51:351], axis=2).mean(0)
    right = np.mean([np.corrcoef(x[350, at], usual[at])[0, 1] for at in (0, 1)])
    assert np.tanh(found[350]) == pytest.approx(right) and right < -0.8
    assert found[381] == 0 and found[382:].min() > 1
    np.testing.assert_array_equal(beat_functions().likeness(x[:351]), found[:351])


def test_irregularity_tells_a_restless_rhythm_from_single_early_beats():
    steady, restless = np.ones(60), np.tile([1, 1.25], 30)
    steady[::10] = 0.6
    found = [beat_functions().rhythm(each.cumsum())[-1, -1] for each in (steady, restless)]
    np.testing.assert_allclose(np.exp(found), [0.01, 0.01 + np.log(1.25)])


@pytest.mark.parametrize(
    ("labels", "classes", "right"),
    [
        (["a", "A", "?", "x"], {"low": ["a", "?"], "high": "A"}, ["low", "high", "low", None]),
        ([0, 1, 2.0, 17], {0: 0, 1: [1, 2]}, [0, 1, 1, None]),
        (["b,c", "d;e", "Flu", "FLU"], ['x="b,c",d;e', "flu"], ["x", "x", "flu", "flu"]),
    ],
)
def test_a_table_has_its_labels_merged(labels, classes, right):
    frame = pd.DataFrame({"x": np.sin(np.arange(40)), "y": labels * 10})
    options = DataOptions.from_json(DataOptions(classes=classes).to_json())
    preparation = load_dataset(frame, options).preparation
    assert set(preparation.labels) == set(right) - {None}
    assert list(load_cases(frame[:4], None, preparation).y) == right


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["p=a", "q=a,b"]}, "puts `a` in both `p` and `q`"),
        ({"classes": ["p=a", "q=z"]}, "no case has a label of the class `q`"),
        ({"classes": ["a,b"]}, "takes a name and its labels"),
        ({"classes": ["a", "b"], "task": "regression"}, "does not go with a regression"),
    ],
)
def test_classes_that_cannot_be_meant(options, message):
    frame = pd.DataFrame({"x": np.sin(np.arange(40)), "y": list("abcd") * 10})
    with pytest.raises(InputError, match=message):
        load_dataset(frame, DataOptions(**options))
