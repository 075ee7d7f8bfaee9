"""A table's rows as cases."""

import numpy as np

from ntc.data.options import DataOptions
from ntc.data.reading import Reading
from ntc.data.splits import read_groups, read_parts
from ntc.data.tables.dates import read_clock
from ntc.data.tables.roles import Roles, read_inputs
from ntc.data.tables.table import Table
from ntc.data.tables.targets import are_classes, read_targets, read_weights
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


def read_rows(
    table: Table, roles: Roles, options: DataOptions, like: Preparation | None, notes: list[str]
) -> Reading:
    """With --date, a table to train on is put in time order, and so split."""
    ids = np.arange(len(table))
    if roles.date and not like:
        ids = np.argsort(read_clock(table, roles.date, options.date_format), kind="stable")
    ids = ids[options.row_range(len(table))]
    table = table.take(ids if roles.date else options.row_range(len(table)))
    classes = bool(like.labels) if like else are_classes(table, roles.targets, options.task, notes)
    y = read_targets(table, roles.targets, classes, like, notes) if roles.targets else None
    values, words = read_inputs(table, roles.inputs)
    record = roles.date or roles.record
    ids = table.words(record) if record else ids
    groups, weights = read_groups(table, options), read_weights(table, options, y)
    cases = Cases(values, y, ids, record or "row", groups, words, row_weights=weights)
    form = like or Preparation(roles.inputs, tuple(roles.targets), file_columns=tuple(table.names))
    return Reading(cases, form, classes, read_parts(table, options), ordered=bool(roles.date))
