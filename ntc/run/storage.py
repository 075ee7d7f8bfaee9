"""Files that are either whole or absent, and archives of JSON and arrays without pickles."""

import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ntc.diagnostics import InputError
from ntc.ir import Weight, Weights

_CONTENT = "content.json"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Only for files under a run's lock: the temporary name is fixed, so leftovers are reused."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever is wrong with a stored file, the user needs to hear which file it is."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile) as failure:
        raise InputError(f"{path} is damaged: {failure!r}") from None


class Archive:
    """An .npz file: named arrays, and one JSON value that says what they are."""

    def __init__(self, content: Any = None, arrays: dict[str, np.ndarray] | None = None) -> None:
        self.content = content
        self.arrays = arrays or {}

    @classmethod
    def read(cls, path: Path) -> "Archive":
        with reading(path), path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
            arrays = dict(stored)
            return cls(json.loads(arrays.pop(_CONTENT).tobytes()), arrays)

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = dict(self.arrays)
        arrays[_CONTENT] = np.frombuffer(json.dumps(self.content).encode(), np.uint8)
        stream = io.BytesIO()
        np.savez(stream, **arrays)
        write_atomically(path, stream.getvalue())

    def put_weights(self, name: str, weights: Weights) -> list[list[str] | None]:
        """Store weights, and return their layout: None for a `w`, and a layer's array names."""
        self.arrays[f"{name}/w"] = np.array([w for w in weights if not isinstance(w, Mapping)])
        for place, layer in enumerate(weights):
            if isinstance(layer, Mapping):
                self.arrays |= {f"{name}/{place}/{key}": array for key, array in layer.items()}
        return [list(layer) if isinstance(layer, Mapping) else None for layer in weights]

    def get_weights(self, name: str, layout: list[list[str] | None]) -> list[Weight]:
        scalars = self.arrays[f"{name}/w"].tolist()[::-1]
        return [
            scalars.pop()
            if keys is None
            else {key: self.arrays[f"{name}/{place}/{key}"] for key in keys}
            for place, keys in enumerate(layout)
        ]
