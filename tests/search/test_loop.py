import os
from math import inf, nan
from random import Random

import numpy as np
import pytest

from ntc.grammar import load_grammar, parse_grammar, shipped_grammars
from ntc.ir import Signature
from ntc.search.budget import Budget
from ntc.search.loop import Search
from ntc.search.strategies import STRATEGIES, Strategy
from ntc.search.trials import Trial, front
from ntc.search.workers import open_pool
from ntc.space import Space
from ntc.space.assumptions import with_phases
from ntc.train.trainer import Fit

SUMS = "start = sum((x[0] | x[1] | x[2] | w){1..12})"
WITHOUT_DATA = [name for name in STRATEGIES if name != "grow"]


def space(text=SUMS):
    return Space(parse_grammar(text), Signature((3,), 1))


def weights_wanted(candidate, seed, give_up_above=inf):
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


@pytest.mark.parametrize("name", WITHOUT_DATA)
@pytest.mark.parametrize("grammar", sorted(set(shipped_grammars()) - {"blocks"}))
def test_every_strategy_works_with_every_grammar(grammar, name):
    is_tree = grammar in ("sigma-pi", "neural-tree", "symbolic", "formula", "forecast")
    loaded = load_grammar(grammar)
    bound = Space(loaded, with_phases(Signature((3,) if is_tree else (2, 64), 2), loaded))
    done = search(
        bound,
        name,
        lambda candidate, seed, give_up_above: Fit(candidate.graph.flops, ()),
        Budget(generations=2),
        population=3,
        is_costly=not is_tree,
    )
    assert done.counts.generations == 2
    assert done.counts.trained > 3


@pytest.mark.parametrize("name", WITHOUT_DATA)
def test_no_duplicate_is_trained_and_a_spent_language_ends_the_search(name):
    keys = []

    def evaluate(candidate, seed, give_up_above=inf):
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
    def evaluate(candidate, seed, give_up_above=inf):
        return Fit(bad if candidate.graph.params % 2 else -candidate.graph.params, ())

    done = search(space(), "gp", evaluate, Budget(200))
    assert 0 < done.counts.diverged < done.counts.trained
    assert all(trial.params % 2 == 0 for trial in done.strategy.members + done.best_trials())


@pytest.mark.parametrize("name", ["gp", "bayes", "breeder"])
def test_stopping_on_the_way_changes_nothing(name):
    whole = search(space(), name, weights_wanted, Budget(250))
    parts = search(space(), name, weights_wanted, Budget(47))
    with open_pool(parts.strategy.space, weights_wanted) as pool:
        for stop in (48, 131, 250):
            list(parts.run(pool, Budget(stop)))
            assert parts.counts.evaluations == stop
    assert [t[:4] for t in parts.strategy.members] == [t[:4] for t in whole.strategy.members]
    assert parts.counts.trained == whole.counts.trained


def test_cheap_duplicates_fill_their_places_and_teach():
    done = search(space(), "bayes", weights_wanted, Budget(generations=7))
    assert set(np.diff([row["evaluations"] for row in done.journal])) == {30}
    top_ranked = done.strategy.top_ranked()
    assert len(set(top_ranked)) < len(top_ranked)
    assert len({each.key for each in done.strategy.members}) == 40


def test_drawing_starts_again_when_nothing_better_comes():
    bound = space("start = sum(x[0..2]{1..60})")
    done = search(
        bound, "bayes", lambda candidate, seed, give_up_above: Fit(1.0, ()), Budget(generations=12)
    )
    assert [row["generation"] for row in done.journal if not row["networks"]] in ([1, 10], [1, 11])


def test_a_small_population_learns_from_more_as_it_goes():
    strategy, rng, counts = Strategy("bayes", space(), 8), Random(0), []
    for first in range(0, 320, 8):
        drawn = (strategy.space.derive(rng) for _ in range(8))
        strategy.tell(Trial.of(each, rng.random(), (), first + at) for at, each in enumerate(drawn))
        counts.append(len(strategy.top_ranked()))
    assert counts[0] == 6 < counts[12] < counts[-1] == 40


@pytest.mark.parametrize(("failure", "reason"), [(MemoryError, "memory"), (TimeoutError, "time")])
def test_a_candidate_that_runs_out_is_recorded_and_the_search_goes_on(failure, reason):
    def evaluate(candidate, seed, give_up_above=inf):
        if candidate.graph.params % 2:
            raise failure
        return weights_wanted(candidate, seed)

    done = search(space(), "gp", evaluate, Budget(generations=3), population=8, is_costly=True)
    recorded = [row["reason"] for row in done.journal if row["event"] == "failure"]
    assert recorded == [reason] * done.counts.failed
    assert 0 < done.counts.failed < done.counts.trained == 24


def test_a_candidate_that_kills_its_worker_is_recorded():
    def evaluate(candidate, seed, give_up_above=inf):
        return os._exit(1) if candidate.graph.params else Fit(1.0, ())

    bound = space("start = x[0] | x[1] | w")
    running = Search(Strategy("random", bound, 3), is_costly=True)
    with open_pool(bound, evaluate, jobs=2) as pool:
        list(running.run(pool, Budget(generations=1)))
    assert (running.counts.failed, len(running.strategy.members)) == (1, 2)


@pytest.mark.parametrize(("name", "races"), [("gp", True), ("bayes", True), ("random", False)])
def test_guided_strategies_give_costly_candidates_a_score_to_reach(name, races):
    bars = []

    def evaluate(candidate, seed, give_up_above=inf):
        bars.append(give_up_above)
        return weights_wanted(candidate, seed)

    search(space(), name, evaluate, Budget(generations=2), population=8, is_costly=True)
    assert (min(bars[:8]), min(bars[8:]) < inf) == (inf, races)


def test_the_front_also_keeps_what_is_cheaper_to_run():
    costs = [(1.0, 50, 900), (2.0, 60, 100), (3.0, 55, 500), (4.0, 10, 950)]
    trials = [Trial(s, params, n, n, None, (), flops) for n, (s, params, flops) in enumerate(costs)]
    assert [each.number for each in front(trials)] == [3, 1, 0]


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
