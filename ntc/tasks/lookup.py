"""The task that a fitted preparation is for."""

from ntc.prepare.preparation import Preparation
from ntc.tasks.classification import Classification
from ntc.tasks.direct import DirectForecasting
from ntc.tasks.forecasting import Forecasting
from ntc.tasks.multi_label import MultiLabel
from ntc.tasks.regression import Regression
from ntc.tasks.task import Task


def task_of(preparation: Preparation, classes: bool = False) -> Task:
    """`classes` says that the targets are labels, where those are not fitted yet."""
    if preparation.multi_label:
        return MultiLabel(preparation)
    if classes or preparation.labels:
        return Classification(preparation)
    if preparation.direct:
        return DirectForecasting(preparation)
    return Forecasting(preparation) if preparation.forecast else Regression(preparation)
