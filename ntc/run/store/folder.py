"""The run folder on disk. Every write leaves it in a state that opens."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from ntc.diagnostics import InputError
from ntc.prepare.preparation import Preparation
from ntc.run.migrations import upgrade
from ntc.run.model import Model
from ntc.run.store.archive import Archive, Layout, reading, write_atomically
from ntc.run.store.record import Record, checked_entry

RECORD = "run.json"
GRAMMAR = "grammar.ntc"
LEARNED = "learned.ntc"
ARCHITECTURE = "architecture.ntc"
WEIGHTS = "weights.npz"
SOURCE = "model.py"
REFITTED = "model_refitted.py"
JOURNAL = "journal.jsonl"
CHECKPOINT = "checkpoint.npz"
TEST = "test.npz"
REPORT = "report.html"

_FILES = {RECORD, GRAMMAR, LEARNED, ARCHITECTURE, WEIGHTS, SOURCE, REFITTED}
_FILES |= {JOURNAL, CHECKPOINT, TEST, REPORT}


def belongs_to_a_run(path: Path) -> bool:
    path = path.resolve()
    return path.name in _FILES and (path.parent / RECORD).is_file()


def grammar_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def refuse_if_taken(self) -> None:
        path = self.path
        if (path / RECORD).exists():
            raise InputError(
                f"{path} holds a run already: choose another folder, or `ntc resume {path}`"
            )
        if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} exists, and a run never overwrites anything")

    def create(self, record: Record, grammar: str) -> None:
        """A new folder appears with its first files in it, or not at all."""
        self.refuse_if_taken()
        staging = Folder(self.path.parent / f".ntc-{uuid4().hex}")
        try:
            if self.path.exists():  # the user's own, which may be private or a mount point
                (self.path / GRAMMAR).touch(exist_ok=False)
                self._begin(record, grammar)
            else:
                staging.path.mkdir(parents=True)
                staging._begin(record, grammar)
                staging.path.rename(self.path)
        except OSError as failure:
            self.refuse_if_taken()  # another process was quicker
            raise InputError(f"cannot make the folder {self.path}: {failure.strerror}") from None
        finally:
            shutil.rmtree(staging.path, ignore_errors=True)

    def _begin(self, record: Record, grammar: str) -> None:
        self.write(GRAMMAR, grammar)
        self.write_record(record)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, however it dies."""
        from filelock import FileLock, Timeout

        self.read_record()  # so that no lock is left in a folder that is no run
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            held = lock.acquire()
        except Timeout:
            raise InputError(f"another process is writing {self.path}") from None
        with held:
            yield

    def write(self, name: str, content: str) -> None:
        write_atomically(self.path / name, content)

    def read(self, name: str) -> str:
        with reading(self.path / name):
            return (self.path / name).read_text(encoding="utf-8")

    def write_record(self, record: Record) -> None:
        self.write(RECORD, json.dumps(record.to_json(), indent=2) + "\n")

    def read_record(self) -> Record:
        if not (path := self.path / RECORD).is_file():
            raise InputError(f"{self.path} is no run: it has no {RECORD}")
        with reading(path):
            stored = json.loads(self.read(RECORD))
            return Record.from_json(upgrade(path, stored, stored.get("format", 1)))

    def read_grammar(self, record: Record) -> str:
        with reading(self.path / RECORD):
            return upgrade(self.path / GRAMMAR, self.read(GRAMMAR), record.grammar_format)

    def refuse_changed_grammar(self, record: Record) -> None:
        """The checkpoint's decisions would build other models from another grammar."""
        if grammar_digest(self.read(GRAMMAR)) != record.grammar_digest:
            raise InputError(
                f"{self.path / GRAMMAR} was changed, and the search so far belongs to the "
                "original: put that back, or search the changed one with `ntc search`"
            )

    def write_models(self, models: Sequence[Model]) -> None:
        """One file has each architecture with its weights, so the two can never disagree."""
        archive = Archive()
        stored = [_StoredModel.of(model, str(at), archive) for at, model in enumerate(models)]
        archive.content = msgspec.to_builtins(stored, enc_hook=float)  # a score may be numpy's
        archive.write(self.path / WEIGHTS)
        self.write(ARCHITECTURE, models[0].architecture)

    def read_models(self, record: Record) -> list[Model]:
        archive = Archive.read(self.path / WEIGHTS)
        with reading(self.path / WEIGHTS):
            stored = msgspec.convert(archive.content, list[_StoredModel])
            best, *others = (each.load(str(at), archive) for at, each in enumerate(stored))
        if record.status != "running":  # else a kill may have come between the two writes
            path = self.path / ARCHITECTURE
            if upgrade(path, self.read(ARCHITECTURE), archive.format) != best.architecture:
                raise InputError(
                    f"{path} was changed, and the weights belong to the original: "
                    "put that back, and train the changed one with `ntc train`"
                )
        return [best, *others]

    def read_journal(self) -> list[dict[str, Any]]:
        """A last line without its end was cut off by a crash, and is left out."""
        if not (self.path / JOURNAL).exists():
            return []
        with reading(self.path / JOURNAL):
            lines = self.read(JOURNAL).split("\n")[:-1]
            return [checked_entry(json.loads(line)) for line in lines]

    def write_journal(self, entries: Sequence[dict[str, Any]]) -> None:
        self.write(JOURNAL, _lines(entries))

    def extend_journal(self, entries: Sequence[dict[str, Any]]) -> None:
        with (self.path / JOURNAL).open("ab") as stream:
            stream.write(_lines(entries).encode())
            stream.flush()
            os.fsync(stream.fileno())


@dataclass
class _StoredModel:
    """A model in weights.npz. Its weights are among the archive's arrays, under `name`."""

    architecture: str
    score: float | None
    preparation: Preparation
    layout: Layout
    refitted: "_StoredModel | None" = None

    @classmethod
    def of(cls, model: Model, name: str, archive: Archive) -> "_StoredModel":
        layout = archive.put_weights(name, model.weights)
        refitted = cls.of(model.refitted, f"{name}/refitted", archive) if model.refitted else None
        return cls(model.architecture, model.score, model.preparation, layout, refitted)

    def load(self, name: str, archive: Archive) -> Model:
        weights = archive.get_weights(name, self.layout)
        refitted = self.refitted.load(f"{name}/refitted", archive) if self.refitted else None
        return Model(self.architecture, weights, self.preparation, self.score, refitted)


def _lines(entries: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(entry) + "\n" for entry in entries)
