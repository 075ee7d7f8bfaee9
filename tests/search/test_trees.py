from math import inf
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.search.trials import Bar, Stairs, Trial, survivors

LAWS = {
    "gravity": lambda a, b, c: 6.7 * a * b / c**2,
    "pendulum": lambda a, b, c: 2 * np.pi * np.sqrt(a / b),
    "decay": lambda a, b, c: a * np.exp(-0.5 * b),
}


def table(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("name", LAWS)
def test_a_law_is_recovered_and_holds_far_outside_its_samples(name):
    chance, law = np.random.default_rng(0), LAWS[name]
    x, outside = chance.uniform(1, 4, (200, 3)), chance.uniform(0.5, 8, (100, 3))
    data = table(x, law(*x.T))
    model = ntc.search_grammar("symbolic", data, evaluations=600).model
    assert model.graph.size <= 14
    np.testing.assert_allclose(model.predict(outside), law(*outside.T), rtol=1e-3, atol=1e-3)


def test_a_noisy_line_stays_a_line_without_repeated_terms():
    chance = np.random.default_rng(0)
    x = chance.normal(size=(400, 3))
    data = table(x, x @ [1, -2, 0.5] + 0.5 * chance.normal(size=400))
    model = ntc.search_grammar("sigma-pi", data, evaluations=3000).pick(0)
    assert model.n_params == 4
    np.testing.assert_allclose(model.predict(3 * np.eye(3)), [3, -6, 1.5], atol=0.3)


def test_one_size_cannot_fill_the_population():
    sizes = [9, 9, 9, 9, 5, 3]
    trials = [Trial(place, size, place, place, None, ()) for place, size in enumerate(sizes)]
    assert [trial.number for trial in survivors(trials, 5)] == [0, 1, 4, 5, 2]


def test_a_child_must_match_its_mother_or_join_the_front():
    bar = Bar(5, by_params=Stairs([2, 10], [8, 1]), by_flops=Stairs([100], [2]))

    def height(params, mother, flops=None):
        return bar.height(SimpleNamespace(params=params, flops=flops, is_tree=not flops), mother)

    assert [height(params, 3) for params in (1, 2, 9, 10)] == [inf, 8, 8, 3]
    assert height(10, 7) == 5
    assert [height(10, 0.5, flops) for flops in (99, 100)] == [inf, 2]
