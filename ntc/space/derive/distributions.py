"""The options that are open at one decision, and drawing from them."""

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from random import Random
from typing import Any

from ntc.grammar.constraints import Steps
from ntc.grammar.expressions import Value
from ntc.grammar.numbers import Number

LONGEST_LISTED = 256


class Distribution:
    """`options` are what genes store, and `names` are what the grammar's text calls them."""

    __slots__ = ("_bounds", "allowed", "names", "options", "priors")

    def __init__(
        self, options: Sequence[Any], names: Sequence[Value], priors: Sequence[float]
    ) -> None:
        self.options = options
        self.names = names
        self.priors = priors
        self.allowed: Mapping[Any, int] = {option: place for place, option in enumerate(options)}
        total = sum(priors)
        self._bounds = [running / total for running in accumulate(priors[:-1])]

    def draw(self, rng: Random) -> Any:
        return self.options[bisect(self._bounds, rng.random())]

    def without(self, option: Any) -> "Distribution":
        """The other options, if there are any."""
        kept = [position for position, each in enumerate(self.options) if each != option]
        if not kept:
            return self
        columns: tuple[Sequence[Any], ...] = (self.options, self.names, self.priors)
        return Distribution(*([column[position] for position in kept] for column in columns))

    def with_priors(self, priors: Mapping[Value, Number]) -> "Distribution":
        pairs = zip(self.names, self.priors, strict=True)
        return Distribution(self.options, self.names, [float(priors.get(*pair)) for pair in pairs])

    def name(self, option: Any) -> Value:
        return self.names[self.allowed[option]]

    def probability(self, option: Any) -> float:
        return self.priors[self.allowed[option]] / sum(self.priors)


def range_distribution(values: Steps) -> Distribution:
    if len(values) > LONGEST_LISTED:
        return _LongRange(values)
    listed = list(values)
    return Distribution(listed, listed, [1.0] * len(listed))


class _LongRange(Distribution):
    """Takes no time or memory for each value, until some get a prior or are left out."""

    def __init__(self, values: Steps) -> None:
        self.options = self.names = values
        self.priors = Steps(1, 0, values.places)  # type: ignore[assignment]
        self.allowed = _Positions(values)

    def draw(self, rng: Random) -> Any:
        return self.options[int(rng.random() * len(self.options))]


class _Positions(Mapping[Any, int]):
    def __init__(self, values: Steps) -> None:
        self.steps = values

    def __getitem__(self, value: Any) -> int:
        if value not in self.steps:
            raise KeyError(value)
        return (value - self.steps.low) // self.steps.step

    def __iter__(self) -> Iterator[Any]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)
