"""Each tree starts a little off the weights that made its data."""

from random import Random

import numpy as np
import pytest

from ntc.emit.algebra.architectures import write_architecture
from ntc.emit.evaluation import evaluate_tree
from ntc.grammar import parse_grammar
from ntc.ir import Signature
from ntc.prepare.steps.scaling import Scaling
from ntc.space import Space
from ntc.tasks.losses import LOSSES
from ntc.train.trees.laws.law import Law
from ntc.train.trees.simplifying.simplifier import Simplifier

POSITIVE = np.random.default_rng(0).uniform(1, 5, (600, 3))
POWERS = "m = exp(sum((w * log(x[i - 1])){i: 3}))\n"


def simplified(text, weights, noise=0.0, x=POSITIVE, loss="squared", spoil=None, row_weights=None):
    """Its architecture, with a, b and c for the inputs, and its weights."""
    graph = Space(parse_grammar(POWERS + text), Signature((3,), 1)).derive(Random(0)).graph
    chance, y = np.random.default_rng(1), evaluate_tree(graph, weights, x)
    y = y + noise * np.sqrt(np.mean(y**2)) * chance.normal(size=y.shape)
    simplifier = Simplifier(Law(graph, x, spoil(y) if spoil else y, row_weights, LOSSES[loss]))
    start = (np.array(weights) + 1e-6) * (1 + 1e-3 * chance.normal(size=len(weights)))
    found = simplifier.simplified(simplifier.read(graph, start, Scaling(), Scaling()))
    text, values = write_architecture(simplifier.factoring(found.terms), simplifier.constants)
    for at, name in enumerate("abc"):
        text = text.replace(f"x[{at}]", name)
    return text.strip().rpartition("start = ")[2], values


@pytest.mark.parametrize("noise", [0, 0.01, 0.1])
@pytest.mark.parametrize(
    ("text", "weights", "expected", "values"),
    [
        ("w * m + w", [8.314, 1, 1, -1, 0], "w*a*b/c", [8.314]),
        ("w * m", [70, 0.75, 0, 0], "w*a^0.75", [70]),
        ("w * m", [33, 0.62, 0, -2], "w*a^w/square(c)", [33, 0.62]),
        ("(w * x[0]) * (w * x[1]) / (w * x[2] + w)", [5, 3, 0.7, 0], "w*a*b/c", [15 / 0.7]),
        ("w * m + w * m", [16.7, 1, -1, 0, -16.7, 1, 0, -1], "w*a*(1/b - 1/c)", [16.7]),
        ("m * (1 + w * m)^w", [1, 0, 0, 1, -2, 2, 0, 0.5], "sqrt(square(a) + square(b))", []),
        ("x[0] * sin(w * x[1] + w)", [np.pi, np.pi / 2], "a*cos(3.141592653589793*b)", []),
        ("w * tanh(w * m)", [2.3e8, 1e-7, 0, 1, -1], "w*b/c", [23]),
    ],
)
def test_a_law_is_left(text, weights, expected, values, noise):
    found = simplified(f"start = {text}", weights, noise)
    assert found == (expected, pytest.approx(values, rel=noise / 2 + 1e-9))


def test_a_sharp_exponent_may_be_a_tenth():
    assert simplified("start = w * m", [23, 0.8, 0.4, 0], 0.01)[0] == "w*a^0.8*b^0.4"


def test_what_the_data_can_tell_is_kept():
    found, values = simplified("start = w * m + w", [1.001, 1.0002, 0, 0, 1e-4])
    assert (found, values) == ("w*a^w + w", pytest.approx([1.001, 1.0002, 1e-4], rel=1e-6))


def test_powers_are_right_at_zero_and_below():
    x = np.vstack([POSITIVE - 3, [[0, 1, 0], [2, 0, 1]]])
    assert simplified("start = w * x[0] * m", [17, 0, 2, 0], x=x)[0] == "w*a*square(b)"
    assert simplified("start = w * m", [17, 1, 0, 0], x=x)[0] == "w*abs(a)"


def test_a_named_constant_is_neither_rounded_nor_removed():
    text = "let n = constant let k = constant start = w * x[0]^n + k + w * x[1]"
    assert simplified(text, [17, 2, 0, 0])[0] == "w*a^n + k"


def test_errors_that_grow_with_the_target_are_weaker_evidence():
    graph = Space(parse_grammar("start = w * x[0]^4"), Signature((3,), 1)).derive(Random(0)).graph
    y, errors = 17 * POSITIVE[:, :1] ** 4, np.random.default_rng(1).normal(size=(600, 1))
    doubts = []
    for noisy in (y + 10 * errors, y * (1 + 0.01 * errors)):
        simplifier = Simplifier(Law(graph, POSITIVE, noisy, None, LOSSES["squared"]))
        simplifier.weigh_evidence(simplifier.read(graph, [17.0], Scaling(), Scaling()))
        doubts.append(simplifier.doubt)
    assert doubts[0] < 1.3 < 3 < doubts[1]


def test_the_loss_and_the_row_weights_count():
    is_wild = np.arange(len(POSITIVE)) % 10 == 0
    law = {"noise": 0.001, "spoil": lambda y: y + 500 * is_wild[:, None]}
    for option in ({"loss": "huber"}, {"row_weights": np.where(is_wild, 1e-12, 1)}):
        found = simplified("start = w * m + w", [8.314, 1, 1, -1, 0], **law, **option)
        assert found == ("w*a*b/c", pytest.approx([8.314], rel=1e-3))


def test_only_a_sharp_factor_becomes_pi():
    assert simplified("start = w * x[0]", [np.pi], 0.01)[0] == "3.141592653589793*a"
    assert "3.14" not in simplified("start = w * x[0]", [np.pi], 0.3, POSITIVE[:100])[0]


def test_a_function_of_a_category_becomes_a_line():
    x = np.column_stack([POSITIVE[:, :2], POSITIVE[:, 2] > 3])
    found = simplified("start = x[0] * exp(w * x[2])", [np.log(8.31)], x=x)
    assert found == ("a*(w*c + 1)", pytest.approx([7.31]))


def test_a_rough_intercept_is_not_rounded_to_a_whole_number():
    found = simplified("start = w * x[0] + w", [23.7, 0.9], 0.005, POSITIVE[:100])
    assert found == ("w*a + w", pytest.approx([23.7, 0.9], abs=0.2))
    assert simplified("start = w * x[0] + w", [23.7, 1.0])[0] == "w*a + 1"
