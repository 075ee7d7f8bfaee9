"""Starts a new run, or takes up a stored one, and hands it to the runner."""

import logging
from dataclasses import replace
from time import perf_counter
from typing import Any

from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions, as_list
from ntc.diagnostics import InputError
from ntc.grammar import Grammar, format_grammar, parse_grammar
from ntc.grammar.expressions import Literal
from ntc.run.cross_validation import CrossValidation
from ntc.run.positive import with_positive
from ntc.run.run import Run, open_run
from ntc.run.runner import Caller, Runner
from ntc.run.scalings import fixed
from ntc.run.search_options import (
    BudgetOptions,
    SearchOptions,
    TrainingOptions,
    WorkerOptions,
    sort_options,
)
from ntc.run.store.data_source import Data, located, same_data, stored_options
from ntc.run.store.folder import GRAMMAR, WEIGHTS, Folder, grammar_digest
from ntc.run.store.needed_plugins import needs_of, refuse_unmet
from ntc.run.store.record import DataRecord, Record
from ntc.space import Space
from ntc.space.assumptions import cycles_used, features_named, reads_covariates, summaries_used
from ntc.space.survey import check_space
from ntc.tasks.metrics import METRICS


def start(
    grammar: Grammar,
    architecture: Grammar | None,
    data: Data,
    folder: Folder | None,
    options: dict[str, Any],
    caller: Caller,
) -> Run:
    """`architecture` is the one to begin with. Nothing is written until all input is checked."""
    reading, search, training, budget, workers = sort_options(
        options, DataOptions, SearchOptions, TrainingOptions, BudgetOptions, WorkerOptions
    )
    if folder:
        folder.refuse_if_taken()
    if fixed(grammar, "forecast") == "direct":
        reading = replace(reading, summaries=as_list(summaries_used(grammar)))
    if (
        reading.forecasts
        and "outliers" in grammar.settings
        and fixed(grammar, "outliers") == "keep"
    ):
        reading = replace(reading, spikes=reading.spikes or "keep")
    if reading.forecasts and (cycles := cycles_used(grammar)):
        reading = replace(reading, cycles=",".join(cycles))
    if not reading.forecasts and (names := features_named(grammar)):
        reading = replace(reading, in_grammar=as_list(names))
    if reading.annotations and not reads_covariates(grammar):
        reading = replace(reading, intervals=reading.intervals or "none")
    if isinstance(data, Dataset):
        reading.refuse("folds", "needs a file or a table, and this data is divided already")
    dataset = data if isinstance(data, Dataset) else load_dataset(data, reading, training.seed)
    read_at = perf_counter()
    training.check_against(dataset.preparation.labels, dataset.preparation.multi_label)
    dataset = with_positive(dataset, training)
    if training.metric and METRICS[training.metric].loss == "squared":
        grammar, architecture = _squared(grammar), architecture and _squared(architecture)
    space = Space(grammar, dataset.signature)
    for diagnostic in check_space(space):
        logging.getLogger("ntc").warning(diagnostic.render())
    text, stored = format_grammar(grammar), stored_options(reading)
    record = Record(
        grammar.start.span.source.name,
        grammar_digest(text),
        replace(search, start=format_grammar(architecture) if architecture else None),
        training,
        DataRecord(located(data), stored, dataset.digest, space.signature.cases),
        budget.budget(),
        plugins=needs_of(grammar),
    )
    checking = perf_counter() - read_at
    runner = Runner(space, architecture, dataset, record, folder, workers, caller)
    runner.clock.charge(checking)
    if folder is None:
        return _run(runner, architecture, data, budget)
    with folder.created(record, text):
        return _run(runner, architecture, data, budget)


def _squared(grammar: Grammar) -> Grammar:
    """With `loss = auto` decided."""
    loss = grammar.settings.get("loss")
    if not (loss and isinstance(loss.body, Literal) and loss.body.value == "auto"):
        return grammar
    decided = replace(loss, body=replace(loss.body, value="squared"))
    return replace(grammar, settings={**grammar.settings, "loss": decided})


def resume(folder: Folder, data: "Data | None", options: dict[str, Any], caller: Caller) -> Run:
    budget, workers = sort_options(options, BudgetOptions, WorkerOptions)
    with folder.locked():
        record = folder.read_record()
        if record.status == "finished" and not any(budget.budget()):
            return open_run(folder.path)
        folder.refuse_changed_grammar(record)
        refuse_unmet(record.plugins, text := folder.read_grammar(record), folder.path)
        # Without a model, format 1 does not say which columns it chose, and has no scores yet.
        is_unbegun = record.grammar_format == 1 and not (folder.path / WEIGHTS).exists()
        dataset = with_positive(same_data(record, data, is_unbegun), record.training)
        grammar = parse_grammar(text, name=str(folder.path / GRAMMAR))
        space = Space(grammar, dataset.signature)
        architecture = parse_grammar(record.search.start) if record.search.start else None
        runner = Runner(space, architecture, dataset, record, folder, workers, caller)
        runner.restore()
        counts = runner.search.counts
        limits = budget.budget(counts.seconds)
        reason = runner.search.reason_to_stop(limits)
        # The count that an unfinished run has reached finishes it there.
        ends_here = record.status != "finished" and limits.evaluations == counts.evaluations
        if reason in ("evaluations", "generations") and not ends_here:
            raise InputError(
                f"the run has {getattr(counts, reason):,} {reason} already: give a larger total"
            )
        if any(limits):
            record.budget = limits
        return _run(runner, architecture, record.data.source if data is None else data, budget)


def _run(
    runner: Runner, architecture: Grammar | None, data: "Data | None", budget: BudgetOptions
) -> Run:
    options = runner.record.data.options
    if "folds" not in options or "fold" in options:
        return runner.run()
    assert data is not None
    return CrossValidation(runner, architecture, data).run(budget.budget().seconds)
