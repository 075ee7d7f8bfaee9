import numpy as np
import pandas as pd
import pytest
from pandas.tseries.offsets import CustomBusinessDay, CustomBusinessHour

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def counting(**clock):
    frame = pd.DataFrame(clock)
    return frame.assign(v=np.arange(len(frame), dtype=float))


def goes_on(table, count, times):
    assert table.prediction[-3:].tolist() == pytest.approx([count, count + 1, count + 2])
    assert pd.to_datetime(table.iloc[-3:, 0]).tolist() == list(times)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize(
    ("start", "step"),
    [
        ("2019-01-01", "MS"),
        ("2019-01-31 18:00", "ME"),
        ("2019-01-01", "BME"),
        ("2019-01-01", "BMS"),
        ("2023-03-01", "D"),
        ("2023-03-01 09:30", "D"),
        ("2023-01-02", "W-MON"),
        ("2023-03-01 16:00", "B"),
        ("2023-03-01", CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu")),
        ("2023-03-01", CustomBusinessDay(weekmask="Tue Wed Thu Fri Sat Sun")),
        ("2023-03-01", CustomBusinessDay(weekmask="Mon Wed Fri")),
        ("2023-03-22 09:00", CustomBusinessHour(start="09:00", end="17:00")),
        ("2023-03-22 09:00", CustomBusinessHour(start=["09:00", "13:00"], end=["12:00", "15:00"])),
    ],
)
def test_the_local_calendar_goes_on(forecast, zone, start, step):
    local = pd.date_range(start, periods=43, freq=step)
    table, notes = forecast(counting(at=local[:40].tz_localize(zone).astype(str))[::-1])
    goes_on(table, 40, local[40:])
    assert "gap" not in notes


def test_trading_minutes_skip_nights_and_a_holiday_is_a_gap(forecast):
    times = pd.date_range("2023-01-02", "2023-01-24", freq="30min")
    times = times[times.indexer_between_time("09:30", "15:30")]
    times = times[times.day_of_week < 5]
    frame = counting(at=times[times < "2023-01-21"])
    table, notes = forecast(frame[frame["at"].dt.day != 16])
    assert table["at"].iloc[-3] == "2023-01-23 09:30:00"
    assert "13 dates had no row" in notes


HOURS = pd.date_range("2020-01-01", periods=63, freq="h")
PAST = HOURS[:60]


@pytest.mark.parametrize(
    "clock",
    [
        {"year": PAST.year, "month": PAST.month, "day": PAST.day, "hour": PAST.hour},
        {"Date": PAST.strftime("%Y-%m-%d"), "Stunde": PAST.hour},
        {"day": PAST.strftime("%d %b %Y"), "Uhrzeit": PAST.strftime("%H:%M")},
        {"Time": PAST.strftime("%H:%M"), "Date": PAST.strftime("%Y-%m-%d")},
        {"date": PAST.strftime("%Y%m%d%H").astype(int)},
        {"a": PAST.strftime("%Y-%m-%d %H:%M PST")},
        {"a": PAST.strftime("%Y-%m-%d %H:%M:%S Asia/Tokyo")},
    ],
)
def test_hours_in_any_spelling(forecast, clock):
    goes_on(forecast(counting(**clock).sample(frac=1, random_state=0))[0], 60, HOURS[60:])


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_unix_times(forecast, unit):
    table, _ = forecast(counting(a=PAST.as_unit(unit).asi8)[::-1])
    goes_on(table, 60, HOURS[60:].tz_localize("UTC"))


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("step", ["h", "15min"])
@pytest.mark.parametrize(
    ("start", "zone"),
    [("2022-10-29 22:00", "Europe/Paris"), ("2021-11-06 22:00", "America/Denver")],
)
def test_the_repeated_autumn_hour_is_read_in_the_files_order(forecast, start, zone, step, way):
    local = pd.date_range(start, periods=43, freq=step, tz=zone).tz_localize(None)
    goes_on(forecast(counting(date=local[:40])[::way])[0], 40, local[40:])


def test_an_hour_that_repeats_on_another_night_is_refused(forecast):
    with pytest.raises(InputError, match="an earlier row has this date"):
        forecast(counting(date=PAST.insert(2, PAST[2])))


@pytest.mark.parametrize("spelling", ["%d janvier %Y %Hh", "%a %b %d %H:%M:%S CEST %Y"])
def test_an_unreadable_clock_is_refused_unless_dropped(forecast, spelling):
    frame = counting(a=PAST.strftime(spelling))
    with pytest.raises(InputError, match=r"column `a`.*--drop"):
        forecast(frame)
    assert forecast(frame, drop="a")[0].prediction.iloc[-1] == pytest.approx(62)


@pytest.mark.parametrize(
    ("trained", "given", "steps"),
    [
        ("D", "W", "1 day, .* 1 week"),
        ("W", "D", "1 week, .* 1 day"),
        ("h", "15min", "1 hour, .* 15 minutes"),
        ("MS", "QS", "1 month, .* 3 months"),
        ("MS", "D", "1 month, .* 1 day"),
        ("B", "D", "Fri, .* 1 day:"),
        ("D", "2D", "1 day, .* 2 days"),
    ],
)
def test_another_step_is_refused(forecast, trained, given, steps):
    frames = [counting(date=pd.date_range("2020", periods=60, freq=f)) for f in (trained, given)]
    with pytest.raises(InputError, match=steps):
        forecast(*frames)


def test_later_data_follows_the_models_calendar(forecast):
    daily = counting(date=pd.date_range("2020-01-01", periods=90))
    gappy = daily.sample(frac=0.55, random_state=0)
    assert "counted as a gap" in forecast(daily, gappy)[1]
    working = counting(date=pd.bdate_range(end="2020-05-01", periods=60))
    assert forecast(working, working[-3:])[0].date.iloc[-3] == "2020-05-04"


def test_a_year_with_its_quarter_or_week(forecast):
    quarters, weeks = (pd.date_range("2020-06", periods=63, freq=step) for step in ("QS", "W-MON"))
    frame = counting(Year=quarters.year, Quarter=[f"Q{each}" for each in quarters.quarter])
    goes_on(forecast(frame[:60][::-1])[0], 60, quarters[60:])
    frame = counting(**weeks.isocalendar()[["year", "week"]].reset_index(drop=True))
    goes_on(forecast(frame[:60][::-1])[0], 60, weeks[60:])


def test_an_option_makes_date_like_numbers_an_input(forecast):
    frame = counting(a=PAST.as_unit("s").asi8)
    assert forecast(frame, inputs="a")[0].columns[0] == "row"


def test_a_stored_run_keeps_its_calendar(forecast):
    days = pd.bdate_range("2023-05-01", periods=25, tz="America/New_York")
    table, notes = forecast(counting(date=days.astype(str)), old_rules=1)
    assert table.date.iloc[-3] == "2023-06-03T04:00:00Z"
    assert "8 dates had no row" in notes


@pytest.mark.parametrize("label", ["Week {}", "FY20{:02}", "{0}/{0}", "19{:02}H1"])
def test_labels_that_count_up_keep_the_files_order(forecast, label):
    frame = counting(period=[label.format(at) for at in range(40, 80)])
    assert forecast(frame)[0].prediction[-3:].tolist() == pytest.approx([40, 41, 42])
    with pytest.raises(InputError, match="cannot read"):
        forecast(frame[::-1])


@pytest.mark.parametrize("start", ["2023-02-20 09:00", "2023-10-16 09:00"])
@pytest.mark.parametrize("minutes", [60, 30])
def test_trading_hours_in_utc_move_with_daylight_saving(forecast, start, minutes):
    times = pd.date_range(start, periods=3000, freq=f"{minutes}min", tz="America/New_York")
    times = times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 16)].tz_convert("UTC")
    count = 25 * 7 * 60 // minutes
    table, notes = forecast(counting(at=times[:count].astype(str)))
    goes_on(table, count, times[count : count + 3].tz_localize(None))
    assert "gap" not in notes


def test_a_stored_run_counts_rows_where_holidays_left_too_few_days(forecast):
    days = pd.bdate_range("2023-05-01", periods=50, tz="America/New_York").delete([7, 17, 27, 37])
    assert "each row counts" in forecast(counting(date=days.astype(str)), old_rules=1)[1]


@pytest.mark.parametrize("spell", [lambda days: days.date, lambda days: days.astype(str)])
def test_an_unnamed_index_of_dates_orders_the_rows(forecast, spell):
    days = pd.date_range("2023", periods=43)
    goes_on(forecast(pd.Series(np.arange(40.0), spell(days[:40]))[::-1])[0], 40, days[40:])


def test_a_row_on_a_closed_day_is_named(forecast):
    days = pd.bdate_range("2023-05-01", periods=40)
    later = counting(date=days.union(pd.DatetimeIndex(["2023-05-14"])))
    with pytest.raises(InputError, match="on closed days, such as 2023-05-14"):
        forecast(counting(date=days), later)


def test_an_unnamed_index_of_falling_years_is_not_forecast_backwards():
    newest_first = pd.Series(np.arange(60.0, 0, -1), range(2019, 1959, -1))
    with pytest.raises(InputError, match="falls from 2019 to 1960"):
        load_dataset(newest_first, DataOptions(lags=2))
    for mended in (newest_first.sort_index(), newest_first.reset_index(drop=True)[::-1]):
        assert load_dataset(mended, DataOptions(lags=2)).test.y[-1] == 60
