"""Hands each candidate to the trainer for its kind of graph, on data scaled as it asks."""

from collections.abc import Mapping
from functools import cache
from math import inf
from typing import TYPE_CHECKING, Any, cast

from ntc.diagnostics import InputError, listed
from ntc.ir import Weights
from ntc.ops.settings import scale_of, setting
from ntc.prepare.prepared import Prepared
from ntc.space import Candidate
from ntc.tasks.losses import LOSSES
from ntc.train.trainer import Fit, Terms, Trainer

if TYPE_CHECKING:
    import numpy as np

    from ntc.train.networks import NetworkTrainer
    from ntc.train.trees import TreeTrainer
    from ntc.train.trees.powers.trainer import LawTrainer, Verdict


class Evaluator:
    """Scores of regressions are shares of the targets' variance, so any two scalings compare."""

    def __init__(
        self, prepared: Mapping[str, Prepared], terms: Terms, inherits: bool = True
    ) -> None:
        self.prepared = prepared
        """By the value of the setting `scale`."""
        self.terms = terms
        self.inherits = inherits
        """Whether networks do. A committee's members have seen cases that a child holds out."""
        self._trainers: dict[tuple[str, bool, bool], tuple[Trainer, float]] = {}
        self._law_trainer = cache(self._new_law_trainer)

    def __call__(self, candidate: Candidate, seed: int, give_up_above: float = inf) -> Fit:
        trainer, variance = self.trainer(candidate)
        _, graph, settings, inherited, _ = candidate
        inherited = inherited if self.inherits or graph.is_tree else [None] * len(inherited)
        try:
            fit = trainer.train(graph, settings, inherited, seed, give_up_above * variance)
        except RuntimeError as failure:
            if not graph.user_operators:
                raise
            raise InputError(
                f"torch cannot train this network ({failure}): check that the torch text of "
                f"{listed(graph.user_operators)} gives the shape that its `shape` says"
            ) from failure
        return Fit(fit.score / variance, fit.weights)

    def finish(self, candidate: Candidate, weights: Weights, seed: int) -> Weights:
        return self.trainer(candidate)[0].finish(candidate.graph, candidate.settings, weights, seed)

    def exact_score(self, tree: Candidate) -> float:
        """What an exact fit scores, before the price of its terms."""
        trainer, variance = self.trainer(tree)
        return cast("TreeTrainer", trainer).exact_score(tree.settings) / variance

    def is_law(self, candidate: Candidate) -> bool:
        """`fit = law` is for one number under normal errors, and is `gradient` elsewhere."""
        settings = candidate.settings
        if settings.get("fit") != "law" or not candidate.graph.is_tree:
            return False
        preparation = self.prepared[scale_of(settings, is_tree=True)].preparation
        if preparation.outputs > 1 or preparation.labels or preparation.forecast:
            return False
        loss, is_centred = setting(settings, "loss"), any(preparation.target_scaling.offset)
        return loss == "squared" or (loss in ("relative", "auto") and not is_centred)

    def verdict(self, law: Candidate, weights: Weights) -> "Verdict":
        return cast("LawTrainer", self.trainer(law)[0]).verdict(law.graph, law.settings, weights)

    def held_out(self, network: Candidate, weights: Weights) -> "tuple[np.ndarray, np.ndarray]":
        """The cases that these weights were not fitted on, and their probabilities."""
        return self.network_trainer(network).held_out_probabilities(network.graph, weights)

    def network_trainer(self, network: Candidate) -> "NetworkTrainer":
        return cast("NetworkTrainer", self.trainer(network)[0])

    def held_out_losses(self, network: Candidate, weights: Weights) -> "np.ndarray":
        """Each case's, on the scale of the scores, or NaN for one that was not held out."""
        losses = self.network_trainer(network).held_out_losses(network.graph, weights)
        return losses / self.trainer(network)[1]

    def end_at(self, ends_at: float) -> None:
        """Networks shorten their training so as to be done by then."""
        self.terms = self.terms._replace(ends_at=ends_at)
        for (_, is_tree, *_), (trainer, _) in self._trainers.items():
            if not is_tree:
                cast("NetworkTrainer", trainer).ends_at = ends_at

    def trainer(self, candidate: Candidate) -> tuple[Trainer, float]:
        is_tree = candidate.graph.is_tree
        scale = scale_of(candidate.settings, is_tree)
        if self.is_law(candidate):
            return self._law_trainer(scale)
        is_raw = is_tree and scale == "none"
        key = scale, is_tree, is_raw and bool(LOSSES[setting(candidate.settings, "loss")].deviation)
        if key not in self._trainers:
            prepared = self.prepared[scale]
            self._trainers[key] = self._new_trainer(prepared, *key), prepared.variance
        return self._trainers[key]

    def _new_law_trainer(self, scale: str) -> tuple[Trainer, float]:
        from ntc.train.trees.powers.trainer import LawTrainer

        return LawTrainer(self.prepared[scale]), self.prepared[scale].variance

    def _new_trainer(
        self, prepared: Prepared, scale: str, is_tree: bool, keeps_small_values: bool
    ) -> Trainer:
        if is_tree and self.terms.grows:
            from ntc.train.trees.growth.trainer import ForestTrainer

            return ForestTrainer(prepared)
        if is_tree:
            from ntc.train.trees import RawTreeTrainer, TreeTrainer

            is_raw = scale == "none"
            return RawTreeTrainer(prepared, keeps_small_values) if is_raw else TreeTrainer(prepared)
        from ntc.train.networks import NetworkTrainer

        device, metric, timeout, seed, ends_at, _ = self.terms
        return NetworkTrainer(prepared, device, metric, timeout, seed, ends_at)

    def forget_trainers(self) -> None:
        self._trainers.clear()
        self._law_trainer.cache_clear()

    def __reduce__(self) -> tuple[Any, ...]:
        return Evaluator, (dict(self.prepared), self.terms, self.inherits)
