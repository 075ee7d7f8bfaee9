"""How searches went."""

from itertools import cycle, product
from typing import Any

import numpy as np

from ntc.report.charts import COLOURS, Chart, Series
from ntc.run.comparison import Comparison
from ntc.run.run import Run

MOST_POINTS = 400

_WHOLE = {"whole": True}
_COUNTS = {"whole": True, "may_log": True}
_SCORES = {"may_log": True}


def search_charts(run: Run) -> list[Chart]:
    charts = []
    if len(rows := run.generations) > 1:
        rows = [rows[at] for at in _spread(0, len(rows) - 1)]
        numbers = [row["generation"] for row in rows]
        for title, key, options in (("Score", "score", _SCORES), ("Size", "params", _COUNTS)):
            medians = [row[f"median_{key}"] for row in rows]
            series = [
                Series("best so far", numbers, [row[key] for row in rows]),
                Series("median of those kept", numbers, medians, COLOURS[1], "dashes"),
            ]
            heading = f"{title} by generation"
            chart = Chart(heading, "generation", key, series, x_options=_WHOLE, y_options=options)
            charts.append(chart)
    charts += _front_chart(run.summary["front"], "params", "size")
    if not run.model.graph.is_tree:
        charts += _front_chart(run.summary["front"], "flops", "arithmetic")
    return charts


def _front_chart(models: list[dict[str, Any]], measure: str, word: str) -> list[Chart]:
    """`models` have the best first. Some are on the front of the other measure only."""
    front = models[:1]
    for model in models:
        if model[measure] < front[0][measure]:
            front.insert(0, model)
    if len(front) == 1:
        return []
    sizes, scores = ([model[key] for model in front] for key in (measure, "score"))
    series = [
        Series("", sizes, scores, "grey", "steps"),
        Series("smaller models", sizes[:-1], scores[:-1], mark="dots"),
        Series("the chosen one", sizes[-1:], scores[-1:], COLOURS[1], "dots"),
    ]
    title = f"The front of score against {word}"
    return [Chart(title, measure, "score", series, x_options=_COUNTS, y_options=_SCORES)]


def best_so_far_chart(comparison: Comparison) -> Chart:
    bands, lines = [], []
    styles = cycle(product(("line", "dashes"), COLOURS))
    for group, (mark, colour) in zip(comparison.groups, styles, strict=False):
        counts = _spread(1, max(group.measures["evaluations"].values))
        spreads = [group.best_after(count) for count in counts]
        low, middle, high = np.array(
            [(s.quartiles[0], s.median, s.quartiles[1]) if s else [np.nan] * 3 for s in spreads]
        ).T
        bands.append(Series("", counts, low, colour, "band", high))
        lines.append(Series(group.label, counts, middle, colour, mark))
    return Chart(
        "Best score so far",
        "evaluations",
        "score",
        bands + lines,
        note="Lines are medians, and bands run between the quartiles.",
        is_wide=True,
        x_options=_WHOLE,
        y_options=_SCORES,
    )


def _spread(first: int, last: float) -> list[int]:
    return np.unique(np.linspace(first, last, MOST_POINTS).round().astype(int)).tolist()
