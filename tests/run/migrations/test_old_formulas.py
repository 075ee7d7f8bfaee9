import shutil
from pathlib import Path
from random import Random

import numpy as np

import ntc
from ntc.emit.evaluation import evaluate_tree
from ntc.ir import Signature
from ntc.run.migrations.old_formulas import with_old_scaling_and_guards
from ntc.run.start import find_start
from ntc.space import Space

STORED = Path(__file__).parents[1] / "format_1" / "forecast"


def space_of(text):
    return Space(ntc.parse_grammar(with_old_scaling_and_guards(text)), Signature((1,), 4))


def test_the_old_guards_act_where_they_did_and_add_no_node():
    text = "start = concat(1 / x[0], log(x[0]), x[0] -> sqrt, exp(1e11 * x[0]))"
    graph = space_of(text).derive(Random(0)).graph
    found = evaluate_tree(graph, [], np.array([[1e-9], [-1e-15]]))
    expected = (
        [1e6, np.log(1e-9), 1e-9**0.5, np.exp(30)],
        [-1e6, np.log(1e-12), 1e-6, np.exp(-1e-4)],
    )
    np.testing.assert_allclose(found, expected)
    assert graph.size == ntc.bind(text, 1, 4).derive(Random(0)).graph.size


def test_an_old_architecture_starts_a_search_of_either_kind_of_guards():
    grammar, start = "start = w / x[0] | log(x[0])", "start = log(x[0])"
    old = space_of(start)
    for space in space_of(grammar), ntc.bind(grammar, 1, 4):
        assert "/" not in space.architecture(find_start(space, old.grammar).derivation)


def test_a_scale_that_was_set_is_kept():
    text = "start = w * x[0]\n\ntrain scale = unit\n"
    assert with_old_scaling_and_guards(text) == text


def test_a_stored_architecture_trains_on_standardised_data_but_a_copy_does_not(tmp_path):
    copy = shutil.copy(STORED / "architecture.ntc", tmp_path)
    for path, is_scaled in (STORED / "architecture.ntc", True), (copy, False):
        assert ntc.train_architecture(path, "sunspots", lags=9).model.is_scaled == is_scaled
    assert "scale" in ntc.load_grammar(STORED / "learned.ntc").settings
