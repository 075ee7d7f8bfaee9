"""A table whose columns have roles. Cells are read on demand, so unused rows may hold anything."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ntc.data.columns.classes import read_classes
from ntc.data.columns.dates import read_clock
from ntc.data.columns.targets import (
    are_answers,
    are_classes,
    has_target,
    read_answers,
    read_targets,
)
from ntc.data.options import ColumnOptions
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError
from ntc.prepare.preparation import Column, Forecast, Preparation

PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["valid", "val", "validation", "dev"], "valid"),
    **dict.fromkeys(["test", "testing"], "test"),
    "": "",
}


class Roles(NamedTuple):
    table: Table
    options: ColumnOptions
    targets: Sequence[str]
    """Empty where a table to predict for has none."""
    inputs: tuple[Column, ...] = ()
    known: Sequence[str] = ()
    date: str | None = None
    record: str | None = None
    """The column that names the rows."""

    def take(self, rows: np.ndarray | slice) -> "Roles":
        return self._replace(table=self.table.take(rows))

    @property
    def is_multi_label(self) -> bool:
        is_free = self.options.task != "regression" and not self.options.old_rules
        return is_free and are_answers(self.table, list(self.targets))

    def preparation(self, forecast: Forecast | None = None) -> Preparation:
        names, targets = tuple(self.table.names), tuple(self.targets)
        percents = self.table.percent_units(
            [*(c.name for c in self.inputs if not c.categories), *targets]
        )
        return Preparation(
            self.inputs,
            targets,
            forecast=forecast,
            file_columns=names,
            reading={"percents": percents} if percents else {},
            decimal=self.table.decimal or ".",
            from_text=self.table.place == "line",
        )

    def read_times(self) -> pd.Index:
        """Without a date, the rows' numbers."""
        if self.date:
            return read_clock(self.table, self.date, self.options.date_format)
        return pd.Index(np.arange(len(self.table)))

    def read_inputs(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """The inputs side by side, and the words of those that hold indices."""
        values, words = np.empty((len(self.table), len(self.inputs)), order="F"), {}
        for at, column in enumerate(self.inputs):
            if column.categories:
                words[at], codes = self.table.coded(column.name, column)
                values[:, at] = np.where(codes < 0, np.nan, codes)
            else:
                values[:, at] = self.table.numbers(column.name)
        return values, words

    def read_targets(
        self, preparation: Preparation | None, notes: list[str], classes: bool | None = None
    ) -> tuple[np.ndarray | None, bool]:
        """The targets, and whether they are classes, which a file may declare in `classes`."""
        names, labels = list(self.targets), preparation.labels if preparation else ()
        if self.options.classes and names:
            if self.options.task == "regression" or (preparation and not labels):
                raise InputError("--class makes classes, so it does not go with a regression")
            spec = self.options.classes
            return read_classes(self.table, names, spec, bool(preparation), notes), True
        if names and (preparation.multi_label if preparation else self.is_multi_label):
            if not preparation:
                notes.append(
                    f"Each of the {len(names)} targets is yes or no, so each gets a probability; "
                    "--task regression takes 0 and 1 as quantities."
                )
            return read_answers(self.table, names), False
        worded = [] if preparation else self.table.named_by(self.options, "categories")
        declared = len(names) == 1 and names[0] in worded and not self.table.old_cells
        classes = True if declared else classes
        if preparation:
            classes = bool(labels)
        elif classes is None or self.options.task:
            classes = are_classes(self.table, names, self.options.task, notes)
        y = read_targets(self.table, names, classes, labels, notes, declared) if names else None
        return y, classes

    def read_parts(self) -> np.ndarray | None:
        """Each row's part, with "" for a row that is in none."""
        if self.options.split is None:
            return None
        words, codes = self.table.coded(name := self.table.find(self.options.split, "split"))
        for code, word in enumerate(words):
            if word.lower() not in PARTS:
                fault = f"a split column holds train, valid or test, not `{word}`"
                self.table.refuse(codes == code, name, fault)
        return np.array([*(PARTS[word.lower()] for word in words), ""], dtype="U5")[codes]

    def read_groups(self) -> np.ndarray | None:
        if self.options.group is None:
            return None
        groups = self.table.words(name := self.table.find(self.options.group, "group"))
        self.table.refuse(groups == "", name, "the group is missing")
        return groups

    def read_row_weights(self, y: np.ndarray | None) -> np.ndarray | None:
        """Only a case with a target needs one."""
        if self.options.weights is None or y is None:
            return None
        name = self.table.find(self.options.weights, "weights")
        row_weights = np.where(has_target(y), self.table.numbers(name), 0.0)
        fix = "Give a positive number, or 0 to leave the row out"
        self.table.refuse(np.isnan(row_weights), name, f"the weight is missing. {fix}")
        self.table.refuse(row_weights < 0, name, f"the weight is negative. {fix}")
        if has_target(y).any() and not row_weights.any():
            raise InputError(f"--weights: every weight in `{name}` is 0, so no row would count")
        return row_weights


def is_split_column(table: Table, name: str) -> bool:
    return all(word.lower() in PARTS for word in table.coded(name)[0])
