"""From the trials of a search to the models of a run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from random import Random
from time import perf_counter
from typing import cast

import numpy as np

from ntc.data.dataset import Dataset
from ntc.diagnostics import InputError
from ntc.ir import Graph, Weights
from ntc.ir.footprint import footprint
from ntc.ops.settings import scale_of, setting
from ntc.prepare.prepared import Prepared
from ntc.run.model import Model, read_candidate
from ntc.run.search_options import TrainingOptions
from ntc.run.selection.advice import note_far_inputs, note_idle_settings, why_none
from ntc.run.selection.calibration import network_band, tree_band
from ntc.run.selection.committee import committee
from ntc.run.selection.default import is_clearly_better
from ntc.run.selection.folds import Folds, mean_of_logits
from ntc.run.selection.formulas import with_formulas
from ntc.run.selection.horizons import horizon_scores, is_sound_refit
from ntc.run.selection.laws import as_law, fit_law, fitted_constants, may_be_law
from ntc.run.selection.losses import loss_of, with_valid_predictions
from ntc.run.selection.simplified import simplified_forecast, simplified_front
from ntc.run.store.record import FittedConstant
from ntc.search.loop import Search
from ntc.search.trials import Trial, front, ranked
from ntc.space import Candidate, Derivation, Space
from ntc.tasks.classification import Classification
from ntc.tasks.losses import LOSSES
from ntc.tasks.metrics import METRICS
from ntc.tasks.thresholds import class_weights_at_sensitivity, class_weights_for
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Fit

RESTARTS = 20
"""A tree that the user gave is trained this many more times, as one may end in a poor minimum."""
FINALISTS = 12
"""So many trees are trained to the end before they are compared over a horizon."""

HeldOut = tuple[np.ndarray, np.ndarray]
"""Cases that some weights were not fitted on, and their probabilities."""


@dataclass
class Selection:
    space: Space
    dataset: Dataset
    evaluator: Evaluator
    training: TrainingOptions
    linear: Candidate | None
    default: Candidate | None = None
    start: Candidate | None = None
    notes: list[str] = field(default_factory=list)
    _done: set[int] = field(default_factory=set)
    _candidates: dict[Derivation, Candidate] = field(default_factory=dict)
    _graphs: dict[str, Graph] = field(default_factory=dict)
    """By architecture, which takes longer to read again than its formula takes to write."""
    _searched: dict[str, Trial] = field(default_factory=dict)
    """By architecture, the networks before any final training."""
    _folds: dict[str, Folds] = field(default_factory=dict)

    def model(self, trial: Trial, searched: Trial | None = None) -> Model:
        """The trial as a model, untrained further. `searched` is it before any final training."""
        candidate = self._candidate(trial)
        prepared = self.evaluator.prepared[self._scale(trial)]
        architecture = self.space.architecture(trial.derivation)
        graph = self._graphs[architecture] = candidate.graph
        in_c = footprint(graph, prepared.preparation.signature)
        sizes = graph.params, graph.flops, *(in_c or ())
        preparation = with_valid_predictions(prepared.preparation, candidate.settings)
        model = Model(architecture, _weights(trial), preparation, trial.score, sizes=sizes)
        if graph.is_tree:
            return self._with_class_weights(
                model, prepared, lambda: self._out_of_fold([trial], [model])
            )
        self._searched[architecture] = searched or trial
        return self._with_class_weights(
            model, prepared, lambda: self.evaluator.held_out(candidate, _weights(searched or trial))
        )

    def front(self, search: Search) -> list[Model]:
        return [self.model(trial) for trial in reversed(search.best_trials())]

    def final_models(self, search: Search, size: int) -> list[Model]:
        """The best model, or the committee of the `size` best, and then ever smaller ones."""
        if not (trials := search.best_trials() or self._second_chance()):
            raise InputError(why_none(search.counts))
        if (start := self.start) and start.graph.is_tree and self.space.grammar.sites:
            trials = front([*trials, *(Trial.of(start, *fit) for fit in self._restarts(start))])
        trials = self._unless_default(trials, search)
        best, preparation = self._candidate(trials[-1]), self.dataset.preparation
        self.notes += note_idle_settings(best, preparation, self.training.metric)
        self.notes += note_far_inputs(best, preparation, self.space.grammar)
        if size > 1:
            trials += ranked([*search.strategy.members, *search.pending])[: 2 * size]
        trials = ranked(trials)
        if preparation.rolls and self.space.grammar.sites:
            trials = ranked(self._over_horizon(trials))
        smaller = front(trials)[:-1]
        if size == 1 and (simplified := self._simplified([trials[0], *reversed(smaller)])):
            return simplified
        scale = self._scale(trials[0])  # a committee has one scaling, which is that of the best
        alike = [trial for trial in trials if self._scale(trial) == scale]
        if size > 1:  # a grammar that seemed to have only trees may yet have given a network
            alike = [t for t in alike if self._candidate(t).graph.is_tree] or alike[:1]
        members = [self._final_model(trial) for trial in alike[:size]]
        models = [members[0], *map(self.model, reversed(smaller))]
        if size > 1:
            self.notes.append(
                f"The model is the mean of the {len(members)} best distinct trees, "
                "and --pick 1 is the best alone."
                if len(members) > 1
                else "The search kept one tree only, so there is no committee."
            )
        if len(members) == 1:
            return models
        prepared = self.evaluator.prepared[scale]
        mean = self._with_class_weights(
            committee(members), prepared, lambda: self._out_of_fold(alike[:size], members)
        )
        return [mean, *models]

    def with_formulas(self, models: list[Model]) -> list[Model]:
        graphs = [self._graphs.get(model.architecture) or model.graph for model in models]
        settings = (each.settings for each in self._candidates.values())
        are_laws = any(setting(each, "simplify") == "on" for each in settings)
        return with_formulas(models, graphs, self.dataset, are_laws)

    def finishing_seconds(self, best: Trial, training_seconds: float) -> float:
        """About how long `final_models` takes. A tree is quick enough to try."""
        candidate, preparation = self._candidate(best), self.dataset.preparation
        times = 1 + bool(preparation.forecast)  # a forecast is fitted again on all rows
        if not candidate.graph.is_tree:
            trainer = self.evaluator.network_trainer(candidate)
            effort = trainer.finishing_effort(candidate.graph, candidate.settings)
            return times * effort * training_seconds
        began = perf_counter()
        with suppress(MemoryError):
            self.evaluator.finish(candidate, _weights(best), self.training.seed)
        return (times + FINALISTS * preparation.rolls) * (perf_counter() - began)

    def with_band(self, model: Model, loss: str) -> Model:
        """With a prediction interval, if it is a regression on a table and has enough rows."""
        if model.preparation.classifies or not model.preparation.is_table:
            return model
        if model.graph.is_tree:
            band = tree_band(model, self.dataset, LOSSES[loss], bool(self.space.grammar.sites))
        else:
            network = self._candidate(trial := self._searched[model.architecture])
            trainer = self.evaluator.network_trainer(network)
            unseen = trainer.held_out_outputs(network.graph, _weights(trial))
            band = network_band(model, self.dataset, LOSSES[loss], *unseen)
        return model.changed(preparation=replace(model.preparation, band=band))

    def constants(self, model: Model) -> list[FittedConstant]:
        law = None
        if model.is_scaled:
            self._note("The constants act on scaled values, as `scale` is not `none`.")
        if model.graph.is_tree:
            law = as_law(read_candidate(model), model.preparation, self.dataset)
        return fitted_constants(model, law)

    def loss(self, model: Model) -> str:
        """What a regression was fitted on."""
        settings = read_candidate(model).settings
        scale = scale_of(settings, model.graph.is_tree)  # a simplified tree has left its scaling
        prepared = self.evaluator.prepared.get(scale) or self.dataset.prepare(scale)
        return loss_of(model, settings, prepared)

    def _simplified(self, trials: list[Trial]) -> list[Model]:
        """The front, where the grammar asks for that and the best is a tree that allows it."""
        candidates = [self._candidate(trial) for trial in trials]
        is_off = setting(candidates[0].settings, "simplify") == "off"
        if is_off or self.dataset.preparation.classifies:
            return []
        is_forecast = bool(self.dataset.preparation.forecast)
        if is_forecast or not self.space.grammar.sites:
            trials = [self._finished(trials[0]), *trials[1:]]
            self._done.discard(trials[0].key)  # if it stays as it is, it is finished anew
        simplify = simplified_forecast if is_forecast else simplified_front
        models = simplify([*map(self.model, trials)], candidates, self.space, self.dataset)
        if models and is_forecast:
            models[0] = self._with_refit(models[0], read_candidate(models[0]))
        return models

    def _unless_default(self, trials: list[Trial], search: Search) -> list[Trial]:
        """The front, up to the default if no better score is evidence of a better model.

        A default that a whole population has outranked is gone, which is evidence too.
        """
        best, metric = trials[-1], self.training.metric
        if not self.default or (metric and not METRICS[metric].loss):
            return trials
        known, key = ranked([*search.strategy.members, *search.pending, *trials]), self.default.key
        if (default := next((trial for trial in known if trial.key == key), best)).key == best.key:
            return trials
        losses, usual = (
            self.evaluator.held_out_losses(self._candidate(each), _weights(each))
            for each in (best, default)
        )
        if is_clearly_better(losses, usual, self.evaluator.prepared[self._scale(best)].groups):
            return trials
        self.notes.append(
            f"The model is the grammar's default. Another scored {best.score:.3g} against its "
            f"{default.score:.3g}, which luck could explain."
        )
        return front([default, *(trial for trial in trials if trial.score > default.score)])

    def _second_chance(self) -> list[Trial]:
        """A tree without choices may have diverged only from its first start, or in float32."""
        if self.space.grammar.sites or not (only := self.space.derive(Random(0))).graph.is_tree:
            return []
        trial = self._finished(
            Trial.of(only, inf, self.evaluator(only, self.training.seed).weights)
        )
        return [trial] if trial.score < inf else []

    def _with_class_weights(
        self, model: Model, prepared: Prepared, held_out: Callable[[], HeldOut]
    ) -> Model:
        if not isinstance(model.task, Classification):
            return model
        if sensitivity := self.training.sensitivity:
            class_weights, doubt = class_weights_at_sensitivity(sensitivity, prepared, *held_out())
            self._note(doubt)
        else:
            class_weights = class_weights_for(
                self.training.metric, prepared.class_shares, boosts_rare=not model.graph.is_tree
            )
        return replace(model, preparation=replace(model.preparation, class_weights=class_weights))

    def _out_of_fold(self, trees: list[Trial], models: list[Model]) -> HeldOut:
        """Of one tree, or of the committee of several."""
        if (scale := self._scale(trees[0])) not in self._folds:
            prepared = self.evaluator.prepared[scale]
            self._folds[scale] = Folds(self.dataset, prepared, scale, self.evaluator.terms)
        folds = self._folds[scale]
        members = [
            folds.probabilities(self._candidate(tree), model, self.training.seed)
            for tree, model in zip(trees, models, strict=True)
        ]
        return folds.cases, mean_of_logits(members)

    def _note(self, note: str | None) -> None:
        if note and note not in self.notes:
            self.notes.append(note)

    def _over_horizon(self, trials: list[Trial]) -> list[Trial]:
        """The search scores one step, and what wins there may drift when rolled forward."""
        dataset, horizon = self.dataset, self.dataset.preparation.horizon
        if linear := self.linear:
            fit = self.evaluator(self._candidate(Trial.of(linear, inf)), self.training.seed)
            others = [trial for trial in trials if trial.key != linear.key]
            trials = [Trial.of(linear, *fit), *others] if fit.score < inf else trials
        parts = [dataset.valid]  # a network has been fitted on the others
        if self._candidate(trials[0]).graph.is_tree:
            trials[:FINALISTS] = map(self._finished, trials[:FINALISTS])
            parts = [dataset.train, dataset.valid]
        scores = horizon_scores([self.model(t).standalone for t in trials], parts, horizon)
        self.notes.append(
            f"Models are ranked by their error over all {horizon} steps, on rows before the test."
        )
        return [trial._replace(score=score) for trial, score in zip(trials, scores, strict=True)]

    def _restarts(self, tree: Candidate) -> list[Fit]:
        return [self.evaluator(tree, self.training.seed + n) for n in range(RESTARTS)]

    def _finished(self, trial: Trial) -> Trial:
        if trial.key in self._done:
            return trial
        self._done.add(trial.key)
        candidate = self._candidate(trial)
        score, weights = trial.score, _weights(trial)
        if candidate.graph.is_tree and not self.space.grammar.sites:
            score, weights = min(
                [(score, weights), *self._restarts(candidate)], key=lambda fit: fit[0]
            )
        try:
            weights = self.evaluator.finish(candidate, weights, self.training.seed)
            score, weights = self._as_law(trial, weights, score)
        except MemoryError:
            self._note("The final training ran out of memory, so the weights are the search's.")
        return trial._replace(score=score, weights=weights)

    def _as_law(self, trial: Trial, weights: Weights, score: float) -> Fit:
        """A tree from a search keeps the score that ranked it. One without choices is restarted."""
        candidate, has_choices = self._candidate(trial), bool(self.space.grammar.sites)
        preparation = self.evaluator.prepared[self._scale(trial)].preparation
        if may_be_law(candidate) and (law := as_law(candidate, preparation, self.dataset)):
            seed = None if has_choices else self.training.seed
            if fit := fit_law(law, candidate.settings, weights, seed, bool(preparation.forecast)):
                return Fit(score if has_choices else fit.score, fit.weights)
        return Fit(score, weights)

    def _final_model(self, searched: Trial) -> Model:
        trial = self._finished(searched)
        return self._with_refit(self.model(trial, searched), self._candidate(trial))

    def _with_refit(self, model: Model, candidate: Candidate) -> Model:
        if not (self.dataset.preparation.forecast and len(self.dataset.test)):
            return model
        everything = self.dataset.with_test_rows(model.preparation)
        scale = scale_of(candidate.settings, candidate.graph.is_tree)
        evaluator = Evaluator({scale: everything}, self.evaluator.terms)
        try:
            weights = evaluator.finish(candidate, model.weights, self.training.seed)
        except MemoryError:
            self._note("The refit on all rows ran out of memory, so there is no refitted model.")
            return model
        tested = model.standalone  # which reads the architecture, once for both
        refitted = model.changed(
            weights=weights, preparation=everything.preparation, score=None, sizes=None, terms=None
        )
        if is_sound_refit(tested, refitted.standalone, self.dataset.test):
            return model.changed(refitted=refitted)
        self._note("A refit on all rows erred more than the intervals allow, so it is not kept.")
        return model

    def _candidate(self, trial: Trial) -> Candidate:
        """The trial's graph and settings, without its weights. They are built once."""
        if (derivation := trial.derivation) not in self._candidates:
            built = self.space.restore(trial.parent)
            self._candidates[derivation] = built._replace(inherited=[None] * len(built.inherited))
        candidate = self._candidates[derivation]
        if self.dataset.preparation.rolls and self.linear and trial.key == self.linear.key:
            # A ridge pulls a trend towards the mean, a little more with every step.
            return candidate._replace(settings={"shrinkage": 0, **candidate.settings})
        return candidate

    def _scale(self, trial: Trial) -> str:
        candidate = self._candidate(trial)
        return scale_of(candidate.settings, candidate.graph.is_tree)


def _weights(trial: Trial) -> Weights:
    return cast(Weights, trial.weights)  # it is trained, so none of them is None
