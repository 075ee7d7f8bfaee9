"""Runs PySR for `beside_pysr.py`, in PySR's own environment. Each line of input is a problem."""

import json
import os
import time

import numpy as np
import sympy
from pysr import PySRRegressor

ANSWER = "ANSWER "
EXACT = 1e-11  # of the variance: PySR computes in float32
CLEAN_ROWS = 1000
WAVES = ("sin", "cos", "tanh", "arcsin")
ARCSIN = "arcsin(x::T) where {T} = abs(x) <= 1 ? asin(x) : T(NaN)"


def search(x, y, seconds, seed, is_clean, turbo):
    """As PySR's notes on tuning advise: few rows or batches, no deep nesting, room to grow."""
    x, y = (x[:CLEAN_ROWS], y[:CLEAN_ROWS]) if is_clean else (x, y)
    model = PySRRegressor(
        binary_operators=["+", "-", "*", "/", "^"],
        unary_operators=["sin", "cos", "tanh", ARCSIN, "exp", "log", "sqrt", "square"],
        extra_sympy_mappings={"arcsin": sympy.asin},
        constraints={"^": (-1, 1)},
        nested_constraints={
            **{
                wave: dict.fromkeys(("sin", "cos", "tanh"), int(wave == "arcsin")) for wave in WAVES
            },
            "exp": {"exp": 0, "log": 0},
            "log": {"exp": 0, "log": 0},
        },
        maxsize=35,
        niterations=10**6,
        timeout_in_seconds=seconds,
        early_stop_condition=EXACT * float(y.var()),
        batching=len(y) > CLEAN_ROWS,
        weight_optimize=0.001,
        turbo=turbo,
        procs=0,
        multithreading=False,
        deterministic=True,
        random_state=seed,
        progress=False,
        verbosity=0,
        temp_equation_file=True,
        update=False,
    )
    began = time.perf_counter()
    model.fit(x, y)
    return {
        "searched": time.perf_counter() - began,
        "front": [str(each) for each in model.equations_.sympy_format],
        "best": str(model.sympy()),
    }


if __name__ == "__main__":
    compiled = set()
    tasks = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # PySR watches standard input for a key
    for line in tasks:
        task = json.loads(line)
        x, y = np.array(task.pop("x")), np.array(task.pop("y"))
        if task["is_clean"] not in compiled:  # Julia compiles during the first search of a kind
            search(x, y, **task | {"seconds": 1})
            search(x, y, **task | {"seconds": 3})
            compiled.add(task["is_clean"])
        print(ANSWER + json.dumps(search(x, y, **task)), flush=True)
