"""The cases of all series in a table, for one model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ntc.data.columns.roles import Roles
from ntc.data.columns.zones import clock_of
from ntc.data.dataset import Reading
from ntc.data.options import SeriesOptions, items
from ntc.data.series.reading import Panel
from ntc.data.series.shared_cuts import with_shared_cuts
from ntc.data.series.timeline import find_timeline, follow_calendar, format_1_timeline
from ntc.data.series.windows import Repairs, TooShort, Windows
from ntc.data.splits import VALID_SHARE
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.calendar import Calendar
from ntc.prepare.cases import Cases, check_size
from ntc.prepare.preparation import Forecast, Preparation

LONGEST_LAG = 10_000
LONGEST_HORIZON = 10_000
MOST_NAMED = 5

Cut = Callable[[Windows, Repairs], tuple[Cases, np.ndarray]]


def forecast_preparation(roles: Roles, options: SeriesOptions) -> Preparation:
    entries = items(options.lags)
    if not entries or not all(e.isdecimal() and 1 <= int(e) <= LONGEST_LAG for e in entries):
        raise InputError(
            f"--lags takes a count or a list such as 1,2,12, each from 1 to {LONGEST_LAG:,}, "
            f"not `{options.lags}`"
        )
    chosen = sorted(set(map(int, entries)))
    lags = chosen if "," in str(options.lags) else range(1, chosen[0] + 1)
    horizon = 1 if options.horizon is None else options.horizon
    if not 1 <= horizon <= LONGEST_HORIZON:
        raise InputError(f"--horizon is from 1 to {LONGEST_HORIZON:,}, not {horizon}")
    for column in roles.inputs:
        if roles.table.kind(column.name) in ("empty", "date"):
            raise InputError(f"the column `{column.name}` has no numbers to forecast")
        if column.categories and column.name not in roles.known:
            raise InputError(f"`{column.name}` is text, which a forecast takes only with --known")
    non_negative = () if options.floor == "none" or options.old_rules else tuple(roles.targets)
    forecast = Forecast(
        tuple(lags), horizon, tuple(roles.known), roles.date, non_negative=non_negative
    )
    return roles.preparation(forecast)


def refuse_other_lags(forecast: Forecast, options: SeriesOptions) -> None:
    spellings = {",".join(map(str, forecast.lags))}
    if forecast.lags == tuple(range(1, len(forecast.lags) + 1)):
        spellings.add(str(len(forecast.lags)))
    if options.lags and options.lags.replace(" ", "").strip(",") not in spellings:
        raise InputError(f"the model was trained with --lags {min(spellings, key=len)}")
    if options.horizon not in (None, forecast.horizon):
        raise InputError(f"the model was trained with --horizon {forecast.horizon}")
    options.refuse("floor", "is for training: a model keeps the floor that it was trained with")


def training_cases(
    panel: Panel, preparation: Preparation, options: SeriesOptions, share: float, notes: list[str]
) -> Reading:
    """Split in time: at the same dates if the series run side by side, and else each by itself."""
    assert preparation.forecast is not None
    longest = max(panel.series, key=lambda series: len(series.rows))
    calendar = None
    if panel.date and not options.old_rules:
        calendar = _shared_calendar(panel, find_timeline(longest.clock).calendar)
        notes.append(f"The time step of `{panel.date}` is {calendar}.")
    forecast = replace(preparation.forecast, date=panel.date, group=panel.group, calendar=calendar)
    if calendar and calendar.unit != "number":
        forecast = replace(forecast, cycles=tuple(items(options.cycles)))
    if panel.unused:
        notes.append(f"Left unused: {listed(panel.unused)}; --inputs and --known add columns.")
    shared = with_shared_cuts(panel, preparation, share) if panel.group and calendar else None
    if panel.group:
        when = "at the same dates" if shared else "in time"
        notes.append(
            f"`{panel.group}` tells {len(panel.series):,} series apart. They share one model, each "
            f"is split {when}, and each counts in training by errors relative to its usual step."
        )

    def cut(windows: Windows, repairs: Repairs) -> tuple[Cases, np.ndarray]:
        cases, parts = windows.for_training(share, repairs)
        if panel.group and not shared and "valid" not in parts:
            rows = np.flatnonzero(parts == "train")
            parts[rows[len(rows) - max(1, round(VALID_SHARE * len(rows))) :]] = "valid"
        return cases, parts

    whose = f"the series `{longest.name}`"
    return _cut(
        shared or panel, replace(preparation, forecast=forecast), options, cut, whose, notes
    )


def _shared_calendar(panel: Panel, longest: Calendar) -> Calendar:
    """What is closed for the longest series may be open for another, and its gaps be filled."""
    if not panel.group:
        return longest
    first, *others = (series.clock.local for series in panel.series)
    shared = find_timeline(clock_of(first.append(others).unique().sort_values())).calendar
    is_finer = longest.regular and shared.length != longest.length
    return (
        shared
        if shared.regular and not is_finer and (longest.weekdays or not longest.regular)
        else longest
    )


def prediction_cases(
    panel: Panel, preparation: Preparation, options: SeriesOptions, notes: list[str]
) -> Reading:
    assert preparation.forecast is not None
    if panel.group and not preparation.forecast.group:
        raise InputError(
            f"the model was trained on one series, but `{panel.group}` tells several apart here: "
            "give one at a time, or train on the whole table"
        )
    if preparation.forecast.cycles and panel.series[0].clock.local.dtype.kind != "M":
        raise InputError(
            "the model reads the calendar, so it needs dates, as training had in "
            f"`{preparation.forecast.date}`: add them, or name their column with --date"
        )
    reading = _cut(panel, preparation, options, Windows.for_prediction, "the model", notes)
    return reading._replace(parts=None) if panel.series[0].parts is None else reading


def _cut(
    panel: Panel,
    preparation: Preparation,
    options: SeriesOptions,
    cut: Cut,
    whose: str,
    notes: list[str],
) -> Reading:
    """`whose` says where the preparation's calendar is from."""
    assert preparation.forecast is not None
    calendar = preparation.forecast.calendar if panel.date else None
    screened = options.spikes != "keep" and not options.old_rules
    repairs, pieces, short, size = Repairs(), [], {}, 0
    for series in panel.series:
        if panel.group and len(series.rows) < max(preparation.forecast.lags):
            short[series.name] = TooShort("too few rows: every series is shorter than the lags")
            continue
        if options.old_rules:
            timeline = format_1_timeline(series.clock)
        elif calendar:
            this = f"the series `{series.name}`" if series.name else "this data"
            timeline = follow_calendar(series.clock, calendar, whose, this)
        else:
            timeline = find_timeline(series.clock)
        repairs.counts["irregular"] += not timeline.calendar.regular
        size += (timeline.ticks[-1] + 1) * (len(preparation.slots) + 3 * preparation.horizon)
        check_size(size, "give fewer --lags or --rows")
        try:
            windows = Windows(panel, series, timeline, preparation, screened)
            pieces.append(cut(windows, repairs))
        except TooShort as problem:
            short[series.name] = problem
    if not pieces:
        raise next(iter(short.values()))
    if short:
        notes.append(f"Left out {len(short):,} series with too few values: {listed(list(short))}.")
    notes += _describe(repairs, preparation.horizon)
    cases, parts = zip(*pieces, strict=True)
    joined = _joined(cases) if preparation.forecast.group else cases[0]
    return Reading(joined, preparation, parts=np.concatenate(parts), ordered=True)


def _joined(parts: tuple[Cases, ...]) -> Cases:
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("values", "y", "ids", "series", "row_weights")
    }
    unknown = np.isnan(row_weights := arrays["row_weights"])  # Of series that were always 0.
    row_weights[unknown] = 1.0 if unknown.all() else np.median(row_weights[~unknown])
    shared = [name for name in parts[0].naive if all(name in part.naive for part in parts)]
    return replace(
        parts[0],
        naive={name: np.concatenate([part.naive[name] for part in parts]) for name in shared},
        ahead={name: steps for part in parts for name, steps in part.ahead.items()},
        **arrays,  # type: ignore[arg-type]
    )


def _describe(repairs: Repairs, horizon: int) -> list[str]:
    counts, wild = repairs.counts, repairs.wild
    more = f"; and {len(wild) - MOST_NAMED:,} more" * (len(wild) > MOST_NAMED)
    notes = {
        "irregular": "The dates are not evenly spaced, so each row counts as one step.",
        "absent": f"{counted(counts['absent'], 'date')} had no row, and counted as a gap.",
        "gaps": f"Filled {counted(counts['gaps'], 'gap')} with the last value before each; "
        "no filled value serves as a target.",
        "wild": f"Took {counted(len(wild), 'gross outlier')} as missing, in training, scores and "
        f"forecasts: {'; '.join(wild[:MOST_NAMED])}{more}. For a real spike, give --spikes keep.",
        "unknown": f"To forecast {counted(horizon, 'step')} past the end, add rows with the "
        "known columns filled in and the target empty.",
    }
    return [note for kind, note in notes.items() if counts[kind] or (kind == "wild" and wild)]
