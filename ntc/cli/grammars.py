"""The commands that read a grammar and no data."""

from pathlib import Path
from typing import Annotated

import typer

from ntc.api import architectures
from ntc.cli import arguments as shared
from ntc.cli.output import print_json, refuse_existing, say, table, write_new
from ntc.grammar.printer import format_option

MOST_DERIVED = 1_000_000


def check(
    grammar: shared.GrammarName,
    input: shared.OptionalInput = None,
    outputs: shared.Outputs = 1,
    names: shared.Names = "",
    sites: Annotated[
        bool, typer.Option("--sites", help="List the decisions, as `weights` blocks name them.")
    ] = False,
    pins: shared.Pins = None,
    bounds: shared.Bounds = None,
    json: shared.Json = False,
) -> None:
    """Report every mistake in a grammar, or how large its language is.

    Example: ntc check lfe --input 1x5000 --outputs 2
    """
    loaded = shared.grammar_from(grammar, pins, bounds)
    survey = architectures.check(loaded, input, outputs, shared.names_from(names))
    options = {site.path: list(map(format_option, site.options)) for site in loaded.sites.values()}
    for diagnostic in survey.diagnostics:
        say(diagnostic.render() + "\n")
    if json:
        return print_json(survey.to_json() | {"sites": options})
    print("\n".join(survey.lines()))
    if sites and options:
        paths = table([[path] for path in options])
        width = max(map(len, paths))
        for path, each in zip(paths, options.values(), strict=True):
            print(f"{path:{width}}  {' | '.join(each) or 'a range'}")


def derive(
    grammar: shared.GrammarName,
    input: shared.Input,
    outputs: shared.Outputs = 1,
    names: shared.Names = "",
    count: Annotated[
        int, typer.Option("-n", "--count", min=1, max=MOST_DERIVED, help="How many to draw.")
    ] = 1,
    seed: Annotated[int, typer.Option(min=0, help="Decides the draws.")] = 0,
    tree: Annotated[
        bool, typer.Option("--tree", help="Show each parse tree, with its probabilities.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="Write 1.ntc, 2.ntc and so on."),
    ] = None,
    force: shared.Force = False,
    pins: shared.Pins = None,
    bounds: shared.Bounds = None,
    json: shared.Json = False,
) -> None:
    """Draw architectures from a grammar.

    Example: ntc derive neural-tree --input 3 --outputs 1 -n 2 --tree
    """
    paths = [output / f"{number}.ntc" for number in range(1, count + 1)] if output else []
    for path in paths:
        refuse_existing(path, force)
    loaded = shared.grammar_from(grammar, pins, bounds)
    drawn = architectures.derive(loaded, input, outputs, count, seed, shared.names_from(names))
    texts = [_annotated(architecture, tree) for architecture in drawn]
    for path, text in zip(paths, texts, strict=False):
        write_new(path, text, force)
    if output:
        say(f"Wrote {count} architecture{'s' * (count > 1)} to {output}")
    if json:
        records = [
            {"text": each.text, "params": each.n_params, "nodes": each.graph.size}
            | {"flops": each.graph.flops}
            | ({"tree": each.tree} if tree else {})
            for each in drawn
        ]
        print_json({"architectures": records, "files": list(map(str, paths))})
    elif not output:
        print("\n".join(texts), end="")


def _annotated(architecture: architectures.Architecture, with_tree: bool) -> str:
    """Remarks are comments, so that what is printed can be read back."""
    graph = architecture.graph
    remarks = [f"{graph.params:,} params, {graph.size:,} nodes, {graph.flops:,} flops"]
    remarks += architecture.tree.split("\n") if with_tree else []
    return "".join(f"# {line}\n" for line in remarks) + architecture.text
