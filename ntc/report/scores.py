"""Scores with their uncertainty, side by side on one axis."""

from typing import Any, NamedTuple

from ntc.report.charts import COLOURS, Axis
from ntc.report.words import number, spoken
from ntc.run.comparison import Comparison
from ntc.tasks.metrics import METRICS


class Mark(NamedTuple):
    name: str
    value: float
    interval: tuple[float, ...]
    colour: str
    others: tuple[float, ...] = ()


class Strip:
    """A row for each mark."""

    def __init__(self, metric: str, marks: list[Mark]) -> None:
        self.metric, self.marks = metric, marks
        rises = metric in METRICS and METRICS[metric].rises
        self.better = "higher" if rises else "lower"
        values = [(mark.value, *mark.interval, *mark.others) for mark in marks]
        self.axis = Axis(values, may_log=not rises)


class Standing(NamedTuple):
    strips: list[Strip]
    verdict: str


def standing(summary: dict[str, Any], chosen: str | None = None) -> Standing:
    """The first strip is of the metric that heads the page: the `chosen` one, if any is."""
    strips, usual = [], [name for name in METRICS if METRICS[name].bootstrapped]
    for metric in dict.fromkeys([chosen, *usual] if chosen else usual):
        if (value := summary["test"].get(metric)) is not None:
            marks = [Mark("model", value, tuple(summary["intervals"].get(metric, ())), COLOURS[0])]
            marks += [
                Mark(spoken(name), metrics[metric], (), "grey")
                for name, metrics in summary["baselines"].items()
                if metrics[metric] is not None
            ]
            strips.append(Strip(metric, marks))
    return Standing(strips, _verdict(strips[0]) if strips else "")


def _verdict(strip: Strip) -> str:
    model, *baselines = strip.marks
    if not baselines:
        return ""
    sign = -1 if strip.better == "higher" else 1
    rival = min(baselines, key=lambda mark: sign * mark.value)
    own, other = number(model.value, 3), number(rival.value, 3)
    is_ahead = sign * model.value < sign * rival.value
    relation = "is level with" if own == other else "beats" if is_ahead else "loses to"
    sentence = (
        f"The model {relation} the {'best ' * (len(baselines) > 1)}baseline, {rival.name}: "
        f"{spoken(strip.metric)} {own} against {other}."
    )
    if not METRICS[strip.metric].bootstrapped:
        return sentence
    if not model.interval:
        return f"{sentence} The test cases are too few to tell how sure that is."
    if own == other:
        return sentence
    if model.interval[0] <= rival.value <= model.interval[1]:
        return f"{sentence} That lies within the model's 95% interval, so the gap may be chance."
    return f"{sentence} That lies outside the model's 95% interval."


def spreads(comparison: Comparison) -> list[Strip]:
    """For each measure, every group's median, quartiles and single runs."""
    return [
        Strip(
            measure,
            [
                Mark(group.label, own.median, own.quartiles, COLOURS[at % len(COLOURS)], own.values)
                for at, group in enumerate(comparison.groups)
                if (own := group.measures.get(measure))
            ],
        )
        for measure in comparison.headline
    ]
