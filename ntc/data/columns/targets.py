"""Tell classes from quantities, and read either."""

import re
import shlex

import numpy as np
import pandas as pd

from ntc.data.readers.cells import NO_LABELS
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import ClassLabel, Column
from ntc.prepare.steps.encoder import GAPS

MOST_NUMBERED_CLASSES = 10
LEAST_CASES_PER_CLASS = 5
SAMPLE = 1000
WHOLE_NUMBER = r"-?[1-9]\d{0,17}|0"
ANSWERS = {"true", "false", "yes", "no"}
YES_OR_NO = dict.fromkeys(("1", "true", "yes", "y"), 1.0) | dict.fromkeys(
    ("0", "false", "no", "n"), 0.0
)


def are_classes(table: Table, names: list[str], task: str | None, notes: list[str]) -> bool:
    for name in names:
        if table.kind(name) in ("empty", "date"):
            holds = "no values" if table.kind(name) == "empty" else "dates"
            raise InputError(f"the target `{name}` has {holds}: name another with --target")
    words = any(table.kind(name) == "text" for name in names)
    if len(names) > 1:
        if task == "classification" or words:
            raise InputError(
                "several targets must all be numbers, or all be yes or no: "
                "classify any other column by itself"
            )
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


def are_answers(table: Table, names: list[str]) -> bool:
    """Whether there are several targets, and each is yes or no."""

    def is_answer(name: str) -> bool:
        if table.frame[name].iloc[:SAMPLE].nunique() > SAMPLE // 50:
            return False  # without spelling out every number of a quantity
        words = table.coded(name)[0]
        return len(words) > 0 and all(word.lower() in YES_OR_NO for word in words)

    return len(names) > 1 and all(map(is_answer, names))


def read_answers(table: Table, names: list[str]) -> np.ndarray:
    """1 for yes, 0 for no and NaN for a gap, by row and target."""
    columns = []
    for name in names:
        words, codes = table.coded(name)
        answers = np.array([*(YES_OR_NO.get(word.lower(), -1) for word in words), np.nan])[codes]
        table.refuse(answers < 0, name, "a label is yes or no, true or false, or 1 or 0")
        columns.append(answers)
    return np.column_stack(columns)


def read_targets(
    table: Table,
    names: list[str],
    classes: bool,
    known: tuple[ClassLabel, ...],
    notes: list[str],
    declared: bool = False,
) -> np.ndarray:
    """`known` are the labels of a trained model. With `declared`, every word is a class."""
    if not classes:
        y = np.column_stack([table.numbers(name) for name in names])
        return y[:, 0] if len(names) == 1 else y
    (name,) = names
    column = table.frame[name]
    if pd.api.types.is_bool_dtype(column) and (not known or table.old_cells):
        return column.to_numpy(dtype=object, na_value=None)
    if known or table.old_cells:
        words, codes = table.coded(name, Column(name, categories=tuple(map(str, known))))
    else:
        words, codes = _classes(table, name, declared)
    strays = [word for word in words if not re.fullmatch(r"-?[1-9]\d*|0", word)]
    if table.kind(name) == "number" and len(strays) < len(words) and not (known or declared):
        counts = np.bincount(codes[codes >= 0], minlength=len(words))
        if any(counts[list(words).index(word)] == 1 for word in strays):
            table.numbers(name)  # A word seen once among numbered classes is a slip.
    labels = _labels(list(words), codes, known, notes)
    return np.array([*labels, None], dtype=object)[codes]


def _classes(table: Table, name: str, declared: bool) -> tuple[np.ndarray, np.ndarray]:
    words, codes = table.coded(name, gaps=NO_LABELS)
    doubtful = [word for word in words if word in GAPS]
    if declared or not doubtful or isinstance(table.frame[name].dtype, pd.CategoricalDtype):
        return words, codes
    if table.kind(name) == "number" or {w.lower() for w in words if w not in GAPS} <= ANSWERS:
        return table.coded(name)
    rows = codes == list(words).index(doubtful[0])
    raise InputError(
        f"{table.where(int(rows.argmax()), name)}: `{doubtful[0]}`, in "
        f"{counted(int(rows.sum()), 'row')}, may be a class or a missing label. To keep it, give "
        f"--categories {shlex.quote(name)}; to skip its rows, --gaps {shlex.quote(doubtful[0])}"
    )


def has_label(table: Table, name: str) -> np.ndarray:
    """Which rows may have a target. Whether `NA` among words is one is settled later."""
    is_worded = table.kind(name) == "text" and not table.old_cells
    return table.coded(name, gaps=NO_LABELS if is_worded else GAPS)[1] >= 0


def _labels(
    words: list[str], codes: np.ndarray, known: tuple[ClassLabel, ...], notes: list[str]
) -> list[ClassLabel]:
    """Whole numbers stay numbers, and `True` and `TRUE` are one class."""
    if not known and all(re.fullmatch(WHOLE_NUMBER, word) for word in words):
        return [int(word) for word in words]

    def key(label: ClassLabel) -> str:
        word = label if isinstance(label, str) else str(label).removesuffix(".0")
        return word.casefold() if len(word) > 2 or word.casefold() == "no" else word

    counts = np.bincount(codes + 1, minlength=len(words) + 1)[1:]
    rarest_first = sorted(range(len(words)), key=lambda code: counts[code])
    usual: dict[str, ClassLabel] = {key(words[code]): words[code] for code in rarest_first}
    if not known and (merged := [word for word in words if usual[key(word)] != word]):
        notes.append(f"Read {listed(merged)} as the same label in another letter case.")
    usual |= {key(label): label for label in known}
    return [usual[key(word)] for word in words]


def has_target(y: np.ndarray) -> np.ndarray:
    """Whether each case has all of its targets."""
    return ~pd.isna(y).reshape(len(y), int(np.prod(y.shape[1:]))).any(axis=1)
