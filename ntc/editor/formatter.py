"""Formats a grammar's text. Only white space changes, so comments and meaning stay."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from ntc.diagnostics import GrammarError, InputError, Source
from ntc.editor.layout import laid_out
from ntc.editor.spacing import spaced
from ntc.grammar.syntax.files import read_source
from ntc.grammar.syntax.parser import parse

LINE_END = re.compile(r"\r\n?|\n")
_BYTE_ORDER_MARK = "\ufeff"


def format_text(text: str, name: str = "<grammar>") -> str:
    """Every line ends as the first one did. Text that does not parse raises a `GrammarError`."""
    mark = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK)
    parsed = parse(Source(name, LINE_END.sub("\n", text.removeprefix(mark))))
    if parsed.errors:
        raise GrammarError(*parsed.errors)
    line_end = found[0] if (found := LINE_END.search(text)) else "\n"
    return mark + laid_out(spaced(parsed)).replace("\n", line_end)


def format_file(path: Path, only_check: bool = False) -> bool:
    """Whether formatting changes the file."""
    read_source(path)  # refuses what the other commands refuse, in the same words
    text = path.read_bytes().decode()
    formatted = format_text(text, str(path))
    if formatted != text and not only_check:
        try:
            _replace(path.resolve(), formatted.encode())
        except OSError as failure:
            raise InputError(f"cannot write {path}: {failure.strerror}") from None
    return formatted != text


def _replace(path: Path, content: bytes) -> None:
    """At any moment the file is whole: the old one or the new."""
    path.open("ab").close()  # a rename would replace even a read-only file
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".ntc-fmt-") as folder:
        new = Path(folder, path.name)
        with new.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        shutil.copymode(path, new)
        new.replace(path)
