"""All cases of a source, before they are split."""

from dataclasses import dataclass, replace

import numpy as np

from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


@dataclass(frozen=True)
class Reading:
    cases: Cases
    preparation: Preparation
    """The inputs and targets by name, with nothing fitted yet."""
    classes: bool = False
    """Whether the targets are labels."""
    parts: np.ndarray | None = None
    """`train`, `valid` or `test` for each case, where the data says so."""
    ordered: bool = False
    starts: np.ndarray | None = None
    """For cases cut from long records, where each starts, in case lengths."""

    def take(self, rows: np.ndarray) -> "Reading":
        parts, starts = (None if own is None else own[rows] for own in (self.parts, self.starts))
        return replace(self, cases=self.cases.take(rows), parts=parts, starts=starts)
