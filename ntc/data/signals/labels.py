"""Choose the records, find their labels, and give the columns of the labels their roles."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from ntc.data.columns.roles import Roles, is_split_column
from ntc.data.columns.targets import has_label
from ntc.data.options import ColumnOptions, SignalOptions, items
from ntc.data.readers.recordings import Record, Records
from ntc.data.readers.table import Table
from ntc.data.signals.covariates import table_covariates
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Preparation

SUFFIX = re.compile(r"\.(hea|dat|mat|[eb]df|[ct]sv|txt|parquet|xlsx)$", re.IGNORECASE)


def label_records(
    found: Records,
    table: Table | None,
    options: SignalOptions,
    columns: ColumnOptions,
    preparation: Preparation | None,
    notes: list[str],
) -> tuple[list[Record], Table | None]:
    """The usable records, with a row for each from `table`, or else from their comments."""
    paths, extension = found.paths, options.extension
    names, rows = list(paths)[options.row_range(len(paths))], {}
    marks: dict[str, Path | None] = {}
    if found.annotation_file is None:
        options.refuse("annotations", "is for WFDB and EDF: cut a table with --stride")
    elif extension:
        marks = {name: found.annotation_file(paths[name], extension) for name in names}
        names = _keep(
            names, list(filter(marks.get, names)), f"a .{extension} file of annotations", notes
        )
    if table is not None:
        rows = _rows_by_record(table, list(paths), notes)
        if not preparation or table_covariates(preparation) or columns.split or columns.by:
            names = _keep(names, [n for n in names if n in rows], f"a row in {table.name}", notes)
    records = [replace(found.open(n, paths[n]), annotation_path=marks.get(n)) for n in names]
    records = [record for record in records if record.channels]
    names = _keep(names, [record.name for record in records], "signals", notes)
    trained = preparation.reading if preparation else {}
    has_comments = not preparation or ("comment" in trained and "annotations" not in trained)
    if table is not None:
        frame = table.frame.reset_index(drop=True).reindex([rows.get(name, -1) for name in names])
        frame.index = table.frame.index[[rows.get(name, 0) for name in names]]
        table = replace(table, frame=frame)
    elif not extension and has_comments and found.annotation_file:
        key = preparation.reading["comment"] if preparation else columns.target
        table = _comment_labels(records, key)
    own = records[0].columns_at(np.zeros(1, int))
    has_own_target = own is not None and any(map(own.match, items(columns.target)))
    if table is None or preparation or extension or has_own_target:
        return records, table
    whole = table
    if own is not None:  # options may name the recordings' columns too
        absent = dict.fromkeys((name for name in own.names if not table.match(name)), np.nan)
        whole = replace(table, frame=table.frame.assign(**absent))
    target = _label_columns(whole, columns, None, by_record=True)[0]
    if not columns.target and len(whole.names) > 2 + len(
        whole.named_by(columns, "split group weights inputs by")
    ):
        notes.append(f"Took `{target}` of {table.name} as the target; --target picks another.")
    labelled = has_label(table, target)
    what = "a label" if options.labels else "a label in its comments (see --labels)"
    _keep(names, list(compress(names, labelled)), what, notes)
    return list(compress(records, labelled)), table.take(labelled)


def label_roles(
    table: Table | None, options: ColumnOptions, preparation: Preparation | None
) -> Roles | None:
    if table is None:
        if not preparation:
            raise InputError("the signals have no labels: give --labels with a table of them")
        options.refuse("split weights by", "needs --labels, the table that has this column")
        return None
    targets = _label_columns(table, options, preparation)
    if set(targets) & set(table.named_by(options, "weights")):
        raise InputError(f"`{options.weights}` has two roles: name it in one option only")
    return Roles(table, options, targets)


def _label_columns(
    table: Table, options: ColumnOptions, preparation: Preparation | None, by_record: bool = False
) -> list[str]:
    """A table `by_record` has a column that names the records."""
    if options.target:
        return table.find_all(options.target, "target")
    if preparation and all(found := [table.match(name) or "" for name in preparation.targets]):
        return found
    if table_covariates(preparation):
        return []  # the table may be there for the covariates alone
    aside = table.named_by(options, "split group weights inputs by")
    spare = [name for name in table.names if name not in aside and not is_split_column(table, name)]
    if by_record or preparation or len(spare) > 1:
        spare = [name for name in spare if name != _record_column(table) or len(table.names) == 1]
    if not spare and not preparation:
        raise InputError(f"{table.name} has no column of labels")
    return spare[-1:]


def _record_column(table: Table) -> str:
    return next(filter(None, map(table.match, ("record", "file", "filename"))), table.names[0])


def _keep(names: list[str], kept: list[str], what: str, notes: list[str]) -> list[str]:
    if not kept:
        raise InputError(f"no record has {what}. The records are {listed(names, 4)}")
    if skipped := sorted(set(names) - set(kept)):
        count = counted(len(skipped), "record")
        notes.append(f"Skipped {count} without {what}: {listed(skipped, 3)}.")
    return kept


def _rows_by_record(table: Table, names: list[str], notes: list[str]) -> dict[str, int]:
    """A row names a record by its path or its file name; spreadsheets drop leading zeros."""

    def short(name: str) -> str:
        return PurePosixPath(name).name.lstrip("0").casefold()

    counts, exact = Counter(map(short, names)), set(names)
    by_short = {short(name): name for name in names if counts[short(name)] == 1}

    def records_in(column: str) -> list[str | None]:
        cells = (SUFFIX.sub("", cell.replace("\\", "/")) for cell in table.words(column))
        return [
            cell if cell in exact else by_short.get(short(cell)) if cell else None for cell in cells
        ]

    column = max(
        [_record_column(table), *table.names], key=lambda own: len(set(records_in(own)) - {None})
    )
    rows: dict[str, int] = {}
    for row, name in enumerate(records_in(column)):
        if name in rows:
            raise InputError(f"{table.where(row, column)}: the record {name} is listed twice")
        if name is not None:
            rows[name] = row
    if absent := list(np.delete(table.words(column), list(rows.values()))):
        lacking = f"{counted(len(absent), 'row')} of {table.name}"
        notes.append(f"No record was found for {lacking}: {listed(absent)}.")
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

    column = {key or "comment": [label(record.comments) for record in records]}
    return Table("the headers", pd.DataFrame(column, index=[r.name for r in records]), "record")
