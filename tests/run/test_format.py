"""The runs in format_1 were saved by the first release, and are never made again.

They lack only the files that ntc does not read: the sources and the report.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.report import run_page

STORED = Path(__file__).parent / "format_1"
DATA = {"forecast": "sunspots", "table": pd.read_csv(STORED / "wards.csv"), "network": "pulses"}


@pytest.mark.parametrize("name", DATA)
def test_a_stored_run_predicts_what_it_did(name):
    run = ntc.open_run(STORED / name)
    test = load_dataset(DATA[name], DataOptions.from_json(run.record["data"]["options"])).test
    model, stored = run.model, run.test_cases.predicted
    predicted = (model.predict_proba if model.preparation.labels else model.predict)(test.x)
    np.testing.assert_allclose(predicted.reshape(stored.shape), stored, rtol=1e-4, atol=1e-6)
    assert [each.n_params for each in run.models] == [e["params"] for e in run.summary["front"]]
    assert run.record["data"]["digest"][:12] in run_page(run)


@pytest.mark.parametrize("name", DATA)
def test_a_stored_run_resumes(name, tmp_path):
    before = ntc.open_run(STORED / name)
    copy = shutil.copytree(STORED / name, tmp_path / name)
    total = before.summary["evaluations"] + 1
    after = ntc.resume_run(copy, DATA[name], evaluations=total)
    assert after.summary["evaluations"] == total
    assert after.generations[: len(before.generations)] == before.generations
