"""The cases of all series in a table, for one model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ntc.data.columns.roles import Roles
from ntc.data.columns.zones import clock_of
from ntc.data.dataset import Reading
from ntc.data.held_out import VALID_SHARE
from ntc.data.options import SeriesOptions, items
from ntc.data.series.lags_and_seasons import with_lags_and_seasons
from ntc.data.series.reading import Panel, Series
from ntc.data.series.shared_cuts import as_numbers, with_shared_cuts
from ntc.data.series.timeline import Timeline, find_timeline, follow_calendar, format_1_timeline
from ntc.data.series.windows import Repairs, TooShort, Windows
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.calendar import MONTH, UNITS, Calendar
from ntc.prepare.cases import BY_CASE, Cases, check_size
from ntc.prepare.preparation import Direct, Forecast, Preparation

LONGEST_LAG = 10_000
LONGEST_HORIZON = 10_000
MOST_NAMED = 5
MOST_ORIGINS, MOST_VALUES, LEAST_ORIGINS = 4000, 3_000_000, 4
"""A direct forecast trains on so many origins, with so many values, or the least of each series."""
MORE_PREDICTED = 10
CYCLE_LENGTHS = {"day": UNITS["day"], "week": UNITS["week"], "month": MONTH, "year": 12 * MONTH}

Cut = Callable[[Windows, Repairs], tuple[Cases, np.ndarray]]


def forecast_preparation(roles: Roles, options: SeriesOptions) -> Preparation:
    """Without --lags it has none yet: they follow from the calendar and the rows."""
    lags = () if options.lags is None else _given_lags(options.lags)
    horizon = 1 if options.horizon is None else options.horizon
    if not 1 <= horizon <= LONGEST_HORIZON:
        raise InputError(f"--horizon is from 1 to {LONGEST_HORIZON:,}, not {horizon}")
    for column in roles.inputs:
        if roles.table.kind(column.name) in ("empty", "date"):
            raise InputError(f"the column `{column.name}` has no numbers to forecast")
        if column.categories and column.name not in roles.known:
            raise InputError(f"`{column.name}` is text, which a forecast takes only with --known")
    non_negative = () if options.floor == "none" or options.old_rules else tuple(roles.targets)
    forecast = Forecast(lags, horizon, tuple(roles.known), roles.date)
    if options.summaries is None:
        return roles.preparation(replace(forecast, non_negative=non_negative))
    if len(roles.targets) > 1:
        raise InputError(
            f"a direct forecast has one target, not {listed(roles.targets)}: make them the series "
            "of one long table, or use a grammar such as `sigma-pi`"
        )
    direct = Direct(tuple(items(options.summaries)), floor=bool(non_negative))
    return roles.preparation(replace(forecast, direct=direct))


def _given_lags(text: str) -> tuple[int, ...]:
    entries = items(text)
    if not entries or not all(e.isdecimal() and 1 <= int(e) <= LONGEST_LAG for e in entries):
        raise InputError(
            f"--lags takes a count or a list such as 1,2,12, each from 1 to {LONGEST_LAG:,}, "
            f"not `{text}`"
        )
    chosen = sorted(set(map(int, entries)))
    return tuple(chosen if "," in text else range(1, chosen[0] + 1))


def refuse_other_lags(forecast: Forecast, options: SeriesOptions) -> None:
    spellings = {",".join(map(str, forecast.lags))}
    if forecast.lags == tuple(range(1, len(forecast.lags) + 1)):
        spellings.add(str(len(forecast.lags)))
    given = options.lags and options.lags.replace(" ", "").strip(",")
    is_among = forecast.direct and options.lags and {*_given_lags(options.lags)} <= {*forecast.lags}
    if given and given not in spellings and not is_among:
        raise InputError(f"the model was trained with --lags {min(spellings, key=len)}")
    if options.horizon not in (None, forecast.horizon):
        raise InputError(f"the model was trained with --horizon {forecast.horizon}")
    options.refuse("floor", "is for training: a model keeps the floor that it was trained with")


def training_cases(
    panel: Panel, preparation: Preparation, options: SeriesOptions, share: float, notes: list[str]
) -> Reading:
    """With the calendar, the seasons and the lags that the rows before the test suggest."""
    assert preparation.forecast is not None
    longest = max(panel.series, key=lambda series: len(series.rows))
    calendar = None
    if panel.date and not options.old_rules:
        calendar = _shared_calendar(panel, find_timeline(longest.clock).calendar)
        notes.append(f"The time step of `{panel.date}` is {calendar}.")
    forecast = replace(preparation.forecast, date=panel.date, group=panel.group, calendar=calendar)
    if calendar and calendar.unit != "number":
        cycles = items(options.cycles)
        if forecast.direct:  # With fewer steps to a cycle, its phase tells next to nothing.
            cycles = [each for each in cycles if CYCLE_LENGTHS[each] > 3.5 * calendar.length]
        forecast = replace(forecast, cycles=tuple(cycles))
    forecast = with_lags_and_seasons(panel, replace(preparation, forecast=forecast), share)
    preparation = replace(preparation, forecast=forecast)
    if forecast.direct or options.lags is None:
        notes.append(_describe_choices(forecast))
    if panel.unused:
        notes.append(f"Left unused: {listed(panel.unused)}; --inputs and --known add columns.")
    return split_cases(panel, preparation, options, share, notes, f"the series `{longest.name}`")


def split_cases(
    panel: Panel,
    preparation: Preparation,
    options: SeriesOptions,
    share: float,
    notes: list[str],
    whose: str = "the model",
) -> Reading:
    """Split in time: at the same dates if the series run side by side, and else each by itself."""
    calendar = preparation.forecast and preparation.forecast.calendar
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

    return _cut(shared or panel, preparation, options, cut, whose, notes)


def _describe_choices(forecast: Forecast) -> str:
    periods = " and ".join(map(str, forecast.periods))
    seasons = f"A season has {periods} steps" if periods else "No season is known"
    if forecast.direct:
        return f"{seasons}. Each forecast looks back on up to {forecast.direct.history:,} values."
    return f"{seasons}. The lags are {', '.join(map(str, forecast.lags))}; --lags names others."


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
    refuse_other_panel(panel, preparation)
    cut = Windows.for_prediction
    reading = _cut(panel, preparation, options, cut, "the model", notes, MORE_PREDICTED)
    return reading._replace(parts=None) if panel.series[0].parts is None else reading


def refuse_other_panel(panel: Panel, preparation: Preparation) -> None:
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


def _cut(
    panel: Panel,
    preparation: Preparation,
    options: SeriesOptions,
    cut: Cut,
    whose: str,
    notes: list[str],
    more: int = 1,
) -> Reading:
    """`whose` says where the preparation's calendar is from, and `more` multiplies the origins."""
    assert preparation.forecast is not None
    calendar = preparation.forecast.calendar if panel.date else None
    screened = options.spikes != "keep" and not options.old_rules
    repairs, pieces, short, size = Repairs(), [], {}, 0
    direct, width = preparation.forecast.direct, len(preparation.slots) + 3 * preparation.horizon
    most = more * min(MOST_ORIGINS, MOST_VALUES // width) // len(panel.series)
    most = max(most, LEAST_ORIGINS, preparation.horizon + 1 if more > 1 else 0)
    placed: dict[bytes, tuple[Timeline, np.ndarray]] = {}
    for series in panel.series:
        if panel.group and not direct and len(series.rows) < max(preparation.forecast.lags):
            short[series.name] = TooShort("too few rows: every series is shorter than the lags")
            continue
        dates = b"".join(as_numbers(own).tobytes() for own in series.clock)
        if dates not in placed:  # Many series have the same.
            timeline = _timeline(series, calendar, whose, bool(options.old_rules))
            placed[dates] = timeline, timeline.labels(timeline.ticks[-1] + 1 + preparation.horizon)
        timeline, ids = placed[dates]
        repairs.counts["irregular"] += not timeline.calendar.regular
        size += (min(timeline.ticks[-1], 2 * most) if direct else timeline.ticks[-1] + 1) * width
        check_size(size, "give fewer --lags or --rows")
        try:
            windows = Windows(panel, series, timeline, ids, preparation, screened, most)
            pieces.append(cut(windows, repairs))
        except TooShort as problem:
            short[series.name] = problem
    if not pieces:
        raise next(iter(short.values()))
    if short:
        notes.append(f"Left out {len(short):,} series with too few values: {listed(list(short))}.")
    notes += _describe(repairs, preparation.forecast, most)
    cases, parts = zip(*pieces, strict=True)
    joined = _joined(cases) if preparation.forecast.group else cases[0]
    return Reading(joined, preparation, parts=np.concatenate(parts), ordered=True)


def _timeline(series: Series, calendar: Calendar | None, whose: str, old_rules: bool) -> Timeline:
    if old_rules:
        return format_1_timeline(series.clock)
    if calendar is None:
        return find_timeline(series.clock)
    this = f"the series `{series.name}`" if series.name else "this data"
    return follow_calendar(series.clock, calendar, whose, this)


def _joined(parts: tuple[Cases, ...]) -> Cases:
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in (*BY_CASE, "past")
        if getattr(parts[0], name) is not None
    }
    starts = np.cumsum([0, *(len(np.asarray(part.past)) for part in parts[:-1])])
    arrays["origins"] += np.repeat(starts, list(map(len, parts)))
    if (spreads := arrays.get("spreads")) is not None:
        unknown = np.isnan(spreads)  # Of series that were always 0.
        spreads[unknown] = 1.0 if unknown.all() else np.median(spreads[~unknown])
        arrays["row_weights"] = arrays.get("row_weights", 1.0) / spreads**2
    shared = [name for name in parts[0].naive if all(name in part.naive for part in parts)]
    return replace(
        parts[0],
        naive={name: np.concatenate([part.naive[name] for part in parts]) for name in shared},
        ahead={name: steps for part in parts for name, steps in part.ahead.items()},
        **arrays,  # type: ignore[arg-type]
    )


def _describe(repairs: Repairs, forecast: Forecast, most: int) -> list[str]:
    counts, wild = repairs.counts, repairs.wild
    more = f"; and {len(wild) - MOST_NAMED:,} more" * (len(wild) > MOST_NAMED)
    moved = ", moved by the season" * bool(forecast.direct and forecast.periods)
    notes = {
        "irregular": "The dates are not evenly spaced, so each row counts as one step.",
        "absent": f"{counted(counts['absent'], 'date')} had no row, and counted as a gap.",
        "gaps": f"Filled {counted(counts['gaps'], 'gap')} with the last value before each{moved}; "
        "no filled value serves as a target.",
        "wild": f"Took {counted(len(wild), 'gross outlier')} as missing, in training, scores and "
        f"forecasts: {'; '.join(wild[:MOST_NAMED])}{more}. For a real spike, give --spikes keep.",
        "closed": "A day of the week on which a series never has a row gets no forecast"
        + f": {listed(repairs.closed)}" * any(repairs.closed)
        + ".",
        "latest": f"To bound time and memory, only a series' latest {most:,} dates are predicted.",
        "unknown": f"To forecast {counted(forecast.horizon, 'step')} past the end, add rows "
        "with the known columns filled in and the target empty.",
    }
    counts.update(wild=len(wild), closed=len(repairs.closed))
    return [note for kind, note in notes.items() if counts[kind]]
