import io
import pickle
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import dataset_from_arrays, load_dataset
from ntc.data.options import DataOptions, SeriesOptions
from ntc.data.prediction_table import write_csv
from ntc.diagnostics import InputError
from ntc.ops.settings import SETTINGS
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of


def load(source, seed=0, **options):
    return load_dataset(source, DataOptions(**options), seed)


def names(dataset):
    return [str(feature) for feature in dataset.signature.features]


def test_options_are_stored_as_typed(tmp_path):
    options = DataOptions(target=0, inputs=["a", 2], rows=(0, 9), test=tmp_path, horizon="3")
    typed = {"target": "0", "inputs": "a,2", "rows": "0:9", "test": str(tmp_path), "horizon": 3}
    assert options.to_json() == typed
    assert DataOptions.from_json(typed) == options
    with pytest.raises(InputError, match="did you mean `lags`"):
        DataOptions.from_json({"lag": 3})


def test_workers_and_the_cli_need_no_pandas():
    code = "import sys, ntc.data.options, ntc.prepare.prepared; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_table_is_split_and_encoded(frame):
    dataset = load(frame)
    assert (len(dataset.train), len(dataset.valid), len(dataset.test)) == (72, 18, 30)
    assert sorted([*dataset.train.ids, *dataset.valid.ids, *dataset.test.ids]) == list(range(120))
    assert names(dataset) == ["a", "colour=blue", "colour=green", "colour=red", "b"]
    np.testing.assert_allclose(
        dataset.task.linear_model(dataset.fitted).predict(dataset.test.x), dataset.test.y
    )


@pytest.mark.parametrize("scale", SETTINGS["scale"].words)
def test_test_rows_do_not_reach_the_preparation(frame, scale):
    frame.loc[::7, "a"] = np.nan
    dataset = load(frame)
    frame.loc[dataset.test.ids, ["a", "b", "y"]] *= 100
    frame.loc[dataset.test.ids, "colour"] = "mauve"
    changed = load(frame)
    assert changed.digest != dataset.digest
    assert pickle.dumps(changed.prepare(scale).train) == pickle.dumps(dataset.prepare(scale).train)
    assert changed.prepare(scale).preparation == dataset.prepare(scale).preparation


def test_scalings(frame):
    dataset = load(frame, drop="colour")

    def both(scale):
        prepared = dataset.prepare(scale)
        assert prepared.train.x.dtype == prepared.train.y.dtype == np.float32
        return np.vstack([np.hstack([p.x, p.y]) for p in (prepared.train, prepared.valid)])

    assert both("standard").mean(axis=0) == pytest.approx(0, abs=1e-6)
    assert both("standard").std(axis=0) == pytest.approx(1)
    assert both("unit").min(axis=0) == pytest.approx(0.1)
    assert both("unit").max(axis=0) == pytest.approx(0.9)
    assert (both("magnitude") ** 2).mean(axis=0) == pytest.approx(1)
    assert both("none")[:72, :2] == pytest.approx(dataset.train.x)


def test_the_preparation_survives_json(frame):
    for options in ({}, {"lags": 3, "horizon": 4, "inputs": "a", "known": "colour"}):
        preparation = load(frame, **options).prepare().preparation
        assert (
            msgspec.json.decode(msgspec.json.encode(preparation), type=Preparation) == preparation
        )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "color"}, "did you mean `colour`"),
        ({}, {"inputs": "a,y", "target": "y"}, "names the target"),
        ({}, {"rows": "0:6"}, "too few rows"),
        ({}, {"rows": "500:600"}, "selects none of the 120"),
        ({}, {"test": 1.5}, "share from 0"),
        ({}, {"floor": "none"}, "give --horizon or --lags"),
        ({}, {"channels": 0}, "is for signals"),
        ({"y": 4.5}, {"target": "y"}, "is constant"),
        ({"y": "ill"}, {"target": "y"}, "one class only"),
        ({"y": np.nan}, {}, "no values"),
        ({"y": ["0", "1"] * 59 + ["0", "oops"]}, {}, "row 119, column `y`: `oops`"),
        ({"y": [f"w{n}" for n in range(120)]}, {}, "too many for classes"),
        ({"a": 1, "b": 2, "colour": "red"}, {}, "every input is constant"),
        ({"g": 1}, {"group": "g"}, "too few groups"),
        ({"s": ["train", "test"] * 60}, {"split": "s", "group": "colour"}, "more than one side"),
        ({"s": "tset"}, {"split": "s"}, "not `tset`"),
    ],
)
def test_faults_are_named_before_any_search(frame, change, options, message):
    with pytest.raises(InputError, match=message):
        load(frame.assign(**change), **options)


@pytest.mark.parametrize("shape", [(30, 4), (30, 2, 16), (30, 1, 5, 6)])
def test_arrays_keep_their_shape_and_labels(shape):
    x = np.random.default_rng(0).normal(size=shape)
    x[:, 0] = 7.0
    dataset = dataset_from_arrays(x, [5, 9] * 15, classification=True, seed=0)
    prepared = dataset.prepare("case")
    assert (prepared.train.x.shape, len(dataset.test)) == ((24, *shape[1:]), 0)
    assert not prepared.train.x[:, 0].any()
    model = task_of(prepared.preparation).model(lambda x: np.tile([0.0, 1.0], (len(x), 1)))
    assert model.predict(x).tolist() == [9] * 30


def test_csv_keeps_text_as_text():
    frame = pd.DataFrame({"=id": ["=1+1", "@a", "-1", " +cmd", "ok"], "p": [-1.5, 2, 3, 4, 5]})
    write_csv(frame, stream := io.StringIO())
    assert stream.getvalue() == "'=id,p\n'=1+1,-1.5\n'@a,2.0\n-1,3.0\n' +cmd,4.0\nok,5.0\n"


def test_shipped_sets():
    assert load("sunspots", lags=9).test.ids[-1] == 2008
    assert load("pulses").signature.input == (2, 128)
    assert load("cars").signature.input == (9,)
    assert str(load("co2", lags=2).test.ids[-1]).startswith("2001-12")
    with pytest.raises(InputError, match="did you mean `sunspots`"):
        load("sunspot")


def test_all_real_files_load(shared_data):
    for path in (shared_data / "regression").iterdir():
        assert not load(path).preparation.labels
    for path in [*(shared_data / "forecasting").iterdir(), *shared_data.glob("santa-fe-b/*")]:
        assert load(path, lags=3).signature.input == (3,)
    for path in shared_data.glob("ucr/*_TRAIN.*"):
        dataset = load(path, test=str(path).replace("_TRAIN", "_TEST"))
        assert len(dataset.signature.input) == 2
        assert set(dataset.test.y) == set(dataset.preparation.labels)


def test_a_stage_gets_its_own_options_only():
    options = DataOptions(target="y", lags=3, rows="0:9", sheet="a")
    assert options.only(SeriesOptions) == SeriesOptions(rows="0:9", lags="3")
