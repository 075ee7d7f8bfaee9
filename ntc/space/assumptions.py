"""The data to assume where a grammar is checked without any."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ntc.diagnostics import Diagnostic, Span, counted
from ntc.grammar import Grammar
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.abstract_values import Known
from ntc.grammar.analysis.checks import check_numbers, nestings_without_data
from ntc.grammar.analysis.recursion import Uses
from ntc.grammar.constraints import data_arguments
from ntc.grammar.resolve.kinds import feeding
from ntc.ir import Feature, Signature
from ntc.ops import Shape, ShapeError
from ntc.ops.data_blocks import CYCLES, PHASES, STEPS_AHEAD, SUMMARIES, summary_name
from ntc.ops.lag_filters import LAG_FILTERS, lags_needed
from ntc.ops.shapes import describe

TABLE, SIGNAL, IMAGE = (8,), (3, 256), (3, 32, 32)
COVARIATES = 4


def assumed_signatures(grammar: Grammar) -> Iterator[Signature]:
    """A table, a signal and an image, the likeliest first. Each has the columns that are named."""
    columns, covariates = _named_columns(grammar)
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
    is_spatial = bool(covariates) or any(_needs_length(each) for each in expressions)
    for first, *rest in (SIGNAL, IMAGE, TABLE) if is_spatial else (TABLE, SIGNAL, IMAGE):
        width = max(first, len(columns), *positions)
        others = (Feature(f"<{place}>") for place in range(len(columns), width if columns else 0))
        signature = Signature((width, *rest), 1, (*columns, *others))
        yield replace(signature, covariates=covariates) if rest else with_phases(signature, grammar)


def cycles_used(grammar: Grammar) -> list[str]:
    """Those whose `phase` a derivation may read."""
    blocks = (each for each in grammar.kinds if type(each) is ex.DataBlock)
    sinks = [each.items[0] for each in blocks if each.name == "phase"]
    sources = feeding(grammar, sinks) if sinks else ()
    named = {each.value for each in sources if isinstance(each, ex.Literal)}
    return [cycle for cycle in CYCLES if cycle in named]


def reads_covariates(grammar: Grammar) -> bool:
    return any(isinstance(own, ex.DataBlock) and own.name == "covariates" for own in grammar.kinds)


def summaries_used(grammar: Grammar) -> list[str]:
    """The features that a direct forecast's derivations may read. None for another grammar."""
    setting = grammar.settings.get("forecast")
    sources = feeding(grammar, [setting.body]) if setting else ()
    if not any(isinstance(each, ex.Literal) and each.value == "direct" for each in sources):
        return []
    found = {STEPS_AHEAD}

    def note(block: ex.DataBlock, values: Sequence[Any]) -> Shape:
        if block.name in SUMMARIES:
            found.add(summary_name(block.name, data_arguments(block, values)))
        return ()

    check_numbers(nestings_without_data(Uses(grammar), ()), Known({}, data_block=note))
    return sorted(found)


def features_named(grammar: Grammar) -> list[str]:
    """Those that a derivation may read by name, without a lag."""
    return [each.name for each in _named_columns(grammar)[0] if each.lag is None]


def with_phases(signature: Signature, grammar: Grammar) -> Signature:
    """Without data, a vector is taken to have the dates and summaries that the grammar reads."""
    added = [*(PHASES[cycle] for cycle in cycles_used(grammar)), *summaries_used(grammar)]
    if len(signature.input) > 1 or not added:
        return signature
    own = signature.features or tuple(
        Feature("y", at + 1) if STEPS_AHEAD in added else Feature(f"x{at}")
        for at in range(signature.input[0])
    )
    phases = [Feature(name, 0) for name in added]
    features = (*own, *(each for each in phases if each not in own))
    return replace(signature, input=(len(features),), features=features)


def describe_signature(signature: Signature) -> str:
    outputs = f"{signature.outputs} output{'s' * (signature.outputs > 1)}"
    beside = f" and {counted(len(signature.covariates), 'covariate')}" * bool(signature.covariates)
    return f"{describe(signature.input)}{beside} in, {outputs}"


def depends_on_data(grammar: Grammar, diagnostic: Diagnostic) -> bool:
    """Whether an error that came up under an assumed shape might go away on other data."""
    if any(diagnostic.span == bound.limit.span for bound in grammar.bounds):
        return diagnostic.code != "bound"  # which says that the limit is no fixed number
    place = [each for each in grammar.expressions() if each.span == diagnostic.span]
    if diagnostic.code in ("number", "fraction") and _sizes(grammar, place) & ex.BUDGETS.keys():
        limits = [bound.limit for bound in grammar.bounds]
        return bool(_sizes(grammar, place + limits) - ex.BUDGETS.keys())
    depths = [bound for bound in grammar.bounds if bound.rule]
    if diagnostic.code != "limit" and all(diagnostic.span != bound.span for bound in depths):
        return True
    sinks = [each.count for each in grammar.expressions() if isinstance(each, ex.Repeat)]
    sizes = _sizes(grammar, sinks + place + [bound.limit for bound in depths]) - ex.BUDGETS.keys()
    # One output is assumed, and more make nothing smaller.
    return bool(sizes - {"outputs"} if diagnostic.code == "limit" else sizes)


def _sizes(grammar: Grammar, sinks: list[ex.Expression]) -> set[str]:
    return {each.name for each in feeding(grammar, sinks) if isinstance(each, ex.Size)}


def _named_columns(grammar: Grammar) -> tuple[list[Feature], tuple[Feature, ...]]:
    """The features and the covariates that it asks for."""
    columns: dict[Feature, None] = {}
    covariates: dict[Feature, None] = {}
    unnamed: list[Feature] = []

    def note(found: dict[Feature, None], name: str, lag: int | None, span: Span) -> int:
        found[Feature(name, lag)] = None
        return 0

    def note_block(block: ex.DataBlock, values: Sequence[Any]) -> Shape:
        if block.name in LAG_FILTERS:
            column, *arguments = data_arguments(block, values)
            lags = range(1, lags_needed(block.name, *arguments) + 1)
            names = [column] if isinstance(column, str) else [f"<{at}>" for at in {0, column}]
            columns.update({Feature(name, lag): None for name in names for lag in lags})
        elif block.name == "covariates":
            unnamed[:] = [Feature(f"<{at}>") for at in range(COVARIATES)]
        return ()

    # A grammar that reads `covariate_count` provides for data that has none.
    sizes = {"covariate_count": 0} if "covariate_count" in grammar.sizes_used() else {}
    asks = any(type(each) is ex.DataBlock and (each.items or not sizes) for each in grammar.kinds)
    literals = (each for each in grammar.expressions() if isinstance(each, ex.Literal))
    if asks or any(isinstance(each.value, str) for each in literals):
        known = Known(sizes, None, partial(note, columns), partial(note, covariates), note_block)
        check_numbers(nestings_without_data(Uses(grammar), ()), known)
    return list(columns), (*covariates, *unnamed[len(covariates) :])


def _needs_length(expression: ex.Expression) -> bool:
    if type(expression) is not ex.Apply:
        return False
    arguments = [1] * len(expression.operator.parameters)
    try:
        expression.operator.shape(TABLE, *arguments)
    except ShapeError:
        return True
    return False
