"""Fits the layers that need no gradient: those set from their inputs, and a network's head."""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ntc.emit import build_module, read_weights
from ntc.ir import Graph, Weights
from ntc.ir.builder import live_nodes
from ntc.ops.settings import Settings
from ntc.train.networks.calibration import head_factor, label_logits
from ntc.train.networks.descent import Effort
from ntc.train.networks.features.pruning import Pruning
from ntc.train.networks.fitting import Fitter, Start
from ntc.train.networks.members import PRUNING_FOLDS, descended, has_head, part_of, pruned_layers
from ntc.train.networks.ridge import PENALTIES, ridge

SAMPLE_CASES = 32
SAMPLE_VALUES = 4096
"""A layer sees that many cases, or more if it takes more to give each channel that many values."""


class Tuning(NamedTuple):
    """What a head chose by cases that it had not seen."""

    penalty: float
    factor: float | Tensor
    """From its outputs to logits. Several labels each have their own, and a shift."""
    shift: float | Tensor = 0.0


class Solved(NamedTuple):
    weights: Weights
    unseen: Tensor | None = None
    """With a head, its outputs for all cases. One that it was fitted on is left out for its own."""
    tuning: Tuning | None = None


def fit_layers(
    fitter: Fitter,
    graph: Graph,
    settings: Settings,
    start: Start,
    cases: Tensor,
    effort: Effort,
    tuning: Tuning | None = None,
) -> Solved:
    """Fit each layer in its own way. The cases that are not among `cases` tune the head."""
    if not any(operator.is_fitted for operator in graph.operators):
        return Solved(fitter.fit(graph, settings, start, cases, effort))
    weights: list[Any] = list(start)
    if pruned := pruned_layers(graph):
        _set_from_inputs(fitter, graph, weights, cases, effort, lambda at: at not in pruned)
        return _pruned(
            fitter, Pruning(fitter, graph, weights, cases, effort.deadline), cases, tuning
        )
    learners = descended(graph)
    if learners:
        weights = list(read_weights(graph, build_module(graph, start)))
    _set_from_inputs(fitter, graph, weights, cases, effort, lambda _: True)
    if learners:
        weights = list(fitter.fit(graph, settings, weights, cases, effort))
        # A layer that others have adapted to must stay as it is.
        lives = [live_nodes(graph.rows, node) for node in learners]
        _set_from_inputs(
            fitter, graph, weights, cases, effort, lambda at: not any(live[at] for live in lives)
        )
    if not has_head(graph):
        return Solved(weights)
    return solve_head(fitter, graph, weights, cases, effort, tuning)


def _pruned(fitter: Fitter, pruning: Pruning, cases: Tensor, tuning: Tuning | None) -> Solved:
    """Pruning reads the labels, so a case is scored by features that were chosen without it."""
    if tuning or not pruning.is_sound:
        unseen = torch.full_like(fitter.aims, nan)
        return Solved(pruning.fitted(*tuning or Tuning(nan, nan)), unseen, tuning)
    folds = [torch.ones(len(fitter.x), dtype=torch.bool).index_fill_(0, cases.cpu(), False)]
    if not folds[0].any():
        turns = np.arange(len(cases)) if fitter.turns is None else fitter.turns
        folds = [torch.from_numpy(turns % PRUNING_FOLDS == at) for at in range(PRUNING_FOLDS)]
    judged = pruning.row_weights * torch.stack(folds).any(0)
    unseen, penalty = pruning.unseen(folds, judged)
    unseen = unseen.to(fitter.device)
    tuning = _tuning(fitter, penalty, unseen.double(), judged.to(fitter.device))
    logits = tuning.factor * unseen + tuning.shift + pruning.offsets.to(fitter.device)
    return Solved(pruning.fitted(*tuning), logits.float(), tuning)


def _groups(fitter: Fitter) -> list[Tensor]:
    """The cases of each group that has several."""
    if (turns := fitter.turns) is None:
        return []
    shared = np.flatnonzero(np.bincount(turns) > 1)
    return [torch.from_numpy(np.flatnonzero(turns == each)).to(fitter.device) for each in shared]


def _tuning(fitter: Fitter, penalty: float, unseen: Tensor, judged: Tensor) -> Tuning:
    if fitter.task.preparation.multi_label:
        return Tuning(penalty, *label_logits(unseen, fitter.y, judged))
    return Tuning(penalty, head_factor(unseen, fitter.y, judged) if fitter.classes else 1.0)


def _flowing_into(
    fitter: Fitter, graph: Graph, node: int, weights: Weights, cases: Tensor, effort: Effort
) -> Tensor:
    before, places = part_of(graph, graph.operands[node][0])
    return fitter.outputs(before, [weights[at] for at in places], cases, effort.deadline)


def _set_from_inputs(
    fitter: Fitter,
    graph: Graph,
    weights: list[Any],
    cases: Tensor,
    effort: Effort,
    is_due: Callable[[int], bool],
) -> None:
    """From a sample that no seed changes, so that a fit can be made again."""
    if fitter.row_weights is not None and fitter.row_weights[cases].any():
        cases = cases[fitter.row_weights[cases] > 0]
    shuffled = cases[torch.from_numpy(np.random.default_rng(0).permutation(len(cases)))]
    for node, place in sorted(zip(graph.owners, range(len(weights)), strict=True)):
        operator, _, arguments, _ = graph.rows[node]
        if operator.from_inputs and is_due(node):
            positions = int(np.prod(graph.incoming(node)[1:]))
            sample = shuffled[: max(SAMPLE_CASES, SAMPLE_VALUES // positions)]
            x = _flowing_into(fitter, graph, node, weights, sample, effort)
            weights[place] = operator.from_inputs(x.cpu().numpy(), *arguments)


def solve_head(
    fitter: Fitter,
    graph: Graph,
    weights: Weights,
    cases: Tensor,
    effort: Effort,
    tuning: Tuning | None = None,
) -> Solved:
    """Replace the last of the weights. The features of all cases are computed once, and held.

    Leaving a case out does not set thresholds or standardise again, since neither reads a label.
    """
    head, everyone = len(graph.rows) - 1, torch.arange(len(fitter.x), device=fitter.device)
    x = _flowing_into(fitter, graph, head, weights, everyone, effort).reshape(len(everyone), -1)
    y, counts = fitter.aims, fitter.counts
    fitted = torch.zeros_like(counts).index_copy_(0, cases, counts[cases])
    judged = counts - fitted if (counts != fitted).any() else fitted
    if not (x.sum(1).isfinite().all() and fitted.any()):
        tensors = graph.tensors(head).items()
        arrays = {name: np.full(tensor.shape, nan, np.float32) for name, tensor in tensors}
        return Solved([*weights[:-1], arrays], torch.full_like(y, nan))
    together = _groups(fitter) if not tuning and len(cases) == len(everyone) else []
    found = ridge(x, y, fitted, judged, [tuning.penalty] if tuning else PENALTIES, together)
    tuning = tuning or _tuning(fitter, found.penalty, found.unseen, judged)
    weight = (tuning.factor * found.weight.T).T.float().contiguous()
    bias, unseen = (
        (tuning.factor * own + tuning.shift).float() for own in (found.bias, found.unseen)
    )
    arrays = {"weight": weight.cpu().numpy(), "bias": bias.cpu().numpy()}
    return Solved([*weights[:-1], arrays], unseen, tuning)
