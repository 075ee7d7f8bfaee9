"""The commands that use one architecture or one trained model."""

import io
from pathlib import Path
from typing import Annotated, Any

import typer

from ntc.api.architectures import load_architecture
from ntc.cli import arguments as shared
from ntc.cli.output import deliver, print_json, refuse_existing, say
from ntc.cli.summary import score_lines
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError


def compile(
    model: shared.ModelName,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="numpy|torch|onnx|formula|latex",
            help="By default numpy for a run, and torch for an architecture.",
        ),
    ] = None,
    input: shared.OptionalInput = None,
    outputs: shared.Outputs = 1,
    names: shared.Names = "",
    pick: shared.Pick = 0,
    refitted: Annotated[
        bool, typer.Option("--refitted", help="A forecast's model as refitted on all rows.")
    ] = False,
    output: shared.OutputFile = None,
    force: shared.Force = False,
    pins: shared.Pins = None,
    bounds: shared.Bounds = None,
    json: shared.Json = False,
) -> None:
    """Print an architecture, or a run's trained model, as source or as a formula.

    Example: ntc compile runs/sunspots --to formula
    """
    if to == "onnx" and not output:
        raise InputError("ONNX is not text: name a file with -o")
    refuse_existing(output, force)
    opened = _open(model, input, outputs, names, pick, pins, bounds, refitted)
    content = opened.export(to) if to else opened.export()
    deliver(content, output, force, json, params=opened.n_params, flops=opened.graph.flops)


def draw(
    model: shared.ModelName,
    input: shared.OptionalInput = None,
    outputs: shared.Outputs = 1,
    names: shared.Names = "",
    pick: shared.Pick = 0,
    output: shared.OutputFile = None,
    force: shared.Force = False,
    pins: shared.Pins = None,
    bounds: shared.Bounds = None,
    json: shared.Json = False,
) -> None:
    """Picture an architecture, or a run's trained model, as SVG.

    Example: ntc draw runs/sunspots -o sunspots.svg
    """
    if output and output.suffix.lower() != ".svg":
        raise InputError(f"the picture is SVG, so its name must end in .svg, unlike {output}")
    opened = _open(model, input, outputs, names, pick, pins, bounds)
    deliver(opened.draw(), output, force, json, params=opened.n_params)


@shared.with_options(DataOptions)
def predict(
    run: shared.RunPath,
    data: shared.DataName,
    pick: shared.Pick = 0,
    output: shared.OutputFile = None,
    force: shared.Force = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Predict data with a run's model, as CSV. Where the data has targets, score it too.

    Example: ntc predict runs/sunspots sunspots -o forecast.csv
    """
    from json import loads

    from ntc.api.runs import predict_data
    from ntc.data import write_csv

    refuse_existing(output, force)
    table, metrics, notes = predict_data(run, data, pick, **options)
    for line in (*notes, *score_lines(metrics, f"On these {metrics['cases']:,} cases")):
        say(line)
    facts = {"rows": len(table), **metrics, "notes": notes}
    if json and not output:
        rows = loads(table.to_json(orient="records", double_precision=15))
        return print_json(facts | {"predictions": rows})
    stream = io.StringIO()
    write_csv(table, stream)
    deliver(stream.getvalue(), output, force, json, **facts)


def _open(
    name: str,
    input: str | None,
    outputs: int,
    names: str,
    pick: int,
    pins: list[str] | None,
    bounds: list[str] | None,
    refitted: bool = False,
) -> Any:
    """A run's `Model` or an `Architecture`, which export and draw alike."""
    if Path(name).is_dir():
        from ntc.run import open_run

        if input or names or pins or bounds:
            raise InputError("--input, --names, --set and --require are for an architecture")
        if refitted and pick:
            raise InputError("only the best model is refitted: leave out --pick or --refitted")
        return open_run(name).refitted if refitted else open_run(name).pick(pick)
    grammar = shared.grammar_from(name, pins, bounds)
    if pick or refitted:
        raise InputError("--pick and --refitted are for a run")
    if input is None:
        raise InputError("an architecture needs its shapes: add --input SHAPE --outputs N")
    return load_architecture(grammar, input, outputs, shared.names_from(names))
