"""The mean of several trees, written in the language as one architecture."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import cast

from ntc.grammar import Grammar, format_grammar, parse_grammar
from ntc.grammar import expressions as ex
from ntc.grammar.definitions import START, Definition
from ntc.ir import Graph, Weight
from ntc.ops import CONCAT, SUM
from ntc.run.model import Model


def committee(members: Sequence[Model]) -> Model:
    """The members are trees that share one preparation. For classes, logits are averaged."""
    grammars = [parse_grammar(member.architecture) for member in members]
    span = grammars[0].start.span
    rules: dict[str, Definition] = {}
    lets: dict[str, Definition] = {}
    calls: list[list[ex.Expression]] = [[] for _ in range(members[0].preparation.outputs)]
    for number, (member, grammar) in enumerate(zip(members, grammars, strict=True), 1):
        names = {name: f"tree_{number}_{name}" for name in (*grammar.rules, *grammar.lets)}
        for name, let in grammar.lets.items():
            lets[names[name]] = replace(let, name=names[name], body=ex.renamed(let.body, names))
            _add_called(rules, let.body, grammar, names)
        body = grammar.start.body
        outputs = _picked(body, member.graph) if member.graph.annotations else None
        for at, output in enumerate(outputs or _outputs(body, grammar)):
            name = f"tree_{number}" if len(calls) == 1 else f"output_{at}_tree_{number}"
            calls[at].append(ex.Call(span, (), name, ()))
            rules[name] = Definition(name, span, ex.renamed(output, names))
            _add_called(rules, output, grammar, names)
    share = ex.Arithmetic(span, (ex.Literal(span, 1), ex.Literal(span, len(members))), ("/",))
    means = tuple(
        ex.Arithmetic(span, (share, ex.Merge(span, tuple(each), SUM)), ("*",)) for each in calls
    )
    start = Definition(START, span, ex.Merge(span, means, CONCAT))
    refitted = [member.refitted for member in members if member.refitted]
    untrained = Model(
        format_grammar(Grammar({START: start} | rules, lets, grammars[0].settings)),
        (),
        members[0].preparation,
        fmean(member.score or 0.0 for member in members),
        committee(refitted) if len(refitted) == len(members) else None,
    )
    return replace(untrained, weights=_weights_for(untrained.graph, members))


def _picked(body: ex.Expression, graph: Graph) -> list[ex.Expression]:
    """As `_outputs`, where a name may stand for the whole vector."""
    if isinstance(body, ex.Merge) and body.operator is CONCAT and len(body.items) > 1:
        return list(body.items)
    if not graph.shapes[graph.scopes[-1].output]:
        return [body]
    picks = (
        ex.Pick(body.span, ex.Literal(body.span, at), None) for at in range(graph.shapes[-1][0])
    )
    return [ex.Series(body.span, (body, pick)) for pick in picks]


def _outputs(body: ex.Expression, grammar: Grammar) -> list[ex.Expression]:
    """A scalar expression for each output. A stage that they share is repeated in each."""
    match body:
        case ex.Merge() if body.operator is CONCAT or len(body.items) == 1:
            return [output for item in body.items for output in _outputs(item, grammar)]
        case ex.Call():
            return _outputs(grammar.rules[body.name].body, grammar)
        case ex.Series() if body.items and not isinstance(body.items[-1], ex.Literal):
            *shared, last = body.items
            return [ex.Series(body.span, (*shared, each)) for each in _outputs(last, grammar)]
    return [body]


def _add_called(
    rules: dict[str, Definition], body: ex.Expression, grammar: Grammar, names: Mapping[str, str]
) -> None:
    """The rules that `body` leads to, under their new names."""
    for each in ex.walk(body):
        if isinstance(each, ex.Call) and (name := names[each.name]) not in rules:
            inner = grammar.rules[each.name].body
            rules[name] = Definition(name, inner.span, ex.renamed(inner, names))
            _add_called(rules, inner, grammar, names)


def _weights_for(graph: Graph, members: Sequence[Model]) -> list[Weight]:
    """Found by going down each member's own graph and its copy in the committee's in step."""
    sums = [graph.operands[mean][1] for mean in graph.operands[-1]]
    found: dict[int, Weight | None] = {}
    for place, member in enumerate(members):
        own = member.graph.by_owner(member.weights)
        copies = [graph.operands[each][place] for each in sums]
        pending = list(zip(copies, member.graph.operands[-1], strict=True))
        while pending:
            copy, node = pending.pop()
            if copy not in found:
                found[copy] = own.get(node)
                pending += zip(graph.operands[copy], member.graph.operands[node], strict=True)
    return [cast(Weight, found[owner]) for owner in graph.owners]
