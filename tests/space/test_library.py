import pickle
from random import Random

import pytest

from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.search.strategies.breeder import MatingPool
from ntc.space import Parent, Space
from ntc.space.library import library_of

GRAMMAR = "start = sum(term{1..2})\nterm = w * x[0..8] * x[0..8] * x[0..8]"
SPACE = Space(parse_grammar(GRAMMAR), Signature((9,), 1))


def tree(*terms):
    """Each term is its weight and its three inputs."""
    options = [len(terms), *(column for _, *columns in terms for column in columns)]
    return Parent(SPACE.from_json(options).derivation, [weight for weight, *_ in terms])


FIRST, SECOND = tree((0.1, 0, 0, 0), (0.2, 1, 2, 3)), tree((0.3, 1, 2, 3), (0.4, 1, 2, 4))


def test_the_library_has_what_recurs_with_the_fittest_holder():
    (subtree,) = library_of(SPACE, [FIRST, SECOND])
    assert subtree.holder is FIRST
    assert library_of(SPACE, [FIRST]) == []


@pytest.mark.parametrize("terms", [1, 2])
def test_a_subtree_joins_where_there_is_room_and_else_replaces(terms):
    ((gene, holder),) = library_of(SPACE, [FIRST, SECOND])
    child = SPACE.graft(tree(*[(0.9, 8, 8, 8)] * terms), holder, gene, Random(0))
    count, *columns = SPACE.to_json(child.derivation)
    assert count == 2
    found = {(child.inherited[0], *columns[:3]), (child.inherited[1], *columns[3:])}
    assert found == {(0.9, 8, 8, 8), (0.2, 1, 2, 3)}


@pytest.mark.parametrize("reuse", [0, 1])
def test_the_breeder_reuses_at_its_rate(reuse):
    pool = MatingPool(None, [FIRST, SECOND, tree((0.9, 8, 8, 8))], reuse, crossover=0, mutation=0)
    children = [pool.propose(SPACE, Random(seed)).inherited for seed in range(20)]
    assert ([0.9, 0.2] in children) == bool(reuse)


def test_a_pool_that_has_bred_is_sent_to_workers_without_its_grammar():
    pool = MatingPool(None, [FIRST, SECOND], 1, crossover=0, mutation=0)
    child = pool.propose(SPACE, Random(0))
    assert GRAMMAR.encode() not in (sent := pickle.dumps(pool))
    assert pickle.loads(sent).propose(SPACE, Random(0)).inherited == child.inherited
