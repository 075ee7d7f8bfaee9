"""Raw cases, as a model's `predict` takes them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ntc.diagnostics import InputError
from ntc.prepare.threads import one_blas_thread

BATCH_VALUES = 1 << 18
MOST_VALUES = 1_000_000_000
MOVED_BLOCKS = 16
BY_CASE = (
    *("values", "y", "ids", "groups", "row_weights", "places", "series", "time_ranks"),
    *("spreads", "naive_errors", "origins", "subgroups"),
)
"""The arrays that have a row for each case."""


@dataclass(frozen=True)
class Cases:
    values: np.ndarray
    """A case per row. Text is held as indices into `words`, which keeps large tables small."""
    y: np.ndarray | None
    """Shaped like `predict`'s result, with NaN or None where a target is unknown."""
    ids: np.ndarray
    id_name: str = "row"
    groups: np.ndarray | None = None
    words: dict[int, np.ndarray] = field(default_factory=dict)
    naive: dict[str, np.ndarray] = field(default_factory=dict)
    """Forecasts that need no model, shaped like `y`."""
    ahead: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each series whose last case forecasts past its end, the date or row of each step.
    It is empty for a day on which that series is closed."""
    notes: tuple[str, ...] = ()
    row_weights: np.ndarray | None = None
    """How much each case counts, where they do not all count alike."""
    places: np.ndarray | None = None
    """For a table, where each case is in its source, as messages name it."""
    place_name: str = "row"
    series: np.ndarray | None = None
    """For a model of several series, the name of each case's. A single one has the empty name."""
    covariates: "Cases | None" = None
    """For signals, the table that goes beside them."""
    time_ranks: np.ndarray | None = None
    """For later rows of a table that was split in time, each one's place in time."""
    subgroups: np.ndarray | None = None
    """Each case's word in the column that scores are broken down by."""

    spreads: np.ndarray | None = None
    """For several series that are rolled forward, how far each case's series usually steps."""
    naive_errors: np.ndarray | None = None
    """For a forecast, by case and target: the mean seasonal change before it, for MASE."""
    past: np.ndarray | None = None
    """For a forecast, the targets of all series one after another, each after a row of NaN."""
    origins: np.ndarray | None = None
    """The row of `past` that each case forecasts first."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def x(self) -> np.ndarray:
        if not self.words:
            return self.values
        spelled = self.values.astype(object)
        for position, words in self.words.items():
            codes = self.codes(position)
            spelled[:, position] = np.append(words.astype(object), "")[codes]
        return spelled

    @property
    def arguments(self) -> tuple[np.ndarray, ...]:
        """Of `predict`."""
        return (self.x,) if self.covariates is None else (self.x, self.covariates.x)

    def codes(self, position: int) -> np.ndarray:
        """A text column's indices into its words, with -1 for a gap."""
        return np.nan_to_num(self.values[:, position], nan=-1).astype(int)

    def chunks(self) -> Iterator["Cases"]:
        size = max(1, BATCH_VALUES // int(np.prod(self.values.shape[1:])))
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

    def batches(self) -> Iterator[np.ndarray]:
        return (chunk.x for chunk in self.chunks())

    @one_blas_thread()
    def apply(self, function: Callable[..., np.ndarray]) -> np.ndarray:
        """`function(*self.arguments)`, a batch at a time."""
        return np.concatenate([function(*chunk.arguments) for chunk in self.chunks()])

    def take(self, rows: np.ndarray | slice) -> "Cases":
        return replace(
            self,
            **{name: own[rows] for name in BY_CASE if (own := getattr(self, name)) is not None},
            covariates=None if self.covariates is None else self.covariates.take(rows),
            naive={name: forecast[rows] for name, forecast in self.naive.items()},
        )

    def move(self, rows: np.ndarray) -> "Cases":
        """As `take`, but within the memory of these cases, which are spoilt. No row repeats."""
        values = self.values
        if not (values.flags.c_contiguous and values.flags.writeable):
            return self.take(rows)
        for block in np.array_split(values.reshape(len(self), -1), MOVED_BLOCKS, axis=1):
            block[: len(rows)] = block[rows]
        return replace(replace(self, values=values[:, :0]).take(rows), values=values[: len(rows)])

    def ends(self) -> dict[int, tuple[str, ...]]:
        """`ahead`, by the position of each series' last case."""
        lasts = {"": len(self) - 1}
        if self.series is not None:
            lasts = {name: at for at, name in enumerate(self.series)}
        return {at: self.ahead[name] for name, at in lasts.items() if name in self.ahead}

    def thinned(self, most: int) -> "Cases":
        """At most so many, evenly spaced."""
        return self.take(self.thinning(most))

    def thinning(self, most: int) -> slice:
        return slice(None, None, -(-len(self) // most) or 1)

    def keep_positions(self, positions: list[int]) -> "Cases":
        words = {new: self.words[old] for new, old in enumerate(positions) if old in self.words}
        is_run = positions == list(range(positions[0], positions[-1] + 1))  # which needs no copy
        kept = slice(positions[0], positions[-1] + 1) if is_run else positions
        return replace(self, values=self.values[:, kept], words=words)


def joined_row_weights(parts: Sequence[Any]) -> np.ndarray | None:
    given = [part.row_weights for part in parts if part.row_weights is not None]
    return np.concatenate(given) if given else None


def random_share(parts: Sequence[Cases], share: float) -> list[Cases]:
    """About that share of each part, the same at every call. Parts that come out empty go."""
    chance = np.random.default_rng(0)
    samples = (part.take(np.flatnonzero(chance.random(len(part)) < share)) for part in parts)
    return [sample for sample in samples if len(sample)]


def evenly(count: int, total: int, row_weights: np.ndarray | None) -> np.ndarray:
    """So many of `total` rows, in proportion to row weights. Jitter avoids a season's beat."""
    passed = np.cumsum(np.ones(total) if row_weights is None else row_weights, dtype=float)
    shares = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    return np.searchsorted(passed, shares * passed[-1])


def check_size(values: int, fix: str) -> None:
    if values > MOST_VALUES:
        raise InputError(f"the cases would hold {values:,} values, over {MOST_VALUES:,}: {fix}")
