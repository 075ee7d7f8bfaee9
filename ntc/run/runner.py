"""Conducts one stretch of a run: searches, and saves as it goes and at the end."""

import time
from collections.abc import Callable
from importlib.metadata import version
from math import inf
from platform import python_version
from random import Random
from typing import Any, NamedTuple

from ntc.data.dataset import Dataset
from ntc.grammar import Grammar, format_grammar
from ntc.grammar import expressions as ex
from ntc.ops import COMMITTEE
from ntc.ops.settings import SETTINGS, setting
from ntc.run import Model, Run
from ntc.run import folder as files
from ntc.run.checkpoint import Checkpoint
from ntc.run.folder import Folder
from ntc.run.linear_start import linear_candidate
from ntc.run.run import save_run
from ntc.run.search_options import SearchOptions, TrainingOptions, WorkerOptions, parse_seconds
from ntc.run.selection import Finisher
from ntc.run.summary import sample_test_cases, summarise
from ntc.search import Budget, Search, Strategy, Trial, open_pool
from ntc.search.interrupts import uninterrupted
from ntc.search.loop import Counts
from ntc.search.trials import ranked
from ntc.space import Candidate, Space
from ntc.space.match.matching import find_derivation
from ntc.train.evaluator import Evaluator
from ntc.train.trainer import Terms

SAVING_SHARE = 0.03
"""Of the time, at most."""

_LIBRARIES = ("neural-tree-compiler", "numpy", "numba", "torch", "pgmpy", "pandas", "lark")


class Progress(NamedTuple):
    counts: Counts
    budget: Budget
    best: Trial | None
    is_finishing: bool = False

    @property
    def share(self) -> float:
        """How much of the budget is spent."""
        spent = (self.counts.evaluations, self.counts.generations, self.counts.seconds)
        return min(
            1.0, max(used / (most or inf) for used, most in zip(spent, self.budget, strict=True))
        )


OnProgress = Callable[[Progress], None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, after the best model so far has been saved."""

    def __init__(self, run: Run) -> None:
        self.run = run


class Conductor:
    def __init__(
        self,
        space: Space,
        start: Grammar | None,
        dataset: Dataset,
        record: dict[str, Any],
        folder: Folder | None,
    ) -> None:
        self.space = space
        self.dataset = dataset
        self.record = record
        self.folder = folder
        settings = record["settings"]
        training, search = (
            TrainingOptions(**settings["training"]),
            SearchOptions(**settings["search"]),
        )
        self.committee = search.committee or 1
        prepared = {scale: dataset.prepare(scale) for scale in _scales(space.grammar)}
        timeout = parse_seconds(search.timeout) if search.timeout else inf
        terms = Terms(training.device, training.metric, timeout)
        self.evaluator = Evaluator(prepared, terms, inherits=not _has_committee(space.grammar))
        probe = space.derive(Random(training.seed))
        # Kernels compile here, once and off the clock, and a missing GPU is refused unsaved.
        _, variance = self.evaluator.trainer(probe)
        linear = None
        if probe.graph.is_tree and space.grammar.sites:
            linear = linear_candidate(space)
        self.finisher = Finisher(space, dataset, self.evaluator, training, linear)
        cases = len(dataset.train) + len(dataset.valid)
        options = search.breeding | {"cases": cases, "variance": variance}
        assert search.population
        self.search = Search(
            Strategy(search.strategy, space, search.population, **options),
            training.seed,
            is_costly=not probe.graph.is_tree,
            starts=self._starts(start, linear),
        )
        self.checkpoint = folder and Checkpoint(folder.path / files.CHECKPOINT, self.search)
        self._journalled = 0

    def restore(self) -> None:
        """The journal may have run ahead of the checkpoint, and is cut back to it."""
        assert self.folder and self.checkpoint
        if self.checkpoint.path.exists() or self.record["summary"]:
            self.checkpoint.restore()
        done = self.search.counts.evaluations
        self.search.journal = [e for e in self.folder.read_journal() if e["evaluations"] <= done]
        self.folder.write_journal(self.search.journal)
        self._journalled = len(self.search.journal)

    def conduct(self, budget: Budget, workers: WorkerOptions, on_progress: OnProgress) -> Run:
        self.record["settings"]["budget"] = budget._asdict()
        self.record["versions"] = {"python": python_version()} | {n: version(n) for n in _LIBRARIES}
        self.record["status"] = "running"
        if self.folder:
            self.folder.write_record(self.record)
        try:
            self._explore(budget, workers, on_progress)
            reason = self.search.reason_to_stop(budget)
            on_progress(
                Progress(self.search.counts, budget, self.search.leader(), is_finishing=True)
            )
            models = self.finisher.final_models(self.search, self.committee)
        except KeyboardInterrupt:
            with uninterrupted():
                self._save_state()
                run = self._conclude(self.finisher.front(self.search), "interrupted", [])
            raise Interrupted(run) from None
        with uninterrupted():
            return self._conclude(models, reason or "time", self.finisher.notes)

    def _explore(self, budget: Budget, workers: WorkerOptions, on_progress: OnProgress) -> None:
        due = 0.0
        where = workers.processes, workers.cluster, not self.search.is_costly
        with open_pool(self.space, self.evaluator, *where) as pool:
            for _ in self.search.run(pool, budget):
                on_progress(Progress(self.search.counts, budget, self.search.leader()))
                if (began := time.perf_counter()) >= due:
                    self._save_state()
                    due = began + (time.perf_counter() - began) / SAVING_SHARE
        self._save_state()

    def _save_state(self) -> None:
        if not (self.folder and self.checkpoint):
            return
        with uninterrupted():
            self.folder.extend_journal(self.search.journal[self._journalled :])
            self._journalled = len(self.search.journal)
            self.checkpoint.save()
            if (best := self.search.leader()) and not self.record["summary"]:
                # So that a killed run has a model.
                self.folder.write_models([self.finisher.model(best)])

    def _conclude(self, models: list[Model], reason: str, notes: list[str]) -> Run:
        search, counts = self.search, self.search.counts
        # Each counts once here, since the report weighs its rows as evidence.
        distinct = ranked([*search.strategy.members, *search.front, *search.pending])
        top_ranked = search.strategy.top_ranked(distinct)
        stop = {"event": "stop", "reason": reason, "evaluations": counts.evaluations}
        if trials := search.best_trials():
            stop["score"] = trials[-1].score
        if top_ranked:
            stop["learned_from"] = [self.space.to_json(derivation) for derivation in top_ranked]
        self.record["status"] = "interrupted" if reason == "interrupted" else "finished"
        run = Run(self.record, format_grammar(self.space.grammar), models, [*search.journal, stop])
        if models:
            self.record["summary"] = summarise(models, self.dataset, counts, reason, notes)
            run.test_cases = sample_test_cases(models[0], self.dataset)
        if self.folder:
            run.path = self.folder.path
            if models:
                save_run(run, self.folder)
            else:
                self.folder.write_record(self.record)
        return run

    def _starts(self, architecture: Grammar | None, linear: Candidate | None) -> list[Candidate]:
        """The user's architecture, and the linear model where the grammar can say it."""
        starts = []
        if architecture:
            starts.append(find_derivation(self.space, Space(architecture, self.space.signature)))
        if linear:
            starts.append(linear)
        return starts


def _has_committee(grammar: Grammar) -> bool:
    return any(isinstance(e, ex.Merge) and e.operator is COMMITTEE for e in grammar.expressions())


def _scales(grammar: Grammar) -> list[str]:
    """The values that the setting `scale` may take."""
    if "scale" not in grammar.settings:
        return [setting({}, "scale")]
    written = list(ex.walk(grammar.settings["scale"].body))
    if not all(isinstance(each, ex.Literal | ex.Choice) for each in written):
        written = [each for named in grammar.definitions() for each in ex.walk(named.body)]
    values = {each.value for each in written if isinstance(each, ex.Literal)}
    return [word for word in SETTINGS["scale"].words if word in values]
