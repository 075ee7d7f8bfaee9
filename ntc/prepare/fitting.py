"""Fit a preparation to the cases that may be trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import ModuleType

import numpy as np

from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.cases import Cases
from ntc.prepare.execution import load_source
from ntc.prepare.preparation import ClassLabel, Column, Preparation
from ntc.prepare.python_source import wrapper_source

MEDIAN_SAMPLE = 100_000
MOST_CLASSES = 1000
UNIT_RANGE = (0.1, 0.9)
DRIVER_LAGS = 12
REACH_MARGIN = 2.0


def wrapper(preparation: Preparation, forward: object = None) -> ModuleType:
    """The very code that model.py holds around its network."""
    module = load_source(f"import numpy as np\n\n{wrapper_source(preparation)}")
    vars(module)["forward"] = forward
    return module


def fit_columns(
    form: Preparation, cases: Cases, rows: np.ndarray, notes: list[str], *, prune: bool
) -> Preparation:
    """Find each input's fill and categories. With `prune`, constant columns are left out."""
    if form.signal:
        return _fit_channels(form, cases, rows)
    newest: dict[str, int] = {}
    for at, (column, _) in enumerate(form.slots):
        newest.setdefault(column.name, at)
    columns, constant = [], []
    for column in form.inputs:
        at = newest[column.name]
        values = cases.values[rows, at]
        present = values[~np.isnan(values)]
        if prune and column.name not in form.targets and (not len(present) or not np.ptp(present)):
            constant.append(column.name)
        elif column.categories:
            seen = sorted(set(cases.words[at][np.unique(present).astype(int)]))
            columns.append(replace(column, categories=tuple(seen) or column.categories[:1]))
        else:
            columns.append(replace(column, fill=_median(present)))
    if not columns:
        raise InputError(f"every input is constant in the training rows: {listed(constant)}")
    if constant:
        notes.append(f"Left unused, as constant in the training rows: {listed(constant)}.")
    if form.forecast:
        known = tuple(name for name in form.forecast.known if name not in constant)
        form = replace(form, forecast=replace(form.forecast, known=known))
    return replace(form, inputs=tuple(columns))


def note_gaps(form: Preparation, cases: Cases, notes: list[str]) -> None:
    if form.signal or form.forecast:
        return
    counts = np.isnan(cases.values).sum(axis=0)
    if counts.any():
        names = [column.name for column, count in zip(form.inputs, counts, strict=True) if count]
        notes.append(
            f"Filled {counted(int(counts.sum()), 'gap')} in {listed(names)} with the training "
            "median, or with no category."
        )


def _median(values: np.ndarray) -> float:
    return float(np.median(values[:: len(values) // MEDIAN_SAMPLE + 1])) if len(values) else 0.0


def _fit_channels(form: Preparation, cases: Cases, rows: np.ndarray) -> Preparation:
    assert form.signal is not None
    stride = len(rows) * cases.values[0, 0].size // (10 * MEDIAN_SAMPLE) + 1
    channels: list[Column] = []
    for at, column in enumerate(form.inputs):
        values = cases.values[rows[::stride], at]
        channels.append(replace(column, fill=_median(values[~np.isnan(values)])))
    signal = form.signal
    if signal.any_length:
        reached = (~np.isnan(cases.values)).any(axis=1)[rows].any(axis=0)
        signal = replace(signal, size=(len(reached) - int(reached[::-1].argmax()),))
    return replace(form, inputs=tuple(channels), signal=signal)


def fit_labels(y: np.ndarray, target: str) -> tuple[ClassLabel, ...]:
    labels = sorted(set(y.tolist()))
    if len(labels) == 1:
        raise InputError(
            f"the training cases have one class only, `{labels[0]}`: a classifier needs two"
        )
    if len(labels) > MOST_CLASSES or (len(y) > 20 and 2 * len(labels) > len(y) + 10):
        raise InputError(
            f"`{target}` has {len(labels):,} different labels in {len(y):,} cases, such as "
            f"{listed(labels, 3)}: too many for classes. Name another column with --target"
        )
    return tuple(labels)


def fit_scaling(form: Preparation, parts: Sequence[Cases], scale: str) -> Preparation:
    """`form` has its fills and categories, so its `prepare` gives unscaled features."""
    per_case = scale == "case" and form.signal is not None
    prepare = wrapper(form).prepare
    count = form.signature.input[0]
    offsets, scales = np.zeros(count), np.ones(count)
    if not per_case:
        batches = (prepare(batch) for part in parts for batch in part.batches())
        offsets, scales = _scaling(batches, scale)
    sources: dict[str, tuple[float, float]] = {}
    if not form.labels:
        targets = _scaling((first_steps(part, form) for part in parts), scale)
        sources = dict(zip(form.targets, zip(*targets, strict=True), strict=True))
        form = replace(form, target_offset=_plain(targets[0]), target_scale=_plain(targets[1]))
    if not form.signal:
        # All lags of a column share its scaling, and a category stays 0 or 1.
        sources = sources if form.forecast else {}
        for column in form.inputs:
            sources |= dict.fromkeys(column.feature_names() if column.categories else (), (0, 1))
        for at, feature in enumerate(form.signature.features):
            offsets[at], scales[at] = sources.setdefault(feature.name, (offsets[at], scales[at]))
    return replace(
        form, per_case=per_case, input_offset=_plain(offsets), input_scale=_plain(scales)
    )


def first_steps(cases: Cases, form: Preparation) -> np.ndarray:
    """The targets of the graph, which makes one step: (cases, outputs)."""
    assert cases.y is not None
    return cases.y.reshape(len(cases), form.horizon, form.outputs)[:, 0]


def _plain(values: np.ndarray) -> tuple[float, ...]:
    return tuple(values.tolist())


def _scaling(batches: Iterable[np.ndarray], scale: str) -> tuple[np.ndarray, np.ndarray]:
    """The offset and scale along the second axis."""
    rows = []
    with np.errstate(over="ignore", invalid="ignore"):
        for x in batches:
            axes = (0, *range(2, x.ndim))
            size = np.full(x.shape[1], x.size / x.shape[1])
            rows.append((size, x.mean(axes), x.var(axes), x.min(axes), x.max(axes)))
        sizes, means, variances, lows, highs = np.array(rows).transpose(1, 0, 2)
        mean = np.average(means, axis=0, weights=sizes)
        variance = np.average(variances + (means - mean) ** 2, axis=0, weights=sizes)
    if not np.isfinite(variance).all():
        raise InputError("the data has values beyond 1e150, too large to scale: change their unit")
    low, span = lows.min(axis=0), highs.max(axis=0) - lows.min(axis=0)
    varies = (span > 0) & (variance > 0)
    if scale == "none":
        return np.zeros_like(mean), np.ones_like(mean)
    if scale == "magnitude":
        magnitude = np.sqrt(variance + mean**2)
        return np.zeros_like(mean), np.where(magnitude > 0, magnitude, 1.0)
    if scale == "unit":
        width = np.where(varies, span / (UNIT_RANGE[1] - UNIT_RANGE[0]), 1.0)
        return low - np.where(varies, UNIT_RANGE[0], 0.5) * width, width
    return np.where(varies, mean, low), np.where(varies, np.sqrt(variance), 1.0)


def fit_rolling(form: Preparation, windows: np.ndarray) -> Preparation:
    """Fit what rolls a one-step model forward, from raw cases in time order."""
    forecast = form.forecast
    if forecast is None or forecast.horizon == 1:
        return form
    window = len(forecast.window)
    starts = {column.name: at * window for at, column in enumerate(form.lagged)}
    autoregressions = []
    for name in form.drivers:
        own = windows[:, starts[name] : starts[name] + min(window, DRIVER_LAGS)]
        autoregressions.append(_plain(_autoregression(own[:-1], own[1:, 0])))
    newest = windows[:, [starts[name] for name in form.targets + form.drivers]]
    steps = np.minimum(np.arange(1, forecast.horizon + 1), len(newest) - 1)
    moves = [np.abs(newest[step:] - newest[:-step]).max(axis=0) for step in steps]
    reach = REACH_MARGIN * np.maximum.accumulate(moves)
    peak = np.abs(newest).max(axis=0)
    return replace(
        form,
        forecast=replace(
            forecast,
            autoregressions=tuple(autoregressions),
            reach=tuple(map(_plain, reach)),
            peak=_plain(np.where(peak > 0, peak, 1.0)),
        ),
    )


def _autoregression(past: np.ndarray, following: np.ndarray) -> np.ndarray:
    centre = past.mean(axis=0)
    weights = np.linalg.lstsq(past - centre, following - following.mean(), rcond=1e-6)[0]
    return np.append(following.mean() - centre @ weights, weights)
