"""Uses each dependency once, for `make lowest-check`. The other tests cover the same ground."""

import subprocess
import sys

import distributed
import numpy as np
import pandas as pd
import pytest

import ntc

NETWORK = "start = conv(2..4, 5, stride=4) -> batchnorm -> gru(2) -> global_max -> dense(outputs)"


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "ntc", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command_searches_with_workers(table_file, tmp_path):
    options = ("--strategy=gp-bayes", "--population=40", "--evaluations=200", "--jobs=2")
    command("search", "sigma-pi", table_file, *options, "-o", tmp_path)
    run = ntc.resume_run(tmp_path, evaluations=240)
    assert run.summary["test"]["nmse"] < 0.5
    assert run.networks
    assert (tmp_path / "report.html").exists()
    assert all(run.model.export(target) for target in ("torch", "onnx", "formula", "latex"))
    assert "<svg" in command("draw", tmp_path)


def test_a_mistake_is_located():
    with pytest.raises(ntc.GrammarError, match="1:"):
        ntc.parse_grammar("start = (w +\nother = w")


def test_a_network_trains_and_exports():
    run = ntc.search_grammar(f"{NETWORK}\ntrain epochs = 1", "pulses", evaluations=2)
    assert all(run.model.export(target) for target in ("numpy", "torch", "onnx"))


@pytest.mark.parametrize(("suffix", "write"), [("parquet", "to_parquet"), ("xlsx", "to_excel")])
def test_other_formats_are_read(table_file, tmp_path, suffix, write):
    getattr(pd.read_csv(table_file), write)(path := tmp_path / f"table.{suffix}", index=False)
    assert sum(ntc.search_grammar("sigma-pi", path, evaluations=5).summary["parts"].values()) == 200


def test_a_forecast_is_made():
    run = ntc.search_grammar("sigma-pi", "sunspots", lags=3, horizon=2, evaluations=20)
    assert len(ntc.predict_data(run, "sunspots").table) > 100


def test_an_estimator_fits():
    x = np.random.default_rng(0).normal(size=(80, 2))
    assert ntc.GrammarClassifier(max_evaluations=20).fit(x, x[:, 0] > 0).score(x, x[:, 0] > 0) > 0.9


def test_a_cluster_trains(table_file):
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, **options) as cluster:
        address = cluster.scheduler_address
        run = ntc.search_grammar("sigma-pi", table_file, evaluations=20, cluster=address)
    assert run.summary["evaluations"] == 20
