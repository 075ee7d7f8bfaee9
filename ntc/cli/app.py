"""Gathers the commands."""

import logging
from collections import UserDict
from importlib import import_module

import click

from ntc.cli.output import say

_HOMES = {
    "editing": ("fmt", "lsp"),
    "grammars": ("check", "derive"),
    "learning": ("learn",),
    "models": ("compile", "draw", "predict"),
    "reports": ("report", "compare"),
    "runs": ("search", "train", "resume"),
}


class _Commands(UserDict):
    """Holds the name of each command's module, and loads only the one that is asked for."""

    def __getitem__(self, name: str) -> click.Command:
        return getattr(import_module(f"ntc.cli.{self.data[name]}"), name)


@click.group(
    commands=_Commands({name: home for home, names in _HOMES.items() for name in names}),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="neural-tree-compiler", prog_name="ntc")
def app() -> None:
    """Write a grammar for a family of models; get a small trained one as readable source.

    \b
    Example:
      ntc search sigma-pi cars -o runs/cars
    """


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def run() -> None:
    logger = logging.getLogger("ntc")
    logger.addHandler(_Notices())
    logger.setLevel(logging.INFO)
    app(prog_name="ntc")
