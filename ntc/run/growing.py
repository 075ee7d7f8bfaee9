"""Whether the strategy `grow` suits a search."""

from dataclasses import replace

from ntc.data.dataset import Dataset
from ntc.diagnostics import InputError
from ntc.ops.settings import scale_of, setting
from ntc.run.search_options import AUTO, SearchOptions
from ntc.space import Candidate, Space
from ntc.space.sums import sums_of

MOST_OUTPUTS = 32
_NEEDED = {"fit": "gradient", "score": "unseen", "loss": "squared"}


def with_strategy(
    options: SearchOptions, space: Space, dataset: Dataset, probe: Candidate, notes: list[str]
) -> SearchOptions:
    """With the grammar's strategy where none is named. A population is one for `gp` to breed."""
    if options.strategy == AUTO and setting(probe.settings, "strategy") == "archive":
        return replace(options, strategy="archive")
    if options.strategy == AUTO:
        wanted = setting(probe.settings, "strategy") == "grow" and not options.population
        lack = _lack(options, space, dataset, probe) if wanted else None
        if lack and dataset.preparation.is_table and space.grammar.sites:
            notes.append(f"The strategy is `gp`, since the grammar's `grow` needs {lack}.")
        return replace(options, strategy="grow" if wanted and not lack else "gp")
    if options.strategy == "grow" and (lack := _lack(options, space, dataset, probe)):
        raise InputError(f"the strategy `grow` needs {lack}: give --strategy gp")
    return options


def _lack(options: SearchOptions, space: Space, dataset: Dataset, probe: Candidate) -> str | None:
    """What it needs and lacks, if anything. `probe` is any candidate."""
    preparation, settings = dataset.preparation, probe.settings
    if options.committee:  # the next best of a front are smaller and may be far worse
        return "a search without --committee, since it keeps one model of each size"
    if not preparation.is_table or dataset.ordered:
        return "a table whose rows are not in time order"
    if preparation.outputs > MOST_OUTPUTS or preparation.multi_label:
        return f"at most {MOST_OUTPUTS} targets of numbers, or as many classes of one target"
    sums = sums_of(space) if probe.graph.is_tree else None
    if not (sums and sums.covers(probe)):
        return "trees such as `sum(term{1..9}, w)`, and `let`s that are plain numbers"
    if not all(space.program.is_fixed(each.body) for each in space.grammar.settings.values()):
        return "settings without choices"
    if space.grammar.tables:  # terms are drawn once, apart from the places that they go to
        return "a grammar without `weights` blocks"
    if any(bound.comparison.startswith(">") for bound in space.grammar.bounds):
        return "upper bounds only, since it prunes"
    if scale_of(settings, True) != "standard":
        return "`train scale = standard`"
    for name, word in _NEEDED.items():
        if setting(settings, name) != word and not (name == "loss" and preparation.labels):
            return f"`train {name} = {word}`"
    return None
