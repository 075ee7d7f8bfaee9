import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ntc.emit.python.helpers import imports_for
from ntc.prepare.preparation import Column, Forecast, Preparation, Signal
from ntc.prepare.steps.scaling import Scaling
from ntc.tasks.lookup import task_of

HOSTILE = "a\"'''\n\\{x}"
TABLE = Preparation(
    (Column("size", fill=4.0), Column(HOSTILE, categories=("3", HOSTILE))),
    ("y",),
    input_scaling=Scaling((2.0, 0.0, 0.0), (2.0, 1.0, 1.0)),
    target_scaling=Scaling((10.0,), (3.0,)),
)
LAGS = Preparation((Column("v", fill=-1.0),), ("v",), forecast=Forecast((1, 2, 3)))
ROLLING = Preparation(
    (Column("v"), Column("u"), Column("k")),
    ("v",),
    forecast=Forecast((1, 40), 2, ("k",), None, ((0.0, 1.0),), ((1e3, 1e3),) * 2, (1.0, 1.0)),
)
SIGNAL = Preparation((Column("II", unit="mV"),), ("y",), ("no", HOSTILE), Signal((4,), 250.0))
IMAGE = replace(SIGNAL, signal=Signal((2, 3)), per_case=True)


def total(x):
    return x.sum(axis=1, keepdims=True)


def test_a_table_is_encoded_filled_and_scaled():
    model = task_of(TABLE).model(total)
    x = [[6, HOSTILE], [None, 3.0], [2, "unseen"]]
    assert model.prepare(x).tolist() == [[2, 0, 1], [1, 1, 0], [0, 0, 0]]
    assert model.predict(x).tolist() == [19, 16, 10]


def test_gaps_among_lags_take_the_older_value():
    x = np.array([[np.nan, 2, 1], [3, 2, np.nan], [np.nan] * 3])
    assert LAGS.source().load().prepare(x).tolist() == [[2, 2, 1], [3, 2, 2], [-1, -1, -1]]
    assert np.isnan(x).sum() == 5


def test_classifiers_return_their_own_labels():
    model = task_of(SIGNAL).model(lambda x: 1000 * x[:, 0, :2])
    x = [[[0, 1, 0, 0]], [[1, 0, 0, 0]]]
    assert model.predict(x).tolist() == [HOSTILE, "no"]
    assert model.predict_proba(x).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("preparation", [TABLE, LAGS, ROLLING, SIGNAL, IMAGE])
def test_a_wrong_shape_is_refused(preparation):
    for shape in ((3,), (2, 7), (2, 1, 5)):
        with pytest.raises(ValueError, match="expected shape"):
            task_of(preparation).model(total).predict(np.ones(shape))


def test_only_the_needed_steps_appear_and_they_pass_ruff(tmp_path):
    plain = task_of(Preparation((Column("a"),), ("y",))).source().text()
    assert not any(word in plain for word in ("CATEGORIES", "carry", "SCALE", "LABELS"))
    uneven = replace(SIGNAL, signal=Signal((4,), any_length=True))
    for at, preparation in enumerate([TABLE, LAGS, ROLLING, SIGNAL, IMAGE, uneven]):
        text = "def forward(x):\n    return x\n\n\n" + task_of(preparation).source().text()
        (tmp_path / f"m{at}.py").write_text(f"{imports_for(text)}\n\n\n{text}")
    rules = ["--isolated", "--no-cache", "--line-length=100", "--select=E,F,W,B,UP,SIM,C4"]
    command = [sys.executable, "-m", "ruff", "check", *rules, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_the_description_states_order_units_and_rate():
    assert "0 to 39: v[t-1], v[t-2], ..., v[t-40]" in task_of(ROLLING).describe()
    assert "120 to 121: k[t], k[t+1]" in task_of(ROLLING).describe()
    assert all(
        words in task_of(SIGNAL).describe() for words in ("(cases, 1, 4)", "250 Hz", "II (mV)")
    )


def test_a_data_frame_goes_by_name():
    frame = pd.DataFrame({"other": [0], HOSTILE: ["3"], "size": [6.0]})
    assert TABLE.source().load().prepare(frame).tolist() == [[2.0, 1.0, 0.0]]
