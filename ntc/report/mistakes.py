"""The waveforms of the test cases that the model got most wrong."""

import numpy as np

from ntc.report.charts import COLOURS, Chart, Series
from ntc.report.words import number, percent
from ntc.run.model import Model
from ntc.run.run import Run
from ntc.tasks.classification import Classification


def waveforms(run: Run) -> list[Chart]:
    cases, preparation = run.test_cases, run.model.preparation
    if not (cases and preparation.signal) or cases.worst is None or cases.waveforms is None:
        return []
    signal, charts = preparation.signal, []
    times = np.linspace(0, signal.size[0] - 1, cases.waveforms.shape[-1]) / (signal.rate or 1)
    for at, channels in zip(cases.worst, cases.waveforms, strict=True):
        first, unit = preparation.inputs[0], "each channel on its own scale"
        series = [
            Series(column.name, times, _in_lane(values) - lane, COLOURS[lane])
            for lane, (column, values) in enumerate(zip(preparation.inputs, channels, strict=False))
        ]
        if len(channels) == 1:
            series, unit = [Series("", times, channels[0])], f"{first.name} {first.unit}".strip()
        chart = Chart(
            _verdict(run.model, cases.actual[at], cases.predicted[at]),
            "seconds" if signal.rate else "sample",
            unit,
            series,
            note=f"Case {cases.ids[at]}",
        )
        if len(channels) > 1:
            chart.y.ticks = []
        charts.append(chart)
    return charts


def _in_lane(values: np.ndarray) -> np.ndarray:
    """From 0 to a little below 1, as channels differ in their units."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return 0.9 * (values - low) / (high - low or 1)


def _verdict(model: Model, actual: np.ndarray, predicted: np.ndarray) -> str:
    preparation = model.preparation
    if isinstance(task := model.task, Classification):
        labels, said = preparation.labels, task.decide(predicted[None])[0]
        return f"{labels[int(actual)]}, taken for {labels[said]} ({percent(predicted[said])})"
    actual, predicted = actual.ravel(), predicted.ravel()
    misses = np.nan_to_num(np.abs(actual - predicted)) / preparation.target_scaling.arrays()[1]
    name = preparation.targets[at := int(misses.argmax())]
    if preparation.multi_label:
        return f"{name}: {'yes' if actual[at] else 'no'}, but given {percent(predicted[at])}"
    return f"{name}: {number(actual[at])}, taken for {number(predicted[at])}"
