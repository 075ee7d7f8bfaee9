"""A run's predictions for later data, scored on the cases that it was not fitted on."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ntc.data.leaks.seen import Seen, remember
from ntc.data.loading import load_cases
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table
from ntc.data.readers.formats import Source
from ntc.diagnostics import InputError
from ntc.prepare.cases import Cases
from ntc.prepare.ranges import note_outside
from ntc.run.model import Model
from ntc.run.run import Run
from ntc.run.store import archive
from ntc.run.store import folder as files
from ntc.run.store.data_source import same_data
from ntc.tasks.assessment import assess, unassessed


class Predictions(NamedTuple):
    table: pd.DataFrame
    metrics: dict[str, Any]
    """As in a run's summary. Its `test` is empty where the data has no targets."""
    notes: tuple[str, ...]


def predict_source(
    run: Run, source: Source, reading: DataOptions, pick: int, bands: bool = False
) -> Predictions:
    model = run.pick(pick)
    if bands and not model.preparation.forecast:
        model.refuse_without_band()
    cases = load_cases(source, reading, model.needs)
    widths = run.summary.get("bands", {}).get("half_widths") if pick == 0 else None
    predicted = model.task.predict(model.standalone, cases)
    refitted = model.refitted and model.refitted.standalone
    columns = model.task.columns(
        predicted, cases, half_widths=widths, refitted=refitted, bands=bands
    )
    table = prediction_table(columns)
    notes = [*cases.notes, *note_outside(model.preparation, cases)]
    notes += _whose_forecasts(run, model, cases)
    if (unseen := unseen_cases(run, cases, notes)) is None:
        metrics = assess(model.task, predicted, cases)
    elif unseen.any():
        metrics = assess(model.task, predicted[unseen], cases.take(unseen))
    else:
        metrics = unassessed()
    return Predictions(table, dict(metrics), tuple(notes))


def unseen_cases(run: Run, cases: Cases, notes: list[str]) -> np.ndarray | None:
    """The cases to score. None for all."""
    if cases.y is None:
        return None
    preparation, flatters = run.model.preparation, "Any that it was fitted on flatter the scores."
    absent: list[int] = []
    if preparation.is_table:
        absent = np.flatnonzero(np.isnan(cases.values).all(axis=0)).tolist()
    if (memory := memory_of(run, absent)) is None:
        notes.append(f"The run cannot know these cases again without its data file. {flatters}")
        return None
    if (seen := memory.among(cases, preparation)) is None:
        notes.append(f"Rows repeat by chance in this data, so the run cannot know them. {flatters}")
        return None
    if not seen.any():
        return None
    unseen = ~seen & ~pd.isna(cases.y).reshape(len(cases), -1).all(axis=1)
    if preparation.forecast:  # Where a first step is a gap, the next known one tells of the rest.
        is_gap = np.isnan(cases.y.reshape(len(cases), -1)[:, : preparation.outputs]).any(axis=1)
        unseen &= pd.Series(seen, dtype=float).mask(is_gap).bfill().to_numpy() != 1
    if preparation.direct:  # It was fitted on a sample of the origins up to the last seen one.
        series = np.zeros(len(cases)) if cases.series is None else cases.series
        seen = pd.Series(seen[::-1]).groupby(series[::-1]).cummax().to_numpy()[::-1]
        unseen &= ~seen
    ending = "only the others are scored" if unseen.any() else "none is left to score"
    opening = "The model's training spanned" if preparation.direct else "The model was fitted on"
    notes.append(f"{opening} {seen.sum():,} of these cases, and {ending}.")
    return unseen


def memory_of(run: Run, absent: list[int]) -> Seen | None:
    """From the run's data, where no fingerprints are stored or they cover `absent` inputs."""
    if run.seen and not absent:
        return Seen(**run.seen)
    if run.path and not absent:
        with suppress(InputError), archive.reading(path := run.path / files.SEEN):
            return Seen.checked(archive.Archive.read(path).arrays)
    with suppress(InputError):
        return Seen(**remember(same_data(run.record, None), absent))
    return None


def _whose_forecasts(run: Run, model: Model, cases: Cases) -> list[str]:
    if not cases.ahead or not run.summary:
        return []
    first, *others = cases.ahead.values()
    begin = next(filter(None, first), "")
    where = f", from {cases.id_name} {begin} on," if begin and not others else " of each series"
    ahead = f"Forecasts past the end{where} use weights"
    if model.refitted:
        return [
            f"{ahead} refitted on all rows of the run's data ({files.REFITTED}). Earlier rows and "
            f"the scores use those that never saw the test rows ({files.SOURCE})."
        ]
    if run.summary["parts"]["test"]:
        return [f"{ahead} that never saw the test rows, since this model was not refitted."]
    return [f"{ahead} fitted on all rows of the run's data, as none was held out."]
