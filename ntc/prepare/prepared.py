"""The arrays that trainers get."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ntc.prepare.cases import joined_row_weights
from ntc.prepare.preparation import Preparation


@dataclass(frozen=True)
class Part:
    x: np.ndarray
    """float32, (cases, *signature.input), in C order."""
    y: np.ndarray
    """Scaled targets, or 0 and 1 for several labels, as float32 (cases, outputs).

    Or else class indices as int64 (cases,).
    """
    row_weights: np.ndarray | None = None
    """float32 (cases,), with a mean of 1 over both parts. None where all cases count alike."""
    covariates: np.ndarray | None = None
    """float32, (cases, len(signature.covariates))."""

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
    groups: np.ndarray | None = None
    """For the cases of both parts, a number that those who must stay together share."""
    valid_is_given: bool = False
    """Whether the user chose the validation cases."""
    design_effect: float = 1.0
    """How many cases it takes to give the evidence of one independent case."""

    @property
    def row_weights(self) -> np.ndarray | None:
        """Those of `train`, then those of `valid`."""
        return joined_row_weights((self.train, self.valid))

    @property
    def inputs(self) -> np.ndarray:
        """Those of both parts, without a copy where they were cut from one array."""
        parts = self.train.x, self.valid.x
        if isinstance(whole := parts[0].base, np.ndarray) and whole.ndim:
            halves = np.split(whole, [len(self.train)])
            if [a.__array_interface__ for a in halves] == [a.__array_interface__ for a in parts]:
                return whole
        return np.concatenate(parts)

    @property
    def targets(self) -> np.ndarray:
        return np.concatenate([self.train.y, self.valid.y])

    @property
    def variance(self) -> float:
        """Of the targets, so that losses under any two scalings compare. 1 for classes."""
        if self.preparation.classifies:
            return 1.0
        return float(self.targets.var(axis=0, dtype=np.float64).mean()) or 1.0

    @cached_property
    def fold_order(self) -> np.ndarray | None:
        """Modulo n, each case's fold of n. Time order and a user's split allow no folds."""
        if self.ordered or self.valid_is_given:
            return None
        strata = self.targets if self.preparation.labels else np.zeros(len(self.targets), int)
        strata = rarest_labels(self.targets) if self.preparation.multi_label else strata
        groups = np.arange(len(strata)) if self.groups is None else self.groups
        shuffled = np.random.default_rng(0).permutation(groups.max() + 1)
        return np.argsort(np.lexsort((shuffled, group_strata(groups, strata))))[groups]

    @property
    def class_shares(self) -> np.ndarray:
        totals = np.bincount(self.targets, self.row_weights, self.preparation.outputs)
        return totals / totals.sum()


def rarest_labels(answers: np.ndarray) -> np.ndarray:
    """Of several labels that are 0 or 1, a number for the rarest that each case has, or 0."""
    ranks = np.argsort(np.argsort(-answers.sum(axis=0), kind="stable")) + 1
    return (answers * ranks).max(axis=1).astype(int)


def group_strata(groups: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """A group counts under its rarest class."""
    commonest_first = np.argsort(-np.bincount(strata)[strata], kind="stable")
    rarest = np.empty(groups.max() + 1, dtype=int)
    rarest[groups[commonest_first]] = strata[commonest_first]
    return rarest
