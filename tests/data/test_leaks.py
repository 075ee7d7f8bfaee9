import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


@pytest.fixture
def visits():
    a, y = np.random.default_rng(0).normal(size=(2, 80))
    days = pd.date_range("2020-01-01", periods=80)
    return pd.DataFrame({"day": days, "patient": np.arange(80) // 4, "a, mg": a, "y": y})


def test_groups_are_split_in_time_order_with_a_date(visits):
    dataset = load_dataset(visits[::-1], DataOptions(date="day", group="patient"))
    assert list(dataset.test.ids) == list(visits.day[60:].astype(str))
    assert max(dataset.train.ids) < min(dataset.valid.ids)
    assert not any("overlap" in note for note in dataset.notes)


def test_groups_that_overlap_in_time_are_noted(visits):
    mixed = visits.assign(patient=np.arange(80) % 20)
    dataset = load_dataset(mixed, DataOptions(date="day", group="patient"))
    assert set(dataset.test.groups) == {"15", "16", "17", "18", "19"}
    assert any("overlap them in time" in note for note in dataset.notes)


def test_a_test_file_of_training_rows_is_refused_and_a_few_are_counted(visits, tmp_path):
    visits.to_csv(tmp_path / "all.csv", index=False)
    visits[:60].to_csv(tmp_path / "train.csv", index=False)
    visits[58:].to_csv(tmp_path / "late.csv", index=False)
    with pytest.raises(InputError, match="60 of the 80 test cases are training cases"):
        load_dataset(tmp_path / "train.csv", DataOptions(test=tmp_path / "all.csv"))
    notes = load_dataset(tmp_path / "train.csv", DataOptions(test=tmp_path / "late.csv")).notes
    assert "The test data repeats 2 cases of the training data." in notes


def test_a_list_names_a_column_with_a_comma(visits):
    for inputs in (["a, mg", "patient"], '"a, mg", patient'):
        form = load_dataset(visits, DataOptions(inputs=inputs)).preparation
        assert [column.name for column in form.inputs] == ["a, mg", "patient"]
