import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ntc.cli.app import app


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ntc(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def standalone(folder, x, call="predict"):
    """Runs model.py in a Python in which importing ntc fails."""
    np.save("x.npy", x)
    script = (
        f"import sys; sys.modules['ntc'] = None; sys.path.insert(0, {str(folder)!r})\n"
        f"import model, numpy; numpy.save('y.npy', model.{call}(numpy.load('x.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    return np.load("y.npy")


def test_derived_architectures_compile_draw_and_train(table_file):
    shapes = ("--input", "3", "--outputs", "1")
    ntc("derive", "sigma-pi", *shapes, "-n", "2", "--tree", "-o", "drawn")
    assert "class Model" in ntc("compile", "drawn/2.ntc", *shapes, "--to", "torch").stdout
    assert "def init" in ntc("compile", "drawn/2.ntc", *shapes, "--to", "numpy").stdout
    assert "<svg" in ntc("draw", "drawn/2.ntc", *shapes).stdout
    drawn = json.loads(ntc("derive", "sigma-pi", *shapes, "-n", "2", "--json").stdout)
    trained = json.loads(ntc("train", "drawn/2.ntc", table_file, "--json").stdout)
    assert trained["params"] == drawn["architectures"][1]["params"]
    assert trained["run"] == "runs/2-1"


def test_pins_and_bounds_apply():
    flags = ("--input", "3", "--set", "d=1", "--require", "params >= 4", "-n", "5", "--json")
    drawn = json.loads(ntc("derive", "neural-tree", *flags).stdout)["architectures"]
    assert [each["params"] for each in drawn] == [4] * 5


def test_a_tables_model_runs_alone_as_predict_does(table_file):
    flags = ("--evaluations", "300", "--jobs", "1", "-o", "run", "--json")
    summary = json.loads(ntc("search", "sigma-pi", table_file, *flags).stdout)
    assert {"params", "evaluations", "trained", "seconds", "test", "baselines"} <= summary.keys()
    predicted = ntc("predict", "run", table_file)
    assert "nmse" in predicted.stderr
    expected = standalone("run", pd.read_csv(table_file).to_numpy()[:, :3])
    np.testing.assert_allclose(pd.read_csv(io.StringIO(predicted.stdout)).prediction, expected)
    assert ntc("compile", "run", "--to", "formula").stdout.splitlines()[-1].startswith("y = ")
    smaller = json.loads(ntc("compile", "run", "--pick", "1", "--json").stdout)
    assert smaller["params"] == summary["front"][1]["params"] < summary["params"]


def test_heart_rate_beats_persistence(shared_data):
    data = shared_data / "santa-fe-b" / "b1.txt"
    flags = ("--target", "0", "--lags", "3", "--rows", "0:1000")
    budget = ("--test", "0.5", "--evaluations", "1000", "--jobs", "1", "-o", "run")
    printed = ntc("search", "sigma-pi", data, *flags, *budget).stdout
    assert "Left unused: `x1`, `x2`" in printed
    summary = json.loads(ntc("resume", "run", "--json").stdout)
    assert summary["test"]["nmse"] < summary["baselines"]["persistence"]["nmse"]
    rate = np.loadtxt(data)[:1000, 0]
    lags = np.column_stack([rate[2:], rate[1:-1], rate[:-2]])
    predicted = pd.read_csv(io.StringIO(ntc("predict", "run", data, *flags).stdout))
    np.testing.assert_allclose(predicted.prediction[:-1], standalone("run", lags)[:-1])
    assert "model_refitted.py" in printed
    ntc("compile", "run", "--refitted", "-o", "refit/model.py")
    assert predicted.prediction.iloc[-1] == pytest.approx(standalone("refit", lags)[-1])


def test_a_networks_model_runs_alone_as_predict_does(shared_data):
    wfdb = pytest.importorskip("wfdb")
    folder = shared_data / "vt-alarms"
    pd.read_csv(folder / "splits.csv", dtype=str).head(40).to_csv("few.csv", index=False)
    flags = ("--labels", "few.csv", "--target", "alarm", "--split", "split0", "--channels", "0")
    budget = ("--evaluations", "1", "--epochs", "1", "--jobs", "1", "-o", "run")
    assert "majority" in ntc("search", "lfe", folder, *flags, *budget).stdout
    ntc("predict", "run", folder, *flags, "-o", "out.csv")
    table = pd.read_csv("out.csv", dtype={"prediction": str})
    records = [wfdb.read_record(folder / name, layout="uniform") for name in table.record]
    x = np.stack([record.signals.values[:, :1].T for record in records])
    np.testing.assert_allclose(table.p_true, standalone("run", x, "predict_proba")[:, 1], 1e-5)
    assert set(table.prediction) <= {"true", "false"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check sigmapi", "did you mean `sigma-pi`"),
        ("check bad.ntc", "bad.ntc:1:9"),
        ("derive lfe --input 3x", "no shape"),
        ("derive lfe --input 1x99 --set c", "name=value"),
        ("derive lfe --input 1x99 --require params<5", "params < 5"),
        ("compile sigma-pi --input 3", "has no choices"),
        ("compile good.ntc", "--input"),
        ("compile good.ntc --input 3 --to rust", "no target"),
        ("compile good.ntc --input 3 -o bad.ntc", "exists"),
        ("draw good.ntc --input 3 -o x.png", ".svg"),
        ("search sigma-pi nothing.csv", "no file"),
        ("search lfe sunspots --lags 3", "conv"),
        ("search sales.csv forecast", "give the grammar first"),
        ("predict . sunspots", "is no run"),
        ("resume nowhere", "there is no run at nowhere"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(tmp_path, arguments, message):
    (tmp_path / "bad.ntc").write_text("start = nothing")
    (tmp_path / "good.ntc").write_text("start = w * x[0]")
    result = ntc(*arguments.split(), "--json", status=2)
    assert message in result.stderr
    assert message in json.loads(result.stdout)["error"]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["bad.ntc", "good.ntc"]


def test_commands_without_data_load_no_heavy_library():
    script = """
import sys
from ntc.cli.app import app
shapes = ["--input", "1x100", "--outputs", "2"]
for arguments in (
    ["check", "lfe", *shapes],
    ["derive", "lfe", *shapes, "-o", "drawn"],
    ["compile", "drawn/1.ntc", *shapes, "--to", "torch"],
    ["compile", "drawn/1.ntc", *shapes, "--to", "numpy"],
):
    assert not app(arguments, standalone_mode=False)
assert not {"torch", "numba", "pandas", "pgmpy", "sympy", "scipy", "msgspec"} & sys.modules.keys()
assert "ntc.search" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_seeds_repeat_a_search_and_compare_the_runs(table_file):
    flags = ("--evaluations", "20", "--jobs", "1", "--seeds", "3:5", "-o", "many")
    assert "(2)" in ntc("search", "symbolic", table_file, *flags).stdout
    records = [json.loads(Path("many", seed, "run.json").read_text()) for seed in "34"]
    assert [record["settings"]["training"]["seed"] for record in records] == [3, 4]


@pytest.mark.parametrize("name", app.commands)
def test_help_has_an_example_and_the_manual_has_every_option(name):
    assert f"Example:\n    ntc {name} " in ntc(name, "--help").stdout
    manual = (Path(__file__).parents[2] / "docs/reference/cli.md").read_text()
    shown = [each for each in app.commands[name].params if not getattr(each, "hidden", False)]
    flags = [flag for each in shown for flag in each.opts if flag[0] == "-"]
    assert [flag for flag in flags if not re.search(rf"[`\s\[]{flag}\b", manual)] == []


def test_the_shell_completes_commands_and_grammars():
    def offered(words):
        variables = {"COMP_WORDS": words, "COMP_CWORD": str(len(words.split()) - 1)}
        variables["_NTC_COMPLETE"] = "bash_complete"
        return CliRunner().invoke(app, prog_name="ntc", env=variables).output.split()

    assert offered("ntc sea") == ["plain,search"]
    assert offered("ntc search sigm") == ["plain,sigma-pi"]


def test_names_beyond_ascii_print_in_any_locale():
    Path("g.ntc").write_text("start = größe\ngröße = w * x[0]", encoding="utf-8")
    command = [sys.executable, "-m", "ntc", "derive", "g.ntc", "--input", "1"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "größe = w".encode() in subprocess.check_output(command, env=ascii_only)


def test_force_never_replaces_a_part_of_a_run(table_file):
    ntc("search", "sigma-pi", table_file, "--evaluations=5", "--jobs=1", "-o", "run")
    before = Path("run/weights.npz").read_bytes()
    refusal = ntc("compile", "run", "-o", "run/weights.npz", "--force", status=2)
    assert "part of a run" in refusal.stderr
    assert Path("run/weights.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"), [(["--bogus"], "--bogus"), (["--seeds=0:2", "--seed=4"], "leave out")]
)
def test_a_wrong_option_is_reported_as_json(options, message):
    result = ntc("search", "sigma-pi", "sunspots", "--json", *options, status=2)
    assert message in json.loads(result.stdout)["error"]


def test_json_keeps_every_digit_of_a_tiny_prediction(table_file):
    pd.read_csv(table_file).assign(y=lambda frame: frame.y * 1e-13).to_csv("tiny.csv", index=False)
    ntc("search", "sigma-pi", "tiny.csv", "--evaluations=5", "--jobs=1", "-o", "run")
    rows = json.loads(ntc("predict", "run", "tiny.csv", "--json").stdout)["predictions"]
    lines = ntc("predict", "run", "tiny.csv").stdout.splitlines()[1:]
    assert [row["prediction"] for row in rows] == [float(line.split(",")[1]) for line in lines]


@pytest.mark.parametrize("command", ["compile", "draw"])
def test_a_mistyped_run_is_not_taken_for_a_grammar(command):
    flags = ("--to", "c") if command == "compile" else ()
    refusal = ntc(command, "runs/crs", *flags, status=2).stderr
    assert "there is no run or architecture at runs/crs" in refusal


def test_a_forecast_counts_only_the_origins_that_were_scored():
    options = ("--horizon=12", "--test=0.25", "--evaluations=2", "--jobs=1")
    printed = ntc("search", "forecast", "co2", *options, "-o", "run").stdout
    assert "On 121 test cases" in printed  # of 132 months, the last 11 have no whole horizon
