"""Find the same channels in every record, and agree on their units."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ntc.data.options import SignalOptions, items
from ntc.data.readers.recordings import Record
from ntc.data.readers.table import unique_names
from ntc.data.readers.units import factor
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Column, Preparation

EITHER = " or "
"""Between the units of an input that holds one quantity or another, as PLETH/ABP does."""
Layouts = tuple[tuple[str, ...], ...]


def default_channels(records: list[Record], notes: list[str]) -> str:
    """The channels that all records have by name, or else by position."""
    names = records[0].names
    shared = [n for n in names if all(record.names.count(n) == 1 for record in records)]
    if shared and all(name and "," not in name and not name.isdecimal() for name in shared):
        if any(len(record.names) > len(shared) for record in records):
            notes.append(
                f"Used the channels that all records have, {listed(shared)}; see --channels."
            )
        return ",".join(shared)
    count = min(len(record.names) for record in records)
    if any(record.names != names for record in records):
        notes.append(
            f"No channel name is in all records, so the first {count} are taken by position; "
            "--channels picks by name or first match."
        )
    return ",".join(map(str, range(count)))


def find_channels(records: list[Record], spec: str) -> list[list[int]]:
    """Each record's positions of the channels."""
    if not items(spec):
        raise InputError("there are no channels to read")
    places = []
    for item in items(spec):
        found = [(record, _place(record, item)) for record in records]
        if lacking := [record for record, place in found if place is None]:
            raise InputError(
                f"--channels: `{item}` is not in {counted(len(lacking), 'record')}, such as "
                f"{lacking[0].name}, which has {listed(lacking[0].names)}. "
                "A/B takes the first that a record has"
            )
        places.append([place or 0 for _, place in found])
    return [list(own) for own in zip(*places, strict=True)]


def _place(record: Record, spec: str) -> int | None:
    """The position of a channel given by position, by name, or as the first of A/B."""
    folded = [name.casefold() for name in record.names]
    for choice in (spec, *map(str.strip, spec.split("/"))):
        if choice.isdecimal() and int(choice) < len(folded):
            return int(choice)
        if choice in record.names:
            return record.names.index(choice)
        if choice.casefold() in folded:
            return folded.index(choice.casefold())
    return None


def describe_channels(
    records: list[Record],
    places: list[list[int]],
    spec: str,
    options: SignalOptions,
    notes: list[str],
) -> tuple[tuple[Column, ...], Layouts]:
    """The inputs' names and units, and the names that records have there, the commonest first."""
    rows = [[r.channels[at] for at in own] for r, own in zip(records, places, strict=True)]
    inputs = list(zip(*rows, strict=True))
    names, units = [], []
    for item, chosen in zip(items(spec), inputs, strict=True):
        alike = len({channel.name for channel in chosen}) == 1 and chosen[0].name
        names.append(alike or (f"channel {item}" if item.isdecimal() else item))
        spellings = [unit for unit, _ in Counter(each.unit for each in chosen).most_common()]
        if options.signal_rules == 1:
            volts = set(spellings) <= {"V", "mV", "uV", "\N{MICRO SIGN}V"}
            kept = spellings[:1] if volts else spellings
        else:
            kept = [u for at, u in enumerate(spellings) if not conversion(u, spellings[:at])]
        units.append(EITHER.join(sorted(kept)))
        if len(kept) > 1 and options.signal_rules != 1:
            _refuse_mixed_units(records, chosen)
            others = {each.name for other in inputs if other is not chosen for each in other}
            moved = sorted({each.name for each in chosen} & others)
            if moved and not options.channels:
                raise InputError(
                    f"by position, channel {item} would mix {listed(kept)}, as {listed(moved)} "
                    "changes its place between records: give --channels, as in II/V,PLETH/ABP"
                )
            notes.append(f"`{names[-1]}` holds {units[-1]}, depending on the record.")
    columns = tuple(Column(n, unit=u) for n, u in zip(unique_names(names), units, strict=True))
    layouts = Counter(tuple(channel.name.casefold() for channel in row) for row in rows)
    return columns, tuple(layout for layout, _ in layouts.most_common())


def _refuse_mixed_units(records: list[Record], chosen: Sequence[Column]) -> None:
    """Channels of one name hold one quantity."""
    first: dict[str, tuple[str, str]] = {}
    for record, channel in zip(records, chosen, strict=True):
        unit, where = first.setdefault(channel.name.casefold(), (channel.unit, record.name))
        if factor(channel.unit, unit) is None:
            raise InputError(
                f"`{channel.name}` is in {unit} in record {where}, but in {channel.unit} in record "
                f"{record.name}, and these cannot be converted: correct the header, or leave the "
                "channel out with --channels"
            )


def conversion(own: str, units: list[str]) -> float | None:
    """The factor that brings a unit to one of `units`, if there is one."""
    return 1.0 if own in units else next(filter(None, (factor(own, u) for u in units)), None)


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
        notes.append(f"Took channels that training did not have in their place: {listed(sorted(new))}.")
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
