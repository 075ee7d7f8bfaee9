import io
import pickle
import subprocess
import sys

import msgspec
import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import dataset_from_arrays, load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table, write_csv
from ntc.diagnostics import InputError
from ntc.ops.settings import SETTINGS
from ntc.prepare.preparation import Preparation
from ntc.tasks.lookup import task_of


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    a, b = random.normal(5, 2, (2, 120))
    colour = random.choice(["red", "blue", "green"], 120)
    return pd.DataFrame({"a": a, "colour": colour, "b": b, "y": 2 * a - b + 3 * (colour == "red")})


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


def test_columns_that_are_no_inputs_are_named(frame):
    frame.insert(0, "id", range(120))
    frame.insert(1, "day", pd.date_range("2020-01-01", periods=120).strftime("%d/%m/%Y"))
    frame.insert(2, "same", 1.0)
    frame.loc[3, "y"] = frame.loc[4, "a"] = np.nan
    dataset = load(frame, drop="colour")
    assert names(dataset) == ["a", "b"]
    for words in ("`id` (names", "`day` (dates)", "rows: `same`", "1 case without", "1 gap in `a`"):
        assert words in " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["true", "false", "TRUE", "true"], ("false", "true")),
        ([0.0, 1.0], (0, 1)),
        ([True, False], (False, True)),
        ([1, 2, 3], (1, 2, 3)),
        ([10, 20, 35], ()),
        ([0.5, 1.5], ()),
    ],
)
def test_classes_are_told_from_quantities(frame, values, labels):
    dataset = load(frame.assign(y=values * (120 // len(values))))
    assert repr(dataset.preparation.labels) == repr(labels)


def test_classes_are_stratified_and_groups_stay_together(frame):
    frame["y"] = np.where(np.arange(120) < 20, "ill", "well")
    frame["patient"] = np.arange(120) // 4
    for seed in range(5):
        assert (load(frame, seed, target="y").test.y == "ill").sum() == 5
        dataset = load(frame, seed, target="y", group="patient")
        parts = [set(part.groups) for part in (dataset.train, dataset.valid, dataset.test)]
        assert sum(map(len, parts)) == 30
        assert "ill" in dataset.test.y
        assert "patient" not in names(dataset)


def test_a_split_column_and_a_test_file(frame, tmp_path):
    marked = frame.assign(part=["train"] * 80 + ["Valid"] * 15 + ["test"] * 25)
    dataset = load(marked, split="part")
    assert (list(dataset.valid.ids), len(dataset.test)) == (list(range(80, 95)), 25)
    cases = load_cases(marked, DataOptions(split="part"), dataset.preparation)
    assert list(cases.ids) == list(range(95, 120))
    frame[100:].iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    dataset = load(frame[:100], test=tmp_path / "test.csv")
    np.testing.assert_equal(dataset.test.y, frame.y[100:].to_numpy())
    with pytest.raises(InputError, match="names the training data"):
        load(tmp_path / "test.csv", test=tmp_path / "test.csv")
    with pytest.raises(InputError, match=r"the group .* is in training too"):
        load(frame[:100], test=tmp_path / "test.csv", group="colour")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "color"}, "did you mean `colour`"),
        ({}, {"inputs": "a,y", "target": "y"}, "names the target"),
        ({}, {"rows": "0:6"}, "too few rows"),
        ({}, {"rows": "500:600"}, "selects none of the 120"),
        ({}, {"test": 1.5}, "share from 0"),
        ({}, {"horizon": 3}, "give --lags"),
        ({}, {"channels": 0}, "is for signals"),
        ({"y": 4.5}, {}, "is constant"),
        ({"y": "ill"}, {}, "one class only"),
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


def test_prediction_matches_columns_by_name(frame, tmp_path):
    dataset = load(frame)
    model = dataset.task.linear_model(dataset.fitted)
    shuffled = frame[["b", "colour", "a"]].rename(columns={"a": "A"}).assign(note="x")
    frame.to_csv(tmp_path / "bare.csv", index=False, header=False)
    for source in (shuffled, tmp_path / "bare.csv"):
        cases = load_cases(source, None, dataset.preparation)
        assert (cases.y is None) == (source is shuffled)
        table = prediction_table(dataset.task.columns(dataset.task.predict(model, cases), cases))
        assert list(table) == ["row", "prediction"]
        np.testing.assert_allclose(table.prediction, frame.y)
    with pytest.raises(InputError, match="lacks `a`, `b`"):
        load_cases(frame[["colour", "y"]], None, dataset.preparation)


def test_several_targets(frame):
    dataset = load(frame.assign(z=frame.a + 100), target="y,z")
    predicted = dataset.task.predict(dataset.task.linear_model(dataset.fitted), dataset.test)
    table = prediction_table(dataset.task.columns(predicted, dataset.test))
    np.testing.assert_allclose(table[["prediction_y", "prediction_z"]], dataset.test.y)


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


@pytest.mark.parametrize(
    ("name", "step", "is_date"),
    [
        *((name, "D", True) for name in ("Day", "OrderDate", "date of sale", "created_at")),
        ("billed", "MS", True),
        *((name, "D", False) for name in ("price", "time", "updates")),
    ],
)
def test_day_numbers_are_dates_where_that_is_sure(frame, name, step, is_date):
    days = (pd.date_range("2010-01-01", periods=120, freq=step) - pd.Timestamp("1899-12-30")).days
    frame.insert(0, name, days)
    assert (name not in names(load(frame))) == is_date
    if is_date:
        assert load(frame, lags=1).train.ids[0] == ("2010-01-02" if step == "D" else "2010-02-01")


def test_parquet_keeps_index_levels_durations_and_bytes(frame, tmp_path):
    saved = frame.assign(
        b=pd.to_timedelta(frame.b, unit="s"),
        colour=frame.colour.str.encode("utf-8"),
        tags=[[at] for at in range(120)],
    )
    saved.set_index(["a", "colour"]).to_parquet(tmp_path / "table.parquet")
    read, plain = load(tmp_path / "table.parquet", target="y"), load(frame)
    assert names(read) == names(plain)
    np.testing.assert_allclose(read.train.values, plain.train.values, atol=1e-8)


def test_numpy_files_are_not_misread(tmp_path):
    path, x, y = tmp_path / "arrays.npz", np.arange(60.0).reshape(20, 3), np.arange(20) % 2
    np.savez(path, x=x[:, None].astype(">f4"), label=y.astype(">i4"))
    assert load(path).preparation.labels == (0, 1)
    for arrays, message in (({"x": x, "sick": y}, "`sick`"), ({"x": x * 1j, "y": y}, "complex")):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=message):
            load(path)
