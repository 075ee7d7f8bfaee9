"""A run: what was asked, what happened, and the models that came of it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from ntc.diagnostics import InputError
from ntc.grammar import parse_grammar
from ntc.run.model import Model
from ntc.run.store import folder as files
from ntc.run.store.archive import Archive, reading
from ntc.run.store.folder import Folder
from ntc.run.store.needed_plugins import refuse_unmet
from ntc.run.store.record import Record
from ntc.run.trials import best_logged, logged, scored_generations, trial_table, trials_csv
from ntc.search.strategies import STRATEGIES
from ntc.search.trial_log import candidate_of
from ntc.space import Derivation, Space

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from pgmpy.models import DiscreteBayesianNetwork

    from ntc.search.bayesnet.learning import Learned

T = TypeVar("T")

NEAR_TIE = 0.05
REFITTED_REMARK = "# Fitted on all rows, the test rows included. The test score is model.py's.\n"


class TestCases(NamedTuple):
    """Test cases in their order, thinned evenly where there are many."""

    actual: "np.ndarray"
    """Targets shaped like `predicted`, or each case's index into the labels."""
    predicted: "np.ndarray"
    """(cases, steps, targets) in the user's units, or (cases, labels) of probabilities."""
    ids: list[str]
    """Each case's row, date or record."""
    worst: "np.ndarray | None" = None
    """For signals, the places of the worst mistakes among these cases."""
    waveforms: "np.ndarray | None" = None
    """Theirs, as (cases, first channels, samples spread evenly over the length)."""


@dataclass(eq=False)
class Run:
    record: Record = field(repr=False)
    grammar: str = field(repr=False)
    models: list[Model] = field(repr=False)
    """The front of score against size: the best model, then ever smaller ones."""
    journal: list[dict[str, Any]] = field(repr=False)
    test_cases: TestCases | None = field(default=None, repr=False)
    path: Path | None = None
    seen: "dict[str, np.ndarray] | None" = field(default=None, repr=False)
    """Fingerprints of the fitted cases. A stored run's are read only to score predictions."""

    @property
    def status(self) -> str:
        """`finished`, `interrupted`, or `running`, which is also what a killed run says."""
        return self.record.status

    @property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints: the counts, the test metrics and the baselines."""
        return dict(self.record.summary or {})

    @property
    def model(self) -> Model:
        return self.pick(0)

    @property
    def refitted(self) -> Model:
        """The best model fitted on all rows, which makes the forecasts past the end."""
        if not self.model.preparation.forecast:
            raise InputError("only a forecast is refitted: to fit on all rows, train with --test 0")
        if self.model.refitted:
            return self.model.refitted
        if self.status != "finished":
            raise InputError(f"the refit comes last: finish the run with `ntc resume {self.path}`")
        if self.summary["parts"]["test"] and "tuned_from" in self.summary:
            raise InputError("a fine-tuned forecast is not refitted: fine-tune it with --test 0")
        if self.summary["parts"]["test"]:
            raise InputError(
                "the refit ran out of memory or erred too much, as the summary's notes say: "
                "train on all rows with --test 0"
            )
        return self.model  # no row was held out

    @property
    def generations(self) -> list[dict[str, Any]]:
        return [entry for entry in self.journal if entry["event"] == "generation"]

    def pick(self, place: int) -> Model:
        """A model of the front, with 0 for the best."""
        if not self.models:
            raise InputError(f"{self.path} has no model yet: go on with `ntc resume {self.path}`")
        if not 0 <= place < len(self.models):
            raise InputError(f"the front has the models 0 to {len(self.models) - 1}, not {place}")
        return self.models[place]

    @cached_property
    def space(self) -> Space:
        grammar = parse_grammar(self.grammar, name=files.GRAMMAR)
        return Space(
            grammar, replace(self.model.preparation.signature, cases=self.record.data.cases)
        )

    @property
    def learned_from(self) -> list[list[int | str]]:
        """The decisions of each top-ranked derivation, when the search last stopped."""
        return next((e["learned_from"] for e in reversed(self.journal) if "learned_from" in e), [])

    @property
    def top_ranked(self) -> list[Derivation]:
        """The best derivation when the search last stopped, and those that came close to it."""
        if not (best := best_logged(self.journal)):
            return [self.space.from_json(each).derivation for each in self.learned_from[:1]]
        bar = best[0]["score"] + NEAR_TIE * abs(best[0]["score"])
        close = (each["decisions"] for each in best if each["score"] <= bar)
        return [candidate_of(self.space, each).derivation for each in close]

    @property
    def trials(self) -> "pd.DataFrame":
        """A row for each network, or for a sample of the trees and the best of them."""
        return trial_table(self.journal, parse_grammar(self.grammar, name=files.GRAMMAR))

    @cached_property
    def learned(self) -> "Learned | None":
        """The Bayesian networks, learned again from the stored top-ranked derivations.

        Its tables have only what the scores of the logged candidates bear out.
        """
        max_parents = STRATEGIES[self.record.search.strategy].max_parents
        if max_parents is None or not (top := self.learned_from):
            return None
        from ntc.search.bayesnet.evidence import borne_out
        from ntc.search.bayesnet.learning import learn

        space = self.space
        learned = learn(space, [space.from_json(each).derivation for each in top], max_parents)
        return borne_out(learned, space, scored_generations(self.journal, space))

    @property
    def networks(self) -> "dict[str, DiscreteBayesianNetwork]":
        """Each alternative's Bayesian network. Empty after a strategy that learns none."""
        return self.learned.networks if self.learned else {}


def open_run(path: str | Path) -> Run:
    folder = Folder(path)
    record = folder.read_record()
    grammar = folder.read_grammar(record)
    refuse_unmet(record.plugins, grammar, folder.path)
    has_models = record.summary or (folder.path / files.WEIGHTS).exists()
    models = folder.read_models(record) if has_models else []
    test_cases = _unless_damaged(_read_test_cases, folder)
    journal = _unless_damaged(Folder.read_journal, folder) or []
    return Run(record, grammar, models, journal, test_cases, folder.path)


def _read_test_cases(folder: Folder) -> TestCases | None:
    if not (path := folder.path / files.TEST).exists():
        return None
    stored = Archive.read(path)
    with reading(path):
        cases = TestCases(**stored.arrays, ids=msgspec.convert(stored.content, list[str]))
        for array in (cases.actual, cases.predicted):
            if array.dtype.kind not in "fiu" or len(array) != len(cases.ids):
                raise TypeError("it lacks numbers for its cases")
        return cases


def _unless_damaged(read: Callable[[Folder], T], folder: Folder) -> T | None:
    """For the files that only tell of a run: its models work without them."""
    try:
        return read(folder)
    except InputError as failure:
        logging.getLogger("ntc").warning(f"{failure}. The run opens without it.")
        return None


SaveReport = Callable[[Run, Folder], None]


def save_run(run: Run, folder: Folder, save_report: SaveReport) -> None:
    """The record goes last: until then the run counts as running, and `resume` ends it again."""
    texts = {files.SOURCE: run.model.source()}
    if run.model.refitted:
        texts[files.REFITTED] = REFITTED_REMARK + run.model.refitted.source()
    if run.learned:
        texts[files.LEARNED] = run.learned.text(run.space.grammar)
    if logged(run.journal):
        texts[files.TRIALS] = trials_csv(run.trials)
    folder.write_record(replace(run.record, status="running", summary=None))
    folder.write_models(run.models, texts)
    if cases := run.test_cases:
        arrays = {name: own for name, own in cases._asdict().items() if hasattr(own, "dtype")}
        Archive(cases.ids, arrays).write(folder.path / files.TEST)
    folder.write_journal(run.journal)
    if run.seen:
        Archive(None, run.seen).write(folder.path / files.SEEN)
    save_report(run, folder)
    folder.write_record(run.record)
