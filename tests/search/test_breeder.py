from itertools import pairwise
from random import Random

import numpy as np
import pandas as pd
import pytest

import ntc
from ntc.search.strategies.breeder import MatingPool, Rates, complexity
from ntc.search.trials import Trial
from ntc.space import Parent

PAPER = {"d": 4, "fit": "climb", "score": "training"}


def trial(text, score=0.0, outputs=1):
    architecture = ntc.load_architecture(text, 3, outputs)
    return architecture.space, Trial.of(architecture.candidate, score)


def neural_trees(count):
    space, rng = ntc.bind(ntc.load_grammar("neural-tree", PAPER), input=3, outputs=1), Random(0)
    trees = (space.derive(rng) for _ in range(count))
    return space, [Parent(t.derivation, [rng.random() for _ in t.inherited]) for t in trees]


def genes(gene):
    return [gene, *(inner for each in gene[2] for inner in genes(each))]


@pytest.mark.parametrize(
    ("text", "outputs", "units", "layers"),
    [
        ("start = w * x[0] -> sigmoid", 1, 2, 1),
        ("start = sum(w * x[0], w * x[1]) -> sigmoid", 1, 3, 1),
        (
            "start = prod(w * x[0], w * u) -> sigmoid\nu = sum(w * x[1], w * x[2]) -> threshold",
            1,
            5,
            2,
        ),
        ("start = w * (w * x[0] -> sigmoid) -> sigmoid", 1, 3, 2),
        ("start = concat(u, u)\nu = sum(w * x[0], w * x[1]) -> sigmoid", 2, 6, 1),
    ],
)
def test_complexity_is_units_plus_layers(text, outputs, units, layers):
    assert complexity(*trial(text, outputs=outputs)) == units + layers


@pytest.mark.parametrize(("elite_size", "winner"), [(1, "small"), (20, "large")])
def test_the_last_best_sets_the_price_of_complexity(elite_size, winner):
    def tree(links, score):
        return trial(f"start = sum((w * x[0]){{{links}}}) -> sigmoid", score)

    space, elite = tree(elite_size, 1.0)
    children = {"small": tree(2, 0.11)[1], "large": tree(8, 0.10)[1]}
    breeder = ntc.Strategy("breeder", space, 4, cases=100)
    breeder.members = [elite]
    breeder.tell(children.values())
    pool = breeder.members
    assert (pool[0], len(pool)) == (children[winner], 2)
    assert Rates(cases=100, variance=0.5).fitness(0.1, 12, 6) == pytest.approx(0.05 + 0.02)


def test_mutation_changes_a_type_or_an_input_and_keeps_the_weights():
    space, pool = neural_trees(30)
    for seed, parent in enumerate(pool):
        child = MatingPool(None, [parent], 0, crossover=0, mutation=1).propose(space, Random(seed))
        before, after = (space.to_json(each.derivation) for each in (parent, child))
        assert sum(old != new for old, new in zip(before, after, strict=True)) == 1
        assert child.inherited == parent.weights


def test_crossover_moves_subtrees_with_their_weights_and_stores_the_rest_once():
    space, pool = neural_trees(40)
    known = {weight for parent in pool for weight in parent.weights}
    stored = {id(gene) for parent in pool for gene in genes(parent.derivation.root)}
    children = [
        MatingPool(None, pool, 0, crossover=0.95, mutation=0).propose(space, Random(seed))
        for seed in range(200)
    ]
    weights = [weight for child in children for weight in child.inherited]
    assert np.mean([weight in known for weight in weights]) > 0.95
    assert np.mean([child.inherited not in [p.weights for p in pool] for child in children]) > 0.8
    parts = [gene for child in children for gene in genes(child.derivation.root)]
    assert np.mean([id(gene) in stored for gene in parts]) > 0.3


@pytest.fixture(scope="module")
def runs():
    x = np.random.default_rng(0).uniform(size=(60, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.sin(6 * x[:, 0]) * x[:, 1]})
    options = {"strategy": "breeder", "population": 40, "generations": 15}
    grammar = ntc.load_grammar("neural-tree", PAPER)
    return [ntc.search_grammar(grammar, table, penalty=each, **options) for each in (0, 1)]


def test_elitism_never_loses_the_best_and_generations_keep_their_size(runs):
    for before, after in pairwise(runs[0].generations):
        assert after["score"] <= before["score"]
        assert after["evaluations"] - before["evaluations"] == 40


def test_the_penalty_keeps_trees_small_and_picks_the_model(runs):
    free, penalised = (run.generations[-1] for run in runs)
    assert 2 * penalised["complexity"] < free["complexity"]
    assert runs[1].model.n_params == penalised["params"] < penalised["complexity"]


def test_an_unfinished_generation_counts_and_the_journal_has_the_models_score():
    grammar = ntc.load_grammar("neural-tree", PAPER)
    options = {"lags": 3, "strategy": "breeder", "population": 30, "penalty": 0}
    whole, more = (
        ntc.search_grammar(grammar, "sunspots", evaluations=n, **options) for n in (31, 58)
    )
    assert more.journal[-1]["score"] == more.model.score < whole.model.score


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": 1}, "`penalty` is a setting of --strategy breeder"),
        ({"strategy": "breeder", "crossover": 1.5}, "`crossover` is a number from 0 to 1"),
        ({"strategy": "breeder", "penalty": float("inf")}, "`penalty` is a number from 0,"),
    ],
)
def test_wrong_rates_are_refused(options, message):
    with pytest.raises(ntc.InputError, match=message):
        ntc.search_grammar("neural-tree", "sunspots", lags=2, **options)
