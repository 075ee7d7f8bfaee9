"""What the readers of signals return: signals that are cut into cases, or whole recordings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ntc.data.readers.table import Table
from ntc.prepare.preparation import Column


class Signals(NamedTuple):
    cases: list[np.ndarray] | np.ndarray
    """Each is (channels, samples) or (channels, height, width)."""
    channels: tuple[Column, ...]
    ids: np.ndarray
    id_name: str
    labels: Table | None
    """A row for each case."""
    rate: float | None = None
    classes: bool | None = None
    """None where the labels have to show it."""
    records: np.ndarray | None = None
    """For cases cut from long records, the record of each."""
    starts: np.ndarray | None = None
    channel_spec: str | None = None
    layouts: tuple[tuple[str, ...], ...] = ()
    intervals: np.ndarray | None = None
    """For beats, a row for each case with the columns of `INTERVALS`."""


class Marks(NamedTuple):
    """A recording's annotations."""

    positions: np.ndarray
    """In samples."""
    symbols: np.ndarray
    labels: np.ndarray
    """A mark's text, such as a rhythm's name, or else its symbol."""
    are_beats: bool = False


def numbered_signals(
    cases: list[np.ndarray] | np.ndarray, labels: Table | None, classes: bool | None
) -> Signals:
    channels = tuple(Column(f"channel {at}") for at in range(len(cases[0])))
    return Signals(cases, channels, np.arange(len(cases)), "case", labels, classes=classes)


@dataclass(frozen=True)
class Record(ABC):
    """A recording's header. Each format has a subclass that reads the rest."""

    name: str
    path: Path
    frames: int
    frame_rate: float
    channels: tuple[Column, ...]
    rates: tuple[float, ...]
    comments: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def length(self, rate: float) -> int:
        return round(self.frames * rate / self.frame_rate)

    @abstractmethod
    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        """Frames `first` up to `last` of these channels, each in its own unit and rate."""

    @abstractmethod
    def annotations(self, extension: str, rate: float) -> Marks:
        """With their positions at `rate`. Where beats are marked, other marks are left out."""


class Records(NamedTuple):
    paths: dict[str, Path]
    open: Callable[[str, Path], Record]
    """Reads a header, so that only the records that are used need be sound."""
