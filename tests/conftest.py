from pathlib import Path

import numpy as np
import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """Real data that lies beside the checkout. Tests that need it skip without it."""
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def table_file(tmp_path_factory):
    """200 rows of y = a * b + sin(c) and a little noise."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 200))
    rows = np.column_stack([a, b, c, a * b + np.sin(c) + 0.05 * rng.normal(size=200)])
    path = tmp_path_factory.mktemp("data") / "table.csv"
    np.savetxt(path, rows, delimiter=",", header="a,b,c,y", comments="")
    return path
