"""A head such as `ridge` is fitted to the targets, so nothing may work on its result."""

from collections.abc import Iterator

from ntc.diagnostics import Diagnostic, error
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Uses
from ntc.ops import COMMITTEE


def misplaced_heads(uses: Uses) -> Iterator[Diagnostic]:
    if not any(type(each) is ex.Apply and each.operator.is_head for each in uses.grammar.kinds):
        return
    pending = [part for each in uses.grammar.expressions() for part in _worked_on(each)]
    seen: set[ex.Expression] = set()
    while pending:
        if (part := pending.pop()) in seen:
            continue
        seen.add(part)
        pending += part.parts
        if isinstance(part, ex.Call | ex.LetUse) and part.name in uses.definitions:
            pending.append(uses.definitions[part.name].body)
        elif isinstance(part, ex.Apply) and part.operator.is_head:
            message = f"`{part.name}` is fitted to the targets, so no step may follow it"
            help = "write `dense` inside a network, and join whole networks with `committee`"
            yield error("head", message, part.span, help)


def _worked_on(expression: ex.Expression) -> tuple[ex.Expression, ...]:
    match expression:
        case ex.Series():
            return expression.items[:-1]
        case ex.Merge():
            return () if expression.operator is COMMITTEE else expression.items
        case ex.Arithmetic() | ex.Negate():
            return expression.items
    return ()
