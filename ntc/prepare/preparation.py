"""The record of everything that was fitted to turn raw values into a graph's input."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from ntc.ir.signature import Feature, Signature
from ntc.ops.data_blocks import INPUT_EFFECT, PHASES
from ntc.prepare.band import Band
from ntc.prepare.calendar import Calendar
from ntc.prepare.source import Source
from ntc.prepare.steps import Arithmetic, Step, cleaning
from ntc.prepare.steps.bounds import Bounds, Range
from ntc.prepare.steps.covariates import NeedsCovariates, OneRowEach
from ntc.prepare.steps.encoder import EncodeCells, EncodeFormat1
from ntc.prepare.steps.intervals import INTERVALS, write_intervals
from ntc.prepare.steps.phases import write_phases
from ntc.prepare.steps.scaling import CaseScaling, Scaling

ClassLabel: TypeAlias = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """A raw input: a table's column or a signal's channel."""

    name: str
    fill: float = 0.0
    """What a gap becomes where no earlier value can be carried over it."""
    categories: tuple[str, ...] = ()
    """The words of a text column, each of which becomes a feature of 0 or 1."""
    unit: str = ""
    gap_words: tuple[str, ...] = ()
    """What a NaN may have been: categories that pandas reads as gaps, and "" for a true gap."""

    def feature_names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={word}" for word in self.categories) or (self.name,)


@dataclass(frozen=True)
class Signal:
    size: tuple[int, ...]
    """The samples of one channel, or an image's height and width."""
    rate: float | None = None
    """Samples per second."""
    any_length: bool = False
    """Whether cases of other lengths are cut or padded, rather than refused."""
    layouts: tuple[tuple[str, ...], ...] = ()
    """The channels' names in the training records, in lower case, the commonest first."""
    levels: tuple[int, ...] = ()
    """The channels that are constant within each case, which `per_case` would erase."""


@dataclass(frozen=True)
class Direct:
    """Of a forecast whose graph gives every step from the same past."""

    summaries: tuple[str, ...]
    """The features that follow the phases."""
    history: int = 0
    """How many values a case holds of each column."""
    floor: bool = False
    """Whether the target is not forecast below 0."""


@dataclass(frozen=True)
class Forecast:
    """Unless it is `direct`, `autoregressions`, `reach` and `peak` roll one step forward."""

    lags: tuple[int, ...]
    horizon: int = 1
    known: tuple[str, ...] = ()
    date: str | None = None
    autoregressions: tuple[tuple[float, ...], ...] = ()
    """For each driver: a constant, then weights on its own values, newest first."""
    reach: tuple[tuple[float, ...], ...] = ()
    """For each step, how far each target, then each driver, may move from the origin."""
    peak: tuple[float, ...] = ()
    """The largest magnitude of each in training. Reach grows in proportion beyond it."""
    group: str | None = None
    """The column that tells several series apart."""
    calendar: Calendar | None = None
    non_negative: tuple[str, ...] = ()
    """The targets that are not forecast below 0."""
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    """Of each column of a single series in training, to judge the values of a short file by."""
    cycles: tuple[str, ...] = ()
    """Those of the calendar whose phase at each step follows the other columns."""
    periods: tuple[int, ...] = ()
    """The steps in each season, the shortest first."""
    direct: Direct | None = None

    @property
    def window(self) -> tuple[int, ...]:
        """The lags that a raw case holds: rolling forward needs those between the chosen ones."""
        if self.direct:
            return tuple(range(1, self.direct.history + 1))
        return self.lags if self.horizon == 1 else tuple(range(1, max(self.lags) + 1))


@dataclass(frozen=True)
class Preparation:
    inputs: tuple[Column, ...]
    targets: tuple[str, ...]
    labels: tuple[ClassLabel, ...] = ()
    signal: Signal | None = None
    forecast: Forecast | None = None
    per_case: bool = False
    """Whether each channel of each case is standardised by itself, but for `signal.levels`."""
    input_scaling: Scaling = field(default_factory=Scaling)
    target_scaling: Scaling = field(default_factory=Scaling)
    file_columns: tuple[str, ...] = ()
    """All columns of the training table, to read a later file that has no header."""
    reading: dict[str, Any] = field(default_factory=dict, hash=False)
    """The data options that later files are read with."""
    class_weights: tuple[float, ...] = ()
    """The prediction is the label whose probability times its class weight is highest."""
    ranges: dict[str, Range] = field(default_factory=dict, hash=False)
    """Of a table's columns of numbers, by name."""
    input_bounds: Bounds = field(default_factory=Bounds)
    target_bounds: Bounds = field(default_factory=Bounds)
    positive: int = 1
    """Of two labels, the index of the one that sensitivity is to."""
    decimal: str = "."
    """The decimal mark of numbers that are given as text."""
    from_text: bool = False
    """Whether training read a file's cells itself, rather than a table that pandas had typed."""
    unread: tuple[str, ...] = ()
    """Inputs that a trained graph never reads, and that a table may therefore lack."""
    covariates: "Preparation | None" = None
    """Of the columns that go beside a signal, which are prepared as a table is."""
    multi_label: bool = False
    """Whether each of several targets is yes or no. It then has no `labels`."""
    band: Band | None = None
    """Of a finished regression on a table."""

    @cached_property
    def slots(self) -> tuple[tuple[Column, int | None], ...]:
        """The column and the lag at each position of a raw case. Lags below 1 are the future."""
        if self.forecast is None:
            return tuple((column, None) for column in self.inputs)
        window, ahead = self.forecast.window, range(self.forecast.horizon)
        known = [column for column in self.inputs if column.name in self.forecast.known]
        known += [Column(PHASES[cycle]) for cycle in self.forecast.cycles]
        past = [(column, lag) for column in self.lagged for lag in window]
        return (*past, *((column, -step) for column in known for step in ahead))

    @property
    def classifies(self) -> bool:
        """Whether the graph's outputs are logits."""
        return bool(self.labels) or self.multi_label

    @property
    def is_table(self) -> bool:
        """Whether a case is one row, and neither a signal nor a window of lags."""
        return not (self.signal or self.forecast)

    @property
    def direct(self) -> Direct | None:
        return self.forecast.direct if self.forecast else None

    @property
    def lagged(self) -> tuple[Column, ...]:
        return tuple(column for column in self.inputs if not column.categories)

    @property
    def in_effect(self) -> tuple[str, ...]:
        """The columns that a direct forecast's `input_effect` reads."""
        if not (self.direct and INPUT_EFFECT in self.direct.summaries):
            return ()
        return tuple(column.name for column in self.lagged if column.name not in self.targets)

    @property
    def drivers(self) -> tuple[str, ...]:
        """A forecast's inputs that are neither predicted nor known in advance."""
        given = self.targets + (self.forecast.known if self.forecast else ())
        return tuple(column.name for column in self.inputs if column.name not in given)

    @cached_property
    def encoded(self) -> tuple[Feature, ...]:
        """A raw case's positions once its words are encoded."""
        return tuple(
            Feature(name, lag) for column, lag in self.slots for name in column.feature_names()
        )

    @cached_property
    def signature(self) -> Signature:
        used = {None, 0, *(self.forecast.lags if self.forecast else ())}
        features = tuple(feature for feature in self.encoded if feature.lag in used)
        if self.direct:
            features += tuple(Feature(name, 0) for name in self.direct.summaries)
        shape = (len(features), *(self.signal.size if self.signal else ()))
        rate = self.signal.rate if self.signal else None
        covariates = self.covariates.encoded if self.covariates else ()
        return Signature(
            shape, self.outputs, features, rate=rate, covariates=covariates, reserved=self._reserved
        )

    @property
    def intervals(self) -> list[str]:
        """The covariates that are computed from the times of beats. They come last."""
        if not (self.covariates and self.covariates.reading.get("intervals")):
            return []
        return [column.name for column in self.covariates.inputs if column.name in INTERVALS]

    @property
    def arguments(self) -> str:
        """The parameters of `predict` in model.py."""
        return "x, covariates=None" if self.covariates else "x"

    @property
    def forward_call(self) -> str:
        """From those to the graph's outputs."""
        return f"forward(prepare(x){', prepare_covariates(covariates, x)' * bool(self.covariates)})"

    @property
    def _reserved(self) -> tuple[int, int]:
        """A class has its class weight, a target its bounds and scaling, a forecast its lags."""
        if not (forecast := self.forecast):
            return 0, self.outputs * (0 if self.multi_label else 1 if self.labels else 4)
        rolling = sum(map(len, (forecast.peak, *forecast.reach, *forecast.autoregressions)))
        return len(self.slots) + 2 * len(forecast.peak), 4 * self.outputs + rolling

    @property
    def outputs(self) -> int:
        return len(self.labels or self.targets)

    @property
    def horizon(self) -> int:
        return self.forecast.horizon if self.forecast else 1

    @property
    def rolls(self) -> bool:
        """Whether the graph's results are fed back in."""
        return self.horizon > 1 and not self.direct

    @property
    def had_header(self) -> bool:
        return any(name != f"x{at}" for at, name in enumerate(self.file_columns))

    @property
    def cleaning(self) -> list[Step]:
        """From raw values to numbers without gaps."""
        columns = [column for column, _ in self.slots]
        size = self.signal.size if self.signal else ()
        shape = (len(columns), *size)
        words = {at: column.categories for at, column in enumerate(columns) if column.categories}
        chain: list[Step] = []
        if self.is_table:
            names = tuple(each.name for each in columns)
            chain.append(cleaning.OrderColumns(names, self.had_header, self.unread))
        cells = bool(words) or self.is_table
        any_length = self.signal and self.signal.any_length
        chain.append(cleaning.FitLength(shape) if any_length else cleaning.CheckShape(shape, cells))
        if words and self.reading.get("old_rules"):
            chain.append(EncodeFormat1(words))
        elif cells:
            lost = {at: column.gap_words for at, column in enumerate(columns) if column.gap_words}
            units, gaps = self.reading.get("percents", {}), self.reading.get("gaps", "")
            fractions = tuple(at for at, own in enumerate(columns) if units.get(own.name, 1) != 1)
            chain.append(EncodeCells(words, lost, self.decimal, gaps, fractions))
        if self.direct:  # Its gaps tell where a series begins.
            return chain
        if len(size) == 1:
            chain.append(cleaning.CarrySamples())
        if self.forecast and len(self.forecast.window) > 1:
            chain.append(cleaning.CarryLags(len(self.lagged), len(self.forecast.window)))
        fills = tuple(column.fill for column in columns for _ in column.feature_names())
        return [*chain, cleaning.FillGaps(fills, len(size))]

    @property
    def arithmetic(self) -> list[Arithmetic]:
        """From the features' raw numbers to the graph's input."""
        if not (self.per_case and self.signal):
            return [self.input_bounds, self.input_scaling]
        by_case = CaseScaling(len(self.signal.size), self.signal.levels)
        return [by_case, self.input_scaling] if self.signal.levels else [by_case]

    def source(self) -> Source:
        """It defines `prepare`, and for a horizon its two halves. For a direct one, `clean`."""
        source = Source()

        def define(head: str, summary: str, chain: Iterable[Step]) -> None:
            body = [line for step in chain for line in step.numpy(source)]
            last = body.pop() if body and body[-1].startswith("x = ") else "x"
            source.function(head, summary, [*body, f"return {last.removeprefix('x = ')}"])

        if table := self.covariates:
            source.prefix = "COVARIATE_"
            chain: list[Step] = [NeedsCovariates(), *table.cleaning, OneRowEach()]
            chain += table.arithmetic
            define("prepare_covariates(x, signals)", "Raw covariates as the second input.", chain)
            source.prefix = ""
        if self.intervals:
            write_intervals(source, self.intervals)
        if self.forecast and self.forecast.cycles:
            write_phases(source, self.forecast.cycles)
        if self.direct:
            define("clean(x)", "Raw values as numbers.", self.cleaning)
            return source
        scaling: list[Step] = [*self.arithmetic]
        if (features := self.signature.features) != self.encoded:
            places = {feature: at for at, feature in enumerate(self.encoded)}
            scaling.insert(0, cleaning.SelectLags(tuple(places[each] for each in features)))
        if self.horizon == 1:
            define("prepare(x)", "Raw values as the network's input.", self.cleaning + scaling)
            return source
        define("clean(x)", "Raw values as numbers without gaps.", self.cleaning)
        define("next_input(x)", "The network's input for the next step.", scaling)
        body = ["return next_input(clean(x))"]
        source.function("prepare(x)", "Raw values as the network's input for step 1.", body)
        return source
