import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions


@pytest.mark.parametrize("after", [{}, {"note": ""}, {"z": 0.5}, {"note": ["up", "down"] * 200}])
def test_a_column_of_labels_is_found_whatever_follows_it(after, tmp_path):
    columns = {"trial": np.repeat(range(20), 20), "x": np.sin(np.arange(400))}
    columns["activity"] = np.repeat(["sit", "walk"] * 10, 20)
    pd.DataFrame(columns | after).to_csv(path := tmp_path / "long.csv", index=False)
    assert load_dataset(path, DataOptions(record="trial")).preparation.labels == ("sit", "walk")
