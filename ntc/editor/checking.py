"""Checks a document's text as it is typed, in a thread that the next keystroke stops."""

import ctypes
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ntc.diagnostics import Diagnostic, GrammarError, Label
from ntc.editor.document import Document
from ntc.grammar.loader import load_files
from ntc.ops import OPERATORS
from ntc.ops.plugins import installed_names


def diagnostics_of(document: Document) -> list[Diagnostic]:
    """All that needs no shapes. Each lies in the document: another file's at the `use`."""
    # Looking up an installed package's operator would run its code, so its name is taken on trust.
    trusted = installed_names() - OPERATORS.keys()
    document.top.parsed.unread_names |= trusted
    try:
        found = load_files(document.files, document.errors).warnings
    except GrammarError as failure:
        found = failure.diagnostics
    if any(name in file.parsed.source.text for file in document.files for name in trusted):
        found = tuple(each for each in found if each.code != "unused")  # its arguments go unread
    return [_placed(each, document) for each in found]


def _placed(diagnostic: Diagnostic, document: Document) -> Diagnostic:
    if diagnostic.span.source == document.source:
        return diagnostic
    own = [each for each in diagnostic.labels if each.span.source == document.source]
    first = own[0] if own else Label(document.use_that_reaches(diagnostic.span))
    others = (each for each in diagnostic.labels if each != first)
    message = f"in {diagnostic.span}: {diagnostic.message}"
    return replace(diagnostic, message=message, labels=(first, *others))


class LatestOnly:
    """Runs one piece of work at a time in the background. Starting one stops the one before."""

    def __init__(self) -> None:
        self._thread: threading.Thread | None = None

    def start(self, work: Callable[[], None]) -> None:
        if self._thread and self._thread.ident and self._thread.is_alive():
            # The checker is pure Python and changes nothing, so it can be ended at any line.
            ident, stop = ctypes.c_ulong(self._thread.ident), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, stop)
        self._thread = threading.Thread(target=_until_stopped, args=[work], daemon=True)
        self._thread.start()


def _until_stopped(work: Callable[[], None]) -> None:
    with suppress(SystemExit):
        work()


# Each thread has its own stack of frames, so it needs the room that `cli.main` makes for the first.
_until_stopped.__code__ = _until_stopped.__code__.replace(co_stacksize=2**15)
