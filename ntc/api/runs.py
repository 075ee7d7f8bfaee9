"""The stages that need data: search, train and resume."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from ntc.api.architectures import Architecture, GrammarLike, as_grammar, without_choices
from ntc.data.dataset import Dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.grammar import Grammar
from ntc.run import launch
from ntc.run.run import Run, open_run
from ntc.run.runner import Caller, OnProgress
from ntc.run.search_options import TrainingOptions, sort_options
from ntc.run.store.data_source import Data
from ntc.run.store.folder import Folder


def search_grammar(
    grammar: GrammarLike,
    data: Data,
    output: str | Path | None = None,
    *,
    on_progress: OnProgress = lambda progress: None,
    **options: Any,
) -> Run:
    """Search for the best model, and save the run in the folder `output` if one is given.

    `options` are those of `ntc search` under the same names, such as `target="y"`, `lags=3`,
    `time="10s"`, `strategy="bayes"`, `jobs=2` and `seed=1`.
    """
    if _is_folder(given := options.get("start")):
        given = open_run(cast("str | Path", given)).pick(0).architecture
    start = _without_choices(given) if given else None
    folder = None if output is None else Folder(output)
    caller = Caller(on_progress, _save_report)
    return launch.start(as_grammar(grammar), start, data, folder, options, caller)


def train_architecture(
    architecture: GrammarLike | Architecture | Run,
    data: Data,
    output: str | Path | None = None,
    *,
    on_progress: OnProgress = lambda progress: None,
    **options: Any,
) -> Run:
    """Train one architecture. `options` are the data and training options of `ntc train`.

    Given a run or its folder, it is `fine_tune`.
    """
    if isinstance(architecture, Run) or _is_folder(architecture):
        return fine_tune(cast("Run | str | Path", architecture), data, output, **options)
    sort_options(options, DataOptions, TrainingOptions)
    grammar = _without_choices(architecture)
    return search_grammar(
        grammar, data, output, on_progress=on_progress, strategy="random", evaluations=1, **options
    )


def fine_tune(
    run: Run | str | Path,
    data: Data,
    output: str | Path | None = None,
    *,
    pick: int = 0,
    settings: Mapping[str, object] | None = None,
    **options: Any,
) -> Run:
    """Train a run's model on from its weights, with its preparation, and give that as a new run.

    `settings` replace those of its `train` lines, as in `{"lr": 0.001}`. `options` are the data
    and training options of `ntc train`.
    """
    from ntc.run.tuning import tune

    if isinstance(data, Dataset):
        raise InputError("fine-tuning reads the data as the model does: give a file or a table")
    stored = run if isinstance(run, Run) else open_run(run)
    folder = None if output is None else Folder(output)
    return tune(stored, pick, settings or {}, data, folder, options, _save_report)


def _is_folder(name: object) -> bool:
    """Unlike `Path.is_dir`, this takes a grammar's long text without an error."""
    return isinstance(name, str | Path) and os.path.isdir(name)  # noqa: PTH112


def resume_run(
    path: str | Path,
    data: "Data | None" = None,
    *,
    on_progress: OnProgress = lambda progress: None,
    **options: Any,
) -> Run:
    """Go on with a run, to its own budget or to a new one.

    `data` is needed where it has moved, or was no file. `options` are `evaluations`,
    `generations`, `time`, `jobs` and `cluster`.
    """
    return launch.resume(Folder(path), data, options, Caller(on_progress, _save_report))


def _without_choices(architecture: GrammarLike | Architecture) -> Grammar:
    given = architecture.text if isinstance(architecture, Architecture) else architecture
    return without_choices(as_grammar(given))


def _save_report(run: Run, folder: Folder) -> None:
    from ntc.report.pages import save_report  # a run without a folder never loads the templates

    save_report(run, folder)
