"""Source text to a module, with its lines shown in tracebacks."""

import linecache
import weakref
from itertools import count
from types import ModuleType

_serials = count(1)


class _Lines:
    """Keeps a source in `linecache` for as long as anything that it defined is alive."""

    def __init__(self, filename: str, text: str) -> None:
        linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
        weakref.finalize(self, linecache.cache.pop, filename, None)


def load_source(text: str) -> ModuleType:
    """Run source that ntc emitted. The module is in no registry, so it is freed like any object."""
    filename = f"<ntc model {next(_serials)}>"
    module = ModuleType("ntc_model")
    vars(module)["__lines__"] = _Lines(filename, text)
    exec(compile(text, filename, "exec", dont_inherit=True), vars(module))
    return module
