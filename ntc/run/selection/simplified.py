"""Models in their simplified form, ranked by the length of their description."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from ntc.data.dataset import Dataset
from ntc.emit.algebra.architectures import write_architecture
from ntc.emit.algebra.reading import telling_cases
from ntc.emit.algebra.terms import evaluate, in_order
from ntc.emit.evaluation import evaluate_tree
from ntc.grammar import format_grammar, parse_grammar
from ntc.ir import Graph
from ntc.run.model import Model
from ntc.run.selection.horizons import horizon_scores
from ntc.run.selection.laws import as_law, unscaled
from ntc.space import Candidate, Space
from ntc.train.trees.laws.law import Law
from ntc.train.trees.simplifying.simplifier import Described, Simplifier

MOST_WEIGHTS, MOST_TERMS = 200, 2000
"""A larger tree is no formula, and stays as it is."""
MOST_CASES = 1 << 15
"""Steps are judged on so many. Only the last fit takes all."""
FORECAST_SLACK = 1.05

_STEPS_ON_ALL = 3
_SETTLED = ("scale", "guards", "score")  # settings that the simplified tree does without


class _Ranked(NamedTuple):
    total: float
    model: Model


def simplified_front(
    models: Sequence[Model], candidates: Sequence[Candidate], space: Space, dataset: Dataset
) -> list[Model]:
    """The shortest description first, and then ever smaller models.

    It is empty where the first cannot be simplified.
    """
    first, raw = models[0], unscaled(models[0].preparation)
    if first.n_params > MOST_WEIGHTS or not (
        law := as_law(candidates[0], raw, dataset, any_size=True)
    ):
        return []
    scaled = evaluate_tree(law.graph, first.weights, first.preparation.input_scaling.apply(law.x))
    settled = law.settled(first.preparation.target_scaling.undo(scaled))
    found = _ranked(models, candidates, space, settled)
    if found and law.loss.may_be_squared:  # a longer tree may have suited the other loss
        best = found[0].model
        scaled = evaluate_tree(best.graph, best.weights, law.x)
        if not best.is_scaled and (other := law.settled(scaled)) is not settled:
            again = _ranked(models, candidates, space, other)
            found = again if again and again[0].total < found[0].total else found
    front: list[Model] = []
    for _, model in found:
        if all((model.n_params, model.flops) < (each.n_params, each.flops) for each in front):
            front.append(model)
    return front


def _ranked(
    models: Sequence[Model], candidates: Sequence[Candidate], space: Space, law: Law
) -> list[_Ranked]:
    whole = simplifier = Simplifier(law)
    if len(law.x) > MOST_CASES:
        simplifier = Simplifier(whole.law.take(telling_cases(law.x, MOST_CASES)))
    found: list[_Ranked] = []
    best, *others = zip(models, candidates, strict=True)
    for model, (_, graph, *_) in (best, *reversed(others)):  # small ones first, as work is bounded
        bar = min((each.total for each in found), default=inf)
        if ranked := graph.is_tree and _simplified(model, graph, simplifier, whole, space, bar):
            found.append(ranked)
        elif not found:
            return []
    return sorted(found, key=lambda each: each.total)


def simplified_forecast(
    models: Sequence[Model], candidates: Sequence[Candidate], space: Space, dataset: Dataset
) -> list[Model]:
    """A series' errors are not independent, so its ranking stands, and only the best is simplified.

    It is empty unless that forecasts about as well as before.
    """
    if not (found := simplified_front(models[:1], candidates[:1], space, dataset)):
        return []
    both = [models[0].standalone, found[0].standalone]
    before, after = horizon_scores(both, dataset.fitted, dataset.preparation.horizon)
    if not after <= before * FORECAST_SLACK:
        return []
    smaller = [each for each in models[1:] if each.n_params < found[0].n_params]
    return [found[0].changed(score=models[0].score), *smaller]


def _simplified(
    model: Model, graph: Graph, simplifier: Simplifier, whole: Simplifier, space: Space, bar: float
) -> _Ranked | None:
    """`whole` has all the cases, where `simplifier` has only a sample."""
    scalings = model.preparation.input_scaling, model.preparation.target_scaling
    begun = simplifier.read(graph, model.weights, *scalings)
    if begun and bar == inf:
        simplifier.weigh_evidence(begun)
        begun = simplifier.described(begun.terms, 0)
    if not begun or len(in_order(begun.terms)) > MOST_TERMS:
        return None
    few, found = simplifier.sampled, None
    if few is not simplifier and simplifier.misfit(begun.fit.variance) > bar:  # it will not win
        rough = few.described(begun.terms)
        found = rough and simplifier.described(few.simplified(rough).terms)
    found = found or simplifier.simplified(begun)
    if bar == inf and found.fit.variance > 2 * simplifier.least:
        # A search that rounds as it goes has seen fewer rows, and may have been wrong.
        freed = simplifier.read(graph, model.weights, *scalings, holds_simple=False)
        if freed and len(freed.tape.weights) > len(begun.tape.weights):
            found = min(found, simplifier.simplified(freed), key=lambda each: each.total)
    if whole is not simplifier and found.total < bar:
        whole.constants = simplifier.constants
        if last := whole.described(found.terms, _STEPS_ON_ALL):
            found = found._replace(terms=last.terms, tape=last.tape)
    if not (written := _as_model(found, model, simplifier)):
        return None
    if not space.is_small_enough(written.graph):  # the search's own tree keeps the bounds
        return _Ranked(begun.total, replace(model, score=simplifier.score(begun)))
    return _Ranked(found.total, written)


@np.errstate(all="ignore")
def _as_model(found: Described, model: Model, simplifier: Simplifier) -> Model | None:
    """None where the language cannot say it, as with a guard in an operator of the user's."""
    text, values = write_architecture(simplifier.factoring(found.terms), simplifier.constants)
    settings = parse_grammar(model.architecture).settings
    grammar = parse_grammar(text)
    kept = {name: each for name, each in settings.items() if name not in _SETTLED}
    architecture = format_grammar(replace(grammar, settings=kept))
    named = {
        simplifier.constants[each.key].name: each.value
        for each in found.tape.weights
        if each.kind == "constant"
    }
    bare = Model(architecture, (), unscaled(model.preparation), simplifier.score(found))
    graph, plain, x = bare.graph, iter(values), simplifier.algebra.x
    weights = [
        named[graph.constants[node].name] if node in graph.constants else next(plain)
        for node in graph.owners
    ]
    expected = evaluate(found.terms, x)
    allowed = 1e-9 * abs(expected).max() + 1e-3 * found.fit.noise**0.5 * expected.std()
    is_same = np.allclose(evaluate_tree(graph, weights, x), expected, 0, allowed)
    return bare.changed(weights=weights) if is_same else None
