"""Sets runs side by side, in groups that differ only by their seeds."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ntc.data.options import flag_of
from ntc.diagnostics import InputError
from ntc.run.store import folder as files
from ntc.run.store.folder import Folder
from ntc.run.store.record import DataRecord
from ntc.tasks.metrics import METRICS

SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
"""Of the longest run's evaluations, so that each is the same count for every group."""
FEWEST_RUNS = 5

_HEADLINE = (*(name for name in METRICS if METRICS[name].compared), "score", "params", "seconds")
_UNNAMED = ("data", "grammar", "strategy", "budget", "device")
"""The settings whose values speak for themselves in a label."""
_PARTS = ("folds", "fold")
"""Data options that change the scores, though the digest may stay the same."""
_COUNTED = ("score", "params", "evaluations", "seconds")


class Spread(NamedTuple):
    median: float
    quartiles: tuple[float, float]
    values: tuple[float, ...]

    @classmethod
    def of(cls, values: list[float | None]) -> "Spread | None":
        """Undefined unless every run has a value, since the others alone would flatter."""
        known = [value for value in values if value is not None]
        if len(known) < len(values):
            return None
        low, median, high = np.quantile(known, [0.25, 0.5, 0.75]).tolist()
        return cls(median, (low, high), tuple(known))


class Result(NamedTuple):
    """What a comparison needs of a finished run."""

    path: Path
    seed: int
    settings: dict[str, tuple[str, Any]]
    """For each, how it is shown and what tells it from another that is shown alike."""
    data: DataRecord
    cases: int
    measures: dict[str, float | None]
    curve: list[tuple[int, float | None]]
    """The best score after so many evaluations."""

    def best_after(self, evaluations: int) -> float | None:
        place = bisect_right(self.curve, evaluations, key=lambda point: point[0])
        return self.curve[place - 1][1] if place else None


@dataclass
class Group:
    label: str
    settings: dict[str, str]
    """Those in which the groups differ."""
    runs: list[Result]

    @cached_property
    def measures(self) -> dict[str, Spread]:
        """The test metrics, then `score`, `params`, `evaluations` and `seconds`."""
        names = self.runs[0].measures
        spreads = {name: Spread.of([run.measures.get(name) for run in self.runs]) for name in names}
        return {name: spread for name, spread in spreads.items() if spread}

    def best_after(self, evaluations: int) -> Spread | None:
        return Spread.of([run.best_after(evaluations) for run in self.runs])


@dataclass
class Comparison:
    groups: list[Group]
    shared: dict[str, str]
    notes: list[str]

    @property
    def headline(self) -> list[str]:
        return [name for name in _HEADLINE if any(name in each.measures for each in self.groups)]

    @property
    def checkpoints(self) -> list[int]:
        most = max(max(group.measures["evaluations"].values) for group in self.groups)
        return sorted({ceil(round(share * most, 6)) for share in SHARES})

    def to_json(self) -> dict[str, Any]:
        checkpoints = self.checkpoints
        groups = [
            {
                "label": group.label,
                "settings": group.settings,
                "runs": [str(run.path) for run in group.runs],
                "seeds": [run.seed for run in group.runs],
                "measures": {name: spread._asdict() for name, spread in group.measures.items()},
                "best_so_far": [s and s._asdict() for s in map(group.best_after, checkpoints)],
            }
            for group in self.groups
        ]
        rest = {"shared": self.shared, "checkpoints": checkpoints, "notes": self.notes}
        return {"groups": groups} | rest


def compare_runs(paths: Iterable[str | Path]) -> Comparison:
    """A folder that holds runs, at any depth, stands for them."""
    folders = {each.resolve(): each for path in paths for each in run_folders(Path(path))}
    read = {path: _read(Folder(path)) for path in folders.values()}
    if not (results := [result for result in read.values() if result]):
        raise InputError("none of these runs has finished: go on with `ntc resume RUN`")
    notes = [f"{path} is left out, since it has not finished." for path in read if not read[path]]
    columns = {"data": _numbered(_data_settings(results))} | {
        name: _numbered([result.settings[name] for result in results])
        for name in results[0].settings
    }
    differing = [name for name, column in columns.items() if len(set(column)) > 1]
    groups: dict[tuple[str, ...], Group] = {}
    for place, result in enumerate(results):
        own = {name: columns[name][place] for name in differing}
        given = {name: value for name, value in own.items() if value != "none"}
        words = [value if name in _UNNAMED else f"{name} {value}" for name, value in given.items()]
        label = ", ".join(words) or columns["strategy"][place]
        groups.setdefault(tuple(own.values()), Group(label, own, [])).runs.append(result)
    if "data" in differing:
        notes.append("The runs' data differ, so scores compare only between groups of equal data.")
    if "metric" in differing:
        notes.append("The runs' metrics differ, so their searches' scores do not compare.")
    if any(result.data.source is None for result in results):
        notes.append("Some data was no file, so it can be told apart only at equal seeds.")
    shared = {n: c[0] for n, c in columns.items() if n not in differing and c[0] != "none"}
    return Comparison(list(groups.values()), shared, [*notes, *_cautions(groups.values())])


def run_folders(path: Path) -> list[Path]:
    if (path / files.RECORD).is_file():
        return [path]
    runs = {record.parent for record in path.rglob(files.RECORD)}
    found = [run for run in runs if not (run.parent.name == files.FOLDS and run.parents[1] in runs)]
    if not (found := sorted(folder for folder in found if (folder / files.GRAMMAR).is_file())):
        raise InputError(f"{path} is no run, and holds none")
    return found


def _read(folder: Folder) -> Result | None:
    record = folder.read_record()
    if record.status != "finished":
        return None
    summary: dict[str, Any] = dict(record.summary or {})
    options = asdict(record.search) | asdict(record.training)
    seed, start, device = map(options.pop, ("seed", "start", "device"))
    limits = [f"{most:,.10g} {name}" for name, most in record.budget._asdict().items() if most]
    options |= {"budget": " or ".join(limits), "device": device}
    options |= {name: record.data.options.get(name) for name in _PARTS}
    options["tuned from"] = summary.get("tuned_from")
    shown = {
        "grammar": (record.grammar, folder.read_grammar(record)),
        **{name: (str(value).lower(), value) for name, value in options.items()},
        "start": ("given" if start else "none", start),
    }
    measures = summary["test"] | {name: summary[name] for name in _COUNTED}
    # The summary's score is no point of the curve: a horizon ranks by another measure.
    curve = [(e["evaluations"], e["score"]) for e in folder.read_journal() if "score" in e]
    cases = sum(summary["parts"].values())
    return Result(folder.path, seed, shown, record.data, cases, measures, curve)


def _data_settings(results: list[Result]) -> list[tuple[str, int]]:
    """Each run's data as shown, and the place of its kind among the kinds of data."""
    kinds: list[list[Result]] = []
    places = []
    for result in results:
        matching = (at for at, kind in enumerate(kinds) if _has_same_data(result, kind))
        places.append(place := next(matching, len(kinds)))
        if place == len(kinds):
            kinds.append([])
        kinds[place].append(result)
    data = [kind[0].data for kind in kinds]
    shown = []
    for each, kind in zip(data, kinds, strict=True):
        others = [other.options for other in data if other.source == each.source]
        options = [
            f"{flag_of(name)} {value}"
            for name, value in each.options.items()
            if name not in (*_PARTS, "tunes")
            if all(result.data.options.get(name) == value for result in kind)
            if len(data) == 1 or any(other.get(name) != value for other in others)
        ]
        shown.append(" ".join([Path(each.source or "data").name, *options]))
    return [(shown[place], place) for place in places]


def _has_same_data(result: Result, others: list[Result]) -> bool:
    """The seed decides a random split, so unequal digests prove a difference only at one seed."""
    if any(other.data.digest == result.data.digest for other in others):
        return True
    return all(other.seed != result.seed for other in others) and any(
        (other.data.source, other.data.options, other.cases)
        == (result.data.source, result.data.options, result.cases)
        for other in others
    )


def _numbered(settings: Iterable[tuple[str, Any]]) -> list[str]:
    """Equal things get one name, and unequal things of one name are numbered."""
    names: dict[Any, str] = {}
    claims: dict[str, int] = {}
    column = []
    for name, identity in settings:
        if identity not in names:
            claims[name] = claims.get(name, 0) + 1
            names[identity] = name if claims[name] == 1 else f"{name} #{claims[name]}"
        column.append(names[identity])
    return column


def _cautions(groups: Iterable[Group]) -> Iterator[str]:
    fewest = FEWEST_RUNS
    for group in groups:
        seeds = {run.seed for run in group.runs}
        fewest = min(fewest, len(seeds))
        if len(seeds) < len(group.runs):
            yield f"Runs of {group.label} repeat a seed, so their spread is too narrow."
    if fewest < FEWEST_RUNS:
        yield f"With fewer than {FEWEST_RUNS} seeds in a group, a difference may well be chance."
