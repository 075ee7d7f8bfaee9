"""The data to assume where a grammar is checked without any."""

from collections.abc import Iterator

from ntc.diagnostics import Diagnostic, Span
from ntc.grammar import Grammar
from ntc.grammar import expressions as ex
from ntc.grammar.exploration import Exploration, Known
from ntc.grammar.findings import NUMBER_STEPS, NUMBER_WIDTH, nestings_without_data
from ntc.grammar.recursion import Uses
from ntc.ir import Feature, Signature
from ntc.ops import ShapeError
from ntc.ops.shapes import describe

TABLE, SIGNAL, IMAGE = (8,), (3, 256), (3, 32, 32)


def assumed_signatures(grammar: Grammar) -> Iterator[Signature]:
    """A table, a signal and an image, the likeliest first. Each has the columns that are named."""
    columns = _named_columns(grammar)
    expressions = list(_expressions(grammar))
    picked = [each.position for each in expressions if isinstance(each, ex.Pick)]
    positions = [
        each.value + 1
        for position in picked
        for each in ex.walk(position)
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
    """Whether an error might go away on other data."""
    if diagnostic.code == "bound":
        bounds = [each for each in grammar.bounds if diagnostic.span == each.span]
        return any(not each.rule for each in bounds) or (bool(bounds) and _reads_sizes(grammar))
    return diagnostic.code != "limit" or "terms" not in diagnostic.message or _reads_sizes(grammar)


def _reads_sizes(grammar: Grammar) -> bool:
    return any(isinstance(each, ex.Size) for each in _expressions(grammar))


def _expressions(grammar: Grammar) -> Iterator[ex.Expression]:
    bodies = [each.body for each in grammar.definitions()] + [each.limit for each in grammar.bounds]
    return (each for body in bodies for each in ex.walk(body))


def _named_columns(grammar: Grammar) -> list[Feature]:
    columns: dict[Feature, None] = {}

    def note(name: str, lag: int | None, span: Span) -> int:
        columns[Feature(name, lag)] = None
        return 0

    nestings = nestings_without_data(Uses(grammar), ())
    Exploration(nestings, Known(column=note), 100 * NUMBER_WIDTH, NUMBER_STEPS).models()
    return list(columns)


def _needs_length(expression: ex.Expression) -> bool:
    if not isinstance(expression, ex.Apply):
        return False
    arguments = [1] * len(expression.operator.parameters)
    try:
        expression.operator.shape(TABLE, *arguments)
    except ShapeError:
        return True
    return False
