"""The commands that help with writing grammars."""

import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import click

from ntc.cli.command import Command
from ntc.cli.output import print_json, say, say_failure
from ntc.cli.statuses import BAD_INPUT, FAILED
from ntc.diagnostics import InputError


@click.command(cls=Command)
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path)
)
@click.option("--check", is_flag=True, help="Change nothing, and fail if a file is not formatted.")
def fmt(files: Sequence[Path], check: bool, json: bool) -> None:
    """Format grammars in place. Only white space changes.

    \b
    Example:
      ntc fmt cars.ntc
    """
    from ntc.editor.formatter import format_file

    changed: list[str] = []
    failures: list[str] = []
    located: list[dict[str, object]] = []
    for path in files:
        try:
            _refuse_stored(path)
            if format_file(path, check):
                changed.append(str(path))
                say(f"{'Would format' if check else 'Formatted'} {path}")
        except InputError as failure:
            diagnostics = say_failure(failure)
            failures.append(str(failure))
            located += [each.to_json() for each in diagnostics]
    if json:
        errors = {"error": "\n\n".join(failures), "diagnostics": located} if failures else {}
        print_json({"changed": changed, **errors})
    if failures or (check and changed):
        sys.exit(BAD_INPUT if failures else FAILED)


@click.command(cls=Command)
def lsp(json: bool) -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output.

    \b
    Example:
      ntc lsp --plugin my_operators.py
    """
    if not find_spec("pygls"):
        raise InputError("the language server needs the extra `lsp`: run `pip install pygls`")
    from ntc.editor.server import serve

    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # there is nothing to save
    serve()


def _refuse_stored(path: Path) -> None:
    """A run knows its grammar by a digest of the text."""
    if (path.resolve().parent / "run.json").is_file():
        from ntc.run.store.folder import belongs_to_a_run

        if belongs_to_a_run(path):
            raise InputError(f"{path} is part of a run, which must not change: format a copy")
