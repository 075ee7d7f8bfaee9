"""The prediction interval of a regression, as model.py holds it."""

from dataclasses import dataclass

import numpy as np

from ntc.prepare.source import Source


@dataclass(frozen=True)
class Band:
    """Each tuple has a value for each target."""

    level: float
    half_widths: tuple[float, ...]
    """In spreads. A prediction's spread is (its size + `small`) ** `power`."""
    non_negative: tuple[bool, ...]
    power: float = 0.0
    small: tuple[float, ...] = ()

    def write(self, source: Source) -> None:
        """Define `interval_around`."""
        why = f"{self.level:.0%} of the errors on held-out training rows were within this."
        half, lower = source.array("HALF_WIDTH", self.half_widths, why=why), "y - half"
        if self.power:
            half += f" * (np.abs(y) + {source.array('SMALL_TARGET', self.small)})"
            half += f" ** {self.power}" * (self.power != 1)
        if any(self.non_negative):
            never = source.array("NEVER_NEGATIVE", self.non_negative)
            lower = f"np.maximum({lower}, np.where({never}, np.minimum(y, 0), -np.inf))"
        body = [f"half = {half}", f"return {lower}, y + half"]
        source.function("interval_around(y)", "The lower and the upper ends for predictions.", body)

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.write(source := Source())
        return source.load().interval_around(predicted)
