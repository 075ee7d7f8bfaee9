"""What the settings `outliers` and `extrapolation` do to a table before training."""

from dataclasses import replace
from typing import Any

import numpy as np

from ntc.data.dataset import Dataset
from ntc.diagnostics import counted
from ntc.prepare.cases import Cases
from ntc.prepare.outliers import Cell, frequent_code, stray_targets, wild_cells
from ntc.prepare.preparation import Preparation
from ntc.prepare.ranges import fit_ranges, input_bounds, margin_for, target_bounds
from ntc.tasks.lookup import task_of
from ntc.tasks.regression import Regression

MOST_NAMED = 8
MOST_SKIPPED_SHARE = 0.2
MOST_ROWS_OF_LINE = 10_000


def screened(dataset: Dataset, outliers: str, extrapolation: str) -> Dataset:
    """Series and signals are returned as they are."""
    if not dataset.preparation.is_table:
        return dataset
    if outliers == "skip":
        dataset = _without_outliers(dataset)
    preparation = fit_ranges(dataset.preparation, dataset.fitted)
    if extrapolation == "bounded":
        preparation = _bounded(preparation, dataset)
    return replace(dataset, preparation=preparation)


def note_sound_score(dataset: Dataset, model: Any, preparation: Preparation) -> list[str]:
    """A second figure, where the test score counts rows with gross outliers."""
    sound = np.setdiff1d(np.arange(len(dataset.test)), dataset.wild_test_rows)
    if not (dataset.wild_test_rows and len(sound)):
        return []
    task, cases = task_of(preparation), dataset.test.take(sound)
    name = "accuracy" if preparation.classifies else "nmse"
    predictions = {"model": task.predict(model, cases), **task.baselines(dataset.fitted, cases)}
    figures = []
    for who, predicted in predictions.items():
        judge = task if who == "model" else task.for_baselines()
        if (value := judge.score(cases, predicted)[name]) is not None:
            figures.append(f"{who} {value:.4g}")
    without = f"On the {counted(len(cases), 'test case')} without a gross outlier"
    return [f"{without}, {name} is: {', '.join(figures)}."] if figures else []


def _without_outliers(dataset: Dataset) -> Dataset:
    """The test rows have no say in which training rows are skipped, and they all stay."""
    train, valid, test = dataset.train, dataset.valid, dataset.test
    notes, count = list(dataset.notes), len(train) + len(valid)
    wild = _wild_rows(dataset.preparation, [train, valid])
    kept = np.ones(count, bool)
    kept[list(wild)] = False
    first, second = np.split(kept, [len(train)])
    if wild and _can_spare(dataset, kept):
        train, valid = train.take(first), valid.take(second)
        if dataset.units is not None:
            dataset = replace(dataset, units=np.unique(dataset.units[kept], return_inverse=True)[1])
        notes.append(
            f"Skipped {counted(len(wild), 'training case')} with a gross outlier: {_listed(wild)}. "
            "If the values are right, give --set outliers=keep."
        )
    elif wild:
        notes.append(f"Kept gross outliers, as training needs their rows: {_listed(wild)}.")
    notes += _note_codes(train, dataset.preparation)
    tested: dict[int, str] = {}
    if len(test):
        found = _wild_rows(dataset.preparation, [test, train, valid])
        tested = {row: cells for row, cells in found.items() if row < len(test)}
    if tested:
        notes.append(
            f"The test score counts {counted(len(tested), 'case')} with a gross outlier: "
            f"{_listed(tested)}."
        )
    return replace(dataset, train=train, valid=valid, notes=notes, wild_test_rows=tuple(tested))


def _note_codes(cases: Cases, preparation: Preparation) -> list[str]:
    inputs = zip(preparation.inputs, cases.values.T, strict=True)
    columns = {own.name: values for own, values in inputs if not own.categories}
    if cases.y is not None and not preparation.classifies:
        columns |= zip(preparation.targets, cases.y.reshape(len(cases), -1).T, strict=True)
    codes = [
        f"{code:g} in `{name}`"
        for name, values in columns.items()
        if (code := frequent_code(values))
    ]
    advice = "Where that means a missing value, leave those cells empty."
    return [f"Taken as numbers, though far from all others: {', '.join(codes)}. {advice}"] * bool(
        codes
    )


def _can_spare(dataset: Dataset, kept: np.ndarray) -> bool:
    """Whether most rows, some of each part and some of each class are left."""
    parts = np.split(kept, [len(dataset.train)])
    if kept.mean() < 1 - MOST_SKIPPED_SHARE or any(len(own) and not own.any() for own in parts):
        return False
    if not dataset.preparation.classifies:
        return True
    classes = np.concatenate([dataset.task.actual(part) for part in dataset.fitted])
    if dataset.preparation.multi_label:
        return bool(np.ptp(classes[kept], axis=0).all())
    return len(np.unique(classes[kept])) == len(dataset.preparation.labels)


def _wild_rows(preparation: Preparation, parts: list[Cases]) -> dict[int, str]:
    """For each row of the joined parts that has wild cells, its place and what they hold."""
    task = task_of(preparation)
    columns: list[np.ndarray] = []
    names: dict[int, str] = {}
    for at, column in enumerate(preparation.inputs):
        if not column.categories:
            names[len(columns)] = column.name
        # A test file codes its words in its own way.
        columns.append(np.concatenate([_coded(part, at, column.categories) for part in parts]))
    targets = np.concatenate([task.actual(part) for part in parts if len(part)]).astype(float)
    for at, values in enumerate(targets.reshape(len(targets), -1).T):
        if not preparation.classifies:
            names[len(columns)] = preparation.targets[at]
        columns.append(values)
    words = [own for at, own in enumerate(columns) if at not in names]
    numbers = [columns[at] for at in names]
    cells: dict[int, list[str]] = {}
    quantities = 0 if preparation.classifies else preparation.outputs
    for row, at in _wild_cells(numbers, words, quantities):
        name = list(names.values())[at]
        cells.setdefault(row, []).append(f"column `{name}` ({numbers[at][row]:.10g})")
    return {row: f"{_place(parts, row)}, {' and '.join(own)}" for row, own in cells.items()}


def _wild_cells(numbers: list[np.ndarray], words: list[np.ndarray], targets: int) -> list[Cell]:
    """The last of the `numbers` are so many targets."""
    first = len(numbers) - targets
    cells = wild_cells(numbers, words, first)
    if not cells:  # they would spoil the fit that strays are judged by
        for at in range(first, len(numbers)):
            cells += (Cell(row, at) for row in stray_targets(numbers[at], numbers[:first], words))
    return cells


def _coded(cases: Cases, at: int, categories: tuple[str, ...]) -> np.ndarray:
    if not categories:
        return cases.values[:, at]
    places = {word: place for place, word in enumerate(categories)}
    codes = np.array([*(places.get(word, -1) for word in cases.words[at]), -1], float)
    return codes[cases.codes(at)]


def _place(parts: list[Cases], row: int) -> str:
    cases, *later = parts
    if row >= len(cases):
        return _place(later, row - len(cases))
    if cases.places is None:
        return f"{cases.id_name} {cases.ids[row]}"
    return f"{cases.place_name} {cases.places[row]}"


def _listed(rows: dict[int, str]) -> str:
    more = f"; and {len(rows) - MOST_NAMED:,} more" if len(rows) > MOST_NAMED else ""
    return "; ".join(list(rows.values())[:MOST_NAMED]) + more


def _bounded(preparation: Preparation, dataset: Dataset) -> Preparation:
    task = task_of(preparation)
    if not isinstance(task, Regression):
        return replace(
            preparation, input_bounds=input_bounds(preparation, margin_for(1, dataset.ordered))
        )
    parts = [part for part in dataset.fitted if len(part)]
    sample = [part.thinned(MOST_ROWS_OF_LINE) for part in parts]
    margin = margin_for(task.unexplained_by_line(sample), dataset.ordered)
    targets = np.concatenate([task.actual(part)[:, 0] for part in parts])
    return replace(
        preparation,
        input_bounds=input_bounds(preparation, margin),
        target_bounds=target_bounds(targets, margin),
    )
