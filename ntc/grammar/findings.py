"""What exploring a grammar finds: mistakes in numbers, and alternatives that never occur."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from ntc.diagnostics import Diagnostic, Label
from ntc.grammar.exploration import Exploration, Known, Place, World
from ntc.grammar.model import START
from ntc.grammar.printer import format_option
from ntc.grammar.recursion import Nestings, Uses

NUMBER_WIDTH = 64
NUMBER_STEPS = 30_000
FIT_EFFORTS = ((8, 5_000), (1_000, 40_000))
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
                if isinstance(limit, int | Fraction) and not others:
                    deepest = bound.deepest(limit)
            limits[bound.rule] = min(deepest, limits.get(bound.rule, deepest))
    return Nestings(uses, limits)


def number_findings(nestings: Nestings, known: Known) -> list[Diagnostic]:
    """Errors for numbers that are wrong in some derivation, whatever its shapes are.

    Warns of the alternatives that the depth bounds leave no room for.
    """
    exploration = Exploration(nestings, known._replace(shape=None), NUMBER_WIDTH, NUMBER_STEPS)
    grammar = exploration.grammar
    try:
        exploration.models()
        for name in grammar.lets:
            exploration.use(name, Place())
        for bound in grammar.bounds:
            exploration.outcomes(bound.limit, Place())
    except RecursionError:
        exploration.is_complete = False
    found = [_when(*mistake) for mistake in exploration.mistakes.values()]
    if START not in nestings.blocked(()):
        found += [
            Diagnostic(
                "unreachable",
                "the depth bounds leave no room for this alternative",
                (Label(item.span),),
                "raise the bound; a rule's outermost use has depth 1",
                "warning",
            )
            for item in exploration.masked
            if item not in exploration.bits and known.sizes and exploration.steps_left >= 0
        ]
    return found


def fit_findings(nestings: Nestings, known: Known) -> list[Diagnostic] | None:
    """Errors for the alternatives that occur in no derivation whose shapes fit.

    None if there is no such derivation at all.
    """
    for width, steps in FIT_EFFORTS:
        exploration = Exploration(nestings, known, width, steps)
        try:
            models = exploration.models()
        except RecursionError:
            return []
        fits = [used for (each, _), used in models.items() if not isinstance(each, Diagnostic)]
        causes = [
            (each, used) for (each, _), used in models.items() if isinstance(each, Diagnostic)
        ]
        explained = 0
        for used in fits:
            explained |= used
        found = []
        for item, bit in exploration.bits.items():
            cause = None if bit & explained else _nearest(bit, causes)
            if cause:
                explained |= exploration.inside[item]
                labels = (Label(item.span), Label(cause.span, cause.message))
                if cause.span == item.span:
                    labels = labels[1:]
                message = "this alternative can never fit"
                found.append(Diagnostic("shape", message, labels, cause.help))
        if exploration.is_complete:
            return found if fits else None
        if not found and exploration.steps_left >= 0:
            break
    return []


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
