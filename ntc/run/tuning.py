"""Fine-tunes the model of a run on new data, and makes a new run of that."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from ntc.data.dataset import Dataset
from ntc.data.for_tuning import load_for_tuning
from ntc.data.leaks.seen import remember
from ntc.data.options import DataOptions
from ntc.data.readers.formats import Source
from ntc.diagnostics import InputError
from ntc.ops.settings import SETTINGS, setting
from ntc.prepare.prepared import Prepared
from ntc.run.model import Model, read_candidate
from ntc.run.positive import with_positive
from ntc.run.predictions import memory_of, unseen_cases
from ntc.run.run import Run, SaveReport, save_run
from ntc.run.runner import library_versions
from ntc.run.search_options import SearchOptions, TrainingOptions, sort_options
from ntc.run.selection.calibration import network_band
from ntc.run.selection.formulas import with_formulas
from ntc.run.selection.laws import fitted_constants
from ntc.run.selection.losses import check_targets, loss_of, with_valid_predictions
from ntc.run.store.data_source import located, stored_options
from ntc.run.store.folder import Folder, grammar_digest
from ntc.run.store.record import DataRecord, Record
from ntc.run.summary import sample_test_cases, summarise
from ntc.search.budget import Budget, Counts
from ntc.search.interrupts import uninterrupted
from ntc.space import Candidate
from ntc.tasks.assessment import scored_rows
from ntc.tasks.classification import softmax
from ntc.tasks.lookup import task_of
from ntc.tasks.losses import LOSSES
from ntc.tasks.metrics import Metrics
from ntc.tasks.thresholds import class_weights_at_sensitivity, class_weights_for
from ntc.train.trainer import Terms
from ntc.train.tuning.held_out import Tuned

_OF_PREPARATION = ("scale", "forecast", "extrapolation", "guards")


def tune(
    stored: Run,
    pick: int,
    pins: Mapping[str, object],
    data: Source,
    folder: Folder | None,
    options: dict[str, Any],
    save_report: SaveReport,
) -> Run:
    """`pins` replace settings. The folder is made only once the model is ready."""
    old, began = stored.pick(pick), stored.record.training
    inherited = {"metric": began.metric, "sensitivity": began.sensitivity}
    options = inherited | {name: value for name, value in options.items() if value is not None}
    reading, training = sort_options(options, DataOptions, TrainingOptions)
    _refuse_unsuited(stored, old, pins, folder)
    reading.refuse("folds", "does not go with fine-tuning: hold cases out with --test or --split")
    candidate = read_candidate(old, pins)
    outliers = setting(candidate.settings, "outliers")
    dataset = load_for_tuning(data, reading, training.seed, old.needs, outliers)
    training.check_against(dataset.preparation.labels, dataset.preparation.multi_label)
    check_targets([setting(candidate.settings, "loss")], dataset)
    dataset = _without_seen(
        stored, with_positive(dataset, training) if training.positive else dataset
    )
    start = perf_counter()
    model = _tuned_model(old, candidate, dataset, training, pins, notes := list[str]())
    counts = Counts(evaluations=1, trained=1, seconds=perf_counter() - start)
    record = Record(
        stored.record.grammar,
        grammar_digest(model.architecture),
        SearchOptions(strategy="random"),
        training,
        DataRecord(located(data), stored_options(reading) | {"tunes": 1}, dataset.digest),
        Budget(1),
        status="finished",
        versions=library_versions(),
        plugins=stored.record.plugins,
    )
    record.summary = summary = summarise([model], dataset, counts, "evaluations", notes)
    summary["tuned_from"] = source = located(stored.path) or "a run in memory"
    summary["notes"].append(f"Fine-tuned from {source}, whose model is `stored` in the scores.")
    if model.graph.constants:
        summary["constants"] = fitted_constants(model, None)
    if len(dataset.test):
        summary["baselines"] = {"stored": _scores(old, dataset), **summary["baselines"]}
    run = Run(record, model.architecture, [model], [], sample_test_cases(model, dataset))
    run.seen = remember(dataset)
    if memory := memory_of(stored, []):
        run.seen = memory.with_later(run.seen)
    if folder:
        run.path = folder.path
        begun = replace(record, status="running", summary=None)
        with uninterrupted(), folder.created(begun, model.architecture):
            save_run(run, folder, save_report)
    return run


def _scores(old: Model, dataset: Dataset) -> Metrics:
    """With its own limits and threshold, as `ntc predict` would give them."""
    task = task_of(replace(old.preparation, positive=dataset.preparation.positive))
    test = dataset.test.take(scored_rows(dataset.test, old.preparation.horizon))
    return task.score(test, task.predict(old.standalone, test))


def _refuse_unsuited(
    stored: Run, old: Model, pins: Mapping[str, object], folder: Folder | None
) -> None:
    if folder and stored.path and folder.path.resolve().is_relative_to(stored.path.resolve()):
        raise InputError(f"fine-tuning never writes into {stored.path}: give -o another folder")
    if folder:
        folder.refuse_if_taken()
    if not old.weights:
        raise InputError("the stored model has no weights, so there is nothing to fine-tune")
    for name in (name for name in pins if name not in SETTINGS or name in _OF_PREPARATION):
        raise InputError(f"fine-tuning keeps the model and its preparation, so `{name}` is fixed")


def _without_seen(stored: Run, dataset: Dataset) -> Dataset:
    """The stored weights know their training cases, so those are no test for either model."""
    notes: list[str] = []
    unseen = unseen_cases(stored, dataset.test, notes) if len(dataset.test) else None
    notes = [*dataset.notes, *(f"The stored run and the test cases: {note}" for note in notes)]
    if unseen is None:
        return replace(dataset, notes=notes)
    return replace(dataset, test=dataset.test.take(unseen), notes=notes, wild_test_rows=())


def _tuned_model(
    old: Model,
    candidate: Candidate,
    dataset: Dataset,
    training: TrainingOptions,
    pins: Mapping[str, object],
    notes: list[str],
) -> Model:
    prepared = dataset.prepare()
    terms = Terms(training.device, training.metric, seed=training.seed)
    if candidate.graph.is_tree:
        from ntc.train.tuning.trees import tune_tree

        tuned = tune_tree(candidate, old.weights, prepared, terms)
    else:
        from ntc.train.tuning.networks import gentler, tune_network

        defaults = {n: value for n, value in gentler(candidate.settings).items() if n not in pins}
        settings = {**candidate.settings, **defaults}
        tuned = tune_network(candidate.graph, settings, old.weights, prepared, terms)
    if all(new is own for new, own in zip(tuned.weights, old.weights, strict=True)):
        notes.append("No change did better on held-out cases, so the weights are the stored ones.")
    preparation = with_valid_predictions(prepared.preparation, candidate.settings)
    if preparation.labels:
        class_weights = _class_weights(prepared, tuned, training, candidate.graph.is_tree, notes)
        preparation = replace(preparation, class_weights=class_weights)
    model = Model(old.architecture, tuned.weights, preparation, tuned.loss)
    if preparation.is_table and not preparation.classifies:
        loss = LOSSES[loss_of(model, candidate.settings, prepared)]
        band = network_band(model, dataset, loss, tuned.cases, tuned.outputs)
        model = model.changed(preparation=replace(preparation, band=band))
    return with_formulas([model], [model.graph], dataset)[0].with_effects(dataset.train)


def _class_weights(
    prepared: Prepared, tuned: Tuned, training: TrainingOptions, is_tree: bool, notes: list[str]
) -> tuple[float, ...]:
    """The stored ones, where a class is absent and so has no share to go by."""
    if not np.all(shares := prepared.class_shares):
        return prepared.preparation.class_weights
    if not training.sensitivity:
        return class_weights_for(training.metric, shares, boosts_rare=not is_tree)
    held_out = tuned.cases, softmax(tuned.outputs.astype(float))
    class_weights, doubt = class_weights_at_sensitivity(training.sensitivity, prepared, *held_out)
    notes += [doubt] * bool(doubt)
    return class_weights
