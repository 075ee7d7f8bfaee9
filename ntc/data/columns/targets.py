"""Tell classes from quantities, and read either."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, listed
from ntc.prepare.preparation import ClassLabel

MOST_NUMBERED_CLASSES = 10
LEAST_CASES_PER_CLASS = 5


def are_classes(table: Table, names: list[str], task: str | None, notes: list[str]) -> bool:
    for name in names:
        if table.kind(name) in ("empty", "date"):
            holds = "no values" if table.kind(name) == "empty" else "dates"
            raise InputError(f"the target `{name}` has {holds}: name another with --target")
    words = any(table.kind(name) == "text" for name in names)
    if len(names) > 1:
        if task == "classification" or words:
            raise InputError("several targets must all be numbers: classify one column at a time")
        return False
    if task or words:
        return task != "regression"
    values = table.numbers(names[0])
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > MOST_NUMBERED_CLASSES or (distinct % 1).any():
        return False
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    if len(distinct) > 2 and numbered and len(values) >= LEAST_CASES_PER_CLASS * len(distinct):
        notes.append(
            f"Took the {len(distinct)} values of `{names[0]}` as classes; "
            "--task regression takes them as quantities."
        )
        return True
    return len(distinct) == 2


def read_targets(
    table: Table, names: list[str], classes: bool, known: tuple[ClassLabel, ...], notes: list[str]
) -> np.ndarray:
    """`known` are the labels of a trained model."""
    if not classes:
        y = np.column_stack([table.numbers(name) for name in names])
        return y[:, 0] if len(names) == 1 else y
    (name,) = names
    column = table.frame[name]
    if pd.api.types.is_bool_dtype(column):
        return column.to_numpy(dtype=object, na_value=None)
    words, codes = table.coded(name)
    strays = [word for word in words if not re.fullmatch(r"-?[1-9]\d*|0", word)]
    if table.kind(name) == "number" and len(strays) < len(words) and not known:
        counts = np.bincount(codes[codes >= 0], minlength=len(words))
        if any(counts[list(words).index(word)] == 1 for word in strays):
            table.numbers(name)  # A word seen once among numbered classes is a slip.
    labels = _labels(list(words), codes, known, notes)
    return np.array([*labels, None], dtype=object)[codes]


def _labels(
    words: list[str], codes: np.ndarray, known: tuple[ClassLabel, ...], notes: list[str]
) -> list[ClassLabel]:
    """Whole numbers stay numbers, and `True` and `TRUE` are one class."""
    if not known and all(re.fullmatch(r"-?[1-9]\d{0,17}|0", word) for word in words):
        return [int(word) for word in words]

    def key(label: ClassLabel) -> str:
        word = str(label).removesuffix(".0")
        return word.casefold() if len(word) > 2 or word.casefold() == "no" else word

    counts = Counter(codes.tolist())
    rarest_first = sorted(range(len(words)), key=lambda code: counts[code])
    usual: dict[str, ClassLabel] = {key(words[code]): words[code] for code in rarest_first}
    if not known and (merged := [word for word in words if usual[key(word)] != word]):
        notes.append(f"Read {listed(merged)} as the same label in another letter case.")
    usual |= {key(label): label for label in known}
    return [usual[key(word)] for word in words]


def has_target(y: np.ndarray) -> np.ndarray:
    """Whether each case has all of its targets."""
    return ~pd.isna(y).reshape(len(y), int(np.prod(y.shape[1:]))).any(axis=1)
