"""Which definitions use which: unused rules, cycles, and what can finish within depth bounds."""

from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property, reduce
from operator import or_
from typing import TypeAlias

from ntc.diagnostics import Diagnostic, error
from ntc.grammar import expressions as ex
from ntc.grammar.constraints import too_large
from ntc.grammar.definitions import START, Grammar
from ntc.grammar.digraph import components, reached
from ntc.grammar.limits import MAX_RULE_NESTING, MAX_TERMS

Nesting: TypeAlias = tuple[tuple[str, int], ...]
"""The depth of each bounded rule on the innermost cycle. No other rule can recur from there."""


class Uses:
    """The graph from each rule and `let` to those that its body names."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.definitions = {**grammar.lets, **grammar.rules}
        self.graph = {
            name: dict.fromkeys(names_in(each.body)) for name, each in self.definitions.items()
        }
        self._users: dict[str, list[str]] = {name: [] for name in self.graph}
        for name, names in self.graph.items():
            for used in names:
                self._users[used].append(name)

    @cached_property
    def components(self) -> list[list[str]]:
        """Groups of definitions that use each other, each listed after those that it uses."""
        order = {name: position for position, name in enumerate(self.definitions)}
        return [sorted(group, key=order.__getitem__) for group in components(self.graph)]

    @cached_property
    def cycles(self) -> dict[str, frozenset[str]]:
        """For each recursive definition, all that lie on a cycle with it."""
        groups = map(frozenset, filter(self._is_cycle, self.components))
        return {name: group for group in groups for name in sorted(group)}

    @cached_property
    def drawn(self) -> set[str]:
        """The definitions that make a decision, or use one that does."""
        deciding = [
            name
            for name, definition in self.definitions.items()
            if any(isinstance(each, ex.Choice | ex.Range) for each in ex.walk(definition.body))
        ]
        return reached(self._users, deciding)

    def reads(self, name: str, let: str) -> bool:
        """Whether a definition is that `let`, or leads to it."""
        return bool(self._let_bits[0][name] & self._let_bits[1][let])

    @cached_property
    def _let_bits(self) -> tuple[dict[str, int], dict[str, int]]:
        own = {name: 1 << place for place, name in enumerate(self.grammar.lets)}
        read: dict[str, int] = {}
        for group in self.components:
            bits = [own.get(name, 0) for name in group]
            bits += [read.get(used, 0) for name in group for used in self.graph[name]]
            read.update(dict.fromkeys(group, reduce(or_, bits)))
        return read, own

    def reachable(self, also_from: Collection[str] = ()) -> set[str]:
        outside = [each.body for each in self.grammar.settings.values()]
        outside += [bound.limit for bound in self.grammar.bounds]
        roots = {START, *also_from, *(name for body in outside for name in names_in(body))}
        lines = (line for table in self.grammar.tables.values() for line in table)
        tested = (each.variable for line in lines for each in line.conditions)
        heads = {each.name.split(".")[0] for each in tested if not each.is_context}
        roots |= heads & self.grammar.lets.keys()
        return reached(self.graph, roots & self.definitions.keys())

    def blocked(self, exhausted: Collection[str] = ()) -> frozenset[str]:
        """The definitions that cannot finish without another use of an exhausted rule.

        The smallest way to finish never nests a rule inside itself, so how much depth each rule
        has left does not matter, only whether it has any.
        """
        blocked: set[str] = set()
        for group in self.components:
            self.add_blocked(group, exhausted, blocked)
        return frozenset(blocked)

    def add_blocked(
        self, group: Collection[str], exhausted: Collection[str], blocked: set[str]
    ) -> None:
        """The same for one component, given what is blocked below it."""
        blocked.update(group)
        pending = OrderedDict.fromkeys(group)
        while pending:
            name, _ = pending.popitem(last=False)
            if name not in exhausted and can_finish(self.definitions[name].body, blocked):
                blocked.remove(name)
                pending.update((user, None) for user in self._users[name] if user in blocked)

    def problems(self) -> Iterator[Diagnostic]:
        blocked = self.blocked()
        bounded = {bound.rule for bound in self.grammar.bounds}
        for group in filter(self._is_cycle, self.components):
            lets = [name for name in group if name in self.grammar.lets]
            outside = {used for name in group for used in self.graph[name]} - set(group)
            stuck = [name for name in group if name in blocked and blocked.isdisjoint(outside)]
            free = set(group) - bounded
            edges = {name: free.intersection(self.graph[name]) for name in free}
            endless = {name for each in components(edges) if self._is_cycle(each) for name in each}
            if lets:
                help = "a `let` is decided once, so only a rule can be recursive"
                yield self._error(lets[0], "is defined by way of itself", help)
            elif stuck:
                help = "give it an alternative that does not lead back to it"
                yield self._error(stuck[0], "can never finish", help)
            elif endless:
                name = next(name for name in group if name in endless)
                help = f"add a bound such as `require depth({name}) <= 4`"
                yield self._error(name, "can nest without limit", help)

    def oversized(self) -> Diagnostic | None:
        """The first rule in use that is past the limit of terms, however it is derived."""
        used, fewest = self.reachable(), dict[str, int]()
        for name in (name for group in self.components for name in group):
            fewest[name] = min(_fewest_terms(self.definitions[name].body, fewest), MAX_TERMS + 1)
            if fewest[name] > MAX_TERMS and name in used and name in self.grammar.rules:
                return too_large(self.definitions[name].span).diagnostic
        return None

    def _is_cycle(self, group: list[str]) -> bool:
        return len(group) > 1 or group[0] in self.graph[group[0]]

    def _error(self, name: str, problem: str, help: str) -> Diagnostic:
        return error("recursion", f"`{name}` {problem}", self.definitions[name].span, help)


class Nestings:
    """Follows the depth bounds from rule to rule."""

    def __init__(self, uses: Uses, limits: Mapping[str, int]) -> None:
        self.uses = uses
        self.limits = limits
        self._forbidden = {rule for rule, limit in limits.items() if limit < 1}
        self._always_blocked = uses.blocked(self._forbidden)
        self._blocked_by = cache(self._find_blocked)
        self.allows = cache(self._allows)

    def entering(self, nesting: Nesting, rule: str) -> Nesting:
        depths = (
            dict(nesting) if nesting and nesting[0][0] in self.uses.cycles.get(rule, ()) else {}
        )
        if rule in self.limits:
            depths[rule] = depths.get(rule, 0) + 1
        return tuple(sorted(depths.items()))

    def blocked(self, nesting: Nesting) -> frozenset[str]:
        """The definitions that cannot finish, of those that can be met at this nesting."""
        return self._blocked_by(tuple([r for r, depth in nesting if depth >= self.limits[r]]))

    def open_options(self, choice: ex.Choice, nesting: Nesting) -> list[tuple[int, ex.Expression]]:
        """The alternatives that can finish within the depth bounds, with their positions."""
        return [each for each in enumerate(choice.items) if self.allows(each[1], nesting)]

    def problem(self) -> Diagnostic | None:
        """Whether the depth bounds admit nothing, or more than the limit."""
        grammar = self.uses.grammar
        bounds = [bound for bound in grammar.bounds if bound.rule]
        if not self._always_blocked.isdisjoint([START, *grammar.lets]):
            for bound in bounds:
                if bound.rule in self._forbidden:
                    message = f"no derivation can do without `{bound.rule}`"
                    return error("bound", message, bound.span, help="its outermost use has depth 1")
        for name, nesting in self._deepest_nesting():
            if nesting > MAX_RULE_NESTING:
                spans = [bound.span for bound in bounds if bound.rule == name]
                message = f"rules can nest more than {MAX_RULE_NESTING} deep here"
                return error("limit", message, (*spans, self.uses.definitions[name].span)[0])
        return None

    def _deepest_nesting(self) -> Iterator[tuple[str, int]]:
        """For each definition, at most how many uses of rules can be open inside it."""
        deepest: dict[str, int] = {}
        for group in self.uses.components:
            own = 1
            if group[0] in self.uses.cycles:
                laps = sum(self.limits.get(name, 0) for name in group)
                own = laps * (1 + sum(name not in self.limits for name in group))
            below = [deepest.get(used, 0) for name in group for used in self.uses.graph[name]]
            deepest.update(dict.fromkeys(group, own + max(below, default=0)))
            yield from ((name, deepest[name]) for name in group)

    def _allows(self, expression: ex.Expression, nesting: Nesting) -> bool:
        return can_finish(expression, self.blocked(nesting))

    def _find_blocked(self, exhausted: tuple[str, ...]) -> frozenset[str]:
        if not exhausted:
            return self._always_blocked
        blocked = set(self._always_blocked)
        cycle = self.uses.cycles.get(exhausted[0], exhausted)
        self.uses.add_blocked(cycle, self._forbidden.union(exhausted), blocked)
        return frozenset(blocked)


def names_in(expression: ex.Expression) -> Iterator[str]:
    return (each.name for each in ex.walk(expression) if isinstance(each, ex.Call | ex.LetUse))


def _fewest_terms(expression: ex.Expression, of_rules: Mapping[str, int]) -> int:
    if isinstance(expression, ex.Call):
        return 1 + of_rules.get(expression.name, 0)
    parts = [_fewest_terms(part, of_rules) for part in expression.parts]
    if isinstance(expression, ex.Repeat):
        return parts[0]
    return 1 + (min(parts) if isinstance(expression, ex.Choice) else sum(parts))


def can_finish(expression: ex.Expression, blocked: Collection[str]) -> bool:
    match expression:
        case ex.Call() if expression.name in blocked:
            return False
        case ex.Repeat() if may_be_zero(expression.count):
            return True
    parts = [can_finish(part, blocked) for part in expression.parts]
    return any(parts) if isinstance(expression, ex.Choice) else all(parts)


def may_be_zero(count: ex.Expression) -> bool:
    match count:
        case ex.Range():
            return may_be_zero(count.items[0])
        case ex.Choice():
            return any(may_be_zero(item) for item in count.items)
    return isinstance(count, ex.Literal) and count.value == 0
