"""Learns from the best derivations on many data sets, whose traits may be parents."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice, pairwise
from math import ceil, floor, log10

from ntc.grammar import Grammar
from ntc.grammar.definitions import Site
from ntc.grammar.expressions import Choice, Pick
from ntc.search.bayesnet.learning import Learned, learn_columns
from ntc.search.bayesnet.observations import Column, sort_decisions
from ntc.space import Derivation, Space
from ntc.space.derive.context import CALLER, OUTER, Decision, Seen, traits_of

PER_RUN = 3
"""A run's best derivations, up to so many, share the weight of one, since they are related."""
PSEUDO_COUNT = 0.5
"""The grammar's own probabilities count as so many runs for each option."""
MOST_CUTS = 7


def learn_across(
    grammar: Grammar, runs: Sequence[tuple[Space, Sequence[Derivation]]], max_parents: int
) -> Learned:
    """Each run has its own space, and its derivations with the best first."""
    traits = [traits_of(space.signature) for space, _ in runs]
    decisions = [
        decision._replace(seen=decision.seen | own)
        for (space, derivations), own in zip(runs, traits, strict=True)
        for derivation in islice(cycle(derivations), PER_RUN)
        for decision in space.decisions(derivation)
    ]
    if len({(space.signature.input[:1], space.signature.features) for space, _ in runs}) > 1:
        # A column's position means nothing on other data.
        picks = (each.position for each in grammar.expressions() if isinstance(each, Pick))
        paths = {grammar.sites[each].path for each in picks if each in grammar.sites}
        decisions = [each for each in decisions if each.site.path not in paths]
    observed = sort_decisions(grammar, _translated(decisions, grammar))
    cuts = list(_cuts(traits))
    observed = {caller: [*cuts, *columns] for caller, columns in observed.items()}
    return learn_columns(grammar, observed, max_parents, PSEUDO_COUNT * PER_RUN, 1 / PER_RUN)


def _translated(decisions: Sequence[Decision], grammar: Grammar) -> Iterator[Decision]:
    """Those that this grammar could have made too, with its probabilities. Names say which."""
    sites = {site.path: (site, written) for written, site in grammar.sites.items()}
    callers = {site.alternative(option) for site, _ in sites.values() for option in site.options}
    callers |= {"root", "none"}
    for decision in decisions:
        site, written = sites.get(decision.site.path, (None, None))
        if not site or not callers.issuperset((decision.seen[CALLER], decision.seen[OUTER])):
            continue
        offered = decision.distribution
        if not isinstance(written, Choice):
            if not decision.site.options:
                yield decision._replace(site=site)
        elif _is_same_choice(site, decision.site):
            priors = dict(zip(site.options, written.priors, strict=True))
            yield decision._replace(site=site, distribution=offered.with_priors(priors))


def _is_same_choice(ours: Site, theirs: Site) -> bool:
    """Ours may have more options, but one that is named by its place must be the same there."""
    same = (
        name in ours.options and ours.spell(name) == theirs.spell(name) for name in theirs.options
    )
    return bool(theirs.options) and all(same)


def _cuts(traits: Sequence[Seen]) -> Iterator[Column]:
    """Yes-or-no variables such as `length >= 1000`. No two divide the runs in the same way."""
    known: set[tuple[bool, ...]] = set()
    for variable in traits[0]:
        values = [int(each[variable]) for each in traits]
        gaps = list(pairwise(sorted(set(values))))
        step = ceil(len(gaps) / MOST_CUTS) or 1
        for first in range(0, len(gaps), step):
            widest = max(gaps[first : first + step], key=lambda gap: (gap[1] + 1) / (gap[0] + 1))
            cut = _roundest(*widest)
            if (sides := tuple(value >= cut for value in values)) not in known:
                known |= {sides, tuple(not side for side in sides)}
                yield Column(f"({variable.name} >= {cut})", variable, cut=cut)


def _roundest(low: int, high: int) -> int:
    """The number above `low` and up to `high` with the fewest digits, near their geometric mean."""
    middle = (max(low, 1) * high) ** 0.5
    rounded = (int(round(middle, -zeros)) for zeros in range(floor(log10(high)), -1, -1))
    return next((each for each in rounded if low < each <= high), high)
