"""The mean of several trees, written in the language as one architecture."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from ntc.grammar import Grammar, format_grammar, parse_grammar
from ntc.grammar import expressions as ex
from ntc.grammar.definitions import START, Definition
from ntc.ir import Weight
from ntc.ir.builder import live_nodes
from ntc.ops import CONCAT, SUM
from ntc.run.model import Model


def committee(members: Sequence[Model]) -> Model:
    """The members are trees that share one preparation. For classes, logits are averaged."""
    grammars = [parse_grammar(member.architecture) for member in members]
    span = grammars[0].start.span
    rules: dict[str, Definition] = {}
    calls: list[list[ex.Expression]] = [[] for _ in range(members[0].preparation.outputs)]
    for number, grammar in enumerate(grammars, 1):
        names = {name: f"tree_{number}_{name}" for name in grammar.rules}
        for at, output in enumerate(_outputs(grammar.start.body, grammar)):
            name = f"tree_{number}" if len(calls) == 1 else f"output_{at}_tree_{number}"
            calls[at].append(ex.Call(span, (), name, ()))
            _add_rule(rules, name, output, grammar, names)
    share = ex.Arithmetic(span, (ex.Literal(span, 1), ex.Literal(span, len(members))), ("/",))
    means = tuple(
        ex.Arithmetic(span, (share, ex.Merge(span, tuple(each), SUM)), ("*",)) for each in calls
    )
    start = Definition(START, span, ex.Merge(span, means, CONCAT))
    refitted = [member.refitted for member in members if member.refitted]
    return Model(
        format_grammar(Grammar({START: start} | rules, {}, grammars[0].settings)),
        [w for at in range(len(calls)) for member in members for w in _weights_of(member, at)],
        members[0].preparation,
        fmean(member.score or 0.0 for member in members),
        committee(refitted) if len(refitted) == len(members) else None,
    )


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


def _add_rule(
    rules: dict[str, Definition],
    name: str,
    body: ex.Expression,
    grammar: Grammar,
    names: Mapping[str, str],
) -> None:
    """With the rules that it uses, under their new names."""
    rules[name] = Definition(name, body.span, ex.renamed(body, names))
    for each in ex.walk(body):
        if isinstance(each, ex.Call) and names[each.name] not in rules:
            _add_rule(rules, names[each.name], grammar.rules[each.name].body, grammar, names)


def _weights_of(model: Model, output: int) -> list[Weight]:
    """Those that one output depends on."""
    graph = model.graph
    live = live_nodes(graph.rows, graph.operands[-1][output])
    return [w for owner, w in zip(graph.owners, model.weights, strict=True) if live[owner]]
