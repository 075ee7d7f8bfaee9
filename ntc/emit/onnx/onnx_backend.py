"""Writes an ONNX file, and runs it in onnxruntime."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np

from ntc.emit.backend import Backend, ExportError, ModelSpec, Results
from ntc.ir import Graph


class OnnxBackend(Backend):
    name, is_text, network_dtype = "onnx", False, np.float32

    def refusal(self, graph: Graph) -> str | None:
        if all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
            return None
        return "ONNX needs the extra `onnx`: run `pip install onnx onnxscript onnxruntime`"

    def write(self, model: ModelSpec) -> bytes:
        from ntc.emit.onnx.onnx_model import onnx_bytes

        with _explained():
            return onnx_bytes(model, self.dtype(model.graph))

    def run(self, written: bytes, model: ModelSpec, raw: Any, _: Any, *beside: Any) -> Results:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        with _explained():
            session = onnxruntime.InferenceSession(written, options, ["CPUExecutionProvider"])
            inputs = zip(("x", "covariates"), (raw, *beside), strict=False)
            [y] = session.run(None, {name: x.astype(self.dtype(model.graph)) for name, x in inputs})
        return Results(predicted=y)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the errors of the two libraries share no other base
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ExportError(f"ONNX cannot run this model ({cause}): compile it to torch") from error
