"""The run folder on disk. Every write leaves it in a state that opens."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec

from ntc.diagnostics import InputError
from ntc.prepare.preparation import Preparation
from ntc.run.migrations import upgrade_preparation
from ntc.run.model import Model
from ntc.run.storage import Archive, reading, write_atomically

FORMAT = 2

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
_RECORD_PARTS = {
    "status": "",
    "settings": "grammar search training budget",
    "data": "source options digest",
    "versions": "",
    "summary": "",
}
_SUMMARY_KEYS = "params score evaluations seconds stopped test baselines parts front notes"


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

    def create(self, record: dict[str, Any], grammar: str) -> None:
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

    def _begin(self, record: dict[str, Any], grammar: str) -> None:
        self.write(GRAMMAR, grammar)
        self.write_record(record)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process dies, however it dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another process is writing {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def write(self, name: str, content: str) -> None:
        write_atomically(self.path / name, content)

    def read(self, name: str) -> str:
        with reading(self.path / name):
            return (self.path / name).read_text(encoding="utf-8")

    def write_record(self, record: dict[str, Any]) -> None:
        self.write(RECORD, json.dumps({"format": FORMAT} | record, indent=2) + "\n")

    def read_record(self) -> dict[str, Any]:
        if not (self.path / RECORD).is_file():
            raise InputError(f"{self.path} is no run: it has no {RECORD}")
        with reading(self.path / RECORD):
            record = json.loads(self.read(RECORD))
            if record["format"] > FORMAT:
                raise InputError(
                    f"{self.path} has format {record['format']}, and this ntc reads up to "
                    f"{FORMAT}: upgrade ntc"
                )
            if record["summary"]:
                _having(_SUMMARY_KEYS, record["summary"])
            return {part: _having(keys, record[part]) for part, keys in _RECORD_PARTS.items()}

    def read_unchanged_grammar(self, record: dict[str, Any]) -> str:
        """The checkpoint's decisions would build other models from another grammar."""
        if grammar_digest(text := self.read(GRAMMAR)) != record["settings"].get("grammar_digest"):
            raise InputError(
                f"{self.path / GRAMMAR} was changed, and the search so far belongs to the "
                "original: put that back, or search the changed one with `ntc search`"
            )
        return text

    def write_models(self, models: Sequence[Model]) -> None:
        """One file has each architecture with its weights, so the two can never disagree."""
        archive = Archive()
        archive.content = [_store(model, str(at), archive) for at, model in enumerate(models)]
        archive.write(self.path / WEIGHTS)
        self.write(ARCHITECTURE, models[0].architecture)

    def read_models(self) -> list[Model]:
        archive = Archive.read(self.path / WEIGHTS)
        with reading(self.path / WEIGHTS):
            return [_load(record, str(at), archive) for at, record in enumerate(archive.content)]

    def read_journal(self) -> list[dict[str, Any]]:
        """A last line without its end was cut off by a crash, and is left out."""
        if not (self.path / JOURNAL).exists():
            return []
        with reading(self.path / JOURNAL):
            lines = self.read(JOURNAL).split("\n")[:-1]
            return [_having("event evaluations", json.loads(line)) for line in lines]

    def write_journal(self, entries: Sequence[dict[str, Any]]) -> None:
        self.write(JOURNAL, _lines(entries))

    def extend_journal(self, entries: Sequence[dict[str, Any]]) -> None:
        with (self.path / JOURNAL).open("ab") as stream:
            stream.write(_lines(entries).encode())
            stream.flush()
            os.fsync(stream.fileno())


def _having(keys: str, value: Any) -> Any:
    for key in keys.split():
        if key not in value:
            raise KeyError(key)
    return value


def _store(model: Model, name: str, archive: Archive) -> dict[str, Any]:
    return {
        "architecture": model.architecture,
        "score": model.score,
        "preparation": msgspec.to_builtins(model.preparation),
        "layout": archive.put_weights(name, model.weights),
        "refitted": model.refitted and _store(model.refitted, f"{name}/refitted", archive),
    }


def _load(record: dict[str, Any], name: str, archive: Archive) -> Model:
    return Model(
        record["architecture"],
        archive.get_weights(name, record["layout"]),
        msgspec.convert(upgrade_preparation(record["preparation"]), Preparation),
        record["score"],
        _load(record["refitted"], f"{name}/refitted", archive) if record.get("refitted") else None,
    )


def _lines(entries: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(entry) + "\n" for entry in entries)
