"""What a model takes and yields."""

import re
from dataclasses import dataclass, field

from ntc.diagnostics import InputError
from ntc.ops import Shape
from ntc.ops.data_blocks import PHASES, is_summary


@dataclass(frozen=True)
class Feature:
    """One position along the input's first axis: a column, maybe lagged, or a channel."""

    name: str
    lag: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Feature":
        """The reverse of `str`."""
        lagged = re.fullmatch(r"(.+)\[t([+-]\d+)?\]", text)
        return cls(lagged[1], -int(lagged[2] or 0)) if lagged else cls(text)

    def __str__(self) -> str:
        if self.lag is None:
            return self.name
        return f"{self.name}[t{-self.lag:+d}]" if self.lag else f"{self.name}[t]"


@dataclass(frozen=True)
class Signature:
    input: Shape
    outputs: int
    features: tuple[Feature, ...] = ()
    """Empty where the input has no names."""
    cases: int | None = field(default=None, compare=False)
    """Those that a model may learn from. None where there is no data."""
    rate: float | None = field(default=None, compare=False)
    """Samples per second."""
    covariates: tuple[Feature, ...] = ()
    """A second input, beside a signal or an image: a vector of each case's own columns."""
    reserved: tuple[int, int] = field(default=(0, 0), compare=False)
    """The numbers that the task takes in the C export's RAM and flash, whatever the graph."""
    has_classes: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not 1 <= len(self.input) <= 3 or min(self.input) < 1:
            raise InputError("an input shape has one to three sizes, each at least 1")
        if self.outputs < 1:
            raise InputError("a model has at least one output")
        if self.covariates and len(self.input) == 1:
            raise InputError("covariates go beside a signal or an image, not beside a vector")

    @property
    def inputs(self) -> int:
        """The features or channels, without a forecast's phases and summaries after them."""
        names = [each.name for each in self.features if each.lag == 0]
        return self.input[0] - sum(name in PHASES.values() or is_summary(name) for name in names)


def parse_shape(text: str) -> Shape:
    try:
        return tuple(int(size) for size in text.lower().split("x"))
    except ValueError:
        raise InputError(f"`{text}` is no shape: write 3, 3x5000 or 1x28x28") from None


def parse_features(text: str) -> list[Feature]:
    """One name, or a run of lags such as `sales[t-1..t-24]`."""
    if run := re.fullmatch(r"(.+)\[t-(\d{1,5})\.\.t-(\d{1,5})\]", text):
        if int(run[2]) > int(run[3]):
            raise InputError(f"`{text}` has no lags: write the newest first")
        return [Feature(run[1], lag) for lag in range(int(run[2]), int(run[3]) + 1)]
    return [Feature.parse(text)]


def parse_covariates(text: str) -> tuple[Feature, ...]:
    """Their number, or their names."""
    names = [name.strip() for name in text.split(",")]
    if re.fullmatch(r"\s*\d{1,5}\s*", text):
        names = [f"<{at}>" for at in range(int(text))]
    elif not all(names) or len(set(names)) < len(names) or text.strip().isdecimal():
        raise InputError(f"`+{text}` gives no covariates: write 3x256+2 or 3x256+age,weight")
    return tuple(map(Feature, names))
