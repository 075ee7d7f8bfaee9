"""Recordings in a folder of tables, or in one long table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.prepare.ranges import note_outside

STEPS = np.arange(40)
CUT = {"window": "0s:1s", "stride": "0.5s"}


def recording(at):
    """4 s at 10 Hz, of someone who sits for 1.8 s. `ax` tells the recording and the sample."""
    return pd.DataFrame(
        {
            "sample": STEPS,
            "time": STEPS / 10,
            "subject": 101 + at // 2,
            "ax (mV)": 100 * at + STEPS / 2,
            "ay": np.sin(STEPS + at),
            "activity": np.where(STEPS < 18, "sit", "walk"),
        }
    )


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "recordings").mkdir()
    for at in range(8):
        recording(at).to_csv(folder / f"r{at}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def long():
    whole = pd.concat([recording(at).assign(trial=f"r{at}") for at in range(8)])
    return whole.sort_values("time", kind="stable").reset_index(drop=True)


@pytest.fixture(scope="module")
def trained(long):
    return load_dataset(long, DataOptions(record="trial", target="activity", **CUT))


def test_a_folder_and_a_long_table_give_the_same_cases(folder, trained):
    dataset = load_dataset(folder, DataOptions(**CUT))
    assert dataset.digest == trained.digest
    preparation, parts = dataset.preparation, (*dataset.fitted, dataset.test)
    assert [(own.name, own.unit) for own in preparation.inputs] == [("ax", "mV"), ("ay", "")]
    assert (preparation.signal.rate, sum(map(len, parts))) == (10, 8 * 7)
    assert sum(len({int(x[0, 0]) // 200 for x in part.x}) for part in parts) == 4  # subjects
    cases = load_cases(folder / "r1.csv", None, preparation)
    assert (list(cases.ids[:2]), list(cases.y)) == (["r1@0", "r1@5"], ["sit"] * 3 + ["walk"] * 4)
    np.testing.assert_array_equal(cases.x[1, 0], 100 + np.arange(5, 15) / 2)


@pytest.mark.parametrize(
    ("times", "options"),
    [
        ({"Time (ms)": STEPS * 100}, {}),
        ({"timestamp": 1_700_000_000_000 + STEPS * 100}, {}),
        ({"when": pd.date_range("2024-03-01 23:59:58", periods=40, freq="100ms").astype(str)}, {}),
        ({"Elapsed time": [f"0:{at / 10:06.3f}" for at in STEPS]}, {}),
        ({"tick": STEPS * 7}, {"clock": "tick", "rate": 10}),
        ({"time": STEPS // 10}, {"rate": "10Hz"}),
        ({}, {"rate": 10}),
    ],
)
def test_times_as_people_write_them(trained, times, options):
    frame = recording(1)[["ay", "subject", "ax (mV)"]].assign(**times)
    cases = load_cases(frame, DataOptions(**options), trained.preparation)
    assert cases.y is None
    np.testing.assert_array_equal(cases.x[:, 0, 0], 100 + np.arange(7) * 2.5)


def test_lost_samples_are_bridged_and_pauses_are_not(trained):
    frame = recording(0).drop([3, 4, *range(15, 27)])
    cases = load_cases(frame, None, trained.preparation)
    np.testing.assert_allclose(cases.x[:, 0], (np.array([[0], [5], [27]]) + np.arange(10)) / 2)


def test_labels_and_covariates_of_a_table_among_the_recordings(folder):
    table = {"file": [f"r{at}.csv" for at in range(8)], "age": 30 + 3 * np.arange(8)}
    pd.DataFrame(table | {"ill": ["no", "yes"] * 4}).to_csv(folder / "labels.csv", index=False)
    labels = {"labels": folder / "labels.csv"}
    for options, right in (({}, "yes"), ({"target": "activity", **CUT}, "sit")):
        trained = load_dataset(folder, DataOptions(**labels, **options, inputs="age")).preparation
        cases = load_cases(folder, DataOptions(**labels, rows="1:2"), trained)
        assert (cases.y[0], cases.covariates.x[0, 0]) == (right, 33)
    plain = load_dataset(folder, DataOptions(**labels)).preparation
    assert list(load_cases(folder, None, plain).ids) == [f"r{at}" for at in range(8)]


def test_covariates_of_a_long_table(long):
    frame = long.assign(age=long.subject - 60)
    options = DataOptions(record="subject,trial", target="activity", inputs="age", **CUT)
    preparation = load_dataset(frame, options).preparation
    assert [own.name for own in preparation.inputs] == ["ax", "ay"]
    cases = load_cases(frame, None, preparation)
    assert (cases.ids[-1], cases.covariates.x[-1, 0]) == ("104/r7@30", 44)
    with pytest.raises(InputError, match="also takes `age`"):
        load_cases(long, None, preparation)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"time": STEPS % 20 / 10}, CUT, "row 20, column `time`: the time goes back"),
        ({"time": STEPS // 10}, CUT, "the time repeats"),
        ({"time": STEPS * 20}, CUT, "`time` rises by 20 in a unit that it does not name"),
        ({"time": 45_376 + STEPS / 86_400}, CUT, "in a unit that it does not name"),
        ({"time": STEPS}, CUT, "states no rate"),
        ({"subject": STEPS // 20}, CUT, "`subject`: the value changes within the recording"),
        ({"activity": STEPS % 2, "last": np.cos(STEPS)}, CUT, "the recordings have no labels"),
        ({"activity": STEPS // 20, "ay": "a"}, {"record": "ay"}, "Cut it into cases with"),
        ({"ay": [*STEPS[1:] / 3, "oops"]}, CUT, "row 39, column `ay`: `oops` is no number"),
    ],
)
def test_doubtful_tables_are_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(recording(0).assign(**change), DataOptions(**options))


@pytest.mark.parametrize("last", [np.nan, 0.5])
def test_words_that_are_named_as_labels_are_the_target_before_other_columns(long, last):
    table = long.assign(remark=last * long.ay)
    preparation = load_dataset(table, DataOptions(record="trial", **CUT)).preparation
    assert (preparation.targets, preparation.labels) == (("activity",), ("sit", "walk"))


def test_a_file_is_split_within_its_own_memory_and_trainers_get_no_copy(folder):
    dataset = load_dataset(folder, DataOptions(**CUT))
    parts = *dataset.fitted, dataset.test
    for part in parts:
        names = [re.findall(r"\d+", own) for own in part.ids]
        assert part.values[:, 0, 0].tolist() == [100 * int(r) + int(at) / 2 for r, at in names]
    assert len({id(part.values.base) for part in parts}) == 1
    assert dataset.test.values.base is not None
    prepared = dataset.prepare()
    assert np.shares_memory(prepared.inputs, prepared.valid.x)
    swapped = replace(prepared, train=prepared.valid, valid=prepared.train)
    assert np.array_equal(swapped.inputs, np.concatenate([prepared.valid.x, prepared.train.x]))


def test_a_channel_can_be_dropped_beside_covariates(folder, tmp_path):
    labels = pd.DataFrame({"record": [f"r{at}" for at in range(9)], "age": range(9)})
    labels.assign(ill=list("ynynynyny")).to_csv(path := tmp_path / "labels.csv", index=False)
    options = DataOptions(labels=str(path), target="ill", inputs="age", drop="ay", **CUT)
    dataset = load_dataset(folder, options)
    assert [each.name for each in dataset.preparation.inputs] == ["ax"]
    assert any(note.endswith("labels.csv: `r8`.") for note in dataset.notes)


def test_a_channel_of_another_size_than_in_training_is_named(long, trained):
    preparation = trained.prepare("standard").preparation
    for factor, notes in ((3, []), (1000, ["`ay`"])):
        cases = load_cases(long.assign(ay=factor * long.ay), DataOptions(), preparation)
        assert [note.split()[0] for note in note_outside(preparation, cases)] == notes
