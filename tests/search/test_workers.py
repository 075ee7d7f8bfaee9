import os
import platform
import resource
import time
from math import inf

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ntc
from ntc.search import jobs, workers
from ntc.search.budget import Budget
from ntc.search.loop import Search
from ntc.search.strategies import Strategy
from ntc.train.trainer import Fit


def searched(evaluate, *where, **options):
    space = ntc.bind("start = x[0] | x[1] | w", 2, 1)
    search = Search(Strategy("random", space, 3), is_costly=True)
    with workers.open_pool(space, evaluate, *where, **options) as pool:
        list(search.run(pool, Budget(generations=1)))
    return search


def killer():
    return lambda each, seed, give_up_above=inf: os._exit(1) if each.graph.params else Fit(1.0, ())


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"allowed_failures": 0},
    ) as started:
        yield started.scheduler_address


def test_a_candidate_cannot_kill_an_isolated_search():
    search = searched(killer(), 1, isolated=True)
    assert (search.counts.failed, len(search.strategy.members)) == (1, 2)


def test_a_candidate_that_kills_a_clusters_worker_counts_as_failed(cluster):
    search = searched(killer(), 1, cluster)
    assert (search.counts.failed, len(search.strategy.members)) == (1, 2)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_a_clusters_worker_reuses_its_memory(cluster):
    def page_faults(candidate, seed, give_up_above=inf):
        np.ones(2**18)
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(20):
            np.ones(2**18)  # 512 pages
        return Fit(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before, ())

    # Without reuse all twenty arrays fault. With it, the heap may still grow by one or two.
    members = searched(page_faults, 1, cluster).strategy.members
    assert max(each.score for each in members) < 4 * 512


def test_a_worker_that_grows_is_kept():
    held = []

    def grow(candidate, seed, give_up_above=inf):
        held.append(seed)
        if len(held) == 2:
            held.append(np.ones(40_000_000))
            time.sleep(1.1)  # loky looks once a second
        return Fit(os.getpid(), ())

    assert len({each.score for each in searched(grow, 1, isolated=True).strategy.members}) == 1


def test_a_worker_ends_where_an_orphan_keeps_its_parents_number(monkeypatch):
    """As on Windows."""
    exits, is_alive = [], iter([True, False])
    monkeypatch.setattr("psutil.pid_exists", lambda _: next(is_alive))
    monkeypatch.setattr(os, "_exit", exits.append)
    jobs._die_with(os.getppid())
    assert exits == [1]


@pytest.mark.parametrize("is_local", [True, False])
def test_workers_get_a_plugins_operator_without_its_file(cluster, tmp_path, monkeypatch, is_local):
    (plugin := tmp_path / "twice.py").write_text(
        "from ntc import Operator, add_operator\n"
        "def doubled(incoming): return (2 * incoming[0],)\n"
        "add_operator(Operator('twice', torch='$x.repeat(1, 2)', shape=doubled, flops=sum))\n"
    )
    monkeypatch.setitem(ntc.ops.OPERATORS, "twice", None)  # so that it is removed afterwards
    ntc.load_plugin(plugin)
    plugin.unlink()

    def widened(candidate, seed, give_up_above=inf):
        return Fit(ntc.ops.OPERATORS["twice"].shape((21,))[0], ())

    search = searched(widened, 2, None if is_local else cluster)
    assert {each.score for each in search.strategy.members} == {42}


def bred(evaluate, budget, jobs):
    space = ntc.bind("start = sum((w * x[0..9]){1..20})", 10, 1)
    search = Search(Strategy("gp", space, 8))
    with workers.open_pool(space, evaluate, jobs, begin_here=True) as pool:
        list(search.run(pool, budget))
    return search


def test_a_shared_generation_ends_at_the_deadline_where_a_count_repeats_it(monkeypatch):
    now = [0.0]

    def takes_a_second(candidate, seed, give_up_above=inf):
        now[0] += 1
        return Fit(seed % 1000, ())

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(workers._Team, "is_warm", lambda _: False)
    timed = bred(takes_a_second, Budget(seconds=27), 2)
    counted = bred(takes_a_second, Budget(timed.counts.evaluations), 1)
    assert (timed.counts.trained, timed.counts.generations) == (27, 3)
    assert timed.pending_keys == counted.pending_keys
    assert [each[:4] for each in timed.front] == [each[:4] for each in counted.front]


def test_a_search_of_trees_goes_on_without_workers_that_keep_dying(monkeypatch, caplog):
    here = os.getpid()

    def kills_workers(candidate, seed, give_up_above=inf):
        time.sleep(0.005)
        return Fit(seed % 1000, ()) if os.getpid() == here else os._exit(1)

    monkeypatch.setattr(workers, "MOST_RESTARTS", 0)
    space = ntc.bind("start = sum((w * x[0..9]){1..20})", 10, 1)
    search = Search(Strategy("gp", space, 8))
    with workers.open_pool(space, kills_workers, 2, begin_here=True) as pool:
        for _ in search.run(pool, Budget(seconds=60)):
            if caplog.text:
                break
        list(search.run(pool, Budget(goal := search.counts.evaluations + 20)))
    assert "Going on without" in caplog.text
    assert search.counts.evaluations == goal


def test_numpy_has_one_thread_here_as_in_a_worker_and_gets_its_own_back():
    def threads():
        return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        search = bred(lambda *_, **__: Fit(threads(), ()), Budget(1), 1)
        assert (search.leader().score, threads()) == (1, 2)
