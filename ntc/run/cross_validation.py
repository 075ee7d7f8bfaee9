"""Repeats a search on each fold, and then on all cases. That last model gets the pooled score."""

import gc
from dataclasses import dataclass, field, replace
from functools import partial
from time import time
from typing import cast

from ntc.data.dataset import Dataset
from ntc.data.loading import load_dataset
from ntc.data.options import DataOptions
from ntc.diagnostics import InputError
from ntc.grammar import Grammar, format_grammar
from ntc.prepare.steps.encoder import cell_text
from ntc.run.clock import Clock
from ntc.run.positive import with_positive
from ntc.run.run import Run, TestCases, open_run
from ntc.run.runner import Caller, Interrupted, Progress, Runner
from ntc.run.store.data_source import Data, same_data
from ntc.run.store.folder import FOLDS, Folder
from ntc.run.store.record import FoldRow, Record
from ntc.run.summary import MOST_TEST_CASES
from ntc.search.budget import Budget
from ntc.space import Space
from ntc.tasks.assessment import Bands, scored_rows
from ntc.tasks.pooling import HeldOut


@dataclass
class CrossValidation:
    """Each fold is a run of its own, inside the folder of the `final` search."""

    final: Runner
    architecture: Grammar | None
    data: Data
    _held_out: list[HeldOut] = field(default_factory=list)
    _runs: list[Run] = field(default_factory=list)
    _share: float | None = None
    """The seconds that each search gets from now on, where the caller has given a time."""
    _late: float = 0.0
    """How far the work so far has overrun those shares."""

    def run(self, seconds: float | None) -> Run:
        """All searches that are still to do share the `seconds`. Other budgets hold for each."""
        final, record = self.final, self.final.record
        numbers = range(1, int(record.data.options["folds"]) + 1)
        extends = bool(seconds) and record.status == "finished"
        waiting = [number for number in numbers if extends or not self._is_done(number)]
        if seconds:
            self._share = seconds / (len(waiting) + 1)
            record.budget = record.budget._replace(
                seconds=final.search.counts.seconds + self._share
            )
        self._late, record.status = time() - final.clock.began, "running"
        if final.folder:
            final.folder.write_record(record)
        final.release()
        try:
            for number in numbers:
                self._fold(number, f"Fold {number} of {len(numbers)}", number in waiting)
                self._free_fold()
        except KeyboardInterrupt:
            raise Interrupted(self._interrupted()) from None
        final.clock, final.amend = Clock(), self._with_pooled_scores
        final.caller = final.caller._replace(on_progress=self._caller("All cases").on_progress)
        return self._on_time(final).run()

    def _folder(self, number: int) -> Folder | None:
        return self.final.folder and Folder(self.final.folder.path / FOLDS / str(number))

    def _is_done(self, number: int) -> bool:
        if not (folder := self._folder(number)) or folder.is_free:
            return False
        own = folder.read_record()
        return own.status == "finished" and own.budget[:2] == self.final.record.budget[:2]

    def _fold(self, number: int, stage: str, is_waiting: bool) -> None:
        folder = self._folder(number)
        is_begun = bool(folder and not folder.is_free)
        if folder and is_begun:
            dataset = same_data(record := folder.read_record(), self.data)
        else:
            record, dataset = self._new_fold(number, stage)
        if folder and not is_waiting:
            return self._add(open_run(folder.path), dataset)
        dataset, grammar = with_positive(dataset, record.training), self.final.space.grammar
        own = dataset, record, folder, self.final.workers, self._caller(stage)
        runner = Runner(Space(grammar, dataset.signature), self.architecture, *own)
        began = runner.clock.began
        if folder is None:
            run = self._searched(runner)
        elif is_begun:
            with folder.locked():
                runner.restore()
                run = self._searched(runner)
        else:
            with folder.created(record, format_grammar(grammar)):
                run = self._searched(runner)
        self._add(run, runner.dataset)
        self._late += time() - began - (self._share or 0.0)

    def _free_fold(self) -> None:
        """Its trainers hold its cases in cycles, which Python may leave for several folds."""
        began = time()
        gc.collect()
        self._late += time() - began

    def _new_fold(self, number: int, stage: str) -> tuple[Record, Dataset]:
        whole, preparation = self.final.record, self.final.dataset.preparation
        options = whole.data.options | {"fold": number}
        try:
            dataset = load_dataset(self.data, DataOptions.from_json(options), whole.training.seed)
        except InputError as failure:
            raise InputError(f"{stage.lower()}: {failure}") from None
        training = whole.training
        if len(preparation.labels) == 2:  # The rarer class may be another in one fold.
            positive = cell_text(preparation.labels[preparation.positive])
            training = replace(training, positive=positive)
        cases = dataset.signature.cases
        data = replace(whole.data, options=options, digest=dataset.digest, cases=cases)
        return replace(whole, training=training, data=data, summary=None), dataset

    def _searched(self, runner: Runner) -> Run:
        evaluations, generations, seconds = self.final.record.budget
        if self._share:
            seconds = runner.search.counts.seconds + self._share
        elif seconds:
            seconds = runner.record.budget.seconds or seconds
        runner.record.budget = Budget(evaluations, generations, seconds)
        return self._on_time(runner).run()

    def _on_time(self, runner: Runner) -> Runner:
        """It makes up for what has overrun, with at most half of its share."""
        runner.clock.charge(min(max(self._late, 0.0), (self._share or 0.0) / 2))
        return runner

    def _caller(self, stage: str) -> Caller:
        """A fold gets no report until `ntc report` is asked for one."""
        show = partial(_in_stage, self.final.caller, stage)
        return Caller(show, lambda run, folder: None)

    def _add(self, run: Run, dataset: Dataset) -> None:
        model, whole = run.model, self.final.dataset.task
        cases = dataset.test.take(rows := scored_rows(dataset.test, model.preparation.horizon))
        baselines = dataset.signal_baselines or model.task.baselines(dataset.fitted, cases)
        predicted = dataset.test_predictions(model.standalone, model.task)[rows]
        self._held_out.append(HeldOut.of(model.task, predicted, cases, baselines, whole))
        self._runs.append(run)

    def _interrupted(self) -> Run:
        final = self.final
        final.record.status = "interrupted"
        if not final.folder:
            return Run(final.record, format_grammar(final.space.grammar), [], [])
        final.folder.write_record(final.record)
        return open_run(final.folder.path)

    def _with_pooled_scores(self, run: Run) -> None:
        summary = run.record.summary
        assert summary is not None
        pooled, task = HeldOut.pooled(self._held_out), run.model.task
        ordered = self.final.dataset.ordered
        found = pooled.assessed(task, ordered)
        found["bands"] = self._with_coverage(summary["bands"] or found["bands"])
        summary.update(found)
        folds = [each.summary for each in self._runs]
        names = FoldRow.__annotations__
        summary["folds"] = [cast(FoldRow, {name: own[name] for name in names}) for own in folds]
        how = "Each was trained on earlier cases only. " * (ordered and pooled.cases.groups is None)
        summary["notes"].append(
            f"The test scores pool the held-out predictions of {len(folds)} searches, one for each "
            f"fold. {how}The model that is saved comes from one more search, on all cases: the "
            "scores say what to expect of it, and no case is left to test it on."
        )
        cases = pooled.cases.take(rows := pooled.cases.thinning(MOST_TEST_CASES))
        ids = [str(each) for each in cases.ids]
        run.test_cases = TestCases(task.actual(cases), pooled.outputs(task)[rows], ids)

    def _with_coverage(self, bands: Bands) -> Bands:
        """That of the folds' own intervals, which never saw the cases that they are checked on."""
        folds = [own for run in self._runs if (own := run.summary["bands"]).get("checked")]
        if not (bands and folds):
            return bands
        checked = sum(own["checked"] for own in folds)
        coverage = sum(own["coverage"] * own["checked"] for own in folds) / checked
        return {**bands, "coverage": coverage, "checked": checked}


def _in_stage(caller: Caller, stage: str, progress: Progress) -> None:
    caller.on_progress(progress._replace(stage=stage))
