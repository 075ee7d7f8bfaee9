"""Predictions are scored only where the model was not fitted."""

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.leaks.copies import fingerprints
from ntc.data.leaks.seen import Seen, remember
from ntc.data.loading import dataset_from_arrays
from ntc.prepare.cases import Cases


def table(rows, seed):
    random = np.random.default_rng(seed)
    a, noise = random.normal(size=(2, rows))
    return pd.DataFrame({"a": a, "c": random.choice(["u", "v"], rows), "y": a + noise})


def search(data, **options):
    return ntc.search_grammar("sigma-pi", data, evaluations=5, jobs=1, **options)


def test_only_unseen_rows_are_scored(tmp_path):
    frame, path, folder = table(80, 0), tmp_path / "data.csv", tmp_path / "run"
    frame.to_csv(path, index=False)
    run = search(path, output=folder)
    for data in (path, frame[::-1][["y", "c", "a"]]):
        predictions, metrics, notes = ntc.predict_data(folder, data)
        assert (len(predictions), metrics["cases"]) == (80, 20)
        assert metrics["test"] == pytest.approx(run.summary["test"])
        assert "fitted on 60 of these cases" in notes[-1]
    assert ntc.predict_data(run, pd.concat([table(30, 1), frame])).metrics["cases"] == 50
    assert ntc.predict_data(run, table(30, 1)).notes == ()
    assert ntc.predict_data(run, frame.assign(c=None)).metrics["cases"] == 20
    (folder / "seen.npz").unlink()  # as in a run of the first release
    assert ntc.predict_data(folder, frame).metrics["cases"] == 20
    path.unlink()
    assert "cannot know these cases" in ntc.predict_data(folder, frame).notes[-1]


def test_nothing_is_scored_without_unseen_rows():
    predictions, metrics, notes = ntc.predict_data(search(table(40, 0), test=0), table(40, 0))
    assert (len(predictions), metrics["test"]) == (40, {})
    assert "none is left to score" in notes[-1]


@pytest.mark.parametrize("rounded", [False, True])
def test_a_forecast_is_scored_after_its_training_rows(rounded):
    y = table(120, 0).y.round(0 if rounded else 9)
    y[[30, 31]] = np.nan
    run = search(y[:100], lags=2, horizon=3)
    assert ntc.predict_data(run, y[:100]).metrics["test"] == pytest.approx(run.summary["test"])
    assert ntc.predict_data(run, y).metrics["cases"] == run.summary["cases"] + 20


def test_rows_that_repeat_by_chance_are_known_only_all_together():
    frame = table(200, 0).assign(a=lambda own: own.a > 0, y=lambda own: own.y > 0)
    run = search(frame)
    assert ntc.predict_data(run, frame[::-1]).metrics["test"] == pytest.approx(run.summary["test"])
    _, metrics, notes = ntc.predict_data(run, frame[:90])
    assert metrics["cases"] == 90
    assert "repeat by chance" in notes[-1]


def test_signals_are_known_whatever_their_padding():
    x = np.random.default_rng(0).normal(size=(20, 2, 16))
    dataset = dataset_from_arrays(x, np.arange(20) % 2, classification=True, test=0.25)
    seen = Seen(**remember(dataset))
    padded = np.pad(dataset.train.values, ((0, 0), (0, 0), (0, 5)), constant_values=np.nan)
    assert seen.among(Cases(padded, dataset.train.y, dataset.train.ids), dataset.preparation).all()
    assert not seen.among(dataset.test, dataset.preparation).any()
    assert seen.fitted.nbytes == 6 * 15


def test_stored_fingerprints_keep_their_meaning():
    cases = Cases(np.array([[1.5, 0.0]]), None, np.arange(1), words={1: np.array(["red"])})
    assert fingerprints(cases, np.array(["yes"], dtype=object)).tolist() == [8225785252655016658]


def test_copies_do_not_pass_for_evidence():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5))).add_prefix("c")
    safe, random = (
        ntc.search_grammar(
            "sigma-pi", pd.concat([noise] * 5), evaluations=300, splitting=how, jobs=1
        )
        for how in ("safe", "random")
    )
    assert 2 * safe.model.n_params < random.model.n_params
