"""The numpy source around a graph, gathered from the steps and the task, and run as a module."""

import linecache
import textwrap
import weakref
from collections.abc import Iterable, Sequence
from itertools import count
from types import ModuleType

WIDTH = 96
IMPORTS = "import re\nimport unicodedata\n\nimport numpy as np"
_serials = count(1)


class Source:
    """Top-level code that takes `IMPORTS` and `forward` as given."""

    def __init__(self) -> None:
        self.constants: list[str] = []
        self.functions: list[str] = []
        self.prefix = ""
        """Sets the arrays of a second input apart."""

    def array(self, name: str, values: Sequence[object], suffix: str = "", why: str = "") -> str:
        """Define a constant, and return its name."""
        name = self.prefix + name
        if why:
            self.constants.append(f"# {why}")
        self.constants.append(literal(f"{name} = np.array(", values, f"){suffix}"))
        return name

    def function(self, head: str, summary: str, body: Iterable[str]) -> None:
        lines = "\n".join([f'"""{summary}"""', *body])
        self.functions.append(f"def {head}:\n{textwrap.indent(lines, '    ')}")

    def text(self) -> str:
        return "\n\n\n".join(["\n".join(self.constants), *self.functions]) + "\n"

    def load(self, forward: object = None) -> ModuleType:
        module = load_source(f"{IMPORTS}\n\n{self.text()}")
        vars(module)["forward"] = forward
        return module


def literal(before: str, values: Sequence[object], after: str, indent: str = "") -> str:
    """A list between two pieces of code, with lines broken between its items."""
    rows = [list(value) if isinstance(value, tuple) else value for value in values]
    if len(line := f"{indent}{before}{rows!r}{after}") <= WIDTH:
        return line
    inner = indent + "    "
    lines: list[str] = []
    for row in rows:
        if isinstance(row, list):
            lines.append(literal("", row, ",", inner))
        elif lines and len(lines[-1]) + len(repr(row)) + 2 <= WIDTH:
            lines[-1] += f" {row!r},"
        else:
            lines.append(f"{inner}{row!r},")
    return "\n".join([f"{indent}{before}[", *lines, f"{indent}]{after}"])


def per_channel(axes: int) -> str:
    """An index that lets a value for each channel broadcast over so many further axes."""
    return f"[:{', None' * axes}]" if axes else ""


class _Lines:
    """Keeps a source in `linecache` for as long as anything that it defined is alive."""

    def __init__(self, filename: str, text: str) -> None:
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        weakref.finalize(self, linecache.cache.pop, filename, None)


def load_source(text: str) -> ModuleType:
    """Run source that ntc emitted. The module is in no registry, so it is freed like any object."""
    filename = f"<ntc model {next(_serials)}>"
    module = ModuleType("ntc_model")
    vars(module)["__lines__"] = _Lines(filename, text)
    exec(compile(text, filename, "exec", dont_inherit=True), vars(module))
    return module
