"""The arrays that trainers get."""

from dataclasses import dataclass

import numpy as np

from ntc.prepare.preparation import Preparation


@dataclass(frozen=True)
class Part:
    x: np.ndarray
    """float32, (cases, *signature.input), in C order."""
    y: np.ndarray
    """Scaled targets as float32 (cases, outputs), or class indices as int64 (cases,)."""
    row_weights: np.ndarray | None = None
    """float32 (cases,), with a mean of 1 over both parts. None where all cases count alike."""

    def __len__(self) -> int:
        return len(self.x)


@dataclass(frozen=True)
class Prepared:
    """What workers are sent. It holds no test case."""

    preparation: Preparation
    train: Part
    valid: Part
    ordered: bool = False
    """Whether the cases are in time order, with `valid` after `train`."""
    fold_order: np.ndarray | None = None
    """For the cases of both parts: modulo n, each one's fold of n. None where none may be dealt."""

    @property
    def row_weights(self) -> np.ndarray | None:
        """Those of `train`, then those of `valid`."""
        given = [
            part.row_weights for part in (self.train, self.valid) if part.row_weights is not None
        ]
        return np.concatenate(given) if given else None

    @property
    def targets(self) -> np.ndarray:
        return np.concatenate([self.train.y, self.valid.y])

    @property
    def variance(self) -> float:
        """Of the targets, so that losses under any two scalings compare. 1 for classes."""
        if self.preparation.labels:
            return 1.0
        return float(self.targets.var(axis=0, dtype=np.float64).mean()) or 1.0

    @property
    def class_shares(self) -> np.ndarray:
        totals = np.bincount(self.targets, self.row_weights, self.preparation.outputs)
        return totals / totals.sum()
