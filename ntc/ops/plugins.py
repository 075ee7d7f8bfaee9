"""Users' operators from files and from installed packages, and where each came from."""

import os
import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ntc.diagnostics import InputError
from ntc.ops.operator import OPERATORS, Operator
from ntc.ops.user_operators import add_operator

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINTS = "ntc.operators"


class Origin(NamedTuple):
    kind: Literal["file", "package"]
    name: str


ORIGINS: dict[Operator, Origin] = {}
"""An operator that a program added by itself has none."""


def load_plugin(path: str | Path) -> None:
    """Run a Python file that calls `add_operator`."""
    if not Path(path).is_file():
        raise InputError(f"the plugin {path} is no file")
    before = set(OPERATORS.values())
    with _explained(f"the plugin {path}", os.fspath(path)):
        runpy.run_path(os.fspath(path), run_name="ntc_plugin")
    if not (added := [each for each in OPERATORS.values() if each not in before]):
        raise InputError(f"the plugin {path} adds no operator: call `ntc.add_operator` in it")
    origin = Origin("file", str(Path(path).absolute()))
    for each in before & ORIGINS.keys() - set(OPERATORS.values()):
        if (other := ORIGINS[each]).kind == "file" and not Path(path).samefile(other.name):
            raise InputError(f"the plugins {other.name} and {path} both add `{each.name}`")
    ORIGINS.update(dict.fromkeys(added, origin))


def add_installed(name: str) -> bool:
    """Add the operator that an installed package offers under this name, if one does."""
    if not (offers := list(_entry_points().select(name=name))):
        return False
    packages = sorted({offer.dist.name if offer.dist else offer.module for offer in offers})
    if len(packages) > 1:
        raise InputError(f"the packages {' and '.join(packages)} both offer `{name}`: remove one")
    with _explained(f"`{name}` of the package {packages[0]}"):
        operator = offers[0].load()
        if not (isinstance(operator, Operator) and operator.name == name):
            raise InputError(f"its entry point {offers[0].value} is no `Operator` of that name")
        ORIGINS[add_operator(operator)] = Origin("package", packages[0])
    return True


def installed_names() -> set[str]:
    """Of the operators that installed packages offer. None of their code is run."""
    return _entry_points().names


@cache
def _entry_points() -> "EntryPoints":
    """This reads every installed package's metadata, so only an unknown name asks for it."""
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


@contextmanager
def _explained(plugin: str, file: str | None = None) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as failure:
        frames = traceback.extract_tb(failure.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == file]
        cause = f"{type(failure).__name__}: {failure}"
        if isinstance(failure, InputError):
            cause = str(failure)
        place = f" at line {lines[-1]}" if lines else ""  # a syntax error names its own
        raise InputError(f"{plugin} failed{place}: {cause}") from failure
