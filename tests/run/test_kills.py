"""What a kill leaves: the folder is copied before every change to it, and each copy is tried."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import ntc
from ntc.emit import load_source
from ntc.run.store.archive import Archive

GRAMMAR = "start = sum(t{1..2})\nt = w * x[0..2] * x[0..2] | w * (x[0..2] -> (sin | cos))"
OPTIONS = {"population": 8, "strategy": "context-free"}
FIRST, EXTENDED = 8, 32
X = np.random.default_rng(0).normal(size=(5, 3))


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def states(action, folder):
    """Each distinct content of the folder while `action` runs."""
    found = []

    def watched(change):
        def call(*arguments, **options):
            assert [each.name for each in folder.parent.iterdir()] in ([], [folder.name])
            if folder.exists() and (state := contents(folder)) not in found:
                found.append(state)
            return change(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ntc.run.runner.SAVING_SHARE", 1e9)
        for name in ("replace", "rename", "unlink", "fsync", "open"):
            patch.setattr(os, name, watched(getattr(os, name)))
        action()
    return found


def restored(state, folder):
    folder.mkdir()
    for name, content in state.items():
        (folder / name).write_bytes(content)
    return folder


def assert_whole(folder):
    """All that the folder holds is of one model, which is no older than the checkpoint."""
    run = ntc.open_run(folder)
    assert run.status == "running"
    if (folder / "checkpoint.npz").exists():
        stored = Archive.read(folder / "checkpoint.npz").content
        assert run.model.score <= min(each["score"] for each in stored["front"] + stored["pending"])
    if (source := folder / "model.py").exists():
        np.testing.assert_allclose(load_source(source.read_text()).predict(X), run.model.predict(X))
    if run.summary:
        assert run.summary["score"] == run.model.score


def assert_same_end(folder, expected):
    found = contents(folder)
    assert found.keys() == expected.keys()
    for name in ("model.py", "weights.npz", "architecture.ntc", "learned.ntc"):
        assert found[name] == expected[name]
    journals = [map(json.loads, each["journal.jsonl"].splitlines()) for each in (found, expected)]
    for one, other in zip(*journals, strict=True):
        assert one | {"seconds": 0} == other | {"seconds": 0}
    assert ntc.open_run(folder).status == "finished"


@pytest.fixture(autouse=True)
def quick_report(monkeypatch):
    monkeypatch.setattr("ntc.report.pages.run_page", lambda run: run.model.architecture)


def search(data, folder):
    return ntc.search_grammar(GRAMMAR, data, folder, evaluations=FIRST, **OPTIONS)


def test_a_kill_at_any_write_of_a_search(table_file, tmp_path):
    whole = tmp_path / "runs" / "whole"
    whole.parent.mkdir()
    found = states(lambda: search(table_file, whole), whole)
    unborn = 0
    for number, state in enumerate(found[:-1]):
        folder = restored(state, tmp_path / str(number))
        if "run.json" in state:
            assert_whole(folder)
            ntc.resume_run(folder)
        else:
            unborn += 1
            with pytest.raises(ntc.InputError, match="command again" if state else "no run"):
                ntc.resume_run(folder)
            search(table_file, folder)
        assert_same_end(folder, contents(whole))
    assert 3 < unborn < len(found) - 10


def test_a_kill_at_any_write_of_an_extension(table_file, tmp_path):
    whole = tmp_path / "runs" / "whole"
    before = search(table_file, whole).model.score
    found = states(lambda: ntc.resume_run(whole, evaluations=EXTENDED), whole)
    assert ntc.open_run(whole).model.score < before
    running = [state for state in found if b'"running"' in state["run.json"]]
    assert len(running) > 20
    for number, state in enumerate(running):
        assert_whole(folder := restored(state, tmp_path / str(number)))
        ntc.resume_run(folder)
        assert_same_end(folder, contents(whole))


def test_a_users_own_grammar_file_is_no_leftover(table_file, tmp_path):
    (tmp_path / "grammar.ntc").write_text(GRAMMAR)
    with pytest.raises(ntc.InputError, match="never overwrites"):
        search(table_file, tmp_path)


@pytest.mark.parametrize("name", ["model.py", "architecture.ntc", "learned.ntc"])
def test_edits_survive_a_resume(table_file, tmp_path, name, caplog):
    path = search(table_file, tmp_path / "run").path / name
    for number, total in enumerate((FIRST + 1, EXTENDED), 1):
        path.write_text(edited := path.read_text() + f"# my remark {number}\n")
        ntc.resume_run(path.parent, evaluations=total)
        assert (kept := path.with_stem(f"{path.stem}_kept_{number}")).read_text() == edited
        assert str(kept) in caplog.text
        assert "my remark" not in path.read_text()
    assert len(list(path.parent.glob("*_kept_*"))) == 2


def test_an_edit_made_during_the_search_survives(table_file, tmp_path):
    source = search(table_file, tmp_path / "run").path / "model.py"

    def edit(progress):
        if progress.is_finishing:
            source.write_text("mine")

    ntc.resume_run(source.parent, evaluations=EXTENDED, on_progress=edit)
    assert (source.parent / "model_kept_1.py").read_text() == "mine"


@pytest.mark.parametrize("name", ["test.npz", "journal.jsonl"])
def test_a_model_predicts_without_the_files_that_only_tell_of_it(
    table_file, tmp_path, name, caplog, monkeypatch
):
    monkeypatch.undo()
    run = search(table_file, tmp_path / "run")
    (run.path / name).write_text("{}\n")
    opened = ntc.open_run(run.path)
    assert f"{name} is damaged" in caplog.text
    np.testing.assert_array_equal(opened.model.predict(X), run.model.predict(X))
    assert "</html>" in ntc.run.report.run_page(opened)


def test_a_flipped_bit_is_harmless_or_named_as_damage(tmp_path):
    stored = Path(__file__).parent / "format_1" / "table" / "weights.npz"
    path = Path(shutil.copy(stored, tmp_path))
    whole, messages = path.read_bytes(), []
    for place in (*range(160), *range(len(whole) - 160, len(whole))):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            Archive.read(path)
        except ntc.InputError as failure:
            messages.append(str(failure))
    assert len(messages) > 100
    assert all("weights.npz is damaged" in each for each in messages)
