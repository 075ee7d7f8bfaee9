"""The command that learns a grammar's probabilities from runs."""

from collections.abc import Sequence
from pathlib import Path

import click

from ntc.cli import arguments as shared
from ntc.cli.command import Command
from ntc.cli.output import deliver, refuse_existing, say


@click.command(cls=Command)
@shared.grammar
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=shared.PATH)
@shared.output_file
def learn(grammar: str, runs: Sequence[Path], output: Path | None, force: bool, json: bool) -> None:
    """Learn a grammar's probabilities from the best models of earlier searches.

    Each RUN is a run, or a folder of runs. Their data may have any shapes.

    \b
    Example:
      ntc learn signal runs -o ours.ntc
    """
    refuse_existing(output, force)
    loaded = shared.grammar_from(grammar, (), ())
    from ntc.api.learning import learn_grammar

    learned = learn_grammar(loaded, runs)
    for note in learned.notes:
        say(note)
    edges = [list(edge) for network in learned.networks.values() for edge in network.edges]
    deliver(learned.text, output, force, json, runs=learned.runs, edges=edges, notes=learned.notes)
