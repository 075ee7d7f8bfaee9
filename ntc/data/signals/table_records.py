"""Recordings in tables, with a row for each sample: a file each, or all in one long table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from ntc.data.columns.assignment import RECORD_NAME
from ntc.data.leaks.names import IDENTIFIER, SUBJECT
from ntc.data.options import DataOptions, FileOptions, items
from ntc.data.readers.formats import TableFiles, read_table
from ntc.data.readers.recordings import Record, Records, named_paths
from ntc.data.readers.table import Table
from ntc.data.signals.covariates import table_covariates
from ntc.data.signals.sample_times import read_timing, time_columns
from ntc.diagnostics import InputError, listed
from ntc.prepare.preparation import Column, Preparation

WITH_UNIT = re.compile(r"(.+?) ?[(\[]([^()\[\]]+)[)\]]")
LABEL_NAME = re.compile(r"labels?|class|target|activity|stage|annotation", re.IGNORECASE)
MOST_NOTES = 3


@dataclass(frozen=True)
class TableRecord(Record):
    values: np.ndarray
    """(channels, samples)"""
    others: Table
    """A row for each sample, with the columns that have a role, such as the target."""
    layout: tuple[str, ...]
    """All columns, so that an option may give one by its position."""

    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        return [self.values[place, first:last] for place in places]

    def columns_at(self, frames: np.ndarray) -> Table:
        frame = self.others.frame.iloc[frames].reindex(columns=list(self.layout))
        return replace(self.others, frame=frame)


def is_recording(table: Table, options: DataOptions, preparation: Preparation | None) -> bool:
    """Whether its rows are samples, rather than cases."""
    if options.layout or options.lags or (preparation and not preparation.signal):
        return False
    if preparation and preparation.signal and preparation.signal.layouts:
        own = {_channel(name).name.casefold() for name in table.names}
        if any(column.name.casefold() in own for column in preparation.inputs):
            return True
    return bool(options.record or options.stride or options.clock)


def table_records(
    source: Table | TableFiles,
    labels: Table | None,
    options: DataOptions,
    preparation: Preparation | None,
    notes: list[str],
) -> Records:
    file, first_note = options.only(FileOptions), len(notes)
    record_of = partial(
        _record, labels=labels, options=options, preparation=preparation, notes=notes
    )
    if isinstance(source, Table):
        whole = source.read_with(file)
        rows = _rows_of_records(whole, options, bool(preparation))
        paths = dict.fromkeys(rows, Path(whole.name))
        return Records(paths, lambda name, _: record_of(name, whole.take(rows[name])))
    if not preparation:
        options.refuse("record", "is for one long table: in a folder, each file is a recording")
    given = Path(options.labels or "").resolve()
    paths = named_paths(source.folder, [own for own in source.paths if own.resolve() != given])
    names = {PurePosixPath(name).name for name in paths}

    def open_file(name: str, path: Path) -> Record:
        table = read_table(path, file, notes if len(notes) < first_note + MOST_NOTES else [])
        if _lists_files(table, names):
            return TableRecord(name, path, 0, 1.0, (), (), (), np.empty(0), table, ())
        return record_of(name, table.read_with(file))

    return Records(paths, open_file)


def _rows_of_records(table: Table, options: DataOptions, is_trained: bool) -> dict[str, np.ndarray]:
    """A model that was trained on a long table also takes a table of one recording."""
    if not len(table):
        raise InputError(f"{table.name} has no rows of data")
    wanted = items(options.record)
    if not wanted or (
        is_trained and not any(own.isdecimal() or table.match(own) for own in wanted)
    ):
        return {Path(table.name).stem: np.arange(len(table))}
    words = {name: table.words(name) for name in table.named_by(options, "record")}
    for name, own in words.items():
        table.refuse(own == "", name, "the recording's name is missing")
    found = pd.DataFrame(words).groupby(list(words), sort=False).indices
    ordered = sorted(found.items(), key=lambda each: each[1][0])
    return {"/".join(key) if isinstance(key, tuple) else str(key): own for key, own in ordered}


def _lists_files(table: Table, names: set[str]) -> bool:
    """As a table of labels does, which may lie among the recordings."""
    for name in table.names if len(table) <= 2 * len(names) else ():
        may_name = table.kind(name) == "text" or name.lower() in ("record", "file", "filename")
        stems = {PurePosixPath(cell).stem for cell in table.words(name)} if may_name else set()
        if 2 * len(stems & names) > len(table):
            return True
    return False


def _record(
    name: str,
    table: Table,
    labels: Table | None,
    options: DataOptions,
    preparation: Preparation | None,
    notes: list[str],
) -> Record:
    def named(names: str) -> list[str]:
        """Of this table. A model's options may name columns that a later file lacks."""
        found = []
        for option in names.split():
            spec = getattr(options, option)
            is_own = option in ("record", "clock", "drop")
            for item in [spec] if spec and table.match(spec) else items(spec):
                is_position = re.fullmatch(r"-?\d+", item)
                if not is_own and labels is not None and (is_position or labels.match(item)):
                    continue
                if not (preparation and is_own) or is_position or table.match(item):
                    found.append(table.find(item, option))
        return found

    roles = named("target group split weights inputs by")
    trained = [*preparation.targets, *table_covariates(preparation)] if preparation else []
    roles += filter(None, map(table.match, trained))
    free = [own for own in table.names if own not in roles + named("record drop")]
    clocks = named("clock") + time_columns(table, free)
    free = [own for own in free if own not in clocks]
    chosen = {item.casefold() for item in items(options.channels)}
    signals = [own for own in free if _is_channel(table, own, chosen)]
    if not (preparation or labels or options.target):
        roles.append(_default_target(table, free, signals, notes))
    if not signals:
        raise InputError(f"{table.name} has no column of samples, only {listed(table.names, 12)}")
    subjects = [own for own in table.names if SUBJECT.fullmatch(own) and own not in roles + signals]
    for own in [*subjects, *named("group")]:
        _refuse_change(table, own, name, "Name it in --record, which says whose each row is")
    if not (options.stride or preparation):
        for own in roles:
            _refuse_change(table, own, name, "Cut it into cases with --window and --stride")
    timing = read_timing(table, next(iter(clocks), None), options.hertz, options.date_format)
    values = np.array([_at(table.numbers(own), timing.rows) for own in signals])
    channels = tuple(map(_channel, signals))
    if len({channel.name for channel in channels}) < len(channels):  # as `acc (x)` and `acc (y)`
        channels = tuple(map(Column, signals))
    others = replace(table, frame=table.frame[list(dict.fromkeys(roles))])
    rate = float(timing.rate or 1)
    return TableRecord(
        *(name, Path(table.name), len(timing.rows), rate, channels, (rate,) * len(channels), ()),
        values=values,
        others=others.take(timing.rows.astype(int)),
        layout=tuple(others.names if labels else table.names),
        breaks=timing.breaks,
        patient=table.take(slice(1)).words(subjects[0])[0] if subjects else "",
        has_rate=timing.rate is not None,
    )


def _is_channel(table: Table, name: str, chosen: set[str]) -> bool:
    """Numbers that are no identifier, label or count of the rows, unless --channels names them."""
    if {name.casefold(), _channel(name).name.casefold()} & chosen:
        return True
    if table.kind(name) != "number":
        return False
    if _is_identifier(name) or LABEL_NAME.fullmatch(name):
        return False
    return len(table) < 3 or not (np.diff(table.numbers(name)) == 1).all()


def _default_target(table: Table, free: list[str], signals: list[str], notes: list[str]) -> str:
    """A last column of plain numbers may be a channel, so it is not taken unasked."""
    filled = [name for name in table.names if table.kind(name) != "empty"]
    spare = [name for name in free if name in filled and name not in signals]
    words = [name for name in spare if table.kind(name) == "text" and not _is_identifier(name)]
    named = [name for name in spare if LABEL_NAME.fullmatch(name)]
    if found := [name for name in named if name in words] or [n for n in named if n == filled[-1]]:
        return found[-1]
    if not words or words[-1] != filled[-1]:
        raise InputError(
            f"the recordings have no labels: give --labels with a table of them, or name a column "
            f"in --target. {table.name} has {listed(table.names, 12)}"
        )
    # A number that stays the same throughout a recording may be its label.
    steady = [name for name in signals if table.frame[name].nunique() == 1]
    if len(possible := [name for name in filled if name in words + named + steady]) > 1:
        raise InputError(
            f"each of {listed(possible)} could be the label of the recordings in {table.name}: "
            "name one with --target"
        )
    note = f"The target is `{words[0]}`, the last column; --target names another."
    if note not in notes:
        notes.append(note)
    return words[0]


def _is_identifier(name: str) -> bool:
    return any(own.fullmatch(name) for own in (RECORD_NAME, IDENTIFIER, SUBJECT))


def _refuse_change(table: Table, column: str, record: str, fix: str) -> None:
    codes = table.coded(column)[1]
    table.refuse(
        codes != codes[0], column, f"the value changes within the recording {record}. {fix}"
    )


def _channel(heading: str) -> Column:
    found = WITH_UNIT.fullmatch(heading)
    return Column(found[1], unit=found[2].strip()) if found else Column(heading)


def _at(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Between two rows, on the line that joins them."""
    if rows.dtype.kind == "i":
        return values
    return np.interp(rows, np.arange(len(values)), pd.Series(values).ffill())
