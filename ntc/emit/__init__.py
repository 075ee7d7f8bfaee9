"""A graph to source text, formulas, ONNX or a picture, and source text to a callable."""

from ntc.emit.backend import ExportError
from ntc.emit.c.c_backend import CFiles
from ntc.emit.exports import default_target, emit, export, export_c, export_onnx, find_backend
from ntc.emit.picture.svg import draw
from ntc.emit.pytorch.torch_modules import bounded_constants, build_module, read_weights
from ntc.prepare.source import load_source

__all__ = [
    "CFiles",
    "ExportError",
    "bounded_constants",
    "build_module",
    "default_target",
    "draw",
    "emit",
    "export",
    "export_c",
    "export_onnx",
    "find_backend",
    "load_source",
    "read_weights",
]
