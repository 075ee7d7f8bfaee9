"""The run folder on disk. Every write leaves it in a state that opens."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from ntc.diagnostics import InputError
from ntc.emit.algebra.terms import TermRow
from ntc.prepare.preparation import Preparation
from ntc.run.migrations.old_model import old_model
from ntc.run.migrations.upgrading import upgrade
from ntc.run.model import Model
from ntc.run.store.archive import Archive, Layout, partial_name, reading, write_atomically
from ntc.run.store.record import Record, checked_entry
from ntc.tasks.effects import Effect

RECORD = "run.json"
GRAMMAR = "grammar.ntc"
LEARNED = "learned.ntc"
ARCHITECTURE = "architecture.ntc"
WEIGHTS = "weights.npz"
SOURCE = "model.py"
REFITTED = "model_refitted.py"
JOURNAL = "journal.jsonl"
TRIALS = "trials.csv"
CHECKPOINT = "checkpoint.npz"
TEST = "test.npz"
SEEN = "seen.npz"
REPORT = "report.html"
FOLDS = "folds"

_FILES = {RECORD, GRAMMAR, LEARNED, ARCHITECTURE, WEIGHTS, SOURCE, REFITTED}
_FILES |= {JOURNAL, TRIALS, CHECKPOINT, TEST, SEEN, REPORT}

_LOCK = ".lock"
_WRITTEN = ".written"
"""The digest of each text that a user might edit, noted before the text is written."""
_EDITABLE = (GRAMMAR, ARCHITECTURE, SOURCE, REFITTED, LEARNED)


def belongs_to_a_run(path: Path) -> bool:
    path = path.resolve()
    return path.name in _FILES and (path.parent / RECORD).is_file()


def grammar_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Folder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    @property
    def is_free(self) -> bool:
        """Whether it is absent, empty, or holds only what a run leaves that is killed at birth."""
        if not self.path.is_dir():
            return not os.path.lexists(self.path)
        names = {each.name for each in self.path.iterdir()}
        names -= {_LOCK, _WRITTEN, partial_name(GRAMMAR), partial_name(RECORD)}
        return not names or (names == {GRAMMAR} and not self._is_edited(GRAMMAR))

    def refuse_if_taken(self) -> None:
        path = self.path
        if (path / RECORD).exists():
            raise InputError(
                f"{path} holds a run already: choose another folder, or `ntc resume {path}`"
            )
        if not self.is_free:
            raise InputError(f"{path} exists, and a run never overwrites anything")

    @contextmanager
    def created(self, record: Record, grammar: str) -> Iterator[None]:
        """Makes the folder a run, and holds its lock."""
        self.refuse_if_taken()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / _WRITTEN).touch()
        except OSError as failure:
            raise InputError(f"cannot make the folder {self.path}: {failure.strerror}") from None
        with self._lock():
            self.refuse_if_taken()  # another process may have been quicker
            self.write(GRAMMAR, grammar)
            self.write_record(record)
            yield

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.read_record()  # so that no lock is left in a folder that is no run
        with self._lock():
            yield

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """The system drops the lock when its process dies, however it dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / _LOCK, timeout=0)
        try:
            held = lock.acquire()
        except Timeout:
            raise InputError(f"another process is writing {self.path}") from None
        with held:
            yield

    def write(self, name: str, content: str) -> None:
        if name in _EDITABLE:
            self._keep_edit(name)
            self._note_written(name, content)
        write_atomically(self.path / name, content)

    def _note_written(self, name: str, content: str) -> None:
        with (self.path / _WRITTEN).open("ab") as stream:
            stream.write(_digest_line(name, content.encode()))

    def _is_edited(self, name: str) -> bool:
        path, written = self.path / name, self.path / _WRITTEN
        if not path.exists():
            return False
        known = written.read_bytes() if written.exists() else b""
        return _digest_line(name, path.read_bytes()) not in known

    def _keep_edit(self, name: str) -> None:
        """Moves a file out of harm's way unless it is known to be as ntc wrote it."""
        if self._is_edited(name):
            path = self.path / name
            names = (path.with_stem(f"{path.stem}_kept_{number}") for number in count(1))
            kept = path.rename(next(each for each in names if not os.path.lexists(each)))
            logging.getLogger("ntc").warning(f"{path} may hold your edits, so it is now {kept}.")

    def read(self, name: str) -> str:
        with reading(self.path / name):
            return (self.path / name).read_text(encoding="utf-8")

    def write_record(self, record: Record) -> None:
        self.write(RECORD, json.dumps(record.to_json(), indent=2) + "\n")

    def read_record(self) -> Record:
        if not (path := self.path / RECORD).is_file():
            if not self.path.exists():
                raise InputError(f"there is no run at {self.path}")
            was_begun = (self.path / _WRITTEN).exists() and self.is_free
            help = ". It was stopped before it began: give its command again" if was_begun else ""
            raise InputError(f"{self.path} is no run: it has no {RECORD}{help}")
        with reading(path):
            stored = json.loads(self.read(RECORD))
            return Record.from_json(upgrade(path, stored, stored.get("format", 1)))

    def read_grammar(self, record: Record) -> str:
        with reading(self.path / RECORD):
            return upgrade(self.path / GRAMMAR, self.read(GRAMMAR), record.grammar_format)

    def upgraded(self, name: str, text: str) -> str:
        """The text of one of its grammars or architectures, in today's language."""
        if name == GRAMMAR:
            return upgrade(self.path / name, text, self.read_record().grammar_format)
        if name in (ARCHITECTURE, LEARNED) and (self.path / WEIGHTS).exists():
            return upgrade(self.path / name, text, Archive.read(self.path / WEIGHTS).format)
        return text

    def refuse_changed_grammar(self, record: Record) -> None:
        """The checkpoint's decisions would build other models from another grammar."""
        if grammar_digest(self.read(GRAMMAR)) != record.grammar_digest:
            raise InputError(
                f"{self.path / GRAMMAR} was changed, and the search so far belongs to the "
                "original: put that back, or search the changed one with `ntc search`"
            )

    def write_models(self, models: Sequence[Model], texts: Mapping[str, str]) -> None:
        """One file has each architecture with its weights, so the two can never disagree.

        What tells of earlier models goes first, so no kill leaves it beside the new ones.
        """
        if not (self.path / _WRITTEN).exists() and (old := old_model(self.path / WEIGHTS)):
            self._note_written(ARCHITECTURE, old["architecture"])
        for name in (SOURCE, REFITTED, LEARNED):
            self._keep_edit(name)
        for name in (SOURCE, REFITTED, LEARNED, TRIALS, TEST, REPORT):
            (self.path / name).unlink(missing_ok=True)
        archive = Archive()
        stored = [_StoredModel.of(model, str(at), archive) for at, model in enumerate(models)]
        archive.content = msgspec.to_builtins(stored, enc_hook=float)  # a score may be numpy's
        archive.write(self.path / WEIGHTS)
        for name, text in {ARCHITECTURE: models[0].architecture, **texts}.items():
            self.write(name, text)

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
    terms: list[TermRow] | None = None
    effects: list[Effect] | None = None

    @classmethod
    def of(cls, model: Model, name: str, archive: Archive) -> "_StoredModel":
        layout = archive.put_weights(name, model.weights)
        refitted = cls.of(model.refitted, f"{name}/refitted", archive) if model.refitted else None
        own = model.architecture, model.score, model.preparation
        return cls(*own, layout, refitted, model.terms, model.effects)

    def load(self, name: str, archive: Archive) -> Model:
        weights = archive.get_weights(name, self.layout)
        refitted = self.refitted.load(f"{name}/refitted", archive) if self.refitted else None
        own = self.architecture, weights, self.preparation, self.score, refitted
        return Model(*own, terms=self.terms, effects=self.effects)


def _digest_line(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode()


def _lines(entries: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(entry) + "\n" for entry in entries)
