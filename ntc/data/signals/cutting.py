"""Cut signals into cases: by --window, every --stride, or around annotations."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from ntc.data.options import SignalOptions, items
from ntc.data.readers.recordings import Record, Signals
from ntc.data.readers.table import Table
from ntc.data.signals.channels import default_channels, describe_channels, find_channels
from ntc.data.signals.matching import as_trained
from ntc.data.signals.samples import read_channels
from ntc.data.signals.windows import Plan, plan_cases, window_ends, window_within
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import check_size
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.steps.intervals import ABSOLUTE, INTERVALS, beat_functions

LEAST_PATIENTS = 3


def crop_signals(signals: Signals, options: SignalOptions) -> Signals:
    """Apply --rows, --channels and --window to signals that are cut into cases already."""
    options.refuse("stride annotations", "cuts recordings, and this data is cut into cases")
    signals = signals._replace(rate=signals.rate or options.hertz)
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
            case[..., slice(*window_within(window, rate, case.shape[-1], f"case {at}"))]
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
    rate = _common_rate(records, places, preparation, notes)
    stated = rate if records[0].has_rate else None
    around = bool(extension or (preparation and "annotations" in preparation.reading))
    plans = [plan_cases(record, rate, options, around) for record in records]
    _check_plans(records, plans, len(channels), options, bool(preparation), notes)
    cases = _read_cases(records, places, plans, channels, rate, not options.old_rules)
    if (flat := np.array([np.ptp(case, axis=1) == 0 for case in cases])).any():
        which = listed([channels[at].name for at in np.flatnonzero(flat.any(axis=0))])
        notes.append(f"A channel is flat in {counted(flat.any(axis=1).sum(), 'case')}: {which}.")
    owners = np.repeat(np.arange(len(records)), [len(plan.starts) for plan in plans])
    ids = names = np.array([record.name for record in records], dtype=object)[owners]
    starts = np.concatenate([plan.starts for plan in plans])
    if is_cut := bool(extension or options.stride):
        centre = -(window_ends(options.window, stated)[0] or 0) if around else 0
        ids = np.array([f"{n}@{at + centre}" for n, at in zip(names, starts, strict=True)], object)
    table = _with_own_columns(table and table.take(owners), records, plans, rate, ids)
    patients = _patients(records, [] if preparation else notes)
    intervals = None
    if extension:
        table = _with_annotations(table, plans, names, bool(options.old_rules))
        if options.intervals != "none" and not options.old_rules:
            has_absolute = options.intervals == "all" or bool(preparation)
            intervals = _intervals(records, plans, rate, cases, has_absolute)
    return Signals(
        cases,
        channels,
        ids,
        "record",
        table,
        stated,
        records=names if is_cut else None,
        starts=starts / plans[0].length if is_cut else None,
        channel_spec=spec,
        layouts=layouts,
        intervals=intervals,
        patients=None if patients is None else patients[owners],
    )


def _check_plans(
    records: list[Record],
    plans: list[Plan],
    channels: int,
    options: SignalOptions,
    is_trained: bool,
    notes: list[str],
) -> None:
    """Refuse too many values or no case at all, and note what no case covers."""
    total = sum(len(plan.starts) * plan.length for plan in plans) * channels
    check_size(total, "give a shorter --window, a longer --stride or fewer --rows")
    if not total and options.extension:
        raise InputError(
            f"no record has an annotation with room for --window {options.window} around it"
            + ". --stride cuts records without annotations" * is_trained
        )
    if not total:
        remedy = f"the model needs {options.window}" if is_trained else "give a shorter --window"
        raise InputError(f"no record is long enough for one case: {remedy}")
    if short := sum(len(plan.starts) == 0 for plan in plans):
        why = (
            "without an annotation that has room for its window"
            if options.extension
            else "too short for one case"
        )
        notes.append(f"Skipped {counted(short, 'record')} {why}.")
    if pauses := sum(len(record.breaks) for record in records):
        notes.append(f"The recordings have {counted(pauses, 'pause')}, which no case spans.")


def _common_rate(
    records: list[Record],
    places: list[list[int]],
    preparation: Preparation | None,
    notes: list[str],
) -> float:
    """A model's, or else that of the fastest chosen channel in most records."""
    trained = preparation.signal.rate if preparation and preparation.signal else None
    unstated = [record.name for record in records if not record.has_rate]
    if unstated and (trained or len(unstated) < len(records)):
        other = f"the model takes {trained:g} Hz" if trained else "other recordings do"
        raise InputError(f"{listed(unstated[:1])} has no times, and {other}: give its --rate")
    rates = [[record.rates[at] for at in own] for record, own in zip(records, places, strict=True)]
    rate = trained or Counter(map(max, rates)).most_common(1)[0][0]
    if changed := sum(set(own) != {rate} for own in rates):
        notes.append(f"Resampled channels of {counted(changed, 'record')} to {rate:g} Hz.")
    return rate


def _read_cases(
    records: list[Record],
    places: list[list[int]],
    plans: list[Plan],
    channels: tuple[Column, ...],
    rate: float,
    exact: bool,
) -> list[np.ndarray] | np.ndarray:
    count, done = sum(len(plan.starts) for plan in plans), 0
    cases: list[np.ndarray] | np.ndarray = [np.empty(0)] * count
    if len({plan.length for plan in plans}) == 1:  # filled in place, so that nothing is held twice
        cases = np.empty((count, len(channels), plans[0].length))
    for record, own, plan in zip(records, places, plans, strict=True):
        starts, length = plan.starts, plan.length
        for rows in plan.stretches(record, rate):  # each alone, as resampling would blur a pause
            span = range(starts[rows].min(), starts[rows].max() + length)
            values = read_channels(record, own, channels, rate, span, exact)
            for row, start in zip(rows + done, starts[rows] - span.start, strict=True):
                cases[row] = values[:, start : start + length]
        done += len(starts)
    return cases


def _with_own_columns(
    table: Table | None, records: list[Record], plans: list[Plan], rate: float, ids: np.ndarray
) -> Table | None:
    """Where samples have labels, a case has those of its middle sample."""
    parts = []
    for record, plan in zip(records, plans, strict=True):
        frames = (plan.starts + plan.length // 2) * (record.frame_rate / rate)
        if (own := record.columns_at(np.minimum(frames.astype(int), record.frames - 1))) is None:
            return table
        parts.append(own)
    frame = pd.concat([own.frame for own in parts if len(own)]).set_axis(ids)
    if table is None:
        return replace(parts[0], name="the recordings", frame=frame, place="case")
    columns = {name: own.array for name, own in frame.items() if not table.match(str(name))}
    return replace(table, frame=table.frame.assign(**columns))


def _with_annotations(
    table: Table | None, plans: list[Plan], names: np.ndarray, old_rules: bool
) -> Table:
    """`names` are those of each case's record."""
    if table is None:
        table = Table("the annotations", pd.DataFrame(index=names), "record")
    symbols = np.concatenate([plan.labels for plan in plans])
    # Categories are declared words, so the beat `?` is no gap.
    declared = symbols if old_rules else pd.Categorical(symbols)
    return replace(table, frame=table.frame.assign(annotation=declared))


def _patients(records: list[Record], notes: list[str]) -> np.ndarray | None:
    """Where some records share one. A code that all files have may be a mere `anonymous`."""
    patients = [record.patient or f"of {record.name}" for record in records]
    if (count := len(set(patients))) in (1, len(records)):
        return None
    if count < LEAST_PATIENTS:
        notes.append(
            "The recordings name two patients, too few to hold one out, so scores on a drawn "
            "split say nothing about new patients."
        )
        return None
    return np.array(patients, dtype=object)


def _intervals(
    records: list[Record],
    plans: list[Plan],
    rate: float,
    cases: list[np.ndarray] | np.ndarray,
    has_absolute: bool,
) -> np.ndarray | None:
    """Marks that are no beats have gaps, and so have the columns that are left out."""
    if all(plan.rhythm is None for plan in plans):
        return None
    intervals, done = np.full((len(cases), len(INTERVALS)), np.nan), 0
    for record, plan in zip(records, plans, strict=True):
        if plan.rhythm is not None:
            intervals[done : done + len(plan.starts), :-1] = plan.rhythm
            for rows in plan.stretches(record, rate):  # a pause begins anew, as for the rhythm
                own = slice(done + rows[0], done + rows[-1] + 1)
                intervals[own, -1] = beat_functions().likeness(cases[own])
        done += len(plan.starts)
    intervals[:, : 0 if has_absolute else len(ABSOLUTE)] = np.nan
    return intervals.round(6)
