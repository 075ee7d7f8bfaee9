"""Find the same channels in every record, and agree on their units."""

from collections import Counter
from collections.abc import Sequence

from ntc.data.options import SignalOptions, items
from ntc.data.readers.recordings import Record
from ntc.data.readers.table import unique_names
from ntc.data.readers.units import factor
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Column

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
                f"the channel `{item}` is not in {counted(len(lacking), 'record')}, such as "
                f"{lacking[0].name}, which has {listed(lacking[0].names)}. "
                "--channels names others, where A/B takes the first that a record has"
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
        if options.old_rules:
            volts = set(spellings) <= {"V", "mV", "uV", "\N{MICRO SIGN}V"}
            kept = spellings[:1] if volts else spellings
        else:
            kept = [u for at, u in enumerate(spellings) if not conversion(u, spellings[:at])]
        units.append(EITHER.join(sorted(kept)))
        if len(kept) > 1 and not options.old_rules:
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
