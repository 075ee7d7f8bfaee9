"""Exports of a trained model, each compared with that model before anyone gets it."""

from importlib.util import find_spec

import numpy as np

from ntc.diagnostics import InputError
from ntc.emit.formula.notation import evaluate_formulas
from ntc.emit.targets import TEXT_TARGETS, check_trained, emit
from ntc.emit.verify import ExportError, Probe
from ntc.ir import Graph, Weights
from ntc.prepare.execution import load_source
from ntc.prepare.preparation import Preparation

TARGETS = (*TEXT_TARGETS, "onnx")


def export(
    graph: Graph, weights: Weights, preparation: Preparation | None, target: str
) -> str | bytes:
    """A trained model in any target: bytes for onnx, and else text."""
    if target not in TARGETS:
        raise InputError(f"`{target}` is no target: choose {', '.join(TARGETS)}")
    if target == "onnx":
        return export_onnx(graph, weights, preparation)
    text = emit(graph, target, weights=weights, preparation=preparation)
    probe = Probe(graph, weights, preparation, single=target == "torch" and not graph.is_tree)
    with np.errstate(all="ignore"):
        if target in ("numpy", "torch"):
            _compare_source(probe, text, target)
        else:
            # LaTeX cannot be run, but it prints the same expression as the formula.
            formula = text
            if target == "latex":
                formula = emit(graph, "formula", weights=weights, preparation=preparation)
            features = preparation.signature.features if preparation else ()
            y = evaluate_formulas(formula, features, probe.raw, graph.shapes[-1][0])
            probe.compare(target, y, probe.in_units)
    return text


def export_onnx(graph: Graph, weights: Weights | None, preparation: Preparation | None) -> bytes:
    """An ONNX file that onnxruntime has been seen to run like the torch model."""
    check_trained(graph, weights, preparation)
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise InputError('ONNX needs an extra: run `pip install ".[onnx]"` in a clone of ntc')
    import onnxruntime

    from ntc.emit.onnx_model import onnx_bytes, onnx_dtype

    probe = Probe(graph, weights, preparation, single=not graph.is_tree)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        data = onnx_bytes(graph, weights, preparation)
        session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        [y] = session.run(None, {"x": probe.raw.astype(onnx_dtype(graph))})
    except Exception as error:  # the errors of the two libraries share no other base
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ExportError(f"ONNX cannot run this model ({cause}): compile it to torch") from error
    probe.compare("onnx", y, probe.as_predicted)
    return data


def _compare_source(probe: Probe, text: str, target: str) -> None:
    source, preparation = load_source(text), probe.preparation
    probe.compare(target, source.forward(probe.prepared), np.asarray)
    # Probes are numbers for one step, which is all that `predict` takes from most models.
    if (
        preparation
        and preparation.horizon == 1
        and not any(c.categories for c in preparation.inputs)
    ):
        y = source.predict_proba(probe.raw) if preparation.labels else source.predict(probe.raw)
        probe.compare(target, y.reshape(len(y), -1), probe.as_predicted)
