"""Gathers the commands."""

import logging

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


def run() -> None:
    logger = logging.getLogger("ntc")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    app(prog_name="ntc")
