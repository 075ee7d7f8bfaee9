import subprocess
import sys

import numpy as np
import pytest
import torch

from ntc.diagnostics import InputError
from ntc.emit import build_module, emit, export, load_source, read_weights
from ntc.emit.evaluation import evaluate_tree
from ntc.ir import GraphBuilder
from ntc.ops import CONCAT, INDEX, OPERATORS, SUM
from ntc.prepare.preparation import Column, Preparation

AWKWARD_NETWORKS = """
    start = conv(4, 1..4) -> b -> b -> (global_avg | flatten) -> concat(x, w, 2, x[0] * w)
         -> dense(outputs)
    b = x | conv(4, 1..4) -> (x | relu | gelu) | b + b | b * b | b - b | b / (2 + abs) | b -> b
      | x * w | 2 - x | dropout(0.1) | concat(b) | sum(b) | twice(b) | layernorm -> x * w
      | x * (global_avg -> dense(4) -> sigmoid) | x + (global_max -> x[1] -> tanh)
      | concat(x[0], b) -> conv(4, 1) | x + (w -> dense(4))
    twice(c) = c -> c + c
    require depth(b) <= 4
"""

BLOCKS = """
    start = cell(4, 3) -> cell(8, 5) -> dropout(0.5) -> global_avg -> dense(outputs)
    cell(c, k) = unit(c, k) -> x + w * unit(c, k)
    unit(c, k) = conv(c, k) -> batchnorm -> relu
"""


def test_a_trained_tree_reads_as_written_by_hand(derive):
    text = "start = w * unit + w \n unit = sum(link(0), link(2)) -> tanh \n link(i) = w * x[i]"
    graph, _ = derive(text)
    assert (
        "    unit_1 = np.tanh(0.5 * x[:, 0] - 0.25 * x[:, 2])\n"
        "    start_1 = 2.0 * unit_1 - 1.0\n"
        "    return start_1[:, None]  # (cases, 1)\n"
    ) in emit(graph, "numpy", weights=[2.0, 0.5, -0.25, -1.0])


def test_a_repeated_block_is_one_class_with_what_differs_as_parameters(derive):
    source = emit(derive(BLOCKS, (3, 9), 2)[0], "torch")
    assert source.count("class ") == 3
    assert 'self.conv_1 = nn.Conv1d(in_channels, channels, size, padding="same")' in source
    assert "UnitBlock(in_channels=channels, channels=channels, size=size)" in source
    assert "self.cell_2 = CellBlock(in_channels=4, channels=8, size=5)" in source
    assert "h = self.cell_2(h)  # (cases, 8, 9)" in source


def test_awkward_trees_agree_with_direct_evaluation_and_pass_ruff(derive, awkward_trees, ruff):
    x, sources = np.random.default_rng(0).normal(size=(5, 3)), []
    for seed in range(60):
        graph, weights = derive(awkward_trees, outputs=2, seed=seed)
        expected = evaluate_tree(graph, weights, x)
        for target in ("numpy", "torch"):
            sources += [emit(graph, target), emit(graph, target, weights=weights)]
            found = load_source(sources[-1]).forward(x)
            np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
        found = load_source(sources[-4]).forward(x, {"w": np.array(weights)})
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
    assert ruff(sources) == ""
    assert "F401" in ruff(["import os\n"])


@pytest.mark.parametrize("shape", [(3, 9), (2, 5, 4)])
def test_awkward_networks_agree_and_pass_ruff(derive, shape, ruff):
    x, sources = np.random.default_rng(0).normal(size=(4, *shape)), []
    for seed in range(20):
        graph, weights = derive(AWKWARD_NETWORKS, shape, 2, seed)
        module = build_module(graph, weights).double().eval()
        assert sum(each.numel() for each in module.parameters()) == graph.params
        sources += [emit(graph, "torch"), export(graph, weights, None, "torch")]
        sources += [emit(graph, "numpy"), emit(graph, "numpy", weights=weights)]
        expected = module(torch.tensor(x)).detach()
        np.testing.assert_allclose(load_source(sources[-1]).forward(x), expected, rtol=1e-8)
    assert ruff(sources) == ""


def test_a_scalar_that_is_written_late_still_reads_its_own_value(derive):
    graph, _ = derive("start = (2 * x -> x[0]) + (3 * x -> x[1])")
    assert load_source(emit(graph, "numpy", weights=[])).forward(np.ones((1, 3))) == 5


@pytest.mark.parametrize("rule", ["class", "forward", "training", "__a", "h", "F", "层", "a_1"])
def test_any_rule_name_is_safe(derive, rule, ruff):
    text = f"start = {rule} -> {rule} -> flatten -> dense(1) \n {rule} = conv(2, 3) -> relu"
    graph, weights = derive(text, (1, 5))
    assert ruff([export(graph, weights, None, target) for target in ("numpy", "torch")]) == ""


def test_the_numbers_in_rule_names_do_not_reach_the_source(derive):
    plain = "start = unit + unit \n unit = w * x[0] -> tanh"
    numbered = "start = unit_7 + unit_2 \n unit_7 = w * x[0] -> tanh \n unit_2 = w * x[0] -> tanh"
    assert emit(derive(plain)[0], "numpy") == emit(derive(numbered)[0], "numpy")


def test_names_and_labels_stay_text(derive, awkward_names, ruff):
    count = len(awkward_names)
    preparation = Preparation(tuple(map(Column, awkward_names)), ("class",), ("F", "torch", "nn"))
    graph, weights = derive(f"start = sum((w * x[i - 1]){{i: {count}}})", (count,), 3)
    sources = [export(graph, weights, preparation, target) for target in ("numpy", "torch")]
    assert ruff(sources) == ""
    assert "import torch" not in sources[0]
    for model in map(load_source, sources):
        assert "heart rate (%)" in model.__doc__
        assert model.predict(np.ones((1, count)))[0] in preparation.labels


@pytest.mark.parametrize("target", ["numpy", "torch"])
def test_depth_and_width_have_no_recursion_limit(target):
    builder = GraphBuilder((1,))
    deep = leaf = builder.apply(INDEX, 0, (0,))
    for _ in range(3000):
        deep = builder.apply(OPERATORS["abs"], builder.merge(SUM, (deep, leaf)))
    graph = builder.finish(builder.merge(CONCAT, (deep, builder.merge(SUM, (leaf,) * 5000))))
    source = emit(graph, target, weights=[])
    assert load_source(source).forward(np.ones((1, 1))).tolist() == [[3001, 5000]]
    assert max(map(len, source.splitlines())) <= 100


@pytest.mark.filterwarnings("error")
def test_sigmoid_neither_overflows_nor_loses_its_tail(derive):
    model = load_source(emit(derive("start = sigmoid(x[0])", (1,))[0], "numpy", weights=[]))
    y = model.forward(np.array([[-1e4], [-50.0], [1e4]]))
    np.testing.assert_allclose(y[:, 0], [0, np.exp(-50), 1])


def test_trained_source_is_exact_and_has_no_dropout(derive):
    graph, weights = derive(BLOCKS.replace("batchnorm", "layernorm"), (3, 9), 2)
    source = emit(graph, "torch", weights=weights)
    assert "dropout" in emit(graph, "torch")
    assert "dropout" not in source + emit(graph, "numpy")
    np.testing.assert_equal(read_weights(graph, load_source(source).Model()), weights)


@pytest.mark.parametrize("target", ["numpy", "torch"])
def test_forward_takes_any_number_of_cases(derive, target):
    graph, _ = derive("start = flatten -> x[0] + x[1]", (1, 2**20))
    model = load_source(emit(graph, target, weights=[]))
    x = np.broadcast_to(np.arange(5.0)[:, None, None], (5, 1, 2**20))  # more than one chunk
    assert model.forward(x)[:, 0].tolist() == [0, 2, 4, 6, 8]
    assert model.forward(x[:0]).shape == (0, 1)


def test_init_is_seeded(derive):
    model = load_source(emit(derive(BLOCKS, (3, 9), 2)[0], "numpy"))
    first, again, other = (model.forward(np.ones((1, 3, 9)), model.init(s)) for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_child_inherits_the_weights_that_fit(derive):
    graph, weights = derive(BLOCKS, (3, 9), 2)
    _, others = derive(BLOCKS, (5, 9), 2, seed=1)
    inherited = read_weights(graph, build_module(graph, [others[0], None, *others[2:]]))
    assert inherited[0]["weight"].shape == weights[0]["weight"].shape
    assert not np.array_equal(inherited[0]["bias"], others[0]["bias"])
    np.testing.assert_equal(inherited[2:], others[2:])


def test_wrong_requests_are_refused(derive):
    graph, weights = derive("start = dense(1)")
    one_column = Preparation((Column("a"),), ("y",))
    for message, target, options in [
        ("no target", "fortran", {}),
        ("1 weights, but 0", "numpy", {"weights": []}),
        ("does not fit the model's `dense`", "numpy", {"weights": [1.0]}),
        ("needs its trained weights", "numpy", {"preparation": one_column}),
        ("other inputs", "numpy", {"weights": weights, "preparation": one_column}),
    ]:
        with pytest.raises(InputError, match=message):
            emit(graph, target, **options)


def test_source_pictures_and_a_checked_tree_load_no_heavy_library():
    script = """
import sys
from ntc import emit, ir, ops
tree, network = ir.GraphBuilder((1,)), ir.GraphBuilder((1,))
graph = network.finish(network.apply(ops.OPERATORS["dense"], 0, (1,)))
emit.emit(graph, "torch"), emit.emit(graph, "numpy"), emit.draw(graph)
assert not {"ntc.tasks", "ntc.prepare.preparation"} & set(sys.modules)
emit.export(tree.finish(tree.merge(ops.CONCAT, (tree.weight(),))), [1.0], None, "numpy")
print(sorted({"torch", "sympy", "scipy", "pandas", "numba", "onnx"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
