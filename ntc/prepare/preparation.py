"""The record of everything that was fitted to turn raw values into a network's input."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from ntc.ir.signature import Feature, Signature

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


@dataclass(frozen=True)
class Forecast:
    """The graph makes one step. The fields after `date` roll it forward over a longer horizon."""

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

    @property
    def window(self) -> tuple[int, ...]:
        """The lags that a raw case holds: rolling forward needs those between the chosen ones."""
        return self.lags if self.horizon == 1 else tuple(range(1, max(self.lags) + 1))


@dataclass(frozen=True)
class Preparation:
    """Prepared values are (raw - offset) / scale, per feature or channel and per target."""

    inputs: tuple[Column, ...]
    targets: tuple[str, ...]
    labels: tuple[ClassLabel, ...] = ()
    signal: Signal | None = None
    forecast: Forecast | None = None
    per_case: bool = False
    """Whether each channel of each case is standardised by itself, in place of the offsets."""
    input_offset: tuple[float, ...] = ()
    input_scale: tuple[float, ...] = ()
    target_offset: tuple[float, ...] = ()
    target_scale: tuple[float, ...] = ()
    file_columns: tuple[str, ...] = ()
    """All columns of the training table, to read a later file that has no header."""
    reading: dict[str, Any] = field(default_factory=dict, hash=False)
    """The data options that later files are read with."""
    class_weights: tuple[float, ...] = ()
    """The prediction is the label whose probability times its class weight is highest."""

    @cached_property
    def slots(self) -> tuple[tuple[Column, int | None], ...]:
        """The column and the lag at each position of a raw case. Lags below 1 are the future."""
        if self.forecast is None:
            return tuple((column, None) for column in self.inputs)
        window, steps = self.forecast.window, range(self.forecast.horizon)
        known = [column for column in self.inputs if column.name in self.forecast.known]
        past = [(column, lag) for column in self.lagged for lag in window]
        return (*past, *((column, -step) for column in known for step in steps))

    @property
    def lagged(self) -> tuple[Column, ...]:
        return tuple(column for column in self.inputs if not column.categories)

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
        shape = (len(features), *(self.signal.size if self.signal else ()))
        return Signature(shape, self.outputs, features)

    @property
    def outputs(self) -> int:
        return len(self.labels or self.targets)

    @property
    def horizon(self) -> int:
        return self.forecast.horizon if self.forecast else 1

    def decide(self, probabilities: Any) -> Any:
        """Each case's prediction, as an index into the labels."""
        return (probabilities * (self.class_weights or 1)).argmax(axis=1)

    def describe_threshold(self) -> str:
        """How a label is chosen, unless the most probable one is."""
        if len(class_weights := self.class_weights) == 2:
            raised = int(class_weights[1] > class_weights[0])
            return (
                f"The prediction is {self.labels[raised]!r} where its probability is above "
                f"{min(class_weights) / sum(class_weights):.4g}."
            )
        if not class_weights:
            return ""
        factors = ", ".join(f"{each:.4g}" for each in class_weights)
        return f"The prediction is the likeliest label once the odds are multiplied by {factors}."

    def to_json(self) -> dict[str, Any]:
        record = _with_sequences(asdict(self), list)
        record["stakes"] = record.pop("class_weights")
        return record

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Preparation":
        fields = _with_sequences(record, tuple)
        fields["class_weights"] = fields.pop("stakes", ())
        fields["inputs"] = tuple(Column(**column) for column in fields["inputs"])
        for name, kind in (("signal", Signal), ("forecast", Forecast)):
            if fields.get(name) is not None:
                fields[name] = kind(**fields[name])
        return cls(**fields)


def _with_sequences(value: Any, kind: type) -> Any:
    if isinstance(value, dict):
        return {key: _with_sequences(item, kind) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return kind(_with_sequences(item, kind) for item in value)
    return value
