"""What each input does to a model's outputs: accumulated local effects, and their size.

A row moves only between the two knots around its own value, so correlated inputs never meet in
combinations that the data lacks. The changes between each pair of knots are sorted, and added up
rank by rank into paths. Their mean is the effect. Their spread shows interactions, which therefore
count towards the importance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ntc.ir import Feature, Graph
from ntc.ops import INDEX
from ntc.ops.data_blocks import INPUT_EFFECT, PHASES
from ntc.prepare.cases import BATCH_VALUES, Cases, evenly
from ntc.prepare.preparation import Preparation
from ntc.tasks.classification import softmax

QUANTILES = (0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995)
ROWS, ORIGINS, FEW_ORIGINS = 1000, 200, 25
PATHS, LEAST_PATHS = 12, 2
FEW_QUANTILES, FEW_ROWS = (0.05, 0.5, 0.95), 100
MOST_CURVES, MOST_OUTPUTS = 48, 8
"""Further inputs are measured coarsely, for their importance alone."""
WORK, COPY_FLOPS = 50_000_000, 8
"""The flops past which there are fewer paths, and what moving a value counts as."""
GAP = "(gap)"


@dataclass(frozen=True)
class Curve:
    """How far one output lies from its mean at each of an input's values."""

    output: str
    mean: list[float]
    low: list[float]
    high: list[float]
    """Where other inputs weaken or strengthen the effect: a low and a high path."""


@dataclass(frozen=True)
class Effect:
    name: str
    """The column, with its lag in a forecast."""
    column: str
    importance: float
    """Its share of all inputs' effects, each as a standard deviation of the outputs."""
    values: list[float]
    levels: list[str]
    """A category has these in place of `values`."""
    curves: list[Curve]
    gap: float | None = None
    """The value that a gap counts as, where training had gaps."""


class _Input(NamedTuple):
    name: str
    column: str
    positions: list[int]
    levels: tuple[str, ...]


class _Paths(NamedTuple):
    knots: np.ndarray
    """A prepared value for each knot, or a category's level."""
    heights: np.ndarray
    """(knots, paths, outputs), each path with a mean of 0 over the rows."""
    variance: np.ndarray


@np.errstate(all="ignore")
def effects(model: Any, graph: Graph, preparation: Preparation, cases: Cases) -> list[Effect]:
    """Of the inputs that the graph reads, the most important first. `model` is as model.py."""
    count = min(len(cases), ORIGINS if preparation.direct else ROWS)
    cases = cases.take(evenly(count, len(cases), cases.row_weights))
    x = np.asarray(cases.apply(model.prepare), float)
    x = x[np.random.default_rng(0).permutation(len(x))[:ROWS]]
    names, outputs = _outputs(model, preparation, cases)
    predicted, inputs = outputs(x), _inputs(graph, preparation)
    spread = np.nan_to_num(np.nanstd(predicted, axis=0))
    # Targets have units of their own, and probabilities share one.
    units = np.where(preparation.classifies | (spread == 0), 1.0, spread)

    def size(paths: _Paths) -> float:
        return float(np.sqrt(np.mean(paths.variance / units**2)))

    sizes = np.zeros(len(inputs))
    if len(inputs) > MOST_CURVES:
        few = x[:FEW_ROWS], predicted[:FEW_ROWS], FEW_QUANTILES, LEAST_PATHS
        sizes[:] = [size(each) for each in _measured(outputs, inputs, *few)]
    shown = np.argsort(-sizes, kind="stable")[:MOST_CURVES].tolist()
    work = 2 * len(QUANTILES) * len(shown) * (graph.flops + COPY_FLOPS * x.shape[1])
    count = int(np.clip(WORK // max(work, 1), LEAST_PATHS, PATHS))
    found = _measured(outputs, [inputs[at] for at in shown], x, predicted, QUANTILES, count)
    paths = dict(zip(shown, found, strict=True))
    sizes[shown] = [size(each) for each in paths.values()]

    def effect(at: int) -> Effect:
        own, share = inputs[at], float(sizes[at] / (sizes.sum() or 1))
        if at not in paths or len(paths[at].knots) < 2:
            return Effect(own.name, own.column, share, [], [], [])
        knots, heights, variance = paths[at]
        largest = np.sort(np.argsort(-variance / units**2, kind="stable")[:MOST_OUTPUTS])
        curves = [_curve(names[each], heights[..., each]) for each in largest]
        if own.levels:
            levels = [(*own.levels, GAP)[level] for level in knots]
            return Effect(own.name, own.column, share, [], levels, curves)
        offset, scale = preparation.input_scaling.at(own.positions[0])
        values = [float(f"{value:.12g}") for value in _unscaled(knots, offset, scale)]
        return Effect(
            own.name, own.column, share, values, [], curves, _gap(own, preparation, cases)
        )

    return [effect(at) for at in np.argsort(-sizes, kind="stable").tolist()]


def _unscaled(knots: np.ndarray, offset: float, scale: float) -> np.ndarray:
    """A raw 0 comes back as 0, and not as what rounding left of it."""
    values = knots * scale + offset
    return np.where(np.abs(values) < 1e-13 * abs(offset), 0.0, values)


def _gap(own: _Input, preparation: Preparation, cases: Cases) -> float | None:
    for at, column in enumerate(preparation.inputs if preparation.is_table else ()):
        if column.name == own.column and np.isnan(cases.values[:, at]).any():
            return column.fill
    return None


def _curve(output: str, heights: np.ndarray) -> Curve:
    ordered, aside = np.sort(heights, axis=1), heights.shape[1] // 8
    lines = heights.mean(axis=1), ordered[:, aside], ordered[:, -1 - aside]
    return Curve(output, *(line.tolist() for line in lines))


def _outputs(
    model: Any, preparation: Preparation, cases: Cases
) -> tuple[list[str], Callable[[np.ndarray], np.ndarray]]:
    """Their names, and a function from prepared values. Of two classes, only the positive one."""
    names = [str(name) for name in preparation.labels or preparation.targets]
    kept = [preparation.positive] if len(preparation.labels) == 2 else list(range(len(names)))
    unit = 1.0
    if preparation.direct:  # whose graph gives the change on each series' own scale
        unit = np.median(model.history_of(model.clean(cases.thinned(FEW_ORIGINS).x)).unit)

    def outputs(x: np.ndarray) -> np.ndarray:
        y = np.asarray(model.forward(x), float)
        if preparation.labels:
            return softmax(y)[:, kept]
        if preparation.multi_label:
            return 1 / (1 + np.exp(-y))
        return preparation.target_bounds.apply(preparation.target_scaling.undo(y * unit))

    return [names[at] for at in kept], outputs


def _inputs(graph: Graph, preparation: Preparation) -> list[_Input]:
    features, forecast = preparation.signature.features, preparation.forecast
    users = [row for row in graph.rows if 0 in row[1]]
    picks = all(row[0] is INDEX for row in users)
    read = {row[2][0] for row in users} if picks else set(range(len(features)))
    owners = [
        column
        for column, lag in preparation.slots
        if lag in (None, 0) or (forecast and lag in forecast.lags)
        for _ in column.feature_names()
    ]
    found: dict[tuple[str, int | None], _Input] = {}
    for at, feature in enumerate(features):
        # A direct forecast's summaries follow the columns.
        name, levels = (owners[at].name, owners[at].categories) if at < len(owners) else ("", ())
        shown = str(Feature(name, feature.lag)) if name else feature.name
        if forecast and name in PHASES.values():
            name = forecast.date or name
        elif feature.name == INPUT_EFFECT:
            name = " + ".join(preparation.in_effect)
        own = _Input(shown, name or preparation.targets[0], [], levels)
        found.setdefault((shown, feature.lag), own).positions.append(at)
    return [each for each in found.values() if not read.isdisjoint(each.positions)]


def _measured(
    outputs: Callable[[np.ndarray], np.ndarray],
    inputs: list[_Input],
    x: np.ndarray,
    predicted: np.ndarray,
    quantiles: tuple[float, ...],
    count: int,
) -> Iterator[_Paths]:
    """Several inputs share a call of the model, which is most of what a small one costs."""
    together = max(1, 4 * BATCH_VALUES // (2 * len(quantiles) * count * x.shape[1]))
    for start in range(0, len(inputs), together):
        moves = [_Moves(own, x, predicted, quantiles, count) for own in inputs[start:][:together]]
        moved = np.concatenate([each.moved for each in moves])
        results = outputs(moved) if len(moved) else predicted[:0]
        ends = np.cumsum([len(each.moved) for each in moves])
        yield from map(_Moves.paths, moves, np.split(results, ends[:-1]))


class _Moves:
    """`count` rows from between each two knots of an input, moved to the one and to the other."""

    def __init__(
        self,
        own: _Input,
        x: np.ndarray,
        predicted: np.ndarray,
        quantiles: tuple[float, ...],
        count: int,
    ) -> None:
        columns = x[:, own.positions]
        if own.levels:
            self.knots, self.places, settings = _level_knots(columns, predicted[:, 0])
        else:
            self.knots, self.places = _number_knots(columns[:, 0], quantiles)
            settings = self.knots[:, None]
        order, steps = np.argsort(self.places, kind="stable"), np.arange(len(self.knots) - 1)
        first = np.searchsorted(self.places[order], steps)
        number = np.searchsorted(self.places[order], steps + 1, "right") - first
        ranks = first[:, None] + (number[:, None] * (np.arange(count) + 0.5) / count).astype(int)
        self.count, self.moved = count, x[np.tile(order[ranks].ravel(), 2)]
        self.moved[:, own.positions] = settings[np.append(steps, steps + 1).repeat(count)]

    def paths(self, results: np.ndarray) -> _Paths:
        before, after = results.reshape(2, len(self.knots) - 1, self.count, results.shape[1])
        changes = np.sort(np.nan_to_num(after - before, posinf=0, neginf=0), axis=1)
        heights = np.concatenate([np.zeros((1, *changes.shape[1:])), changes.cumsum(axis=0)])
        nearness = np.maximum(1 - np.abs(self.places[:, None] - np.arange(len(self.knots))), 0)
        flat = heights.reshape(len(heights), -1)
        flat = flat - nearness.mean(axis=0) @ flat
        squares = (flat * (nearness.T @ nearness @ flat)).sum(axis=0) / len(nearness)
        variance = np.nan_to_num(squares.reshape(self.count, -1).mean(axis=0), posinf=0)
        return _Paths(self.knots, np.nan_to_num(flat).reshape(heights.shape), variance.clip(0))


def _number_knots(
    values: np.ndarray, quantiles: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The knots, and each row's place among them."""
    ordered = np.sort(values)
    knots = np.unique(ordered)
    if len(knots) > len(quantiles):
        picked = np.unique(ordered[(np.array(quantiles) * len(values)).astype(int)])
        knots = picked if len(picked) > 1 else ordered[[0, -1]]
    return knots, np.interp(values, knots, np.arange(len(knots)))


def _level_knots(
    columns: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Levels in the order of their rows' mean prediction, so that neighbours have like rows.

    With them, each row's place among them, and each one's prepared values.
    """
    is_set = columns > columns.min(axis=0)
    codes = np.where(is_set.any(axis=1), is_set.argmax(axis=1), columns.shape[1])
    levels, firsts, codes = np.unique(codes, return_index=True, return_inverse=True)
    order = np.argsort(np.bincount(codes, predicted) / np.bincount(codes), kind="stable")
    return levels[order], np.argsort(order)[codes].astype(float), columns[firsts[order]]
