import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.series.spikes import wild_values

STEPS = np.arange(200)
NOISE = np.random.default_rng(0).normal(size=200)
WEEKLY = 100 + 10 * np.sin(STEPS * 2 * np.pi / 7) + 0.3 * NOISE


def daily(values):
    return pd.DataFrame({"date": pd.date_range("2022", periods=len(values)), "y": values})


@pytest.mark.parametrize("row", [0, 60, 170, 197, 199])
@pytest.mark.parametrize("value", [-9999, 999, 1200, 1e9, -500])
def test_one_wild_value_ruins_nothing(forecast, row, value):
    clean, _ = forecast(daily(WEEKLY), lags=7, horizon=7)
    table, notes = forecast(daily(np.where(row == STEPS, value, WEEKLY)), lags=7, horizon=7)
    assert f"row {row}, column `y` ({value:.10g})" in notes
    assert table.date[-7:].tolist() == clean.date[-7:].tolist()
    columns = ["prediction", "lower", "upper"]
    np.testing.assert_allclose(table[columns][-7:], clean[columns][-7:], atol=1)


def test_a_short_file_is_judged_by_the_training_range(forecast):
    later = daily([*WEEKLY[:2], 5000])
    assert forecast(daily(WEEKLY), later)[0].prediction.max() < 120
    assert "outlier" not in forecast(daily(WEEKLY), later, spikes="keep")[1]


@pytest.mark.parametrize(
    "values",
    [
        WEEKLY * np.where(STEPS == 90, 3, 1),
        WEEKLY * np.where(STEPS % 60 == 30, 12, 1),
        WEEKLY * np.where(STEPS == 90, 0, 1),
        WEEKLY * np.where(STEPS >= 197, 100, 1),
        np.where(STEPS % 17 == 0, 1 + STEPS % 3, 0) + 30.0 * (STEPS == 50),
        np.where(STEPS == 50, 40.0, 0),
        1.2**STEPS,
        800.0 + STEPS,
        np.exp(1.5 * NOISE),
    ],
)
def test_real_spikes_shifts_and_trends_stay(values):
    assert not len(wild_values(values))


def test_placeholders_are_found_in_trends_and_in_runs():
    values = 100.0 * STEPS
    values[[20, 21, 22, 90, 150]] = -9999
    assert wild_values(values).tolist() == [20, 21, 22, 90, 150]


FALLING = 2 + 5.0 * STEPS[59::-1] + NOISE[:60]


def test_the_floor_holds_for_what_was_never_negative(forecast):
    table, _ = forecast(daily(FALLING))
    assert table.prediction.iloc[-1] == table.lower.min() == 0
    assert forecast(daily(FALLING), floor="none")[0].prediction.iloc[-1] < -10
    assert forecast(daily(FALLING - 20))[0].prediction.iloc[-1] < -30


@pytest.mark.parametrize("horizon", [1, 3])
def test_every_form_of_the_model_has_the_floor(horizon):
    frame = daily(FALLING).assign(u=NOISE[100:160] - 5)
    grammar = ntc.parse_grammar("start = sum(w * x[0], w * x[1], w)")
    run = ntc.search_grammar(
        grammar, frame, target="y", inputs="u", lags=1, horizon=horizon, evaluations=1, jobs=1
    )
    for model in (run.model, run.refitted):
        assert model.predict([[1.0, -5.0]]).max() == 0 == model.predict([[1.0, -5.0]]).min()
        assert model.predict([[-1.0, -5.0]]).max() < 0
    assert "max(" in run.model.source("formula")
    if horizon == 1:
        session = pytest.importorskip("onnxruntime").InferenceSession(run.model.export("onnx"))
        dtype = np.float64 if "double" in session.get_inputs()[0].type else np.float32
        [[floored], [lifted]] = session.run(None, {"x": np.array([[1, -5], [-1, -5]], dtype)})[0]
        assert lifted < floored == 0


def test_a_spike_that_recurs_in_the_test_is_scored(forecast):
    notes = forecast(daily(WEEKLY * np.where(STEPS % 120 == 60, 9, 1)))[1]
    assert "row 60" in notes
    assert "row 180" not in notes


def test_the_setting_that_keeps_outliers_holds_for_a_series_too():
    frame, start = daily(np.where(STEPS == 60, 5000, WEEKLY)), "start = w * x[0]\n"
    for word in ("skip", "keep"):
        run = ntc.train_architecture(f"{start}train outliers = {word}", frame, lags=2)
        notes = [*run.summary["notes"], *ntc.predict_data(run, frame).notes]
        assert ("gross outlier" in " ".join(notes)) == (word == "skip")
    with pytest.raises(ntc.InputError, match="for a table, give --set outliers=keep"):
        ntc.train_architecture(start, frame.assign(a=NOISE), spikes="keep")
