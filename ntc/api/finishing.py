"""From the trials of a search to the models of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import cast

from ntc.api.committee import committee
from ntc.data.dataset import Dataset
from ntc.diagnostics import InputError
from ntc.ir import Weights
from ntc.ops.settings import setting
from ntc.run import Model
from ntc.search import Search, Trial
from ntc.search.trials import front, ranked
from ntc.space import Candidate, Space
from ntc.train.evaluator import Evaluator
from ntc.train.horizons import horizon_scores

RESTARTS = 20
"""Of a lone tree, whose training can end in a poor minimum."""
FINALISTS = 12
"""So many trees are trained to the end before they are compared over a horizon."""


@dataclass
class Finisher:
    space: Space
    dataset: Dataset
    evaluator: Evaluator
    seed: int
    linear: Candidate | None
    notes: list[str] = field(default_factory=list)
    _done: set[int] = field(default_factory=set)

    def model(self, trial: Trial) -> Model:
        """As the search left it."""
        candidate = self._candidate(trial)
        preparation = self.evaluator.prepared[setting(candidate.settings, "scale")].preparation
        architecture = self.space.architecture(trial.derivation)
        sizes = candidate.graph.params, candidate.graph.flops
        return Model(architecture, _weights(trial), preparation, trial.score, sizes=sizes)

    def front(self, search: Search) -> list[Model]:
        return [self.model(trial) for trial in reversed(search.best_trials())]

    def final_models(self, search: Search, size: int) -> list[Model]:
        """The best model, or the committee of the `size` best, and then ever smaller ones."""
        if not (trials := search.best_trials()):
            raise InputError(
                f"all {search.counts.trained:,} candidates diverged: lower `lr`, "
                "or let the data be scaled (`train scale = standard`)"
            )
        if size > 1:
            trials += ranked([*search.strategy.members, *search.pending])[: 2 * size]
        trials = ranked(trials)
        if self.dataset.form.horizon > 1 and self.space.grammar.sites:
            trials = ranked(self._over_horizon(trials))
        smaller = front(trials)[:-1]
        members = [self._with_refit(self._finished(t)) for t in self._members(trials, size)]
        models = [members[0], *map(self.model, reversed(smaller))]
        if size > 1:
            self.notes.append(
                f"The model is the mean of the {len(members)} best distinct trees, "
                "and --pick 1 is the best alone."
                if len(members) > 1
                else "The search kept one tree only, so there is no committee."
            )
        return [committee(members), *models] if len(members) > 1 else models

    def _members(self, trials: Sequence[Trial], size: int) -> list[Trial]:
        """One model has one scaling, so the best tree's is that of all."""
        scale = self._scale(trials[0])
        return [trial for trial in trials if self._scale(trial) == scale][:size]

    def _over_horizon(self, trials: list[Trial]) -> list[Trial]:
        """The search scores one step, and what wins there may drift when rolled forward."""
        dataset, horizon = self.dataset, self.dataset.form.horizon
        if linear := self.linear:
            fit = self.evaluator(self._candidate(Trial.of(linear, inf)), self.seed)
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

    def _finished(self, trial: Trial) -> Trial:
        if trial.key in self._done:
            return trial
        self._done.add(trial.key)
        candidate = self._candidate(trial)
        score, weights = trial.score, _weights(trial)
        if candidate.graph.is_tree and not self.space.grammar.sites:
            fresh = candidate._replace(inherited=[None] * len(weights))
            fits = [self.evaluator(fresh, self.seed + restart) for restart in range(RESTARTS)]
            score, weights = min([(score, weights), *fits], key=lambda fit: fit[0])
        weights = self.evaluator.finish(candidate, weights, self.seed)
        return trial._replace(score=score, weights=weights)

    def _with_refit(self, trial: Trial) -> Model:
        model = self.model(trial)
        if not (self.dataset.form.forecast and len(self.dataset.test)):
            return model
        everything = self.dataset.with_test_rows(model.preparation)
        evaluator = Evaluator({self._scale(trial): everything}, self.evaluator.device)
        weights = evaluator.finish(self._candidate(trial), model.weights, self.seed)
        return replace(model, refitted=Model(model.architecture, weights, everything.preparation))

    def _candidate(self, trial: Trial) -> Candidate:
        candidate = self.space.restore(trial.parent)
        if self.dataset.form.horizon > 1 and self.linear and trial.key == self.linear.key:
            # A ridge pulls a trend towards the mean, a little more with every step.
            return candidate._replace(settings={"shrinkage": 0, **candidate.settings})
        return candidate

    def _scale(self, trial: Trial) -> str:
        return setting(self._candidate(trial).settings, "scale")


def _weights(trial: Trial) -> Weights:
    return cast(Weights, trial.weights)  # it is trained, so none of them is None
