"""Find the column that says whose each row is, and tell it from a category or a quantity."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ntc.data.columns.roles import Roles
from ntc.data.dataset import Reading
from ntc.data.leaks.names import IDENTIFIER, KIND, SUBJECT, YEAR
from ntc.data.leaks.running_numbers import correlation
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, listed

SAMPLE = 20_000
MANY = 100
LEAST_SUBJECTS = 10
LEAST_NAMED_SUBJECTS = 3


def with_subjects(reading: Reading, roles: Roles, is_trained: bool, notes: list[str]) -> Reading:
    """Grouped as by --group, where a column identifies subjects and no option says otherwise.

    Such a column leaves the preparation's inputs, so a table's values are read after this.
    """
    table, options, cases, preparation = roles.table, roles.options, *reading[:2]
    if options.group or not options.avoids_leaks or cases.y is None:
        return reading
    if is_trained and (name := table.match(preparation.reading.get("subject", ""))):
        return reading._replace(cases=replace(cases, groups=_read_subjects(table, name)))
    if is_trained and not options.tunes:
        return reading
    taken = [*roles.targets, *table.named_by(options, "inputs categories weights split date")]
    if is_trained:
        taken += [own.name for own in (preparation.covariates or preparation).inputs]
    names = [name for name in table.names if name not in taken and not options.grammar_names(name)]
    # The first windows may all be of one recording.
    spread = slice(None, None, len(table) // SAMPLE + 1 if preparation.signal else 1)
    found = _find_subjects(table.take(spread), names, cases.y[spread], reading.classes)
    inputs = tuple(own for own in preparation.inputs if preparation.signal or own.name not in found)
    if found and not inputs and SUBJECT.fullmatch(found[0]):
        raise InputError(
            f"{table.name} has nothing to predict from but `{found[0]}`, which identifies "
            "subjects. To use it all the same, name it in --inputs"
        )
    if not (found and inputs):
        return reading
    name, groups = found[0], _read_subjects(table, found[0])
    if cases.groups is not None and pd.Series(groups).groupby(cases.groups).nunique().max() > 1:
        return reading  # a record's cases stay together
    if reading.parts is not None and len(crossing_groups(reading.parts, groups)):
        notes.append(
            f"The split column puts rows with the same `{name}` on more than one side, "
            "so the scores say nothing about new subjects."
        )
        return reading
    if unused := [column.name for column in preparation.inputs if column not in inputs]:
        notes.append(f"Left unused, as identifying subjects: {listed(unused)}.")
    notes.append(
        f"Rows with the same `{name}` stay on one side of every split. "
        "--splitting random undoes that."
    )
    preparation = replace(
        preparation, inputs=inputs, reading=preparation.reading | {"subject": name}
    )
    return reading._replace(cases=replace(cases, groups=groups), preparation=preparation)


def crossing_groups(parts: np.ndarray, groups: np.ndarray) -> pd.Index:
    """Those that lie in more than one part."""
    sides = pd.Series(parts[parts != ""]).groupby(groups[parts != ""]).nunique()
    return sides.index[sides > 1]


def _find_subjects(table: Table, names: Sequence[str], y: np.ndarray, classes: bool) -> list[str]:
    """The columns among `names` that identify subjects, with the one to group by first."""
    first, y = table.take(slice(SAMPLE)), y[:SAMPLE].reshape(min(len(y), SAMPLE), -1)[:, 0]
    target = pd.Series(y if not classes else pd.factorize(y)[0], dtype=float).mask(pd.isna(y))
    found = [name for name in names if _identifies(first, name, target, classes)]

    def rank(name: str) -> tuple[bool, bool, bool, int]:
        named = not SUBJECT.fullmatch(name), not IDENTIFIER.fullmatch(name)
        return *named, first.kind(name) != "text", first.frame[name].nunique()

    if not found:
        return []
    best, *others = sorted(found, key=rank)
    # Another name for the same subjects, or for their visits, would be new in every test row.
    return [best] + [
        name
        for name in others
        if not all(rank(name)[:3])
        and first.frame.groupby(name, observed=True)[best].nunique().max() == 1
    ]


def _read_subjects(table: Table, name: str) -> np.ndarray:
    """A row without an identifier is a subject of its own."""
    subjects = table.words(name)
    unknown = np.flatnonzero(subjects == "")
    subjects[unknown] = [f"{table.name}, {table.place} {at}" for at in table.frame.index[unknown]]
    return subjects


def _identifies(table: Table, name: str, target: pd.Series, classes: bool) -> bool:
    """A subject's name is nearly enough. Any other column needs many values and further signs."""
    column, is_text = table.frame[name], table.kind(name) == "text"
    if not is_text:
        if table.kind(name) != "number" or YEAR.fullmatch(name):
            return False
        column = pd.to_numeric(column, errors="coerce").astype(float)
        if (column % 1).any():
            return False
    codes, levels = pd.factorize(column if not is_text else column.astype("str"), sort=True)
    rows = np.flatnonzero(codes >= 0)
    sizes = np.bincount(codes := codes[rows])
    if 2 * len(rows) < len(column) or not LEAST_NAMED_SUBJECTS <= len(sizes) < len(rows):
        return False
    if 2 * sizes.max() > len(rows):
        return False
    together = np.count_nonzero(np.diff(codes)) < 1.1 * len(sizes)
    is_planned = together or np.bincount(sizes).max() >= 0.9 * len(sizes)
    if len(sizes) < LEAST_SUBJECTS:
        # A few plain words under `animal` or `customer` are kinds, such as cat or retail.
        are_kinds = is_text and not (is_planned or re.search(r"\d", "".join(levels)))
        return bool(SUBJECT.fullmatch(name)) and not (are_kinds and KIND.fullmatch(name))
    if SUBJECT.fullmatch(name):
        return True
    are_many = 4 * len(sizes) ** 2 >= len(rows)
    if IDENTIFIER.fullmatch(name) and are_many and (is_planned or len(sizes) >= 2 * LEAST_SUBJECTS):
        return True
    if len(rows) < 1.5 * len(sizes):
        return is_text and _are_serial(list(levels))
    own = target.iloc[rows].groupby(codes)
    share = 1 - own.var().mean() / (target.var() or np.nan)  # of the target's variance
    has_one_target = share > 0.95
    if is_text:
        is_serial = _are_serial(list(levels)) and (are_many or has_one_target)
        is_named = bool(IDENTIFIER.fullmatch(name))
        signs = is_serial or is_named, is_planned, has_one_target, len(sizes) > MANY
        are_small = len(sizes) >= max(2 * LEAST_SUBJECTS, np.sqrt(len(rows)))
        is_subject = sum(map(bool, signs)) >= 2 or bool(has_one_target and are_small)
    else:
        means = own.mean().dropna().to_numpy()
        is_code = share > 0.3 and correlation(means[1:], means[:-1]) < 0.4
        is_code = is_code and not _are_settings(np.asarray(levels))
        counts = np.median(np.diff(levels)) == 1 and (levels[0] in (0, 1) or levels[0] >= MANY)
        is_numbered = IDENTIFIER.fullmatch(name) or (classes and together and counts)
        is_subject = bool(
            (is_code and is_planned and are_many) or (has_one_target and (is_code or is_numbered))
        )
    # Where whole rows repeat, every column looks like an identifier.
    return is_subject and (
        len(table.names) <= 2 or len(table.frame.drop_duplicates()) >= 1.5 * len(sizes)
    )


def _are_settings(levels: np.ndarray) -> bool:
    """As 100, 200 and 300, or 1, 2, 5, 10 and 20, which nobody numbers subjects with."""
    return bool(np.mean(levels % 5 == 0) > 0.7 or not (levels % 2).any())


def _are_serial(words: list[str]) -> bool:
    """As P1 and P2, or hashes."""
    shapes = {re.sub(r"\d+", "0", word) for word in words}
    if len(shapes) <= 2 and all(shape.count("0") == 1 for shape in shapes):
        return True
    return all(re.fullmatch(r"[0-9a-f-]{8,}", word, re.IGNORECASE) for word in words)
