"""Read EDF, EDF+ and BDF. Their library is imported where it is used."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ntc.data.options import FileOptions
from ntc.data.readers.recordings import Marks, Record, Records, files_in, named_paths
from ntc.data.readers.table_files import reading
from ntc.data.readers.wfdb_records import beat_symbols, read_wfdb_marks
from ntc.diagnostics import InputError, listed
from ntc.prepare.calendar import DAY
from ntc.prepare.preparation import Column

SUFFIXES = (".edf", ".bdf")
LAST_WORD = re.compile(r"[-_. ][^\W\d_]+\d?$")


@dataclass(frozen=True)
class EdfRecord(Record):
    """A frame is one of the file's data records."""

    places: tuple[int, ...]
    """Of each channel among the file's signals."""
    onsets: tuple[float, ...]
    """The second at which each unbroken stretch begins."""

    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        with _opened(self.path) as edf:
            signals = [edf.signals[self.places[place]] for place in places]
            for signal in signals:  # the library would return such a channel uncalibrated
                if len({*signal.physical_range}) < 2 or len({*signal.digital_range}) < 2:
                    raise InputError(
                        f"{self.path}: the header gives `{signal.label}` a minimum that equals its "
                        "maximum, so its values are unknown. Leave it out with --channels"
                    )
            span = first / self.frame_rate, last / self.frame_rate
            return [signal.get_data_slice(*span) for signal in signals]

    def annotations(self, rate: float) -> Marks:
        assert self.annotation_path
        if self.annotation_path.suffix.lower() not in SUFFIXES:
            return read_wfdb_marks(self.annotation_path, max(self.rates), rate)
        with _opened(self.annotation_path) as edf:
            found, start = [own for own in edf.annotations if own.text.strip()], _start(edf)
        seconds = np.array([own.onset for own in found]) + self._seconds_until(start)
        durations = np.array([own.duration or 0.0 for own in found])
        texts = np.array([own.text.strip() for own in found], dtype=object)
        if are_beats := bool(((texts == "N") & (durations == 0)).any()):
            kept = np.isin(texts, beat_symbols()) & (durations == 0)
            seconds, durations, texts = seconds[kept], durations[kept], texts[kept]
        lengths = np.round(durations * rate).astype(int) if durations.any() else None
        return Marks(np.round(seconds * rate).astype(int), texts, texts, are_beats, lengths)

    def stored_positions(self, positions: np.ndarray, rate: float) -> np.ndarray:
        begins = np.round(np.array(self.onsets) * rate).astype(int)
        stretch = np.maximum(begins.searchsorted(positions, "right") - 1, 0)
        edges = self.edges(rate)
        stored = positions - begins[stretch] + edges[stretch]
        return np.where(stored < edges[stretch + 1], stored, -1)

    def _seconds_until(self, start: tuple[date | None, time]) -> float:
        """A file of annotations counts from its own start, unless that was made anonymous."""
        if self.annotation_path == self.path or start == (None, time()):
            return 0.0
        with _opened(self.path) as edf:
            own = _start(edf)
        days = (start[0], own[0]) if start[0] and own[0] else (date.min, date.min)
        later, earlier = map(datetime.combine, days, (start[1], own[1]))
        seconds = (later - earlier).total_seconds()
        if not (start[0] and own[0]):
            return (seconds + DAY / 2) % DAY - DAY / 2
        if abs(seconds) > max(DAY / 2, self.onsets[-1] + self.frames / self.frame_rate):
            raise InputError(
                f"{self.annotation_path} starts at {later}, and {self.path.name} at {earlier}, so "
                "it cannot be this recording's: correct the header, or the file's name"
            )
        return seconds


def read_edf(source: Path, options: FileOptions, notes: list[str]) -> Records:
    """One file, or all in a folder. A file of annotations alone goes with a recording."""
    has_signals = cache(_has_signals)
    paths = [*filter(has_signals, files_in(source, SUFFIXES) if source.is_dir() else [source])]
    if not paths:
        raise InputError(f"{source} holds annotations and no signals: name the recording")

    @cache
    def beside(folder: Path) -> list[Path]:
        own = (path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
        return sorted(path for path in own if path.name[0] != "." and not has_signals(path))

    def annotation_file(path: Path, ending: str) -> Path | None:
        is_any = f".{ending.lower()}" in SUFFIXES
        if is_any and not beside(path.parent):
            return path
        others = beside(path.parent)
        chosen = [own for own in others if is_any or own.stem.lower().endswith(ending.lower())]
        if (found := _companion(path, chosen)) or is_any:
            return found
        names = Path(f"{path}.{ending}"), path.with_name(f"{path.stem}.{ending}")
        return next((own for own in names if own.is_file()), None)

    opener = partial(_open, encoding=options.encoding)
    return Records(named_paths(source, paths), opener, annotation_file)


def _companion(path: Path, others: list[Path]) -> Path | None:
    """The file whose name agrees but for a last word, and perhaps for its scorer's initial."""
    own = LAST_WORD.sub("", path.stem)
    stems = {other: LAST_WORD.sub("", other.stem) for other in others}
    found = [other for other, stem in stems.items() if stem == path.stem]
    found = found or [other for other, stem in stems.items() if stem == own]
    if not found and re.search(r"\d[^\W\d_]+0$", own):  # SC4001E0-PSG and SC4001EC-Hypnogram
        found = [
            other for other, stem in stems.items() if stem[:-1] == own[:-1] and stem[-1:].isalpha()
        ]
    if len(found) > 1:
        raise InputError(
            f"{listed([other.name for other in found])} all annotate {path.name}: give the end of "
            f"the name to use, as in --annotations {found[0].stem[len(stems[found[0]]) + 1 :]}"
        )
    return next(iter(found), None)


def _has_signals(path: Path) -> bool:
    """A damaged file is reported if it is used. BDF is not tried, as it would be read whole."""
    with suppress(InputError):
        if path.suffix.lower() == ".edf":
            with _opened(path) as edf:
                return bool(edf.signals)
    return True


def _open(name: str, path: Path, encoding: str | None) -> Record:
    with _opened(path, encoding) as edf:
        # BioSemi's triggers are no signal, and would give the labels away.
        triggers = "Status" if path.suffix.lower() == ".bdf" else None
        signals = {at: own for at, own in enumerate(edf.signals) if own.label != triggers}
        if not signals or not edf.num_data_records:
            return EdfRecord(name, path, 0, 1.0, (), (), (), (), ())
        duration = edf.data_record_duration
        rates = tuple(round(own.sampling_frequency, 9) for own in signals.values())
        if min(duration, *rates) <= 0:
            raise InputError(f"{path}: the header gives a channel no samples, or no duration")
        channels = tuple(
            Column(own.label.strip(), unit=own.physical_dimension.strip())
            for own in signals.values()
        )
        onsets = _onsets(edf) if edf.reserved[3:5] == "+D" else np.zeros(1)
        pauses = (np.diff(onsets) - duration) * max(rates)
        if (pauses < -0.5).any():
            raise InputError(f"{path}: its data records overlap, at {onsets[pauses.argmin()]:g} s")
        breaks = np.flatnonzero(pauses > 0.5) + 1
        is_plus = edf.reserved[3:4] == "+"
        code = "".join(edf.local_patient_identification.split()[: 1 if is_plus else None])
        return EdfRecord(
            *(name, path, edf.num_data_records, 1 / duration, channels, rates, ()),
            places=tuple(signals),
            onsets=(0.0, *onsets[breaks]),
            breaks=tuple(breaks.tolist()),
            patient="" if code == "X" else code,
        )


def _onsets(edf: Any) -> np.ndarray:
    """The second of each data record, from the first. The library has no public way to them."""
    rows = edf._timekeeping_signal.digital.reshape(edf.num_data_records, -1)
    onsets = np.array([float(row.tobytes().partition(b"\x14")[0]) for row in rows])
    return onsets - onsets[0]


def _start(edf: Any) -> tuple[date | None, time]:
    import edfio

    with suppress(edfio.AnonymizedDateError):
        return edf.startdate, edf.starttime
    return None, edf.starttime


@contextmanager
def _opened(path: Path, encoding: str | None = None) -> Iterator[Any]:
    """The samples of EDF stay on the disk until they are asked for."""
    import edfio

    is_bdf = path.suffix.lower() == ".bdf"
    kind = path.suffix[1:].upper()
    with reading(path, kind), warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        with path.open("rb") as file:
            if file.read(8).strip() != (b"\xffBIOSEMI" if is_bdf else b"0"):
                raise InputError(f"{path} does not begin as {kind} does")
        read = edfio.read_bdf if is_bdf else edfio.read_edf
        edf = read(path, header_encoding=encoding or "latin-1")
        for warning in raised:
            # A count of -1 says that the length was unknown when the header was written.
            if counts := re.search(r"indicates (\d+) .* contains (\d+)", str(warning.message)):
                raise InputError(
                    f"{path} holds {counts[2]} data records, and its header says {counts[1]}: "
                    "it is cut short or damaged. Copy or export it again"
                )
        try:
            yield edf
        except UnicodeError:
            raise InputError(
                f"the annotations of {path} are not in UTF-8, as they must be"
            ) from None
