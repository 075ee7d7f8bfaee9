"""The commands that use one architecture or one trained model."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ntc.cli import arguments as shared
from ntc.cli.command import Command
from ntc.cli.output import deliver, print_json, refuse_existing, say
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError, counted


@click.command(cls=Command)
@shared.model
@click.option(
    "--to",
    metavar="numpy|torch|onnx|formula|latex|c",
    help="By default numpy for a run, and torch for an architecture.",
)
@shared.shapes()
@shared.pick
@click.option("--refitted", is_flag=True, help="A forecast's model as refitted on all rows.")
@click.option("--int8", is_flag=True, help="In C, store a network's matrices as 8-bit integers.")
@shared.output_file
@shared.pins_and_bounds
def compile(
    to: str | None, int8: bool, output: Path | None, force: bool, json: bool, **which: Any
) -> None:
    """Print an architecture, or a run's trained model, as source or as a formula.

    \b
    Example:
      ntc compile runs/cars --to formula
    """
    from ntc.emit import find_backend

    if to == "c" or (not to and output and output.suffix == ".c"):
        from ntc.cli.c_files import compile_to_c

        return compile_to_c(_open(**which), int8, output, force, json, which)
    if int8:
        raise InputError("--int8 is for C: add --to c")
    if to and not find_backend(to).is_text and not output:
        raise InputError(f"{to.upper()} is not text: name a file with -o")
    refuse_existing(output, force)
    opened = _open(**which)
    content = opened.export(to) if to else opened.export()
    deliver(content, output, force, json, params=opened.n_params, flops=opened.graph.flops)


@click.command(cls=Command)
@shared.model
@shared.shapes()
@shared.pick
@shared.output_file
@shared.pins_and_bounds
def draw(output: Path | None, force: bool, json: bool, **which: Any) -> None:
    """Picture an architecture, or a run's trained model, as SVG.

    \b
    Example:
      ntc draw runs/cars -o cars.svg
    """
    if output and output.suffix.lower() != ".svg":
        raise InputError(f"the picture is SVG, so its name must end in .svg, unlike {output}")
    opened = _open(**which)
    deliver(opened.draw(), output, force, json, params=opened.n_params)


@click.command(cls=Command)
@shared.run
@shared.data
@shared.pick
@click.option("--bands", is_flag=True, help="Add the `lower` and `upper` ends of 90% intervals.")
@shared.output_file
@shared.options_of(DataOptions)
def predict(
    run: Path,
    data: str,
    pick: int,
    bands: bool,
    output: Path | None,
    force: bool,
    json: bool,
    **options: Any,
) -> None:
    """Predict data with a run's model, as CSV. Where the data has targets, score it too.

    \b
    Example:
      ntc predict runs/cars new-cars.csv -o predictions.csv
    """
    from ntc.api.predictions import predict_data
    from ntc.cli.summary import score_lines
    from ntc.data.prediction_table import write_csv
    from ntc.run.run import open_run

    refuse_existing(output, force)
    opened = open_run(run)
    table, metrics, notes = predict_data(opened, data, pick, bands=bands, **options)
    heading = f"On {counted(metrics['cases'], 'case')}"
    for line in (*notes, *score_lines(metrics, heading, opened.record.training.metric)):
        say(line)
    facts = {"rows": len(table), **metrics, "notes": notes}
    if json and not output:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        return print_json(facts | {"predictions": rows})
    stream = io.StringIO()
    write_csv(table, stream)
    deliver(stream.getvalue(), output, force, json, **facts)


def _open(
    model: str,
    input: str | None,
    outputs: int,
    names: list[str],
    pick: int,
    pins: Sequence[str],
    bounds: Sequence[str],
    refitted: bool = False,
) -> Any:
    """A run's `Model` or an `Architecture`, which export and draw alike."""
    path = Path(model)
    if len(path.parts) > 1 and not path.suffix and not os.path.lexists(path):
        raise InputError(f"there is no run or architecture at {model}")
    if path.is_dir():
        from ntc.run.run import open_run

        if input or names or pins or bounds:
            raise InputError("--input, --names, --set and --require are for an architecture")
        if refitted and pick:
            raise InputError("only the best model is refitted: leave out --pick or --refitted")
        return open_run(model).refitted if refitted else open_run(model).pick(pick)
    from ntc.api.architectures import load_architecture

    grammar = shared.grammar_from(model, pins, bounds)
    if pick or refitted:
        raise InputError("--pick and --refitted are for a run")
    if input is None:
        raise InputError("an architecture needs its shapes: add --input SHAPE --outputs N")
    return load_architecture(grammar, input, outputs, names)
