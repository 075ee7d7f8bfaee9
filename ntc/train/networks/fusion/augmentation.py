"""A chain of augmentations of the input as one pass over it."""

from typing import Any

import numpy as np
import torch

from ntc.train.networks.fusion import kernels


def augment(x: torch.Tensor, *chain: tuple[Any, ...]) -> torch.Tensor:
    """It draws what the operators' own torch texts would, in their order.

    `chain` has each operator's name and arguments. A stretch comes after any shift, and once.
    """
    cases, channels, length = x.shape
    sources = np.tile(np.arange(channels), (cases, 1))
    gains = np.ones((cases, channels), np.float32)
    shifts, speeds = np.zeros(cases, np.int64), np.ones(cases, np.float32)
    for name, *arguments in chain:
        match name, *arguments:
            case ("random_flip",):
                gains[_draw(cases, channels) < 0] *= -1
            case "random_gain", share:
                gains *= 1 + share * _draw(cases, channels)
            case "random_shift", share:
                most = round(share * length)
                shifts += torch.randint(-most, most + 1, (cases,)).numpy()
            case "random_stretch", share:
                speeds += share * _draw(cases)
            case "random_order", count:
                order = _draw(cases, count).argsort(axis=1)
                for each in (sources, gains):
                    each[:, :count] = np.take_along_axis(each, order, axis=1)
    out = torch.empty(x.shape)
    kernels.resample(out.numpy(), x.contiguous().numpy(), sources, gains, shifts, speeds)
    return out


def _draw(*shape: int) -> np.ndarray:
    return torch.empty(shape).uniform_(-1, 1).numpy()
