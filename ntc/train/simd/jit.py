"""How the kernel's functions are compiled and cached."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_jit: Callable[..., Any] = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)

allocating = _jit(no_cpython_wrapper=True)
"""For a function that makes arrays, and that only compiled code calls."""

internal = _jit(no_cpython_wrapper=True, _nrt=False)
"""For one that makes none, and so need not count references."""

inlined = _jit(no_cpython_wrapper=True, _nrt=False, forceinline=True)


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


class _Announcer(event.Listener):
    """Says that a function is compiled. Loading it from the cache raises no such event."""

    def __init__(self, dispatcher: Any, message: str) -> None:
        self.dispatcher = dispatcher
        self.message = message

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self.dispatcher:
            logging.getLogger("ntc").info(self.message)

    def on_end(self, ended: event.Event) -> None:
        pass


def entry(function: Any) -> Any:
    """For a function that Python calls. It is cached on disk together with all that it calls."""
    # numba watches only the function's own file, but names the cache after the function.
    function.__qualname__ += f"_{_source_digest()}"
    dispatcher = _jit(function, nogil=True)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher.enable_caching()
    return dispatcher


def announcing(dispatcher: Any, message: str) -> AbstractContextManager[Any]:
    """Within it, `message` is logged if the entry has to be compiled."""
    return event.install_listener("numba:compile", _Announcer(dispatcher, message))
