"""What a run records of its models: the summary, and the test cases for the report."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd

from ntc.data.dataset import Dataset
from ntc.data.screening import note_sound_score
from ntc.emit.c.cases import why_beyond_floats
from ntc.run.model import Model
from ntc.run.run import TestCases
from ntc.run.store.record import Summary
from ntc.search.budget import Counts
from ntc.tasks.classification import Classification
from ntc.tasks.multi_label import THRESHOLD

MOST_TEST_CASES = 5_000
MOST_WAVEFORMS, MOST_CHANNELS, MOST_SAMPLES = 6, 4, 1000


def summarise(
    models: Sequence[Model], dataset: Dataset, counts: Counts, reason: str, notes: Sequence[str]
) -> Summary:
    best = models[0]
    sound = note_sound_score(dataset, best.standalone, best.preparation)
    # The data's range is the same for the whole front.
    has_c = not (
        best.task.refusal("c") or why_beyond_floats(best.preparation, best.standalone.predict)
    )

    def in_c(model: Model) -> dict[str, int]:
        return model.footprint._asdict() if has_c and model.footprint else {}

    def formula(model: Model) -> dict[str, str]:
        return {"formula": str(model.formula)} if model.terms else {}

    summary = {
        "params": best.n_params,
        "nodes": best.graph.size,
        "flops": best.flops,
        **in_c(best),
        "score": best.score,
        **formula(best),
        "evaluations": counts.evaluations,
        "trained": counts.trained,
        "diverged": counts.diverged,
        "failed": counts.failed,
        "generations": counts.generations,
        "seconds": round(counts.seconds, 3),
        "stopped": reason,
        **dataset.assess(best.standalone, best.preparation),
        "parts": {part: len(getattr(dataset, part)) for part in ("train", "valid", "test")},
        "importances": {name: share for name, share in best.importances.items() if share},
        "refitted": best.refitted is not None,
        "front": [
            {"params": m.n_params, "flops": m.flops, **in_c(m), "score": m.score, **formula(m)}
            for m in models
        ],
        "notes": [*dataset.notes, *sound, *notes, *best.task.decision_rule()],
    }
    return cast(Summary, summary)


def sample_test_cases(model: Model, dataset: Dataset) -> TestCases | None:
    if not len(dataset.test):
        return None
    cases = dataset.test.take(rows := dataset.test.thinning(MOST_TEST_CASES))
    ids = [str(each) for each in cases.ids]
    actual = model.task.actual(cases)
    predicted = dataset.test_predictions(model.standalone, model.task)[rows]
    if not model.preparation.signal or cases.values.ndim != 3:
        return TestCases(actual, predicted, ids)
    worst = _worst_mistakes(model, actual, predicted)
    return TestCases(actual, predicted, ids, worst, _envelopes(cases.values[worst, :MOST_CHANNELS]))


def _worst_mistakes(model: Model, actual: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Of classes, each kind of mistake has its turn, as one kind may come a thousand times."""
    if isinstance(task := model.task, Classification):
        decided = task.decide(predicted)
        wrong = np.flatnonzero((decided != actual) & (actual >= 0))
        wrong = wrong[np.argsort(predicted[wrong, actual[wrong]], kind="stable")]
        turns = pd.Series(wrong).groupby([actual[wrong], decided[wrong]]).cumcount()
        return wrong[np.argsort(turns.to_numpy(), kind="stable")[:MOST_WAVEFORMS]]
    misses = np.nan_to_num(np.abs(actual - predicted)).reshape(len(actual), -1)
    if model.preparation.multi_label:
        misses[misses < THRESHOLD] = 0
    else:
        misses /= model.preparation.target_scaling.arrays()[1]
    sizes = misses.max(axis=1)
    return np.argsort(-sizes, kind="stable")[: min(MOST_WAVEFORMS, np.count_nonzero(sizes))]


def _envelopes(signals: np.ndarray) -> np.ndarray:
    """A long signal keeps the lowest and the highest value of each stretch, and so its peaks."""
    if (length := signals.shape[-1]) > MOST_SAMPLES:
        starts = np.linspace(0, length, MOST_SAMPLES // 2, endpoint=False).astype(int)
        ends = [pick.reduceat(signals, starts, axis=-1) for pick in (np.fmin, np.fmax)]
        signals = np.stack(ends, axis=-1).reshape(*signals.shape[:-1], MOST_SAMPLES)
    return signals.astype(np.float32)
