"""A graph to source text, formulas, ONNX or a picture, and source text to a callable."""

from ntc.emit.exports import TARGETS, export, export_onnx
from ntc.emit.picture.svg import draw
from ntc.emit.python.torch_modules import build_module, read_weights
from ntc.emit.targets import default_target, emit
from ntc.emit.verify import ExportError
from ntc.prepare.execution import load_source

__all__ = [
    "TARGETS",
    "ExportError",
    "build_module",
    "default_target",
    "draw",
    "emit",
    "export",
    "export_onnx",
    "load_source",
    "read_weights",
]
