import pickle
import re
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
import torch

import ntc
from ntc.diagnostics import InputError
from ntc.emit import (
    ExportError,
    build_module,
    default_target,
    emit,
    export,
    load_source,
    read_weights,
)
from ntc.grammar import parse_grammar
from ntc.grammar.resolve.scopes import BUILT_INS
from ntc.grammar.syntax.parse_errors import KEYWORDS
from ntc.ir import Signature
from ntc.ops import OPERATORS, Operator, Parameter, Tensor, add_operator
from ntc.ops.operator import RESERVED
from ntc.prepare.preparation import Column, Preparation
from ntc.space import Space
from ntc.train.networks.fusion.rewrites import Fusion

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/operators.md"


@pytest.fixture(autouse=True)
def documented_operators():
    before = dict(OPERATORS)
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(example, {})
    yield
    OPERATORS.clear()
    OPERATORS.update(before)


def trained(text, shape):
    graph = Space(parse_grammar(text), Signature(shape, 1)).derive(Random(0)).graph
    return graph, read_weights(graph, build_module(graph))


def test_an_expression_reaches_every_text_target():
    graph, _ = trained("start = w * x[0] -> snake", (1,))
    x = np.array([[0.3], [-2.0]])
    for target in ("numpy", "torch"):
        y = load_source(export(graph, [2.0], None, target)).forward(x)
        np.testing.assert_allclose(y, 2 * x + np.sin(2 * x) ** 2)
    assert export(graph, [2.0], None, "formula") == "y[0] = 2*x[0] + sin(2*x[0])**2\n"
    assert default_target(graph) == "numpy"


def test_a_torch_layer_is_counted_trained_and_stored():
    graph, weights = trained("start = deconv(4) -> global_avg -> dense(1)", (3, 7))
    assert graph.params == 3 * 4 * 2 + 4 + 5
    module = build_module(graph, weights)
    x = torch.ones(2, 3, 7)
    module(x).sum().backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    after = read_weights(graph, module)
    assert not np.array_equal(after[0]["weight"], weights[0]["weight"])
    source = load_source(export(graph, after, None, default_target(graph)))
    np.testing.assert_allclose(source.forward(x.numpy()), module(x).detach(), rtol=1e-6)
    for target in ("numpy", "formula"):
        with pytest.raises(InputError, match="`deconv`"):
            emit(graph, target, weights=after)


@pytest.mark.parametrize(
    ("texts", "params"),
    [
        ({"layer": "nn.Softplus()"}, 0),
        ({"layer": "nn.BatchNorm1d($in_channels)"}, 2),
        ({"torch": "$x if self.training else $x + 0.0"}, 0),
        ({"torch": "twice($x)", "torch_helpers": "    def twice(x):\n        return 2 * x"}, 0),
    ],
)
def test_other_forms_of_torch_text_export(texts, params):
    add_operator(Operator("mine", **texts))
    graph, weights = trained("start = 3 * mine", (1,))
    assert graph.params == params
    expected = build_module(graph, weights).eval()(torch.ones(2, 1)).detach()
    source = load_source(export(graph, weights, None, "torch"))
    np.testing.assert_allclose(source.forward(np.ones((2, 1))), expected)


@pytest.mark.parametrize(
    "name", ["forward", "lambda", "np", "sign", "len", "Model", "root", "nonzero"]
)
def test_an_operator_may_have_a_name_that_the_source_uses(name):
    add_operator(Operator(name, expression="relu(x) + x"))
    graph, _ = trained(f"start = x[0] -> {name}", (1,))
    for target in ("numpy", "torch"):
        assert load_source(export(graph, [], None, target)).forward(np.ones((1, 1))) == 2


def test_a_word_of_the_language_is_refused_or_else_shadowed():
    for name in (*KEYWORDS, *BUILT_INS):
        if name in RESERVED:
            with pytest.raises(InputError, match="choose another name"):
                add_operator(Operator(name, expression="x"))
        else:
            mine = add_operator(Operator(name, expression="2 * x"))
            graph, _ = trained(f"start = x[0] -> {name}", (1,))
            assert mine in pickle.loads(pickle.dumps(graph)).operators


def test_text_that_forgets_the_dollar_does_not_read_the_models_input():
    add_operator(Operator("soft", torch="F.softplus(x)"))
    with pytest.raises(InputError, match="ignores what flows in"):
        trained("start = dense(1) -> soft", (1,))


def test_numpy_text_that_means_something_else_is_caught():
    add_operator(Operator("soft", torch="F.softplus($x)", numpy="np.maximum($x, 0.0)"))
    graph, weights = trained("start = soft -> dense(1)", (3,))
    with pytest.raises(ExportError, match="the numpy export gives"):
        export(graph, weights, None, "numpy")


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (Operator("my op", torch="$x"), "could not name"),
        (Operator("sum", expression="x"), "grammars rely on"),
        (Operator("seq", expression="x"), "grammars rely on"),
        (Operator("a", expression="sin(2)"), "does not use x"),
        (Operator("a", "", ("n",), torch="$x"), "must be a `Parameter`"),
        (Operator("a", "", (Parameter("n", "int"),), torch="$x"), "must be a `Parameter`"),
        (Operator("empty"), "has no meaning"),
        (Operator("a", expression="erf(x)"), r"`erf\(x\)` is not built from the primitives"),
        (Operator("a", expression="x +"), "expression of `a` is wrong"),
        (Operator("a", "", (Parameter("n"),), expression="x"), "takes no parameters"),
        (Operator("a", torch="$x * $size"), "unknown field"),
        (Operator("a", torch="$x", weights=lambda _: {"v": Tensor(())}), "needs a `layer`"),
    ],
    ids=repr,
)
def test_a_faulty_operator_is_refused_at_once(operator, message):
    with pytest.raises(InputError, match=message):
        add_operator(operator)


def test_an_operator_may_share_its_name_with_a_function_of_the_preparation():
    add_operator(Operator("by_name", expression="x + sin(x)"))
    graph, _ = trained("start = x[0] -> by_name", (1,))
    model = load_source(export(graph, [], Preparation((Column("a"),), ("y",)), "numpy"))
    np.testing.assert_allclose(model.predict([[2.0]]), [2 + np.sin(2)])


@pytest.mark.parametrize(
    ("texts", "flops"),
    [
        ({"layer": "nn.Conv1d($in_channels, $in_channels, 5, padding=2)"}, 2 * 3 * 3 * 5 * 8),
        ({"layer": "nn.Linear($length, $length)"}, 2 * 3 * 8 * 8),
        ({"torch": "$x @ $x.transpose(1, 2) @ $x"}, 2 * (2 * 3 * 3 * 8)),
        ({"layer": "nn.Softplus()"}, 3 * 8),
        ({"layer": "nn.Linear(8, 8)", "torch": "$layer($x) / $x.max().item()"}, 2 * 3 * 8 * 8),
        ({"layer": "nn.Linear(8, 8)", "flops": lambda incoming: 7}, 7),
        (
            {"layer": "nn.MultiheadAttention(8, 2, batch_first=True)"}
            | {"torch": "$layer($x, $x, $x)[0]"},
            4 * (2 * 3 * 8 * 8) + 2 * (2 * 3 * 3 * 8),
        ),
    ],
)
def test_flops_are_measured(texts, flops):
    state = torch.get_rng_state()
    assert add_operator(Operator("mine", **texts)).flops((3, 8)) == flops
    assert torch.equal(state, torch.get_rng_state())


def test_an_operator_shadows_a_built_in_one_and_each_pickles_as_itself():
    before, _ = trained("start = x[0] -> elu", (1,))
    mine = add_operator(Operator("elu", expression="3 * x"))
    graph, _ = trained("start = x[0] -> elu", (1,))
    model = load_source(export(graph, [], Preparation((Column("a"),), ("y",)), "numpy"))
    np.testing.assert_allclose(model.predict([[-2.0]]), [-6])
    assert pickle.loads(pickle.dumps(mine)) is mine
    assert pickle.loads(pickle.dumps(before)).operators == before.operators != graph.operators


@pytest.mark.parametrize("name", ["random_flip", "relu"])
def test_no_kernel_stands_in_for_a_shadowing_operator(name):
    text = "start = random_flip -> relu -> conv(4, 3) -> global_avg -> dense(outputs)"
    assert name not in [op.name for op in Fusion(trained(text, (2, 32))[0]).graph.operators]
    mine = add_operator(Operator(name, torch="2 * $x"))
    assert mine in Fusion(trained(text, (2, 32))[0]).graph.operators


@pytest.mark.parametrize(
    "name", ["fill_gaps", "without_season", "smooth", "mean_known", "step_inputs"]
)
def test_an_operator_may_have_a_name_that_a_forecast_uses(name):
    add_operator(Operator(name, expression="relu(x) + x"))
    values = 10 + np.tile(np.arange(7.0), 20)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=140), "a": -values})
    text = f"train forecast = direct\nstart = season(1) + input_effect + (w * theta -> {name})"
    text += "\ntheta = smoothed_forecast(damping=0, drift=0.5)"
    run = ntc.train_architecture(text, table.assign(y=values), horizon=3, inputs="a")
    assert run.summary["test"]["nmse"] < 0.1
