"""Runs an aeon classifier for benchmarks/signals.py: `python rocket.py NAME FILE.npz`.

aeon needs an older numba and pandas than ntc does, so this runs in an environment of its own. It
reads x, y and test from the file, and writes the test cases' scores and the seconds over it.
"""

import sys
from time import perf_counter

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketClassifier

name, path = sys.argv[1:]
x, y, test = map(dict(np.load(path)).get, ("x", "y", "test"))
make = {"MiniRocket": MiniRocketClassifier, "MultiRocket": MultiRocketClassifier}[name]
few = np.unique(y, return_index=True)[1]
make(random_state=0).fit(x[few], y[few])  # compiles its kernels, off the clock
began = perf_counter()
scores = make(random_state=0).fit(x, y).pipeline_.decision_function(test)
np.savez(path, scores=scores, seconds=perf_counter() - began)
