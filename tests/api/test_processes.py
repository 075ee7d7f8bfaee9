"""Runs across real processes: workers, signals, kills and a Dask cluster."""

import itertools
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import ntc

OPTIONS = {"population": 40, "evaluations": 600}
COMMAND = [sys.executable, "-m", "ntc"]


def model(folder):
    return (folder / "model.py").read_bytes(), (folder / "weights.npz").read_bytes()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def alone(table_file, tmp_path_factory):
    return ntc.search_grammar("sigma-pi", table_file, tmp_path_factory.mktemp("r") / "r", **OPTIONS)


def test_workers_and_one_dying_change_nothing(table_file, tmp_path, alone, monkeypatch):
    killed, asked = [], itertools.count()
    # The first three batches run in this process, however soon or late the workers are ready.
    monkeypatch.setattr("ntc.search.workers._Team.is_warm", lambda _: next(asked) >= 3)

    def kill_a_worker(progress):
        if progress.counts.evaluations > 200 and not killed:
            workers = [p for p in psutil.Process().children() if "LokyProcess" in str(p.cmdline())]
            killed.append(workers[-1].kill())

    run = ntc.search_grammar(
        "sigma-pi", table_file, tmp_path / "run", jobs=2, on_progress=kill_a_worker, **OPTIONS
    )
    assert killed
    assert model(run.path) == model(alone.path)


def test_the_hash_seed_changes_nothing(table_file, tmp_path):
    options = {"strategy": "gp-bayes", "population": 60, "evaluations": 300}
    ntc.search_grammar("symbolic", table_file, tmp_path / "here", **options)
    flags = [f"--{name}={value}" for name, value in options.items()]
    subprocess.run(
        [*COMMAND, "search", "symbolic", table_file, *flags, "--jobs=1", "-o", tmp_path / "there"],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        check=True,
        capture_output=True,
    )
    assert model(tmp_path / "here") == model(tmp_path / "there")
    assert len({(tmp_path / each / "learned.ntc").read_text() for each in ("here", "there")}) == 1


def test_a_users_operator_and_a_network_reach_the_workers(monkeypatch):
    smooth = ntc.Operator("smooth", layer="nn.Conv1d($in_channels, $in_channels, 3, padding=1)")
    monkeypatch.setitem(ntc.ops.OPERATORS, "smooth", smooth)  # so that it is removed afterwards
    ntc.add_operator(smooth)
    text = "start = avgpool(8) -> smooth -> conv(2..9, 3) -> global_max -> dense(outputs)"
    runs = [
        ntc.search_grammar(f"{text}\ntrain epochs = 1", "pulses", evaluations=3, jobs=jobs)
        for jobs in (1, 2)
    ]
    assert runs[0].model.source() == runs[1].model.source()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_parent(table_file, tmp_path, how):
    folder = tmp_path / "run"
    command = [*COMMAND, "search", "sigma-pi", table_file, "--time=5m", "--jobs=2", "-o", folder]
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_for((folder / "weights.npz").exists)
        children = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        while how == signal.SIGINT and process.poll() is None:  # an impatient user
            process.send_signal(how)
            time.sleep(0.05)
        errors = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert len(children) >= 2
    wait_for(lambda: all(map(is_gone, children)), 20)
    assert ntc.open_run(folder).model.n_params > 0
    if how == signal.SIGINT:
        assert process.returncode == 130
        assert f"ntc resume {folder}" in errors
        assert "Traceback" not in errors
        assert (folder / "model.py").exists()


KILLER = """
import os, random, signal, sys, time
from pathlib import Path
import ntc, ntc.run.runner

data, root = sys.argv[1], Path(sys.argv[2])
options = {"population": 40, "evaluations": 600}
ntc.run.runner.SAVING_SHARE = 0.7  # so that most kills land inside a write
ntc.search_grammar("sigma-pi", data, root / "warm", **options)
began = time.monotonic()
ntc.search_grammar("sigma-pi", data, root / "timed", **options)
whole, chance, kills, number = time.monotonic() - began, random.Random(0), 0, 0
while kills < 25 or (root / str(number)).exists():
    folder = root / str(number)
    if not (child := os.fork()):
        if (folder / "run.json").exists():
            ntc.resume_run(folder)
        else:
            ntc.search_grammar("sigma-pi", data, folder, **options)
        os._exit(0)
    if kills < 25:
        time.sleep(chance.uniform(0, whole / 2))
        os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL), status
    kills += status != 0
    number += (folder / "run.json").exists() and ntc.open_run(folder).status == "finished"
"""


def test_random_kills_lose_nothing(table_file, tmp_path, alone):
    subprocess.run([sys.executable, "-c", KILLER, table_file, tmp_path], check=True, timeout=280)
    folders = list(tmp_path.glob("[0-9]*"))
    assert folders
    for folder in folders:
        assert model(folder) == model(alone.path)
        generations = [each["generation"] for each in ntc.open_run(folder).generations]
        assert generations == [each["generation"] for each in alone.generations]


def test_a_cluster_that_loses_a_worker_gives_the_local_result(table_file, tmp_path, alone):
    distributed = pytest.importorskip("distributed")
    killed = []
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:

        def kill_a_worker(progress):
            if progress.counts.evaluations > 200 and not killed:
                killed.append(os.kill(cluster.workers[0].pid, signal.SIGKILL))

        run = ntc.search_grammar(
            "sigma-pi",
            table_file,
            tmp_path / "run",
            cluster=cluster.scheduler_address,
            on_progress=kill_a_worker,
            **OPTIONS,
        )
    assert killed
    assert model(run.path) == model(alone.path)
