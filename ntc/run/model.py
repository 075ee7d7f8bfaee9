"""A trained model: an architecture, its weights, and the preparation of its data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ntc import emit
from ntc.diagnostics import InputError
from ntc.emit.backend import ModelSpec
from ntc.grammar import parse_grammar
from ntc.ir import Graph, Weights
from ntc.ir.footprint import Footprint, footprint
from ntc.ops import INDEX
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation
from ntc.space import Candidate, Space
from ntc.tasks.effects import Effect, effects
from ntc.tasks.lookup import task_of
from ntc.tasks.task import Task

if TYPE_CHECKING:
    import numpy as np
    import sympy
    import torch

    from ntc.emit.algebra.terms import TermRow
    from ntc.emit.formula.spelling import Formula


@dataclass(frozen=True, eq=False)
class Model:
    architecture: str
    weights: Weights = field(repr=False)
    preparation: Preparation = field(repr=False)
    score: float | None = None
    """What the search ranked it by: an estimate of its loss on unseen cases."""
    refitted: "Model | None" = field(default=None, repr=False)
    """For a forecast: the same architecture, fitted on the test rows too. It has no test score."""
    sizes: tuple[int, ...] | None = field(default=None, repr=False)
    """Its parameters, flops and footprint, where known without reading the architecture again."""
    terms: "list[TermRow] | None" = field(default=None, repr=False)
    """Of its readable formula, as that was rounded and checked on the fitted cases."""
    effects: list[Effect] | None = field(default=None, repr=False)
    """Of a run's best model of a table or a series: what the inputs that it reads do."""

    def changed(self, **fields: Any) -> "Model":
        """A copy that need not read its architecture again."""
        copy = replace(self, **fields)
        vars(copy).update({"graph": self.graph} if "graph" in vars(self) else {})
        return copy

    def with_effects(self, cases: Cases) -> "Model":
        if self.preparation.signal:
            return self
        copy = self.changed(effects=effects(self.standalone, self.graph, self.preparation, cases))
        vars(copy).update(vars(self) | vars(copy))  # its source stays as it is
        return copy

    @property
    def importances(self) -> dict[str, float]:
        """Each column's share of the effects, the largest first. Empty if those are unknown."""
        if self.effects is None:
            return {}
        joined = self.preparation.in_effect  # They have one share, under all their names.
        shares = {own.name: 0.0 for own in self.preparation.inputs if own.name not in joined}
        for effect in self.effects:
            shares[effect.column] = shares.get(effect.column, 0.0) + effect.importance
        return dict(sorted(shares.items(), key=lambda each: -each[1]))

    @cached_property
    def graph(self) -> Graph:
        return read_candidate(self).graph

    @cached_property
    def needs(self) -> Preparation:
        """The preparation, with the inputs that the graph never reads marked as such."""
        preparation = self.preparation
        users = [row for row in self.graph.rows if 0 in row[1]]
        if preparation.signal or any(row[0] is not INDEX for row in users):
            return preparation
        read = {preparation.signature.features[row[2][0]].name for row in users}
        # A forecast needs its targets and its known columns to tell where it starts and ends.
        unread = [
            column.name
            for column in preparation.inputs
            if read.isdisjoint(column.feature_names())
            and (not preparation.forecast or column.name in preparation.drivers)
            and column.name not in preparation.in_effect
        ]
        return replace(preparation, unread=tuple(unread))

    @property
    def task(self) -> Task:
        return task_of(self.preparation)

    @property
    def is_scaled(self) -> bool:
        """Whether its weights act on other values than the data's own."""
        both = self.preparation.input_scaling, self.preparation.target_scaling
        changes = any(any(each.offset) or set(each.scale) - {1} for each in both)
        return changes or self.preparation.per_case

    @property
    def n_params(self) -> int:
        return self.sizes[0] if self.sizes else self.graph.params

    @property
    def flops(self) -> int:
        return self.sizes[1] if self.sizes else self.graph.flops

    @cached_property
    def footprint(self) -> Footprint | None:
        """The bytes of RAM and flash that its data takes in C, if its operators all have C."""
        if self.sizes and self.sizes[2:]:
            return Footprint(*self.sizes[2:])
        return footprint(self.graph, self.preparation.signature)

    @cached_property
    def standalone(self) -> ModuleType:
        """The module that `model.py` holds, emitted afresh: no stored file is ever run."""
        return emit.load_source(self.unchecked_source)

    @cached_property
    def unchecked_source(self) -> str:
        """As `source()`, without the check against this model."""
        target = emit.default_target(self.graph)
        return emit.emit(self.graph, target, weights=self.weights, preparation=self.needs)

    def predict(self, x: Any, covariates: Any = None) -> "np.ndarray":
        """From raw values, a case per row, to the user's units or labels."""
        return _called(self.standalone.predict, x, *self._beside(covariates))

    def predict_proba(self, x: Any, covariates: Any = None) -> "np.ndarray":
        if not self.preparation.classifies:
            raise InputError("this model predicts numbers, so it has no probabilities")
        return _called(self.standalone.predict_proba, x, *self._beside(covariates))

    def predict_interval(self, x: Any) -> "tuple[np.ndarray, np.ndarray]":
        """The lower and the upper ends of 90% intervals, each shaped like `predict`'s result."""
        self.refuse_without_band()
        lower, upper = _called(self.standalone.predict_interval, x)
        return lower, upper

    def refuse_without_band(self) -> None:
        if self.preparation.forecast:
            raise InputError("a forecast's intervals come with `ntc predict` or `predict_data`")
        if self.preparation.classifies or self.preparation.signal:
            raise InputError("only regressions on tables, and forecasts, have prediction intervals")
        if not self.preparation.band:
            raise InputError(
                "this model has no prediction intervals. Only a run's best model gets them, from "
                "at least 9 held-out rows, and none of a run in format 1 has them"
            )

    def _beside(self, covariates: Any) -> list[Any]:
        if covariates is not None and not self.preparation.covariates:
            raise InputError("this model was trained without covariates, so it takes none")
        return [] if covariates is None else [covariates]

    @cached_property
    def formula(self) -> "Formula":
        """Of a tree: short and rounded, for a reader. `source("formula")` is the exact one."""
        from ntc.emit.algebra.terms import from_rows
        from ntc.emit.formula.spelling import Formula

        if not (terms := self.terms):
            return Formula.of(ModelSpec(self.graph, self.weights, self.preparation))
        named = self.graph.named_weights if any(row[0] == "constant" for row in terms) else {}
        features = self.preparation.signature.features
        return Formula(from_rows(terms), self.preparation, features, named)

    def sympy(self) -> "sympy.Expr | dict[Any, sympy.Expr]":
        """That formula, in the data's names and units. Several outputs give a dict by name."""
        return self.formula.sympy()

    def export(self, target: str | None = None) -> Any:
        """As numpy, torch, onnx, formula, latex or c, checked against this model."""
        target = target or emit.default_target(self.graph)
        if target == "latex":
            return self.formula.latex()
        return emit.export(self.graph, self.weights, self.needs, target)

    def export_c(self, name: str = "model", int8: bool = False) -> emit.CFiles:
        """A C file and its header, checked against this model where there is a compiler."""
        return emit.export_c(self.graph, self.weights, self.needs, name, int8)

    def in_8_bits(self) -> "Model":
        """The model that `export_c(int8=True)` writes."""
        from ntc.emit.c.networks.parameters import rounded

        weights = rounded(self.graph, self.weights)
        return replace(self, weights=weights, score=None, refitted=None, terms=None)

    def source(self, target: str | None = None) -> str:
        """As `export`, for the targets that are text."""
        if not isinstance(text := self.export(target), str):
            raise InputError(f"`{target}` is not text: use `export`")
        return text

    def module(self) -> "torch.nn.Module":
        """The live network, which takes prepared values."""
        return emit.build_module(self.graph, self.weights).eval()

    def draw(self) -> str:
        return emit.draw(self.graph, self.preparation.signature, self.weights)

    _repr_svg_ = draw

    def __reduce__(self) -> tuple[Any, ...]:
        own = self.architecture, self.weights, self.preparation, self.score, self.refitted
        return Model, (*own, None, self.terms, self.effects)


def read_candidate(model: Model, pins: Mapping[str, object] | None = None) -> Candidate:
    """The graph and the settings of its architecture, without weights."""
    grammar = parse_grammar(model.architecture, pins, name="architecture.ntc")
    return Space(grammar, model.preparation.signature).derive(Random(0))


def _called(predict: Callable[..., "np.ndarray"], *arguments: Any) -> "np.ndarray":
    """The emitted source knows nothing of ntc, and so raises plain errors."""
    try:
        return predict(*arguments)
    except ValueError as failure:
        raise InputError(str(failure)) from None
