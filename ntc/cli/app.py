"""Gathers the commands, and turns what they raise into a message and an exit status."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from ntc.cli import grammars, models, reports, runs
from ntc.cli.output import print_json, say
from ntc.diagnostics import GrammarError, InputError

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130

app = typer.Typer(
    help="Write a grammar for a family of models; get a small trained one as readable source.",
    epilog="Try: ntc search sigma-pi sunspots --lags 9 --time 5s -o runs/sunspots",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except KeyboardInterrupt:
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as failure:
            diagnostics = failure.diagnostics if isinstance(failure, GrammarError) else ()
            say(str(failure) if diagnostics else f"error: {failure}")
            if arguments["json"]:
                print_json(
                    {"error": str(failure), "diagnostics": [d.to_json() for d in diagnostics]}
                )
            raise typer.Exit(BAD_INPUT if isinstance(failure, InputError) else FAILED) from None

    return guarded


for _command in (
    grammars.check,
    grammars.derive,
    models.compile,
    runs.train,
    runs.search,
    runs.resume,
    models.predict,
    models.draw,
    reports.report,
    reports.compare,
):
    app.command()(_guarded(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ntc {version('neural-tree-compiler')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    logger = logging.getLogger("ntc")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Slurm ends a job
    app(prog_name="ntc")
