"""Signals as cases: one array, and the targets from their labels."""

from dataclasses import replace

import numpy as np

from ntc.data.columns.roles import Roles
from ntc.data.columns.subgroups import read_subgroups
from ntc.data.dataset import Reading
from ntc.data.leaks.subjects import crossing_groups
from ntc.data.readers.recordings import Signals
from ntc.diagnostics import InputError, counted
from ntc.prepare.cases import Cases, check_size
from ntc.prepare.preparation import Preparation, Signal


def signal_cases(
    signals: Signals, roles: Roles | None, preparation: Preparation | None, notes: list[str]
) -> Reading:
    trained = preparation.signal.rate if preparation and preparation.signal else None
    if trained and signals.rate and not np.isclose(signals.rate, trained, rtol=0.01, atol=0):
        raise InputError(
            f"the model takes a sample every {1 / trained:g} s, and this data has one every "
            f"{1 / signals.rate:g} s: resample it"
        )
    values, uneven = _stacked(signals.cases, preparation, notes)
    if values.size and np.isinf([end.reduce(values, None) for end in (np.fmin, np.fmax)]).any():
        case = signals.ids[np.isinf(values).reshape(len(values), -1).any(axis=1).argmax()]
        raise InputError(
            f"{signals.id_name} {case} has an infinite value: correct it, or make it NaN"
        )
    y, classes, parts, groups, row_weights = None, False, None, signals.records, None
    if roles:
        y, classes = roles.read_targets(preparation, notes, signals.classes)
        row_weights, parts = roles.read_row_weights(y), roles.read_parts()
        groups = roles.read_groups() if roles.options.group else groups
    is_new = preparation is None
    preparation = preparation or Preparation(
        signals.channels,
        tuple(roles.targets if roles else ()),
        signal=Signal(values.shape[2:], signals.rate, uneven, signals.layouts),
        reading={"channels": signals.channel_spec} if signals.channel_spec else {},
        multi_label=bool(roles and roles.is_multi_label),
    )
    is_free = roles is None or (roles.options.avoids_leaks and not roles.options.group)
    if signals.patients is not None and is_free:
        if parts is not None and len(crossing_groups(parts, signals.patients)):
            notes.append(
                "The split column puts one patient's recordings on more than one side, so the "
                "scores say nothing about new patients."
            )
        else:
            groups = signals.patients
            if is_new:
                notes.append(
                    "Recordings that name the same patient stay on one side of every split. "
                    "--splitting random undoes that."
                )
                preparation = replace(
                    preparation, reading=preparation.reading | {"subject": "patient"}
                )
    cases = Cases(values, y, signals.ids, signals.id_name, groups, row_weights=row_weights)
    if roles:
        cases = replace(cases, subgroups=read_subgroups(roles.table, roles.options))
    return Reading(cases, preparation, classes, parts, starts=signals.starts)


def _stacked(
    cases: list[np.ndarray] | np.ndarray, preparation: Preparation | None, notes: list[str]
) -> tuple[np.ndarray, bool]:
    """One array, in which short cases end in gaps, and whether there are any."""
    shapes = sorted({case.shape for case in cases})
    if gaps := sum(int(np.isnan(case).sum()) for case in cases):
        notes.append(f"Filled {counted(gaps, 'missing sample')} with the last value before each.")
    if preparation and preparation.signal:
        expected = preparation.signature.input
        for shape in shapes:
            free = preparation.signal.any_length and (len(shape), shape[0]) == (2, expected[0])
            if shape != expected and not free:
                raise InputError(
                    f"the model takes signals of shape {'x'.join(map(str, expected))} (channels by "
                    f"samples), not {'x'.join(map(str, shape))}: pick with --channels and --window"
                )
        if cut := sum(case.shape[-1] > expected[-1] for case in cases):
            notes.append(f"Cut {counted(cut, 'case')} after the model's {expected[-1]} samples.")
    if len(shapes) == 1:
        return np.asarray(cases, dtype=float), False
    if len({shape[0] for shape in shapes}) > 1:
        raise InputError(f"the cases have from {shapes[0][0]} to {shapes[-1][0]} channels")
    check_size(len(cases) * int(np.prod(shapes[-1])), "give a --window or a --stride")
    values = np.full((len(cases), *shapes[-1]), np.nan)
    for row, case in zip(values, cases, strict=True):
        row[:, : case.shape[1]] = case
    if not preparation:
        notes.append(
            f"The cases have {shapes[0][1]:,} to {shapes[-1][1]:,} samples. Each is padded with "
            "its last value, or cut, to the longest in training."
        )
    return values, True
