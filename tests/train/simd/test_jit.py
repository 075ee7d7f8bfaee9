import os
import shutil
import subprocess
import sys

import pytest

from ntc.train.simd import jit

CALLEE = """
from jit import internal

@internal
def number():
    return {}
"""

MAIN = """
import logging, sys
from callee import number
from jit import announcing, entry

@entry
def answer():
    return number()

logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stdout)
with announcing(answer, "compiling"):
    print(answer())
"""


@pytest.fixture
def start(tmp_path):
    """Starts a process on a small package that is built with a copy of `jit.py`."""
    shutil.copy(jit.__file__, tmp_path)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "main.py").write_text(MAIN)
    return lambda **environment: subprocess.Popen(
        [sys.executable, "-B", tmp_path / "main.py"],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    )


def printed(process):
    return process.communicate()[0].split()


def test_the_cache_serves_until_a_file_that_it_imports_changes(start, tmp_path):
    racers = start(), start()
    assert [printed(racer)[-1] for racer in racers] == ["1", "1"]
    (tmp_path / "unrelated.py").write_text("ANSWER = 2")
    assert printed(start()) == ["1"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert printed(start()) == ["compiling", "2"]


def test_it_runs_where_no_cache_folder_can_be_made(start, tmp_path):
    process = start(
        NUMBA_CACHE_DIR=str(tmp_path / "main.py" / "below-a-file"),
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
    )
    assert printed(process) == ["compiling", "1"]
    assert not list(tmp_path.rglob("*.nbi"))
