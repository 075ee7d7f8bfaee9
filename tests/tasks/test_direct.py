"""Direct forecasts and the grammar `forecast`, as a user meets them."""

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.prepare.source import load_source
from ntc.prepare.steps.history import History, fill_gaps

QUICK = {"evaluations": 20, "jobs": 1}


def dated(values, step="MS", **columns):
    dates = pd.date_range("2010-01-01", periods=len(values), freq=step)
    return pd.DataFrame({"date": dates, **columns, "sales": values})


def monthly(count, seed=0):
    """A season that grows with the trend, and 2% of noise."""
    months, noise = np.arange(count), np.random.default_rng(seed).normal(1, 0.02, count)
    return (100 + months) * (1 + 0.3 * np.sin(2 * np.pi * months / 12 + seed)) * noise


def architecture(start):
    return ntc.parse_grammar(f"start = {start}\ntrain forecast = direct\ntrain scale = standard")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("direct") / "run"
    ntc.search_grammar("forecast", dated(monthly(108)[:96]), folder, horizon=12, **QUICK)
    return ntc.open_run(folder)


def test_the_horizon_is_the_only_option_needed(run):
    ahead, actual = ntc.predict_data(run, dated(monthly(108)[:96])).table[-12:], monthly(108)[96:]
    assert ahead.date.tolist() == [f"2018-{month:02}-01" for month in range(1, 13)]
    assert np.abs(ahead.prediction / actual - 1).mean() < 0.035
    assert ((ahead.lower < actual) & (actual < ahead.upper)).sum() >= 10
    baselines = {name: scores["mase"] for name, scores in run.summary["baselines"].items()}
    assert run.summary["test"]["mase"] < 0.6 * baselines["seasonal-naive"]
    assert baselines["theta"] < 0.7 * baselines["seasonal-naive"]
    assert "MASE" in (run.path / "report.html").read_text()


def test_model_py_holds_it_all_and_follows_any_scale(run):
    model, values = load_source((run.path / "model.py").read_text()), monthly(108)[:96][::-1]
    assert "ntc." not in (run.path / "model.py").read_text().split('"""', 2)[2]
    small, large = model.predict([values, 1e6 * values])
    assert small == pytest.approx(run.model.predict([values])[0])
    assert large == pytest.approx(1e6 * small)
    short = np.r_[values[:30], np.full(66, np.nan)]
    assert model.predict([short, values])[0] == pytest.approx(model.predict([short])[0])


def test_exports_work_or_refuse_by_name(run):
    assert "*smoothed_forecast(0.9, 0.5)" in run.model.export("formula")
    assert "class History" in run.model.export("torch")
    for target in ("c", "onnx"):
        with pytest.raises(InputError, match="smoothed_forecast"):
            run.model.export(target)
    assert "ram" not in run.summary


def test_nothing_of_the_test_rows_reaches_training():
    options, values = DataOptions(horizon=6, summaries="steps_ahead(),season(1)"), monthly(80)
    first, second = (
        load_dataset(dated(own), options).prepare()
        for own in (values, np.r_[values[:60], 3 * values[60:]])
    )
    assert np.array_equal(first.targets, second.targets)
    assert np.array_equal(first.valid.x, second.valid.x)


def test_mase_is_over_the_seasonal_change_before_the_origin():
    values = monthly(60)
    table = dated(values, part=["train"] * 54 + ["test"] * 6)
    summary = ntc.train_architecture(architecture("0 * w"), table, horizon=6, split="part").summary
    error, unit = np.abs(values[54:] - values[42:48]), np.abs(values[12:54] - values[:42])
    assert summary["baselines"]["seasonal-naive"]["mase"] == pytest.approx(
        error.mean() / unit.mean()
    )


@pytest.mark.parametrize("count", [5, 9, 14])
def test_a_short_series_goes_on_along_its_trend(count):
    table = dated(10 + 2.0 * np.arange(count), "YS")
    found = ntc.predict_data(ntc.search_grammar("forecast", table, horizon=6, **QUICK), table).table
    assert found.prediction.iloc[-1] - table.sales.iloc[-1] == pytest.approx(12, abs=4)
    assert (found.lower < found.upper).all()


def test_series_of_any_size_share_a_model_and_keep_their_keys():
    keys = [(store, item) for store in ("north", "a, b") for item in ("tea", "jam")]
    table = pd.concat(
        dated(100.0**at * monthly(66, at), store=store, item=item)
        for at, (store, item) in enumerate(keys)
    )
    past = table[table.date < "2015"]
    run = ntc.search_grammar("forecast", past, horizon=6, group=["store", "item"], **QUICK)
    ahead = ntc.predict_data(run, past).table.query("date >= '2015'")
    assert list(ahead.columns[:3]) == ["store", "item", "date"]
    assert list(zip(ahead.store[::6], ahead.item[::6], strict=True)) == keys
    assert ahead.prediction.tolist() == pytest.approx(
        table.sales[table.date >= "2015"].tolist(), 0.12
    )


@pytest.mark.parametrize("words", [False, True])
def test_a_known_column_acts_on_its_own_step(words):
    chance = np.random.default_rng(0)
    offers = chance.random(203) < 0.2
    offers[-3:] = False, True, False
    sales = np.r_[(50 + 20 * offers + chance.normal(size=203))[:200], [np.nan] * 3]
    table = dated(sales, "YS", offer=np.where(offers, "on", "off") if words else 1.0 * offers)
    picked = 'x["offer=on", lag=0]' if words else 'x["offer", lag=0]'
    grammar = architecture(f"smoothed_forecast(0, 0) + w * {picked} + w")
    run = ntc.train_architecture(grammar, table, horizon=3, known="offer")
    assert ntc.predict_data(run, table).table.prediction[-3:].tolist() == pytest.approx(
        [50, 70, 50], 0.1
    )


def barely_searched(table, **options):
    return ntc.search_grammar("forecast", table, evaluations=2, jobs=1, target="sales", **options)


def test_a_price_and_a_promotion_are_followed_down_to_the_noise():
    price, noise, idle = np.random.default_rng(0).normal(size=(3, 160))
    offer = 1.0 * (np.random.default_rng(1).random(160) < 0.2)
    sales = 100 + 10 * np.sin(np.arange(160) * np.pi / 6) - 5 * price + 20 * offer + noise
    table = dated(sales, price=price, offer=offer, idle=idle)
    run = barely_searched(table, horizon=4, known="price,offer,idle")
    assert run.summary["test"]["rmse"] < 1.5
    assert run.model.importances["price + offer + idle"] > 0.3


def test_an_input_acts_through_its_past_and_never_its_future():
    visits, noise = np.random.default_rng(0).normal(size=(2, 202))
    later = dated(50 + 5 * visits[:-2] + noise[2:], "YS", visits=visits[2:])
    leading, unforeseen = (
        barely_searched(table, horizon=2, inputs="visits")
        for table in (later, later.assign(visits=visits[:-2]))
    )
    assert leading.summary["test"]["rmse"] < 1.4 < 4 < unforeseen.summary["test"]["rmse"]
    with pytest.raises(InputError, match="visits"):
        ntc.predict_data(leading, later.drop(columns="visits"))


@pytest.mark.parametrize("slopes", [(1.5, -0.8), (0.4, 0)])
def test_a_cycle_or_a_return_to_the_mean_is_forecast_nearly_as_by_its_own_law(slopes):
    values = np.random.default_rng(0).normal(size=(40, 176))
    for at in range(2, 176):
        values[:, at] += values[:, [at - 1, at - 2]] @ slopes
    best = values.copy()
    for at in range(170, 176):
        best[:, at] = best[:, [at - 1, at - 2]] @ slopes
    past = History(values[:, 20:170], [], 6)
    change = past.smoothed_forecast(0, 0)
    for order in (1, 12):
        change += past.autoregression_lead(order) * (past.autoregression(order) - change)
    blended, smoothed = map(past.with_seasons, (change, past.smoothed_forecast(0, 0)))
    ahead = values[:, 170:]
    assert np.std(blended - ahead) < 1.1 * np.std(best[:, 170:] - ahead) < np.std(smoothed - ahead)


def test_a_random_walk_is_left_to_smoothing():
    past = History(np.random.default_rng(0).normal(size=(40, 150)).cumsum(axis=1), [], 1)
    assert past.autoregression_lead(12).mean() < 0.05


@pytest.mark.parametrize("values", [[5.0] * 30, [0.0] * 24 + [20.0] * 6])
def test_a_series_that_was_constant_is_forecast_at_its_level(values):
    table = dated(values, "YS")
    found = ntc.predict_data(ntc.search_grammar("forecast", table, horizon=2, **QUICK), table).table
    assert found.prediction.iloc[-2] == pytest.approx(values[-1], rel=0.1)


def test_a_few_equal_values_have_no_narrow_interval(run):
    found = ntc.predict_data(run, dated([100.0] * 2)).table.iloc[-1]
    assert found.lower < 95 < 105 < found.upper


@pytest.mark.parametrize("options", [{"lags": 2}, {"summaries": "steps_ahead()"}])
def test_row_weights_count_in_training_and_in_scores(options):
    values, weights = monthly(60), np.r_[np.full(30, 1.0), np.full(29, 3.0), 0]
    table = dated(values, worth=weights)
    dataset = load_dataset(table, DataOptions(weights="worth", **options))
    row_weights = dataset.prepare().row_weights
    assert row_weights[-1] == pytest.approx(3 * row_weights[0])
    assert dataset.test.ids[-1] == "2014-11-01"  # The last row has no weight.
    dataset.test.row_weights[1:] = 1e-12
    scores = dataset.task.score(dataset.test, np.zeros((14, 1, 1)))
    assert scores["mae"] == pytest.approx(values[45])


def test_daily_values_have_a_weekly_and_a_yearly_season():
    days, noise = np.arange(1200), np.random.default_rng(0).normal(size=1200)
    weekly, yearly = 10.0 * (days % 7 == 2), 30 * np.sin(2 * np.pi * days / 365)
    values = 100 + weekly + yearly + noise
    periods = load_dataset(dated(values, "D"), DataOptions(horizon=1)).preparation.forecast.periods
    past = History(values[None, :1100], list(periods), 100)
    assert (past.unit * past.season(2))[0] == pytest.approx(yearly[1100:], abs=3)
    assert (past.unit * past.season(1))[0] == pytest.approx(weekly[1100:] - 10 / 7, abs=1.5)


def test_noise_gets_under_half_the_season_that_plain_means_find():
    past = History(np.random.default_rng(0).normal(size=(50, 96)), [12], 12)
    assert (past.unit * past.season(1)).std() < 0.5 * 8**-0.5


@pytest.mark.parametrize(
    ("table", "lags"),
    [
        (dated(monthly(100)), (1, 2, 3, 12, 13)),
        (dated(monthly(30)), (1,)),
        (pd.DataFrame({"y": np.tile([1, 5, 2, 9, 4], 30) + monthly(150) / 200}), (1, 2, 3, 5, 6)),
        (pd.DataFrame({"y": np.random.default_rng(0).normal(size=200)}), tuple(range(1, 13))),
    ],
)
def test_lags_follow_from_the_dates_or_the_values(table, lags):
    assert load_dataset(table, DataOptions(horizon=3)).preparation.forecast.lags == lags


def test_given_lags_add_to_a_direct_forecasts_own():
    table = dated(monthly(60))
    run = ntc.search_grammar("forecast", table, lags=[24], evaluations=3, jobs=1)
    assert run.model.preparation.forecast.lags == (*range(1, 13), 24)
    assert ntc.predict_data(run, table, lags=[24]).table.date.iloc[-1] == "2015-01-01"


def test_what_a_direct_forecast_cannot_do_is_named():
    table = dated(monthly(40), other=monthly(40, 1))
    with pytest.raises(InputError, match="one target"):
        ntc.search_grammar("forecast", table, target="other,sales")
    with pytest.raises(InputError, match="needs 5"):
        ntc.search_grammar("forecast", table[:4])
    with pytest.raises(ntc.GrammarError, match="train forecast = direct"):
        ntc.search_grammar(ntc.parse_grammar("start = w * season(1)"), table, lags=2)


def test_a_network_and_a_named_constant_forecast_directly_too():
    table, head = dated(monthly(60)), "train forecast = direct\nlet k = constant\n"
    for start in ("k * season(1)", "concat(k * season(1), median_drift) -> dense(1)"):
        grammar = ntc.parse_grammar(f"{head}start = {start}\ntrain updates = 100\ntrain lr = 0.1")
        scores = ntc.train_architecture(grammar, table, horizon=3).summary
        assert scores["test"]["mase"] < 0.5 * scores["baselines"]["persistence"]["mase"]


WEEK = np.array([0.8, 0.85, 0.9, 1, 1.25, 1.6, 0.6])


def test_a_gap_moves_with_the_season_and_reads_nothing_later():
    values = np.tile([-1.0, 5, 3], 4)[None] + np.arange(12) / 10
    gappy = values.copy()
    gappy[0, [0, 2, 9, 10]] = np.nan
    filled = fill_gaps(gappy, 3)[0]
    assert np.isnan(filled[0]) and filled[2] == values[0, 1]
    assert filled[[9, 10]] == pytest.approx([values[0, 9], values[0, 7]])  # the highest so far
    assert fill_gaps(gappy, 1)[0, 10] == values[0, 8]


@pytest.mark.parametrize("inputs", [None, "visits"])
def test_gaps_and_a_column_that_echoes_the_target_do_no_harm(inputs):
    rng = np.random.default_rng(0)
    sales = 50 * np.tile(WEEK, 60) * np.exp(np.arange(420) / 150) * rng.normal(1, 0.03, 420)
    table = dated(sales, "D", visits=sales * rng.normal(1, 0.1, 420))
    gappy = table[rng.random(420) > 0.1]
    clean, found = (
        ntc.search_grammar("forecast", data, horizon=7, inputs=given, **QUICK).summary["test"]
        for data, given in ((table, None), (gappy, inputs))
    )
    assert found["mae"] < 1.2 * clean["mae"]


def test_a_gap_longer_than_the_window_keeps_the_last_value():
    table = dated(np.r_[np.arange(700.0), np.full(130, np.nan), 5, 6], "D")
    dataset = load_dataset(table, DataOptions(horizon=1, summaries=""))
    assert not np.isnan(dataset.test.values).all(axis=1).any()
    assert np.isnan(dataset.test.values).any()


def test_a_shop_gets_no_forecast_for_the_day_that_it_is_closed():
    shops = pd.concat(dated(100 * np.tile(WEEK, 20), "D", shop=name) for name in "AB")
    shops = shops[(shops.shop == "A") | (shops.date.dt.day_name() != "Sunday")]
    run = ntc.search_grammar("forecast", shops, horizon=14, group="shop", **QUICK)
    found = ntc.predict_data(run, shops)
    days = pd.to_datetime(found.table.date).dt.day_name().groupby(found.table.shop).nunique()
    assert days.to_dict() == {"A": 7, "B": 6}
    ahead = found.table[found.table.shop == "B"].tail(12)
    assert ahead.step.tolist() == [step for step in range(1, 15) if step not in (3, 10)]
    assert any("gets no forecast: `B`" in note for note in found.notes)
