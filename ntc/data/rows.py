"""A table's rows as cases."""

from dataclasses import replace

import numpy as np

from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


def row_cases(
    roles: Roles, rows: slice, preparation: Preparation | None, notes: list[str]
) -> Reading:
    """With --date, a table to train on is put in time order, and so split."""
    ids = np.arange(len(roles.table))
    if roles.date and not preparation:
        ids = np.argsort(roles.read_times(), kind="stable")
    roles = roles.take(ids[rows] if roles.date else rows)
    y, classes = roles.read_targets(preparation, notes)
    values, words = roles.read_inputs()
    record = roles.date or roles.record
    ids = roles.table.words(record) if record else ids[rows]
    groups, row_weights = roles.read_groups(), roles.read_row_weights(y)
    cases = Cases(values, y, ids, record or "row", groups, words, row_weights=row_weights)
    cases = replace(cases, places=roles.table.frame.index.to_numpy(), place_name=roles.table.place)
    preparation = preparation or roles.preparation()
    return Reading(cases, preparation, classes, roles.read_parts(), ordered=bool(roles.date))
