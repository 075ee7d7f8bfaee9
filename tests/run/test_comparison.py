import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import ntc
from ntc.cli.app import app
from ntc.run.comparison import compare_runs
from ntc.run.search_options import SearchOptions, TrainingOptions
from ntc.run.store.folder import Folder
from ntc.run.store.record import DataRecord, Record
from ntc.search.budget import Budget

SUMMARY = Folder(Path(__file__).parent / "format_1/table").read_record().summary


def store(path, seed=0, scores=(4, 3, 2, 1), text="", status="finished", search=(), **data):
    """A run with a generation of 10 evaluations for each score."""
    count = 10 * len(scores)
    summary = SUMMARY | {"test": {"nmse": scores[-1] / 10}, "score": scores[-1]}
    record = Record(
        "g.ntc",
        "",
        SearchOptions(**{"strategy": "gp", "population": 10} | dict(search)),
        TrainingOptions(seed),
        DataRecord(**{"source": "/a/d.csv", "options": {}, "digest": f"split {seed}"} | data),
        Budget(count),
        status=status,
        summary=summary | {"evaluations": count},
    )
    folder = Folder(path)
    with folder.created(record, text):
        pass
    line = {"event": "generation", "params": 5, "median_score": 9, "median_params": 5}
    ends = enumerate(scores, 1)
    folder.write_journal(
        [line | {"generation": n, "evaluations": 10 * n, "score": s} for n, s in ends]
    )


def labels(*paths):
    return [(group.label, len(group.runs)) for group in compare_runs(paths).groups]


def test_groups_have_medians_quartiles_and_curves(tmp_path):
    for seed in range(5):
        store(tmp_path / f"gp/{seed}", seed, [9, 8, 7, seed**2 / 4])
        store(tmp_path / f"random/{seed}", seed, search={"strategy": "random"})
    comparison = compare_runs([tmp_path, tmp_path / "gp/0"])
    gp, random = comparison.groups
    assert (gp.label, len(gp.runs), random.label, comparison.notes) == ("gp", 5, "random", [])
    assert gp.measures["score"] == (1, (0.25, 2.25), (0, 0.25, 1, 2.25, 4))
    assert gp.measures["nmse"].median == 0.1
    assert comparison.checkpoints == [4, 10, 20, 30, 40]
    curve = map(gp.best_after, comparison.checkpoints)
    assert [spread and spread.median for spread in curve] == [None, 9, 8, 7, 1]


def test_budgets_are_compared_at_equal_counts(tmp_path):
    store(tmp_path / "a", scores=[5, 4])
    store(tmp_path / "b", scores=range(10, 0, -1))
    short, long = compare_runs([tmp_path]).to_json()["groups"]
    assert short["settings"] == {"budget": "20 evaluations"}
    assert [point["median"] for point in short["best_so_far"]] == [5, 4, 4, 4, 4]
    assert [point["median"] for point in long["best_so_far"]] == [10, 9, 6, 4, 1]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"seed": 1}, ["gp"]),
        ({"source": "/moved/e.csv"}, ["gp"]),
        ({"seed": 1, "source": "/b/d.csv"}, ["d.csv", "d.csv #2"]),
        ({"digest": "edited"}, ["d.csv", "d.csv #2"]),
        ({"seed": 1, "options": {"lags": "3"}}, ["d.csv", "d.csv --lags 3"]),
    ],
)
def test_data_is_told_apart_whatever_the_seed_does_to_its_split(tmp_path, second, expected):
    store(tmp_path / "a")
    store(tmp_path / "b", **second)
    comparison = compare_runs([tmp_path])
    assert [group.label for group in comparison.groups] == expected
    assert any("data differ" in note for note in comparison.notes) == (len(expected) > 1)


def test_grammars_go_by_their_text(tmp_path):
    store(tmp_path / "a")
    store(tmp_path / "b", text="require params <= 9", search={"population": 20})
    assert labels(tmp_path) == [("g.ntc, population 10", 1), ("g.ntc #2, population 20", 1)]


def test_a_committee_is_a_group_of_its_own(tmp_path):
    store(tmp_path / "a")
    store(tmp_path / "b", 1, search={"committee": 5})
    assert labels(tmp_path) == [("gp", 1), ("committee 5", 1)]


def test_what_weakens_a_comparison_is_said(tmp_path):
    store(tmp_path / "a")
    store(tmp_path / "b")
    store(tmp_path / "c", 1, status="interrupted")
    assert labels(tmp_path) == [("gp", 2)]
    notes = " ".join(compare_runs([tmp_path]).notes)
    assert all(words in notes for words in ("c is left out", "repeat a seed", "fewer than 5 seeds"))
    with pytest.raises(ntc.InputError, match="none of these runs has finished"):
        compare_runs([tmp_path / "c"])
    with pytest.raises(ntc.InputError, match="is no run, and holds none"):
        compare_runs([tmp_path / "a", tmp_path / "missing"])


def test_the_command_compares_real_runs(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    table.to_csv(data := tmp_path / "data.csv", index=False)
    options = {"population": 5, "evaluations": 20}
    runs = [
        ntc.search_grammar("sigma-pi", data, tmp_path / f"runs/{seed}", seed=seed, **options)
        for seed in range(3)
    ]
    median = float(np.median([run.summary["test"]["nmse"] for run in runs]))

    def compare(*arguments):
        return CliRunner().invoke(app, ["compare", str(tmp_path / "runs"), *map(str, arguments)])

    assert f"{median:.4g}" in compare().stdout
    [group] = json.loads(compare("--json", "-o", page := tmp_path / "all.html").stdout)["groups"]
    assert group["seeds"] == [0, 1, 2] and group["measures"]["nmse"]["median"] == median
    assert f"{median:.4g}" in page.read_text(encoding="utf-8")
    assert compare("-o", page).exit_code == compare("-o", data, "--force").exit_code == 2
