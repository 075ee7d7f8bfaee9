"""Fine-tunes a network: it trains on, and held-out cases say how much of the change stays."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import torch

from ntc.ir import Graph, Weights
from ntc.ops.settings import Settings, setting
from ntc.prepare.prepared import Prepared
from ntc.train.networks.closed_form import solve_head
from ntc.train.networks.descent import Effort
from ntc.train.networks.fitting import Fitter
from ntc.train.networks.members import descended, has_head, joined, members_of
from ntc.train.networks.process import borrowed_torch, find_device
from ntc.train.trainer import Terms
from ntc.train.tuning.held_out import Tuned, held_out_folds, mean_loss

FOLDS = 3
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
GENTLER = {"lr": 0.5, "updates": 0.25}
"""Factors on the stored settings."""


def gentler(settings: Settings) -> dict[str, Any]:
    """The defaults of fine-tuning."""
    updates = max(1, round(GENTLER["updates"] * setting(settings, "updates")))
    return {"lr": GENTLER["lr"] * setting(settings, "lr"), "updates": updates}


def tune_network(
    graph: Graph, settings: Settings, stored: Weights, prepared: Prepared, terms: Terms
) -> Tuned:
    """Members that descend keep one share of their change, and closed-form ones another."""
    members, folds = members_of(graph, prepared), held_out_folds(prepared, FOLDS)
    kinds = [int(bool(descended(member.graph))) for member in members]
    everyone, held_out = np.arange(len(prepared.targets)), np.concatenate(folds)
    with borrowed_torch(device := find_device(terms.device), terms.seed):
        fitter = Fitter(prepared, device, terms.metric)

        def unseen(part: Graph, old: Weights, fold: np.ndarray) -> np.ndarray:
            """By share, case and output."""
            new = _trained(fitter, part, settings, old, np.setdiff1d(everyone, fold))
            cases = torch.from_numpy(fold).to(device)
            found = [fitter.outputs(part, _between(old, new, share), cases) for share in SHARES]
            return torch.stack(found).cpu().numpy()

        outputs = [
            np.hstack([unseen(each.graph, each.own(stored), fold) for fold in folds])
            for each in members
        ]

        def mean_at(places: tuple[int, ...]) -> np.ndarray:
            own = zip(outputs, kinds, strict=True)
            return np.mean([each[places[kind]] for each, kind in own], axis=0)

        choices = product(range(len(SHARES)), repeat=2)
        loss, best = min((mean_loss(prepared, mean_at(each), held_out), each) for each in choices)
        weights = []
        for member, kind in zip(members, kinds, strict=True):
            old, share = member.own(stored), SHARES[best[kind]]
            new = _trained(fitter, member.graph, settings, old, everyone) if share else old
            weights.append(_between(old, new, share))
    return Tuned(joined(members, weights), loss, held_out, mean_at(best))


def _trained(
    fitter: Fitter, graph: Graph, settings: Settings, weights: Weights, rows: np.ndarray
) -> Weights:
    """Layers that were set from their inputs stay, since the stored head belongs to them."""
    cases, effort = torch.from_numpy(rows).to(fitter.device), Effort(is_final=True)
    if descended(graph):
        weights = fitter.fit(graph, settings, weights, cases, effort)
    return solve_head(fitter, graph, weights, cases, effort).weights if has_head(graph) else weights


def _between(old: Weights, new: Weights, share: float) -> Weights:
    def mixed(a: Any, b: Any) -> Any:
        if isinstance(a, Mapping):
            return {name: mixed(a[name], b[name]) for name in a}
        return a + share * (b - a) if np.asarray(a).dtype.kind == "f" else a

    return [mixed(a, b) for a, b in zip(old, new, strict=True)] if share else old
