"""The last fit of a tree that is meant as a law, and its constants' standard errors."""

from dataclasses import replace
from math import inf, isnan
from typing import TYPE_CHECKING, cast

import numpy as np

from ntc.data.dataset import Dataset
from ntc.ir import Weights
from ntc.ops.settings import Settings, scale_of, setting
from ntc.prepare.cases import Cases, joined_row_weights
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.scaling import Scaling
from ntc.run.model import Model
from ntc.run.store.record import FittedConstant
from ntc.space import Candidate
from ntc.tasks.direct import DirectForecasting
from ntc.tasks.lookup import task_of
from ntc.train.trainer import Fit

if TYPE_CHECKING:
    from ntc.train.trees.laws.law import Law

NO_RIDGE = 1e-3
"""A `shrinkage` below this only steadies the search."""
MOST_VALUES = 1 << 23
"""In the Jacobian. The kernel alone fits a larger tree."""
CLEAR_GAIN, SLACK = 0.5, 1.02
"""Factors on the score, which a fit without the ridge has to stay below."""
FEW_WEIGHTS = 6
"""A tree without choices and with so few is taken for a law, even if they have no names."""
SURE = 2.0
"""Standard errors between a weight and zero."""


def as_law(
    candidate: Candidate, preparation: Preparation, dataset: Dataset, any_size: bool = False
) -> "Law | None":
    """With the fitted cases in float64, or None if it is no tree for a regression."""
    parts, graph = [part for part in dataset.fitted if len(part)], candidate.graph
    size = sum(map(len, parts)) * preparation.outputs * len(graph.owners)
    if (
        not graph.is_tree
        or preparation.classifies
        or preparation.direct
        or (size > MOST_VALUES and not any_size)
    ):
        return None
    from ntc.train.trees.laws.law import Law  # which loads numba, as networks need not

    x, y = fitted_arrays(preparation, parts)
    zero = preparation.target_scaling.apply(np.zeros(preparation.outputs))
    loss = task_of(preparation).loss(candidate.settings)
    return Law(graph, x, y, joined_row_weights(parts), loss, zero)


def unscaled(preparation: Preparation) -> Preparation:
    return replace(preparation, input_scaling=Scaling(), target_scaling=Scaling())


def fitted_arrays(preparation: Preparation, parts: list[Cases]) -> tuple[np.ndarray, np.ndarray]:
    """The prepared inputs in float64, and the targets, which are scaled if they are numbers."""
    if isinstance(task := task_of(preparation), DirectForecasting):
        rows = task.training_data(parts)
        return np.vstack([rows.train.x, rows.valid.x], dtype=float), rows.targets.astype(float)
    prepare = preparation.source().load().prepare
    x = np.concatenate([prepare(batch) for part in parts for batch in part.batches()], dtype=float)
    y = np.concatenate([task.actual(part) for part in parts])
    return x, y if preparation.classifies else preparation.target_scaling.apply(y[:, 0])


def may_be_law(candidate: Candidate) -> bool:
    """Whether its grammar asks for neither a ridge, nor scaling that brings one, nor a climb."""
    settings = candidate.settings
    if setting(settings, "fit") == "climb":
        return False
    if "shrinkage" in settings:
        return bool(settings["shrinkage"] < NO_RIDGE)
    return bool(candidate.graph.constants) or scale_of(settings, is_tree=True) == "none"


def fit_law(
    law: "Law", settings: Settings, shrunk: Weights, seed: int | None, is_series: bool
) -> Fit | None:
    """The fit without a ridge, or None where the data leaves the weights too free for that.

    A tree without choices has a `seed` for its restarts.
    """
    weights = law.fit(shrunk, seed)
    errors, score = law.uncertainty(weights)
    is_written = seed is not None and len(weights) <= FEW_WEIGHTS and not is_series
    has_ridge = setting(settings, "shrinkage") and setting(settings, "score") == "unseen"
    if law.graph.constants or is_written or not has_ridge:
        return Fit(score, weights) if score < inf else None
    is_settled = not is_series and np.sum(SURE * errors > np.abs(weights)) <= len(weights) / 3
    limit = law.uncertainty(shrunk).score * (SLACK if is_settled else CLEAR_GAIN)
    return Fit(score, weights) if score <= limit and score < inf else None


def fitted_constants(model: Model, law: "Law | None") -> list[FittedConstant]:
    errors = law.uncertainty(model.weights).errors if law else None
    rows = []
    for at, constant in model.graph.named_weights.items():
        value, error = float(cast(float, model.weights[at])), None
        if value in (constant.min, constant.max):
            remark = f"at its {'lower' if value == constant.min else 'upper'} bound"
        elif errors is None or isnan(errors[at]):
            remark = "no standard error for this kind of model"
        elif errors[at] == inf:
            remark = "not identifiable"
        else:
            remark, error = "", float(errors[at])
        rows.append(FittedConstant(name=constant.name, value=value, error=error, remark=remark))
    return rows
