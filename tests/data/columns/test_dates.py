import numpy as np
import pandas as pd
import pytest

from ntc.data.columns.dates import holds_dates, read_clock
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.data.readers.table import table_from_frame


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def names(dataset):
    return [str(feature) for feature in dataset.signature.features]


@pytest.mark.parametrize(
    ("name", "step", "is_date"),
    [
        *((name, "D", True) for name in ("Day", "OrderDate", "date of sale", "created_at")),
        ("billed", "MS", True),
        *((name, "D", False) for name in ("price", "time", "updates")),
    ],
)
def test_day_numbers_are_dates_where_that_is_sure(frame, name, step, is_date):
    days = (pd.date_range("2010-01-01", periods=120, freq=step) - pd.Timestamp("1899-12-30")).days
    frame.insert(0, name, days)
    assert (name not in names(load(frame, splitting="random"))) == is_date
    if is_date:
        assert load(frame, lags=1).train.ids[0] == ("2010-01-02" if step == "D" else "2010-02-01")


DAYS = pd.date_range("2023-03-01", periods=120)
SECONDS = DAYS.as_unit("s").asi8
AMOUNTS = np.random.default_rng(0).uniform(1, 2, 120)


@pytest.mark.parametrize(
    ("name", "values", "is_date"),
    [
        ("sales_to_date", AMOUNTS, False),
        ("sales_to_date", (AMOUNTS * 20_000).round(), False),
        ("paid by date", (AMOUNTS * 20_000).round(2), False),
        ("timestamp", AMOUNTS, False),
        ("revenue", (AMOUNTS * 1e9).round(), False),
        ("a", SECONDS, True),
        ("a", SECONDS * 1000, True),
        ("created", DAYS.strftime("%Y-%m-%d %H:%M CET"), True),
        ("ts", (AMOUNTS * 1e9).round(), True),
        ("a", DAYS.strftime("%Y%m%d").astype(int), True),
    ],
)
def test_values_tell_dates_from_quantities(name, values, is_date):
    assert holds_dates(table_from_frame(pd.DataFrame({name: values})), name) == is_date


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M%z", "%d %b %Y %I:%M %p %Z", "%FT%T %Z"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "Europe/London"])
def test_zones_keep_the_hours_apart_as_clocks_go_back(spelling, zone):
    times = pd.date_range("2022-10-29", "2022-11-08", freq="h", tz=zone)
    table = table_from_frame(pd.DataFrame({"a": times.strftime(spelling)}))
    assert set(np.diff(read_clock(table, "a", None).as_unit("s").asi8)) == {3600}
