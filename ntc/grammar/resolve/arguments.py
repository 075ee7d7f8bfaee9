"""Matches the arguments of a call to its parameters."""

from collections.abc import Callable, Sequence
from typing import Any

from ntc.diagnostics import Span, suggest
from ntc.grammar import expressions as ex
from ntc.grammar.constraints import reject
from ntc.grammar.syntax.parser import span_of


def bind_arguments(
    span: Span,
    name: str,
    arguments: list[Any],
    parameters: Sequence[str],
    needed: int,
    resolve: Callable[[Any], ex.Expression],
) -> dict[str, ex.Expression]:
    """The given arguments by parameter, in the parameters' order."""
    shown = [each if i < needed else f"{each}=..." for i, each in enumerate(parameters)]
    call = f"x[{', '.join(shown)}]" if name == "x[...]" else f"{name}({', '.join(shown)})"
    usage = f"it is written `{call}`"
    given: dict[str, ex.Expression] = {}
    for position, argument in enumerate(arguments):
        where = span_of(span.source, argument)
        if argument.data == "keyword":
            parameter, argument = str(argument.children[0]), argument.children[1]
            if parameter not in parameters:
                help = suggest(parameter, parameters) or usage
                raise reject("argument", f"`{name}` has no `{parameter}`", where, help)
        elif position >= len(parameters):
            raise reject("argument", f"too many arguments for `{name}`", where, usage)
        else:
            parameter = parameters[position]
        if parameter in given:
            raise reject("argument", f"`{parameter}` is given twice", where, usage)
        given[parameter] = resolve(argument)
    if missing := [f"`{each}`" for each in parameters[:needed] if each not in given]:
        raise reject("argument", f"`{name}` lacks {' and '.join(missing)}", span, usage)
    return {each: given[each] for each in parameters if each in given}
