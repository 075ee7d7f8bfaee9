"""Crossover and mutations as edits of genes. Replaying them draws what an edit left out."""

from functools import cache, cached_property
from itertools import chain
from operator import attrgetter
from random import Random
from typing import TypeAlias

from ntc.grammar import expressions as ex
from ntc.space.derive.compiler import Program
from ntc.space.derive.walk import CachedSubgraph
from ntc.space.genes import CAN_GROW, CAN_SHRINK, IS_STEPPED, Derivation, Gene, Other, Role

_WEIGHT, _REUSE, _CALL = Role.WEIGHT, Role.REUSE, Role.CALL  # an enum is slow to look into
_DECISION, _REPEAT = Role.DECISION, Role.REPEAT


Point: TypeAlias = tuple[Gene, "Point | None", int]
"""A gene, the point of the gene around it, and its position there."""
Grafted: TypeAlias = tuple[Gene, dict[int, int]]
"""A root with a part of another, and the other's tag for each new one."""


def replaced(point: Point, gene: Gene) -> Gene:
    """The root, with `gene` at this point."""
    _, parent, position = point
    while parent is not None:
        kind, value, inside = parent[0]
        value = None if type(value) is CachedSubgraph else value
        gene = kind, value, (*inside[:position], gene, *inside[position + 1 :])
        _, parent, position = parent
    return gene


class Points:
    """The points of one derivation at which each move applies."""

    def __init__(self, root: Gene, roles: list[Role], recursive: set[int]) -> None:
        pending: list[Point] = [(root, None, 0)]
        by_kind: list[list[Point]] = [[] for _ in roles]
        for parent in pending:
            for position, gene in enumerate(parent[0][2]):
                point = gene, parent, position
                by_kind[gene[0]].append(point)
                if gene[2]:
                    pending.append(point)

        self.by_kind, self._roles, self._recursive = by_kind, roles, recursive

    @cached_property
    def uses(self) -> list[Point]:
        """Of rules, but not the whole model."""
        return [each for each in self._of(Role.CALL) if each[1] and each[1][1]]

    @cached_property
    def subtrees(self) -> list[Point]:
        return self._of(Role.CALL, Role.DECISION, Role.GROUP)

    @cached_property
    def decisions(self) -> list[Point]:
        stepped = [each for each in self._of(Role.REPEAT) if each[0][1] == IS_STEPPED]
        return self._of(Role.DECISION) + stepped

    @cached_property
    def growing(self) -> list[Point]:
        return [each for each in self._of(Role.REPEAT) if each[0][1] & CAN_GROW]

    @cached_property
    def shrinking(self) -> list[Point]:
        return [each for each in self._of(Role.REPEAT) if each[0][1] & CAN_SHRINK]

    @cached_property
    def recursive(self) -> list[Point]:
        return [each for kind in sorted(self._recursive) for each in self.by_kind[kind]]

    def _of(self, *wanted: Role) -> list[Point]:
        groups = zip(self.by_kind, self._roles, strict=False)  # matching may add kinds later
        return list(chain.from_iterable([each for each, role in groups if role in wanted]))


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

    def mutate(self, name: str, parent: Derivation, rng: Random) -> Gene | None:
        points_of, edit = _MUTATIONS[name]
        points = points_of(self.points(parent))
        return edit(self, rng.choice(points), rng) if points else None

    def cross(
        self, mother: Derivation, father: Derivation, rng: Random, whole_rules: bool = False
    ) -> Grafted | None:
        """Put a part of the father into the mother."""
        hers = self.points(mother)
        if not (subtrees := hers.uses if whole_rules else hers.subtrees):
            return None
        point = rng.choice(subtrees)
        if not (donors := self.points(father).by_kind[point[0][0]]):
            return None
        donor = rng.choice(donors)[0]
        if not (whole_rules or self._decides(point[0])):
            return None
        return self._grafted(mother, point, donor)

    def graft(self, mother: Derivation, donor: Gene, rng: Random) -> Grafted | None:
        """Add it to the copies of its kind where they have room, or else put it in one's place."""
        hers = self.points(mother)
        if repeats := [
            each for each in hers.growing if each[0][2][:1] and each[0][2][0][0] == donor[0]
        ]:
            (kind, flags, copies), outer, position = rng.choice(repeats)
            longer = (kind, flags, (*copies, donor)), outer, position
            return self._grafted(mother, (donor, longer, len(copies)), donor)
        places = hers.by_kind[donor[0]]
        return self._grafted(mother, rng.choice(places), donor) if places else None

    def _grafted(self, mother: Derivation, point: Point, donor: Gene) -> Grafted:
        his_tags: dict[int, int] = {}
        first_tag = mother.root[1]
        kind, _, inside = replaced(point, self.retagged(donor, first_tag, his_tags))
        return (kind, first_tag + len(his_tags), inside), his_tags

    def redraw(self, point: Point, rng: Random) -> Gene | None:
        return replaced(point, (point[0][0], None, ())) if self._decides(point[0]) else None

    def change(self, point: Point, rng: Random) -> Gene | None:
        """Change one decision and keep what is below it."""
        kind, option, inside = point[0]
        return replaced(point, (kind, Other(option), inside))

    def insert(self, point: Point, rng: Random) -> Gene | None:
        kind, flags, copies = point[0]
        place = rng.randint(0, len(copies))
        fresh = (copies[0][0] if copies else -1, None, ())
        return replaced(point, (kind, flags, (*copies[:place], fresh, *copies[place:])))

    def delete(self, point: Point, rng: Random) -> Gene | None:
        kind, flags, copies = point[0]
        place = rng.randrange(len(copies))
        return replaced(point, (kind, flags, copies[:place] + copies[place + 1 :]))

    def wrap(self, point: Point, rng: Random) -> Gene | None:
        """Put a use of a recursive rule inside a new use of it."""
        kind = point[0][0]
        rule = self.grammar.rules[self.kinds.names[kind]]
        return replaced(point, (kind, None, self._around(rule.body, rule.name, point[0], rng)))

    def hoist(self, point: Point, rng: Random) -> Gene | None:
        """Put a use of a recursive rule in the place of the one around it."""
        gene, outer, _ = point
        while outer is not None and outer[0][0] != gene[0]:
            outer = outer[1]
        return replaced(outer, gene) if outer else None

    def points(self, derivation: Derivation) -> Points:
        if derivation.points is None:
            derivation.points = Points(derivation.root, self.kinds.roles, self.recursive)
        return derivation.points

    def _decides(self, gene: Gene) -> bool:
        """If not, any gene of its kind in its place would give the same graph."""
        kind, value, inside = gene
        role = self.kinds.roles[kind]
        return (
            role is _DECISION or (role is _REPEAT and value != 0) or any(map(self._decides, inside))
        )

    def retagged(self, gene: Gene, first_tag: int, his_tags: dict[int, int]) -> Gene:
        kind, value, inside = gene
        role = self.kinds.roles[kind]
        if role is _WEIGHT:
            his_tags[fresh := first_tag + len(his_tags)] = value
            return kind, fresh, inside
        if role is _REUSE:
            fresh_tags = range(fresh := first_tag + len(his_tags), fresh + len(value))
            his_tags.update(zip(fresh_tags, value, strict=True))
            return kind, tuple(fresh_tags), inside
        if not inside:
            return gene
        inside = tuple([self.retagged(each, first_tag, his_tags) for each in inside])
        return kind, None if role is _CALL else value, inside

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
                return (self.kinds.gene(Role.DECISION, expression, way, inside),)
            case ex.Call() if expression.name == rule:
                return (gene,)
            case ex.Call() if ways:
                argument = parts[rng.choice(ways)]
                inside = self._around(argument, rule, gene, rng)
                return (self.kinds.gene(Role.GROUP, argument, None, inside),)
            case ex.Call():
                inside = self._around(self.grammar.rules[expression.name].body, rule, gene, rng)
                return (self.kinds.gene(Role.CALL, expression, None, inside),)
            case ex.Repeat() if 1 in ways:
                copy = self.kinds.as_copy(expression, self._around(parts[1], rule, gene, rng))
                return (self.kinds.gene(Role.REPEAT, expression, None, copy),)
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
                return (self.kinds.gene(Role.CALL, expression),)
            case ex.Choice():
                return (self.kinds.gene(Role.DECISION, expression),)
            case ex.Repeat():
                return (self.kinds.gene(Role.REPEAT, expression),)
        return tuple(blank for part in expression.parts for blank in self._blanks(part))


_MUTATIONS = {
    "redraw": (attrgetter("subtrees"), Moves.redraw),
    "change": (attrgetter("decisions"), Moves.change),
    "insert": (attrgetter("growing"), Moves.insert),
    "delete": (attrgetter("shrinking"), Moves.delete),
    "wrap": (attrgetter("recursive"), Moves.wrap),
    "hoist": (attrgetter("recursive"), Moves.hoist),
}
"""Each mutation's `Points`, and its edit at one of them."""
MUTATIONS = tuple(_MUTATIONS)
_MUTATIONS["regrow"] = attrgetter("uses"), Moves.redraw  # a kind of redraw: of a whole rule
