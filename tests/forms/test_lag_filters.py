"""The blocks of forecasts: summaries of a column's lags, and the phases of the calendar."""

import re
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest

from ntc.api.architectures import bind, check, load_architecture
from ntc.api.predictions import predict_data
from ntc.api.runs import resume_run, search_grammar, train_architecture
from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import GrammarError, InputError
from ntc.emit.evaluation import evaluate_tree
from ntc.prepare.source import load_source
from ntc.run.run import open_run
from ntc.space.match.matching import match_graph

NAMES = ["price[t-1..t-3]", "y[t-1..t-27]"]
PAST = pd.Series(np.random.default_rng(0).normal(size=27).cumsum())
TURN = 2 * np.pi


def value_of(block):
    graph = load_architecture(f"start = {block}", 30, 1, NAMES).graph
    assert graph.is_tree
    return evaluate_tree(graph, [], np.append([7, 8, 12], PAST[::-1])[None]).item()


def holt(values, alpha, beta):
    level, trend = values[0], 0.0
    for value in values[1:]:
        before, level = level, alpha * value + (1 - alpha) * (level + trend)
        trend = beta * (level - before) + (1 - beta) * trend
    return level, trend


def seasonal_index(values, period):
    centred = values.rolling(period, center=True).mean()
    if period % 2 == 0:
        centred = centred.rolling(2).mean().shift(-1)
    return (values - centred)[len(values) % period :: period].mean()


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ('moving_mean("y", 5)', PAST.rolling(5).mean().iloc[-1]),
        ("moving_mean(1, 1)", PAST.iloc[-1]),
        ("moving_mean(0, 3)", 9),
        ('smoothed_level("y", 0.2)', PAST.ewm(alpha=0.2, adjust=False).mean().iloc[-1]),
        ('smoothed_level("y", 1)', PAST.iloc[-1]),
        ('smoothed_level("y", 0.3, beta=0.1)', holt(PAST, 0.3, 0.1)[0]),
        ('smoothed_trend("y", 0.3, 0.1)', holt(PAST, 0.3, 0.1)[1]),
        *((f'seasonal_index("y", {n})', seasonal_index(PAST, n)) for n in (2, 4, 7, 12)),
    ],
)
def test_each_summary_is_what_pandas_or_the_recursion_gives(block, expected):
    assert value_of(block) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("block", "place", "words"),
    [
        ('moving_mean("y", 28)', 'moving_mean("y", 28)', "lags 1 to 28"),
        ('seasonal_index("y", 20)', 'seasonal_index("y", 20)', "lags 1 to 30"),
        ('moving_mean("yy", 2)', '"yy"', "no lags of a column `yy`"),
        ("moving_mean(2, 2)", "2", "no lags of a column `2`"),
        ('moving_mean("y", 2.5)', "2.5", "a whole number"),
        ('moving_mean("y", w)', "w", "number"),
        ('smoothed_level("y", 0.5 | 1.5)', "0.5 | 1.5", "at most 1"),
        ('smoothed_trend("y", 0.5)', 'smoothed_trend("y", 0.5)', "lacks `beta`"),
        ('seasonal_index("y", 1)', "1", "from 2"),
        ('phase("yaer")', '"yaer"', "no cycle `yaer`"),
        ("phase(12)", "12", "text"),
    ],
)
def test_misuse_is_located(block, place, words):
    with pytest.raises(GrammarError) as raised:
        check(f"start = w * {block}", 30, 1, NAMES)
    found = raised.value.diagnostics[0]
    assert found.span.text == place
    assert words in found.render()


CHOICES = """
start = sum((w * term){1..3})
term = moving_mean("y", 2..6) | smoothed_level("y", 0.1..0.9 by 0.2) | seasonal_index("y", 4 | 7)
     | smoothed_trend("y", 0.5, 0.1 | 0.2) | sin(phase("week" | "year")) | x[0..inputs - 1]
"""


def test_architectures_keep_the_names_and_read_back():
    space, rng = bind(CHOICES, 30, 1, NAMES), Random(0)
    assert (space.signature.input, space.signature.inputs) == ((32,), 30)
    names = [str(each) for each in space.signature.features]
    for _ in range(25):
        drawn = space.derive(rng)
        text = space.architecture(drawn.derivation)
        assert len(text) < 300
        graph = load_architecture(text, 32, 1, names).graph
        assert graph.canonical_hash == drawn.graph.canonical_hash
        assert match_graph(space, graph).graph.canonical_hash == graph.canonical_hash


def test_the_checker_assumes_the_lags_and_dates_that_are_asked_for():
    assert check(CHOICES).diagnostics == []


def phases(dates):
    day = (dates.hour + dates.minute / 60) / 24
    month = (dates.day - 1 + day) / dates.days_in_month
    shares = day, (dates.day_of_week + day) / 7, month, (dates.month - 1 + month) / 12
    return TURN * np.array(shares)


@pytest.mark.parametrize(
    ("step", "zone"), [("D", None), ("B", None), ("ME", None), ("h", "Europe/Berlin")]
)
def test_phases_follow_the_local_dates_over_gaps_and_past_the_end(step, zone):
    dates = pd.date_range("2020-03-27", periods=83, freq=step, tz=zone)
    frame = pd.DataFrame({"when": dates[:80], "y": np.arange(80.0), "flat": 1}).drop(20)
    options = DataOptions(
        target="y", inputs="flat", lags=2, horizon=3, cycles="day,week,month,year"
    )
    cases = load_cases(frame, None, load_dataset(frame, options).preparation)
    steps = np.arange(2, 81)[:, None] + np.arange(3)
    assert cases.x[:, 2:] == pytest.approx(np.hstack(list(phases(dates)[:, steps])))


@pytest.fixture(scope="module")
def sales():
    days = pd.date_range("2021-01-01", periods=510)
    rng = np.random.default_rng(0)
    pattern = np.array([0, 1, 2, 0, 4, 9, -8])[days.day_of_week]
    values = 100 + 0.1 * np.arange(510) + pattern + 10 * np.sin(phases(days)[3])
    return pd.DataFrame({"day": days, "sales": values + 0.2 * rng.normal(size=510)})


def test_every_block_rolls_forward_in_model_py(sales, tmp_path):
    architecture = """
    start = smoothed_level(0, 0.3, 0.1) + smoothed_trend(0, 0.3, 0.1) + seasonal_index(0, 7)
          + 0.1 * (x["sales", lag=1] - moving_mean(0, 7)) + w * sin(phase("week"))
    train scale = none
    """
    run = train_architecture(
        architecture, sales[:500], tmp_path / "run", lags=21, horizon=5, test=0
    )
    values, dates = list(sales.sales[479:500]), pd.DatetimeIndex(sales.day[500:505])
    for angle in phases(dates)[1]:
        past = pd.Series(values[-21:])
        own = sum(holt(past, 0.3, 0.1)) + seasonal_index(past, 7)
        own += 0.1 * (past[20] - past[-7:].mean())
        values.append(own + run.model.weights[0] * np.sin(angle))
    model = load_source((tmp_path / "run" / "model.py").read_text())
    assert "phases(dates)" in model.__doc__
    x = np.hstack([[values[20::-1]], model.phases([dates])])
    assert model.predict(x)[0] == pytest.approx(values[21:])
    table = predict_data(tmp_path / "run", sales[:500]).table
    assert table.prediction[-5:].tolist() == pytest.approx(values[21:])
    with pytest.raises(InputError, match="needs dates"):
        predict_data(run, sales[["sales"]])


def test_the_manuals_grammar_forecasts_and_exports(sales, tmp_path):
    page = (Path(__file__).resolve().parents[2] / "docs/reference/forecasting.md").read_text(
        "utf-8"
    )
    (grammar,) = re.findall(r"```ntc\n(# ntc search weekly.*?)```", page, re.DOTALL)
    sales.to_csv(data := tmp_path / "sales.csv", index=False)
    search_grammar(grammar, data, tmp_path / "run", lags=28, horizon=7, evaluations=30, jobs=1)
    resume_run(tmp_path / "run", evaluations=40, jobs=1)
    run = open_run(tmp_path / "run")
    assert run.summary["test"]["rmse"] < 0.7 * run.summary["baselines"]["seasonal-naive"]["rmse"]
    assert "seasonal_index_1 = " in run.model.source("numpy")
    for target in ("torch", "formula", "latex", "onnx"):
        assert run.model.export(target)  # each is run, and compared with the model


def test_phases_roll_beside_known_columns_in_several_series(sales):
    frame = pd.concat(
        [sales[:60].assign(shop="a"), sales[3:70].assign(shop="b")], ignore_index=True
    )
    frame["offer"] = np.random.default_rng(0).choice(["on", "off"], len(frame))
    wave = np.sin(phases(pd.DatetimeIndex(frame.day))[1])
    actual = frame["sales"] = 20 + 5 * wave + 3 * (frame.offer == "on")
    architecture = 'start = w * sin(phase("week")) + w * x["offer=on", lag=0] + w'
    run = train_architecture(architecture, frame, lags=2, horizon=3, known="offer", target="sales")
    future = [57, 58, 59, 124, 125, 126]
    table = predict_data(run, frame.assign(sales=actual.drop(future))).table
    ends = table.groupby("shop").tail(3)
    assert ends.prediction.tolist() == pytest.approx(actual[future].tolist(), abs=0.05)


def test_a_phase_needs_dates(sales):
    with pytest.raises(GrammarError, match="needs the date"):
        train_architecture('start = w * phase("week")', sales[["sales"]], lags=3)
