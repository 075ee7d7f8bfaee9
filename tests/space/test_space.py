import pickle
from collections import Counter
from random import Random

import pytest

from ntc.diagnostics import GrammarError
from ntc.grammar import parse_grammar
from ntc.ir import Feature, Signature
from ntc.space import Parent, Space


def space(text, shape=(3,), outputs=1, features=()):
    return Space(parse_grammar(text), Signature(shape, outputs, features))


def only(text, *arguments, **options):
    bound = space(text, *arguments, **options)
    return bound.architecture(bound.derive(Random(0)).derivation)


def texts(bound, count=300):
    rng = Random(0)
    return Counter(bound.architecture(bound.derive(rng).derivation) for _ in range(count))


def numbered(candidate):
    return Parent(candidate.derivation, [float(n) for n in range(len(candidate.inherited))])


def test_a_rule_is_decided_at_each_use_and_a_let_or_an_argument_once():
    assert len(texts(space("start = f + f\nf = x[0] | x[1]"))) == 4
    assert len(texts(space("start = f + f\nlet f = x[0] | x[1]"))) == 2
    assert len(texts(space("start = twice(x[0] | x[1])\ntwice(f) = f + f"))) == 2


def test_shared_structure_has_its_own_weights_and_a_piped_value_does_not():
    assert space("let f = w * x[0]\nstart = f * f").derive(Random(0)).graph.params == 2
    assert space("start = w * x[0] -> x * x").derive(Random(0)).graph.params == 1


def test_priors_set_the_frequencies():
    counts = texts(space("start = x[0] @3 | x[1]"), 2000)
    assert counts["start = x[0]\n"] / 2000 == pytest.approx(0.75, abs=0.03)


def test_numbers_are_exact_and_indices_count_from_one():
    assert only("start = 0.1 * 3 * x[0] + 1/3 * x[1]") == "start = 0.3 * x[0] + (1/3) * x[1]\n"
    assert only("start = sum(i * x[i-1]{i: inputs})") == (
        "start = sum(1 * x[0], 2 * x[1], 3 * x[2])\n"
    )


def test_a_scalar_start_is_derived_once_per_output():
    bound = space("start = w * x[0..2]", outputs=3)
    assert bound.derive(Random(0)).graph.shapes[-1] == (3,)
    assert len(texts(bound)) == 27


def test_columns_go_by_name_and_lag():
    features = (Feature("a", 1), Feature("a", 2), Feature("b"))
    graph = space('start = x["a", lag=2] + x["b"]', features=features).derive(Random(0)).graph
    assert [arguments for arguments in graph.arguments if arguments] == [(1,), (2,)]


def test_an_argument_sees_the_sizes_where_it_is_used():
    text = "start = twice(conv(2 * channels, 1)) -> global_avg -> dense(1)\ntwice(f) = f -> f"
    assert "conv(6, 1) -> conv(12, 1)" in only(text, (3, 10))


def test_what_feeds_nothing_is_dropped_with_its_weights():
    bound = space("start = concat(w * x[0], w * x[1]) -> x[1] * (w | 2)")
    candidate = bound.replay(bound.from_json([0]).derivation.root, Random(0))
    assert candidate.graph.is_tree
    assert candidate.graph.params == 2
    assert bound.restore(numbered(candidate)).inherited == [0.0, 1.0]


def test_depth_bounds_mask_choices_and_optional_copies():
    assert len(texts(space("start = t\nt = x[0] | t -> sin\nrequire depth(t) <= 3"))) == 3
    assert len(texts(space("start = t\nt = sum(w, t{0..1})\nrequire depth(t) < 4"))) == 3


def test_a_bound_that_few_draws_meet_is_still_met():
    text = "start = sum((x[0] | w * x[1] @20){12})\nrequire params <= 1"
    assert all(space(text).derive(Random(seed)).graph.params <= 1 for seed in range(5))


def test_a_bound_that_nothing_meets_is_named():
    with pytest.raises(GrammarError, match="params <= 1") as raised:
        space("start = sum(w{2..5})\nrequire params <= 1").derive(Random(0))
    assert "the nearest has 2 params" in str(raised.value)


def test_weights_blocks_follow_the_context():
    text = """start = t
    t = split: t + t | leaf: x[0]
    require depth(t) <= 3
    weights t {
      depth = 1 : split @1e9
      caller = split, position = 1 : leaf @1e9
      t[1] = leaf : split @1e9
    }"""
    assert texts(space(text), 30).keys() == {
        "start = t_1\nt_1 = t_2 + t_3\nt_2 = x[0]\nt_3 = t_2 + t_2\n"
    }


TREE = """start = t
t = w * x[0..2] @3 | sum(t{2..4}) | prod(t{2..4}) | t -> sin
require depth(t) <= 6"""


def children(move, count=60):
    bound, rng = space(TREE), Random(0)
    for _ in range(count):
        parent = bound.derive(rng)
        if child := bound.mutate(numbered(parent), rng, {move: 1}):
            yield parent, child, [each for each in child.inherited if each is not None]


def test_inserting_keeps_every_weight_in_order():
    pairs = list(children("insert"))
    assert len(pairs) > 10
    for parent, child, kept in pairs:
        assert kept == numbered(parent).weights
        assert child.graph.params > parent.graph.params


@pytest.mark.parametrize("move", ["delete", "hoist"])
def test_shrinking_draws_nothing_new(move):
    pairs = list(children(move))
    assert len(pairs) > 10
    for parent, child, kept in pairs:
        assert kept == sorted(kept) == child.inherited
        assert child.graph.size < parent.graph.size


def test_wrapping_keeps_the_wrapped_subtree():
    bound = space(TREE)
    parent = bound.from_json([0, 2])
    for seed in range(20):
        child = bound.mutate(numbered(parent), Random(seed), {"wrap": 1})
        assert child.inherited.count(0.0) == 1
        assert child.graph.size > 1


def test_changing_a_decision_keeps_what_is_below_it():
    bound = space("start = sum(t{3}) | prod(t{3})\nt = w * x[0]")
    parent = bound.from_json([0])
    child = bound.mutate(numbered(parent), Random(0), {"change": 1})
    assert bound.to_json(child.derivation) == [1]
    assert child.inherited == [0.0, 1.0, 2.0]


def test_every_use_of_a_shared_block_keeps_its_own_weights():
    bound = space("start = thrice(w * x[0]) -> (sin | cos)\nthrice(f) = f + f + f")
    child = bound.mutate(numbered(bound.derive(Random(0))), Random(0), {"change": 1})
    assert child.inherited == [0.0, 1.0, 2.0]


def test_crossover_brings_the_fathers_weights():
    bound, rng = space("start = a + b\na = w * x[0] | w\nb = w * x[1] | w"), Random(0)
    mother = Parent(bound.from_json([0, 0]).derivation, [1.0, 2.0])
    father = Parent(bound.from_json([1, 1]).derivation, [3.0, 4.0])
    found = {tuple(bound.cross(mother, father, rng).inherited) for _ in range(60)}
    assert found == {(3.0, 2.0), (1.0, 4.0), (3.0, 4.0)}


def test_a_decision_that_is_no_longer_legal_is_drawn_again():
    bound = space("let n = 0 | 2\nstart = x[n..n] + w")
    child = bound.mutate(numbered(bound.from_json([0, 0])), Random(0), {"change": 1})
    assert bound.to_json(child.derivation) == [1, 2]
    assert child.inherited == [0.0]


def test_a_copied_subtree_leaves_the_context_that_a_replayed_one_does():
    text = """start = sum(pair, term{2..6}, pair)
    pair = term * term
    term = w * leaf
    leaf = a: x[0] | b: x[1] | c: x[2] | deep: (pair -> tanh) @0.3
    require depth(leaf) <= 3
    weights leaf { previous = a : b @50   previous = b : c @50   position = 3 : a @50 }"""
    bound, shares = Space(parse_grammar(text), Signature((3,), 1)), {"redraw": 1, "insert": 1}
    mother, copied = bound.derive(Random(0)), 0
    for seed in range(200):
        parent = Parent(mother.derivation, mother.inherited)
        root = bound.moves.mutate([*shares][seed % 2], parent.derivation, Random(seed))
        if root and len(mother.graph.rows) < 300:
            uncached = pickle.loads(pickle.dumps(root))
            mother, replayed = (bound.replay(each, Random(seed)) for each in (root, uncached))
            assert mother.graph.rows == replayed.graph.rows
            copied += len(mother.graph.scope_rows) < len(replayed.graph.scope_rows)
    assert copied > 20
