import pandas as pd
import pytest

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions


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
    assert (name not in names(load(frame))) == is_date
    if is_date:
        assert load(frame, lags=1).train.ids[0] == ("2010-01-02" if step == "D" else "2010-02-01")
