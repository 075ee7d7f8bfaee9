"""What every command has: `--json`, and a message and an exit status in place of a traceback."""

import os
import sys
from typing import Any

import click

from ntc.cli.output import print_json, say
from ntc.cli.statuses import BAD_INPUT, FAILED, INTERRUPTED
from ntc.diagnostics import GrammarError, InputError


class Command(click.Command):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        help = "Print the result as one JSON object."
        self.params.append(click.Option(["--json"], is_flag=True, help=help))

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
            super().invoke(context)
            sys.stdout.flush()
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)
        except BrokenPipeError:  # as after `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as failure:
            diagnostics = failure.diagnostics if isinstance(failure, GrammarError) else ()
            say(str(failure) if diagnostics else f"error: {failure}")
            if context.params["json"]:
                located = [each.to_json() for each in diagnostics]
                print_json({"error": str(failure), "diagnostics": located})
            context.exit(BAD_INPUT if isinstance(failure, InputError) else FAILED)
