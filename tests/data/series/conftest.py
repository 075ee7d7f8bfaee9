import pytest

from ntc.data.loading import load_cases, load_dataset
from ntc.data.options import DataOptions
from ntc.data.prediction_table import prediction_table


@pytest.fixture
def forecast():
    """The linear model's table of predictions for `later`, with the data set's notes."""

    def run(frame, later=None, **options):
        dataset = load_dataset(frame, DataOptions(**{"lags": 2, "horizon": 3} | options))
        task, model = dataset.task, dataset.task.linear_model(dataset.fitted)
        widths = dataset.assess(model, dataset.preparation)["bands"].get("half_widths")
        cases = load_cases(frame if later is None else later, None, dataset.preparation)
        columns = task.columns(task.predict(model, cases), cases, half_widths=widths)
        return prediction_table(columns), " ".join([*dataset.notes, *cases.notes])

    return run
