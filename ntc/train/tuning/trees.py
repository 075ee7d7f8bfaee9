"""Fine-tunes a tree: it is fitted to the new cases and to made-up ones that it labels itself.

Those hold it to what it knew, wherever the new cases are too few to say otherwise.
"""

from typing import cast

import numpy as np

from ntc.ir import Weights
from ntc.ops.settings import scale_of
from ntc.prepare.least_squares import fit_line
from ntc.prepare.prepared import Part, Prepared
from ntc.space import Candidate
from ntc.tasks.classification import softmax
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Terms
from ntc.train.trees import evaluate
from ntc.train.tuning.held_out import Tuned, held_out_folds, mean_loss

FOLDS = 5
MADE_UP_ROWS = 600
STEPS = 20
NEWTON_STEPS = 3
PULLS = ((256, True), (32, True), (4, True), (32, False), (4, False), (0.25, False), (0, False))
"""How many cases the made-up ones count as, and whether a line first corrects their labels."""


def tune_tree(tree: Candidate, stored: Weights, prepared: Prepared, terms: Terms) -> Tuned:
    tuner, folds = _Tuner(tree, stored, prepared, terms), held_out_folds(prepared, FOLDS)
    everyone, held_out = np.arange(len(tuner.x)), np.concatenate(folds)
    found = [(tuner.outputs(stored, tuner.x[held_out]), (np.inf, False))]
    for pull in PULLS:
        fits = [tuner.fit(np.setdiff1d(everyone, fold), *pull) for fold in folds]
        unseen = [tuner.outputs(fit, tuner.x[fold]) for fit, fold in zip(fits, folds, strict=True)]
        found.append((np.concatenate(unseen), pull))
    outputs, best = min(found, key=lambda each: mean_loss(prepared, each[0], held_out))
    weights = stored if best[0] == np.inf else tuner.fit(everyone, *best)
    return Tuned(weights, mean_loss(prepared, outputs, held_out), held_out, outputs)


class _Tuner:
    def __init__(self, tree: Candidate, stored: Weights, prepared: Prepared, terms: Terms) -> None:
        # The trainer's own ridge would pull towards zero, and away from the stored weights.
        settings = {"steps": STEPS, **tree.settings, "score": "training"}
        if settings.get("fit") == "law":  # which would start afresh, and round the weights
            del settings["fit"]
        self.tree = tree._replace(settings=settings, inherited=list(stored))
        self.stored, self.prepared, self.terms = stored, prepared, terms
        self.x, self.y = prepared.inputs, prepared.targets
        shares = prepared.row_weights
        self.row_weights = np.ones(len(self.x)) if shares is None else shares

    def outputs(self, weights: Weights, x: np.ndarray) -> np.ndarray:
        return evaluate.outputs(self.tree.graph, cast(list[float], weights), x).astype(float)

    def fit(self, rows: np.ndarray, pull: float, corrects: bool) -> Weights:
        parts = [(self.x[rows], self.y[rows], self.row_weights[rows])]
        if pull and len((made_up := self._made_up(rows, corrects))[0]):
            parts.append((made_up[0], made_up[1], made_up[2] * pull / made_up[2].sum()))
        x, y, shares = map(np.concatenate, zip(*parts, strict=True))
        x, y = x.astype(np.float32), y.astype(self.y.dtype)
        shares = (shares / shares.mean()).astype(np.float32)
        both = Prepared(self.prepared.preparation, Part(x, y, shares), Part(x[:0], y[:0]))
        scale, seed = scale_of(self.tree.settings, is_tree=True), self.terms.seed
        evaluator = Evaluator({scale: both}, self.terms)
        # A candidate's training is quicker, but on raw values it discards weights that look odd.
        if scale == "none":
            return evaluator.finish(self.tree, self.stored, seed)
        if not (fit := evaluator(self.tree, seed)).score < np.inf:
            return self.stored
        is_last = len(rows) == len(self.x)
        return evaluator.finish(self.tree, fit.weights, seed) if is_last else fit.weights

    @np.errstate(all="ignore")
    def _made_up(self, rows: np.ndarray, corrects: bool) -> tuple[np.ndarray, ...]:
        """Inputs that mix two real cases each, their targets, and their row weights."""
        chance, real = np.random.default_rng(0), self.x[rows]
        first, second = real[chance.integers(len(rows), size=(2, MADE_UP_ROWS))]
        x = np.where(chance.random(first.shape) < 0.5, first, second)
        outputs, usual = self.outputs(self.stored, x), self.outputs(self.stored, real)
        low, high = np.fmin.reduce(usual), np.fmax.reduce(usual)
        is_sane = (abs(outputs - (low + high) / 2) <= high - low).all(axis=1)
        x, outputs = x[is_sane], outputs[is_sane]
        if corrects and len(x) and np.isfinite(usual).all():
            outputs += self._correction(rows, usual, x)
        preparation = self.prepared.preparation
        if preparation.labels:  # A case comes once for each class, and counts by its probability.
            classes = np.tile(np.arange(preparation.outputs), len(x))
            shares = softmax(outputs).ravel()
            kept = shares > 1e-3
            return x.repeat(preparation.outputs, axis=0)[kept], classes[kept], shares[kept]
        if preparation.multi_label:
            outputs = chance.random(outputs.shape) < _sigmoid(outputs)
        return x, outputs, np.ones(len(x))

    def _correction(self, rows: np.ndarray, usual: np.ndarray, x: np.ndarray) -> np.ndarray:
        """At `x`, of a ridge line through the stored tree's errors. Most shifts are that simple."""
        preparation, real, y = self.prepared.preparation, self.x[rows], self.y[rows]
        spread = np.where(real.std(axis=0) > 0, real.std(axis=0), np.inf)
        change = np.zeros((len(x), usual.shape[1]))
        for _ in range(NEWTON_STEPS if preparation.classifies else 1):
            if preparation.labels:  # over the greatest curvature that the log-loss can have
                errors = 2 * (np.eye(preparation.outputs)[y] - softmax(usual))
            else:
                errors = 4 * (y - _sigmoid(usual)) if preparation.multi_label else y - usual
            line = fit_line([(real / spread, errors, self.row_weights[rows])], has_ridge=True)
            usual, change = usual + line(real / spread), change + line(x / spread)
        return change


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
