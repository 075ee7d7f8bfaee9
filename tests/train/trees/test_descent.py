import numpy as np
import pandas as pd
import pytest

import ntc


def test_a_bias_beside_every_category_stays_small():
    """Vast weights that cancel in training would not for a gap or an unseen word."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(3, size=300)
    table = pd.DataFrame({"kind": np.array(list("abc"))[kinds], "y": kinds + rng.normal(size=300)})
    text = "start = w * x[0] + w * x[1] + w * x[2] + w\ntrain shrinkage = 0"
    model = ntc.train_architecture(text, table, None, test=0).model
    assert np.abs(model.weights).max() < 3
    means = table.groupby("kind").y.mean()
    assert model.predict(means.index.to_frame()) == pytest.approx(means.to_numpy(), abs=1e-9)
