"""What exploring a grammar finds: mistakes in numbers, and alternatives that never occur."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from operator import or_

from ntc.diagnostics import Diagnostic, Label
from ntc.grammar.analysis.abstract_values import World, is_number
from ntc.grammar.analysis.exploration import Exploration, Known, Place
from ntc.grammar.analysis.recursion import Nestings, Uses
from ntc.grammar.constraints import checked_setting
from ntc.grammar.syntax.printer import format_option
from ntc.ops.settings import SETTINGS

NUMBER_WIDTH = 64
NUMBER_STEPS = 30_000
FIT_EFFORTS = ((2, 20_000), (1_000, 50_000))
"""Widths and steps. A narrow look shows that every alternative fits in most grammars."""


def nestings_without_data(uses: Uses, unsound: Collection[str]) -> Nestings:
    """Where a depth limit is not known, or a cycle is `unsound`, only the first level is taken."""
    limits = dict.fromkeys(unsound, 1)
    fixed = Exploration(Nestings(uses, limits), Known(), 2, NUMBER_STEPS)
    for bound in uses.grammar.bounds:
        if bound.rule:
            deepest = 1
            with suppress(RecursionError):
                (limit, _), *others = fixed.outcomes(bound.limit, Place())
                if is_number(limit) and not others:
                    deepest = bound.deepest(limit)
            limits[bound.rule] = min(deepest, limits.get(bound.rule, deepest))
    return Nestings(uses, limits)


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
            is_of_kind = (
                (lambda value: isinstance(value, str)) if SETTINGS[name].words else is_number
            )
            values = exploration.outcomes(setting.body, Place())
            typed = {key: used for key, used in values.items() if is_of_kind(key[0])}
            exploration.mapped(typed, partial(checked_setting, name, setting.body.span))
        for bound in grammar.bounds:
            exploration.outcomes(bound.limit, Place())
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
            yield Diagnostic("unreachable", message, (Label(item.span),), help, "warning")


def _stale_options(exploration: Exploration) -> Iterator[Diagnostic]:
    grammar = exploration.grammar
    for expression, ranges in exploration.ranges.items():
        path = grammar.sites[expression].path
        named = {option for line in grammar.tables.get(path, ()) for option in line.priors}
        if None not in ranges and (
            stale := [each for each in sorted(named) if not any(each in one for one in ranges)]
        ):
            options = ", ".join(map(format_option, stale[:10])) + ", ..." * (len(stale) > 10)
            message = f"`weights {path}` names options that do not exist on this data: {options}"
            yield Diagnostic(
                "weights", message, (Label(expression.span),), "they are ignored", "note"
            )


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
            return list(_misfits(exploration, fitting, causes)) if fits else None
        if (
            fits
            and fitting == reduce(or_, exploration.bits.values(), 0)
            and exploration.steps_left >= 0
        ):
            break
    return []


def _misfits(
    exploration: Exploration, explained: int, causes: list[tuple[Diagnostic, int]]
) -> Iterator[Diagnostic]:
    for item, bit in exploration.bits.items():
        if not bit & explained and (cause := _nearest(bit, causes)):
            explained |= exploration.inside[item]
            labels = [Label(item.span)] * (cause.span != item.span) + [
                Label(cause.span, cause.message)
            ]
            yield Diagnostic("shape", "this alternative can never fit", tuple(labels), cause.help)


def _nearest(bit: int, causes: list[tuple[Diagnostic, int]]) -> Diagnostic | None:
    """Of the failures that follow an alternative, the one that follows the fewest others."""
    following = [(used.bit_count(), place) for place, (_, used) in enumerate(causes) if used & bit]
    return causes[min(following)[1]][0] if following else None


def _when(diagnostic: Diagnostic, world: World) -> Diagnostic:
    values = [
        f"{name} = {format_option(value)}" for name, value in sorted(world) if value is not None
    ]
    if not values:
        return diagnostic
    return replace(diagnostic, labels=(Label(diagnostic.span, f"when {', '.join(values)}"),))
