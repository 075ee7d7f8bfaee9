"""Sorts the decisions of derivations into the training rows of each alternative's network."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ntc.grammar.definitions import ABSENT, Condition, Grammar, Site, Variable
from ntc.grammar.expressions import Value
from ntc.grammar.resolve.sites import caller_finder
from ntc.space.derive.context import (
    CALLER,
    COUNT,
    DEPTH,
    OUTER,
    OUTER_POSITION,
    POSITION,
    PREVIOUS,
    Decision,
)

_CONTEXT = (DEPTH, OUTER, OUTER_POSITION, POSITION, COUNT)


@dataclass(eq=False)
class Column:
    """A variable of one network. Context is observed only, and so has no rows of its own."""

    name: str
    variable: Variable
    """How a later decision sees it."""
    site: Site | None = None
    rows: list[Decision] = field(default_factory=list)
    """The decisions that it stands for, without the forced ones."""
    selector: tuple[Condition, ...] = ()
    """Tells its decisions from the others at the same site."""
    priors: dict[Value, float] = field(default_factory=dict)
    only_for: "Column | None" = None
    """The one column that may depend on it."""
    cut: int | None = None
    """For a trait of the data. The column's state is then 1 from this value on, and else 0."""

    def seen_in(self, rows: Iterable[Decision]) -> list[Value]:
        values = [row.seen.get(self.variable, ABSENT) for row in rows]
        return values if self.cut is None else [int(int(each) >= self.cut) for each in values]

    def condition(self, state: Value) -> Condition:
        if self.cut is None:
            return Condition(self.variable, "=", state)
        return Condition(self.variable, ">=" if state else "<", self.cut)


def sort_decisions(grammar: Grammar, decisions: Iterable[Decision]) -> dict[str, list[Column]]:
    """For each alternative, its columns in the order in which they become known."""
    groups: dict[str, dict[tuple[Site, int], list[Decision]]] = defaultdict(dict)
    for decision in decisions:
        seen = decision.seen
        nth = 0 if seen[COUNT] else int(seen[POSITION])  # copies share one variable
        groups[str(seen[CALLER])].setdefault((decision.site, nth), []).append(decision)
    lets = [site.path for site in grammar.sites.values() if site.path in grammar.lets]
    callers = caller_finder(grammar)
    return {caller: _columns(caller, group, lets, callers) for caller, group in groups.items()}


def sort_by_site(decisions: Iterable[Decision]) -> dict[str, list[Column]]:
    """One column for each site, with its decisions from all places."""
    groups: dict[Site, list[Decision]] = defaultdict(list)
    for decision in decisions:
        groups[decision.site].append(decision)
    return {site.path: [_column(site, own)] for site, own in groups.items()}


def _column(site: Site, decisions: list[Decision]) -> Column:
    column = Column(site.path, Variable(site.path), site)
    column.rows = [each for each in decisions if len(each.distribution.options) > 1]
    for distribution in dict.fromkeys(each.distribution for each in decisions):
        column.priors.update(zip(distribution.names, distribution.priors, strict=True))
    return column


def _columns(
    caller: str,
    group: dict[tuple[Site, int], list[Decision]],
    lets: list[str],
    callers: Callable[[str], set[str]],
) -> list[Column]:
    paths = [site.path for site, _ in group]
    context = [Column(f"({variable.name})", variable) for variable in _CONTEXT]
    context += [Column(path, Variable(path)) for path in lets if path not in paths]
    decided = []
    for (site, nth), decisions in group.items():
        column = _column(site, decisions)
        if callers(site.path) != {caller}:
            column.selector = (Condition(CALLER, "=", caller),)
        if paths.count(site.path) > 1:
            column.name += f"[{nth}]" if nth else ""
            column.variable = Variable(site.path, nth=nth)
            if (site, 0) in group:
                column.selector += (Condition(COUNT, "=" if nth else ">", 0),)
            if nth:
                column.selector += (Condition(POSITION, "=", nth),)
        if not nth:
            context.append(Column(f"(previous {site.path})", PREVIOUS, only_for=column))
        decided.append(column)
    return context + decided
