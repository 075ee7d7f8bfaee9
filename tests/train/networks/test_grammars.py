from math import prod
from random import Random

import pytest

from ntc.grammar import load_grammar
from ntc.ir import Signature
from ntc.space import Space


def candidates(name, shape, outputs, count):
    space = Space(load_grammar(name), Signature(shape, outputs))
    return [space.derive(Random(seed)) for seed in range(count)]


@pytest.mark.parametrize("length", [1, 24, 150, 999, 5000, 100_000])
@pytest.mark.parametrize(("channels", "outputs"), [(1, 1), (3, 2), (12, 60), (300, 4)])
def test_signal_stays_small_and_shortens_long_signals_early(channels, length, outputs):
    for candidate in candidates("signal", (channels, length), outputs, 10):
        graph = candidate.graph
        assert graph.params <= 16_000 + 300 * max(0, outputs - 10)
        norms = [at for at in graph.owners if graph.operators[at].name == "batchnorm"]
        assert all(prod(graph.shapes[at][1:]) <= 600 for at in norms)


def test_signal_keeps_the_level_and_sign_of_short_cases_more_often():
    def shares(length):
        found = candidates("signal", (1, length), 2, 100)
        flips = sum("random_flip" in [op.name for op in each.graph.operators] for each in found)
        return flips, sum(each.settings["scale"] == "case" for each in found)

    assert max(shares(100)) < 50 < min(shares(5000))


def test_lfe_has_variety_enough_for_a_population():
    assert len({each.key for each in candidates("lfe", (1, 5000), 2, 100)}) > 60
