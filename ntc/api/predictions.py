"""Predicts a file or a table with the model of a run."""

from pathlib import Path
from typing import Any

from ntc.data.options import DataOptions
from ntc.data.readers.formats import Source
from ntc.run.predictions import Predictions, predict_source
from ntc.run.run import Run, open_run
from ntc.run.search_options import sort_options


def predict_data(
    run: Run | str | Path, data: Source, pick: int = 0, *, bands: bool = False, **options: Any
) -> Predictions:
    """Read data as the run's training data was read, and predict it with a model of its front.

    With `bands`, a regression's table has the `lower` and `upper` that a forecast's always has.
    """
    (reading,) = sort_options(options, DataOptions)
    return predict_source(
        run if isinstance(run, Run) else open_run(run), data, reading, pick, bands
    )
