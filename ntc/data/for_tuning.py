"""New data for a stored model. Its encoding and scaling stay, and a table's bounds widen."""

from dataclasses import replace

import numpy as np

from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.data.readers.formats import Source
from ntc.data.screening import screened
from ntc.diagnostics import InputError, listed
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.bounds import Bounds
from ntc.tasks.forecasting import Forecasting


def load_for_tuning(
    source: Source, options: DataOptions, seed: int, stored: Preparation, outliers: str
) -> Dataset:
    dataset = load_dataset(source, options, seed, stored)
    if stored.labels:
        _check_classes(dataset)
    dataset = replace(dataset, preparation=replace(dataset.preparation, unread=(), band=None))
    dataset = screened(dataset, outliers, "bounded" if stored.input_bounds else "free")
    new = dataset.preparation
    if isinstance(task := dataset.task, Forecasting):
        new = task.refitted(dataset.fitted)
    ranges = stored.ranges | new.ranges
    for name in stored.ranges.keys() & new.ranges.keys():
        old, own = stored.ranges[name], new.ranges[name]
        fences = min(old.fences[0], own.fences[0]), max(old.fences[1], own.fences[1])
        ends = min(old.low, own.low), max(old.high, own.high)
        ranges[name] = type(old)(old.count + own.count, *ends, fences)
    widened = replace(
        new,
        ranges=ranges,
        input_bounds=_around(stored.input_bounds, new.input_bounds),
        target_bounds=_around(stored.target_bounds, new.target_bounds),
    )
    return replace(dataset, preparation=widened)


def _check_classes(dataset: Dataset) -> None:
    labels = dataset.preparation.labels
    train, valid, test = (
        set(np.asarray(own.y).tolist()) for own in (*dataset.fitted, dataset.test)
    )
    if new := sorted((train | valid | test) - {*labels}, key=str):
        raise InputError(
            f"the stored model has no class {listed(new)}, only {listed(labels, 20)}. For a class "
            "under another name, give --class STORED=NEW, and --class NAME for each other one; "
            "labels that none names are left out. For a new class, train the run's architecture.ntc"
        )
    if len(train | valid) < 2:
        raise InputError("the training cases have one class only: a classifier needs two")
    if absent := [label for label in labels if label not in train | valid]:
        dataset.notes.append(
            f"No new training case is of {listed(absent)}. The model keeps such a class, but "
            "learns to predict it less."
        )


def _around(old: Bounds, new: Bounds) -> Bounds:
    if not (old and new):
        return old
    return Bounds(tuple(map(min, old.low, new.low)), tuple(map(max, old.high, new.high)))
