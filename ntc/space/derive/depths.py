"""Keeps the depth bounds while deriving, by masking the alternatives that cannot finish."""

from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Nesting, Nestings
from ntc.space.derive.distributions import Distribution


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

    def distribution(self, choice: ex.Choice, nesting: Nesting) -> Distribution:
        return self._over(choice, tuple(dict(self.nestings.open_options(choice, nesting))))

    def _distribution(self, choice: ex.Choice, options: tuple[int, ...]) -> Distribution:
        names = self.nestings.uses.grammar.sites[choice].options
        priors = [float(choice.priors[option]) for option in options]
        return Distribution(options, [names[option] for option in options], priors)
