"""What a decision can depend on, and the probabilities that follow from it."""

from collections.abc import Container
from functools import cache
from typing import Any, NamedTuple

from ntc.grammar.definitions import (
    ABSENT,
    CONTEXT,
    ROOT,
    TRAITS,
    Condition,
    Line,
    Site,
    Tables,
    Variable,
)
from ntc.grammar.expressions import Value
from ntc.grammar.numbers import COMPARISONS
from ntc.ir import Signature
from ntc.space.derive.data_sizes import ASSUMED
from ntc.space.derive.distributions import Distribution

DEPTH, CALLER, POSITION, COUNT, PREVIOUS, OUTER, OUTER_POSITION = (
    Variable(name, is_context=True) for name in CONTEXT
)

Seen = dict[Variable, Value]
Made = tuple[Site, Value, int]
"""A decision's site, the name of its option, and the frame's `copy` at the time."""

_variable = cache(Variable)


def traits_of(signature: Signature) -> Seen:
    cases = ASSUMED["cases"] if signature.cases is None else signature.cases
    shape, classes = signature.input or (1,), signature.outputs * signature.has_classes
    values = zip(TRAITS, (shape[-1], cases, shape[0], classes), strict=True)
    return {Variable(name, is_context=True): value for name, value in values}


class Decision(NamedTuple):
    """One decision, the distribution that it was drawn from, and all that it could depend on."""

    site: Site
    distribution: Distribution
    option: Any
    seen: Seen


class Frame:
    """One use of an alternative. It owns the decisions inside it, up to the next alternative."""

    __slots__ = ("copy", "lets", "made", "plain_uses", "seen")

    def __init__(self, lets: Seen, caller: str, outer: Value, outer_position: Value) -> None:
        self.lets = lets
        self.seen: Seen = {CALLER: caller, OUTER: outer, OUTER_POSITION: outer_position, COUNT: 0}
        self.plain_uses: dict[str, int] = {}
        self.copy = 0
        """The index in the innermost repeat, or 0 outside of any."""
        self.made: list[Made] = []

    @classmethod
    def root(cls, traits: Seen) -> "Frame":
        return cls(dict(traits), ROOT, ABSENT, 0)

    def approach(self, site: Site, depth: int) -> None:
        """Set the context of a decision that is about to be made."""
        seen = self.seen
        seen[DEPTH] = depth
        seen[POSITION] = self.copy or self.plain_uses.get(site.path, 0) + 1
        seen[PREVIOUS] = seen.get(_variable(site.path), ABSENT)

    def record(self, made: Made, let_names: Container[str]) -> None:
        self.made.append(made)
        site, name, copy = made
        latest = _variable(site.path)
        self.seen[latest] = name
        if not copy:
            nth = self.plain_uses[site.path] = self.plain_uses.get(site.path, 0) + 1
            self.seen[_variable(site.path, False, nth)] = name
        if site.path in let_names:
            self.lets[latest] = name

    def inside(self, alternative: str) -> "Frame":
        """The frame of the alternative that was just chosen."""
        return Frame(self.lets, alternative, self.seen[CALLER], self.seen[POSITION])

    def value(self, variable: Variable) -> Value:
        value = self.seen.get(variable)
        return self.lets.get(variable, ABSENT) if value is None else value


class Probabilities:
    """Applies a grammar's tables, remembering the distribution for each situation."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self._places: dict[tuple[str, Value], tuple[list[Line], list[Variable], dict]] = {}
        """By site and caller: the lines, what they test, and the distributions by its values."""

    def distribution(self, site: Site, distribution: Distribution, frame: Frame) -> Distribution:
        if site.path not in self.tables or len(distribution.options) == 1:
            return distribution
        place = site.path, frame.seen[CALLER]
        if (known := self._places.get(place)) is None:
            known = self._places[place] = *self._lines_for(*place), {}
        lines, tested, distributions = known
        situation = distribution, *map(frame.value if frame.lets else frame.seen.get, tested)
        if (found := distributions.get(situation)) is None:
            holding = (
                line
                for line in lines
                if all(holds(each, frame.value(each.variable)) for each in line.conditions)
            )
            line = next(holding, None)
            found = distribution.with_priors(line.priors) if line else distribution
            distributions[situation] = found
        return found

    def _lines_for(self, path: str, caller: Value) -> tuple[list[Line], list[Variable]]:
        lines = [
            line
            for line in self.tables[path]
            if all(holds(each, caller) for each in line.conditions if each.variable == CALLER)
        ]
        tested = dict.fromkeys(each.variable for line in lines for each in line.conditions)
        return lines, list(tested)

    def __reduce__(self) -> tuple[Any, ...]:
        return Probabilities, (self.tables,)


def holds(condition: Condition, value: Value) -> bool:
    if isinstance(value, str) and condition.comparison not in ("=", "!="):
        return False
    return COMPARISONS[condition.comparison](value, condition.value)
