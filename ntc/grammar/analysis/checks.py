"""Checks a grammar for mistakes in numbers, and for alternatives that can never occur."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from operator import or_

from ntc.diagnostics import Diagnostic, Label, error, warning
from ntc.grammar.analysis.abstract_values import Known, Values
from ntc.grammar.analysis.evaluator import Assumptions, Place, is_number
from ntc.grammar.analysis.exploration import Exploration
from ntc.grammar.analysis.recursion import Nestings, Uses
from ntc.grammar.constraints import checked_setting
from ntc.grammar.definitions import Bound, Grammar
from ntc.grammar.expressions import BUDGETS, LetUse
from ntc.grammar.numbers import Number
from ntc.grammar.syntax.printer import abridged, format_option
from ntc.ops.settings import SETTINGS

NUMBER_WIDTH = 64
NUMBER_STEPS = 30_000
FIT_EFFORTS = ((2, 20_000), (1_000, 50_000))
"""Widths and steps, tried in turn. The first is enough for most grammars."""


def nestings_without_data(uses: Uses, unsound: Collection[str]) -> Nestings:
    """Where a depth limit is not known, or a cycle is `unsound`, only the first level is taken."""
    shallow = dict.fromkeys(unsound, 1)
    fixed = Exploration(Nestings(uses, shallow), Known(), 2, NUMBER_STEPS)

    def limit_of(bound: Bound) -> Number | None:
        with suppress(RecursionError):
            (limit, _), *others = fixed.evaluate(bound.limit, Place())
            if is_number(limit) and not others:
                return limit
        return None

    limits = uses.grammar.depth_limits(limit_of)
    return Nestings(uses, limits | {name: min(1, limits.get(name, 1)) for name in unsound})


def missing_budgets(grammar: Grammar) -> list[Diagnostic]:
    """Errors for `max_params` and the like that no bound gives. A library needs none."""
    return [
        error(
            "bound",
            f"`{name}` is the upper bound on `{measure}`, and there is none",
            size.span,
            f"add one, such as `require {measure} <= 5000`",
        )
        for name, size in grammar.sizes_used().items()
        if (measure := BUDGETS.get(name))
        and not (grammar.upper_bounds(measure) or grammar.is_library)
    ]


def check_numbers(nestings: Nestings, known: Known, with_unused: bool = False) -> list[Diagnostic]:
    """Errors for numbers that are wrong in some derivation, whatever its shapes are.

    With the sizes of the data, also warnings and notes on what can never be drawn.
    """
    exploration = Exploration(nestings, known._replace(shape=None), NUMBER_WIDTH, NUMBER_STEPS)
    grammar = exploration.grammar
    try:
        exploration.models()
        used = nestings.uses.reachable()
        for name, definition in nestings.uses.definitions.items():
            if name in grammar.lets if name in used else with_unused:
                exploration.use(name, Place(env=(None,) * len(definition.parameters)))
        for name, setting in grammar.settings.items():
            kinds = (str,) if SETTINGS[name].words else (int, Fraction)
            values = exploration.evaluate(setting.body, Place())
            typed = {key: used for key, used in values.items() if type(key[0]) in kinds}
            exploration.mapped(typed, partial(checked_setting, name, setting.body.span))
        for bound in grammar.bounds:
            exploration.evaluate(bound.limit, Place())
    except RecursionError:
        exploration.is_complete = False
    found = [_when(*mistake) for mistake in exploration.mistakes.values()]
    if known.sizes and exploration.steps_left >= 0:
        found += [*_too_deep(exploration), *_stale_options(exploration)]
    return found


def _too_deep(exploration: Exploration) -> Iterator[Diagnostic]:
    for item in exploration.masked:
        if item not in exploration.bits:
            message = "the depth bounds leave no room for this alternative"
            help = "raise the bound; a rule's outermost use has depth 1"
            yield warning("unreachable", message, item.span, help)


def _stale_options(exploration: Exploration) -> Iterator[Diagnostic]:
    grammar = exploration.grammar
    for expression, ranges in exploration.ranges.items():
        path = grammar.sites[expression].path
        named = {option for line in grammar.tables.get(path, ()) for option in line.priors}
        if None not in ranges and (
            stale := [each for each in sorted(named) if not any(each in one for one in ranges)]
        ):
            options = abridged(list(map(format_option, stale)), 10)
            message = f"`weights {path}` names options that do not exist on this data: {options}"
            labels = (Label(expression.span),)
            yield Diagnostic("weights", message, labels, "they are ignored", "note")


def check_fit(nestings: Nestings, known: Known) -> list[Diagnostic] | None:
    """Errors for the alternatives that occur in no derivation whose shapes fit.

    None if there is no such derivation at all.
    """
    for width, steps in FIT_EFFORTS:
        exploration = Exploration(nestings, known, width, steps)
        try:
            models = exploration.models()
        except RecursionError:
            break
        causes = [(each, n) for (each, _), n in models.items() if isinstance(each, Diagnostic)]
        fits = [n for (each, _), n in models.items() if not isinstance(each, Diagnostic)]
        fitting = reduce(or_, fits, 0)
        if exploration.is_complete:
            if not fits:
                return None
            fitting |= _harmless_where_unread(exploration, fitting, width, steps)
            return list(_misfits(exploration, fitting, causes))
        all_fit = fits and fitting == reduce(or_, exploration.bits.values(), 0)
        if all_fit and exploration.steps_left >= 0:
            break
    return []


class _Unread(Exploration):
    """The derivations that never read one `let`."""

    name = ""

    def let(self, use: LetUse, place: Place) -> Values:
        if use.name == self.name:
            return self.only(error("shape", "this is read", use.span), place)
        return super().let(use, place)


def _harmless_where_unread(exploration: Exploration, fitting: int, width: int, steps: int) -> int:
    """A number's `let` is decided even where nothing reads it, and then any option of it fits."""
    lets, reads = exploration.grammar.lets, exploration.nestings.uses.reads
    behind = {name: bits for name in lets if (bits := exploration.bits_behind(name) & ~fitting)}
    harmless = 0
    for name, bits in behind.items():
        inner = (behind[other] for other in behind if other != name and reads(name, other))
        if not exploration.is_block(lets[name].body) and (own := bits & ~reduce(or_, inner, 0)):
            unread = _Unread(exploration.nestings, exploration.known, width, steps)
            unread.name = name
            fits = any(not isinstance(each, Diagnostic) for each, _ in unread.models())
            steps = max(0, unread.steps_left)
            if fits or not unread.is_complete:
                harmless |= own
    return harmless


def _misfits(
    exploration: Exploration, explained: int, causes: list[tuple[Diagnostic, int]]
) -> Iterator[Diagnostic]:
    for item, bit in exploration.bits.items():
        if not bit & explained and (cause := _nearest(bit, causes)):
            explained |= exploration.inside[item]
            labels = [Label(item.span)] if cause.span != item.span else []
            labels.append(Label(cause.span, cause.message))
            yield Diagnostic("shape", "this alternative can never fit", tuple(labels), cause.help)


def _nearest(bit: int, causes: list[tuple[Diagnostic, int]]) -> Diagnostic | None:
    """Of the failures that follow an alternative, the one that follows the fewest others."""
    following = [(used.bit_count(), place) for place, (_, used) in enumerate(causes) if used & bit]
    return causes[min(following)[1]][0] if following else None


def _when(diagnostic: Diagnostic, lets: Assumptions) -> Diagnostic:
    values = [
        f"{name} = {format_option(value)}" for name, value in sorted(lets) if value is not None
    ]
    if not values:
        return diagnostic
    first = Label(diagnostic.span, f"when {', '.join(values)}")
    return replace(diagnostic, labels=(first, *diagnostic.labels[1:]))
