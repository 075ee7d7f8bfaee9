"""The columns of the labels' table that a model takes beside each signal."""

from dataclasses import replace

from ntc.data.columns.assignment import assign_roles
from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.data.options import as_list
from ntc.diagnostics import InputError, listed
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


def with_covariates(reading: Reading, labels: Roles | None, is_trained: bool) -> Reading:
    """They are read as a table's inputs are: those of --inputs, or those that a model takes."""
    preparation = reading.preparation
    if labels is None or not (preparation.covariates if is_trained else labels.options.inputs):
        return reading
    if preparation.covariates:
        roles = _matched(labels, preparation.covariates)
    else:
        options = replace(labels.options, target=as_list(labels.targets))
        roles = assign_roles(labels.table, options, False, [])
        preparation = replace(preparation, covariates=replace(roles.preparation(), file_columns=()))
    values, words = roles.read_inputs()
    cases = replace(reading.cases, covariates=Cases(values, None, reading.cases.ids, words=words))
    return reading._replace(cases=cases, preparation=preparation)


def refuse_without_table(preparation: Preparation | None, labels: str | None) -> None:
    if preparation and preparation.covariates and not labels:
        names = listed([column.name for column in preparation.covariates.inputs], 20)
        raise InputError(f"the model also takes {names}: give --labels with a table of them")


def _matched(labels: Roles, covariates: Preparation) -> Roles:
    table = labels.table
    if missing := [each.name for each in covariates.inputs if not table.match(each.name)]:
        raise InputError(
            f"{table.name} lacks {listed(missing, 20)}, which the model needs. "
            f"Its columns are {listed(table.names, 12)}"
        )
    inputs = (replace(each, name=table.match(each.name) or "") for each in covariates.inputs)
    return labels._replace(inputs=tuple(inputs))
