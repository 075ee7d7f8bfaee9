"""Merge labels into the classes that `--class` names."""

import re
from collections import Counter

import numpy as np

from ntc.data.columns.targets import WHOLE_NUMBER, read_targets
from ntc.data.options import entries, items
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError, counted, listed
from ntc.prepare.preparation import ClassLabel
from ntc.prepare.steps.encoder import cell_text


def read_classes(
    table: Table, names: list[str], spec: str, is_trained: bool, notes: list[str]
) -> np.ndarray:
    """Each row's class, with None where no class names its label."""
    if len(names) != 1:
        raise InputError(f"--class merges the labels of one target, not of {listed(names)}")
    classes = _parsed(spec)
    labels = read_targets(table, names, True, tuple(classes), notes).tolist()
    counts = Counter(label for label in labels if label is not None)
    if not is_trained:
        found = {classes[label] for label in counts if label in classes}
        if empty := [name for name in dict.fromkeys(classes.values()) if name not in found]:
            raise InputError(
                f"--class: no case has a label of the class {listed(empty[:1])}. "
                f"The labels of `{names[0]}` are {listed(sorted(counts, key=str), 20)}"
            )
        if absent := [label for label in classes if label not in counts]:
            notes.append(f"--class names labels that no case has: {listed(absent)}.")
    if others := [label for label, _ in counts.most_common() if label not in classes]:
        count = counted(sum(counts[label] for label in others), "case")
        notes.append(f"No --class names {listed(others)}, which leaves {count} without a target.")
    return np.array([classes.get(label) for label in labels], dtype=object)


def _parsed(spec: str) -> dict[str, ClassLabel]:
    """The class of each label. Classes that are all named by whole numbers are numbers."""
    classes: dict[str, str] = {}
    for entry in entries(spec):
        name, equals, rest = map(cell_text, entry.partition("="))
        labels = items(rest if equals else name)
        if not name or not labels or (not equals and len(labels) > 1):
            raise InputError(f"--class takes a name and its labels, as in S=A,a,J, not `{entry}`")
        for label in labels:
            if classes.setdefault(label, name) != name:
                raise InputError(f"--class puts `{label}` in both `{classes[label]}` and `{name}`")
    if all(re.fullmatch(WHOLE_NUMBER, name) for name in classes.values()):
        return {label: int(name) for label, name in classes.items()}
    return dict(classes)
