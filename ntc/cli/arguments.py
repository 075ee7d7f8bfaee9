"""Arguments that several commands share."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

from ntc.data.options import flag_of
from ntc.diagnostics import InputError
from ntc.grammar import Grammar, shipped_grammars
from ntc.run.grammar_files import load_grammar

Decorator = Callable[[Any], Any]

_TYPES: dict[object, type] = {int: int, int | None: int, float | None: float}

PATH = click.Path(path_type=Path)


def _complete_grammar(context: click.Context, parameter: click.Parameter, begun: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    shipped = [name for name in shipped_grammars() if name.startswith(begun)]
    return shipped or [CompletionItem(begun, type="file")]


def _split(context: click.Context, parameter: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def _together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(decorators), command)


grammar = click.argument("grammar", shell_complete=_complete_grammar)
model = click.argument("model", metavar="ARCH|RUN", type=click.Path())
run = click.argument("run", type=PATH)
data = click.argument("data", type=click.Path())
epochs = click.option("--epochs", type=int, metavar="N", help="Short for --set epochs=N.")
pick = click.option("--pick", default=0, metavar="N", help="A model of the front; 0 is the best.")
force = click.option("--force", is_flag=True, help="Let -o replace files.")
output = partial(click.option, "-o", "--output", type=PATH)
output_file = _together(output(metavar="FILE", help="Write to this new file."), force)
pins = click.option(
    "--set", "pins", multiple=True, metavar="NAME=VALUE", help="Pin a `let` or a setting."
)
bounds = click.option(
    "--require",
    "bounds",
    multiple=True,
    metavar="BOUND",
    help="Set a bound, such as 'params <= 4000'.",
)
pins_and_bounds = _together(pins, bounds)


def shapes(required: bool = False) -> Decorator:
    shape = "3 (features), 3x5000 (channels by samples) or 1x28x28; 3x5000+2 has covariates."
    names = "The input's names, such as age,rate[t-1],sales[t-1..t-12]."
    return _together(
        click.option("--input", required=required, metavar="SHAPE", help=shape),
        click.option("--outputs", default=1, metavar="N", help="Targets or classes."),
        click.option("--names", callback=_split, metavar="LIST", help=names),
    )


def options_of(*groups: Any, **defaults: Any) -> Decorator:
    """An option for each field of these dataclasses, except those that only migrations set."""
    options = [
        click.option(
            flag_of(each.name),
            each.name,
            type=_TYPES.get(each.type, str),
            default=defaults.get(each.name, each.default),
            show_default=True,
            **each.metadata,
        )
        for group in groups
        for each in fields(group)
        if not each.metadata.get("hidden")
    ]
    return _together(*options)


def grammar_from(
    name: str, pins: Sequence[str], bounds: Sequence[str], epochs: int | None = None
) -> Grammar:
    if Path(name).suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".npz"):
        raise InputError(f"{name} is data: give the grammar first, and the data after it")
    return load_grammar(name, pinned(pins, epochs), bounds)


def pinned(pins: Sequence[str], epochs: int | None) -> dict[str, object]:
    values: dict[str, object] = {} if epochs is None else {"epochs": epochs}
    for pin in pins:
        key, equals, value = pin.partition("=")
        if not equals:
            raise InputError(f"--set takes name=value, not `{pin}`")
        values[key.strip()] = value
    return values
