import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table
from ntc.diagnostics import InputError
from ntc.tasks.lookup import task_of


def load(source, **options):
    return load_dataset(source, DataOptions(**options))


def counting(dates):
    return pd.DataFrame({"date": dates, "v": np.arange(len(dates), dtype=float)})


def predictions(dataset, source):
    cases = load_cases(source, None, dataset.preparation)
    return prediction_table(
        dataset.task.columns(
            dataset.task.predict(dataset.task.linear_model(dataset.fitted), cases), cases
        )
    )


@pytest.fixture
def plant():
    """y follows its own past, an earlier u and today's offer exactly."""
    random = np.random.default_rng(0)
    u, offer, y = np.sin(np.arange(200) / 3), random.choice(["on", "off"], 200), np.zeros(200)
    for t in range(2, 200):
        y[t] = 0.5 * y[t - 1] + u[t - 2] + 2 * (offer[t] == "on")
    return pd.DataFrame({"u": u, "offer": offer, "k": random.normal(size=200), "y": y})


def test_lags_are_newest_first_and_the_split_is_in_time():
    frame = pd.DataFrame({"v": np.arange(2000.0), "other": np.arange(2000.0) % 7})
    dataset = load(frame, target=0, lags=3, rows="0:1000", test=0.5)
    assert dataset.test.y.tolist() == list(range(500, 1000))
    assert dataset.test.x[0].tolist() == [499, 498, 497]
    assert dataset.train.y.max() < dataset.valid.y.min() <= dataset.valid.y.max() == 499
    assert "`other`" in dataset.notes[0]
    assert load(frame, target=0, lags=[12]).train.x[0].tolist() == [0]


@pytest.mark.parametrize(
    ("frequency", "spelling", "following", "season"),
    [
        ("MS", "%Y-%m", "2001-01-01", 12),
        ("MS", "%b-%y", "2001-01-01", 12),
        ("MS", "%d/%m/%Y", "2001-01-01", 12),
        ("MS", "%m/%d/%Y", "2001-01-01", 12),
        ("MS", "%Y%m", "2001-01-01", 12),
        ("ME", "%B %d, %Y", "2001-01-31", 12),
        ("QS", "%d.%m.%Y", "2001-01-01", 4),
        ("YS", "%d.%m.%y", "2001-01-01", None),
        ("W-SUN", "%Y%m%d", "2001-01-07", 52),
        ("D", "%a, %d %b %Y", "2001-01-01", 7),
        ("B", "%m/%d/%y", "2001-01-01", 5),
        ("h", "%d/%m/%Y %I:%M %p", "2000-12-31 01:00:00", 24),
        ("h", "%Y-%m-%dT%H:%M:%S+01:00", "2000-12-31T00:00:00Z", 24),
    ],
)
def test_dates_order_a_series_and_go_on(frequency, spelling, following, season):
    dates = pd.date_range(end="2000-12-31", periods=58 if frequency == "YS" else 96, freq=frequency)
    frame = counting(dates.strftime(spelling))[::-1]
    dataset = load(frame, lags=2)
    assert predictions(dataset, frame).iloc[-1].tolist() == [following, pytest.approx(len(dates))]
    seasonal = dataset.test.naive.get("seasonal-naive")
    assert (None if seasonal is None else (dataset.test.y - seasonal)[0]) == season


def test_dates_in_parts_and_in_an_index():
    dates = pd.date_range("1990-01-01", periods=48, freq="MS")
    parts = pd.DataFrame({"Year": dates.year, "Month": dates.strftime("%b"), "v": range(48)})
    serial = counting((dates - pd.Timestamp("1899-12-30")).days)
    for source in (parts[::-1], serial, pd.Series(range(48), dates.to_period("M"))):
        assert predictions(load(source, lags=2), source).iloc[-1, 0] == "1994-01-01"


def test_unclear_dates_are_refused():
    frame = counting(
        [f"{day:02}/02/2024 {hour}:00" for day in (1, 2, 3) for hour in (8, 9, 10, 11, 12)]
    )
    with pytest.raises(InputError, match="day or the month first"):
        load(frame, lags=1)
    assert load(frame, lags=1, date_format="%d/%m/%Y %H:%M").test.ids[-1].startswith("2024-02-03")
    with pytest.raises(InputError, match="an earlier row has this date"):
        load(counting(["2020-01-01"] * 30), lags=1)


def test_gaps_look_back_only_and_are_never_targets():
    frame = counting(pd.date_range("2020-01-01", periods=60))
    frame.loc[50, "v"] = np.nan
    dataset = load(frame.drop(index=55), lags=2)
    rows = dict(zip(dataset.test.y, dataset.test.x.tolist(), strict=True))
    assert set(rows) == set(range(45, 60)) - {50, 55}
    assert (rows[51], rows[56]) == ([49, 49], [54, 54])


def test_rolling_forward_is_exact_for_a_linear_plant(plant):
    dataset = load(plant, lags=2, horizon=6, inputs="u", known="offer,k")
    assert dataset.test.x.shape[1] == 3 * 2 + 2 * 6
    forecasts = dataset.task.linear_model(dataset.fitted).predict(dataset.test.x)
    np.testing.assert_allclose(forecasts[:-5], dataset.test.y[:-5], atol=1e-8)
    both = load(plant, target="y,u", lags=2, horizon=3, known="offer")
    np.testing.assert_allclose(
        both.task.linear_model(both.fitted).predict(both.test.x)[:-2], both.test.y[:-2]
    )


def test_a_forecast_uses_nothing_after_its_origin_but_known_columns(plant):
    plant.loc[168:169, ["u", "y"]] = np.nan
    options = {"lags": 3, "horizon": 5, "inputs": "u", "known": "offer"}

    def forecast(frame):
        dataset = load(frame, **options)
        return (
            dataset.task.linear_model(dataset.fitted)
            .predict(dataset.test.x[dataset.test.ids == 170])
            .tolist()
        )

    changed = plant.copy()
    changed.loc[170:, ["u", "y"]] = 99.0
    assert forecast(changed) == forecast(plant)
    changed.loc[172, "offer"] = "on" if plant.offer[172] == "off" else "off"
    assert forecast(changed)[0][:2] == forecast(plant)[0][:2]
    assert abs(forecast(changed)[0][2] - forecast(plant)[0][2]) > 1


def test_no_training_case_holds_a_test_target():
    dataset = load(counting(range(100)), lags=2, horizon=10)
    assert np.nanmax(dataset.valid.y) == 74
    everything = dataset.with_test_rows(dataset.prepare("none").preparation)
    assert [*everything.train.y[:, 0], *everything.valid.y[:, 0]] == list(range(2, 100))


def test_known_rows_carry_a_forecast_past_the_end(plant):
    dataset = load(plant, lags=2, horizon=4, inputs="u", known="offer")
    future = plant.copy()
    future.loc[197:, ["u", "y"]] = np.nan
    last = predictions(dataset, future).tail(4)
    assert last.step.tolist() == [1, 1, 2, 3]
    np.testing.assert_allclose(last.prediction, plant.y[196:])


def test_a_trend_leaves_its_range_and_nothing_blows_up():
    frame = counting(range(100))
    dataset = load(frame, lags=2, horizon=20)
    assert predictions(dataset, frame).prediction.iloc[-1] == pytest.approx(119)
    wild = task_of(dataset.prepare().preparation).model(lambda x: (x[:, :1] + 5) ** 8)
    assert wild.predict([[50.0, 49.0]])[0].tolist() == [50 + 2 * step for step in range(1, 21)]


def test_a_dated_test_file_continues_the_series(tmp_path):
    frame = counting(pd.date_range("2020-01-01", periods=60))
    frame[50:].to_csv(tmp_path / "later.csv", index=False)
    dataset = load(frame[:50], lags=12, test=tmp_path / "later.csv")
    assert dataset.test.y.tolist() == list(range(50, 60))
    with pytest.raises(InputError, match="before the training data ends"):
        load(frame, lags=12, test=tmp_path / "later.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 0}, "--lags takes"),
        ({"lags": 10**9}, "--lags takes"),
        ({"lags": 190}, "too few rows"),
        ({"lags": 2, "horizon": 60}, "fewer than --horizon"),
        ({"lags": 2, "inputs": "offer"}, "only with --known"),
        ({"lags": 2, "target": "y", "known": "y"}, "two roles"),
    ],
)
def test_faults_are_named(plant, options, message):
    with pytest.raises(InputError, match=message):
        load(plant, **options)
