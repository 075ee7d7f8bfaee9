"""The data to assume where a grammar is checked without any."""

from collections.abc import Iterator

from ntc.diagnostics import Diagnostic, Span
from ntc.grammar import Grammar
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.abstract_values import Known
from ntc.grammar.analysis.checks import check_numbers, nestings_without_data
from ntc.grammar.analysis.recursion import Uses
from ntc.grammar.resolve.kinds import feeding
from ntc.ir import Feature, Signature
from ntc.ops import ShapeError
from ntc.ops.shapes import describe

TABLE, SIGNAL, IMAGE = (8,), (3, 256), (3, 32, 32)


def assumed_signatures(grammar: Grammar) -> Iterator[Signature]:
    """A table, a signal and an image, the likeliest first. Each has the columns that are named."""
    columns = _named_columns(grammar)
    expressions = list(grammar.expressions())
    picked = [each.position for each in expressions if isinstance(each, ex.Pick)]
    stops = [each.items[1] for each in expressions if isinstance(each, ex.Slice)]
    positions = [
        each.value + is_included
        for is_included, ends in enumerate((stops, picked))
        for end in ends
        for each in ex.walk(end)
        if isinstance(each, ex.Literal) and isinstance(each.value, int)
    ]
    is_spatial = any(_needs_length(each) for each in expressions)
    for first, *rest in (SIGNAL, IMAGE, TABLE) if is_spatial else (TABLE, SIGNAL, IMAGE):
        width = max(first, len(columns), *positions)
        others = (Feature(f"<{place}>") for place in range(len(columns), width if columns else 0))
        yield Signature((width, *rest), 1, (*columns, *others))


def describe_signature(signature: Signature) -> str:
    outputs = f"{signature.outputs} output{'s' * (signature.outputs > 1)}"
    return f"{describe(signature.input)} in, {outputs}"


def depends_on_data(grammar: Grammar, diagnostic: Diagnostic) -> bool:
    """Whether an error that came up under an assumed shape might go away on other data."""
    if any(diagnostic.span == bound.limit.span for bound in grammar.bounds):
        return diagnostic.code != "bound"  # which says that the limit is no fixed number
    depths = [bound for bound in grammar.bounds if bound.rule]
    if diagnostic.code != "limit" and all(diagnostic.span != bound.span for bound in depths):
        return True
    sinks = [each.count for each in grammar.expressions() if isinstance(each, ex.Repeat)]
    sinks += [each for each in grammar.expressions() if each.span == diagnostic.span]
    sources = feeding(grammar, sinks + [bound.limit for bound in depths])
    sizes = {each.name for each in sources if isinstance(each, ex.Size)} - ex.BUDGETS.keys()
    # One output is assumed, and more make nothing smaller.
    return bool(sizes - {"outputs"} if diagnostic.code == "limit" else sizes)


def _named_columns(grammar: Grammar) -> list[Feature]:
    columns: dict[Feature, None] = {}

    def note(name: str, lag: int | None, span: Span) -> int:
        columns[Feature(name, lag)] = None
        return 0

    literals = (each for each in grammar.expressions() if isinstance(each, ex.Literal))
    if any(isinstance(each.value, str) for each in literals):
        check_numbers(nestings_without_data(Uses(grammar), ()), Known(column=note))
    return list(columns)


def _needs_length(expression: ex.Expression) -> bool:
    if type(expression) is not ex.Apply:
        return False
    arguments = [1] * len(expression.operator.parameters)
    try:
        expression.operator.shape(TABLE, *arguments)
    except ShapeError:
        return True
    return False
