"""Gathers the commands."""

import io
import logging
import signal
import sys

import click

from ntc.cli import grammars, models, reports, runs
from ntc.cli.output import say

_COMMANDS = (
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
)


@click.group(
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="neural-tree-compiler", prog_name="ntc")
def app() -> None:
    """Write a grammar for a family of models; get a small trained one as readable source.

    \b
    Example:
      ntc search sigma-pi sunspots --lags 9 --time 5s -o runs/sunspots
    """


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # source and CSV are UTF-8 in any locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger = logging.getLogger("ntc")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Slurm ends a job
    app(prog_name="ntc")
