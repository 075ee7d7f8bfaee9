"""The trainer of networks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf, nan, sqrt
from time import perf_counter, time
from typing import Any
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from ntc.ir import Graph, Weight, Weights
from ntc.ops.settings import Settings
from ntc.prepare.prepared import Prepared
from ntc.tasks.classification import Classification
from ntc.tasks.losses import Loss
from ntc.tasks.metrics import METRICS
from ntc.tasks.scoring import finite
from ntc.tasks.thresholds import class_weights_for
from ntc.train.networks.calibration import can_rescale, matching_factor, rescaled
from ntc.train.networks.closed_form import Solved, fit_layers, solve_head
from ntc.train.networks.descent import Effort
from ntc.train.networks.fitting import Fitter, Start
from ntc.train.networks.members import (
    Member,
    descended,
    has_head,
    joined,
    members_of,
    pruned_layers,
)
from ntc.train.networks.memo import Memo, text_of
from ntc.train.networks.mixing import Kind, calibrating_factors, kinds_of, mixed
from ntc.train.networks.process import borrowed_torch, find_device, seed_torch
from ntc.train.normal_errors import as_variance
from ntc.train.trainer import Fit

TIE_BREAK = 0.01
"""The share of the log-loss that is added to the shortfall in a metric such as accuracy."""
CANDIDATE_SHARE = 0.5
"""Of the time that a run has left, which one candidate's descent may take."""


class NetworkTrainer:
    def __init__(
        self,
        prepared: Prepared,
        device: str = "cpu",
        metric: str | None = None,
        timeout: float = inf,
        seed: int = 0,
        ends_at: float = inf,
    ) -> None:
        self.prepared, self.metric, self.timeout = prepared, metric, timeout
        self.seed, self.ends_at, self._memo = seed, ends_at, Memo()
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
        folded = [member for member in members if not member.stands_apart]
        first = seed % max(1, len(folded))  # so that one hard fold does not end every race
        members = [each for each in members if each.stands_apart] + folded[first:] + folded[:first]
        is_mixed = any(pruned_layers(each.graph) for each in members)
        scored = [self._scored(member) for member in members]
        weights: list[Weights] = []
        outputs: list[Tensor] = []
        with borrowed_torch(self.device, seed):
            for member, paced in zip(members, self._paced(members, effort), strict=True):
                start = member.own(inherited)
                own, unseen = self._trained(member, settings, start, paced, is_mixed)
                weights.append(own)
                outputs.append(unseen)
                is_last = len(weights) == len(members)
                is_racing = races and not member.stands_apart  # it stands for no other member
                if not (is_last or is_racing or unseen.isnan().any()):
                    continue
                cases, kinds = kinds_of(members, scored, outputs)
                factors = self._factors(members, kinds, cases)
                pooled = mixed(kinds, factors, self.centre)
                if not is_last and self._has_lost(loss, pooled, cases, give_up_above):
                    return Fit(self._score(loss, pooled, cases), ())
            for kind, factor in zip(kinds, factors, strict=True):
                for at in kind.members if factor != 1 else ():
                    weights[at] = rescaled(weights[at], factor, self.centre)
            return Fit(self._score(loss, pooled, cases), joined(members, weights))

    def finish(self, graph: Graph, settings: Settings, weights: Weights, seed: int) -> Weights:
        members = sorted(members_of(graph, self.prepared), key=lambda each: not each.stands_apart)
        with borrowed_torch(self.device, seed):
            refitted = [
                self._refitted(each, settings, each.own(weights), effort)
                for each, effort in zip(members, self._paced(members, Effort(True)), strict=True)
            ]
        return joined(members, refitted)

    def finishing_effort(self, graph: Graph, settings: Settings) -> float:
        """The steps of `finish` over those of `train`."""
        if all(member.scores_itself for member in members_of(graph, self.prepared)):
            return 0.0
        final, first = (Effort(each).steps(settings, len(self.cases)) for each in (True, False))
        return final / first if descended(graph) else 1.0

    def held_out_probabilities(
        self, graph: Graph, weights: Weights
    ) -> tuple[np.ndarray, np.ndarray]:
        """For weights as `train` gave them: the cases that were scored, and what they got."""
        with borrowed_torch(self.device, 0):
            cases, pooled = self._held_out(graph, weights)
            return cases.cpu().numpy(), pooled.double().softmax(1).cpu().numpy()

    def held_out_outputs(self, graph: Graph, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        """Likewise, without a link."""
        with borrowed_torch(self.device, 0):
            cases, pooled = self._held_out(graph, weights)
            return cases.cpu().numpy(), pooled.double().cpu().numpy()

    def held_out_losses(self, graph: Graph, weights: Weights) -> np.ndarray:
        """Likewise each case's loss, or NaN for one that was not scored."""
        with borrowed_torch(self.device, 0):
            cases, pooled = self._held_out(graph, weights)
            losses = self.fitter.losses(self.fitter.loss({}), pooled, cases)
            return losses.new_full(self.cases.shape, nan).index_copy(0, cases, losses).cpu().numpy()

    def _held_out(self, graph: Graph, weights: Weights) -> tuple[Tensor, Tensor]:
        members = members_of(graph, self.prepared)
        outputs = [self._unseen(each, each.own(weights)) for each in members]
        cases, kinds = kinds_of(members, [self._scored(each) for each in members], outputs)
        return cases, mixed(kinds, [1] * len(kinds), self.centre)

    def _paced(self, members: list[Member], effort: Effort) -> Iterator[Effort]:
        """The members that descend share out the time that is left when the first one begins."""
        waiting, end = sum(bool(descended(each.graph)) for each in members), None
        for member in members:
            if not descended(member.graph):
                yield effort
                continue
            now, share = perf_counter(), 1 if effort.is_final else CANDIDATE_SHARE
            end = end or now + share * (self.ends_at - time())
            yield effort._replace(until=now + (end - now) / waiting)
            waiting -= 1

    def _trained(
        self, member: Member, settings: Settings, start: Start, effort: Effort, is_mixed: bool
    ) -> tuple[Weights, Tensor]:
        """Its weights, and its outputs for the cases that it held out."""
        if not descended(member.graph):
            solved = self._solved(member, effort)
            if member.stands_apart and solved.unseen is not None:
                return solved.weights, solved.unseen[self._scored(member)]
            weights = solved.weights
            return weights, self.fitter.outputs(member.graph, weights, self._scored(member))
        # Beside pruned members, a network's seed follows from what it is, so it can be used again.
        own = sorted(settings.items())
        key = f"{text_of(member.graph)} {own} {crc32(member.held_out.data)}"
        if is_mixed and (known := self._memo.get(key)):
            return known
        if is_mixed:
            seed_torch(self.device, crc32(key.encode(), self.seed))
        fitted = self._picked(member.fitted)
        weights = fit_layers(self.fitter, member.graph, settings, start, fitted, effort).weights
        is_whole = perf_counter() < effort.until
        found = weights, self.fitter.outputs(member.graph, weights, self._scored(member))
        if is_mixed and is_whole:
            self._memo.put(key, found, member.graph.params + found[1].numel())
        return found

    def _solved(self, member: Member, effort: Effort) -> Solved:
        """A member without descent, on which neither the seed nor the settings have an effect."""
        graph, fitted = member.graph, self._picked(member.fitted)
        key = text_of(graph), member.fitted.tobytes()
        if not (solved := self._memo.get(key)):
            solved = fit_layers(self.fitter, graph, {}, [None] * len(graph.owners), fitted, effort)
            self._memo.put(key, solved, graph.params + len(self.cases) * graph.shapes[-1][0])
        return solved

    def _unseen(self, member: Member, weights: Weights) -> Tensor:
        if not member.scores_itself:
            return self.fitter.outputs(member.graph, weights, self._scored(member))
        # These weights saw every case. So the fit is made again, and given their confidence.
        solved = self._solved(member, Effort(is_final=False))
        assert solved.unseen is not None
        heads: list[Any] = [weights[-1], solved.weights[-1]]
        given, plain = (float(np.linalg.norm(head["weight"])) for head in heads)
        return self.centre.lerp(solved.unseen, given / plain if plain else 1.0)

    def _refitted(
        self, member: Member, settings: Settings, weights: Weights, effort: Effort
    ) -> Weights:
        """Train once more, on all cases, and keep the result only if it fits them better."""
        fitter, graph, cases = self.fitter, member.graph, self.cases
        if member.scores_itself or perf_counter() >= effort.until:
            return weights
        tuning = None  # it is chosen again while the held-out cases are still unseen
        if not descended(graph):
            tuning = self._solved(member, effort).tuning
        elif has_head(graph):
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

    def _calibrates(self, member: Member) -> bool:
        is_judged = self.prepared.preparation.classifies and member.held_out.any()
        return bool(is_judged) and can_rescale(member.graph)

    def _factors(self, members: list[Member], kinds: list[Kind], cases: Tensor) -> list[float]:
        if not all(map(self._calibrates, members)):
            return [1.0] * len(kinds)
        # In a race, the first folds stand for all. Else the prior would hold a good one back.
        count = np.any([members[at].held_out for at in kinds[0].members], axis=0).sum()
        loss = self.fitter.task.loss({})
        return calibrating_factors(
            members, kinds, self.centre, lambda found: self.fitter.score(loss, found, cases) * count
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
        task = Classification(replace(prepared.preparation, class_weights=class_weights))
        decisions = task.compare(
            prepared.targets[rows],
            outputs.double().softmax(1).cpu().numpy(),
            None if prepared.row_weights is None else prepared.row_weights[rows],
        )
        return 1 - (finite(decisions.value(self.metric)) or 0.0) + TIE_BREAK * score
