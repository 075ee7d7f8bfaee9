import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from ntc.cli.models import compile as compile_command
from ntc.diagnostics import InputError
from ntc.emit import ExportError, emit, export, export_onnx, find_backend, load_source
from ntc.emit.exports import BACKENDS
from ntc.emit.formula import readable
from ntc.emit.onnx import onnx_backend
from ntc.emit.python.numpy_source import NumpyBackend
from ntc.ops import OPERATORS
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.prepare.steps.scaling import Scaling

COLUMNS = tuple(map(Column, ("a", "class", "rate (%)")))
TABLE = Preparation(
    COLUMNS,
    ("y",),
    input_scaling=Scaling((300.1, 0.0, -2.0), (12.3, 1.0, 0.01)),
    target_scaling=Scaling((1000.7,), (0.3,)),
)
TREE = "start = w * tanh(w * x[0] + w * x[2]) + w"
NETWORK = """
    start = conv(4, 4, stride=2) -> batchnorm -> random_flip
         -> concat(maxpool(3, 1), avgpool(2) -> upsample(2) -> resize(13), avgpool(4, 1))
         -> layernorm -> attention(2) -> gru(3) -> x + w * gelu -> x * global_max
         -> concat(flatten, global_avg) -> dense(outputs)
"""


def run_onnx(data, x):
    session = pytest.importorskip("onnxruntime").InferenceSession(data)
    return session.run(None, {"x": x})[0], session.get_modelmeta()


@pytest.mark.parametrize("target", ["numpy", "torch", "formula"])
@pytest.mark.parametrize("fault", [1e-3, np.nan])
def test_an_export_with_one_wrong_weight_is_withheld(derive, monkeypatch, target, fault):
    graph, weights = derive(TREE)

    kind = type(find_backend(target))
    write, wrong = kind.write, [weights[0] + fault, *weights[1:]]
    export(graph, weights, TABLE, target)
    monkeypatch.setattr(kind, "write", lambda it, model: write(it, replace(model, weights=wrong)))
    with pytest.raises(InputError, match=f"the {target} export gives|not finite"):
        export(graph, weights, TABLE, target)


@pytest.mark.parametrize("fault", [1e-3, np.nan])
def test_latex_with_one_wrong_weight_is_withheld(derive, monkeypatch, fault):
    graph, weights = derive(TREE)
    read, wrong = readable.read_tree, [weights[0] + fault, *weights[1:]]
    export(graph, weights, TABLE, "latex")
    monkeypatch.setattr(readable, "read_tree", lambda *a: read(*a[:2], wrong, *a[3:]))
    with pytest.raises(ExportError, match="no short formula predicts what the model does"):
        export(graph, weights, TABLE, "latex")


def test_wrong_scaling_in_predict_is_caught(derive, monkeypatch):
    write = NumpyBackend.write
    monkeypatch.setattr(NumpyBackend, "write", lambda *a: write(*a).replace("12.3", "12.4"))
    with pytest.raises(ExportError):
        export(*derive(TREE), TABLE, "numpy")


def test_a_model_that_magnifies_rounding_still_exports(derive):
    graph, weights = derive("start = sin(w * exp(40 * x[0] + w) * (w * x[1] + w)) + x[2]")
    assert export(graph, weights, TABLE, "formula").startswith("y = ")


def test_exporting_leaves_the_global_generator_alone(derive):
    graph, weights = derive("start = dense(1)")
    before = torch.get_rng_state()
    export(graph, weights, TABLE, "torch")
    assert torch.equal(before, torch.get_rng_state())


def test_an_onnx_tree_takes_raw_values_and_answers_in_the_users_units(derive, capfd):
    pytest.importorskip("onnxscript")
    names = [name for name, op in OPERATORS.items() if op.expression]
    terms = ", ".join(f"w * {name}(w * x[{at % 3}])" for at, name in enumerate(names))
    graph, weights = derive(f"start = sum({terms}, x[0] / x[1], 0.1)")
    data = export(graph, weights, TABLE, "onnx")
    assert capfd.readouterr() == ("", "")
    assert b"site-packages" not in data
    x = np.array([[310.0, 0.5, -2.01], [290.0, -1.0, -1.98], [np.nan, 1.0, -2.0]])
    y, metadata = run_onnx(data, x)
    model = load_source(emit(graph, "numpy", weights=weights, preparation=TABLE))
    np.testing.assert_allclose(y[:2, 0], model.predict(x[:2]), rtol=1e-9)
    assert np.isnan(y[2, 0])
    assert json.loads(metadata.custom_metadata_map["inputs"]) == ["a", "class", "rate (%)"]
    assert "raw values" in metadata.description


@pytest.mark.parametrize("levels", [(), (1,)])
def test_an_onnx_network_gives_the_probabilities_of_predict_proba(derive, levels):
    pytest.importorskip("onnxscript")
    signal, scaling = Signal((25,), levels=levels), Scaling((0, 2, 0), (1, 3, 1), 1)
    preparation = Preparation(
        COLUMNS, ("alarm",), ("no", "yes"), signal, per_case=True, input_scaling=scaling
    )
    graph, weights = derive(NETWORK, (3, 25), 2)
    x = np.random.default_rng(1).normal(50, 20, (1, 3, 25)).astype(np.float32)
    x[0, 1] = 0.1
    y, metadata = run_onnx(export(graph, weights, preparation, "onnx"), x)
    model = load_source(export(graph, weights, preparation, "numpy"))
    np.testing.assert_allclose(y, model.predict_proba(x), atol=1e-5)
    assert json.loads(metadata.custom_metadata_map["outputs"]) == ["no", "yes"]


def test_onnx_keeps_class_weights_under_their_released_key(derive):
    pytest.importorskip("onnxscript")
    preparation = Preparation(COLUMNS, ("alarm",), ("no", "yes"), class_weights=(1.0, 3.0))
    graph, weights = derive("start = w * x[0]", outputs=2)
    _, metadata = run_onnx(export(graph, weights, preparation, "onnx"), np.ones((1, 3)))
    assert json.loads(metadata.custom_metadata_map["stakes"]) == [1, 3]


def test_an_untrained_onnx_file_is_checked_too(derive, monkeypatch):
    pytest.importorskip("onnxscript")
    from ntc.emit.onnx import onnx_model

    text = "start = conv(2, 2) -> maxpool(2) -> flatten -> dense(1)"
    graph, others = derive(text, (1, 5, 3), seed=1)
    data = export_onnx(graph, None, None)
    assert run_onnx(data, np.zeros((7, 1, 5, 3), np.float32))[0].shape == (7, 1)
    monkeypatch.setattr(onnx_model, "onnx_bytes", lambda *_: data)
    with pytest.raises(ExportError, match="the onnx export gives"):
        export_onnx(graph, others, None)


def test_a_missing_extra_is_named(derive, monkeypatch):
    monkeypatch.setattr(onnx_backend, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install onnx "):
        export_onnx(*derive(TREE), None)


def test_the_help_of_compile_lists_every_back_end():
    [option] = [each for each in compile_command.params if each.name == "to"]
    assert option.metavar.split("|") == [backend.name for backend in BACKENDS]
