from random import Random

import pytest

from ntc.grammar import parse_grammar
from ntc.ir import Feature, GraphBuilder, Signature
from ntc.ops import CONCAT, INDEX, SUM
from ntc.space import Space


def graph(body, shape=(3,)):
    return Space(parse_grammar(f"start = {body}"), Signature(shape, 1)).derive(Random(0)).graph


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ("x[0] + w * x[1]", "x[1] * w + x[0]", True),
        ("x[0] + x[1]", "f + x[1]\nf = x[0]", True),
        ("x[0] - x[1]", "x[1] - x[0]", False),
        ("x[0] + x[1]", "x[0] * x[1]", False),
        ("x[0] * -1", "x[0] * -2", False),
        ("w * x[0] -> x * x", "(w * x[0]) * (w * x[0])", False),
        ("dense(4) -> dense(1)", "dense(5) -> dense(1)", False),
    ],
)
def test_the_canonical_hash(left, right, equal):
    assert (graph(left).canonical_hash == graph(right).canonical_hash) is equal


@pytest.mark.parametrize(
    ("body", "nodes", "params"),
    [("w * x[0]", 1, 1), ("w * x[0] + w", 3, 2), ("w * x[0] * x[1]", 3, 1), ("dense(1)", 1, 4)],
)
def test_sizes(body, nodes, params):
    assert (graph(body).size, graph(body).params) == (nodes, params)


def test_only_formulas_of_scalars_are_trees():
    assert graph("sin(w * x[0]) / x[1]").is_tree
    assert not graph("dense(1)").is_tree


@pytest.mark.parametrize("feature", [Feature("a"), Feature("a b", 12), Feature("a", 0)])
def test_a_feature_reads_back(feature):
    assert Feature.parse(str(feature)) == feature


def test_uses_count_every_operand_and_the_output_outlives_all_nodes():
    builder = GraphBuilder((1,))
    picked = builder.apply(INDEX, 0, (0,))
    doubled = builder.merge(SUM, (picked, picked))
    graph = builder.finish(builder.merge(CONCAT, (doubled, picked)))
    assert [graph.uses[node] for node in range(4)] == [1, 3, 1, 0]
    assert graph.last_user == {0: 1, 1: 3, 2: 3, 3: 4}
