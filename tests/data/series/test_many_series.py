import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def panel(names=("a", "b", "c"), lengths=(40, 60, 50)):
    return pd.concat(
        pd.DataFrame(
            {"shop": name, "day": pd.date_range("2020", periods=n), "v": 1000.0 * at + np.arange(n)}
        )
        for at, (name, n) in enumerate(zip(names, lengths, strict=True))
    ).reset_index(drop=True)


@pytest.mark.parametrize("names", [("a", "b", "c"), (7, 3, 12)])
@pytest.mark.parametrize("options", [{}, {"group": "shop"}])
def test_each_series_goes_on_from_its_own_end(forecast, names, options):
    table, notes = forecast(panel(names).sample(frac=1, random_state=0), **options)
    ends = table[table.step == 3].set_index("shop").loc[list(map(str, names))]
    assert ends.prediction.tolist() == pytest.approx([42, 1062, 2052])
    assert ends.day.tolist() == ["2020-02-12", "2020-03-03", "2020-02-22"]
    assert "3 series" in notes
    assert "unused" not in notes


def test_lags_and_splits_stay_within_a_series():
    dataset = load_dataset(panel(), DataOptions(lags=2))
    parts = dataset.train, dataset.valid, dataset.test
    assert all((part.y[:, None] - part.x == [1, 2]).all() for part in parts)
    for name, tested in zip("abc", (10, 15, 12), strict=True):
        train, valid, test = (part.y[part.series == name] for part in parts)
        assert train.max() < valid.min() <= valid.max() < test.min()
        assert len(test) == tested


@pytest.mark.parametrize("clock", [[], ["year"]])
def test_series_without_dates(forecast, clock):
    frame = panel().assign(year=lambda own: 1900 + own.day.dt.day_of_year)[["shop", *clock, "v"]]
    table, _ = forecast(frame[::-1]) if clock else forecast(frame, group="shop")
    assert sorted(table[table.step == 3].prediction) == pytest.approx([42, 1062, 2052])


def test_a_test_file_continues_each_series(tmp_path):
    frame = panel()
    later = frame.day > "2020-02-01"
    frame[later].to_csv(tmp_path / "later.csv", index=False)
    dataset = load_dataset(frame[~later], DataOptions(lags=2, test=tmp_path / "later.csv"))
    assert dataset.test.y.tolist() == frame.v[later].tolist()


def test_a_small_series_is_not_drowned_by_a_large_one(forecast):
    random = np.random.default_rng(0)
    frame = panel("ab", (400, 400))
    frame["v"] = np.repeat([10, 1e5], 400) * (1 + 0.05 * random.normal(size=800))
    table, _ = forecast(frame)
    ends = table[table.step == 3]
    assert ends.prediction.tolist() == pytest.approx([10, 1e5], rel=0.1)
    assert (ends.upper - ends.prediction).tolist() == pytest.approx([1, 1e4], rel=0.3)


def test_what_is_unclear_is_said(forecast):
    assert "Left out 1 series with too few values: `c`" in forecast(panel(lengths=(40, 40, 3)))[1]
    frame = panel()
    with pytest.raises(InputError, match="trained on one series"):
        forecast(frame[:40], frame)
    with pytest.raises(InputError, match="an earlier row has this date"):
        forecast(pd.concat([frame[:40], frame[5:6]]).assign(shop=np.arange(41) % 9))
    frame.loc[:39, "day"] = pd.date_range("2020", periods=40, freq="W")
    with pytest.raises(InputError, match=r"`b` has a time step of 1 day, .* `a` has one of 1 week"):
        forecast(frame, group="shop")


def test_a_day_that_one_series_has_is_open_for_all(forecast):
    frame = panel()
    frame = frame[(frame.shop != "b") | (frame.day.dt.day_of_week < 6)]
    assert "`day` is 1 day." in forecast(frame)[1]


@pytest.mark.parametrize("options", [{}, {"test": "0"}, {"test": "later.csv"}])
def test_series_that_end_together_are_cut_at_the_same_dates(options, tmp_path, monkeypatch):
    frame = panel("abcd", (200, 200, 200, 120))
    frame = frame[(frame.shop != "b") | (frame.day >= "2020-03-20")]
    later = (frame.day >= "2020-07-01") & (options.get("test") == "later.csv")
    monkeypatch.chdir(tmp_path)
    frame[later].to_csv("later.csv", index=False)
    dataset = load_dataset(frame[~later], DataOptions(lags=2, **options))
    train, valid, test = dataset.train.ids, dataset.valid.ids, dataset.test.ids
    assert max(train) < min(valid) <= max(valid) < min(test, default="2021")
    assert len(valid) / (len(train) + len(valid)) == pytest.approx(0.2, abs=0.01)
    share = later.mean() if options else 0.25
    assert len(test) / len(frame) == pytest.approx(share, abs=0.005)
