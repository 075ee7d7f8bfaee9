"""The options open at a decision, without those that cannot finish within the depth bounds."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from random import Random
from typing import Any

from ntc.grammar.analysis.recursion import Nesting, Nestings
from ntc.grammar.constraints import Steps
from ntc.grammar.expressions import Choice, Value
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


def uniform(values: Steps) -> Distribution:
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


class Lazy(dict[Any, Any]):
    """A dictionary that computes what it lacks. A hit costs less than any cached call."""

    def __init__(self, compute: Callable[[Any], Any]) -> None:
        self.compute = compute

    def __missing__(self, key: Hashable) -> Any:
        value = self[key] = self.compute(key)
        return value


class Depth:
    """How deep each bounded rule is nested at some place in a derivation."""

    def __init__(self, depths: "Depths", nesting: Nesting, nearest: int) -> None:
        self.nearest = nearest
        """The depth of the innermost bounded rule."""
        self.inside = Lazy(lambda rule: depths.entering(nesting, rule))
        self.finishes = Lazy(lambda expression: depths.nestings.allows(expression, nesting))
        self.distributions = Lazy(lambda choice: depths.distribution(choice, nesting))


class Depths:
    """Makes each `Depth` and each distribution once, so that they can be compared by identity."""

    def __init__(self, nestings: Nestings) -> None:
        self.nestings = nestings
        self._over = cache(self._distribution)
        self._at = cache(lambda nesting, nearest: Depth(self, nesting, nearest))
        self.root: Depth = self._at((), 0)

    def entering(self, nesting: Nesting, rule: str) -> Depth:
        inner = self.nestings.entering(nesting, rule)
        return self._at(inner, dict(inner)[rule])

    def distribution(self, choice: Choice, nesting: Nesting) -> Distribution:
        return self._over(choice, tuple(dict(self.nestings.open_options(choice, nesting))))

    def _distribution(self, choice: Choice, options: tuple[int, ...]) -> Distribution:
        names = self.nestings.uses.grammar.sites[choice].options
        priors = [float(choice.priors[option]) for option in options]
        return Distribution(options, [names[option] for option in options], priors)
