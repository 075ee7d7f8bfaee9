"""A table's rows as cases."""

from dataclasses import replace

import numpy as np

from ntc.data.columns.roles import Roles
from ntc.data.columns.subgroups import read_subgroups
from ntc.data.dataset import Reading
from ntc.data.leaks.subjects import with_subjects
from ntc.data.leaks.time_order import in_time_order, ordered_by, with_time_ranks
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


def row_cases(
    roles: Roles, rows: slice, preparation: Preparation | None, notes: list[str]
) -> Reading:
    """A table to train on is put in time order if it has dates, and so split."""
    ids = np.arange(len(roles.table))
    if roles.date and not preparation:
        ids = np.argsort(roles.read_times(), kind="stable")
    roles = roles.take(ids[rows] if roles.date else rows)
    y, classes = roles.read_targets(preparation, notes)
    record = roles.date or roles.record
    ids = roles.table.words(record) if record else ids[rows]
    groups, row_weights = roles.read_groups(), roles.read_row_weights(y)
    cases = Cases(np.empty((len(ids), 0)), y, ids, record or "row", groups, row_weights=row_weights)
    cases = replace(cases, places=roles.table.frame.index.to_numpy(), place_name=roles.table.place)
    cases = replace(cases, subgroups=read_subgroups(roles.table, roles.options))
    own = preparation or replace(roles.preparation(), multi_label=roles.is_multi_label)
    reading = Reading(cases, own, classes, roles.read_parts())
    reading = with_subjects(reading, roles, bool(preparation), notes)
    values, words = roles._replace(inputs=reading.preparation.inputs).read_inputs()
    reading = reading._replace(cases=replace(reading.cases, values=values, words=words))
    if preparation:
        return with_time_ranks(reading, roles)
    if roles.date:
        return ordered_by(reading, roles.date)
    return in_time_order(reading, roles, notes) if roles.options.avoids_leaks else reading
