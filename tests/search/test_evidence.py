from random import Random

import pytest

from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.search.bayesnet.evidence import borne_out
from ntc.search.strategies import Strategy
from ntc.search.trials import Trial
from ntc.space import Space

GRAMMAR = "start = a + b + c\na = x[0] | x[1]\nb = x[2..7]\nc = x[8..19]"


def learned_under(objective, seed):
    space, rng = Space(parse_grammar(GRAMMAR), Signature((20,), 1)), Random(seed)
    strategy, generations = Strategy("bayes", space, 40), []
    for _ in range(5):
        candidates = strategy.ask(40, rng)
        scores = [objective(space.to_json(each.derivation)) + rng.random() for each in candidates]
        strategy.tell(map(Trial.of, candidates, scores))
        generations.append([(c.derivation, s) for c, s in zip(candidates, scores, strict=True)])
    return strategy.learned(), borne_out(strategy.learned(), space, generations)


def test_noise_moves_the_population_but_seldom_a_probability():
    pairs = [learned_under(lambda taken: 0, seed) for seed in range(10)]
    assert all(drifted.tables for drifted, _ in pairs)
    assert sum(bool(kept.tables) for _, kept in pairs) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_decision_that_matters_is_kept(seed):
    _, kept = learned_under(lambda taken: taken[0], seed)
    assert kept.tables.keys() == {"a"}
    assert max(kept.tables["a"][0].priors.items(), key=lambda pair: pair[1])[0] == "x_1"
