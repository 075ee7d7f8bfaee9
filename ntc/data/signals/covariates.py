"""What a model takes beside each signal: columns of the labels' table, and beats' intervals."""

from dataclasses import replace

import numpy as np

from ntc.data.columns.assignment import assign_roles
from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.data.options import as_list, items
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, listed
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.steps.intervals import INTERVALS


def with_covariates(
    reading: Reading,
    labels: Roles | None,
    intervals: np.ndarray | None,
    is_trained: bool,
    notes: list[str],
) -> Reading:
    """They are read as a table's inputs are: those of --inputs, or those that a model takes."""
    preparation = reading.preparation
    if preparation.intervals and intervals is None:
        raise InputError(
            "the model takes the intervals between beats, so it needs annotations that mark the "
            "beats. For records without them, train a model with --intervals none"
        )
    if labels is None or (is_trained and not preparation.covariates):
        return reading
    timed = {} if intervals is None else dict(zip(INTERVALS, intervals.T, strict=True))
    if preparation.covariates:
        timed = {name: timed[name] for name in preparation.intervals}
        roles = _matched(_with_columns(labels, timed), preparation.covariates)
    else:
        timed = {
            name: own for name, own in timed.items() if np.fmax.reduce(own) > np.fmin.reduce(own)
        }
        if not (timed or labels.options.inputs):
            return reading
        roles = _assigned(labels, timed)
        table = replace(roles.preparation(), file_columns=())
        if timed:
            table = replace(table, reading=table.reading | {"intervals": True})
            notes.append(
                "The intervals to the neighbouring beats, and the likeness to them, are "
                "covariates. --intervals none leaves them out."
            )
        preparation = replace(preparation, covariates=table)
    values, words = roles.read_inputs()
    cases = replace(reading.cases, covariates=Cases(values, None, reading.cases.ids, words=words))
    return reading._replace(cases=cases, preparation=preparation)


def table_covariates(preparation: Preparation | None) -> list[str]:
    """Those that a model reads from the labels' table."""
    if not (preparation and preparation.covariates):
        return []
    return [c.name for c in preparation.covariates.inputs if c.name not in preparation.intervals]


def refuse_without_table(preparation: Preparation | None, own: Table | None) -> None:
    """Without --labels, the recordings' `own` columns must hold the covariates."""
    if names := [name for name in table_covariates(preparation) if not (own and own.match(name))]:
        raise InputError(
            f"the model also takes {listed(names, 20)}: give --labels with a table of them"
        )


def _with_columns(labels: Roles, columns: dict[str, np.ndarray]) -> Roles:
    return labels._replace(table=replace(labels.table, frame=labels.table.frame.assign(**columns)))


def _assigned(labels: Roles, timed: dict[str, np.ndarray]) -> Roles:
    if labels.options.inputs:
        # --drop may name a channel, which this table lacks.
        drop = as_list(list(filter(labels.table.match, items(labels.options.drop)))) or None
        options = replace(labels.options, target=as_list(labels.targets), drop=drop)
        labels = assign_roles(labels.table, options, False, [])
    if taken := [name for name in INTERVALS if timed and name in labels.table.names]:
        raise InputError(
            f"{labels.table.name} has a column {listed(taken[:1])}, as a covariate of beats "
            "is called: rename it, or give --intervals none"
        )
    inputs = (*labels.inputs, *(Column(name, unit=INTERVALS[name]) for name in timed))
    return _with_columns(labels, timed)._replace(inputs=inputs)


def _matched(labels: Roles, covariates: Preparation) -> Roles:
    table = labels.table
    table.refuse_missing([each.name for each in covariates.inputs if not table.match(each.name)])
    inputs = (replace(each, name=table.match(each.name) or "") for each in covariates.inputs)
    return labels._replace(inputs=tuple(inputs))
