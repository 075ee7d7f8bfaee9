"""Writes a trained model as a C99 source file and its header."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ntc.diagnostics import InputError, counted
from ntc.emit.backend import Backend, ModelSpec, Results
from ntc.ir import Graph
from ntc.ir.footprint import footprint, why_no_c

UNTRAINED = "C is for a trained model: train this architecture, and give its run"

# Those of the standard, and those that they include in the common libraries.
_SYSTEM_HEADERS = """
assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdalign
stdarg stdatomic stdbit stdbool stdckdint stddef stdint stdio stdlib stdnoreturn string tgmath
threads time uchar wchar wctype alloca endian features newlib strings unistd"""

_HEAD = """\
#include <math.h>
#include <stdint.h>

#include "{name}.h"

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "gaps are NAN, so compile this file without -ffast-math"
#endif
#if defined(__SIZEOF_INT__) && __SIZEOF_INT__ < 4
#error "this file needs an int of 32 bits"
#endif
#ifdef __cplusplus
#define restrict __restrict
#endif"""


class CFiles(NamedTuple):
    name: str
    source: str
    header: str
    ram: int
    flash: int
    """The bytes of the model's data, without its code, its stack and the caller's arrays."""
    is_checked: bool = False
    """Whether it was compiled, run and compared with the model. That needs a C compiler."""

    def save(self, folder: str | Path) -> Path:
        """Write NAME.c and NAME.h over any that are there, and give the path of the first."""
        (path := Path(folder, f"{self.name}.c")).write_text(self.source, encoding="utf-8")
        path.with_suffix(".h").write_text(self.header, encoding="utf-8")
        return path


class CBackend(Backend):
    name, is_text, network_dtype = "c", False, np.float32

    def __init__(self, prefix: str = "model", int8: bool = False) -> None:
        if not re.fullmatch(r"[A-Za-z]\w*", prefix, re.ASCII):
            raise InputError(
                f"`{prefix}` cannot name a C file and its functions: choose a name such as "
                "`my_model`, of a letter and then letters, digits and _"
            )
        if prefix.lower() in _SYSTEM_HEADERS.split():
            raise InputError(
                f"`{prefix}.h` would hide the C library's header of that name: choose a name "
                f"such as `{prefix}_model`"
            )
        self.prefix, self.int8 = prefix, int8

    def refusal(self, graph: Graph) -> str | None:
        if self.int8 and graph.is_tree:
            return "8 bits are for the layers of a network, and this model is a tree"
        return why_no_c(graph)

    def write(self, model: ModelSpec) -> CFiles:
        from ntc.emit.c.header import write_header
        from ntc.emit.c.prediction import PredictionWriter
        from ntc.emit.c.text import comment
        from ntc.emit.c.unit import Unit

        graph, task, name = model.graph, model.task, self.prefix
        if task is None or model.weights is None:
            raise InputError(UNTRAINED)
        unit = Unit(name, "double" if graph.is_tree else "float", self.int8)
        values = PredictionWriter(unit, graph, model.weights, task.preparation).write()
        size = counted(graph.params, "weight") + ", with its matrices in 8 bits" * self.int8
        about = f"A trained {'tree' if graph.is_tree else 'network'} of {size}. Written by ntc."
        sizes = footprint(graph, task.preparation.signature)
        assert sizes
        ram, flash = sizes.ram, sizes.flash - unit.saved
        about += f" Its data takes {ram:,} bytes of RAM and {flash:,} of flash."
        head = comment(f"{about} See {name}.h."), _HEAD.format(name=name)
        source = "\n\n".join([*head, unit.text(values)])
        return CFiles(name, source, write_header(name, task, about), ram, flash)

    def run(self, written: CFiles, model: ModelSpec, raw: Any, *_: Any) -> Results:
        """Each raw case is a whole `input`."""
        from ntc.emit.c.building import build_and_run

        return Results(predicted=build_and_run(written.name, written.save, raw))
