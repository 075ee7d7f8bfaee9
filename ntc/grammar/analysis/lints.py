"""Warns of text that is sound, but probably does not mean what its writer had in mind."""

from collections.abc import Iterator, Mapping

from ntc.diagnostics import Diagnostic, warning
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Uses
from ntc.grammar.definitions import START, Grammar


def likely_slips(uses: Uses) -> list[Diagnostic]:
    return [*_unshared_weights(uses), *_idle_names(uses.grammar), *_labelled_ends(uses)]


def _unshared_weights(uses: Uses) -> Iterator[Diagnostic]:
    for name, let in uses.grammar.lets.items():
        if type(let.body) is not ex.Weight or let.is_shared:
            continue
        times = {name: 1}
        for group in uses.components:
            for user in group + group if group[0] in uses.cycles else group:
                if user != name:
                    times[user] = min(2, _most_uses(uses.definitions[user].body, times))
        if times.get(START, 0) > 1:
            written = let.span.text
            help = f"for one number wherever it is used, write `let {written} = constant`"
            yield warning("unshared", f"each use of `{written}` is another weight", let.span, help)


def _most_uses(expression: ex.Expression, times: Mapping[str, int]) -> int:
    """In one derivation, where `times` has those within each rule and `let`."""
    inside = [_most_uses(part, times) for part in expression.parts]
    match expression:
        case ex.Choice():
            return max(inside)
        case ex.Repeat():
            return 2 * sum(inside)
        case ex.Call() | ex.LetUse():
            return times.get(expression.name, 0) + sum(inside)
    return sum(inside)


def _idle_names(grammar: Grammar) -> Iterator[Diagnostic]:
    braces = [each for each in grammar.kinds if type(each) is ex.Braces]
    if not braces:
        return
    used = {each.value for each in grammar.expressions() if isinstance(each, ex.NamedValue)}
    for each in braces:
        for name, item in zip(each.names, each.items, strict=False):
            if item not in used:
                yield warning("unused", f"`{name}` is never used", item.span)
    for series in grammar.kinds:
        for stage in series.items[1:] if isinstance(series, ex.Series) else ():
            if isinstance(stage, ex.NamedValue):
                message = f"`{stage.name}` is a value, so it ignores what flows in"
                help = "to apply the same weights again, write `let f = shared(...)`"
                yield warning("unused", message, stage.span, help)


def _labelled_ends(uses: Uses) -> Iterator[Diagnostic]:
    """`x[n:4 | 8]` is a choice of positions whose first is labelled `n`."""
    for pick in uses.grammar.kinds:
        if type(pick) is ex.Pick and isinstance(choice := pick.position, ex.Choice):
            first, *others = choice.labels
            if others and not any(others) and (first in uses.definitions or first in ex.SIZES):
                message = f"`{first}:` labels an alternative here, so this picks one position"
                help = f"for a range, put the choice in parentheses: `x[{first}:(a | b)]`"
                yield warning("label", message, choice.span, help)
