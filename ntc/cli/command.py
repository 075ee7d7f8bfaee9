"""What every command has: `--json`, `--plugin`, and a message in place of a traceback."""

import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from ntc.cli.output import print_json, say, say_failure
from ntc.cli.statuses import BAD_INPUT, FAILED, INTERRUPTED
from ntc.diagnostics import InputError, listed
from ntc.ops import added_operators
from ntc.ops.plugins import load_plugin

_UNDEFINED = """
A column is written x["NAME"], and a number to fit is declared as `let NAME = constant`.
For an operator of your own, pass --plugin FILE.py."""


class Command(click.Command):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        help = "Print the result as one JSON object."
        self.params.append(click.Option(["--json"], is_flag=True, help=help))
        self.params.append(
            click.Option(
                ["--plugin"],
                multiple=True,
                type=click.Path(),
                metavar="FILE.py",
                help="Run this file first, to add your own operators.",
                expose_value=False,
                callback=lambda context, _, paths: context.meta.update(plugins=paths),
            )
        )

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        as_json = "--json" in arguments
        try:
            return super().parse_args(context, arguments)
        except click.UsageError as failure:
            if as_json:
                print_json({"error": failure.format_message(), "diagnostics": []})
            raise

    def invoke(self, context: click.Context) -> None:
        try:
            with _plugins(context.meta["plugins"]):
                super().invoke(context)
            sys.stdout.flush()
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)
        except BrokenPipeError:  # as after `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as failure:
            diagnostics = say_failure(failure)
            if any(each.code == "undefined" and not each.help for each in diagnostics):
                say(_UNDEFINED)
            if context.params["json"]:
                located = [each.to_json() for each in diagnostics]
                print_json({"error": str(failure), "diagnostics": located})
            context.exit(BAD_INPUT if isinstance(failure, InputError) else FAILED)


@contextmanager
def _plugins(paths: Sequence[str]) -> Iterator[None]:
    """Loads them. Generated source that fails is then taken to fail in an operator's text."""
    with redirect_stdout(sys.stderr):  # what they print is no result
        for path in paths:
            load_plugin(path)
    try:
        yield
    except (InputError, OSError):
        raise
    except Exception as failure:
        own = sorted(added_operators())
        if not (own and 'File "<ntc model' in "".join(traceback.format_exception(failure))):
            raise
        raise InputError(
            f"the model's source fails ({type(failure).__name__}: {failure}): "
            f"check the `torch` and `numpy` text of {listed(own)}"
        ) from failure
