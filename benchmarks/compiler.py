"""The front end's speed: `python benchmarks/compiler.py`.

Commands are timed beside the import of their libraries, deriving beside DEAP, and every stage
at a usual size and at ten times that. The language server is timed as an editor sees it.
"""

import asyncio
import gc
import operator
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter
from timeit import repeat

from deap import gp
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

import ntc
from ntc.grammar import shipped_grammars
from ntc.space import Parent

REPEATS = 7
FEATURES = 8
BINARY_TREES = """
start = t
t = x[0..inputs-1] @2 | t + t @2 | t * t @2 | t -> sin
require depth(t) <= 7
"""


def fastest(function, repeats=REPEATS):
    return min(repeat(function, gc.enable, number=1, repeat=repeats))


def commands():
    def seconds(*command):
        return fastest(lambda: subprocess.run(command, check=True, capture_output=True))

    program = str(Path(sys.executable).with_name("ntc"))
    imports = seconds(sys.executable, "-c", "import lark, numpy, networkx")
    print(f"| Command | Seconds | Over the imports ({imports:.2f} s) |\n|---|---|---|")
    for grammar, shape in (("sigma-pi", "8"), ("lfe", "1x5000")):
        shapes = ("--input", shape, "--outputs", "2")
        with tempfile.TemporaryDirectory() as folder:
            architecture = Path(folder, "drawn.ntc")
            architecture.write_text(ntc.derive(grammar, shape, 2)[0].text)
            for name, *arguments in (
                (f"check {grammar}", "check", grammar),
                (f"check {grammar} --input", "check", grammar, *shapes),
                (f"derive {grammar}", "derive", grammar, *shapes),
                (f"compile {grammar} --to numpy", "compile", architecture, *shapes, "--to=numpy"),
                (f"compile {grammar} --to torch", "compile", architecture, *shapes, "--to=torch"),
            ):
                taken = seconds(program, *arguments)
                print(f"| `{name}` | {taken:.2f} | {taken / imports:.1f}x |")


def deap_costs():
    """Seconds to generate and compile a tree, by its number of nodes."""
    primitives = gp.PrimitiveSet("tree", FEATURES)
    for function, arity in ((operator.add, 2), (operator.mul, 2), (operator.neg, 1)):
        primitives.addPrimitive(function, arity)
    costs = defaultdict(list)
    random.seed(0)
    for _ in range(20_000):
        began = perf_counter()
        tree = gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 0, 7))
        gp.compile(tree, primitives)
        costs[len(tree)].append(perf_counter() - began)
    return {size: sum(times) / len(times) for size, times in costs.items()}


def deriving():
    costs = deap_costs()
    print("\n| Grammar | Counting | Nodes | DEAP, µs a node | Deriving | Mutating |")
    print("|---|---|---|---|---|---|")
    for name in ("binary trees", "symbolic", "neural-tree", "sigma-pi"):
        for row in deriving_rows(BINARY_TREES if " " in name else name, costs):
            print(f"| {' | '.join([name, *row])} |")


def deriving_rows(grammar, costs):
    """DEAP needs a node for each `w` and for its product, which a grammar's `nodes` leaves out."""
    space = ntc.bind(grammar, FEATURES, 1)

    def draws():
        rng = random.Random(0)
        return (space.derive(rng) for _ in range(2000))

    def mutate():
        rng, shares = random.Random(0), dict.fromkeys(ntc.space.MUTATIONS, 1)
        for parent in parents:
            space.mutate(parent, rng, shares)

    parents = [Parent(each.derivation, each.inherited) for each in draws()]
    times = fastest(lambda: sum(1 for _ in draws()), 3), fastest(mutate, 3)
    for counting, sizes in (
        ("every node", [len(each.graph.rows) - 2 for each in draws()]),
        ("`nodes`", [each.graph.size for each in draws()]),
    ):
        nearest = {ours: min(costs, key=lambda size: abs(size - ours)) for ours in set(sizes)}
        theirs = sum(costs[nearest[ours]] / nearest[ours] * ours for ours in sizes)
        per_node = 1e6 / sum(sizes)
        ours = (f"{each * per_node:.1f} ({theirs / each:.1f}x)" for each in times)
        yield counting, f"{sum(sizes) / len(sizes):.0f}", f"{theirs * per_node:.1f}", *ours


def stages(rules):
    """Seconds for each stage, on a grammar of this many rules and a tree of six nodes for each."""
    text = f"start = sum({', '.join(f'r{n}' for n in range(rules))})\n" + "\n".join(
        f"r{n} = w * x[0..7] + w * (x[{n % 8}] * x[0..7] -> (tanh | sin))" for n in range(rules)
    )
    grammar = ntc.parse_grammar(text)
    space = ntc.bind(grammar, FEATURES, 1)
    drawn = ntc.Architecture(space, space.derive(random.Random(0)))
    return {
        "Parse and check": fastest(lambda: ntc.bind(ntc.parse_grammar(text), FEATURES, 1), 3),
        "Derive": fastest(lambda: space.derive(random.Random(0))),
        "Print": fastest(lambda: space.architecture(drawn.candidate.derivation), 3),
        "Emit numpy": fastest(lambda: drawn.source("numpy"), 3),
        "Emit torch": fastest(lambda: drawn.source("torch"), 3),
    }


def growth():
    usual, large = stages(30), stages(300)
    print("\n| Stage | 30 rules, ms | 300 rules, ms | Ratio |\n|---|---|---|---|")
    for stage, small in usual.items():
        big = large[stage]
        print(f"| {stage} | {small * 1e3:.1f} | {big * 1e3:.1f} | {big / small:.1f} |")


async def editor():
    """From sending a keystroke at the end of each shipped grammar to having its diagnostics."""
    client, reports = LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: reports.put_nowait(params))
    await client.start_io(sys.executable, "-m", "ntc", "lsp")
    await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
    print("\n| Grammar | Median ms to diagnostics | Most |\n|---|---|---|")
    for name, path in shipped_grammars().items():
        text, uri, typed, times = path.read_text(), path.as_uri(), "let more = 1 | 2 @3", []
        opened = lsp.DidOpenTextDocumentParams(lsp.TextDocumentItem(uri, "ntc", 0, text))
        client.text_document_did_open(opened)
        await reports.get()
        for keys in range(1, len(typed) + 1):
            change = lsp.TextDocumentContentChangeWholeDocument(text + typed[:keys])
            document, began = lsp.VersionedTextDocumentIdentifier(keys, uri), perf_counter()
            client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
            while (await reports.get()).version != keys:
                pass
            times.append(1e3 * (perf_counter() - began))
        client.text_document_did_close(
            lsp.DidCloseTextDocumentParams(lsp.TextDocumentIdentifier(uri))
        )
        await reports.get()
        print(f"| `{name}` | {median(times):.0f} | {max(times):.0f} |")
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


if __name__ == "__main__":
    commands()
    deriving()
    growth()
    asyncio.run(editor())
