"""Refits, committees and the choice over a horizon."""

import pickle

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.emit import load_source
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Column, Preparation
from ntc.run.comparison import compare_runs
from ntc.run.runner import Interrupted
from ntc.run.selection.committee import committee
from ntc.run.selection.horizons import horizon_scores
from ntc.train.evaluator import Evaluator

AUTOREGRESSION = "start = w * x[0] + w"


def search(data, output=None, grammar="sigma-pi", **options):
    return ntc.search_grammar(
        grammar, data, output, **{"evaluations": 200, "population": 20} | options
    )


@pytest.fixture(scope="module")
def series():
    """Its level rises in the last quarter, which is the test."""
    noise = np.random.default_rng(0).normal(size=400)
    return pd.Series(noise + 3 * (np.arange(400) >= 300), name="load")


def test_forecasts_past_the_end_use_weights_fitted_on_all_rows(series, tmp_path):
    ntc.train_architecture(AUTOREGRESSION, series, tmp_path / "run", lags=1)
    run, last = ntc.open_run(tmp_path / "run"), [[series.iloc[-1]]]
    table, _, notes = ntc.predict_data(run, series)
    for name, rows, model in (("model", 300, run.model), ("model_refitted", 400, run.refitted)):
        line = np.polyfit(series[: rows - 1], series[1:rows], 1)
        alone = load_source((run.path / f"{name}.py").read_text()).predict(last)
        assert alone == model.predict(last) == pytest.approx(np.polyval(line, last[0]), abs=0.05)
    assert table.prediction.iloc[-1] == run.refitted.predict(last)
    np.testing.assert_allclose(table.prediction[:-1], run.model.predict(series.to_frame()[:-1]))
    assert "from row 400 on, use weights refitted on all rows" in " ".join(notes)
    assert pickle.loads(pickle.dumps(run.model)).refitted.weights == run.refitted.weights


def test_test_rows_reach_the_refit_and_nothing_else(series):
    changed = series.where(series.index < 300, -series)
    runs = [search(each, lags=2, horizon=3, committee=2) for each in (series, changed)]
    assert runs[0].model.source() == runs[1].model.source()
    assert runs[0].summary["front"] == runs[1].summary["front"]
    assert runs[0].refitted.weights != runs[1].refitted.weights


def test_a_refit_repeats_and_never_outlives_its_model(series, tmp_path):
    def press(progress):
        if progress.counts.evaluations > 120:
            raise KeyboardInterrupt

    options, parts = {"lags": 2, "horizon": 3, "committee": 3}, tmp_path / "parts"
    search(series, tmp_path / "whole", **options)
    search(series, parts, evaluations=67, **options)
    with pytest.raises(Interrupted):
        ntc.resume_run(parts, series, evaluations=200, on_progress=press)
    assert not (parts / "model_refitted.py").exists()
    with pytest.raises(ntc.InputError, match="finish the run"):
        ntc.open_run(parts).refitted.source()
    ntc.resume_run(parts, series)
    for name in ("model.py", "model_refitted.py", "weights.npz"):
        assert (parts / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_without_test_rows_the_model_is_the_refit(series, table_file):
    run = ntc.train_architecture(AUTOREGRESSION, series, lags=1, test=0)
    assert run.refitted is run.model
    with pytest.raises(ntc.InputError, match="only a forecast"):
        ntc.train_architecture(AUTOREGRESSION, table_file).refitted.source()


def test_without_memory_for_the_final_training_the_searched_weights_stay(series, monkeypatch):
    def run_out(*_):
        raise MemoryError

    monkeypatch.setattr(Evaluator, "finish", run_out)
    leaders = []
    run = search(series, lags=2, on_progress=lambda progress: leaders.append(progress.best))
    assert list(run.model.weights) == list(leaders[-1].weights)
    assert sum("ran out of memory" in note for note in run.summary["notes"]) == 2
    with pytest.raises(ntc.InputError, match="refit ran out of memory"):
        run.refitted.source()


def test_a_refit_that_errs_too_much_is_dropped_and_said_to_be(series, monkeypatch):
    monkeypatch.setattr("ntc.run.selection.selection.is_sound_refit", lambda *_: False)
    run = ntc.train_architecture(AUTOREGRESSION, series, lags=1)
    assert any("erred more than the intervals allow" in note for note in run.summary["notes"])
    with pytest.raises(ntc.InputError, match="erred too much"):
        run.refitted.source()


def test_a_trend_is_left_to_the_linear_model():
    steps = np.arange(240)
    noise = np.random.default_rng(0).normal(size=240)
    rising = pd.Series(0.5 * steps + 5 * np.sin(steps * np.pi / 6) + noise)
    summary = search(rising, lags=[1, 2, 12, 13], horizon=12, evaluations=1500).summary
    assert summary["test"]["rmse"] < 1.02 * summary["baselines"]["linear"]["rmse"]


@pytest.mark.parametrize(("count", "params"), [("2 | 20", 21), ("2", 3)])
def test_the_linear_model_competes_only_where_the_grammar_has_it(count, params):
    random = np.random.default_rng(0)
    values = np.tile(random.normal(size=21), 15)  # any 20 in a row then give the next
    grammar = f"start = sum((w * x[0..19]){{{count}}}, w)"
    assert search(pd.Series(values), None, grammar, lags=20, horizon=2).model.n_params == params


def test_a_steady_lead_over_the_horizon_wins():
    values = [0.3]
    for _ in range(300):
        values.append(3.7 * values[-1] * (1 - values[-1]))
    summary = search(pd.Series(values), lags=1, horizon=4, evaluations=1500).summary
    assert summary["test"]["rmse"] < 0.1 * summary["baselines"]["linear"]["rmse"]


def test_a_lead_in_one_stretch_does_not_win():
    class Off:
        def __init__(self, *errors):
            self.predict = lambda x: x + np.repeat(errors, 10)[:, None]

    values = np.arange(60.0).reshape(30, 2)
    cases = Cases(values, values, np.arange(30))
    models = Off(1, 1, 1), Off(0.1, 1.1, 1.1), Off(0.9, 0.9, 0.9)
    incumbent, lucky, steady = horizon_scores(models, [cases], 2)
    assert steady < incumbent < lucky


@pytest.mark.parametrize(
    ("targets", "texts"),
    [
        (1, ["start = w * x[0] + w", "start = concat(u)\nu = w * x[1] -> tanh", "start = seq(2)"]),
        (
            2,
            [
                "start = concat(u, u)\nu = w * x[0] + w",
                "start = w * x[1] + w -> both\nboth = concat(w * x, sin(x) * w)",
                "start = w * x[1] * x[0]",
            ],
        ),
    ],
)
def test_a_committee_is_the_mean_of_its_trees(targets, texts):
    random = np.random.default_rng(0)
    preparation = Preparation((Column("a"), Column("b")), ("p", "q")[:targets])
    members = []
    for text in texts:
        tree = ntc.load_architecture(text, 2, targets)
        members.append(
            ntc.Model(tree.text, random.normal(size=tree.n_params).tolist(), preparation)
        )
    x, joined = random.normal(size=(9, 2)), committee(members)
    np.testing.assert_allclose(joined.predict(x), np.mean([m.predict(x) for m in members], axis=0))
    assert joined.graph.is_tree


def test_a_committee_is_stored_and_exported_as_one_model(table_file, tmp_path):
    alone = search(table_file)
    search(table_file, tmp_path / "run", committee=4)
    run = ntc.open_run(tmp_path / "run")
    assert run.pick(1).source("formula") == alone.model.source("formula")
    assert run.summary["params"] == len(run.model.weights) > 2 * alone.model.n_params
    assert "mean of the 4 best" in run.summary["notes"][-1]
    for target in ("numpy", "torch", "formula", "latex"):
        assert run.model.export(target)  # each is checked against the model
    again = ntc.load_architecture(run.path / "architecture.ntc", 3, 1)
    assert again.n_params == run.summary["params"]


@pytest.mark.parametrize(
    ("grammar", "size", "message"),
    [
        ("start = dense(2..4) -> dense(outputs)", 2, "has networks"),
        (AUTOREGRESSION, 2, "no choices"),
        ("sigma-pi", 1, "from 2 to 32"),
    ],
)
def test_a_committee_is_refused_where_it_cannot_be(table_file, grammar, size, message):
    with pytest.raises(ntc.InputError, match=message):
        search(table_file, grammar=grammar, committee=size)


def test_a_search_from_a_run_ends_no_worse_than_its_architecture_trained_alone(tmp_path):
    x = np.random.default_rng(0).uniform(-2, 2, 200)
    table = pd.DataFrame({"x": x, "y": np.sin(3 * x)})
    wave = "start = w * sin(w * x[0])"
    alone = ntc.train_architecture(wave, table, tmp_path / "alone")
    for seed in range(4):
        run = ntc.search_grammar(
            f"{wave} | w * x[0]", table, start=alone.path, evaluations=2, seed=seed
        )
        assert run.summary["test"]["nmse"] < 1e-3


def test_the_summary_says_why_a_table_with_dates_is_not_grown(table_file):
    table = pd.read_csv(table_file)
    table.insert(0, "date", pd.date_range("2020-01-01", periods=len(table)))
    notes = ntc.search_grammar("sigma-pi", table, evaluations=20).summary["notes"]
    assert any("`grow` needs" in note for note in notes)


def test_a_comparison_claims_only_the_options_that_all_runs_have(table_file, tmp_path):
    search(table_file, tmp_path / "named", target="y")
    search(table_file, tmp_path / "plain")
    assert compare_runs([tmp_path]).shared["data"] == "table.csv"
