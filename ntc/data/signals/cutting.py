"""Cut signals into cases: by --window, every --stride, or around annotations."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.options import SignalOptions, items
from ntc.data.readers.recordings import Record, Signals
from ntc.data.readers.table import Table
from ntc.data.signals.channels import default_channels, describe_channels, find_channels
from ntc.data.signals.matching import as_trained
from ntc.data.signals.samples import read_channels
from ntc.diagnostics import InputError, counted
from ntc.prepare.cases import check_size
from ntc.prepare.preparation import Preparation
from ntc.prepare.steps.intervals import INTERVALS, interval_function

SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}


class Plan(NamedTuple):
    """The cases of one record."""

    starts: np.ndarray
    length: int
    labels: np.ndarray = np.array([], dtype=object)
    intervals: np.ndarray | None = None


def crop_signals(signals: Signals, options: SignalOptions) -> Signals:
    """Apply --rows, --channels and --window to signals that are cut into cases already."""
    options.refuse("stride annotations", "cuts WFDB records, and this data is cut into cases")
    rows = options.row_range(len(signals.cases))
    cases, channels = signals.cases[rows], signals.channels
    if options.channels:
        chosen = items(options.channels)
        fewest = min(map(len, cases))
        if not chosen or not all(item.isdecimal() and int(item) < fewest for item in chosen):
            raise InputError(f"--channels: this data has channels 0 to {fewest - 1}, without names")
        places = list(dict.fromkeys(map(int, chosen)))
        cases, channels = [case[places] for case in cases], tuple(channels[at] for at in places)
    if options.window:
        window, rate = options.window, signals.rate
        cases = [
            case[..., slice(*_window_within(window, rate, case.shape[-1], f"case {at}"))]
            for at, case in enumerate(cases, rows.start)
        ]
    labels = signals.labels.take(rows) if signals.labels is not None else None
    return signals._replace(cases=cases, channels=channels, ids=signals.ids[rows], labels=labels)


def cut_records(
    records: list[Record],
    table: Table | None,
    options: SignalOptions,
    preparation: Preparation | None,
    notes: list[str],
) -> Signals:
    """A case for each record, each --stride or each annotation. `table` has a row per record."""
    extension = options.extension
    spec = options.channels or default_channels(records, notes)
    places = find_channels(records, spec)
    if preparation and preparation.signal and len(preparation.inputs) == len(places[0]):
        places = as_trained(records, places, spec, preparation, notes)
        channels, layouts = preparation.inputs, preparation.signal.layouts
    else:
        channels, layouts = describe_channels(records, places, spec, options, notes)
    rates = [[record.rates[at] for at in own] for record, own in zip(records, places, strict=True)]
    rate = Counter(map(max, rates)).most_common(1)[0][0]
    if preparation and preparation.signal:
        rate = preparation.signal.rate or rate
    if changed := sum(set(own) != {rate} for own in rates):
        notes.append(f"Resampled channels of {counted(changed, 'record')} to {rate:g} Hz.")
    around = bool(extension or (preparation and "annotations" in preparation.reading))
    plans = [_plan(record, rate, options, around) for record in records]
    total = sum(len(plan.starts) * plan.length for plan in plans) * len(channels)
    check_size(total, "give a shorter --window, a longer --stride or fewer --rows")
    if not total:
        raise InputError("no record is long enough for one case: give a shorter --window")
    if short := sum(len(plan.starts) == 0 for plan in plans):
        notes.append(f"Skipped {counted(short, 'record')} too short for one case.")
    owners = np.repeat(np.arange(len(records)), [len(plan.starts) for plan in plans])
    cases: list[np.ndarray] | np.ndarray = [np.empty(0)] * len(owners)
    if len({plan.length for plan in plans}) == 1:  # filled in place, so that nothing is held twice
        cases = np.empty((len(owners), len(channels), plans[0].length))
    for at, (record, own, plan) in enumerate(zip(records, places, plans, strict=True)):
        if len(plan.starts):
            span = range(plan.starts.min(), plan.starts.max() + plan.length)
            values = read_channels(record, own, channels, rate, span, not options.old_rules)
            for row, start in enumerate(plan.starts - span.start, int(owners.searchsorted(at))):
                cases[row] = values[:, start : start + plan.length]
    if flat := sum(bool((np.ptp(case, axis=1) == 0).any()) for case in cases):
        notes.append(f"A channel is flat in {counted(flat, 'case')}.")
    names = np.array([record.name for record in records], dtype=object)[owners]
    table = None if table is None else table.take(owners)
    signals = Signals(
        cases, channels, names, "record", table, rate, channel_spec=spec, layouts=layouts
    )
    if not extension and not options.stride:
        return signals
    if extension:
        if table is None:
            table = Table("the annotations", pd.DataFrame(index=names), "record")
        symbols = np.concatenate([plan.labels for plan in plans])
        # Categories are declared words, so the beat `?` is no gap.
        declared = symbols if options.old_rules else pd.Categorical(symbols)
        table = replace(table, frame=table.frame.assign(annotation=declared))
        if options.intervals != "none" and not options.old_rules:
            signals = signals._replace(intervals=_joined_intervals(plans))
    starts = np.concatenate([plan.starts for plan in plans])
    centre = -(_window_ends(options.window, rate)[0] or 0) if around else 0
    ids = np.array([f"{n}@{at + centre}" for n, at in zip(names, starts, strict=True)], object)
    return signals._replace(ids=ids, labels=table, records=names, starts=starts / plans[0].length)


def _joined_intervals(plans: list[Plan]) -> np.ndarray | None:
    """Marks that are no beats have gaps."""
    if all(plan.intervals is None for plan in plans):
        return None
    shapes = [(len(plan.starts), len(INTERVALS)) for plan in plans]
    return np.concatenate(
        [
            np.full(shape, np.nan) if plan.intervals is None else plan.intervals
            for plan, shape in zip(plans, shapes, strict=True)
        ]
    )


def _plan(record: Record, rate: float, options: SignalOptions, around: bool) -> Plan:
    """With `around`, the window is counted from a moment, such as a beat, not from the start."""
    total, extension = record.length(rate), options.extension
    if not extension and not options.stride:
        start, stop = _window_within(options.window, rate, total, f"record {record.name}")
        return Plan(np.array([start]), stop - start)
    first, last = _window_ends(options.window, rate)
    if extension:
        if first is None or last is None or first >= last:
            raise InputError("--annotations needs the --window around each, such as -0.25s:0.45s")
        positions, symbols, labels, are_beats = record.annotations(extension, rate)
        labels = symbols if options.old_rules else labels
        inside = (positions + first >= 0) & (positions + last <= total)
        intervals = interval_function()(positions / rate)[inside] if are_beats else None
        return Plan(positions[inside] + first, last - first, labels[inside], intervals)
    stride = _samples(options.stride or "", rate, "stride")
    first = first or 0
    length = stride if last is None else last - first
    first = max(first, 0) if around else first
    if stride < 1 or length < 1 or first < 0:
        raise InputError("--stride is a positive step, and --window its first case, such as 0s:10s")
    return Plan(np.arange(first, total - length + 1, stride), length)


def _samples(text: str, rate: float | None, option: str) -> int:
    """A position such as 500, 2.5s or 250ms, in samples."""
    found = re.fullmatch(r"([+-]?\d+)|([+-]?(?:\d+\.?\d*|\.\d+)) ?(ms|s|min|m|h)", text.strip())
    if not found:
        raise InputError(f"--{option}: write samples (500) or a time (2.5s, 250ms), not `{text}`")
    if found[1]:
        return int(found[1])
    if rate is None:
        raise InputError(f"--{option}: this data states no rate, so give samples, not `{text}`")
    return round(float(found[2]) * SECONDS[found[3]] * rate)


def _window_ends(window: str | None, rate: float | None) -> tuple[int | None, int | None]:
    if window is None:
        return None, None
    if window.count(":") != 1:
        raise InputError(f"--window takes a range such as 280s:300s or 0:500, not `{window}`")
    start, stop = (_samples(e, rate, "window") if e.strip() else None for e in window.split(":"))
    return start, stop


def _window_within(
    window: str | None, rate: float | None, length: int, name: str
) -> tuple[int, int]:
    """A negative end counts from the end of the signal."""
    first, last = _window_ends(window, rate)
    start = 0 if first is None else first + length * (first < 0)
    stop = length if last is None else last + length * (last < 0)
    if not 0 <= start < stop <= length:
        lasts = f"{length / rate:g} s" if rate else counted(length, "sample")
        raise InputError(
            f"--window {window} does not fit {name}, which lasts {lasts}: give another"
        )
    return start, stop
