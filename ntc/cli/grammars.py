"""The commands that read a grammar and no data."""

from collections.abc import Sequence
from pathlib import Path

import click

from ntc.api import architectures
from ntc.cli import arguments as shared
from ntc.cli.command import Command
from ntc.cli.output import print_json, refuse_existing, say, write_new
from ntc.grammar.syntax.printer import format_option

MOST_DERIVED = 1_000_000


@click.command(cls=Command)
@shared.grammar
@shared.shapes()
@click.option("--sites", is_flag=True, help="List the decisions, as `weights` blocks name them.")
@shared.pins_and_bounds
def check(
    grammar: str,
    input: str | None,
    outputs: int,
    names: list[str],
    sites: bool,
    pins: Sequence[str],
    bounds: Sequence[str],
    json: bool,
) -> None:
    """Report every mistake in a grammar, or how large its language is.

    \b
    Example:
      ntc check lfe --input 1x5000 --outputs 2
    """
    loaded = shared.grammar_from(grammar, pins, bounds)
    survey = architectures.check(loaded, input, outputs, names)
    options = {site.path: list(map(format_option, site.options)) for site in loaded.sites.values()}
    for diagnostic in survey.diagnostics:
        say(diagnostic.render() + "\n")
    if json:
        return print_json(survey.to_json() | {"sites": options})
    print("\n".join(survey.lines()))
    if sites and options:
        width = max(map(len, options))
        for path, each in options.items():
            print(f"  {path:{width}}  {' | '.join(each) or 'a range'}")


@click.command(cls=Command)
@shared.grammar
@shared.shapes(required=True)
@click.option(
    "-n",
    "--count",
    type=click.IntRange(1, MOST_DERIVED),
    default=1,
    metavar="N",
    help="How many to draw.",
)
@click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Decides the draws.")
@click.option("--tree", is_flag=True, help="Show each parse tree, with its probabilities.")
@shared.output(metavar="FOLDER", help="Write 1.ntc, 2.ntc and so on.")
@shared.force
@shared.pins_and_bounds
def derive(
    grammar: str,
    input: str,
    outputs: int,
    names: list[str],
    count: int,
    seed: int,
    tree: bool,
    output: Path | None,
    force: bool,
    pins: Sequence[str],
    bounds: Sequence[str],
    json: bool,
) -> None:
    """Draw architectures from a grammar.

    \b
    Example:
      ntc derive neural-tree --input 3 --outputs 1 -n 2 --tree
    """
    paths = [output / f"{number}.ntc" for number in range(1, count + 1)] if output else []
    for path in paths:
        refuse_existing(path, force)
    loaded = shared.grammar_from(grammar, pins, bounds)
    drawn = architectures.derive(loaded, input, outputs, count, seed, names)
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
