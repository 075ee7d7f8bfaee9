"""A search's whole state in one file. A candidate is stored as its decisions and weights."""

from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from ntc.run.store.archive import Archive, reading
from ntc.search.budget import Counts
from ntc.search.loop import Search
from ntc.search.trials import Gain, Trial
from ntc.space import Derivation


class Checkpoint:
    def __init__(self, path: Path, search: Search) -> None:
        self.path = path
        self.search = search
        self._decisions: WeakKeyDictionary[Derivation, list[int | str]] = WeakKeyDictionary()

    def save(self) -> None:
        search = self.search
        archive = Archive()
        archive.content = {"counts": asdict(search.counts)} | {
            group: [self._store(trial, archive) for trial in trials]
            for group, trials in self._groups().items()
        }
        archive.content["gains"] = [
            [gain.number, self._options(gain.mother), self._options(gain.child)]
            for gain in search.strategy.gains
        ]
        archive.arrays["seen"] = np.fromiter(search.seen, np.int64)
        archive.arrays["pending_keys"] = np.array(search.pending_keys, np.int64)
        archive.write(self.path)

    def restore(self) -> None:
        search = self.search
        archive = Archive.read(self.path)
        with reading(self.path):
            search.counts = msgspec.convert(archive.content["counts"], Counts)
            for group, trials in self._groups().items():
                trials[:] = [self._load(record, archive) for record in archive.content[group]]
            space = search.strategy.space
            search.strategy.gains = [
                Gain(int(number), *(space.from_json(each).derivation for each in pair))
                for number, *pair in archive.content.get("gains", ())
            ]
            search.seen = dict.fromkeys(archive.arrays["seen"].tolist())
            search.pending_keys = archive.arrays["pending_keys"].tolist()

    def _groups(self) -> dict[str, list[Trial]]:
        search, members = self.search, self.search.strategy.members
        return {"members": members, "front": search.front, "pending": search.pending}

    def _options(self, derivation: Derivation) -> list[int | str]:
        if derivation not in self._decisions:
            self._decisions[derivation] = self.search.strategy.space.to_json(derivation)
        return self._decisions[derivation]

    def _store(self, trial: Trial, archive: Archive) -> dict[str, Any]:
        weights: Any = trial.weights  # trained, so none of them is None
        return {
            "number": trial.number,
            "mother": trial.mother,
            "score": trial.score,
            "decisions": self._options(trial.derivation),
            "layout": archive.put_weights(str(trial.number), weights),
        }

    def _load(self, record: dict[str, Any], archive: Archive) -> Trial:
        candidate = self.search.strategy.space.from_json(record["decisions"])
        weights = archive.get_weights(str(record["number"]), record["layout"])
        score, number = msgspec.convert((record["score"], record["number"]), tuple[float, int])
        mother = msgspec.convert(record.get("mother"), int | None)
        return Trial.of(candidate._replace(mother=mother), score, weights, number)
