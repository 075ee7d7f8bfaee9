import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


@pytest.mark.parametrize("after", [{}, {"note": ""}, {"z": 0.5}, {"note": ["up", "down"] * 200}])
def test_a_column_of_labels_is_found_whatever_follows_it(after, tmp_path):
    columns = {"trial": np.repeat(range(20), 20), "x": np.sin(np.arange(400))}
    columns["activity"] = np.repeat(["sit", "walk"] * 10, 20)
    pd.DataFrame(columns | after).to_csv(path := tmp_path / "long.csv", index=False)
    assert load_dataset(path, DataOptions(record="trial")).preparation.labels == ("sit", "walk")


def recordings(**columns):
    """Twenty of them. Each of `columns` has two values, which they take in turns."""
    frame = pd.DataFrame({"trial": np.repeat(range(20), 20), "x": np.sin(np.arange(400))})
    return frame.assign(**{name: np.repeat(own * 10, 20) for name, own in columns.items()})


@pytest.mark.parametrize(
    ("name", "values"), [("diagnosis", ["ill", "well"]), ("label", [0, 1]), ("ill", [0, 1])]
)
def test_a_last_column_of_words_is_not_taken_where_another_could_be_the_label(name, values):
    frame = recordings(**{name: values}, sex=["f", "m"])
    with pytest.raises(InputError, match=f"`{name}`.*`sex` could be the label.*--target"):
        load_dataset(frame, DataOptions(record="trial"))
    dataset = load_dataset(frame, DataOptions(record="trial", target=name))
    assert dataset.preparation.labels == tuple(values)


def test_the_only_possible_label_is_taken_and_named():
    frame = recordings(device_id=["a", "b"], diagnosis=["ill", "well"])
    dataset = load_dataset(frame, DataOptions(record="trial"))
    assert dataset.preparation.labels == ("ill", "well")
    assert sum("The target is `diagnosis`" in note for note in dataset.notes) == 1


def test_an_identifier_is_no_label():
    with pytest.raises(InputError, match="the recordings have no labels"):
        load_dataset(recordings(device_id=["a", "b"]), DataOptions(record="trial"))
