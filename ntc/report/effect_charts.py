"""What each input does: its importance, and its effect as a curve or by level."""

from typing import NamedTuple

import numpy as np

from ntc.ops.data_blocks import INPUT_EFFECT, PHASES
from ntc.prepare.preparation import Preparation
from ntc.report.charts import COLOURS, Axis, Chart, Series
from ntc.report.words import number, percent
from ntc.run.model import Model
from ntc.tasks.effects import Curve, Effect

MOST_BARS, MOST_OPEN = 24, 9
MOST_LEVELS = 12


class Levels(NamedTuple):
    """A category's effects: a row for each level, with a bar for each output."""

    title: str
    unit: str
    axis: Axis
    series: list[Series]
    """`x` has the levels."""
    note: str


class Explanation(NamedTuple):
    bars: list[tuple[str, float]]
    rest: list[float]
    """The shares of the further columns that have one."""
    unused: list[str]
    charts: list[Chart | Levels]
    without_chart: int


def explanation(model: Model) -> Explanation | None:
    if not model.effects:
        return None
    preparation, read = model.preparation, {effect.column for effect in model.effects}
    shares = [(name, share) for name, share in model.importances.items() if name in read]
    drawn = [effect for effect in model.effects if effect.curves]
    charts = [chart for effect in drawn for chart in _charts(effect, drawn, preparation)]
    rest = [share for _, share in shares[MOST_BARS:]]
    unused = [name for name in model.importances if name not in read]
    return Explanation(shares[:MOST_BARS], rest, unused, charts, len(model.effects) - len(drawn))


def _charts(effect: Effect, drawn: list[Effect], preparation: Preparation) -> list[Chart | Levels]:
    """Probabilities share a chart, and each target has its own, as it has its own unit."""
    if preparation.classifies:
        return [_chart(effect, effect.curves, drawn, preparation)]
    return [_chart(effect, [curve], drawn, preparation) for curve in effect.curves]


def _chart(
    effect: Effect, curves: list[Curve], drawn: list[Effect], preparation: Preparation
) -> Chart | Levels:
    title, first = f"{effect.name} ({percent(effect.importance)})", curves[0]
    unit = f"change in {first.output}"
    if preparation.classifies:
        unit = "change in probability" + f" of {first.output}" * (len(curves) == 1)
    places = np.array(effect.levels or effect.values, dtype=object)
    series = [Series("", places, first.mean)]
    if curves[1:]:
        series = [
            Series(curve.output, places, curve.mean, colour)
            for curve, colour in zip(curves, _colours(curves, preparation), strict=True)
        ]
    if effect.levels:
        return _levels(title, unit, series)
    # One scale for all inputs, so that a small effect looks small.
    alike = [
        own
        for each in drawn
        for own in each.curves
        if preparation.classifies or own.output == first.output
    ]
    lines = [own.mean if curves[1:] else own.low + own.high for own in alike]
    span = min(map(min, lines)), max(map(max, lines))
    notes, zero = [], Series("", places[[0, -1]], [0, 0], "grey", "dashes")
    if not curves[1:] and np.subtract(first.high, first.low).max() > np.ptp(span) / 100:
        series.insert(0, Series("", places, first.low, mark="band", top=first.high))
    if len(places) <= 3:
        series += [each._replace(name="", mark="dots") for each in series if each.mark == "line"]
    if effect.gap is not None:
        height = np.interp(effect.gap, effect.values, first.mean)
        series.append(Series("a gap", [effect.gap], [height], "ink", "dots"))
        notes.append(f"A gap counts as {number(effect.gap)}.")
    if effect.name.removesuffix("[t]") in PHASES.values():
        notes.append(f"The angle in that cycle of {effect.column}, where 6.28 is a full turn.")
    elif effect.name == INPUT_EFFECT:
        notes.append(f"The fitted effect of {effect.column}, on each series' own scale.")
    elif preparation.direct and effect.column != preparation.targets[0]:
        notes.append(f"As a difference from the recent mean of {effect.column}.")
    is_whole = all(value.is_integer() for value in effect.values)
    return Chart(
        title,
        effect.name,
        unit,
        [zero, *series],
        note=" ".join(notes),
        x_options={"whole": is_whole},
        y_options={"also": span},
    )


def _colours(curves: list[Curve], preparation: Preparation) -> list[str]:
    """Where the colours suffice, a label keeps its own in every chart."""
    names = [str(name) for name in preparation.labels or preparation.targets]
    if len(names) > len(COLOURS):
        names = [curve.output for curve in curves]
    return [COLOURS[names.index(curve.output)] for curve in curves]


def _levels(title: str, unit: str, series: list[Series]) -> Levels:
    sizes = np.abs(np.array([each.y for each in series])).max(axis=0)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_LEVELS])
    series = [own._replace(x=np.take(own.x, kept), y=np.take(own.y, kept)) for own in series]
    note = f"The {len(kept)} largest effects, of {len(sizes)} levels." * (len(kept) < len(sizes))
    return Levels(title, unit, Axis([[0], *(each.y for each in series)]), series, note)
