"""What the grammar learned: each Bayesian network's layout, and the shifts in its probabilities."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ntc.grammar import expressions as ex
from ntc.grammar.syntax.printer import format_option
from ntc.ops import INDEX
from ntc.run.run import Run

if TYPE_CHECKING:
    from ntc.search.bayesnet.learning import Situation
    from ntc.search.bayesnet.observations import Column

LEAST_SHIFT = 0.05
MOST_SHIFTS = 6
MOST_NETWORKS = 30


class Shift(NamedTuple):
    """The option that gained most in one situation."""

    variable: str
    given: list[tuple[str, str]]
    option: str
    before: float
    after: float
    taken: int
    rows: int


class Lesson(NamedTuple):
    alternative: str
    variables: list[str]
    """Parents come before their children."""
    decided: set[str]
    """The others are context."""
    edges: list[tuple[int, int]]
    shifts: list[Shift]
    unshown: int


class Lessons(NamedTuple):
    derivations: int
    networks: list[Lesson]
    unshown: int


def lessons(run: Run) -> Lessons | None:
    if not (run.learned and run.learned.networks):
        return None
    stored = run.learned_from
    inputs = _input_names(run, stored)
    found = [
        _lesson(alternative, network, run.learned.situations[alternative], inputs)
        for alternative, network in run.learned.networks.items()
    ]
    found.sort(key=lambda lesson: -sum(shift.rows for shift in lesson.shifts))
    return Lessons(len(stored), found[:MOST_NETWORKS], len(found[MOST_NETWORKS:]))


Names = Mapping[str, Mapping[ex.Value, str]]
"""By site, better names for its options."""


def _input_names(run: Run, derivations: list[Any]) -> Names:
    """`x[i]` picks from whatever flows in, so it names a column only if that is the data."""
    space = run.space
    graphs = (space.from_json(derivation).graph for derivation in derivations)
    if any(row[0] is INDEX and row[1] != (0,) for graph in graphs for row in graph.rows):
        return {}
    names: dict[ex.Value, str] = dict(enumerate(map(str, space.signature.features)))
    return {
        space.grammar.sites[each.position].path: names
        for definition in space.grammar.definitions()
        for each in ex.walk(definition.body)
        if isinstance(each, ex.Pick) and isinstance(each.position, ex.Range) and not each.lag
    }


def _lesson(alternative: str, network: Any, situations: "list[Situation]", names: Names) -> Lesson:
    from networkx import lexicographical_topological_sort

    variables = list(lexicographical_topological_sort(network, list(network).index))
    edges = [(variables.index(parent), variables.index(child)) for parent, child in network.edges]
    every = [find_shift(situation, names) for situation in situations]
    shifts = [shift for shift in every if shift.after - shift.before >= LEAST_SHIFT]
    shifts.sort(key=lambda shift: (shift.before - shift.after) * shift.rows)
    decided, unshown = {name for name in variables if name[0] != "("}, len(shifts[MOST_SHIFTS:])
    return Lesson(alternative, variables, decided, edges, shifts[:MOST_SHIFTS], unshown)


def find_shift(situation: "Situation", names: Names) -> Shift:
    def named(column: "Column", option: ex.Value) -> str:
        better = names.get(column.site.path, {}) if column.site else {}
        return better.get(option) or (
            column.site.spell(option) if column.site else format_option(option)
        )

    column, given, counts, shares, _ = situation
    total = sum(column.priors.values())
    option = max(counts, key=lambda each: shares[each] - column.priors[each] / total)
    before, rows = column.priors[option] / total, sum(counts.values())
    conditions = [(parent.name, named(parent, state)) for parent, state in given]
    chosen, after = named(column, option), shares[option]
    return Shift(column.name, conditions, chosen, before, after, counts[option], rows)
