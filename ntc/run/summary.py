"""What a run records of its models: the summary, and the test cases for the report."""

from collections.abc import Sequence
from typing import cast

from ntc.data.dataset import Dataset
from ntc.data.screening import note_sound_score
from ntc.emit.c.cases import why_beyond_floats
from ntc.run.model import Model
from ntc.run.run import TestCases
from ntc.run.store.record import Summary
from ntc.search.budget import Counts

MOST_TEST_CASES = 5_000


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
    cases = dataset.test.thinned(MOST_TEST_CASES)
    ids = [str(each) for each in cases.ids]
    return TestCases(model.task.actual(cases), model.task.predict(model, cases), ids)
