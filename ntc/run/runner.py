"""Runs a search until its budget is spent, saving as it goes and at the end."""

import time
from collections.abc import Callable
from importlib.metadata import version
from math import inf
from platform import python_version
from random import Random
from typing import NamedTuple

from ntc.data.dataset import Dataset
from ntc.data.leaks.seen import remember
from ntc.data.screening import screened
from ntc.grammar import Grammar, format_grammar
from ntc.grammar import expressions as ex
from ntc.ops import COMMITTEE
from ntc.ops.settings import setting
from ntc.run.clock import Clock
from ntc.run.default_budget import default_evaluations
from ntc.run.growing import with_strategy
from ntc.run.model import Model
from ntc.run.placement import coordinator_device, local_processes, telling_candidate
from ntc.run.run import Run, SaveReport, save_run
from ntc.run.scalings import Scalings, fixed, scales_of, words_of
from ntc.run.search_options import (
    WorkerOptions,
    parse_seconds,
)
from ntc.run.selection.default import likeliest_candidate
from ntc.run.selection.linear_start import linear_candidate
from ntc.run.selection.losses import check_targets
from ntc.run.selection.selection import Selection
from ntc.run.start import find_start
from ntc.run.store import folder as files
from ntc.run.store.checkpoint import Checkpoint
from ntc.run.store.folder import Folder
from ntc.run.store.record import Record
from ntc.run.summary import sample_test_cases, summarise
from ntc.run.trials import stop_entry
from ntc.search.budget import Budget, Counts
from ntc.search.interrupts import uninterrupted
from ntc.search.loop import Search
from ntc.search.stopping import Patience
from ntc.search.strategies import Strategy, find_strategy
from ntc.search.trials import Trial
from ntc.search.workers import open_pool
from ntc.space import Space
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Terms

SAVING_SHARE = 0.03
"""The largest share of the time that goes into checkpoints."""
LOGGED, LOGGED_TO_LEARN = 16, 256
"""See `Search.logged`. What is learned needs more candidates to bear it out."""

_LIBRARIES = ("neural-tree-compiler", "numpy", "numba", "torch", "pgmpy", "pandas", "lark")


class Progress(NamedTuple):
    counts: Counts
    budget: Budget
    best: Trial | None
    is_finishing: bool = False
    stage: str = ""
    """With folds, which of the searches this is."""

    @property
    def share(self) -> float:
        """How much of the budget is spent."""
        spent = (self.counts.evaluations, self.counts.generations, self.counts.seconds)
        shares = [used / (most or inf) for used, most in zip(spent, self.budget, strict=True)]
        return min(1.0, max(shares))


OnProgress = Callable[[Progress], None]


class Caller(NamedTuple):
    """What the layers above provide."""

    on_progress: OnProgress
    save_report: SaveReport


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after the best model so far has been saved."""

    def __init__(self, run: Run) -> None:
        self.run = run


class Runner:
    def __init__(
        self,
        space: Space,
        start: Grammar | None,
        dataset: Dataset,
        record: Record,
        folder: Folder | None,
        workers: WorkerOptions,
        caller: Caller,
    ) -> None:
        """Fills in the record's defaults, which depend on whether the grammar gives trees."""
        self.clock = Clock()
        self.space = space
        grammar = space.grammar
        self._unscreened = dataset
        dataset = screened(dataset, fixed(grammar, "outliers"), fixed(grammar, "extrapolation"))
        check_targets(words_of(grammar, "loss"), dataset)
        self.dataset = dataset
        self.record = record
        self.folder = folder
        self.workers = workers
        self.caller = caller
        training = record.training
        if record.grammar_format == 1:  # it goes on as it began, by its seed's first draw
            probe = space.derive(Random(training.seed))
        else:
            probe = telling_candidate(space)
        is_tree = probe.graph.is_tree
        notes: list[str] = []
        search = with_strategy(record.search, space, dataset, probe, notes)
        search = record.search = search.completed(is_tree, bool(space.grammar.sites))
        grows = search.strategy == "grow"
        if not any(record.budget):
            record.budget = Budget(default_evaluations(space, dataset, probe, grows))
        prepared = self._prepared = Scalings(dataset, scales_of(space, is_tree))
        timeout = parse_seconds(search.timeout) if search.timeout else inf
        terms = Terms(training.device, training.metric, timeout, training.seed, grows=grows)
        inherits = not _has_committee(space.grammar)
        self.evaluator = Evaluator(prepared, terms, inherits)
        device = training.device if is_tree else coordinator_device(workers, training.device)
        here = self.evaluator
        if device != training.device:
            here = Evaluator(prepared, terms._replace(device=device), inherits)
        with self.clock.without_compiling():  # a missing GPU is refused here too
            _, variance = here.trainer(probe)
        linear = linear_candidate(space) if is_tree and space.grammar.sites else None
        has_default = not is_tree and fixed(grammar, "default") == "likeliest"
        default = likeliest_candidate(space) if has_default and not start else None
        is_learned = bool(grammar.tables) and record.grammar_format > 1
        given = find_start(space, start) if start else None
        self.selection = Selection(space, dataset, here, training, linear, default, given, notes)
        first = given or default or (likeliest_candidate(space) if is_learned else None)
        starts = [first] if first else []
        cases = len(dataset.train) + len(dataset.valid)
        options = search.breeding | {"cases": cases, "variance": variance}
        assert search.population
        self.search = Search(
            Strategy(search.strategy, space, search.population, **options),
            training.seed,
            is_costly=not is_tree,
            starts=[*starts, linear] if linear else starts,
            patience=Patience(space, here) if here.is_law(probe) and grammar.sites else None,
            logged=LOGGED
            if find_strategy(search.strategy).max_parents is None
            else LOGGED_TO_LEARN,
        )
        self.checkpoint = folder and Checkpoint(folder.path / files.CHECKPOINT, self.search)
        self._journalled = 0
        self._stored: int | None = None
        """The number of the leader when the folder's models were written."""
        self._was_killed = False
        self.amend: Callable[[Run], None] = lambda run: None
        """The last word on a run's results, before they are saved."""

    def release(self) -> None:
        """Frees the prepared cases while other runs come first. They are made again when needed."""
        self._prepared.forget()
        self.evaluator.forget_trainers()
        self.selection.evaluator.forget_trainers()

    def restore(self) -> None:
        """The journal may have run ahead of the checkpoint, and is cut back to it."""
        assert self.folder and self.checkpoint
        if self.checkpoint.path.exists() or self.record.summary:
            self.checkpoint.restore()
        if self.record.summary and (leader := self.search.leader()):
            self._stored = leader.number
        self._was_killed = self.record.status == "running"
        done = self.search.counts.evaluations
        self.search.journal = [e for e in self.folder.read_journal() if e["evaluations"] <= done]
        self.folder.write_journal(self.search.journal)
        self._journalled = len(self.search.journal)

    def run(self) -> Run:
        self.record.versions = library_versions()
        self.record.status = "running"
        if self.folder:
            self.folder.write_record(self.record)
        try:
            self._explore()
            reason = self.search.reason_to_stop(self.record.budget)
            self._show_progress(is_finishing=True)
            models = self.selection.final_models(self.search, self.record.search.committee or 1)
        except KeyboardInterrupt:
            with uninterrupted():
                self._save_state()
                run = self._conclude(self.selection.front(self.search), "interrupted", [])
            raise Interrupted(run) from None
        with uninterrupted():
            return self._conclude(models, reason or "time", self.selection.notes)

    def _explore(self) -> None:
        due = 0.0
        is_costly, clock = self.search.is_costly, self.clock
        clock.allow((self.record.budget.seconds or inf) - self.search.counts.seconds)
        self.evaluator.end_at(clock.ends_at)
        with open_pool(
            self.space,
            self.evaluator,
            local_processes(self.workers, is_costly and self.record.training.device == "cuda"),
            self.workers.cluster,
            begin_here=not is_costly,
            isolated=is_costly and self._was_killed,  # a network may have been the cause
        ) as pool:
            for _ in self.search.run(pool, self.record.budget):
                self._show_progress()
                if (began := time.perf_counter()) >= due:
                    self._save_state()
                    due = began + (time.perf_counter() - began) / SAVING_SHARE
                if clock.ends_at < inf and clock.is_time_to_finish(
                    self.selection, self.search.leader(), is_costly
                ):
                    break
        self.selection.evaluator.end_at(clock.training_ends_at)
        self._save_state()

    def _show_progress(self, is_finishing: bool = False) -> None:
        counts, best = self.search.counts, self.search.leader()
        self.caller.on_progress(Progress(counts, self.record.budget, best, is_finishing))

    def _save_state(self) -> None:
        if not (self.folder and self.checkpoint):
            return
        with uninterrupted():
            self.folder.extend_journal(self.search.journal[self._journalled :])
            self._journalled = len(self.search.journal)
            if (best := self.search.leader()) and best.number != self._stored:
                self._store(best, self.folder)
            self.checkpoint.save()

    def _store(self, best: Trial, folder: Folder) -> None:
        """So that a killed run has its best model. An earlier end's results no longer hold."""
        model = self.selection.model(best)
        texts = {files.SOURCE: model.source()} if (folder.path / files.SOURCE).exists() else {}
        if self.record.summary:
            self.record.summary = None
            folder.write_record(self.record)
        folder.write_models([model], texts)
        self._stored = best.number

    def _conclude(self, models: list[Model], reason: str, notes: list[str]) -> Run:
        stop, counts = stop_entry(self.search, reason), self.search.counts
        self.record.status = "interrupted" if reason == "interrupted" else "finished"
        journal = [*(entry for entry in self.search.journal if entry != stop), stop]
        models = self.selection.with_formulas(models)
        run = Run(self.record, format_grammar(self.space.grammar), models, journal)
        if models:
            has_loss = "loss" in self.space.grammar.settings
            has_loss = has_loss and not self.dataset.preparation.classifies
            loss = self.selection.loss(models[0]) if has_loss else setting({}, "loss")
            models[0] = self.selection.with_band(models[0], loss).with_effects(self.dataset.train)
            constants = models[0].graph.constants and self.selection.constants(models[0])
            self.record.summary = summarise(models, self.dataset, counts, reason, notes)
            if has_loss:
                self.record.summary["loss"] = loss
            if constants:
                self.record.summary["constants"] = constants
            run.test_cases = sample_test_cases(models[0], self.dataset)
            run.seen = remember(self._unscreened)
            self.amend(run)
        if self.folder:
            run.path = self.folder.path
            if models:
                save_run(run, self.folder, self.caller.save_report)
            else:
                self.folder.write_record(self.record)
        return run


def library_versions() -> dict[str, str]:
    return {"python": python_version()} | {name: version(name) for name in _LIBRARIES}


def _has_committee(grammar: Grammar) -> bool:
    return any(isinstance(e, ex.Merge) and e.operator is COMMITTEE for e in grammar.expressions())
