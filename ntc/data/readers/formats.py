"""Find a source, and read it with the reader for its suffix."""

import os
from collections import Counter
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from ntc.data.options import FileOptions
from ntc.data.readers.edf_records import read_edf
from ntc.data.readers.recordings import Records, Signals, files_in
from ntc.data.readers.signal_files import Arrays, read_numpy
from ntc.data.readers.table import Table, table_from_frame
from ntc.data.readers.table_files import read_excel, read_parquet, read_text
from ntc.data.readers.ts_files import read_arff, read_ts
from ntc.data.readers.wfdb_records import read_wfdb
from ntc.diagnostics import InputError, listed, suggest


class TableFiles(NamedTuple):
    """A folder with a table for each recording."""

    folder: Path
    paths: list[Path]


Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series"
Content: TypeAlias = Table | Arrays | Signals | Records | TableFiles
Reader: TypeAlias = Callable[[Path, FileOptions, list[str]], Content]

TABLES = {".xlsx": read_excel, ".xlsm": read_excel, ".parquet": read_parquet, ".pq": read_parquet}
RECORDS = {".hea": read_wfdb, ".edf": read_edf, ".bdf": read_edf}
"""These readers also take a folder of their files."""
IN_FOLDERS = (*RECORDS, ".csv", ".tsv", ".parquet", ".xlsx", ".txt")
"""A folder's recordings are its `RECORDS`, or else its tables of the commonest suffix."""
READERS: dict[str, Reader] = {
    ".npy": read_numpy,
    ".npz": read_numpy,
    ".ts": read_ts,
    ".arff": read_arff,
    **RECORDS,
}
"""Any other file is a table: in text, unless its suffix is in `TABLES` or `UNREAD`."""
UNREAD = (".xls", ".ods", ".gz", ".zip", ".json", ".mat", ".pkl")


def read_source(source: Source, options: FileOptions, notes: list[str]) -> Content:
    if isinstance(source, pd.DataFrame | pd.Series):
        return table_from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"data is a path or a pandas table, not {type(source).__name__}")
    suffix = (path := _locate(source)).suffix.lower()
    if path.is_dir():
        found = files_in(path, IN_FOLDERS)
        counts = Counter(own.suffix.lower() for own in found)
        kinds = [own for own in IN_FOLDERS if counts[own]]
        if not kinds:
            raise InputError(
                f"{path} is a folder without WFDB records, EDF or CSV files: name a file in it"
            )
        suffix = kinds[0] if kinds[0] in RECORDS else max(kinds, key=counts.__getitem__)
        if suffix not in RECORDS:
            return TableFiles(path, [own for own in found if own.suffix.lower() == suffix])
    return READERS.get(suffix, read_table)(path, options, notes)


def read_table(path: Path, options: FileOptions, notes: list[str], text: bool = False) -> Table:
    """With `text`, cells keep their spelling, as record names must."""
    if (suffix := path.suffix.lower()) in UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Save the data as .csv or .xlsx")
    return TABLES.get(suffix, read_text)(path, options, notes, text)


def read_labels(name: str | None, options: FileOptions, notes: list[str]) -> Table | None:
    if name is not None and not Path(name).is_file():
        raise InputError(f"--labels: there is no file {Path(name)}")
    return None if name is None else read_table(Path(name), options, notes, text=True)


def shipped_sets() -> dict[str, Path]:
    paths = [Path(str(entry)) for entry in files("ntc_data").iterdir()]
    return {path.stem: path for path in sorted(paths) if path.suffix in (".csv", ".npz")}


def _locate(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser()
    header = Path(f"{path.with_suffix('') if path.suffix in ('.dat', '.mat') else path}.hea")
    if not path.is_dir() and header.is_file():
        return header
    if path.exists() and os.fspath(source):
        return path
    shipped = shipped_sets()
    if str(source) in shipped:
        return shipped[str(source)]
    beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = (
        suggest(path.name, [*shipped, *beside]) or f"the shipped sets are {listed(list(shipped))}"
    )
    raise InputError(f"there is no file or folder `{source}`; {hint}")
