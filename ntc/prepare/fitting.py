"""Fits the steps for the inputs to the training cases, and notes gaps and unseen words."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ntc.diagnostics import InputError, counted, listed
from ntc.ops.data_blocks import PHASES
from ntc.prepare.cases import Cases
from ntc.prepare.preparation import Column, Preparation
from ntc.prepare.steps.encoder import LOST_BY_PANDAS
from ntc.prepare.steps.scaling import Scaling

MEDIAN_SAMPLE = 100_000


def fit_columns(
    preparation: Preparation,
    cases: Cases,
    rows: np.ndarray,
    notes: list[str],
    *,
    prune: bool,
    wanted: Sequence[str] = (),
) -> Preparation:
    """Find each input's fill and categories. With `prune`, constant columns go unless `wanted`."""
    if preparation.covariates and cases.covariates is not None:
        table = fit_columns(preparation.covariates, cases.covariates, rows, notes, prune=prune)
        preparation = replace(preparation, covariates=table)
    if preparation.signal:
        return _fit_channels(preparation, cases, rows, notes)
    newest: dict[str, int] = {}
    for at, (column, _) in enumerate(preparation.slots):
        newest.setdefault(column.name, at)
    columns, constant = [], []
    for column in preparation.inputs:
        at = newest[column.name]
        values = cases.values[rows, at]
        present = values[~np.isnan(values)]
        is_constant = prune and not (len(present) and (column.name in wanted or np.ptp(present)))
        if is_constant and column.name not in preparation.targets:
            constant.append(column.name)
        elif column.categories:
            seen = sorted(set(cases.words[at][np.unique(present).astype(int)]))
            lost = _gap_words(seen, len(present) < len(values), preparation.from_text)
            categories = tuple(seen) or column.categories[:1]
            columns.append(replace(column, categories=categories, gap_words=lost))
        else:
            columns.append(replace(column, fill=_median(present)))
    if not columns:
        raise InputError(f"every input is constant in the training rows: {listed(constant)}")
    if constant:
        notes.append(f"Left unused, as constant in the training rows: {listed(constant)}.")
    if preparation.forecast:
        known = tuple(name for name in preparation.forecast.known if name not in constant)
        preparation = replace(preparation, forecast=replace(preparation.forecast, known=known))
    return replace(preparation, inputs=tuple(columns))


def _gap_words(categories: list[str], has_gaps: bool, from_text: bool) -> tuple[str, ...]:
    """A table that pandas has read already shows that a NaN in it is a true gap."""
    lost = tuple(word for word in categories if word in LOST_BY_PANDAS)
    return lost if not has_gaps else ("", *lost) if lost and from_text else ()


def note_gaps(preparation: Preparation, cases: Cases, notes: list[str]) -> None:
    if preparation.covariates and cases.covariates is not None:
        note_gaps(preparation.covariates, cases.covariates, notes)
    if not preparation.is_table:
        return
    counts = np.isnan(cases.values).sum(axis=0)
    counts[[column.name in preparation.unread for column in preparation.inputs]] = 0
    if counts.any():
        names = [preparation.inputs[at].name for at in np.flatnonzero(counts)]
        notes.append(
            f"Filled {counted(int(counts.sum()), 'gap')} in {listed(names)} with the training "
            "median, or with no category."
        )


def note_unseen(cases: Cases, preparation: Preparation, notes: list[str]) -> None:
    if preparation.covariates and cases.covariates is not None:
        note_unseen(cases.covariates, preparation.covariates, notes)
    given = cases.y.tolist() if preparation.labels and cases.y is not None else []
    if unseen := sorted(set(given) - {None, *preparation.labels}, key=str):
        notes.append(f"Labels that training did not see count as errors: {listed(unseen)}.")
    for at, words in cases.words.items():
        column, lag = preparation.slots[at]
        codes = cases.values[:, at]
        seen = set(words[np.unique(codes[~np.isnan(codes)]).astype(int)])
        if not lag and (new := sorted(seen - set(column.categories))):
            notes.append(
                f"`{column.name}` has categories that training did not see: {listed(new)}."
            )


def _median(values: np.ndarray) -> float:
    return float(np.median(values[:: len(values) // MEDIAN_SAMPLE + 1])) if len(values) else 0.0


def _fit_channels(
    preparation: Preparation, cases: Cases, rows: np.ndarray, notes: list[str]
) -> Preparation:
    assert preparation.signal is not None
    stride = len(rows) * cases.values[0, 0].size // (10 * MEDIAN_SAMPLE) + 1
    channels: list[Column] = []
    for at, column in enumerate(preparation.inputs):
        values = cases.values[rows[::stride], at]
        channels.append(replace(column, fill=_median(values[~np.isnan(values)])))
    signal = preparation.signal
    if signal.any_length:
        reached = (~np.isnan(cases.values)).any(axis=1)[rows].any(axis=0)
        signal = replace(signal, size=(len(reached) - int(reached[::-1].argmax()),))
    if not preparation.reading.get("old_rules") and (levels := _levels(cases.values, rows)):
        signal = replace(signal, levels=levels)
        notes.append(
            f"Constant within each case: {listed(channels[at].name for at in levels)}. So as not "
            "to erase such a channel, `scale = case` standardises it across the cases."
        )
    return replace(preparation, inputs=tuple(channels), signal=signal)


def _levels(values: np.ndarray, rows: np.ndarray) -> tuple[int, ...]:
    def varies(samples: np.ndarray) -> bool:
        return bool(np.fmax.reduce(samples, None) > np.fmin.reduce(samples, None))

    channels = range(values.shape[1])
    return tuple(at for at in channels if not any(varies(values[row, at]) for row in rows))


def fit_input_scaling(preparation: Preparation, parts: Sequence[Cases], method: str) -> Preparation:
    """`preparation` has all else already, so its `prepare` gives unscaled features."""
    if table := preparation.covariates:
        beside = [part.covariates for part in parts if part.covariates is not None]
        preparation = replace(preparation, covariates=fit_input_scaling(table, beside, method))
    if method == "case" and preparation.signal and not preparation.signal.levels:
        return replace(preparation, per_case=True)
    prepare = preparation.source().load().prepare
    scaling = Scaling.fit((prepare(batch) for part in parts for batch in part.batches()), method)
    if method == "case" and preparation.signal:
        kept = np.isin(range(len(preparation.inputs)), preparation.signal.levels)
        offset, scale = np.where(kept, [scaling.offset, scaling.scale], [[0.0], [1.0]]).tolist()
        scaling = replace(scaling, offset=tuple(offset), scale=tuple(scale))
        return replace(preparation, per_case=True, input_scaling=scaling)
    if preparation.signal:
        return replace(preparation, input_scaling=scaling)
    # All lags of a column share its scaling, and a category stays 0 or 1.
    forecast = preparation.targets if preparation.forecast else ()
    shared = {name: preparation.target_scaling.at(at) for at, name in enumerate(forecast)}
    for column in preparation.inputs:
        shared |= dict.fromkeys(column.feature_names() if column.categories else (), (0.0, 1.0))
    for cycle in preparation.forecast.cycles if preparation.forecast else ():
        shared[PHASES[cycle]] = 0.0, 1.0  # an angle
    features = enumerate(preparation.signature.features)
    pairs = [shared.setdefault(feature.name, scaling.at(at)) for at, feature in features]
    offsets, scales = zip(*pairs, strict=True)
    return replace(preparation, input_scaling=Scaling(offsets, scales))
