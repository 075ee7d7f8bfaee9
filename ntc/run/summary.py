"""What a run records of its models: the summary, and the test cases for the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ntc.data.dataset import Dataset, class_indices
from ntc.run import Model
from ntc.run.run import TestCases
from ntc.search.loop import Counts
from ntc.tasks.assessment import assess

MOST_TEST_CASES = 5_000


def summarise(
    models: Sequence[Model], dataset: Dataset, counts: Counts, reason: str, notes: Sequence[str]
) -> dict[str, Any]:
    best = models[0]
    return {
        "params": best.n_params,
        "nodes": best.graph.size,
        "flops": best.flops,
        "score": best.score,
        "evaluations": counts.evaluations,
        "trained": counts.trained,
        "diverged": counts.diverged,
        "failed": counts.failed,
        "generations": counts.generations,
        "seconds": round(counts.seconds, 3),
        "stopped": reason,
        **assess(best.standalone, dataset, best.preparation).to_json(),
        "parts": {part: len(getattr(dataset, part)) for part in ("train", "valid", "test")},
        "refitted": best.refitted is not None,
        "front": [
            {"params": model.n_params, "flops": model.flops, "score": model.score}
            for model in models
        ],
        "notes": [*dataset.notes, *notes, *filter(None, [best.preparation.describe_threshold()])],
    }


def sample_test_cases(model: Model, dataset: Dataset) -> TestCases | None:
    if not len(dataset.test):
        return None
    cases = dataset.test.thinned(MOST_TEST_CASES)
    ids, preparation = [str(each) for each in cases.ids], model.preparation
    predicted = cases.predicted(model, preparation)
    if preparation.labels:
        return TestCases(class_indices(cases, preparation), predicted, ids)
    return TestCases(np.asarray(cases.y).reshape(predicted.shape), predicted, ids)
