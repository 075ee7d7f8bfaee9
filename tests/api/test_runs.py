import errno
import gc
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.run.runner import Interrupted
from ntc.run.store.folder import Folder

SMALL = {"population": 20}


def search(data, output=None, evaluations=150, grammar="sigma-pi", **options):
    return ntc.search_grammar(grammar, data, output, evaluations=evaluations, **SMALL | options)


def result(folder):
    return [(folder / name).read_bytes() for name in ("model.py", "weights.npz")]


@pytest.fixture(scope="module")
def finished(table_file, tmp_path_factory):
    return search(table_file, tmp_path_factory.mktemp("runs") / "run").path


def test_a_search_learns_and_its_folder_opens(table_file, tmp_path):
    run = search(table_file, tmp_path / "run", 2000, population=100)
    assert run.summary["test"]["nmse"] < 0.05 < run.summary["baselines"]["linear"]["nmse"]
    opened = ntc.open_run(tmp_path / "run")
    x = np.random.default_rng(0).normal(size=(5, 3))
    assert opened.summary == run.summary
    for place, model in enumerate(run.models):
        np.testing.assert_array_equal(opened.pick(place).predict(x), model.predict(x))


def test_test_rows_change_nothing_but_the_test_score(table_file):
    frame = pd.read_csv(table_file).assign(part=["train"] * 150 + ["test"] * 50)
    changed = frame.copy()
    changed.loc[150:, ["a", "y"]] *= 100
    runs = [search(each, target="y", split="part") for each in (frame, changed)]
    assert runs[0].model.source() == runs[1].model.source()
    assert runs[0].summary["test"] != runs[1].summary["test"]


@pytest.mark.parametrize("strategy", ["gp", "bayes"])
def test_an_extended_run_equals_one_made_in_one_go(table_file, tmp_path, strategy):
    search(table_file, tmp_path / "whole", strategy=strategy)
    search(table_file, tmp_path / "parts", 67, strategy=strategy)
    assert ntc.resume_run(tmp_path / "parts", evaluations=150).summary["evaluations"] == 150
    assert result(tmp_path / "parts") == result(tmp_path / "whole")


def test_a_run_by_the_clock_repeats_by_its_count(table_file):
    timed = search(table_file, evaluations=None, time=0.2)
    assert timed.journal[-1] == timed.journal[-1] | {"event": "stop", "reason": "time"}
    again = search(table_file, evaluations=timed.journal[-1]["evaluations"])
    assert again.model.source() == timed.model.source()


def test_ctrl_c_saves_a_model_and_resuming_ends_as_if_nothing_happened(
    table_file, tmp_path, finished
):
    def press(progress):
        if progress.counts.evaluations > 60:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted):
        search(table_file, tmp_path / "run", on_progress=press)
    assert ntc.open_run(tmp_path / "run").status == "interrupted"
    assert ntc.predict_data(tmp_path / "run", table_file).metrics["test"]["nmse"] < 1
    assert ntc.resume_run(tmp_path / "run").status == "finished"
    assert result(tmp_path / "run") == result(finished)


def test_a_full_disk_at_any_write_loses_nothing(table_file, tmp_path, monkeypatch, finished):
    fsync, failures = os.fsync, 0
    for allowed in range(100):
        left = iter(range(allowed))

        def sync_until_full(descriptor, left=left):
            if next(left, None) is None:
                os.ftruncate(descriptor, max(0, os.fstat(descriptor).st_size - 9))
                raise OSError(errno.ENOSPC, "No space left on device")

        folder = tmp_path / str(allowed)
        monkeypatch.setattr("ntc.run.runner.SAVING_SHARE", 1e-9)
        monkeypatch.setattr(os, "fsync", sync_until_full)
        try:
            search(table_file, folder)
            break
        except (OSError, ntc.InputError) as failure:
            assert "No space left" in str(failure)
            failures += 1
        monkeypatch.setattr(os, "fsync", fsync)
        if (folder / "run.json").exists():
            assert ntc.open_run(folder).status == "running"
            ntc.resume_run(folder)
        else:
            search(table_file, folder)
        assert result(folder) == result(finished)
    assert 10 < failures < 99


def test_resuming_on_changed_data_is_refused_and_on_moved_data_is_not(table_file, tmp_path):
    data = shutil.copy(table_file, tmp_path / "data.csv")
    search(data, tmp_path / "run", 40)
    moved = shutil.copy(data, tmp_path / "moved.csv")
    pd.read_csv(data).assign(a=lambda frame: frame.a + 1).to_csv(data, index=False)
    with pytest.raises(ntc.InputError, match="data has changed"):
        ntc.resume_run(tmp_path / "run", evaluations=60)
    assert ntc.resume_run(tmp_path / "run", moved, evaluations=60).summary["evaluations"] == 60


def test_a_smaller_total_is_refused(finished):
    with pytest.raises(ntc.InputError, match="150 evaluations already"):
        ntc.resume_run(finished, evaluations=100)


def test_nothing_is_overwritten(table_file, tmp_path, finished):
    (tmp_path / "notes.txt").write_text("mine")
    before = result(finished)
    for taken in (finished, tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(ntc.InputError, match=r"already|exists"):
            search(table_file, taken)
    assert (result(finished), (tmp_path / "notes.txt").read_text()) == (before, "mine")


def test_two_writers_cannot_share_a_run(finished):
    with Folder(finished).locked(), pytest.raises(ntc.InputError, match="another process"):
        ntc.resume_run(finished, evaluations=200)


def test_no_stored_file_is_run(table_file, tmp_path, finished):
    copy = shutil.copytree(finished, tmp_path / "run")
    (copy / "model.py").write_text("raise SystemExit")
    tables = [ntc.predict_data(each, table_file).table for each in (copy, finished)]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("weights.npz", "PK", "weights.npz is damaged"),
        ("run.json", "{", "run.json is damaged"),
        ("run.json", json.dumps({"format": 99}), "upgrade ntc"),
        ("architecture.ntc", "start = w", "was changed"),
        ("run.json", json.dumps({"format": 1, "summary": {"params": 1}}), "run.json is damaged"),
    ],
)
def test_a_damaged_folder_is_named(tmp_path, finished, name, content, message):
    copy = shutil.copytree(finished, tmp_path / "run")
    (copy / name).write_text(content)
    with pytest.raises(ntc.InputError, match=message):
        ntc.open_run(copy)


def test_bayes_saves_a_grammar_that_starts_a_search_on_other_data(table_file, tmp_path):
    run = search(table_file, tmp_path / "run", strategy="bayes")
    assert [each["networks"] > 0 for each in run.generations[:2]] == [False, True]
    assert ntc.open_run(run.path).networks["root"].check_model()
    fewer = pd.read_csv(table_file).drop(columns="c")
    assert search(fewer, grammar=run.path / "learned.ntc").summary["test"]["nmse"] < 1


def test_a_start_is_among_the_candidates(table_file):
    grammar = "start = sum(t{1..3})\nt = w * x[0..2] * x[0..2] | w * (x[0..2] -> sin)"
    start = 'start = w * sin(x["c"]) + w * x[1] * x[0]'
    run = search(table_file, evaluations=1, grammar=grammar + "\ntrain scale = none", start=start)
    assert run.summary["test"]["nmse"] < 0.01


def test_training_an_architecture_recovers_its_weights(table_file):
    text = 'start = w * x["a"] * x["b"] + w * sin(x["c"])\ntrain scale = none'
    assert ntc.train_architecture(text, table_file).model.weights == pytest.approx([1, 1], abs=0.02)
    with pytest.raises(ntc.GrammarError, match="has no choices"):
        ntc.train_architecture("sigma-pi", table_file)


def test_scalings_and_training_settings_are_searched(table_file):
    text = "start = w * x[0] * x[1] + w * sin(x[2])\ntrain scale = none | unit"
    run = search(table_file, grammar=text)
    assert run.summary["trained"] >= 2
    assert "train scale = none" in run.model.architecture


def test_a_network_run_resumes_inside_a_generation(tmp_path):
    grammar = "start = conv(2..9, 5, stride=4) -> relu -> global_max -> dense(outputs)\n"
    options = {"grammar": grammar + "train epochs = 1", "population": 3}
    search("pulses", tmp_path / "whole", 6, **options)
    search("pulses", tmp_path / "parts", 2, **options)
    ntc.resume_run(tmp_path / "parts", evaluations=6)
    assert result(tmp_path / "parts") == result(tmp_path / "whole")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stratgy": "gp"}, "did you mean `strategy`"),
        ({"strategy": "bays"}, "did you mean `bayes`"),
        ({"time": "soon"}, "like 30s"),
        ({"population": 1}, "from 2"),
        ({"jobs": 0}, "cannot be 0"),
        ({"seed": -1}, "from 0"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(table_file, tmp_path, options, message):
    with pytest.raises(ntc.InputError, match=message):
        search(table_file, tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


def test_a_changed_grammar_or_a_lost_checkpoint_stops_a_resume(tmp_path, finished):
    copy = shutil.copytree(finished, tmp_path / "run")
    (copy / "checkpoint.npz").unlink()
    with pytest.raises(ntc.InputError, match=r"checkpoint\.npz is missing"):
        ntc.resume_run(copy, evaluations=5)
    (copy / "grammar.ntc").write_text((copy / "grammar.ntc").read_text().replace("sum", "prod"))
    with pytest.raises(ntc.InputError, match=r"grammar\.ntc was changed"):
        ntc.resume_run(copy, evaluations=200)
    assert result(copy) == result(finished)


def test_an_interrupted_run_can_be_finished_where_it_stands(table_file, tmp_path):
    def interrupt(progress):
        raise KeyboardInterrupt

    with pytest.raises(Interrupted) as stop:
        search(table_file, tmp_path / "run", on_progress=interrupt)
    count = stop.value.run.summary["evaluations"]
    assert ntc.resume_run(tmp_path / "run", evaluations=count).status == "finished"
    assert result(tmp_path / "run") == result(search(table_file, tmp_path / "whole", count).path)


def test_numpy_integers_are_options(table_file, tmp_path):
    run = search(table_file, tmp_path / "run", np.int64(10), seed=np.int32(3))
    assert ntc.open_run(run.path).record.training.seed == 3


def test_a_model_takes_a_frames_columns_by_name(table_file, finished):
    model, frame = ntc.open_run(finished).model, pd.read_csv(table_file)
    expected = model.predict(frame[["a", "b", "c"]].to_numpy())
    np.testing.assert_array_equal(model.predict(frame[["c", "y", "a", "b"]]), expected)
    with pytest.raises(ntc.InputError, match="lacks `c`"):
        model.predict(frame[["a", "b", "y"]])


def test_an_empty_folder_is_used_as_it_is(table_file, tmp_path):
    (folder := tmp_path / "private").mkdir(mode=0o700)
    before = folder.stat()
    search(table_file, folder, 5)
    assert (folder.stat().st_ino, folder.stat().st_mode) == (before.st_ino, before.st_mode)
    assert ntc.open_run(folder).status == "finished"


@pytest.mark.parametrize(("start", "inherits"), [("net", True), ("committee(net{1 | 3})", False)])
def test_no_network_inherits_what_a_committee_has_seen(start, inherits, monkeypatch):
    from ntc.train.networks import NetworkTrainer

    train, starts = NetworkTrainer.train, []

    def watched(self, graph, settings, inherited, *rest):
        starts.extend(inherited)
        return train(self, graph, settings, inherited, *rest)

    monkeypatch.setattr(NetworkTrainer, "train", watched)
    grammar = (
        f"start = {start}\nnet = dense(2..30) -> (tanh | relu) -> dense(outputs)\ntrain epochs = 1"
    )
    ntc.search_grammar(grammar, "sunspots", lags=2, population=4, generations=3)
    assert any(each is not None for each in starts) == inherits


@pytest.mark.parametrize("strategy", ["gp", "bayes"])
def test_an_objective_runs_with_the_garbage_collector_on(strategy):
    states = set()

    def objective(architecture):
        states.add(gc.isenabled())
        return architecture.n_params

    ntc.minimise(ntc.bind("symbolic", 3, 1), objective, 60, strategy=strategy, population=20)
    assert states == {True} == {gc.isenabled()}


def test_a_setting_for_the_other_kind_of_model_is_noted():
    grammar = ntc.load_grammar("sigma-pi", {"lr": 0.1, "steps": 4})
    run = ntc.search_grammar(grammar, "sunspots", lags=2, evaluations=5)
    assert "Without effect, as the model is a tree: `lr`." in run.summary["notes"]


def test_an_operator_that_breaks_its_shape_rule_is_named(monkeypatch):
    monkeypatch.setitem(ntc.ops.OPERATORS, "halve", ntc.Operator("halve", torch="$x[:, :2]"))
    with pytest.raises(ntc.InputError, match="torch text of `halve` gives the shape"):
        ntc.train_architecture("start = dense(4) -> halve -> dense(outputs)", "sunspots", lags=2)
