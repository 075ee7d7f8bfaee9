"""Read the .ts of sktime and aeon, and the ARFF that it grew from."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from ntc.data.options import FileOptions
from ntc.data.readers.recordings import Signals, numbered_signals
from ntc.data.readers.table import Table, table_from_frame
from ntc.data.readers.table_files import open_text, reading
from ntc.diagnostics import InputError, counted
from ntc.prepare.calendar import DAY
from ntc.prepare.cases import check_size
from ntc.prepare.steps.encoder import GAPS

OUTER_COLON = re.compile(r":(?![^(]*\))")
PAIR = re.compile(r"\(([^()]*),([^(),]*)\)")
JITTER = 0.15
"""Steps within this share of the usual one, as months are, count as regular."""
SHORTEST_MONTH = 28 * DAY

Stamped = tuple[np.ndarray, np.ndarray]
"""A channel's times and values."""


def read_arff(path: Path, options: FileOptions, notes: list[str]) -> Table:
    from scipy.io.arff import loadarff

    with reading(path, "ARFF"), open_text(path, options) as file:
        try:
            rows, attributes = loadarff(file)
        except StopIteration:
            raise InputError(f"{path} has no `@data`") from None
    if "relational" in attributes.types():
        raise InputError(f"{path}: ARFF with relational attributes is not read. Use its .ts file")
    frame = pd.DataFrame(rows)
    for name in frame.select_dtypes(exclude=["number", "datetime"]):
        words = frame[name].astype(object).str.decode("ascii")
        frame[name] = words.mask(words == "?").astype("category")
    return table_from_frame(frame, str(path))


def read_ts(path: Path, options: FileOptions, notes: list[str]) -> Signals:
    """A line holds the channels between colons, then the label."""
    header, lines = _sections(path, options)
    stamped, classes, targets = (
        header.get(key, [])[:1] == ["true"] for key in ("timestamps", "classlabel", "targetlabel")
    )
    texts = {n: OUTER_COLON.split(line) if stamped else line.split(":") for n, line in lines}
    labels = {n: own.pop().strip() for n, own in texts.items()} if classes or targets else {}
    usual = Counter(map(len, texts.values())).most_common(1)[0][0]
    for number, own in texts.items():
        if not own or len(own) != usual:
            raise InputError(
                f"{path}, line {number}: {counted(len(own), 'channel')} where a case has "
                f"{usual or 'its values'}{', then a colon and its label' if labels else ''}. "
                "Correct or delete the line"
            )
    rate = None
    if stamped:
        cases, rate = _regular_cases(texts, path, notes)
    else:
        rows = [
            [_values(text.split(","), f"{path}, line {number}") for text in own]
            for number, own in texts.items()
        ]
        cases = _equal_lengths(rows, options, notes)
    column = pd.Series(labels)
    if classes and not options.old_rules:
        gaps = [word for word in GAPS if word.lower() not in header["classlabel"]]
        column = column.mask(column.isin(gaps)).astype("category")
    table = Table(str(path), column.to_frame("label"), "line") if labels else None
    return numbered_signals(cases, table, classes)._replace(rate=rate)


def _sections(
    path: Path, options: FileOptions
) -> tuple[dict[str, list[str]], list[tuple[int, str]]]:
    """The header's words in lower case, and the cases' lines with their numbers."""
    header, lines = {}, []
    with reading(path, "a .ts file"), open_text(path, options) as file:
        for number, raw in enumerate(file, 1):
            line = raw.strip()
            if line.startswith("@"):
                key, *rest = line[1:].lower().split() or [""]
                header[key] = rest
            elif line and line[0] not in "#%":
                if "data" not in header:
                    raise InputError(f"{path}, line {number}: the values must come after `@data`")
                lines.append((number, line))
    if not lines:
        raise InputError(f"{path} has no cases")
    return header, lines


def _values(cells: list[str], place: str) -> np.ndarray:
    try:
        return np.array([cell.replace("?", "nan") for cell in cells], dtype=float)
    except ValueError as problem:
        raise InputError(f"{place}: {problem}") from None


def _equal_lengths(
    rows: list[list[np.ndarray]], options: FileOptions, notes: list[str]
) -> list[np.ndarray]:
    """A case's channels span one time, so one with fewer samples has a lower rate."""

    def lengthened(row: np.ndarray, length: int) -> np.ndarray:
        if len(row) == length or options.old_rules:
            return np.pad(row, (0, length - len(row)), constant_values=np.nan)
        return np.interp(np.arange(length) * len(row) / length, np.arange(len(row)), row)

    uneven = sum(len(set(map(len, case))) > 1 for case in rows)
    if uneven and not options.old_rules:
        notes.append(f"Stretched the shorter channels of {counted(uneven, 'case')} to the longest.")
    return [np.array([lengthened(row, max(map(len, case))) for row in case]) for case in rows]


def _regular_cases(
    texts: dict[int, list[str]], path: Path, notes: list[str]
) -> tuple[list[np.ndarray], float | None]:
    """Cases at the usual step between time stamps, and the rate where the stamps are dates."""
    first = PAIR.search(next(iter(texts.values()))[0])
    dated = bool(first and not re.fullmatch(r"\s*-?[\d.]+(e[+-]?\d+)?\s*", first[1]))
    stamped = [
        [_stamped(text, dated, f"{path}, line {number}") for text in own]
        for number, own in texts.items()
    ]
    steps = np.concatenate([np.diff(times) for case in stamped for times, _ in case])
    step = float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 1.0
    cases, irregular = [], 0
    for case in stamped:
        times = case[0][0]
        shared = all(np.array_equal(own, times) for own, _ in case)
        if shared and np.allclose(np.diff(times), step, rtol=JITTER, atol=0):
            cases.append(np.array([values for _, values in case]))
            continue
        start, stop = min(own[0] for own, _ in case), max(own[-1] for own, _ in case)
        count = round((stop - start) / step) + 1
        check_size(count * len(case) * len(stamped), f"resample {path} to a regular rate")
        cases.append(np.array([np.interp(start + step * np.arange(count), *own) for own in case]))
        irregular += 1
    if irregular:
        usual = f"{step / 1e9:g} s" if dated else f"{step:g}"
        notes.append(f"Interpolated {counted(irregular, 'case')} to the usual time step, {usual}.")
    return cases, 1e9 / step if dated and step < SHORTEST_MONTH * 1e9 else None


def _stamped(text: str, dated: bool, place: str) -> Stamped:
    """In the order of time. Dates become nanoseconds."""
    pairs = PAIR.findall(text)
    if not pairs or PAIR.sub("", text).strip(", "):
        raise InputError(f"{place}: with time stamps, a channel is (time,value),(time,value),...")
    stamps, cells = (list(own) for own in zip(*pairs, strict=True))
    if dated:
        dates = pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce")
        if dates.hasnans:
            stamp = stamps[dates.isna().argmax()]
            raise InputError(f"{place}: write the time `{stamp}` as 2020-12-31 23:59:00")
        times = dates.as_unit("ns").astype("int64").to_numpy()
    else:
        times = _values(stamps, place)
    times, order = np.unique(times, return_index=True)
    if len(times) < len(stamps) or np.isnan(times).any():
        raise InputError(f"{place}: a channel has a time stamp twice, or lacks one")
    return times, _values(cells, place)[order]
