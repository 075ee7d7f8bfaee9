"""Read WFDB records. Their library is slow to import, so each function imports it."""

import codecs
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ntc.data.options import FileOptions
from ntc.data.readers.recordings import Marks, Record, Records, files_in, named_paths
from ntc.data.readers.table_files import reading
from ntc.data.readers.units import factor
from ntc.diagnostics import InputError
from ntc.prepare.preparation import Column

GAP = "~"
ZERO_LENGTH = re.compile(rb"\A((?:\s*#.*\n)*\s*[^\s/#]+[ \t]+\d+[ \t]+\S+)[ \t]+0(?!\S).*")


@dataclass(frozen=True)
class WfdbRecord(Record):
    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        import wfdb

        distinct = sorted(set(places))
        with reading(self.path, "a WFDB record"), _mended(self.path, with_samples=True) as path:
            data = wfdb.read_record(
                path, layout="expanded", start=first, stop=last, channels=distinct
            )
        return [data.signals.values[distinct.index(place)] for place in places]

    def annotations(self, rate: float) -> Marks:
        assert self.annotation_path
        return read_wfdb_marks(self.annotation_path, self.frame_rate, rate)


def read_wfdb_marks(path: Path, own_rate: float, rate: float) -> Marks:
    """The file counts samples at `own_rate`, unless it states another."""
    import wfdb

    with reading(path, "WFDB annotations"):
        found = wfdb.read_annotations(path)
    symbols = np.array(found.symbol, dtype=object)
    positions = np.round(found.sample * rate / (found.fs or own_rate)).astype(int)
    if (beats := np.isin(symbols, beat_symbols())).any():
        return Marks(positions[beats], symbols[beats], symbols[beats], are_beats=True)
    texts = np.array([(text or "").strip("\0 ") for text in found.aux_note], dtype=object)
    return Marks(positions, symbols, np.where(texts == "", symbols, texts))


def beat_symbols() -> list[str]:
    from wfdb.io.annotation import ann_labels, is_qrs

    return [label.symbol for label in ann_labels if is_qrs[label.label_store]]


@dataclass(frozen=True)
class SegmentedRecord(WfdbRecord):
    """The library joins segments whatever their units, so they are joined here."""

    segments: tuple[tuple[str, int], ...]
    """The name and the frames of each."""
    by_name: bool
    """Whether each segment has its own choice and order of channels."""

    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        counts = [round(self.rates[place] / self.frame_rate) for place in places]
        rows = [np.full((last - first, count), np.nan) for count in counts]
        stop = 0
        for name, frames in self.segments:
            start, stop = stop, stop + frames
            low, high = max(first, start), min(last, stop)
            if name == GAP or low >= high:
                continue
            segment = _open(name, self.path.with_name(f"{name}.hea"))
            there = [self.place_in(segment, place) for place in places]
            present = {at: own for at, own in enumerate(there) if own is not None}
            if not present:
                continue
            parts = segment.read(list(present.values()), low - start, high - start)
            for (at, own), part in zip(present.items(), parts, strict=True):
                channel, unit = self.channels[places[at]], segment.channels[own].unit
                if (ratio := factor(unit, channel.unit)) is None:
                    raise InputError(
                        f"record {self.name}: `{channel.name}` is in {channel.unit}, but in {unit} "
                        f"in the segment {name}, and these cannot be converted"
                    )
                with reading(segment.path, f"a segment at the rate of {self.name}"):
                    rows[at][low - first : high - first] = part.reshape(high - low, -1) * ratio
        return [row.ravel() for row in rows]

    def place_in(self, segment: Record, place: int) -> int | None:
        if not self.by_name:
            return place if place < len(segment.channels) else None
        name = self.channels[place].name
        return segment.names.index(name) if name in segment.names else None


def read_wfdb(source: Path, options: FileOptions, notes: list[str]) -> Records:
    """One header, or all in a folder. The segments of a record are no records of their own."""
    opener = partial(_open, by_segment=not options.old_rules)
    if not source.is_dir():
        return Records(
            {source.stem: source.with_suffix(".hea").absolute()}, opener, _annotation_file
        )
    paths, segments = files_in(source, [".hea"]), set()
    for path in paths:
        # Only a multi-segment header is worth parsing here; it starts with `name/count`.
        lines = path.read_bytes().splitlines()
        if any(b"/" in line.split()[0] for line in lines if line.strip() and line[:1] != b"#"):
            parts = getattr(_header(path.absolute()), "segments", ())
            segments |= {path.with_name(f"{part.name}.hea") for part in parts}
    names = named_paths(source, [path for path in paths if path not in segments])
    return Records(names, opener, _annotation_file)


def _annotation_file(path: Path, extension: str) -> Path | None:
    return own if (own := path.with_suffix(f".{extension}")).is_file() else None


def _open(name: str, path: Path, by_segment: bool = False) -> Record:
    import wfdb

    header = _header(path)
    frames, rate = header.n_frames, float(header.fs)
    comments = tuple(comment.strip() for comment in header.comments or () if comment.strip())
    if not header.n_signals:
        return WfdbRecord(name, path, 0, rate, (), (), comments)
    if by_segment and hasattr(header, "segments"):
        return _open_segmented(WfdbRecord(name, path, 0, rate, (), (), comments), header)
    if frames and hasattr(header, "signals"):
        channels, rates = _channels(header.signals, _counts(header), rate)
    else:
        with reading(path, "a WFDB record"), _mended(path, with_samples=True) as mended:
            data = wfdb.read_record(mended, layout="expanded", stop=1 if frames else None)
        frames = frames or data.signals.n_frames
        channels, rates = _channels(data.metadata.signals, data.signals.samples_per_frame, rate)
    return WfdbRecord(name, path, frames, rate, channels, rates, comments)


def _open_segmented(empty: Record, header: Any) -> Record:
    """The first header lists the channels. Each has the unit of the first segment that holds it."""
    segments = tuple((part.name, part.n_frames) for part in header.segments)
    paths = [(empty.path.with_name(f"{name}.hea"), n) for name, n in segments if name != GAP]
    if not paths:
        return empty
    layout = _header(paths[0][0])
    with reading(paths[0][0], "the header of a segment"):
        channels, rates = _channels(layout.signals, _counts(layout), empty.frame_rate)
    units: dict[str, str] = {}
    by_name = header.layout == "variable"
    for path, frames in paths if by_name else ():
        if frames and not all(channel.name in units for channel in channels):
            units = {each.name: each.unit for each in _open(path.stem, path).channels} | units
    channels = tuple(replace(each, unit=units.get(each.name, each.unit)) for each in channels)
    whole = replace(empty, frames=sum(n for _, n in segments), channels=channels, rates=rates)
    return SegmentedRecord(**vars(whole), segments=segments, by_name=by_name)


def _counts(header: Any) -> list[int | None]:
    return [signal.samples_per_frame for signal in header.signals]


def _channels(
    signals: Sequence[Any], counts: Sequence[int | None], frame_rate: float
) -> tuple[tuple[Column, ...], tuple[float, ...]]:
    """The channels and their rates. `counts` are their samples in a frame."""
    channels = tuple(Column((own.name or "").strip(), unit=own.units or "") for own in signals)
    return channels, tuple(frame_rate * (count or 1) for count in counts)


def _header(path: Path) -> Any:
    import wfdb

    with reading(path, "a WFDB header"), _mended(path) as mended:
        return wfdb.read_header(mended)


@contextmanager
def _mended(path: Path, with_samples: bool = False) -> Iterator[Path]:
    """The record, or a copy with a header that the library reads rightly.

    It takes no byte-order mark and no lone CR, and takes a length of 0 for "empty" where the
    format means "unknown". It reads from files only.
    """
    import wfdb

    given = path.read_bytes().replace(b"\r\n", b"\n")
    text = ZERO_LENGTH.sub(rb"\1", given.removeprefix(codecs.BOM_UTF8).replace(b"\r", b"\n"))
    if not text.strip() or b"\0" in text[:4]:
        raise InputError(f"the header {path} is empty, or is not text in UTF-8")
    if text == given:
        yield path
        return
    with TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(text)
        signals = getattr(wfdb.read_header(copy), "signals", ()) if with_samples else ()
        for name in {Path(signal.file_name).name for signal in signals} - {GAP}:
            shutil.copyfile(path.with_name(name), copy.with_name(name))
        yield copy
