"""The trainer of networks."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf, sqrt
from time import perf_counter

import numpy as np
import torch
from torch import Tensor

from ntc.ir import Graph, Weight, Weights
from ntc.ops.settings import Settings
from ntc.prepare.prepared import Prepared
from ntc.tasks.classification import Classification
from ntc.tasks.losses import Loss
from ntc.tasks.metrics import METRICS
from ntc.tasks.thresholds import class_weights_for
from ntc.train.networks.calibration import best_factor, can_rescale, matching_factor, rescaled
from ntc.train.networks.closed_form import Solved, fit_layers, solve_head
from ntc.train.networks.descent import Effort
from ntc.train.networks.fitting import Fitter, Start
from ntc.train.networks.members import Member, has_head, joined, members_of
from ntc.train.networks.process import borrowed_torch, find_device
from ntc.train.normal_errors import as_variance
from ntc.train.trainer import Fit

TIE_BREAK = 0.01
"""The share of the log-loss that is added to the shortfall in a metric such as accuracy."""


class NetworkTrainer:
    def __init__(
        self,
        prepared: Prepared,
        device: str = "cpu",
        metric: str | None = None,
        timeout: float = inf,
    ) -> None:
        self.prepared, self.metric, self.timeout = prepared, metric, timeout
        self.counts = bool(metric and not METRICS[metric].loss)
        """Whether the metric follows no loss, as an accuracy does not."""
        self.device = find_device(device)
        with borrowed_torch(self.device, 0):
            self.fitter = Fitter(prepared, self.device, metric)
            self.cases = torch.arange(len(self.fitter.x), device=self.device)
            shares = prepared.class_shares if self.fitter.classes else [1.0]
            logits = torch.tensor(shares, dtype=torch.float32, device=self.device).log()
            self.centre = logits - logits.mean()
            if prepared.preparation.multi_label:
                self.centre = self.fitter.y.mean(0).logit(eps=1e-6)
            self.fitter.load_kernels()

    def train(
        self,
        graph: Graph,
        settings: Settings,
        inherited: Sequence[Weight | None],
        seed: int,
        give_up_above: float = inf,
    ) -> Fit:
        """Fit each member, and calibrate and score them on the cases that they held out."""
        members = members_of(graph, self.prepared)
        effort = Effort(is_final=False, deadline=perf_counter() + self.timeout)
        loss = self.fitter.loss({} if self.metric else settings)  # that ranks
        races = give_up_above < inf and not self.counts
        folded = [member for member in members if not member.leaves_one_out]
        first = seed % max(1, len(folded))  # so that one hard fold does not end every race
        members = (
            [each for each in members if each.leaves_one_out] + folded[first:] + folded[:first]
        )
        weights: list[Weights] = []
        outputs: list[Tensor] = []
        with borrowed_torch(self.device, seed):
            for member in members:
                solved = self._fit(member, settings, member.own(inherited), effort)
                weights.append(solved.weights)
                outputs.append(
                    solved.unseen
                    if member.leaves_one_out and solved.unseen is not None
                    else self.fitter.outputs(member.graph, solved.weights, self._scored(member))
                )
                is_last = len(weights) == len(members)
                is_racing = races and not member.leaves_one_out  # it stands for no other member
                if not (is_last or is_racing or outputs[-1].isnan().any()):
                    continue
                cases, pooled = self._pooled(members, outputs)
                factor = self._factor(members, pooled, cases)
                pooled = self.centre.lerp(pooled, factor) if factor != 1 else pooled
                if not is_last and self._has_lost(loss, pooled, cases, give_up_above):
                    return Fit(self._score(loss, pooled, cases), ())
            if factor != 1:
                weights = [rescaled(each, factor, self.centre) for each in weights]
            return Fit(self._score(loss, pooled, cases), joined(members, weights))

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        members = members_of(graph, self.prepared)
        with borrowed_torch(self.device, seed):
            refitted = [self._refitted(each, settings, each.own(weights)) for each in members]
        return joined(members, refitted)

    def held_out_probabilities(
        self, graph: Graph, weights: Weights
    ) -> tuple[np.ndarray, np.ndarray]:
        """For weights as `train` gave them: the cases that were scored, and what they got."""
        members = members_of(graph, self.prepared)
        with borrowed_torch(self.device, 0):
            outputs = [self._unseen(each, each.own(weights)) for each in members]
            cases, pooled = self._pooled(members, outputs)
            return cases.cpu().numpy(), pooled.double().softmax(1).cpu().numpy()

    def _fit(self, member: Member, settings: Settings, start: Start, effort: Effort) -> Solved:
        fitted = self._picked(member.fitted)
        return fit_layers(self.fitter, member.graph, settings, start, fitted, effort)

    def _unseen(self, member: Member, weights: Weights) -> Tensor:
        outputs = self.fitter.outputs(member.graph, weights, self._scored(member))
        if not member.leaves_one_out:
            return outputs
        # These weights saw every case. So the fit is made again, and given their confidence.
        solved = self._fit(member, {}, weights, Effort(is_final=False))
        assert solved.unseen is not None
        plain = self.fitter.outputs(member.graph, solved.weights, self.cases)
        return self.centre.lerp(solved.unseen, matching_factor(plain, outputs, self.centre))

    def _refitted(self, member: Member, settings: Settings, weights: Weights) -> Weights:
        """Train once more, on all cases, and keep the result only if it fits them better."""
        fitter, graph, cases = self.fitter, member.graph, self.cases
        if member.leaves_one_out:
            return weights
        effort, tuning = Effort(is_final=True), None
        if has_head(graph):  # chosen again while the held-out cases are still unseen
            tuning = solve_head(fitter, graph, weights, self._picked(member.fitted), effort).tuning
        refitted = fit_layers(fitter, graph, settings, weights, cases, effort, tuning).weights
        old, new = (fitter.outputs(graph, each, cases) for each in (weights, refitted))
        if self._calibrates(member):
            # No case is held out any more, so the confidence that was earned is carried over.
            seen = self._picked(~member.held_out)
            factor = matching_factor(new[seen], old[seen], self.centre)
            refitted, new = rescaled(refitted, factor, self.centre), self.centre.lerp(new, factor)
        loss = fitter.loss(settings)
        is_better = fitter.score(loss, new, cases) < fitter.score(loss, old, cases)
        return refitted if is_better else weights

    def _picked(self, mask: np.ndarray) -> Tensor:
        return torch.from_numpy(np.flatnonzero(mask)).to(self.device)

    def _scored(self, member: Member) -> Tensor:
        return self._picked(member.held_out) if member.held_out.any() else self.cases

    def _pooled(self, members: list[Member], outputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The cases that the first members held out, and the mean of their outputs for each.

        Those that held out a case's fold stand for all the members that hold out folds.
        """
        done = list(zip(members, outputs, strict=False))
        whole = [found for member, found in done if member.leaves_one_out]
        folded = {at: found for at, (member, found) in enumerate(done) if not member.leaves_one_out}
        if not folded:
            return self.cases, torch.stack(whole).mean(0)
        scored = torch.cat([self._scored(members[at]) for at in folded])
        cases, places, counts = scored.unique(return_inverse=True, return_counts=True)
        sums = outputs[0].new_zeros(len(cases), outputs[0].shape[1])
        means = sums.index_add_(0, places, torch.cat([*folded.values()])) / counts[:, None]
        if whole:
            means = means.lerp(torch.stack(whole).mean(0)[cases], len(whole) / len(members))
        return cases, means

    def _calibrates(self, member: Member) -> bool:
        is_judged = self.prepared.preparation.classifies and member.held_out.any()
        return bool(is_judged) and can_rescale(member.graph)

    def _factor(self, members: list[Member], outputs: Tensor, cases: Tensor) -> float:
        if not all(map(self._calibrates, members)):
            return 1.0
        # In a race, the first folds stand for all. Else the prior would hold a good one back.
        folded = [member for member in members if not member.leaves_one_out]
        count = np.any([member.held_out for member in folded or members], axis=0).sum()
        loss = self.fitter.task.loss({})
        return best_factor(
            lambda factor: self.fitter.score(loss, self.centre.lerp(outputs, factor), cases) * count
        )

    def _has_lost(self, loss: Loss, outputs: Tensor, cases: Tensor, bar: float) -> bool:
        """Whether the folds so far miss the bar by more than their standard error."""
        losses = self.fitter.losses(loss, outputs, cases)
        unseen = 1 - len(cases) / len(self.cases)
        error = losses.std(correction=0).item() * sqrt(unseen / len(cases))
        hoped = self.fitter.score(loss, outputs, cases, less=error)
        return not hoped / (as_variance(loss, 1.0) if self.metric else 1.0) <= bar

    def _score(self, loss: Loss, outputs: Tensor, cases: Tensor) -> float:
        score = self.fitter.score(loss, outputs, cases)
        if not self.metric or score == inf:
            return score
        if not self.counts:
            return score / as_variance(loss, 1.0)  # for the absolute error, its mean's square
        prepared, rows = self.prepared, cases.cpu().numpy()
        class_weights = class_weights_for(self.metric, prepared.class_shares)
        metrics = Classification(replace(prepared.preparation, class_weights=class_weights)).score(
            prepared.targets[rows],
            outputs.double().softmax(1).cpu().numpy(),
            None if prepared.row_weights is None else prepared.row_weights[rows],
        )
        return 1 - (metrics[self.metric] or 0.0) + TIE_BREAK * score
