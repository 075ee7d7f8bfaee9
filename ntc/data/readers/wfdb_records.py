"""One WFDB record: its header, and its chosen channels in physical units at one rate."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb

from ntc.data.options import items
from ntc.data.readers.table_files import reading
from ntc.data.tables.table import unique_names
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import Column

VOLTS = {"V": 1.0, "mV": 1e-3, "uV": 1e-6, "\N{MICRO SIGN}V": 1e-6}


@dataclass(frozen=True)
class Record:
    name: str
    path: Path
    frames: int
    frame_rate: float
    channels: tuple[Column, ...]
    rates: tuple[float, ...]
    comments: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def length(self, rate: float) -> int:
        return round(self.frames * rate / self.frame_rate)

    def find(self, spec: str) -> int | None:
        """The position of a channel given by position, by name, or as the first of A/B."""
        folded = [name.casefold() for name in self.names]
        for choice in (spec, *map(str.strip, spec.split("/"))):
            if choice.isdecimal() and int(choice) < len(folded):
                return int(choice)
            if choice in self.names:
                return self.names.index(choice)
            if choice.casefold() in folded:
                return folded.index(choice.casefold())
        return None

    def read(
        self, places: list[int], units: list[str], rate: float, start: int, stop: int
    ) -> np.ndarray:
        """Samples `start` up to `stop`, counted at `rate`."""
        first = int(start * self.frame_rate / rate + 1e-6)
        last = min(self.frames, int(np.ceil(stop * self.frame_rate / rate - 1e-6)))
        distinct = sorted(set(places))
        with reading(self.path, "a WFDB record"):
            data = wfdb.read_record(
                self.path, layout="expanded", start=first, stop=last, channels=distinct
            )
        skip = start - round(first * rate / self.frame_rate)
        rows = []
        for place, unit in zip(places, units, strict=True):
            values = _resampled(data.signals.values[distinct.index(place)], self.rates[place], rate)
            if (own := self.channels[place].unit) in VOLTS and unit in VOLTS:
                values = values * (VOLTS[own] / VOLTS[unit])
            values = values[skip : skip + stop - start]
            rows.append(np.pad(values, (0, stop - start - len(values)), mode="edge"))
        return np.array(rows)

    def annotations(self, extension: str, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Positions at `rate`, and symbols. Where beats are marked, other marks are no cases."""
        from wfdb.io.annotation import ann_labels, is_qrs

        path = self.path.with_suffix(f".{extension}")
        with reading(path, "WFDB annotations"):
            found = wfdb.read_annotations(path)
        symbols = np.array(found.symbol, dtype=object)
        beats = np.isin(
            symbols, [label.symbol for label in ann_labels if is_qrs[label.label_store]]
        )
        kept = beats if beats.any() else slice(None)
        positions = np.round(found.sample * rate / (found.fs or self.frame_rate)).astype(int)
        return positions[kept], symbols[kept]


def find_records(source: Path) -> dict[str, Path]:
    """Header files by record name. The segments of a record are no records of their own."""
    if not source.is_dir():
        return {source.stem: source.with_suffix(".hea").absolute()}
    paths = [path for path in source.rglob("*.hea") if not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{source} is a folder without WFDB records (.hea): name a file in it")
    segments = set()
    for path in paths:
        # Only a multi-segment header is worth parsing here; it starts with `name/count`.
        lines = path.read_bytes().splitlines()
        if any(b"/" in line.split()[0] for line in lines if line.strip() and line[:1] != b"#"):
            with reading(path, "a WFDB header"):
                parts = getattr(wfdb.read_header(path.absolute()), "segments", ())
            segments |= {path.with_name(f"{part.name}.hea") for part in parts}
    names = {
        p.relative_to(source).with_suffix("").as_posix(): p for p in paths if p not in segments
    }
    return {name: names[name].absolute() for name in sorted(names)}


def open_record(name: str, path: Path) -> Record:
    with reading(path, "a WFDB record"):
        header = wfdb.read_header(path)
        frames = header.n_frames
        if frames and hasattr(header, "signals"):
            described = [(s.name, s.units, s.samples_per_frame) for s in header.signals]
        else:
            data = wfdb.read_record(path, layout="expanded", stop=1 if frames else None)
            frames = frames or data.signals.n_frames
            pairs = zip(data.metadata.signals, data.signals.samples_per_frame, strict=True)
            described = [(signal.name, signal.units, count) for signal, count in pairs]
    channels = tuple(Column((own or "").strip(), unit=unit or "") for own, unit, _ in described)
    rates = tuple(float(header.fs * (count or 1)) for *_, count in described)
    comments = tuple(comment.strip() for comment in header.comments or () if comment.strip())
    return Record(name, path, frames, float(header.fs), channels, rates, comments)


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


def find_channels(records: list[Record], spec: str) -> tuple[list[list[int]], tuple[Column, ...]]:
    """Each record's positions of the channels, and the channels' names and units."""
    if not items(spec):
        raise InputError("there are no channels to read")
    places, names, units = [], [], []
    for item in items(spec):
        found = [(record, record.find(item)) for record in records]
        if lacking := [record for record, place in found if place is None]:
            raise InputError(
                f"--channels: `{item}` is not in {counted(len(lacking), 'record')}, such as "
                f"{lacking[0].name}, which has {listed(lacking[0].names)}. "
                "A/B takes the first that a record has"
            )
        chosen = [record.channels[place or 0] for record, place in found]
        places.append([place or 0 for _, place in found])
        alike = len({channel.name for channel in chosen}) == 1 and chosen[0].name
        names.append(alike or (f"channel {item}" if item.isdecimal() else item))
        spellings = Counter(channel.unit for channel in chosen)
        convertible = all(unit in VOLTS for unit in spellings)
        units.append(
            spellings.most_common(1)[0][0] if convertible else " or ".join(sorted(spellings))
        )
    columns = tuple(Column(n, unit=u) for n, u in zip(unique_names(names), units, strict=True))
    return [list(own) for own in zip(*places, strict=True)], columns


def _resampled(values: np.ndarray, old: float, new: float) -> np.ndarray:
    """Polyphase resampling, which filters out what a lower rate cannot hold. Gaps stay gaps."""
    if old == new:
        return values
    from scipy.signal import resample_poly

    ratio = Fraction(new / old).limit_denominator(1000)
    held = pd.Series(values).ffill().bfill().fillna(0.0).to_numpy()
    level = np.median(held)
    result = resample_poly(held - level, ratio.numerator, ratio.denominator, padtype="edge") + level
    nearest = np.minimum((np.arange(len(result)) * old / new).astype(int), len(values) - 1)
    return np.where(np.isnan(values[nearest]), np.nan, result)
