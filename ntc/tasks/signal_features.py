"""Plain summaries of signals and images, for a baseline that is worth beating."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from ntc.prepare.cases import Cases, random_share
from ntc.prepare.preparation import Preparation

MOST_FEATURES, MOST_WEIGHTS = 600, 6000
"""The finest summaries that keep within both are taken, or else the coarsest."""
MOST_CASES, MOST_VALUES = 3000, 10_000_000
"""Of the sample that the baseline is fitted on."""
LEAST_CASES = 200
MOST_CHANNELS = 200
LEVELS = 4
"""A signal is summed up whole, in halves, in quarters and in eighths."""


def sampled(fitted: Sequence[Cases]) -> list[Cases]:
    count, size = sum(map(len, fitted)), prod(fitted[0].values.shape[1:])
    return random_share(fitted, max(LEAST_CASES, min(MOST_CASES, MOST_VALUES // size)) / count)


def summariser(preparation: Preparation) -> Callable[..., np.ndarray]:
    """From the arguments of `predict` to a row of features for each case."""
    module, shape = preparation.source().load(), preparation.signature.input
    summarise = _of_signals if len(shape) == 2 else _of_images
    room = min(MOST_FEATURES, MOST_WEIGHTS // preparation.outputs)
    step, probe = -(-shape[0] // MOST_CHANNELS), np.zeros((1, *shape))
    levels = sum(summarise(probe[:, ::step], at).shape[1] <= room for at in range(1, LEVELS + 1))

    def features(x: np.ndarray, *covariates: np.ndarray) -> np.ndarray:
        own = summarise(np.asarray(module.prepare(x), float)[:, ::step], max(1, levels))
        return np.hstack([own, *(module.prepare_covariates(each, x) for each in covariates)])

    return features


def _of_signals(x: np.ndarray, levels: int) -> np.ndarray:
    """The rough shape, and the spread and extremes of the signal, its steps and its spectrum."""
    steps = np.diff(x, prepend=x[..., :1])
    spectrum = np.sqrt(abs(np.fft.rfft(x - x.mean(axis=-1, keepdims=True))))
    found = [_means(x, 4 ** (levels - 1))]
    for view in (x, steps, spectrum):
        for count in (2**level for level in range(levels)):
            starts, means = _starts(view.shape[-1], count), _means(view, count)
            found.append(np.sqrt(np.maximum(_means(view**2, count) - means**2, 0)))
            found.append(np.maximum.reduceat(view, starts, axis=-1))
            found.append(means if view is spectrum else np.minimum.reduceat(view, starts, axis=-1))
    return np.concatenate(found, axis=-1).reshape(len(x), -1)


def _of_images(x: np.ndarray, levels: int) -> np.ndarray:
    """On a grid, the brightness and the strength of the edges in each direction."""
    edges = [abs(np.diff(x, axis=axis, prepend=x.take([0], axis))) for axis in range(2, x.ndim)]
    found = []
    for view in (x, *edges):
        for axis in range(2, x.ndim):
            view = _means(view.swapaxes(axis, -1), (1, 3, 6, 12)[levels - 1]).swapaxes(axis, -1)
        found.append(view.reshape(len(x), -1))
    return np.hstack(found)


def _means(x: np.ndarray, count: int) -> np.ndarray:
    starts = _starts(x.shape[-1], count)
    return np.add.reduceat(x, starts, axis=-1) / np.diff(starts, append=x.shape[-1])


def _starts(length: int, count: int) -> np.ndarray:
    return np.unique(np.arange(count) * length // count)
