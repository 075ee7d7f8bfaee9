"""Builds an export with the machine's C compiler, and runs it on some cases."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ntc.emit.backend import ExportError

_MAIN = """\
#include <stdio.h>
#include "{name}.h"

int main(int count, char **paths)
{{
    static float input[{macro}_INPUTS], output[{macro}_OUTPUTS];
    FILE *in = fopen(paths[count - 2], "rb"), *out = fopen(paths[count - 1], "wb");
    while (fread(input, sizeof input, 1, in)) {{
        {name}_predict(input, output);
        fwrite(output, sizeof output, 1, out);
    }}
    return fclose(out);
}}
"""


def find_compiler() -> list[str] | None:
    """The command in CC, or else the usual ones."""
    try:
        named = shlex.split(os.environ.get("CC", ""))
    except ValueError as failure:
        raise ExportError(f"CC holds no command: {failure}") from None
    commands = [named] if named else [["cc"], ["gcc"], ["clang"]]
    return next((command for command in commands if shutil.which(command[0])), None)


def build_and_run(name: str, save: Callable[[str], Path], raw: np.ndarray) -> np.ndarray:
    """`save` writes the two files into a folder, and gives the source's path."""
    compiler = find_compiler()
    assert compiler
    with TemporaryDirectory() as folder:
        main, program, cases, results = (
            Path(folder, each) for each in ("run-cases.c", "run-cases", "cases", "results")
        )
        main.write_text(_MAIN.format(name=name, macro=name.upper()))
        raw.astype(np.float32).tofile(cases)
        _call([*compiler, "-std=c99", "-O1", save(folder), main, "-lm", "-o", program])
        _call([program, cases, results])
        return np.fromfile(results, np.float32).reshape(len(raw), -1)


def _call(command: list[Any]) -> None:
    try:
        subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
    except (OSError, subprocess.CalledProcessError) as failure:
        cause = (getattr(failure, "stderr", "") or str(failure)).strip()[:300]
        raise ExportError(
            "the C export could not be built and run to check it. Unset CC, or set it to a "
            f"compiler for this machine and not for your device. The failure began: {cause}"
        ) from None
