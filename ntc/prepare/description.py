"""Plain text on the raw values that a model takes."""

from collections.abc import Iterator
from itertools import groupby

from ntc.ir import Feature
from ntc.prepare.preparation import Column, Preparation, Signal


def places_of(preparation: Preparation, start: int = 0) -> Iterator[tuple[Column, str]]:
    """For each column or run of its lags, where it lies in a raw case and what it is."""
    for (column, _), run in groupby(preparation.slots, lambda slot: (slot[0], (slot[1] or 0) > 0)):
        lags = [lag for _, lag in run]
        names = [str(Feature(column.name, lag)) for lag in lags]
        if len(lags) > 3 and abs((lags[0] or 0) - (lags[-1] or 0)) == len(lags) - 1:
            names[2:-1] = ["..."]
        place = f"{start}" if len(lags) == 1 else f"{start} to {start + len(lags) - 1}"
        yield column, f"{place}: {', '.join(names)}"
        start += len(lags)


def describe_inputs(preparation: Preparation) -> list[str]:
    if preparation.signal:
        return _describe_signal(preparation, preparation.signal)
    slots = preparation.slots
    lines = [f"predict(x) takes raw values of shape (cases, {len(slots)}). The columns are:"]
    lines += [f"  {text}{_remark(column)}" for column, text in places_of(preparation)]
    if preparation.forecast is None:
        lines.append("A gap (NaN) becomes the column's median in training.")
        if preparation.unread:
            lines.append(f"These make no difference: {', '.join(preparation.unread)}.")
        return lines
    if preparation.forecast.cycles:
        lines.append(
            "The phases are angles that come from the calendar. With the other columns in `values`"
            ", and the local dates (without a time zone) of the steps from t on in `dates`, "
            f"of shape (cases, {preparation.horizon}), x is np.hstack([values, phases(dates)])."
        )
    if preparation.direct:
        return [
            *lines,
            "t is the first step to forecast. Give NaN for a gap, and for the values before a "
            "series begins.",
        ]
    return [
        *lines,
        "t is the first step to forecast. Fill a gap with the last value before it. A gap (NaN) "
        "that is left takes the next older value in its row, or else the next newer one.",
    ]


def _describe_signal(preparation: Preparation, signal: Signal) -> list[str]:
    sizes = ", ".join(map(str, preparation.signature.input))
    axes = "samples" if len(signal.size) == 1 else "height, width"
    rate = f" at {signal.rate:g} Hz" if signal.rate else ""
    lines = [f"predict(x) takes raw values of shape (cases, {sizes}): channels, {axes}{rate}."]
    lines += [f"  {at}: {c.name}{_remark(c)}" for at, c in enumerate(preparation.inputs)]
    if len(signal.size) == 1:
        lines.append("A gap (NaN) takes the last value before it.")
    if signal.any_length:
        lines.append(
            f"x may be a list of cases of any lengths: each is cut after {signal.size[0]} samples "
            "or padded to that length with its last value."
        )
    if table := preparation.covariates:
        lines.append(
            "It needs a second argument, predict(x, covariates): a DataFrame with these columns, "
            f"or raw values of shape (cases, {len(table.inputs)}). A gap becomes the median in "
            "training, or no category."
        )
        lines += [f"  {at}: {c.name}{_remark(c)}" for at, c in enumerate(table.inputs)]
    if count := len(preparation.intervals):
        lines.append(
            f"intervals(seconds, x) gives the last {count} of them, from the times and the windows "
            "of all beats of a recording, whatever their kind. Logarithms are natural ones."
        )
    return lines


def _remark(column: Column) -> str:
    if column.categories:
        return f" (text: {', '.join(column.categories)})"
    return f" ({column.unit})" if column.unit else ""
