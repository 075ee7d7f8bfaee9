"""A preparation's offsets and scales as arrays, with the identity where it has none."""

from typing import NamedTuple

import numpy as np

from ntc.ir import Graph
from ntc.prepare.preparation import Preparation


class Scaling(NamedTuple):
    """Prepared values are (raw - offset) / scale. Both broadcast against a batch."""

    offset: np.ndarray
    scale: np.ndarray


def input_scaling(graph: Graph, preparation: Preparation | None) -> Scaling:
    given = (preparation.input_offset, preparation.input_scale) if preparation else ((), ())
    return _scaling(graph.shapes[0], *given)


def target_scaling(graph: Graph, preparation: Preparation | None) -> Scaling:
    given = (preparation.target_offset, preparation.target_scale) if preparation else ((), ())
    return _scaling(graph.shapes[-1], *given)


def _scaling(
    shape: tuple[int, ...], offset: tuple[float, ...], scale: tuple[float, ...]
) -> Scaling:
    spread = (shape[0], *[1] * len(shape[1:]))
    return Scaling(
        np.array(offset or [0.0] * shape[0], float).reshape(spread),
        np.array(scale or [1.0] * shape[0], float).reshape(spread),
    )
