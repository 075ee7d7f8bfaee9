"""How large the parts of a tree that have no weights are, on some raw cases."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ntc.emit.evaluation import apply
from ntc.ops import CONSTANT, INDEX, Operator

_CASES = 64
_REMEMBERED = 4096


class FixedPart:
    def __init__(self, values: Any, size: float) -> None:
        self.values, self.size = values, size


class Sample:
    """Candidates have most such parts in common, so each is worked out once."""

    def __init__(self, cases: np.ndarray, average: Callable[[np.ndarray], Any]) -> None:
        self._cases = cases[:: -(-len(cases) // _CASES)].astype(float)
        self._average = average
        self.part = lru_cache(_REMEMBERED)(self._new_part)

    def _new_part(self, operator: Operator, *operands: Any) -> FixedPart:
        """Of a feature's index, of a constant's value, or of other parts."""
        if operator is INDEX:
            values = self._cases[:, operands[0]]
        elif operator is CONSTANT:
            values = operands[0]
        else:
            values = apply(operator, [each.values for each in operands])
        return FixedPart(values, float(self._average(np.abs(values))))
