"""Crossover and mutations as edits of genes. Replay then mends whatever an edit has broken."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from random import Random
from typing import NamedTuple

from ntc.grammar import expressions as ex
from ntc.space.genes import (
    CAN_GROW,
    CAN_SHRINK,
    IS_STEPPED,
    Derivation,
    Gene,
    Other,
    Role,
    is_own_group,
)
from ntc.space.program import Program

MUTATIONS = ("redraw", "change", "insert", "delete", "wrap", "hoist")


class Point(NamedTuple):
    """A gene and the way back to the root."""

    gene: Gene
    parent: "Point | None"
    position: int

    def replaced(self, gene: Gene) -> Gene:
        """The root, with `gene` at this point."""
        point = self
        while (parent := point.parent) is not None:
            kind, value, inside = parent.gene
            gene = kind, value, (*inside[: point.position], gene, *inside[point.position + 1 :])
            point = parent
        return gene


class Points:
    """The points of one derivation at which each move applies."""

    def __init__(self, root: Gene, roles: list[Role], recursive: set[int]) -> None:
        self.subtrees: list[Point] = []
        self.by_kind: dict[int, list[Gene]] = defaultdict(list)
        self.decisions: list[Point] = []
        self.growing: list[Point] = []
        self.shrinking: list[Point] = []
        self.recursive: list[Point] = []
        pending = [Point(root, None, 0)]
        for parent in pending:
            for position, gene in enumerate(parent.gene[2]):
                kind, value, inside = gene
                role = roles[kind]
                if role is Role.WEIGHT or role is Role.REUSE:
                    continue
                point = Point(gene, parent, position)
                if role is Role.DECISION:
                    self.decisions.append(point)
                elif role is Role.REPEAT:
                    if value & CAN_GROW:
                        self.growing.append(point)
                    if value & CAN_SHRINK:
                        self.shrinking.append(point)
                    if value == IS_STEPPED:
                        self.decisions.append(point)
                elif kind in recursive:
                    self.recursive.append(point)
                if role is not Role.REPEAT:
                    self.subtrees.append(point)
                    self.by_kind[kind].append(gene)
                if inside:
                    pending.append(point)


class Moves:
    """Each move gives the edited root, or None where it does not apply."""

    def __init__(self, program: Program) -> None:
        self.kinds = program.kinds
        self.grammar = program.grammar
        self.cycles = program.uses.cycles
        self.recursive = {
            kind
            for kind, name in enumerate(self.kinds.names)
            if self.kinds.roles[kind] is Role.CALL and name in self.cycles
        }
        self._leads_to = cache(self._find_way)
        self._blanks = cache(self._make_blanks)

    def mutation(self, name: str) -> Callable[[Derivation, Random], Gene | None]:
        return getattr(self, name)

    def cross(
        self, mother: Derivation, father: Derivation, offset: int, rng: Random
    ) -> Gene | None:
        """Put a part of the father into the mother. His slots come after her `offset` ones."""
        if not (subtrees := self._points(mother).subtrees):
            return None
        point = rng.choice(subtrees)
        donors = self._points(father).by_kind.get(point.gene[0])
        return point.replaced(self._shifted(rng.choice(donors), offset)) if donors else None

    def redraw(self, parent: Derivation, rng: Random) -> Gene | None:
        if not (subtrees := self._points(parent).subtrees):
            return None
        point = rng.choice(subtrees)
        return point.replaced((point.gene[0], None, ()))

    def change(self, parent: Derivation, rng: Random) -> Gene | None:
        """Change one decision and keep what is below it."""
        if not (decisions := self._points(parent).decisions):
            return None
        point = rng.choice(decisions)
        kind, option, inside = point.gene
        return point.replaced((kind, Other(option), inside))

    def insert(self, parent: Derivation, rng: Random) -> Gene | None:
        if not (growing := self._points(parent).growing):
            return None
        point = rng.choice(growing)
        kind, flags, copies = point.gene
        place = rng.randint(0, len(copies))
        fresh = (copies[0][0] if copies else -1, None, ())
        return point.replaced((kind, flags, (*copies[:place], fresh, *copies[place:])))

    def delete(self, parent: Derivation, rng: Random) -> Gene | None:
        if not (shrinking := self._points(parent).shrinking):
            return None
        point = rng.choice(shrinking)
        kind, flags, copies = point.gene
        place = rng.randrange(len(copies))
        return point.replaced((kind, flags, copies[:place] + copies[place + 1 :]))

    def wrap(self, parent: Derivation, rng: Random) -> Gene | None:
        """Put a use of a recursive rule inside a new use of it."""
        if not (recursive := self._points(parent).recursive):
            return None
        point = rng.choice(recursive)
        kind = point.gene[0]
        rule = self.grammar.rules[self.kinds.names[kind]]
        return point.replaced((kind, None, self._around(rule.body, rule.name, point.gene, rng)))

    def hoist(self, parent: Derivation, rng: Random) -> Gene | None:
        """Put a use of a recursive rule in the place of the one around it."""
        if not (recursive := self._points(parent).recursive):
            return None
        point = rng.choice(recursive)
        outer = point.parent
        while outer is not None and outer.gene[0] != point.gene[0]:
            outer = outer.parent
        return outer and outer.replaced(point.gene)

    def _points(self, derivation: Derivation) -> Points:
        if derivation.points is None:
            derivation.points = Points(derivation.root, self.kinds.roles, self.recursive)
        return derivation.points

    def _shifted(self, gene: Gene, offset: int) -> Gene:
        kind, value, inside = gene
        role = self.kinds.roles[kind]
        if role is Role.WEIGHT:
            return kind, value + offset, ()
        if role is Role.REUSE:
            return kind, range(value.start + offset, value.stop + offset), ()
        return kind, value, tuple([self._shifted(each, offset) for each in inside])

    def _around(
        self, expression: ex.Expression, rule: str, gene: Gene, rng: Random
    ) -> tuple[Gene, ...]:
        """Just enough genes to lead from `expression` to a use of `rule`, and `gene` there."""
        parts = expression.parts
        ways = [place for place, part in enumerate(parts) if self._leads_to(part, rule)]
        match expression:
            case ex.Choice():
                (way,) = rng.choices(ways, [float(expression.priors[each]) for each in ways])
                inside = self._around(parts[way], rule, gene, rng)
                return ((self.kinds.of(Role.DECISION, expression), way, inside),)
            case ex.Call() if expression.name == rule:
                return (gene,)
            case ex.Call() if ways:
                argument = parts[rng.choice(ways)]
                inside = self._around(argument, rule, gene, rng)
                return ((self.kinds.of(Role.GROUP, argument), None, inside),)
            case ex.Call():
                inside = self._around(self.grammar.rules[expression.name].body, rule, gene, rng)
                return ((self.kinds.of(Role.CALL, expression), None, inside),)
            case ex.Repeat() if 1 in ways:
                copy = self._around(expression.item, rule, gene, rng)
                if not is_own_group(expression.item):
                    copy = ((self.kinds.of_copy(expression), None, copy),)
                return ((self.kinds.of(Role.REPEAT, expression), None, copy),)
        way = rng.choice(ways)
        before = (blank for part in parts[:way] for blank in self._blanks(part))
        return (*before, *self._around(parts[way], rule, gene, rng))

    def _find_way(self, expression: ex.Expression, rule: str) -> bool:
        cycle = self.cycles[rule]
        return any(isinstance(e, ex.Call) and e.name in cycle for e in ex.walk(expression))

    def _make_blanks(self, expression: ex.Expression) -> tuple[Gene, ...]:
        """Stand-ins for an expression's genes, so that it does not take those that follow."""
        match expression:
            case ex.Call():
                return ((self.kinds.of(Role.CALL, expression), None, ()),)
            case ex.Choice():
                return ((self.kinds.of(Role.DECISION, expression), None, ()),)
            case ex.Repeat():
                return ((self.kinds.of(Role.REPEAT, expression), None, ()),)
        return tuple(blank for part in expression.parts for blank in self._blanks(part))
