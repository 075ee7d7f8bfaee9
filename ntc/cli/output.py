"""Results go to standard output or to a new file, and everything else to standard error."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ntc.diagnostics import Diagnostic, GrammarError, InputError


def say(text: str) -> None:
    print(text, file=sys.stderr)


def say_failure(failure: Exception) -> Sequence[Diagnostic]:
    """Returns its diagnostics, which only a grammar's error has."""
    diagnostics = failure.diagnostics if isinstance(failure, GrammarError) else ()
    say(str(failure) if diagnostics else f"error: {failure}")
    return diagnostics


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def refuse_existing(path: Path | None, force: bool) -> None:
    if path is None or not os.path.lexists(path):
        return
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    from ntc.run.store.folder import belongs_to_a_run

    if belongs_to_a_run(path):
        raise InputError(f"{path} is part of a run, which -o never replaces: choose another name")
    if not force:
        raise InputError(f"{path} exists: choose another name, or replace it with --force")


def write_new(path: Path, content: str | bytes, force: bool) -> None:
    refuse_existing(path, force)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = path.open("wb" if force else "xb")
    except OSError as failure:
        raise InputError(f"cannot write {path}: {failure.strerror}") from None
    with stream:
        stream.write(content.encode() if isinstance(content, str) else content)


def deliver(
    content: str | bytes, path: Path | None, force: bool, as_json: bool, **facts: Any
) -> None:
    if path:
        write_new(path, content, force)
        say(f"Wrote {path}")
    if as_json:
        print_json(facts | ({"output": str(path)} if path else {"source": content}))
    elif not path:
        print(str(content).rstrip("\n"))


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """The first column is set left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        indent + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
