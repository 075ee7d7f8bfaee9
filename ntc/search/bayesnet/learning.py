"""Learns a Bayesian network for each alternative, and writes it as the grammar's tables.

Sampling reads only those tables, so a saved grammar draws exactly as the search did.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator

from ntc.grammar import Grammar, format_grammar
from ntc.grammar.definitions import ABSENT, Line, Tables
from ntc.grammar.expressions import Value
from ntc.grammar.numbers import parse_number
from ntc.grammar.syntax.printer import format_option
from ntc.search.bayesnet.observations import Column, sort_by_site, sort_decisions
from ntc.search.bayesnet.structure import search_edges
from ntc.space import Derivation, Space
from ntc.space.derive.context import Decision, holds

LEAST_PSEUDO_COUNT = 0.1
PRIOR_DERIVATIONS = 4
"""With few derivations to learn from, the prior weighs more: this over their number."""


class Situation(NamedTuple):
    """What was learned of one variable, at one state of its parents."""

    column: Column
    given: tuple[tuple[Column, Value], ...]
    counts: dict[Value, int]
    """The rows that took each option."""
    shares: dict[Value, float]
    line: Line
    """The same, for the site's `weights` block."""

    def covers(self, decision: Decision) -> bool:
        """For a decision at its site."""
        seen = decision.seen
        return all(holds(each, seen.get(each.variable, ABSENT)) for each in self.line.conditions)


@dataclass
class Learned:
    networks: dict[str, DiscreteBayesianNetwork]
    """By the alternative that owns each. Context variables are named in parentheses."""
    situations: dict[str, list[Situation]]
    """Those that were seen, for each network."""
    own_tables: Tables
    """The grammar's."""

    @cached_property
    def tables(self) -> Tables:
        """The grammar's own lines follow the learned ones, for situations that were not seen."""
        lines: dict[str, list[Line]] = defaultdict(list)
        for situation in chain.from_iterable(self.situations.values()):
            assert situation.column.site
            lines[situation.column.site.path].append(situation.line)
        for path, own in self.own_tables.items():
            lines[path] += own if all(line.conditions for line in lines[path]) else ()
        return {path: tuple(each) for path, each in lines.items()}

    def text(self, grammar: Grammar) -> str:
        """The grammar with these probabilities, which draws as the networks do."""
        return format_grammar(replace(grammar, tables=self.tables))


def learn(space: Space, derivations: Sequence[Derivation], max_parents: int) -> Learned:
    decisions = chain.from_iterable(map(space.decisions, derivations))
    pseudo_count = max(LEAST_PSEUDO_COUNT, PRIOR_DERIVATIONS / len(derivations))
    return learn_decisions(space.grammar, decisions, max_parents, pseudo_count)


def learn_decisions(
    grammar: Grammar, decisions: Iterable[Decision], max_parents: int, pseudo_count: float
) -> Learned:
    """Without parents, not even the calling alternative matters: each site has one table."""
    observed = sort_decisions(grammar, decisions) if max_parents else sort_by_site(decisions)
    return learn_columns(grammar, observed, max_parents, pseudo_count)


def learn_columns(
    grammar: Grammar,
    observed: Mapping[str, list[Column]],
    max_parents: int,
    pseudo_count: float,
    evidence: float = 1,
) -> Learned:
    """`evidence` is what a row counts for towards an edge."""
    learned = Learned({}, {}, grammar.tables)
    for caller, columns in observed.items():
        if any(column.rows for column in columns):
            learner = _Learner(columns, pseudo_count)
            learned.networks[caller] = learner.fit(max_parents, evidence)
            learned.situations[caller] = learner.situations
    return learned


class _Learner:
    """Fits one alternative's network. Variables go by their position among the columns."""

    def __init__(self, columns: list[Column], pseudo_count: float) -> None:
        self.columns = columns
        self.pseudo_count = pseudo_count
        self.codes = [{option: at for at, option in enumerate(each.priors)} for each in columns]
        self.rows = {place: self._encode(place) for place, each in enumerate(columns) if each.rows}
        self.states = [list(codes) for codes in self.codes]
        self.situations: list[Situation] = []

    def fit(self, max_parents: int, evidence: float) -> DiscreteBayesianNetwork:
        sizes = [max(1, len(each)) for each in self.states]
        edges = search_edges(self.rows, sizes, max_parents, evidence)
        network = DiscreteBayesianNetwork()
        tables: dict[str, TabularCPD] = {}
        for place in self.rows:
            parents = [parent for parent, child in edges if child == place]
            parents.sort(key=lambda parent: self.columns[parent].name)  # as pgmpy orders them
            name, family = self.columns[place].name, self._fit_family(place, parents)
            network.add_nodes_from(family)
            network.add_edges_from((self.columns[parent].name, name) for parent in parents)
            tables = family | tables  # a parent that is decided has its table already
            self.situations += self._situations(place, parents, family[name])
        network.add_cpds(*tables.values())
        return network

    def _encode(self, place: int) -> np.ndarray:
        """A decided column's rows. What it cannot depend on is constant."""
        subject = self.columns[place]
        table = np.zeros((len(subject.rows), len(self.columns)), np.intp)
        for earlier, column in enumerate(self.columns[:place]):
            if column.only_for in (None, subject):
                codes = self.codes[earlier]
                seen = column.seen_in(subject.rows)
                table[:, earlier] = [codes.setdefault(value, len(codes)) for value in seen]
        table[:, place] = [
            self.codes[place][row.distribution.name(row.option)] for row in subject.rows
        ]
        return table

    def _pseudo_counts(self, place: int) -> np.ndarray:
        priors = self.columns[place].priors
        weights = np.array([priors.get(state, 0.0) for state in self.states[place]])
        return weights / self._row_weight(place)

    def _row_weight(self, place: int) -> float:
        """What one row adds to an option's `@` weight."""
        priors = self.columns[place].priors
        return sum(priors.values()) / len(priors) / self.pseudo_count

    def _fit_family(self, place: int, parents: list[int]) -> dict[str, TabularCPD]:
        names = {each: self.columns[each].name for each in (*parents, place)}
        states = {names[each]: list(map(format_option, self.states[each])) for each in names}
        data = pd.DataFrame(
            {
                name: pd.Categorical.from_codes(self.rows[place][:, each], states[name])
                for each, name in names.items()
            }
        )
        family = DiscreteBayesianNetwork([(names[parent], names[place]) for parent in parents])
        family.add_node(names[place])
        situations = int(np.prod([len(self.states[parent]) for parent in parents]))
        estimator = DiscreteBayesianEstimator(
            state_names=states,
            prior_type="dirichlet",
            pseudo_counts={names[place]: np.tile(self._pseudo_counts(place), (situations, 1)).T},
        )
        return {table.variable: table for table in estimator.fit(family, data).parameters_}

    def _situations(self, place: int, parents: list[int], table: TabularCPD) -> Iterator[Situation]:
        """Those that were seen, each with a line in the units of the `@` weights.

        Options that were never taken there are left out, and so keep their priors.
        """
        column = self.columns[place]
        assert column.site
        rows, options = self.rows[place], self.states[place]
        taken: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for *situation, option in rows[:, [*parents, place]].tolist():
            taken[tuple(situation)][option] += 1
        situations = product(*(range(len(self.states[parent])) for parent in parents))
        for situation, shares in zip(situations, table.get_values().T, strict=True):
            if not (counts := taken.get(situation)):
                continue
            total = sum(column.priors.values()) + counts.total() * self._row_weight(place)
            weights = {
                options[option]: parse_number(f"{shares[option] * total:.6g}")
                for option, _ in counts.most_common()
            }
            given = tuple(
                (self.columns[parent], self.states[parent][code])
                for parent, code in zip(parents, situation, strict=True)
            )
            counted = {options[option]: count for option, count in counts.items()}
            by_option = dict(zip(options, shares.tolist(), strict=True))
            tests = tuple(parent.condition(state) for parent, state in given)
            likeliest = int(shares.argmax())
            remark = (
                f"{counts.total()} row{'s' * (counts.total() > 1)}; "
                f"{column.site.spell(options[likeliest])} {shares[likeliest]:.0%}"
            )
            line = Line(column.selector + tests, weights, remark)
            yield Situation(column, given, counted, by_option, line)
