"""The stages that need data: search, train and resume."""

import logging
import os
from dataclasses import asdict, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, TypeAlias

from ntc.api.architectures import Architecture, GrammarLike, as_grammar, without_choices
from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.grammar import Grammar, format_grammar, parse_grammar
from ntc.run import Run, open_run
from ntc.run import folder as files
from ntc.run import search_options as defaults
from ntc.run.folder import Folder
from ntc.run.runner import Conductor, OnProgress
from ntc.run.search_options import (
    BudgetOptions,
    SearchOptions,
    TrainingOptions,
    WorkerOptions,
    sort_options,
)
from ntc.search import STRATEGIES, Budget
from ntc.space import Space
from ntc.space.survey import check_space

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "str | Path | pd.DataFrame | pd.Series | Dataset"
"""A file or folder, the name of a shipped set, or a pandas table."""

_FILE_OPTIONS = ("labels", "test")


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
    reading, search, training, budget, workers = sort_options(
        options, DataOptions, SearchOptions, TrainingOptions, BudgetOptions, WorkerOptions
    )
    folder = None if output is None else Folder(output)
    if folder:
        folder.refuse_if_taken()
    grammar = as_grammar(grammar)
    start = without_choices(_grammar_of(search.start)) if search.start else None
    dataset = data if isinstance(data, Dataset) else load_dataset(data, reading, training.seed)
    training.check_against(dataset.preparation.labels)
    space = Space(grammar, dataset.signature)
    for diagnostic in check_space(space):
        logging.getLogger("ntc").warning(diagnostic.render())

    is_tree = space.derive(Random(training.seed)).graph.is_tree
    _refuse_misplaced(search, grammar, is_tree)
    trees = STRATEGIES[search.strategy].tree_population
    population = trees if is_tree else defaults.NETWORKS
    evaluations = defaults.TREE_EVALUATIONS if is_tree else defaults.NETWORK_EVALUATIONS
    search = replace(
        search, start=start and format_grammar(start), population=search.population or population
    )
    limits = budget.budget() if any(budget.budget()) else Budget(evaluations)
    text = format_grammar(grammar)
    record = {
        "status": "running",
        "settings": {
            "grammar": grammar.rules["start"].span.source.name,
            "grammar_digest": files.grammar_digest(text),
            "search": asdict(search),
            "training": asdict(training),
            "budget": limits._asdict(),
        },
        "data": {"source": _located(data), "options": _stored(reading), "digest": dataset.digest},
        "versions": {},
        "summary": {},
    }
    conductor = Conductor(space, start, dataset, record, folder)
    if folder is None:
        return conductor.conduct(limits, workers, on_progress)
    folder.create(record, text)
    with folder.locked():
        return conductor.conduct(limits, workers, on_progress)


def train_architecture(
    architecture: GrammarLike | Architecture,
    data: Data,
    output: str | Path | None = None,
    *,
    on_progress: OnProgress = lambda progress: None,
    **options: Any,
) -> Run:
    """Train one architecture. `options` are the data and training options of `ntc train`."""
    sort_options(options, DataOptions, TrainingOptions)
    grammar = without_choices(_grammar_of(architecture))
    return search_grammar(
        grammar, data, output, on_progress=on_progress, strategy="random", evaluations=1, **options
    )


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
    budget, workers = sort_options(options, BudgetOptions, WorkerOptions)
    folder = Folder(path)
    folder.read_record()
    with folder.locked():
        record = folder.read_record()
        if record["status"] == "finished" and not any(budget.budget()):
            return open_run(path)
        dataset = _same_data(record, data)
        text = folder.read_unchanged_grammar(record)
        grammar = parse_grammar(text, name=str(folder.path / files.GRAMMAR))
        start = record["settings"]["search"]["start"]
        start = parse_grammar(start) if start else None
        conductor = Conductor(Space(grammar, dataset.signature), start, dataset, record, folder)
        conductor.restore()
        counts = conductor.search.counts
        limits = budget.budget(counts.seconds)
        reason = conductor.search.reason_to_stop(limits)
        # The count that an unfinished run has reached finishes it there.
        ends_here = record["status"] != "finished" and limits.evaluations == counts.evaluations
        if reason in ("evaluations", "generations") and not ends_here:
            raise InputError(
                f"the run has {getattr(counts, reason):,} {reason} already: give a larger total"
            )
        limits = limits if any(limits) else Budget(**record["settings"]["budget"])
        return conductor.conduct(limits, workers, on_progress)


def _refuse_misplaced(search: SearchOptions, grammar: Grammar, is_tree: bool) -> None:
    if search.committee and not is_tree:
        raise InputError(
            "--committee averages trees, and this grammar has networks: write `committee(...)` in "
            "it, or for `signal` give --set members=N"
        )
    if search.committee and not grammar.sites:
        raise InputError(
            "--committee averages trees, and this grammar has no choices: leave it out"
        )
    if search.timeout and is_tree:
        raise InputError("--timeout limits networks, and this grammar has trees: leave it out")


def _grammar_of(architecture: GrammarLike | Architecture) -> Grammar:
    return as_grammar(architecture.text if isinstance(architecture, Architecture) else architecture)


def _located(source: object) -> str | None:
    """Paths are stored whole, so that a run resumes from any folder."""
    if not isinstance(source, str | os.PathLike):
        return None
    return str(Path(source).absolute()) if Path(source).exists() else os.fspath(source)


def _stored(reading: DataOptions) -> dict[str, Any]:
    options = reading.to_json()
    return options | {name: _located(options[name]) for name in _FILE_OPTIONS if name in options}


def _same_data(record: dict[str, Any], data: "Data | None") -> Dataset:
    stored = record["data"]
    source = stored["source"] if data is None else data
    if source is None:
        raise InputError("this run's data was no file: resume it from Python, with the same `data`")
    seed = record["settings"]["training"]["seed"]
    options = DataOptions.from_json(stored["options"])
    dataset = source if isinstance(source, Dataset) else load_dataset(source, options, seed)
    if dataset.digest != stored["digest"]:
        raise InputError(
            "the data has changed since this run began, so its scores would no longer compare: "
            "put the original back, or start a new search with `--start` from its architecture"
        )
    stored["source"] = _located(source) or stored["source"]
    return dataset
