import numpy as np
import pytest

from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def test_numpy_files_are_not_misread(tmp_path):
    path, x, y = tmp_path / "arrays.npz", np.arange(60.0).reshape(20, 3), np.arange(20) % 2
    np.savez(path, x=x[:, None].astype(">f4"), label=y.astype(">i4"))
    assert load(path).preparation.labels == (0, 1)
    for arrays, message in (({"x": x, "sick": y}, "`sick`"), ({"x": x * 1j, "y": y}, "complex")):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=message):
            load(path)
