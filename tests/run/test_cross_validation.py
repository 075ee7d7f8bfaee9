import gc
import json
import weakref

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.report.pages import run_page
from ntc.run.comparison import compare_runs
from ntc.run.runner import Interrupted

LINE = "start = concat((w + sum((w * x[i-1]){i: inputs})){outputs})"
LINES = "start = concat((w + sum((w * (x[0] | x[1] | x[0] * x[1])){1..4})){outputs})"


def visits(rows=120):
    chance = np.random.default_rng(0)
    table = pd.DataFrame(chance.normal(size=(rows, 2)), columns=["a", "b"])
    table["ward"] = np.repeat([f"W{at}" for at in range(rows // 4)], 4)
    table["sex"] = chance.choice(["f", "m"], rows)
    noise = np.where(table.sex == "f", 0.05, 1.0) * chance.normal(size=rows)
    return table.assign(y=2 * table.a - table.b + noise)


def folds_of(source, count, **options):
    return [
        load_dataset(source, DataOptions(folds=count, fold=fold, **options))
        for fold in range(1, count + 1)
    ]


def fitted(dataset, name="ids"):
    return np.concatenate([getattr(part, name) for part in dataset.fitted])


def test_each_case_is_tested_once_and_groups_stay_whole():
    folds = folds_of(table := visits(), 4, group="ward")
    assert sorted(np.concatenate([own.test.ids for own in folds])) == list(range(len(table)))
    for own in folds:
        assert set(own.test.groups).isdisjoint(fitted(own, "groups"))
        assert own.preparation.inputs[0].fill == table.a[fitted(own)].median()


def test_copies_stay_in_one_fold_and_classes_are_shared_out():
    table = visits(60)[["a", "b"]].assign(y=["rare"] * 6 + ["usual"] * 54)
    for own in folds_of(pd.concat([table, table], ignore_index=True), 3):
        assert set(own.test.ids % 60).isdisjoint(fitted(own) % 60)
        assert list(own.test.y).count("rare") == 4


@pytest.mark.parametrize(
    "options",
    [{}, {"lags": 3, "horizon": 2}, {"lags": 3, "group": "shop"}, {"horizon": 3, "summaries": ""}],
)
def test_folds_in_time_never_train_on_the_future(options):
    days = pd.date_range("2020-01-01", periods=90)
    table = visits(180)[["a", "y"]].assign(day=days.append(days), shop=np.repeat(["n", "s"], 90))
    table = table if "group" in options else table[:90].drop(columns="shop")
    folds = folds_of(table.sample(frac=1, random_state=0), 3, target="y", **options)
    for own in folds:
        assert max(fitted(own)) < min(own.test.ids)
    tested = np.concatenate([own.test.ids for own in folds])
    assert len(tested) == len(set(tested)) * (1 + ("group" in options))
    assert len(set(tested)) == 45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 to"),
        ({"folds": 3, "test": 0.2}, "--test and --folds"),
        ({"folds": 3, "group": "sex"}, "too many for 2 groups"),
        ({"by": "nothing"}, "nothing"),
    ],
)
def test_what_cannot_be_folded_is_refused_before_a_folder_is_made(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        ntc.train_architecture(LINE, visits(), tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_the_score_pools_the_folds_and_the_model_has_seen_all(tmp_path):
    table = visits()
    run = ntc.train_architecture(LINE, table, tmp_path / "run", folds=3, group="ward", by="sex")
    errors = pd.Series(np.nan, table.index)
    for number, own in enumerate(folds_of(table, 3, group="ward"), 1):
        model, rows = ntc.open_run(tmp_path / f"run/folds/{number}").model, own.test.ids
        errors[rows] = model.predict(table.iloc[rows]) - table.y[rows]
        listed = run.summary["folds"][number - 1]
        assert listed["test"]["mae"] == pytest.approx(errors[rows].abs().mean())
    summary = ntc.open_run(tmp_path / "run").summary
    assert summary["test"]["mae"] == pytest.approx(errors.abs().mean())
    assert summary["cases"] == summary["parts"]["train"] + summary["parts"]["valid"] == 120
    for sex, own in errors.abs().groupby(table.sex):
        assert summary["subgroups"][sex]["cases"] == len(own)
        assert summary["subgroups"][sex]["test"]["mae"] == pytest.approx(own.mean())
    quiet, noisy = (own["intervals"]["rmse"] for own in summary["subgroups"].values())
    assert quiet[1] < noisy[0]
    assert "Scores are broken down by `sex`, which is also an input." in summary["notes"]
    assert "subgroup" in run_page(run)
    (group,) = compare_runs([tmp_path]).groups
    assert len(group.runs) == 1


def test_pooled_classes_keep_each_folds_threshold():
    table = visits()[["a", "b"]].assign(y=np.where(visits().y + 2 * visits().b > 1, "ill", "well"))
    summary = ntc.train_architecture(LINE, table[["a", "y"]], folds=3, sensitivity=0.8).summary
    right = sum(own["test"]["accuracy"] * own["cases"] for own in summary["folds"])
    assert np.trace(summary["confusion"]) == pytest.approx(right)
    assert summary["test"]["accuracy"] == pytest.approx(right / 120)


def test_a_class_that_one_fold_never_saw_counts_as_missed():
    table = visits()[["a", "b"]].assign(y=np.where(visits().a > 0, "high", "low"))
    table.loc[0, "y"] = "alone"
    summary = ntc.train_architecture(LINE, table, folds=2).summary
    assert summary["classes"]["alone"]["sensitivity"] == 0
    assert summary["test"]["accuracy"] > 0.9


def test_an_interrupted_run_resumes_to_the_same_result(tmp_path):
    visits().to_csv(data := tmp_path / "visits.csv", index=False)
    options = {"folds": 2, "inputs": "a,b", "population": 4}

    def stop(progress):
        if progress.stage == "Fold 2 of 2":
            raise KeyboardInterrupt

    with pytest.raises(Interrupted):
        ntc.search_grammar(LINES, data, tmp_path / "r", on_progress=stop, evaluations=8, **options)
    assert json.loads((tmp_path / "r/run.json").read_text())["status"] == "interrupted"
    assert [own["evaluations"] for own in ntc.resume_run(tmp_path / "r").summary["folds"]] == [8, 8]
    extended = ntc.resume_run(tmp_path / "r", evaluations=12).summary
    assert [own["evaluations"] for own in extended["folds"]] == [12, 12]
    straight = ntc.search_grammar(LINES, data, evaluations=12, **options).summary
    assert extended["test"] == straight["test"]


def test_subgroups_change_nothing_else_and_a_quantity_is_cut_at_its_quartiles():
    table = visits().assign(age=np.arange(120) % 40 + 1.0)
    plain = ntc.train_architecture(LINE, table, target="y", drop="age")
    run = ntc.train_architecture(LINE, table, target="y", drop="age", by="age")
    assert run.summary["test"] == plain.summary["test"]
    assert "Scores are broken down by `age`, which is no input." in run.summary["notes"]
    later = ntc.predict_data(run, table.assign(y=table.y + 1), by="age").metrics["subgroups"]
    assert list(later) == ["1 to 10", "11 to 20", "21 to 30", "31 to 40"]
    assert [own["cases"] for own in later.values()] == [30] * 4


def test_a_fold_is_freed_before_the_next_is_read(monkeypatch):
    earlier = []

    def load(*arguments):
        assert [own() for own in earlier] == [None] * len(earlier)
        return load_dataset(*arguments)

    def prepare(dataset, scale, plain=Dataset.prepare):
        prepared = plain(dataset, scale)
        earlier.extend([weakref.ref(prepared)] * bool(len(dataset.test)))
        return prepared

    monkeypatch.setattr("ntc.run.cross_validation.load_dataset", load)
    monkeypatch.setattr(Dataset, "prepare", prepare)
    gc.disable()
    try:
        ntc.train_architecture(LINE, visits()[["a", "b", "y"]], folds=3)
    finally:
        gc.enable()
    assert len(earlier) == 3
