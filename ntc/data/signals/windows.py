"""Where a recording's cases lie: at --window, every --stride, or at its annotations."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ntc.data.options import SignalOptions
from ntc.data.readers.recordings import Record
from ntc.diagnostics import InputError, counted
from ntc.prepare.steps.intervals import INTERVALS, beat_functions

SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}


class Plan(NamedTuple):
    """The cases of one record. None spans a pause."""

    starts: np.ndarray
    length: int
    labels: np.ndarray = np.array([], dtype=object)
    rhythm: np.ndarray | None = None
    """For beats, the columns of `INTERVALS` but the last, which needs the signal."""

    def stretches(self, record: Record, rate: float) -> list[np.ndarray]:
        """The rows of the cases that lie between the same two pauses."""
        numbers = record.edges(rate).searchsorted(self.starts, "right")
        return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def plan_cases(record: Record, rate: float, options: SignalOptions, around: bool) -> Plan:
    """With `around`, the window is counted from a moment, such as a beat, not from the start."""
    edges, stated = record.edges(rate), rate if record.has_rate else None
    if not options.extension and not options.stride:
        start, stop = window_within(options.window, stated, edges[-1], f"record {record.name}")
        if len(inside := edges[(start < edges) & (edges < stop)]):
            raise InputError(
                f"record {record.name} pauses after {counted(inside[0], 'sample')}, so it is no "
                "one case: give a --window without a pause, or cut it with --stride"
            )
        return Plan(np.array([start]), stop - start)
    first, last = window_ends(options.window, stated)
    stride = _samples(options.stride, stated, "stride") if options.stride else None
    if options.extension:
        if first is None or last is None or first >= last:
            raise InputError("--annotations needs the --window around each, such as -0.25s:0.45s")
        return _at_annotations(record, rate, options, first, last, stride)
    first, stride = first or 0, stride or 0
    length = stride if last is None else last - first
    first = max(first, 0) if around else first
    if stride < 1 or length < 1 or first < 0:
        raise InputError("--stride is a positive step, and --window its first case, such as 0s:10s")
    starts = [np.arange(max(a, first), b - length + 1, stride) for a, b in pairwise(edges)]
    return Plan(np.concatenate(starts), length)


def _at_annotations(
    record: Record, rate: float, options: SignalOptions, first: int, last: int, stride: int | None
) -> Plan:
    """A mark with a duration, such as a stage of sleep, gives as many cases as fit into it."""
    marks = record.annotations(rate)
    positions, labels = marks.positions, marks.symbols if options.old_rules else marks.labels
    if stride is not None and (stride < 1 or (marks.lengths is None and len(positions))):
        raise InputError(
            "--stride does not go with --annotations, but as a positive step along marks that have "
            "a duration: cut in one way"
        )
    if marks.lengths is not None and last > 0:
        step = stride or last - first
        reach = last if first >= 0 else min(step, last)  # a window may show what surrounds a step
        counts = np.maximum((marks.lengths - reach) // step + 1, 1)
        offsets = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        positions, labels = np.repeat(positions, counts) + step * offsets, np.repeat(labels, counts)
        order = np.argsort(positions, kind="stable")
        positions, labels = positions[order], labels[order]
    positions, edges = record.stored_positions(positions, rate), record.edges(rate)
    stretch = np.clip(edges.searchsorted(positions, "right") - 1, 0, len(edges) - 2)
    inside = (positions + first >= edges[stretch]) & (positions + last <= edges[stretch + 1])
    inside &= positions >= 0
    rhythm = None
    if marks.are_beats:
        rhythm = np.empty((len(positions), len(INTERVALS) - 1))
        for at in np.unique(stretch[inside]):
            own = (stretch == at) & (positions >= 0)
            rhythm[own] = beat_functions().rhythm(positions[own] / rate)
        rhythm = rhythm[inside]
    return Plan(positions[inside] + first, last - first, labels[inside], rhythm)


def _samples(text: str, rate: float | None, option: str) -> int:
    """A position such as 500, 2.5s or 250ms, in samples."""
    found = re.fullmatch(r"([+-]?\d+)|([+-]?(?:\d+\.?\d*|\.\d+)) ?(ms|s|min|m|h)", text.strip())
    if not found:
        raise InputError(f"--{option}: write samples (500) or a time (2.5s, 250ms), not `{text}`")
    if found[1]:
        return int(found[1])
    if rate is None:
        raise InputError(
            f"--{option}: this data states no rate, so give samples, not `{text}`, or give --rate"
        )
    return round(float(found[2]) * SECONDS[found[3]] * rate)


def window_ends(window: str | None, rate: float | None) -> tuple[int | None, int | None]:
    if window is None:
        return None, None
    if window.count(":") != 1:
        raise InputError(f"--window takes a range such as 280s:300s or 0:500, not `{window}`")
    start, stop = (_samples(e, rate, "window") if e.strip() else None for e in window.split(":"))
    return start, stop


def window_within(
    window: str | None, rate: float | None, length: int, name: str
) -> tuple[int, int]:
    """A negative end counts from the end of the signal."""
    first, last = window_ends(window, rate)
    start = 0 if first is None else first + length * (first < 0)
    stop = length if last is None else last + length * (last < 0)
    if not 0 <= start < stop <= length:
        lasts = f"{length / rate:g} s" if rate else counted(length, "sample")
        raise InputError(
            f"--window {window} does not fit {name}, which lasts {lasts}: give another"
        )
    return start, stop
