import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def names(dataset):
    return [str(feature) for feature in dataset.signature.features]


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
        preparation = load_dataset(visits, DataOptions(inputs=inputs)).preparation
        assert [column.name for column in preparation.inputs] == ["a, mg", "patient"]


def test_classes_are_stratified_and_groups_stay_together(frame):
    frame["y"] = np.where(np.arange(120) < 20, "ill", "well")
    frame["patient"] = np.arange(120) // 4
    for seed in range(5):
        assert (load(frame.drop(columns="patient"), seed, target="y").test.y == "ill").sum() == 5
        dataset = load(frame, seed, target="y", group="patient")
        parts = [set(part.groups) for part in (dataset.train, dataset.valid, dataset.test)]
        assert sum(map(len, parts)) == 30
        assert "ill" in dataset.test.y
        assert "patient" not in names(dataset)


def test_a_split_column_and_a_test_file(frame, tmp_path):
    marked = frame.assign(part=["train"] * 80 + ["Valid"] * 15 + ["test"] * 25)
    dataset = load(marked, split="part")
    assert (list(dataset.valid.ids), len(dataset.test)) == (list(range(80, 95)), 25)
    cases = load_cases(marked, DataOptions(split="part"), dataset.preparation)
    assert list(cases.ids) == list(range(95, 120))
    frame[100:].iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    dataset = load(frame[:100], test=tmp_path / "test.csv")
    np.testing.assert_equal(dataset.test.y, frame.y[100:].to_numpy())
    with pytest.raises(InputError, match="names the training data"):
        load(tmp_path / "test.csv", test=tmp_path / "test.csv")
    with pytest.raises(InputError, match=r"the group .* is in training too"):
        load(frame[:100], test=tmp_path / "test.csv", group="colour")
