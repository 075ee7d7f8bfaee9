"""Predicts a file or a table with the model of a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ntc.data.loading import load_cases
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table
from ntc.prepare.cases import Cases
from ntc.prepare.ranges import note_outside
from ntc.run.model import Model
from ntc.run.run import Run, open_run
from ntc.run.search_options import sort_options
from ntc.run.store import folder as files
from ntc.tasks.assessment import assess

if TYPE_CHECKING:
    import pandas as pd


class Predictions(NamedTuple):
    table: "pd.DataFrame"
    metrics: dict[str, Any]
    """As in a run's summary. Its `test` is empty where the data has no targets."""
    notes: tuple[str, ...]


def predict_data(
    run: Run | str | Path,
    data: "str | Path | pd.DataFrame | pd.Series",
    pick: int = 0,
    **options: Any,
) -> Predictions:
    """Read data as the run's training data was read, and predict it with a model of its front."""
    (reading,) = sort_options(options, DataOptions)
    run = run if isinstance(run, Run) else open_run(run)
    model = run.pick(pick)
    cases = load_cases(data, reading, model.needs)
    widths = run.summary.get("bands", {}).get("half_widths") if pick == 0 else None
    predicted = model.task.predict(model.standalone, cases)
    refitted = model.refitted and model.refitted.standalone
    columns = model.task.columns(predicted, cases, half_widths=widths, refitted=refitted)
    table = prediction_table(columns)
    metrics = dict(assess(model.task, predicted, cases))
    return Predictions(
        table,
        metrics,
        (
            *cases.notes,
            *note_outside(model.preparation, cases),
            *_whose_forecasts(run, model, cases),
        ),
    )


def _whose_forecasts(run: Run, model: Model, cases: Cases) -> list[str]:
    if not cases.ahead or not run.summary:
        return []
    first, *others = cases.ahead.values()
    where = " of each series" if others else f", from {cases.id_name} {first[0]} on,"
    ahead = f"Forecasts past the end{where} use weights"
    if model.refitted:
        return [
            f"{ahead} refitted on all rows of the run's data ({files.REFITTED}). Earlier rows and "
            f"the scores use those that never saw the test rows ({files.SOURCE})."
        ]
    if run.summary["parts"]["test"]:
        return [f"{ahead} that never saw the test rows: only a finished run's best is refitted."]
    return [f"{ahead} fitted on all rows of the run's data, as none was held out."]
