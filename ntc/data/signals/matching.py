"""Find a trained model's channels in new records."""

import numpy as np

from ntc.data.options import items
from ntc.data.readers.recordings import Record
from ntc.data.signals.channels import EITHER, conversion
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Preparation


def as_trained(
    records: list[Record],
    places: list[list[int]],
    spec: str,
    preparation: Preparation,
    notes: list[str],
) -> list[list[int]]:
    """Where the model's channels went by position, find them by their names and units."""
    assert preparation.signal
    layouts = preparation.signal.layouts
    if spec != preparation.reading.get("channels"):
        return places
    free = [at for at, item in enumerate(items(spec)) if item.isdecimal()]
    seen = [tuple(layout[at] for at in free) for layout in layouts]
    units = [preparation.inputs[at].unit.split(EITHER) for at in free]
    matched, new = [], set()
    for record, own in zip(records, places, strict=True):
        named = [place for at, place in enumerate(own) if at not in free]
        found = _match(record, [own[at] for at in free], named, seen, units)
        if found is None:
            takes = [f"{column.name} ({column.unit})" for column in preparation.inputs]
            has = [f"{column.name} ({column.unit})" for column in record.channels]
            raise InputError(
                f"the model takes {listed(takes)}, and by their names and units these are not "
                f"among the channels of record {record.name}, {listed(has)}. "
                "--channels picks them by name"
            )
        moved = dict(zip(free, found, strict=True))
        matched.append([moved.get(at, place) for at, place in enumerate(own)])
        for at, place in moved.items():
            if layouts and all(layout[at] != record.names[place].casefold() for layout in layouts):
                new.add(record.names[place])
    if changed := sum(own != given for own, given in zip(matched, places, strict=True)):
        notes.append(f"Put the channels of {counted(changed, 'record')} in the order of training.")
    if new:
        notes.append(
            f"Took channels that training did not have in their place: {listed(sorted(new))}."
        )
    return matched


def _match(
    record: Record,
    given: list[int],
    taken: list[int],
    seen: list[tuple[str, ...]],
    units: list[list[str]],
) -> list[int] | None:
    """An order seen in training, or else the one in which most names are where they were seen."""
    names = [name.casefold() for name in record.names]
    if not given or tuple(names[place] for place in given) in seen:
        return given
    for layout in seen:
        if all(names.count(name) == layout.count(name) == 1 for name in layout):
            return [names.index(name) for name in layout]
    from scipy.optimize import linear_sum_assignment

    known = [set(own) for own in zip(*seen, strict=True)] or [set() for _ in given]
    costs = np.full((len(given), len(names)), np.inf)
    for at, place in np.ndindex(costs.shape):
        name = names[place]
        # A channel of another input may stand in where both have one unit, as ECG leads do.
        others = zip(known, units, strict=True)
        foreign = name and any(name in own and unit != units[at] for own, unit in others)
        spare = place == given[at] or place not in taken
        if spare and conversion(record.channels[place].unit, units[at]):
            if name in known[at]:
                costs[at, place] = (place - given[at]) ** 2
            elif not foreign:
                costs[at, place] = (place - given[at]) ** 2 + len(names) ** 3
    try:
        return list(map(int, linear_sum_assignment(costs)[1]))
    except ValueError:
        return None
