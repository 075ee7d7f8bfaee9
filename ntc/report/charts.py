"""Charts as data for the template. Places are shares of the plot, so it fits any width."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

GRID = 2000
"""Paths have whole coordinates up to this, which keeps them short."""
COLOURS = ("blue", "orange", "green", "purple", "red", "teal", "brown", "pink")
MOST_INTERVALS = 5
LONGEST_LABEL = 7
"""Characters. Longer labels would overlap, and get an exponent if that shortens them."""
LOGARITHMIC_RATIO = 100
DOT_LAYERS = 6
"""Dots of one path do not darken where they overlap, so they are spread over several."""
MANY_DOTS = 300


class Axis:
    """Spans the finite values, and `also`. `may_log` allows a log scale for a wide span."""

    def __init__(
        self,
        values: Iterable[ArrayLike],
        *,
        whole: bool = False,
        may_log: bool = False,
        names: Sequence[str] = (),
        also: ArrayLike = (),
    ) -> None:
        joined = np.concatenate([np.asarray(each, float).ravel() for each in (*values, also)])
        finite = joined[np.abs(joined) < 1e300]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        self.is_log = may_log and low > 0 and high > LOGARITHMIC_RATIO * low
        if self.is_log:
            low, high = log10(low), log10(high)
        if high - low <= max(1e-9 * abs(high), 1e-290):
            room = 1.0 if whole or abs(high) < 1e-280 else abs(high) / 10
            low, high = low - room, high + room
        self.low, self.high = low - (high - low) / 30, high + (high - low) / 30
        if names:
            places = np.unique(np.linspace(0, len(names) - 1, 3).round().astype(int))
            labels = {float(place): names[place] for place in places}
        else:
            labels = self._round_labels(whole or self.is_log)
        self.ticks = [(self.percent(value), label) for value, label in labels.items()]

    def shares(self, values: ArrayLike) -> np.ndarray:
        placed = np.asarray(values, float)
        with np.errstate(all="ignore"):
            placed = np.log10(placed) if self.is_log else placed
            return (placed - self.low) / (self.high - self.low)

    def percent(self, value: float) -> float:
        return round(100 * float(self.shares(value)), 2)

    def _round_labels(self, whole: bool) -> dict[float, str]:
        least = max((self.high - self.low) / MOST_INTERVALS, whole)
        power = 10.0 ** floor(log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        values = [n * step for n in range(ceil(self.low / step), floor(self.high / step) + 1)]
        values = [10**each for each in values] if self.is_log else values
        labels = [f"{value:,.10g}" for value in values]
        if max(map(len, labels), default=0) > LONGEST_LABEL:
            labels = min(labels, [*map(_scientific, values)], key=lambda own: max(map(len, own)))
        return dict(zip(values, labels, strict=True))


def _scientific(value: float) -> str:
    text = np.format_float_scientific(float(value), 9, trim="-", exp_digits=1)
    return text.replace("+", "").replace(".e", "e") if value else "0"


class Series(NamedTuple):
    name: str
    """Without one, it stays out of the legend."""
    x: ArrayLike
    y: ArrayLike
    colour: str = COLOURS[0]
    mark: str = "line"
    """Or `dashes`, `steps`, `dots` or `band`."""
    top: ArrayLike = ()
    """A band runs from `y` up to here."""


@dataclass
class Chart:
    title: str
    x_title: str
    y_title: str
    series: list[Series]
    _: KW_ONLY
    note: str = ""
    is_wide: bool = False
    x_options: dict = field(default_factory=dict)
    y_options: dict = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.grid = GRID
        self.x = Axis((each.x for each in self.series), **self.x_options)
        self.y = Axis((v for each in self.series for v in (each.y, each.top)), **self.y_options)

    def paths(self) -> Iterable[tuple[str, str]]:
        """The classes and the outline of each SVG path."""
        for series in self.series:
            style, points = f"{series.mark} {series.colour}", self._points(series.x, series.y)
            if series.mark == "band":
                upper = self._points(series.x, series.top)
                if edge := [point for point in (*points, *upper[::-1]) if point]:
                    yield style, _line(edge, "L{} {}") + "Z"
            elif series.mark == "dots":
                dots = ["M{} {}h.1".format(*point) for point in points if point]
                style += " many" * (len(dots) > MANY_DOTS)
                for layer in range(min(DOT_LAYERS, len(dots))):
                    yield style, "".join(dots[layer::DOT_LAYERS])
            else:
                yield style, _line(points, "H{}V{}" if series.mark == "steps" else "L{} {}")

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[tuple[int, int] | None]:
        """None stands for a gap."""
        shares = np.column_stack([self.x.shares(x), 1 - self.y.shares(y)])
        return [
            (round(GRID * across), round(GRID * down)) if 0 <= across <= 1 >= down >= 0 else None
            for across, down in shares.tolist()
        ]


def _line(points: Sequence[tuple[int, int] | None], segment: str) -> str:
    """A lone point between gaps still shows, as a dot."""
    return "".join(
        (segment if before else "M{} {}h.1").format(*point)
        for before, point in zip([None, *points], points, strict=False)
        if point
    )
