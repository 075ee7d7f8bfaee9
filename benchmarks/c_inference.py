"""The C export: `python benchmarks/c_inference.py [RUN ...]` times one record beside onnxruntime.

Without runs, it draws networks with seeded weights. With `--int8`, it trains one network for each
set of the archive, and scores it with its matrices as floats and in 8 bits.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import ctypes
import shlex
import subprocess
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import process_time
from timeit import timeit

import ledger
import numpy as np
import onnxruntime

import ntc
from ntc.data.loading import load_dataset
from ntc.emit import export_c, export_onnx, read_weights
from ntc.emit.pytorch.torch_modules import seeded_module
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.space import Space

DRAWN = [("signal", (3, 5000)), ("signal", (1, 252)), ("lfe", (1, 5000))]
COMPILERS = ["gcc -O3 -march=native", "clang -O3 -march=native"]
ROUNDS, SECONDS_A_ROUND = 15, 0.01
UPDATES = 150


def drawn_models():
    for grammar, shape in DRAWN:
        columns = tuple(Column(str(at)) for at in range(shape[0]))
        preparation = Preparation(columns, ("y",), (0, 1), Signal(shape[1:]), per_case=True)
        graph = Space(ntc.load_grammar(grammar), preparation.signature).derive(Random(0)).graph
        yield f"`{grammar}`", graph, read_weights(graph, seeded_module(graph, None)), preparation


def stored_models(runs):
    for path in runs:
        model = ntc.open_run(path).model
        yield path.name, model.graph, model.weights, model.preparation


def in_onnxruntime(model, x):
    """With all its rewrites, and with bound arrays, which spare it copies."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(export_onnx(*model), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output(session.get_outputs()[0].name)
    return partial(session.run_with_iobinding, binding), session.run(None, {"x": x})[0]


def in_c(files, compiler, x, expected):
    with TemporaryDirectory() as folder:
        library = Path(folder, "model.so")
        shared = ["-shared", "-fPIC", "-Wl,-Bsymbolic", "-lm", "-o", library]
        subprocess.run([*shlex.split(compiler), files.save(folder), *shared], check=True)
        predict = ctypes.CDLL(str(library)).model_predict
    y = np.zeros_like(expected)
    call = partial(predict, *(each.ctypes.data_as(ctypes.c_void_p) for each in (x, y)))
    call()
    np.testing.assert_allclose(y, expected, rtol=1e-3, atol=1e-4)
    return call


def time_records(models, compilers):
    rows = []
    for name, *model in models:
        shape, files = model[0].shapes[0], export_c(*model)
        x = np.random.default_rng(0).normal(size=(1, *shape)).astype(np.float32)
        peer, expected = in_onnxruntime(model, x)
        calls = [peer, *(in_c(files, compiler, x, expected) for compiler in compilers)]
        number = max(3, int(3 * SECONDS_A_ROUND / timeit(peer, timer=process_time, number=3)))
        # In turns, so that a slow spell of the machine hits all alike.
        rounds = [
            [timeit(call, timer=process_time, number=number) for call in calls]
            for _ in range(ROUNDS)
        ]
        theirs, *ours = 1e6 * np.min(rounds, axis=0) / number
        sizes = "x".join(map(str, shape)), f"{model[0].params:,}", f"{files.ram:,}"
        rows.append(
            [name, *sizes, f"{theirs:.0f}", *(f"{t:.0f} ({theirs / t:.1f}x)" for t in ours)]
        )
    head = ["Model", "Input", "Parameters", "RAM", "onnxruntime", *(f"`{c}`" for c in compilers)]
    ledger.print_table("Microseconds of CPU time for one record", head, rows)


def score_in_8_bits(folder):
    rows = []
    for seed, path in enumerate(sorted(folder.glob("archive/**/*.npz"))):
        data = load_dataset(path)
        grammar = ntc.load_grammar("signal", {"updates": UPDATES, "members": 1})
        space = Space(grammar, data.signature)
        architecture = space.architecture(space.derive(Random(seed)).derivation)
        model = ntc.train_architecture(architecture, data).model
        both = (data.assess(m.standalone, m.preparation) for m in (model, model.in_8_bits()))
        flash = (model.export_c(int8=int8).flash for int8 in (False, True))
        rows.append([path.stem, *(each["test"]["accuracy"] for each in both), *flash])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    shown = [[name, f"{a:.4f}", f"{b:.4f}", f"{c:,.0f}", f"{d:,.0f}"] for name, a, b, c, d in rows]
    head = ["Set", "Floats", "8 bits", "Flash", "Flash in 8 bits"]
    ledger.print_table("Test accuracy", head, shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path)
    parser.add_argument("--cc", action="append", help="A compiler and its flags. Repeatable.")
    parser.add_argument("--int8", action="store_true")
    parser.add_argument("--data", type=Path, default=ledger.DATA)
    options = parser.parse_args()
    if options.int8:
        return score_in_8_bits(options.data)
    compilers = options.cc or COMPILERS
    time_records(stored_models(options.runs) if options.runs else drawn_models(), compilers)


if __name__ == "__main__":
    main()
