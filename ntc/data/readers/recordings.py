"""What the readers of signals return: signals that are cut into cases, or whole recordings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ntc.data.readers.table import Table
from ntc.diagnostics import InputError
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
    patients: np.ndarray | None = None
    """Each case's, where the files say that some records have one patient."""


class Marks(NamedTuple):
    """A recording's annotations."""

    positions: np.ndarray
    """In samples."""
    symbols: np.ndarray
    labels: np.ndarray
    """A mark's text, such as a rhythm's name, or else its symbol."""
    are_beats: bool = False
    lengths: np.ndarray | None = None
    """In samples, where some marks have a duration."""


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
    _: KW_ONLY
    breaks: tuple[int, ...] = ()
    """The frames before which the recording paused."""
    patient: str = ""
    has_rate: bool = True
    """Else its rates are 1, and mean nothing."""
    annotation_path: Path | None = None

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def edges(self, rate: float) -> np.ndarray:
        """The samples at which it begins, pauses and ends."""
        return np.round(np.array([0, *self.breaks, self.frames]) * rate / self.frame_rate).astype(
            int
        )

    @abstractmethod
    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        """Frames `first` up to `last` of these channels, each in its own unit and rate."""

    def annotations(self, rate: float) -> Marks:
        """With their positions at `rate`. Where beats are marked, other marks are left out."""
        raise InputError(f"{self.path} takes no --annotations: name a column of labels in --target")

    def stored_positions(self, positions: np.ndarray, rate: float) -> np.ndarray:
        """From moments, which count the pauses, to samples. A moment within a pause becomes -1."""
        return positions

    def columns_at(self, frames: np.ndarray) -> Table | None:
        """What a recording in a table holds beside its channels, such as labels."""
        return None


class Records(NamedTuple):
    paths: dict[str, Path]
    open: Callable[[str, Path], Record]
    """Reads a header, so that only the records that are used need be sound."""
    annotation_file: Callable[[Path, str], Path | None] | None = None
    """From a record's path and --annotations. None for tables, whose columns may hold labels."""


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """At any depth, but for hidden ones."""
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    return [p for p in paths if not any(own[0] == "." for own in p.relative_to(folder).parts)]


def named_paths(source: Path, paths: Sequence[Path]) -> dict[str, Path]:
    """A record is named by its path within the folder, without the suffix."""
    names: dict[str, Path] = {}
    for path in paths:
        own = path.relative_to(source if source.is_dir() else source.parent)
        if (name := own.with_suffix("").as_posix()) in names:
            raise InputError(
                f"{path} and {names[name].name} are both the record {name}: rename one"
            )
        names[name] = path.absolute()
    return dict(sorted(names.items()))
