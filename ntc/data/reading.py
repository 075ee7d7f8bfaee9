"""All cases of a source, before they are split."""

from dataclasses import dataclass

import numpy as np

from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Preparation


@dataclass(frozen=True)
class Reading:
    cases: Cases
    preparation: Preparation
    """The inputs and targets by name, with nothing fitted yet."""
    classes: bool = False
    parts: np.ndarray | None = None
    """`train`, `valid` or `test` for each case, where the data says so."""
    ordered: bool = False
    starts: np.ndarray | None = None
    """For cases cut from long records, where each starts, in case lengths."""
