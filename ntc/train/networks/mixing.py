"""Mixes the held-out outputs of a committee's members, and calibrates each kind of member."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ntc.train.networks.calibration import best_factor
from ntc.train.networks.members import Member

SHARE_STEPS = np.linspace(-3, 3, 13).tolist()
SHARE_SPREAD = 0.7
"""Of the normal prior on the logarithm of a kind's share, about its share of the parameters."""


class Kind(NamedTuple):
    """A member that stands apart, or all the networks that divide the cases among themselves."""

    members: list[int]
    """Their places in the committee, with those that have not been trained yet."""
    outputs: Tensor


def kinds_of(
    members: Sequence[Member], scored: Sequence[Tensor], outputs: Sequence[Tensor]
) -> tuple[Tensor, list[Kind]]:
    """The cases that the first members all scored, and each kind's outputs for them.

    The networks that held out a case's fold stand for all that hold out folds.
    """
    folded = [at for at, member in enumerate(members) if not member.stands_apart]
    done = [at for at in folded if at < len(outputs)]
    if done:
        pooled = torch.cat([scored[at] for at in done])
        cases, places, counts = pooled.unique(return_inverse=True, return_counts=True)
        sums = outputs[0].new_zeros(len(cases), outputs[0].shape[1])
        sums.index_add_(0, places, torch.cat([outputs[at] for at in done]))
        kinds = [Kind(folded, sums / counts[:, None])]
    else:
        cases, kinds = min(scored[: len(outputs)], key=len), []
    apart = (at for at in range(len(outputs)) if at not in folded)
    return cases, kinds + [
        Kind([at], outputs[at][torch.searchsorted(scored[at], cases)]) for at in apart
    ]


def mixed(kinds: Sequence[Kind], factors: Sequence[float], centre: Tensor) -> Tensor:
    """The mean of all members, each kind's outputs scaled by its factor."""
    count = sum(len(kind.members) for kind in kinds)
    return torch.stack(
        [
            (centre.lerp(kind.outputs, factor) if factor != 1 else kind.outputs)
            * (len(kind.members) / count)
            for kind, factor in zip(kinds, factors, strict=True)
        ]
    ).sum(0)


def calibrating_factors(
    members: Sequence[Member],
    kinds: Sequence[Kind],
    centre: Tensor,
    loss: Callable[[Tensor], float],
) -> list[float]:
    """For each kind's logits: its own temperature, times its say, times the mix's temperature.

    `loss` is the summed log-loss of the held-out cases.
    """
    own = np.array([_temperature(kind.outputs, centre, loss) for kind in kinds])
    if len(kinds) == 1:
        return own.tolist()
    counts = np.array([len(kind.members) for kind in kinds])
    sizes = np.array([sum(members[at].graph.params for at in kind.members) for kind in kinds])

    def factors(moves: np.ndarray) -> np.ndarray:
        shares = sizes * np.exp(moves)
        return own * shares / shares.sum() * counts.sum() / counts

    def cost(moves: np.ndarray) -> float:
        prior = np.square((moves - moves.mean()) / SHARE_SPREAD).sum() / 2
        return loss(mixed(kinds, factors(moves).tolist(), centre)) + prior

    moves = np.zeros(len(kinds))
    for axis in np.eye(len(kinds)):
        moves = min((moves + step * axis for step in SHARE_STEPS), key=cost)
    found = factors(moves)
    return (found * _temperature(mixed(kinds, found.tolist(), centre), centre, loss)).tolist()


def _temperature(outputs: Tensor, centre: Tensor, loss: Callable[[Tensor], float]) -> float:
    return best_factor(lambda factor: loss(centre.lerp(outputs, factor)))
