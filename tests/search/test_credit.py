from math import inf
from random import Random

import numpy as np
import pandas as pd

import ntc
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.search.bayesnet.credit import added_decisions
from ntc.search.budget import Budget
from ntc.search.loop import Search
from ntc.search.strategies import Strategy
from ntc.search.trials import Gain
from ntc.search.workers import open_pool
from ntc.space import Space
from ntc.train.trainer import Fit

SPACE = Space(parse_grammar("start = sum(term{1..200})\nterm = x[0..19]"), Signature((20,), 1))


def columns(candidate):
    return SPACE.to_json(candidate.derivation)[1:]


def test_only_what_the_child_added_gets_credit():
    mother, child = (SPACE.from_json(each).derivation for each in ([2, 4, 7], [3, 7, 4, 7]))
    added = [
        (each.site.path, each.option) for each in added_decisions(SPACE, Gain(0, mother, child))
    ]
    assert [option for _, option in added] == [3, 7]


def test_it_learns_the_option_that_helps_and_not_the_one_that_is_common():
    def sevens_wanted(candidate, seed, give_up_above=inf):
        return Fit(300 - columns(candidate).count(7) - min(50, columns(candidate).count(3)), ())

    start = SPACE.from_json([60, *[3] * 50, *[7] * 10])
    search = Search(Strategy("gp-bayes", SPACE, 20), starts=[start])
    with open_pool(SPACE, sevens_wanted) as pool:
        list(search.run(pool, Budget(1300)))
    assert columns(search.strategy.members[0]).count(3) > 20
    probabilities, rng = search.strategy.proposer().probabilities, Random(0)
    drawn = [each for _ in range(20) for each in columns(SPACE.derive(rng, probabilities))]
    assert drawn.count(7) > 0.15 * len(drawn) > drawn.count(3)


def test_neither_workers_nor_a_stop_change_what_it_learns(tmp_path):
    x = np.random.default_rng(0).normal(size=(80, 5))
    table = pd.DataFrame(x).add_prefix("v").assign(y=np.sin(x[:, 0] * x[:, 1]) + x[:, 2] ** 2)
    options = {"strategy": "gp-bayes", "population": 20}
    whole = ntc.search_grammar("sigma-pi", table, evaluations=400, jobs=2, **options)
    table.to_parquet(path := tmp_path / "table.parquet")
    ntc.search_grammar("sigma-pi", path, tmp_path / "run", evaluations=210, **options)
    parts = ntc.resume_run(tmp_path / "run", evaluations=400)
    assert whole.generations[-1]["networks"]
    for name in ("score", "median_score", "networks"):
        assert [each[name] for each in parts.generations] == [e[name] for e in whole.generations]
