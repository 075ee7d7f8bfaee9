"""Gives a run's trees their readable formulas, while the data is at hand."""

from collections.abc import Sequence
from contextlib import suppress

from ntc.data.dataset import Dataset
from ntc.emit.algebra.terms import to_rows
from ntc.emit.backend import ExportError, ModelSpec
from ntc.emit.formula.readable import readable_terms
from ntc.ir import Graph
from ntc.run.model import Model
from ntc.run.selection.laws import fitted_arrays, unscaled

MOST_NODES = 600
"""A larger tree's formula is for no reader, and is made only when it is asked for."""
MOST_WEIGHTS_IN_FRONT = 8
"""Likewise for the models after the best: a whole front would take longer than a short search."""
MOST_CASES = 1 << 16


def with_formulas(
    models: Sequence[Model], graphs: Sequence[Graph], dataset: Dataset, are_laws: bool = False
) -> list[Model]:
    wanted = [at for at, graph in enumerate(graphs) if graph.is_tree and graph.size <= MOST_NODES]
    if not are_laws:
        wanted = [at for at in wanted if not at or graphs[at].params <= MOST_WEIGHTS_IN_FRONT]
    if not wanted:
        return list(models)
    parts = [part.thinned(MOST_CASES) for part in dataset.fitted if len(part)]
    preparation, models = models[wanted[0]].preparation, list(models)
    x, y = fitted_arrays(unscaled(preparation), parts)
    for at in wanted:
        spec = ModelSpec(graphs[at], models[at].weights, models[at].preparation)
        with suppress(ExportError):
            terms = readable_terms(spec, x, None if preparation.classifies else y)
            models[at] = models[at].changed(terms=to_rows(terms))
    return models
