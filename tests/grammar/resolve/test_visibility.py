from collections import defaultdict
from random import Random

import pytest

from ntc.grammar import load_grammar
from ntc.grammar.resolve.sites import caller_finder
from ntc.ir import Signature
from ntc.space import Space
from ntc.space.derive.context import CALLER


@pytest.mark.parametrize(
    ("name", "shape"), [("sigma-pi", (3,)), ("formula", (3,)), ("resnet", (2, 31))]
)
def test_the_possible_callers_are_those_that_draws_show(name, shape):
    space = Space(load_grammar(name), Signature(shape, 1))
    rng, callers = Random(0), defaultdict(set)
    for _ in range(200):
        for decision in space.decisions(space.derive(rng).derivation):
            callers[decision.site.path].add(decision.seen[CALLER])
    possible = caller_finder(space.grammar)
    assert {site.path: possible(site.path) for site in space.grammar.sites.values()} == callers
