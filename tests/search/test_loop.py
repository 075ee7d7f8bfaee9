from math import inf, nan
from random import Random

import pytest

from ntc.grammar import load_grammar, parse_grammar, shipped_grammars
from ntc.ir import Signature
from ntc.search import STRATEGIES, Budget, Search, Strategy, Trial, open_pool
from ntc.space import Space
from ntc.train.trainer import Fit

SUMS = "start = sum((x[0] | x[1] | x[2] | w){1..12})"


def space(text=SUMS):
    return Space(parse_grammar(text), Signature((3,), 1))


def weights_wanted(candidate, seed):
    return Fit(abs(candidate.graph.params - 12) + candidate.graph.size / 100, ())


def search(bound, name, evaluate, budget, population=30, **options):
    running = Search(Strategy(name, bound, population), **options)
    with open_pool(bound, evaluate) as pool:
        for _ in running.run(pool, budget):
            pass
    return running


@pytest.mark.parametrize("name", ["gp", "bayes", "gp-bayes", "context-free"])
def test_strategies_beat_random_draws(name):
    budget = Budget(evaluations=600)
    found, drawn = (search(space(), each, weights_wanted, budget) for each in (name, "random"))
    assert found.best_trials()[-1].score < drawn.best_trials()[-1].score - 1


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("grammar", sorted(set(shipped_grammars()) - {"blocks"}))
def test_every_strategy_works_with_every_grammar(grammar, name):
    is_tree = grammar in ("sigma-pi", "neural-tree", "symbolic", "formula")
    bound = Space(load_grammar(grammar), Signature((3,) if is_tree else (2, 64), 2))
    done = search(
        bound,
        name,
        lambda candidate, seed: Fit(candidate.graph.flops, ()),
        Budget(generations=2),
        population=3,
        is_costly=not is_tree,
    )
    assert done.counts.generations == 2
    assert done.counts.trained > 3


@pytest.mark.parametrize("name", STRATEGIES)
def test_no_duplicate_is_trained_and_a_spent_language_ends_the_search(name):
    keys = []

    def evaluate(candidate, seed):
        keys.append(candidate.key)
        return Fit(seed % 7, ())

    bound = space("start = x[0..2] + x[0..2]")
    done = search(bound, name, evaluate, Budget(10**6), population=4, is_costly=True)
    assert len(keys) == len(set(keys)) == done.counts.trained == 6
    assert done.counts.evaluations > 6
    assert done.reason_to_stop(Budget(10**6)) == "exhausted"


def test_breeding_in_batches_also_stops_when_nothing_is_new():
    done = search(space("start = w * x[0..2]"), "gp", weights_wanted, Budget(10**6))
    assert done.reason_to_stop(Budget(10**6)) == "exhausted"


@pytest.mark.parametrize("bad", [inf, nan])
def test_a_diverged_candidate_is_counted_and_never_kept(bad):
    def evaluate(candidate, seed):
        return Fit(bad if candidate.graph.params % 2 else -candidate.graph.params, ())

    done = search(space(), "gp", evaluate, Budget(200))
    assert 0 < done.counts.diverged < done.counts.trained
    assert all(trial.params % 2 == 0 for trial in done.strategy.members + done.best_trials())


@pytest.mark.parametrize("name", ["gp", "bayes"])
def test_stopping_on_the_way_changes_nothing(name):
    whole = search(space(), name, weights_wanted, Budget(250))
    parts = search(space(), name, weights_wanted, Budget(47))
    with open_pool(parts.strategy.space, weights_wanted) as pool:
        for stop in (48, 131, 250):
            list(parts.run(pool, Budget(stop)))
            assert parts.counts.evaluations == stop
    assert [t[:4] for t in parts.strategy.members] == [t[:4] for t in whole.strategy.members]
    assert parts.counts.trained == whole.counts.trained


def test_the_front_trades_score_against_size():
    trials = search(space(), "gp", weights_wanted, Budget(600)).best_trials()
    assert len(trials) > 5
    assert [each.params for each in trials] == sorted({each.params for each in trials})
    assert [each.score for each in trials] == sorted({t.score for t in trials}, reverse=True)


def test_ask_and_tell_serve_a_loop_of_ones_own():
    strategy, rng = Strategy("gp", space(), 20), Random(0)
    for _ in range(25):
        candidates = strategy.ask(20, rng)
        strategy.tell(Trial.of(each, -each.graph.params) for each in candidates)
    assert strategy.members[0].params >= 10
