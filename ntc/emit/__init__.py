"""A graph to source text, formulas, ONNX or a picture, and source text to a callable."""

from ntc.emit.drawing import draw
from ntc.emit.exports import TARGETS, export, export_onnx
from ntc.emit.loading import load_source
from ntc.emit.modules import build_module, read_weights
from ntc.emit.probe import ExportError
from ntc.emit.targets import default_target, emit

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
