import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    a, b = random.normal(5, 2, (2, 120))
    colour = random.choice(["red", "blue", "green"], 120)
    return pd.DataFrame({"a": a, "colour": colour, "b": b, "y": 2 * a - b + 3 * (colour == "red")})
