"""How the kernels' functions are compiled and cached."""

import hashlib
import logging
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

_jit: Callable[..., Any] = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)

allocating = _jit(no_cpython_wrapper=True)
"""For a function that makes arrays, and that only compiled code calls."""

internal = _jit(no_cpython_wrapper=True, _nrt=False)
"""For one that makes none, and so need not count references."""

inlined = _jit(no_cpython_wrapper=True, _nrt=False, forceinline=True)


@cache
def _source_digest(module: str) -> str:
    """Of a module, and of those that it imports from in ntc/train, at any depth."""
    digest, names = hashlib.sha256(), [module]
    for name in names:
        found = vars(sys.modules[name])
        if (path := Path(found.get("__file__") or "")).is_relative_to(Path(__file__).parents[1]):
            source = path.read_text("utf-8")
            numbers = [value for value in found.values() if type(value) in (int, float)]
            digest.update(f"{source}{numbers}".encode())  # numbers may come from further away
            imported = re.findall(r"^from (\S+) import", source, re.MULTILINE)
            names += [each for each in imported if each not in names]
    return digest.hexdigest()[:16]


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


class _Cache(caching.FunctionCache):
    """numba's own first imports all that compiling needs, which is a third of a worker's start."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
        return None


def entry(function: Any, **options: Any) -> Any:
    """For a function that Python calls. It is cached on disk together with all that it calls."""
    # numba watches only the function's own file, but names the cache after the function.
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    dispatcher = _jit(function, nogil=True, **options)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher._cache = _Cache(function)
    return dispatcher


def announcing(dispatcher: Any, message: str) -> AbstractContextManager[Any]:
    """Within it, `message` is logged if the entry has to be compiled."""
    return event.install_listener("numba:compile", _Announcer(dispatcher, message))
