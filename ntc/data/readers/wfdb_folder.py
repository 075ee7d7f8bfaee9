"""A folder of WFDB records as signals: labelled, and cut into cases where they are long."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from ntc.data.options import DataOptions
from ntc.data.readers.wfdb_records import (
    Record,
    default_channels,
    find_channels,
    find_records,
    open_record,
)
from ntc.data.signals.cutting import (
    Signals,
    label_columns,
    read_labels,
    record_column,
    samples,
    window_ends,
    window_within,
)
from ntc.data.tables.table import Table
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import check_size
from ntc.prepare.preparation import Preparation

COMMENT = "comment"
ANNOTATION = "annotation"


def read_folder(
    source: Path, options: DataOptions, like: Preparation | None, notes: list[str]
) -> Signals:
    paths = find_records(source)
    names = list(paths)[options.row_range(len(paths))]
    table, rows = read_labels(options, notes), None
    extension = (options.annotations or "").lstrip(".")
    if extension:
        options.refuse("stride", "does not go with --annotations: cut in one way")
        marked = [name for name in names if paths[name].with_suffix(f".{extension}").is_file()]
        names = _keep(names, marked, f"a .{extension} file", notes)
    if table is not None:
        rows = _rows_by_record(table, list(paths), notes)
        if not like or options.split:
            names = _keep(
                names, [name for name in names if name in rows], f"a row in {table.name}", notes
            )
    records = [open_record(name, paths[name]) for name in names]
    if table is not None and rows is not None:
        frame = table.frame.reset_index(drop=True).reindex([rows.get(name, -1) for name in names])
        frame.index = table.frame.index[[rows.get(name, 0) for name in names]]
        table = replace(table, frame=frame, kinds={})
    elif not extension and (not like or "comment" in like.reading):
        table = _comment_labels(records, like.reading["comment"] if like else options.target)
    if table is not None and not like and not extension:
        labelled = table.words(label_columns(table, options, like)[0]) != ""
        what = "a label" if options.labels else "a label in its comments (see --labels)"
        _keep(names, list(np.array(names)[labelled]), what, notes)
        records, table = (
            [r for r, has in zip(records, labelled, strict=True) if has],
            table.take(labelled),
        )
    return _cut(records, table, extension, options, like, notes)


def _keep(names: list[str], kept: list[str], what: str, notes: list[str]) -> list[str]:
    if not kept:
        raise InputError(f"no record has {what}. The records are {listed(names, 4)}")
    if len(kept) < len(names):
        notes.append(f"Skipped {counted(len(names) - len(kept), 'record')} without {what}.")
    return kept


def _rows_by_record(table: Table, names: list[str], notes: list[str]) -> dict[str, int]:
    """A row names a record by its path or its file name; spreadsheets drop leading zeros."""

    def short(name: str) -> str:
        return PurePosixPath(name).name.lstrip("0").casefold()

    counts, exact = Counter(map(short, names)), set(names)
    by_short = {short(name): name for name in names if counts[short(name)] == 1}

    def records_in(column: str) -> list[str | None]:
        cells = (re.sub(r"\.(hea|dat|mat)$", "", c.replace("\\", "/")) for c in table.words(column))
        return [
            cell if cell in exact else by_short.get(short(cell)) if cell else None for cell in cells
        ]

    column = max(
        [record_column(table), *table.names], key=lambda own: len(set(records_in(own)) - {None})
    )
    rows: dict[str, int] = {}
    for row, name in enumerate(records_in(column)):
        if name in rows:
            raise InputError(f"{table.where(row, column)}: the record {name} is listed twice")
        if name is not None:
            rows[name] = row
    if absent := len(table) - len(rows):
        notes.append(f"No record was found for {counted(absent, 'row')} of {table.name}.")
    return rows


def _comment_labels(records: list[Record], key: str | None) -> Table:
    """The value of a comment `key: value`, else the comment with that word, else the last one."""

    def label(comments: tuple[str, ...]) -> str:
        if not key:
            return comments[-1] if comments else ""
        for comment in comments:
            pattern = rf"(?:^|\s)<?{re.escape(key)}>?\s*[:=]\s*([^<]*)"
            if found := re.search(pattern, comment, re.IGNORECASE):
                return found[1]
        return next((c for c in reversed(comments) if key.casefold() in c.casefold()), "")

    column = {key or COMMENT: [label(record.comments) for record in records]}
    return Table("the headers", pd.DataFrame(column, index=[r.name for r in records]), "record")


def _cut(
    records: list[Record],
    table: Table | None,
    extension: str,
    options: DataOptions,
    like: Preparation | None,
    notes: list[str],
) -> Signals:
    spec = options.channels or default_channels(records, notes)
    places, channels = find_channels(records, spec)
    rates = [[record.rates[at] for at in own] for record, own in zip(records, places, strict=True)]
    rate = Counter(map(max, rates)).most_common(1)[0][0]
    if like and like.signal and len(like.inputs) == len(channels):
        channels, rate = like.inputs, like.signal.rate or rate
    if changed := sum(set(own) != {rate} for own in rates):
        notes.append(f"Resampled channels of {counted(changed, 'record')} to {rate:g} Hz.")
    plans = [_plan(record, extension, rate, options) for record in records]
    total = sum(len(starts) * length for starts, length, _ in plans) * len(channels)
    check_size(total, "give a shorter --window, a longer --stride or fewer --rows")
    if not total:
        raise InputError("no record is long enough for one case: give a shorter --window")
    if short := sum(len(starts) == 0 for starts, _, _ in plans):
        notes.append(f"Skipped {counted(short, 'record')} too short for one case.")
    cases, units = [], [channel.unit for channel in channels]
    for record, own, (starts, length, _) in zip(records, places, plans, strict=True):
        if len(starts):
            first = int(starts.min())
            values = record.read(own, units, rate, first, int(starts.max()) + length)
            cases += [values[:, start : start + length] for start in starts - first]
    if flat := sum(bool((np.ptp(case, axis=1) == 0).any()) for case in cases):
        notes.append(f"A channel is flat in {counted(flat, 'case')}.")
    owners = np.repeat(np.arange(len(records)), [len(starts) for starts, _, _ in plans])
    names = np.array([record.name for record in records], dtype=object)[owners]
    table = None if table is None else table.take(owners)
    signals = Signals(cases, channels, names, "record", table, rate, channel_spec=spec)
    if not extension and not options.stride:
        return signals
    if extension:
        frame = pd.DataFrame(index=names) if table is None else table.frame
        frame = frame.assign(**{ANNOTATION: np.concatenate([symbols for *_, symbols in plans])})
        table = (
            Table("the annotations", frame, "record")
            if table is None
            else replace(table, frame=frame)
        )
    starts = np.concatenate([starts for starts, _, _ in plans])
    centre = -(window_ends(options.window, rate)[0] or 0) if extension else 0
    ids = [f"{name}@{start + centre}" for name, start in zip(names, starts, strict=True)]
    lengths = starts / plans[0][1]
    return replace(
        signals, ids=np.array(ids, dtype=object), labels=table, records=names, starts=lengths
    )


def _plan(
    record: Record, extension: str, rate: float, options: DataOptions
) -> tuple[np.ndarray, int, np.ndarray]:
    """Where a record's cases start, their length, and the symbols of annotated ones."""
    total, no_symbols = record.length(rate), np.array([], dtype=object)
    if not extension and not options.stride:
        start, stop = window_within(options.window, rate, total, f"record {record.name}")
        return np.array([start]), stop - start, no_symbols
    first, last = window_ends(options.window, rate)
    if extension:
        if first is None or last is None or first >= last:
            raise InputError("--annotations needs the --window around each, such as -0.25s:0.45s")
        positions, symbols = record.annotations(extension, rate)
        inside = (positions + first >= 0) & (positions + last <= total)
        return positions[inside] + first, last - first, symbols[inside]
    stride = samples(options.stride or "", rate, "stride")
    first = first or 0
    length = stride if last is None else last - first
    if stride < 1 or length < 1 or first < 0:
        raise InputError("--stride is a positive step, and --window its first case, such as 0s:10s")
    return np.arange(first, total - length + 1, stride), length, no_symbols
