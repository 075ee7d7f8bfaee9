import gc
import linecache
import traceback

import pytest

from ntc.emit import load_source


def test_a_traceback_shows_the_line_even_after_the_module_is_gone():
    function = load_source("def f():\n    return 1 / 0\n").f
    gc.collect()
    linecache.checkcache()
    with pytest.raises(ZeroDivisionError) as caught:
        function()
    assert "return 1 / 0" in "".join(traceback.format_exception(caught.value))


def test_sources_are_forgotten_with_their_modules():
    files = [load_source("def f(): pass").f.__code__.co_filename for _ in range(100)]
    gc.collect()
    assert linecache.cache.keys().isdisjoint(files)
