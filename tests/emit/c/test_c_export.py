"""What lies around the graph: the preparation, the tasks, the header, the check and the command."""

import importlib.util
import json
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ntc.api.runs import train_architecture
from ntc.cli.app import app
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import GrammarError
from ntc.emit import ExportError, export, export_c
from ntc.emit.c import helpers
from ntc.emit.c.networks.parameters import rounded
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.ir.footprint import footprint
from ntc.prepare.preparation import Column, Signal
from ntc.prepare.steps.bounds import Bounds
from ntc.prepare.steps.scaling import Scaling
from ntc.run.run import open_run
from ntc.space import Space

TREE = "start = concat(sum((w * x[i - 1]){i: inputs}){outputs})"
NETWORK = "start = dense(4) -> tanh -> dense(outputs)"
SMALL = "start = conv(6, 5) -> relu -> maxpool(2) -> global_avg -> dense(outputs)"


def fitted(table, **options):
    return load_dataset(table, DataOptions(**options)).prepare().preparation


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    columns = {
        "day": pd.date_range("2020-01-01", periods=120).astype(str),
        "colour": rng.choice(["red", "green", "blue"], 120),
        "price": rng.normal(50, 5, 120),
        "heat": rng.normal(size=120).cumsum(),
        "sales": rng.gamma(1, 3, 120),
    }
    return pd.DataFrame(columns)


def test_tables_forecasts_and_covariates(c, table, tmp_path):
    plain = table.drop(columns="day")
    regression = fitted(plain, target="sales")
    inputs = Bounds((0, 0, 0, 45, -3), (1, 1, 1, 60, 2))
    regression = replace(regression, input_bounds=inputs, target_bounds=Bounds((1.0,), (6.0,)))
    rolling = {"target": "sales", "date": "day", "lags": "1,2,4", "horizon": 5}
    preparations = [
        regression,
        fitted(plain, target="colour"),
        fitted(table, target="sales", date="day", inputs="sales,heat", lags="3"),
        fitted(
            table, inputs="sales,heat,price,colour", cycles="week", known="price,colour", **rolling
        ),
        fitted(table.drop(columns="colour"), **rolling | {"target": "heat,sales"}),
    ]
    assert preparations[3].forecast.non_negative and preparations[3].drivers
    models = [c.model(text, each) for each in preparations for text in (TREE, NETWORK)]
    signal = Signal((40,), levels=(1,))
    beside = c.preparation((2, 40), signal=signal, per_case=True, covariates=regression)
    beside = replace(beside, input_scaling=Scaling((0.0, 3.0), (1.0, 2.0), 1))  # of the level
    models.append(c.model("start = concat(global_max, covariates) -> dense(outputs)", beside))
    models.append(c.model(SMALL, replace(beside, labels=("a", "b", "c"))))
    c.compile_quietly(c.hold_to_numpy(models, tmp_path)[5::2])


def test_a_tree_works_on_values_whose_products_are_beyond_a_float(c):
    c.needs("cc")
    scaling = Scaling((0.0, 0.0), (1e25, 1e25))
    preparation = c.preparation((2,), input_scaling=scaling, targets=("y",))
    model = c.model("start = (1e30 * x[0])^2 / (1e30 * x[1])^2", preparation)
    assert export_c(model.graph, model.weights, preparation).is_checked
    tiny = replace(preparation, target_scaling=Scaling((0.0,), (1e-50,)))
    with pytest.raises(ExportError, match="predictions lie beyond"):
        export_c(model.graph, model.weights, tiny)
    vast = replace(preparation, input_scaling=Scaling((0.0, 0.0), (1e50, 1.0)))
    with pytest.raises(ExportError, match="inputs lie beyond the range of C's float"):
        export_c(model.graph, model.weights, vast)


def test_users_text_stays_text_and_the_threshold_decides(c, tmp_path):
    words = ("*/ boom /*", 'a"\\', "??/", "\n#error x", "\N{RIGHT-TO-LEFT OVERRIDE}é%s\x001", "/*/")
    columns = (*(Column(w, unit=w) for w in words), Column("kind", categories=words))
    fields = {"inputs": columns, "targets": words[:1], "input_scaling": Scaling()}
    preparation = c.preparation((1,), labels=words, class_weights=(1, 1, 9, 1, 1, 1), **fields)
    model = c.model(
        "start = concat(größe{outputs})\ngröße = {int = w * x[0..6], int * int}", preparation
    )
    files = export_c(model.graph, model.weights, preparation, "odd")
    (tmp_path / "main.c").write_text(r"""
        #include <math.h>
        #include <stdio.h>
        #include "odd.h"
        int main(void) {
            const char *labels[] = ODD_LABELS, *kinds[] = ODD_WORDS_6;
            float endless[ODD_INPUTS], output[ODD_OUTPUTS];
            const float above[] = {0.89f, 0, 0.11f, 0, 0, 0}, below[] = {0.91f, 0, 0.09f, 0, 0, 0};
            for (int i = 0; i < ODD_OUTPUTS; i++) printf("%s|%s|", labels[i], kinds[i]);
            for (int i = 0; i < ODD_INPUTS; i++) endless[i] = INFINITY;
            odd_predict(endless, output);
            printf("%d %d %d", odd_decide(above), odd_decide(below), odd_decide(output));
        }
""")
    paths = files.save(tmp_path), tmp_path / "main.c"
    c.call("gcc", "-std=c99", "-O2", "-Wall", "-Wextra", *paths, "-lm", "-o", tmp_path / "odd")
    expected = "".join(2 * (word.partition("\0")[0] + "|") for word in words) + "2 0 -1"
    assert c.call(tmp_path / "odd").decode() == expected
    c.compile_quietly(paths)


def test_the_header_tells_how_to_call_it(c, table, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    preparation = c.preparation(
        (2, 252),
        inputs=(Column("MLII", unit="mV"), Column("V5")),
        signal=Signal((252,), rate=360.0),
        labels=("N", "V"),
        class_weights=(1.0, 3.0),
        reading={"annotations": "atr", "window": "-0.25s:0.45s"},
        covariates=fitted(table[["colour", "price", "sales"]]),
    )
    model = c.model(SMALL, preparation)
    files = export(model.graph, model.weights, preparation, "c")
    assert not files.is_checked
    for line in [
        "0 to 251: MLII (mV)",
        "252 samples at 360 Hz",
        "The window is -0.25s:0.45s, counted from the event",
        "504: colour, as a code",
        "1 is green",
        "505: price",
        '#define MODEL_WORDS_504 {"blue",',
        "#define MODEL_INPUTS 506",
        "1: V",
        "above 0.25",
        "void model_predict(const float *input, float *output);",
    ]:
        assert line in files.header
    includes = [line for line in files.source.splitlines() if line.startswith("#include")]
    assert includes == ["#include <math.h>", "#include <stdint.h>", '#include "model.h"']


@pytest.mark.parametrize("helper", ["relu", "filled"])
def test_c_that_differs_from_the_model_is_withheld(c, monkeypatch, helper):
    c.needs("cc")
    model = c.model(SMALL, c.preparation((2, 40)))
    wrong = helpers.HELPERS[helper].replace("? 0 :", "? 0.01f * x :").replace("? fill", "? -fill")
    monkeypatch.setitem(helpers.HELPERS, helper, wrong)
    with pytest.raises(ExportError, match="withheld"):
        export_c(model.graph, model.weights, model.preparation)


@pytest.mark.parametrize(("command", "cause"), [('"cc', "no command"), ("false", "Unset CC")])
def test_a_compiler_that_does_not_work_is_an_error(c, monkeypatch, command, cause):
    monkeypatch.setenv("CC", command)
    model = c.model(TREE, c.preparation((2,)))
    with pytest.raises(ExportError, match=cause):
        export_c(model.graph, model.weights, model.preparation)


def test_8_bits_keep_each_channel_to_its_own_scale(c):
    graph = c.model("start = dense(3) -> ridge(outputs)", c.preparation((5,))).graph
    rng, sizes = np.random.default_rng(0), np.array([1e-4, 0, 50])
    inner, head = rng.normal(size=(3, 5)) * sizes[:, None], rng.normal(size=(2, 3)) * sizes
    layers = rounded(graph, [{"weight": w, "bias": np.ones(len(w)) / 3} for w in (inner, head)])
    for layer, matrix, axis in zip(layers, (inner, head), (1, 0), strict=True):
        errors = np.abs(layer["weight"] - matrix).max(axis)
        assert (errors <= np.abs(matrix).max(axis) / 253).all()
        assert errors[0] > 0
        assert (layer["bias"] == 1 / 3).all()


@pytest.mark.parametrize("measure", ["ram", "flash"])
def test_bounds_hold_a_search_to_the_footprint(measure):
    text = "start = conv(2..64, 9) -> relu -> conv(4, 9) -> global_avg -> dense(outputs)\n"
    signature = Signature((2, 500), 2)

    def sizes(bound):
        space = Space(parse_grammar(text + bound), signature)
        graphs = [space.derive(Random(seed)).graph for seed in range(8)]
        return [getattr(footprint(graph, signature), measure) for graph in graphs]

    assert max(sizes(f"require {measure} <= 4_000")) <= 4000 < max(sizes(""))
    with pytest.raises(GrammarError, match=f"no derivation was found with {measure} <= 10"):
        Space(parse_grammar(f"{SMALL}\nrequire {measure} <= 10"), signature).derive(Random(0))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("c") / "run"
    train_architecture(f"{SMALL}\ntrain updates = 20", "pulses", folder)
    return folder


def test_the_command(c, run, tmp_path, monkeypatch):
    def compiled(*more):
        return CliRunner().invoke(app, ["compile", str(run), "--to", "c", *map(str, more)])

    c.needs("cc")
    summary, path = open_run(run).summary, tmp_path / "beat.c"
    facts = json.loads(compiled("-o", path, "--json").stdout)
    assert (facts["ram"], facts["flash"], facts["checked"]) == (
        summary["ram"],
        summary["flash"],
        True,
    )
    assert summary["front"][0]["ram"] == summary["ram"]
    assert "void beat_predict(" in (tmp_path / "beat.h").read_text()

    path.unlink()
    assert "beat.h exists" in compiled("-o", path).stderr
    assert not path.exists()
    assert "-o NAME.c" in compiled().stderr
    assert "cannot name a C file" in compiled("-o", tmp_path / "my-model.c").stderr
    assert "would hide the C library's" in compiled("-o", tmp_path / "signal.c").stderr

    monkeypatch.setenv("CC", "no-such-compiler")
    CliRunner().invoke(app, ["compile", str(run), "-o", str(tmp_path / "bare.c")])
    assert "void bare_predict(" in (tmp_path / "bare.c").read_text()
    done = compiled("-o", path, "--int8", "--force", "--json")
    facts = json.loads(done.stdout)
    assert "NOT run" in done.stderr and not facts["checked"]
    assert facts["flash"] < summary["flash"]
    assert facts["test_before_rounding"] == pytest.approx(summary["test"])
    assert 0 < abs(facts["test"]["log_loss"] - summary["test"]["log_loss"]) < 0.01


@pytest.mark.parametrize("units", [(1, 1), (1e37, 1), (1, 1e-37)])
def test_a_summary_has_sizes_only_for_data_that_c_takes(units, tmp_path):
    x = np.linspace(1, 2, 40)
    table = pd.DataFrame({"x": x * units[0], "y": (x + np.sin(40 * x) / 9) * units[1]})
    summary = train_architecture("start = w * x[0] + w", table, tmp_path / "run").summary
    assert ("ram" in summary) == ("flash" in summary["front"][0]) == (units == (1, 1))


def test_a_cortex_m4_predicts_as_python_does(c, run, capsys, monkeypatch):
    c.needs("arm-none-eabi-gcc", "qemu-system-arm")
    path = Path(__file__).parents[3] / "examples" / "cortex_m4" / "run.py"
    spec = importlib.util.spec_from_file_location("cortex_m4", path)
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    monkeypatch.setattr("sys.argv", ["run.py", str(run)])
    example.main()  # which stops if a prediction differs
    summary = open_run(run).summary
    linked = f"The model's data: {summary['ram']:,} bytes of RAM, {summary['flash']:,} of flash"
    assert linked in capsys.readouterr().out
