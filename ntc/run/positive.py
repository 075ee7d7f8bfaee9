"""Settles which of two classes is the positive one."""

from dataclasses import replace

from ntc.data.dataset import Dataset
from ntc.run.migrations.upgrading import positive_in_format_1
from ntc.run.search_options import TrainingOptions
from ntc.tasks.classification import Classification


def with_positive(dataset: Dataset, training: TrainingOptions) -> Dataset:
    preparation = dataset.preparation
    if not isinstance(task := dataset.task, Classification) or len(preparation.labels) != 2:
        return dataset
    if preparation.reading.get("old_rules") and training.positive is None:
        preparation = replace(preparation, positive=positive_in_format_1(preparation.labels))
    else:
        preparation = task.with_positive(
            training.positive, dataset.fitted, bool(training.sensitivity)
        )
    return replace(dataset, preparation=preparation)
