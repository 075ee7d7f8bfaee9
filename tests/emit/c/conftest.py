import shutil
import subprocess
from random import Random

import numpy as np
import pytest

from ntc.emit import emit, load_source
from ntc.emit.backend import ModelSpec
from ntc.emit.c.c_backend import CBackend
from ntc.emit.c.cases import draw_cases
from ntc.emit.c.check import compare
from ntc.emit.c.networks.parameters import rounded
from ntc.grammar import parse_grammar
from ntc.ir.footprint import footprint
from ntc.ops import WEIGHT
from ntc.ops.tensors.pruned import catalogue_size
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.prepare.steps.scaling import Scaling
from ntc.space import Space

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# The arena begins as NaNs, and the arrays are of the exact size, so a stray read shows.
RUN = """
{{
    extern char {name}_arena[];
    float *input = malloc(4 * {NAME}_INPUTS), *output = malloc(4 * {NAME}_OUTPUTS);
    for (int i = 0; i < {cases}; i++) {{
        memset({name}_arena, 255, {arena});
        if (!fread(input, 4 * {NAME}_INPUTS, 1, stdin)) return 1;
        {name}_predict(input, output);
        fwrite(output, 4, {NAME}_OUTPUTS, stdout);
    }}
    free(input), free(output);
}}"""


class Tools:
    def needs(self, *programs):
        if missing := [each for each in programs if not shutil.which(each)]:
            pytest.skip(f"{missing[0]} is not installed")

    def call(self, *command, **more):
        self.needs(command[0])
        done = subprocess.run(command, capture_output=True, **more)
        assert (done.returncode, done.stderr.decode()[:3000]) == (0, "")
        return done.stdout

    def preparation(self, shape, **fields):
        """Of made-up data, with two targets."""
        columns = tuple(Column(f"c{at}", fill=0.5 + at) for at in range(shape[0]))
        scaling = Scaling(
            (0.25,) * shape[0], tuple(1.5 + at for at in range(shape[0])), len(shape) - 1
        )
        signal = Signal(shape[1:]) if shape[1:] else None
        given = {"inputs": columns, "targets": ("a", "b"), "signal": signal}
        return Preparation(**{**given, "input_scaling": scaling, **fields})

    def model(self, grammar, preparation, seed=0):
        """A derivation, with weights at which each layer matters."""
        grammar = parse_grammar(grammar) if isinstance(grammar, str) else grammar
        graph = Space(grammar, preparation.signature).derive(Random(seed)).graph
        rng = np.random.default_rng(seed)

        def drawn(owner, name, shape):
            if name == "kept":
                return rng.integers(catalogue_size(graph.incoming(owner)), size=shape).astype("f4")
            values = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
            return (0.5 + np.abs(values) if name == "running_var" else values).astype(np.float32)

        weights = [
            rng.normal()
            if graph.operators[owner] is WEIGHT
            else {
                name: drawn(owner, name, each.shape) for name, each in graph.tensors(owner).items()
            }
            for owner in graph.owners
        ]
        return ModelSpec(graph, weights, preparation)

    def hold_to_numpy(self, models, folder, int8=False, flags=()):
        """Build all into one program under the sanitizers. Gives their source files."""
        self.needs("gcc", "nm")
        names = [f"m{at}" for at in range(len(models))]
        files = [CBackend(n, int8).write(m) for n, m in zip(names, models, strict=True)]
        paths = [each.save(folder) for each in files]
        drawn = [draw_cases(model.preparation, 3 + 9 * model.graph.is_tree) for model in models]
        main = [f"#include <{each}.h>" for each in ("stdio", "stdlib", "string")]
        main += [*(f'#include "{name}.h"' for name in names), "int main(void) {"]
        for name, model, cases, own in zip(names, models, drawn, files, strict=True):
            values = int(own.source.split(f" {name}_arena[")[1].split("]")[0])
            arena = values * (8 if model.graph.is_tree else 4)
            main.append(
                RUN.format(name=name, NAME=name.upper(), cases=len(cases.inputs), arena=arena)
            )
        (folder / "main.c").write_text("\n".join([*main, "}", ""]))
        program, flags = folder / "program", ["-std=c99", *WARNINGS, *SANITIZERS, *flags]
        self.call("gcc", *flags, *paths, folder / "main.c", "-lm", "-o", program)
        given = b"".join(cases.inputs.tobytes() for cases in drawn)
        outputs = np.frombuffer(self.call(program, input=given), np.float32)
        symbols = self.call("nm", "-S", program).decode()
        for name, model, cases, own in zip(names, models, drawn, files, strict=True):
            graph, preparation = model.graph, model.preparation
            count = len(cases.inputs) * preparation.outputs * preparation.horizon
            found, outputs = outputs[:count].reshape(len(cases.inputs), -1), outputs[count:]
            weights = rounded(graph, model.weights) if int8 else model.weights
            source = load_source(emit(graph, "numpy", weights=weights, preparation=preparation))
            try:
                compare(model, source.forward, cases, found)
            except Exception as failure:
                failure.add_note(str(folder / f"{name}.c"))
                raise
            rows = [line.split() for line in symbols.splitlines() if f" {name}_" in line]
            size = {row[3].removeprefix(f"{name}_"): int(row[1], 16) for row in rows}
            assert own.ram == size["arena"] + size.get("spans", 0), name
            assert abs(own.flash - size["data"]) <= 3 * int8, name  # the struct's padding
            assert int8 or (own.ram, own.flash) == footprint(graph, preparation.signature)
        return paths

    def compile_quietly(self, paths):
        """In both compilers, as C and as C++. gcc's C is covered by `hold_to_numpy`."""
        self.call("g++", "-xc++", "-fsyntax-only", *WARNINGS, *paths)
        self.call("clang", "-std=c99", "-fsyntax-only", *WARNINGS, *paths)
        self.call("clang", "-xc++", "-fsyntax-only", *WARNINGS, *paths)


@pytest.fixture(scope="session")
def c():
    return Tools()
