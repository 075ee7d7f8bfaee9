"""A graph to source text, and source text to a callable."""

from ntc.emit.loading import load_source
from ntc.emit.modules import build_module, read_weights
from ntc.emit.targets import default_target, emit

__all__ = ["build_module", "default_target", "emit", "load_source", "read_weights"]
