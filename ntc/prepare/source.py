"""The numpy source around a graph, gathered from the steps and the task that write it."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from types import ModuleType

from ntc.prepare.execution import load_source

WIDTH = 96


@dataclass
class Source:
    """Top-level code that takes `np` and `forward` as given."""

    constants: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)

    def array(self, name: str, values: Sequence[object], suffix: str = "", why: str = "") -> str:
        """Define a constant, and return its name."""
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
        module = load_source(f"import numpy as np\n\n{self.text()}")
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
