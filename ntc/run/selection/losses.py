"""What a loss asks of the targets and the predictions, and which one a model was fitted on."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ntc.data.dataset import Dataset
from ntc.diagnostics import InputError, listed
from ntc.emit.evaluation import evaluate_tree
from ntc.ops.settings import Settings, setting
from ntc.prepare.preparation import Preparation
from ntc.prepare.prepared import Prepared
from ntc.run.model import Model
from ntc.tasks.losses import LOSSES
from ntc.train.noise import Noise

JUDGED_ROWS = 32768


def check_targets(losses: Iterable[str], dataset: Dataset) -> None:
    """For the losses that a grammar may choose."""
    strict = [name for name in losses if LOSSES[name].needs_positive]
    if not strict or dataset.preparation.classifies:
        return
    values = np.concatenate([dataset.task.actual(part)[:, 0] for part in dataset.fitted])
    for name, least in zip(dataset.preparation.targets, values.min(axis=0), strict=True):
        if least < 0:
            raise InputError(
                f"the target {listed([name])} has negative values, down to {least:g}, but the "
                f"loss {listed(strict)} is for counts and amounts: choose another `loss`"
            )


def with_valid_predictions(preparation: Preparation, settings: Settings) -> Preparation:
    """A forecast has a floor of its own."""
    is_regression = not (preparation.classifies or preparation.forecast)
    if not (is_regression and LOSSES[setting(settings, "loss")].needs_positive):
        return preparation
    bounds = preparation.target_bounds.not_negative(preparation.outputs)
    return replace(preparation, target_bounds=bounds)


def loss_of(model: Model, settings: Settings, prepared: Prepared) -> str:
    """Of a regression, with `auto` settled."""
    if not (loss := LOSSES[name := setting(settings, "loss")]).may_be_squared:
        return str(name)
    if not model.graph.is_tree:
        return "squared"
    rows = slice(None, None, -(-len(prepared.targets) // JUDGED_ROWS))
    x, y = prepared.inputs[rows], prepared.targets[rows]
    shares = 1.0 if prepared.row_weights is None else prepared.row_weights[rows, None]
    predicted = evaluate_tree(model.graph, model.weights, x.astype(float))
    return "relative" if Noise.of(loss, prepared).is_likelier(predicted, y, shares) else "squared"
