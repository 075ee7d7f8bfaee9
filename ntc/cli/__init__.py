"""The `ntc` command: arguments and printing only."""

from ntc.cli.app import main

__all__ = ["main"]
