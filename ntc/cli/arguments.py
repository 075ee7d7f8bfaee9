"""Arguments that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ntc.diagnostics import InputError
from ntc.grammar import Grammar, load_grammar

GrammarName = Annotated[
    str,
    typer.Argument(metavar="GRAMMAR", help="A .ntc file, or a shipped one such as sigma-pi."),
]
ModelName = Annotated[
    str, typer.Argument(metavar="ARCH|RUN", help="An architecture's file, or a run's folder.")
]
RunPath = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]
DataName = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A file, a folder of WFDB records, or `sunspots` or `pulses`."
    ),
]
_INPUT = typer.Option("--input", metavar="SHAPE", help="3 features, 3x5000 samples or 1x28x28.")
Input = Annotated[str, _INPUT]
OptionalInput = Annotated[str | None, _INPUT]
Outputs = Annotated[int, typer.Option(metavar="N", help="The number of targets or classes.")]
Names = Annotated[
    str, typer.Option(metavar="LIST", help="The input's names, such as age,rate[t-1].")
]
Pins = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Pin a `let` or a `train` setting."),
]
Bounds = Annotated[
    list[str] | None,
    typer.Option("--require", metavar="BOUND", help="Set a bound, such as 'params <= 4000'."),
]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="Short for --set epochs=N.")]
Pick = Annotated[int, typer.Option(metavar="N", help="A model of the run's front; 0 is the best.")]
OutputFile = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this new file.")
]
Force = Annotated[bool, typer.Option("--force", help="Let -o replace files.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def grammar_from(
    name: str, pins: list[str] | None, bounds: list[str] | None, epochs: int | None = None
) -> Grammar:
    values: dict[str, object] = {} if epochs is None else {"epochs": epochs}
    for pin in pins or ():
        key, equals, value = pin.partition("=")
        if not equals:
            raise InputError(f"--set takes name=value, not `{pin}`")
        values[key.strip()] = value
    return load_grammar(name, values, bounds or ())


def names_from(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def with_options(*groups: Any, **defaults: Any) -> Callable[[Any], Any]:
    """Gives a command's `**options` an option for each field of these dataclasses."""

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(
                each.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=defaults.get(each.name, each.default),
                annotation=Annotated[
                    each.type, typer.Option(f"--{each.name.replace('_', '-')}", **each.metadata)
                ],
            )
            for group in groups
            for each in fields(group)
        ]
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return command

    return decorate
