import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table
from ntc.diagnostics import InputError


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def names(dataset):
    return [str(feature) for feature in dataset.signature.features]


def test_columns_that_are_no_inputs_are_named(frame):
    frame.insert(0, "id", range(120))
    frame.insert(1, "day", pd.date_range("2020-01-01", periods=120).strftime("%d/%m/%Y"))
    frame.insert(2, "same", 1.0)
    frame.loc[3, "y"] = frame.loc[4, "a"] = np.nan
    dataset = load(frame, drop="colour")
    assert names(dataset) == ["a", "b"]
    for words in ("`id` (names", "`day` (dates)", "rows: `same`", "1 case without", "1 gap in `a`"):
        assert words in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["true", "false", "TRUE", "true"], ("false", "true")),
        ([0.0, 1.0], (0, 1)),
        ([True, False], (False, True)),
        ([1, 2, 3], (1, 2, 3)),
        ([10, 20, 35], ()),
        ([0.5, 1.5], ()),
    ],
)
def test_classes_are_told_from_quantities(frame, values, labels):
    dataset = load(frame.assign(y=values * (120 // len(values))))
    assert repr(dataset.preparation.labels) == repr(labels)


def test_prediction_matches_columns_by_name(frame, tmp_path):
    dataset = load(frame)
    model = dataset.task.linear_model(dataset.fitted)
    shuffled = frame[["b", "colour", "a"]].rename(columns={"a": "A"}).assign(note="x")
    frame.to_csv(tmp_path / "bare.csv", index=False, header=False)
    for source in (shuffled, tmp_path / "bare.csv"):
        cases = load_cases(source, None, dataset.preparation)
        assert (cases.y is None) == (source is shuffled)
        table = prediction_table(dataset.task.columns(dataset.task.predict(model, cases), cases))
        assert list(table) == ["row", "prediction"]
        np.testing.assert_allclose(table.prediction, frame.y)
    with pytest.raises(InputError, match="lacks `a`, `b`"):
        load_cases(frame[["colour", "y"]], None, dataset.preparation)


def test_several_targets(frame):
    dataset = load(frame.assign(z=frame.a + 100), target="y,z")
    predicted = dataset.task.predict(dataset.task.linear_model(dataset.fitted), dataset.test)
    table = prediction_table(dataset.task.columns(predicted, dataset.test))
    np.testing.assert_allclose(table[["prediction_y", "prediction_z"]], dataset.test.y)
