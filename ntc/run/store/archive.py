"""Files that are either whole or absent, and archives of JSON and arrays without pickles."""

import io
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np

from ntc.diagnostics import InputError
from ntc.ir import Weight, Weights
from ntc.run.migrations.upgrading import FORMAT, upgrade

Layout: TypeAlias = list[list[str] | None]
"""For each weight, None if it is a `w`, and else the names of the layer's arrays."""

_CONTENT = "content.json"
_DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, AttributeError, EOFError, OverflowError),
    *(BadZipFile, zlib.error, RuntimeError, SyntaxError, TokenError),  # of damaged headers
)


def partial_name(name: str) -> str:
    return f".{name}.partial"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Only for files under a run's lock: the temporary name is fixed, so leftovers are reused."""
    partial = path.with_name(partial_name(path.name))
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
    except _DAMAGE as failure:
        raise InputError(f"{path} is damaged: {failure!r}") from None


@dataclass
class Archive:
    """An .npz file: named arrays, and one JSON value that says what they are."""

    content: Any = None
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    format: int = FORMAT
    """As it was stored. The content is upgraded when it is read."""

    @classmethod
    def read(cls, path: Path) -> "Archive":
        with reading(path), path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
            arrays = dict(stored)
            format = arrays.pop("format", np.array(1)).item()
            content = json.loads(arrays.pop(_CONTENT).tobytes())
            return cls(upgrade(path, content, format), arrays, format)

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = self.arrays | {"format": np.array(FORMAT)}
        arrays[_CONTENT] = np.frombuffer(json.dumps(self.content).encode(), np.uint8)
        stream = io.BytesIO()
        np.savez(stream, **arrays)
        write_atomically(path, stream.getvalue())

    def put_weights(self, name: str, weights: Weights) -> Layout:
        self.arrays[f"{name}/w"] = np.array([w for w in weights if not isinstance(w, Mapping)])
        for place, layer in enumerate(weights):
            if isinstance(layer, Mapping):
                self.arrays |= {f"{name}/{place}/{key}": array for key, array in layer.items()}
        return [list(layer) if isinstance(layer, Mapping) else None for layer in weights]

    def get_weights(self, name: str, layout: Layout) -> list[Weight]:
        def numbers(key: str) -> np.ndarray:
            if (array := self.arrays[f"{name}/{key}"]).dtype.kind not in "fiu":
                raise TypeError(f"{name}/{key} holds no numbers")
            return array

        scalars = numbers("w").reshape(layout.count(None)).tolist()[::-1]
        return [
            scalars.pop() if keys is None else {key: numbers(f"{place}/{key}") for key in keys}
            for place, keys in enumerate(layout)
        ]
