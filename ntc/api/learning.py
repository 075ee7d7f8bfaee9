"""Learns a grammar's probabilities from many runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ntc.api.architectures import GrammarLike, as_grammar
from ntc.diagnostics import InputError, counted
from ntc.grammar import Grammar, parse_grammar
from ntc.run.comparison import run_folders
from ntc.run.run import Run, open_run
from ntc.search.strategies.strategy import MAX_PARENTS

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork


class LearnedGrammar(NamedTuple):
    text: str
    networks: "dict[str, DiscreteBayesianNetwork]"
    runs: int
    notes: list[str]

    @property
    def grammar(self) -> Grammar:
        return parse_grammar(self.text)


def learn_grammar(
    grammar: GrammarLike, runs: Iterable[Run | str | Path] | str | Path
) -> LearnedGrammar:
    """Fit the grammar's Bayesian networks to the best derivations of runs, or folders of runs."""
    from ntc.search.bayesnet.across_runs import learn_across

    own = as_grammar(grammar)
    given = [runs] if isinstance(runs, str | Path) else list(runs)
    folders = {
        folder.resolve(): folder
        for each in given
        if not isinstance(each, Run)
        for folder in run_folders(Path(each))
    }
    opened = [each for each in given if isinstance(each, Run)] + [*map(open_run, folders.values())]
    paths = {site.path for site in own.sites.values()}
    if not paths:
        raise InputError("this grammar has no choices, so it has no probabilities to learn")
    usable, notes = [], []
    for run in opened:
        if problem := _problem(run, paths):
            notes.append(f"{run.path or 'A run'} is left out: {problem}.")
        else:
            usable.append((run.space, run.top_ranked))
    if not usable:
        raise InputError(" ".join(["there is no run to learn from.", *notes]))
    learned = learn_across(own, usable, MAX_PARENTS)
    head = f"# The `weights` blocks were learned from {counted(len(usable), 'run')}.\n\n"
    return LearnedGrammar(head + learned.text(own), learned.networks, len(usable), notes)


def _problem(run: Run, paths: set[str]) -> str | None:
    if run.status != "finished":
        return "it is unfinished"
    theirs = {site.path for site in run.space.grammar.sites.values()}
    if not theirs:
        return "it trained one architecture"
    if 2 * len(theirs & paths) <= len(theirs):
        return "it searched another grammar"
    return None if run.top_ranked else "it has no record of its best, which `ntc resume` makes"
