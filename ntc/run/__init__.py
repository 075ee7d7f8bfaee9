"""A run: a search from start to end, its models, and the folder that keeps them."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """The two modules that the manual names load when a user's program reaches for them."""
    if name not in ("comparison", "report"):
        raise AttributeError(f"module 'ntc.run' has no attribute {name!r}")
    return import_module(f"ntc.run.{name}")
