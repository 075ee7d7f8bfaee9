"""Gathers one C file: its constants, and its functions with the helpers that they call."""

import re
from collections.abc import Iterable, Sequence
from string import Template

import numpy as np

from ntc.emit.c.helpers import HELPERS
from ntc.emit.c.text import INDENT, Names, comment, initialiser, number

_BYTES = ("int8_t", "uint8_t")


class Unit:
    def __init__(self, name: str, real: str, int8: bool) -> None:
        self.name, self.real, self.int8 = name, real, int8
        self.arena = f"{name}_arena"
        self.names = Names()
        self.definitions: list[str] = []
        self._members: dict[str, tuple[str, Sequence[str], str]] = {}

    def number(self, value: float) -> str:
        return number(value, self.real)

    def store(self, name: str, kind: str, items: Sequence[str], why: str = "") -> str:
        """Add an array to the constants, and give the expression for it."""
        self._members[name] = kind, items, why
        return f"{self.name}_data.{name}"

    def array(self, name: str, values: np.ndarray | Sequence[float], why: str = "") -> str:
        flat = np.ravel(values)
        if (kind := f"{flat.dtype}_t") in _BYTES:
            return self.store(name, kind, [str(each) for each in flat.tolist()], why)
        return self.store(name, self.real, [self.number(each) for each in flat.tolist()], why)

    @property
    def saved(self) -> int:
        """The bytes by which matrices of 8 bits, with their scales, are smaller than floats."""
        kinds = {name: (kind, len(items)) for name, (kind, items, _) in self._members.items()}
        matrices = {name: count for name, (kind, count) in kinds.items() if kind == "int8_t"}
        return sum(3 * count - 4 * kinds[f"{name}_scale"][1] for name, count in matrices.items())

    def record(self, reals: Iterable[float], *wholes: int) -> str:
        return f"{{{', '.join([*map(self.number, reals), *map(str, wholes)])}}}"

    def text(self, values: int) -> str:
        """All but the file's head, for an arena of so many values."""
        members = sorted(self._members.items(), key=lambda each: each[1][0] in _BYTES)
        declared = [
            f"{INDENT}{kind} {name}[{len(items)}];" + f" {comment(why)}" * bool(why)
            for name, (kind, items, why) in members
        ]
        struct = f"const struct {self.name}_constants"
        declaration = [
            "/* All that was learned. Its values are at the end of the file. */",
            *(f"struct {self.name}_constants {{", *declared, "};"),
            f"extern {struct} {self.name}_data;",
        ]
        arena = "/* Working memory. Nothing in it is kept from one prediction to the next. */\n"
        arena += f"{self.real} {self.arena}[{values}];"
        stored = [f"{INDENT}/* {name} */\n{initialiser(items)}" for name, (_, items, _) in members]
        helpers = self._helpers("\n".join([*declared, *self.definitions]))
        types = [each for each in helpers if "typedef" in each or "#define" in each]
        functions = [each for each in helpers if each not in types]
        data = "\n".join([f"{struct} {self.name}_data = {{", *stored, "};"])
        parts = [*types, "\n".join(declaration), arena, *functions, *self.definitions, data]
        return "\n\n".join(parts) + "\n"

    def _helpers(self, code: str) -> list[str]:
        """Only those in use, since compilers warn of the others. Each follows those it needs."""
        fields = {
            "real": self.real,
            "f": "f" * (self.real == "float"),
            "matrix": "int8_t" if self.int8 else "float",
            "arena": self.arena,
            "data": f"{self.name}_data",
        }
        used, found = _words(code), []
        for name, text in reversed(HELPERS.items()):
            if name in used:
                found.append(Template(text).substitute(fields).strip())
                used |= _words(text)
        return found[::-1]


def _words(code: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)))
