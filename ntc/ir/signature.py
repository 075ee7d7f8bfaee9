"""What a model takes and yields."""

import re
from dataclasses import dataclass, field

from ntc.diagnostics import InputError
from ntc.ops import Shape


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

    def __post_init__(self) -> None:
        if not 1 <= len(self.input) <= 3 or min(self.input) < 1:
            raise InputError("an input shape has one to three sizes, each at least 1")
        if self.outputs < 1:
            raise InputError("a model has at least one output")


def parse_shape(text: str) -> Shape:
    try:
        return tuple(int(size) for size in text.lower().split("x"))
    except ValueError:
        raise InputError(f"`{text}` is no shape: write 3, 3x5000 or 1x28x28") from None
