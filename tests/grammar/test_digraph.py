import networkx as nx
import pytest

from ntc.grammar.digraph import components, reached


@pytest.mark.parametrize("density", [0.03, 0.08, 0.2])
def test_searches_agree_with_networkx(density):
    for seed in range(100):
        graph = nx.gnp_random_graph(15, density, seed, directed=True)
        groups = list(components(graph.adj))
        assert sorted(map(sorted, groups)) == sorted(
            map(sorted, nx.strongly_connected_components(graph))
        )
        rank = {node: place for place, group in enumerate(groups) for node in group}
        assert all(rank[user] >= rank[used] for user, used in graph.edges)
        assert reached(graph.adj, [0]) == {0, *nx.descendants(graph, 0)}


def test_a_long_chain_needs_no_recursion():
    chain = {node: [node + 1] for node in range(50_000)} | {50_000: [1]}
    assert [len(group) for group in components(chain)] == [50_000, 1]
