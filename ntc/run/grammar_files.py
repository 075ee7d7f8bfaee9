"""Reads a grammar that the user names. One inside a run's folder means what it did in that run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ntc.grammar import Grammar, loader, parse_grammar
from ntc.grammar.syntax.files import find_grammar, read_source


def load_grammar(
    name: str | Path, pins: Mapping[str, object] | None = None, bounds: Sequence[str] = ()
) -> Grammar:
    """Read a file or a shipped grammar.

    `pins` replace the bodies of `let`s and settings. Each of `bounds`, such as `params <= 4000`,
    replaces the grammar's bound on the same measure and side.
    """
    path = find_grammar(name).resolve()
    if path.with_name("run.json").is_file():
        from ntc.run.store.folder import Folder

        text = read_source(path).text
        if (upgraded := Folder(path.parent).upgraded(path.name, text)) != text:
            return parse_grammar(upgraded, pins, bounds, str(name))
    return loader.load_grammar(name, pins, bounds)
