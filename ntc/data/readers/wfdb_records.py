"""Read WFDB records. Their library is slow to import, so each function imports it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ntc.data.options import FileOptions
from ntc.data.readers.recordings import Record, Records
from ntc.data.readers.table_files import reading
from ntc.diagnostics import InputError
from ntc.prepare.preparation import Column


class WfdbRecord(Record):
    def read(self, places: list[int], first: int, last: int) -> Sequence[np.ndarray]:
        import wfdb

        distinct = sorted(set(places))
        with reading(self.path, "a WFDB record"):
            data = wfdb.read_record(
                self.path, layout="expanded", start=first, stop=last, channels=distinct
            )
        return [data.signals.values[distinct.index(place)] for place in places]

    def annotations(self, extension: str, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Where beats are marked, other marks are no cases."""
        import wfdb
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


def read_wfdb(source: Path, options: FileOptions, notes: list[str]) -> Records:
    """One header, or all in a folder. The segments of a record are no records of their own."""
    import wfdb

    if not source.is_dir():
        return Records({source.stem: source.with_suffix(".hea").absolute()}, _open)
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
    return Records({name: names[name].absolute() for name in sorted(names)}, _open)


def _open(name: str, path: Path) -> Record:
    import wfdb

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
    return WfdbRecord(name, path, frames, float(header.fs), channels, rates, comments)
