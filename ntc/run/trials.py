"""A run's record of its candidates: as a table, and as evidence for what it learned."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from io import StringIO
from math import inf
from typing import TYPE_CHECKING, Any

from ntc.grammar import Grammar
from ntc.search.trial_log import Entry, candidate_of, entry_of
from ntc.search.trials import Trial, ranked
from ntc.space import Derivation, Space

if TYPE_CHECKING:
    import pandas as pd

    from ntc.search.loop import Search

Journal = Sequence[dict[str, Any]]

LOGGED_BEST = 10

_COLUMNS = {"number": int, "generation": "Int64", "parent": "Int64", "status": str, "score": float}
_COLUMNS |= {"params": int, "nodes": int, "flops": int, "seconds": float}


def stop_entry(search: "Search", reason: str) -> dict[str, Any]:
    """The journal's line for the end of a search."""
    strategy, space = search.strategy, search.strategy.space

    def entry(trial: Trial) -> Entry:
        candidate = space.restore(trial.parent)._replace(mother=trial.mother)
        return entry_of(space, candidate, trial.number, trial.score)

    # Each counts once here, since the report weighs its rows as evidence.
    distinct = ranked([*strategy.members, *search.front, *search.pending])
    top_ranked = strategy.top_ranked(distinct)
    stop: dict[str, Any] = {"event": "stop", "reason": reason}
    stop["evaluations"] = search.counts.evaluations
    if trials := search.best_trials():
        stop["score"] = trials[-1].score
    stop["best"] = [entry(trial) for trial in ranked([*distinct[:LOGGED_BEST], *trials])]
    if top_ranked:
        stop["learned_from"] = [space.to_json(derivation) for derivation in top_ranked]
    return stop


def logged(journal: Journal) -> list[dict[str, Any]]:
    return [entry for entry in journal if entry["event"] == "trial"]


def best_logged(journal: Journal) -> list[dict[str, Any]]:
    """The top-ranked and the front when the search last stopped, the best first."""
    return next((entry["best"] for entry in reversed(journal) if "best" in entry), [])


def trial_table(journal: Journal, grammar: Grammar) -> "pd.DataFrame":
    import pandas as pd

    entries = {entry["number"]: entry for entry in [*best_logged(journal), *logged(journal)]}
    rows = [entries[number] for number in sorted(entries)]
    ends = [entry["evaluations"] for entry in journal if entry["event"] == "generation"]
    table = pd.DataFrame(rows, columns=list(_COLUMNS))
    table["generation"] = pd.Series(ends, dtype=int).searchsorted(table["number"], "right") + 1
    decisions = {}
    for site in grammar.sites.values():
        names = [site.spell(option) for option in site.options]
        taken = (row["decisions"].get(site.path, ()) for row in rows)
        cells = ["; ".join(names[at] if names else str(at) for at in own) or None for own in taken]
        decisions[f"site:{site.path}"] = pd.Series(cells, dtype="str")
    return pd.concat([table.astype(_COLUMNS), pd.DataFrame(decisions)], axis=1)


def trials_csv(table: "pd.DataFrame") -> str:
    from ntc.data.prediction_table import write_csv

    write_csv(table, text := StringIO())
    return text.getvalue()


def scored_generations(journal: Journal, space: Space) -> Iterable[list[tuple[Derivation, float]]]:
    """The best at the end are no part of this, since they were chosen by their scores."""
    generations = defaultdict(list)
    count = 0
    for entry in journal:
        count += entry["event"] == "generation"
        if entry["event"] == "trial":
            score = inf if entry["score"] is None else entry["score"]
            generations[count].append((candidate_of(space, entry["decisions"]).derivation, score))
    return generations.values()
