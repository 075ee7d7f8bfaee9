"""Lowers the blocks that read the data itself. Those of forecasts become plain sums of features."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import count
from typing import Any

from ntc.diagnostics import Diagnostic, Span, error, suggest
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Uses
from ntc.grammar.constraints import RejectionError, data_arguments, reject
from ntc.grammar.syntax.printer import abridged
from ntc.ir import Feature, Graph, GraphBuilder, Signature
from ntc.ops import COVARIATES, INDEX, PRODUCT, SUM, Shape
from ntc.ops.data_blocks import PHASES, STEPS_AHEAD, SUMMARIES, summary_name
from ntc.ops.lag_filters import Terms, filter_terms, lags_needed
from ntc.space.derive.walk import Env, Genes, Run, Walk


def data_block(block: ex.DataBlock, arguments: Sequence[Run], signature: Signature) -> Run:
    terms_of = cache(partial(feature_terms, signature, block))

    def covariates(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        walk.rows.append((COVARIATES, (), (), data_shape(signature, block, ())))
        return len(walk.rows) - 1

    def run(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> int:
        first = len(walk.rows)
        terms = terms_of(tuple([each(walk, x, env, old, new) for each in arguments]))
        result = add_terms(walk, terms)
        walk.terms_left -= len(walk.rows) - first
        # As the use of a rule, so that source and pictures call the sum by the block's name.
        walk.scopes.append((block.name, first, len(walk.rows), 0, result))
        return result

    return covariates if block.name == COVARIATES.name else run


def add_terms(builder: GraphBuilder, terms: Terms) -> int:
    def total(nodes: list[int]) -> int:
        return builder.merge(SUM, tuple(nodes)) if nodes[1:] else nodes[0]

    def term(factor: float, positions: tuple[int, ...]) -> int:
        node = total([builder.apply(INDEX, 0, (at,)) for at in positions])
        return node if factor == 1 else builder.merge(PRODUCT, (builder.constant(factor), node))

    return total([term(*each) for each in terms]) if terms else builder.constant(0.0)


def nodes_of(
    signature: Signature, block: ex.DataBlock, values: Sequence[Any], graph: Graph, node: int
) -> list[int]:
    """If a node of a graph is what the block builds from these arguments, all that make it up."""
    if block.name == COVARIATES.name:
        return [node] if graph.operators[node] is COVARIATES else []
    try:
        built = GraphBuilder(signature.input)
        pairs = [(add_terms(built, feature_terms(signature, block, values)), node)]
    except RejectionError:
        return []
    for own, found in pairs:
        (operator, operands, arguments, _), row = built.rows[own], graph.rows[found]
        if (operator, len(operands), arguments) != (row[0], len(row[1]), row[2]):
            return []
        pairs += zip(operands, row[1], strict=True)
    return [found for _, found in pairs]


def data_shape(signature: Signature, block: ex.DataBlock, values: Sequence[Any]) -> Shape:
    """Rejects a block that this data cannot give."""
    if block.name != COVARIATES.name:
        feature_terms(signature, block, values)
        return ()
    if not signature.covariates:
        help = (
            "name columns of the signals' --labels in --inputs; without data, add them to the "
            "shape, as in `--input 3x256+age,weight`"
        )
        raise reject("covariates", "this data has no covariates", block.span, help)
    return (len(signature.covariates),)


def find_covariate(covariates: Sequence[Feature], name: str, lag: Any, span: Span) -> int:
    names = [each.name for each in covariates]
    if lag is not None:
        raise reject("argument", "a covariate has no lags", span)
    if name not in names:
        words = [each for each in names if each.startswith(f"{name}=")]
        help = f"it is text: pick one of {abridged(words, 12)}" if words else suggest(name, names)
        help = help or f"the covariates are {abridged(names, 12)}"
        raise reject("name", f"there is no covariate `{name}`", span, help)
    return names.index(name)


def feature_terms(signature: Signature, block: ex.DataBlock, values: Sequence[Any]) -> Terms:
    """Each factor, with the positions of the features that it multiplies."""
    places = {feature: at for at, feature in enumerate(signature.features)}
    if block.name in SUMMARIES:
        name = summary_name(block.name, data_arguments(block, values))
        if (at := places.get(Feature(name, 0))) is None:
            help = "write `train forecast = direct`, and its arguments as plain numbers or choices"
            raise reject("forecast", f"`{name}` needs a direct forecast", block.span, help)
        return ((1.0, (at,)),)
    subject, *arguments = data_arguments(block, values)
    if block.name == "phase":
        if (at := places.get(Feature(PHASES[subject], 0))) is None:
            if Feature(STEPS_AHEAD, 0) in places:  # One grammar serves all time steps.
                return ()
            help = "it is for forecasts (--lags) of data that has dates; --date names their column"
            raise reject(
                "dates", "`phase` needs the date of the step to forecast", block.span, help
            )
        return ((1.0, (at,)),)
    name = _lagged_column(signature.features, block, subject)
    lags = next(lag for lag in count() if Feature(name, lag + 1) not in places)
    if lags < (needed := lags_needed(block.name, *arguments)):
        message = f"this `{block.name}` needs lags 1 to {needed} of `{name}`"
        help = f"lag {lags + 1} is missing: give `--lags {needed}`, or more"
        raise reject("lag", message, block.span, help)
    return tuple(
        (factor, tuple(places[Feature(name, lag)] for lag in own))
        for factor, own in filter_terms(block.name, lags, *arguments)
    )


def _lagged_column(features: Sequence[Feature], block: ex.DataBlock, column: str | int) -> str:
    names = list(dict.fromkeys(each.name for each in features if (each.lag or 0) > 0))
    if not names:
        help = "forecast with --lags; without data, name them, as in `--names 'y[t-1..t-24]'`"
        raise reject("name", f"`{block.name}` needs lags, and the input has none", block.span, help)
    if column in names or (isinstance(column, int) and column < len(names)):
        return names[column] if isinstance(column, int) else column
    help = suggest(str(column), names) or f"those with lags are {abridged(names, 12)}"
    raise reject("name", f"the input has no lags of a column `{column}`", block.items[0].span, help)


def unread_covariates(uses: Uses, signature: Signature) -> list[Diagnostic]:
    """An error, where the data has covariates that no derivation could read."""
    if not signature.covariates:
        return []
    used = (each for name in uses.reachable() for each in ex.walk(uses.definitions[name].body))
    if any(isinstance(each, ex.DataBlock) and each.name == COVARIATES.name for each in used):
        return []
    names = abridged([each.name for each in signature.covariates], 6)
    message = f"the data has covariates ({names}), but this grammar never reads them"
    help = "join them in, as in `concat(global_max, covariates)`, or leave out --inputs"
    return [error("covariates", message, uses.grammar.start.span, help)]
