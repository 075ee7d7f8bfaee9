"""The runs in format_1 were saved by the first release, and are never made again.

They lack only the files that ntc does not read: the sources and the report.
"""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.ops import OPERATORS
from ntc.report.pages import run_page
from ntc.run.comparison import compare_runs
from ntc.run.migrations import upgrading
from ntc.run.store.archive import Archive

STORED = Path(__file__).parent / "format_1"
DATA = {"forecast": "sunspots", "table": pd.read_csv(STORED / "wards.csv"), "network": "pulses"}


@pytest.mark.parametrize("name", DATA)
def test_a_stored_run_predicts_what_it_did(name):
    run = ntc.open_run(STORED / name)
    test = load_dataset(DATA[name], DataOptions.from_json(run.record.data.options)).test
    model, stored = run.model, run.test_cases.predicted
    predicted = (model.predict_proba if model.preparation.labels else model.predict)(test.x)
    np.testing.assert_allclose(predicted.reshape(stored.shape), stored, rtol=1e-4, atol=1e-6)
    assert [each.n_params for each in run.models] == [e["params"] for e in run.summary["front"]]
    assert run.record.data.digest[:12] in run_page(run)


@pytest.mark.parametrize("name", DATA)
def test_a_stored_run_resumes(name, tmp_path):
    before = ntc.open_run(STORED / name)
    folder = shutil.copytree(STORED / name, tmp_path / name)
    total = before.summary["evaluations"] + 1
    after = ntc.resume_run(folder, DATA[name], evaluations=total)
    assert after.summary["evaluations"] == total
    assert after.generations[: len(before.generations)] == before.generations
    assert json.dumps(ntc.open_run(folder).summary) == json.dumps(after.summary)


def test_stored_runs_compare():
    nmse = ntc.open_run(STORED / "forecast").summary["test"]["nmse"]
    forecast, _, _ = compare_runs([STORED]).groups
    assert forecast.measures["nmse"].median == nmse


@pytest.fixture
def resumed(tmp_path):
    folder = shutil.copytree(STORED / "forecast", tmp_path / "run")
    ntc.resume_run(folder, evaluations=21)
    return folder


@pytest.mark.parametrize("old", ["run.json", "weights.npz", "checkpoint.npz"])
def test_files_of_both_formats_go_together(resumed, old):
    assert json.loads((resumed / "run.json").read_text())["format"] == 2
    assert [Archive.read(path).format for path in resumed.glob("*.npz")] == [2, 2, 2, 2]
    shutil.copy(STORED / "forecast" / old, resumed)
    assert ntc.open_run(resumed).model.preparation.input_scaling.scale
    assert ntc.resume_run(resumed, evaluations=22).summary["evaluations"] == 22


def test_an_upgraded_grammar_keeps_its_digest_and_is_upgraded_once(tmp_path, monkeypatch):
    setting = "train steps = 16\n"
    monkeypatch.setitem(upgrading._STEPS[1], "grammar.ntc", lambda text: text + setting)
    folder = shutil.copytree(STORED / "table", tmp_path / "run")
    for total in (11, 12):
        ntc.resume_run(folder, DATA["table"], evaluations=total)
        assert ntc.open_run(folder).grammar.count(setting) == 1


def with_a_wrong_type(value):
    """Copies of a JSON value, in each of which one part has a type that it cannot have."""
    yield 5 if isinstance(value, list | dict) else [[{}]]
    if isinstance(value, str | int | float):
        yield 5 if isinstance(value, str) else "5"
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value))[:1]:
            for wrong in (
                with_a_wrong_type(value[key]) if key not in ("options", "reading") else [5]
            ):
                changed = copy.copy(value)
                changed[key] = wrong
                yield changed


def test_a_wrong_type_anywhere_is_named_as_damage(resumed):
    record, weights = resumed / "run.json", resumed / "weights.npz"
    archive = Archive.read(weights)
    archives = [Archive(each, archive.arrays) for each in with_a_wrong_type(archive.content)]
    archives.append(Archive(archive.content, {k: v.astype(str) for k, v in archive.arrays.items()}))
    for each in archives:
        each.write(weights)
        with pytest.raises(ntc.InputError, match=r"weights\.npz is damaged"):
            ntc.open_run(resumed)
    for each in with_a_wrong_type(json.loads(record.read_text())):
        record.write_text(json.dumps(each))
        with pytest.raises(ntc.InputError, match=r"run\.json is damaged"):
            ntc.open_run(resumed)


def test_a_stored_run_keeps_its_columns_and_its_random_split(tmp_path):
    folder = shutil.copytree(STORED / "table", tmp_path / "run")
    rewrite_model(folder, lambda old: old["file_columns"].append("NO"))  # left out for its name
    data = DATA["table"].assign(NO=np.sqrt(np.arange(len(DATA["table"]))))
    assert ntc.resume_run(folder, data, evaluations=11).record.data.options["splitting"] == "random"


@pytest.mark.parametrize("name", ["elu", "phase"])
def test_a_stored_run_needs_its_own_operator_of_a_name_now_built_in(tmp_path, monkeypatch, name):
    grammar = shutil.copytree(STORED / "table", tmp_path / "run") / "grammar.ntc"
    text = grammar.read_text()
    grammar.write_text(text.replace("unit", name))  # a rule of that name needs nothing
    ntc.open_run(grammar.parent)
    grammar.write_text(text.replace("tanh", name))
    with pytest.raises(ntc.InputError, match=f"needs the operator `{name}`: call `add_operator`"):
        ntc.open_run(grammar.parent)
    monkeypatch.setitem(OPERATORS, name, ntc.Operator(name, expression="x"))
    assert ntc.open_run(grammar.parent).model.n_params == 5


@pytest.mark.parametrize("edit", ["", "# mine\n"])
def test_a_stored_architecture_is_kept_only_if_it_was_edited(tmp_path, edit):
    path = shutil.copytree(STORED / "forecast", tmp_path / "run") / "architecture.ntc"
    path.write_text(path.read_text() + edit)
    ntc.resume_run(path.parent, evaluations=21)
    assert path.with_name("architecture_kept_1.ntc").exists() == bool(edit)


def rewrite_model(folder, change):
    archive = Archive.read(folder / "weights.npz")
    change(archive.content[0]["preparation"])
    arrays = {"content.json": np.frombuffer(json.dumps(archive.content).encode(), np.uint8)}
    np.savez(folder / "weights.npz", **archive.arrays, **arrays)


@pytest.mark.parametrize(("date", "option"), [("year", "date"), (None, "drop")])
def test_a_stored_forecast_keeps_its_clock_or_its_lack_of_one(tmp_path, date, option):
    folder = shutil.copytree(STORED / "forecast", tmp_path / "run")
    rewrite_model(folder, lambda old: old["forecast"].update(date=date))
    assert ntc.open_run(folder).record.data.options[option] == "year"


def test_a_stored_run_that_was_killed_before_its_first_model_resumes(tmp_path):
    record = json.loads((STORED / "table" / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(record | {"status": "running", "summary": {}}))
    shutil.copy(STORED / "table" / "grammar.ntc", tmp_path)
    data = DATA["table"].copy()
    data.insert(0, "NO", np.sqrt(np.arange(len(data))))  # once left out for its name
    assert ntc.resume_run(tmp_path, data).status == "finished"
