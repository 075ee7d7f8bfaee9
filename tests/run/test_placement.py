"""Which kind of search a grammar gets, and where it trains. No test here needs a GPU."""

import json
from contextlib import nullcontext

import pytest

import ntc
from ntc.run import runner
from ntc.run.placement import telling_candidate
from ntc.search.workers import _InProcess

MIXED = "start = w * x[0..2] @{} | (dense(2..4) -> tanh -> dense(outputs))\ntrain epochs = 1"
NETWORKS = "start = dense(2..4) -> tanh -> dense(outputs)\ntrain epochs = 1"


class StopError(Exception):
    pass


@pytest.fixture
def pools(monkeypatch):
    """What each search asks of `open_pool`, where it then stops."""
    asked = []

    def open_pool(space, evaluator, jobs, cluster, **options):
        asked.append({"device": evaluator.terms.device, "jobs": jobs} | options)
        raise StopError

    monkeypatch.setattr(runner, "open_pool", open_pool)
    return asked


@pytest.mark.parametrize("odds", [1, 50])
def test_a_grammar_with_any_network_is_one_of_networks_under_every_seed(
    table_file, tmp_path, pools, odds
):
    for seed in range(4):
        with pytest.raises(StopError):
            ntc.search_grammar(MIXED.format(odds), table_file, tmp_path / str(seed), seed=seed)
        record = ntc.open_run(tmp_path / str(seed)).record
        assert (record.budget.evaluations, record.search.population) == (48, 8)
        with pytest.raises(ntc.InputError, match="this grammar has networks"):
            ntc.search_grammar(MIXED.format(odds), table_file, seed=seed, committee=2)


@pytest.mark.parametrize(
    ("text", "is_tree"),
    [
        ("let n = 0\nstart = w * x[0..2] -> seq(dense(1){n})", True),
        ("start = w * x[0..2] | (x -> tanh -> x[0])", False),
    ],
)
def test_what_a_grammar_gives_decides_and_not_what_it_names(text, is_tree):
    assert telling_candidate(ntc.bind(text, 3, 1)).graph.is_tree == is_tree


def test_a_run_of_the_first_release_keeps_its_kind(table_file, tmp_path, pools):
    with pytest.raises(StopError):
        ntc.search_grammar(MIXED.format(50), table_file, tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    record["settings"]["grammar_format"] = 1
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(StopError):
        ntc.resume_run(tmp_path)
    assert [each["begin_here"] for each in pools] == [False, True]


@pytest.mark.parametrize(
    ("grammar", "jobs", "processes"), [(NETWORKS, -1, 1), (NETWORKS, 3, 3), ("sigma-pi", -1, 8)]
)
def test_a_gpu_gets_one_process_unless_more_are_asked_for(
    table_file, pools, monkeypatch, grammar, jobs, processes
):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    monkeypatch.setattr(runner.Evaluator, "trainer", lambda *_: (None, 1.0))
    with pytest.raises(StopError):
        ntc.search_grammar(grammar, table_file, device="cuda", jobs=jobs)
    assert pools[0]["jobs"] == processes


def test_a_coordinator_needs_no_gpu(table_file, monkeypatch):
    def cluster_with_gpus(space, evaluator, *_, **__):
        assert evaluator.terms.device == "cuda"
        on_cpu = runner.Evaluator(evaluator.prepared, evaluator.terms._replace(device="cpu"))
        return nullcontext(_InProcess(space, on_cpu))

    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    monkeypatch.setattr(runner, "open_pool", cluster_with_gpus)
    options = {"device": "cuda", "evaluations": 2}
    assert ntc.search_grammar(NETWORKS, table_file, cluster="mock", **options).status == "finished"
    with pytest.raises(ntc.InputError, match="finds no device"):
        ntc.search_grammar(NETWORKS, table_file, **options)


def test_networks_train_apart_after_a_kill(table_file, tmp_path, pools):
    with pytest.raises(StopError):
        ntc.search_grammar(NETWORKS, table_file, tmp_path)
    with pytest.raises(StopError):
        ntc.resume_run(tmp_path)
    assert [each["isolated"] for each in pools] == [False, True]
