"""Find the missing part of a law, with a grammar that fixes the known part."""

import numpy as np
import pandas as pd

import ntc

GRAMMAR = """
start  = w * x["mass"] * factor
factor = x["speed"] | x["height"] | factor * factor | w * factor + w * factor
require depth(factor) <= 3
train scale = none
"""

rng = np.random.default_rng(0)
x = pd.DataFrame(rng.uniform(1, 5, (300, 3)), columns=["mass", "speed", "height"])
energy = (x.mass * (0.5 * x.speed**2 + 9.81 * x.height)).rename("energy")

model = ntc.GrammarRegressor(GRAMMAR, max_evaluations=1000).fit(x, energy)
print(model.source("formula"))
