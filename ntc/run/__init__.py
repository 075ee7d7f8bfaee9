"""The run folder: its models, journal, checkpoint and report."""

from ntc.run.model import Model
from ntc.run.run import Run, open_run

__all__ = ["Model", "Run", "open_run"]
