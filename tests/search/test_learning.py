from collections import Counter
from math import lgamma
from random import Random

import numpy as np
import pandas as pd
import pytest

from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.search.bayesnet.learning import learn
from ntc.search.bayesnet.structure import SparseK2
from ntc.space import Probabilities, Space

THREE = "start = a + b + c\na = x[0] | x[1]\nb = x[0] | x[1] | x[2]\nc = x[0] | x[1]"


def space(text):
    return Space(parse_grammar(text), Signature((3,), 1))


def sample(bound, count, probabilities=None, seed=0):
    rng = Random(seed)
    return [bound.derive(rng, probabilities).derivation for _ in range(count)]


def edges(learned):
    return {edge for network in learned.networks.values() for edge in network.edges}


def planted(bound, holds, count=600):
    return [each for each in sample(bound, count) if holds(bound.to_json(each))]


def test_the_score_is_right_where_states_are_unseen():
    rows = np.array([[0, 0]] * 3 + [[0, 1]] + [[4, 1]] * 2)
    score = SparseK2(pd.DataFrame(0, index=range(2), columns=[0, 1]), {1: rows}, [50, 3])
    by_hand = (lgamma(3) - lgamma(7) + lgamma(4)) + (lgamma(3) - lgamma(5) + lgamma(3))
    assert score.local_score(1, (0,)) == pytest.approx(by_hand)


def test_a_planted_dependency_is_recovered():
    bound = space(THREE)
    learned = learn(bound, planted(bound, lambda taken: taken[0] == taken[2]), 3)
    assert edges(learned) == {("a", "c")}
    assert learned.networks["root"].check_model()


def test_copies_can_depend_on_the_previous_copy():
    bound = space("start = sum(t{4})\nt = x[0] | x[1]")
    learned = learn(bound, planted(bound, lambda taken: len(set(taken)) == 1), 3)
    assert edges(learned) == {("(previous t)", "t")}
    drawn = [bound.to_json(each) for each in sample(bound, 100, Probabilities(learned.tables))]
    assert Counter(len(set(each)) for each in drawn)[1] > 95


def test_decisions_can_depend_on_a_let():
    bound = space("let k = 1 | 2\nstart = k * f\nf = (x[0] | x[1]) -> sin | w")
    top_ranked = planted(bound, lambda taken: taken[1] == 0 and taken[0] == taken[2])
    assert edges(learn(bound, top_ranked, 3)) == {("k", "f.x.x_1_or_x_2")}


@pytest.mark.parametrize("seed", range(4))
def test_noise_yields_no_edges(seed):
    bound = space(THREE)
    assert not edges(learn(bound, sample(bound, 200, seed=seed), 3))


def test_context_free_learning_has_one_table_for_each_site():
    bound = space("start = t\nt = leaf: x[0] | more: t -> sin\nrequire depth(t) <= 3")
    top_ranked = [bound.from_json([1, 0]).derivation] * 50

    def share_alike(max_parents):
        drawn = sample(bound, 400, Probabilities(learn(bound, top_ranked, max_parents).tables))
        return np.mean([bound.to_json(each) == [1, 0] for each in drawn])

    assert share_alike(0) == pytest.approx(0.25, abs=0.06)
    assert share_alike(3) > 0.97


def test_forced_decisions_are_not_counted():
    bound = space("start = t\nt = leaf: x[0] | more: t -> sin\nrequire depth(t) <= 2")
    learned = learn(bound, [bound.from_json([1, 0]).derivation] * 10, 3)
    assert learned.networks.keys() == {"root"}


def test_the_saved_grammar_draws_as_the_networks_say_and_nothing_is_impossible():
    bound = space(THREE)
    top_ranked = planted(bound, lambda taken: taken[0] == taken[2] and taken[1] != 2, 100)
    learned = learn(bound, top_ranked, 3)
    network = learned.networks["root"]
    assert all(table.values.min() > 0 for table in network.get_cpds())

    saved = space(learned.text(bound.grammar))
    drawn = [saved.to_json(each) for each in sample(saved, 4000)]
    assert drawn[:50] == [
        bound.to_json(each) for each in sample(bound, 50, Probabilities(learned.tables))
    ]
    for taken, count in Counter(map(tuple, drawn)).items():
        states = {site: f"x_{option + 1}" for site, option in zip("abc", taken, strict=True)}
        expected = network.get_state_probability(states)
        assert count / 4000 == pytest.approx(expected, abs=0.02)
        exact = np.prod([d.distribution.probability(d.option) for d in decisions(saved, taken)])
        assert exact == pytest.approx(expected, rel=1e-4)


def decisions(bound, taken):
    pending, found = bound.steps(bound.from_json(taken).derivation), []
    while pending:
        step = pending.pop()
        pending += step.inside
        found += [step.decision] if step.decision else []
    return found
