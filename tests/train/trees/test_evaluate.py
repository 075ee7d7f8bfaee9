import random
from functools import reduce

import numpy as np
import pytest
import torch

from ntc.diagnostics import InputError
from ntc.ops import (
    CONCAT,
    CONSTANT,
    INDEX,
    OPERATORS,
    PRODUCT,
    SUM,
    WEIGHT,
    Operator,
    add_operator,
)
from ntc.ops.primitives import PRIMITIVES, fold_expression
from ntc.train.simd.primitives import TABLE
from ntc.train.trees.evaluate import jacobian, make_program, outputs

UNARY = [name for name, operator in OPERATORS.items() if operator.expression]
TORCH = {name: getattr(torch, name) for name in PRIMITIVES} | {
    "nonzero": lambda x, other: torch.where(x == 0, other, x),
    "exp": lambda x: torch.exp(x.clamp(max=np.log(1e35))),  # as the kernel does
    "max": torch.maximum,
    "min": torch.minimum,
    "sign": lambda x: torch.where(x >= 0, 1, -1).to(x.dtype),
}


def reference(graph, weights, x, dtype=torch.float64):
    """Outputs and Jacobian by torch, node by node, with a copy of the weights for each case."""
    x = torch.tensor(x, dtype=dtype)
    copies = torch.tensor(weights, dtype=dtype).repeat(len(x), 1).requires_grad_()
    values, columns = [x], iter(copies.T)

    def number(value):
        return torch.full((len(x),), value, dtype=dtype)

    for operator, operands, arguments, _ in graph.rows[1:]:
        given = [values[operand] for operand in operands]
        if operator is INDEX:
            values.append(x[:, arguments[0]])
        elif operator in (WEIGHT, CONSTANT):
            values.append(number(*arguments) if arguments else next(columns))
        elif operator in (SUM, PRODUCT):
            values.append(reduce(torch.add if operator is SUM else torch.mul, given))
        elif operator is CONCAT:
            values.append(torch.stack(given, 1))
        else:
            variables = dict(zip("xy", given, strict=False))
            values.append(fold_expression(operator.expression, variables, number, TORCH))
    result = values[-1] + 0 * copies.sum()
    slopes = [torch.autograd.grad(one.sum(), copies, retain_graph=True)[0] for one in result.T]
    return result.detach().numpy(), torch.stack(slopes, 1).numpy()


def random_form(chance, depth, shared):
    if shared and chance.random() < 0.1:
        return chance.choice(shared)
    kind = chance.choice(["sum", "sum", "prod", "prod", "unary", "unary", "pair", "leaf"])
    if depth == 0 or kind == "leaf":
        form = chance.choice(["w", "w", "w", 0, 1, 2, 1.0, -0.5])
    else:
        name = {"unary": chance.choice([*UNARY, "negate"]), "pair": chance.choice("-/")}
        count = {"unary": 1, "pair": 2}.get(kind, chance.randint(1, 4))
        form = (
            name.get(kind, kind),
            *(random_form(chance, depth - 1, shared) for _ in range(count)),
        )
    if chance.random() < 0.1:
        shared.append(form := [form])
    return form


def test_every_primitive_has_code():
    assert TABLE.keys() == PRIMITIVES.keys()


def test_random_graphs_agree_with_torch(build):
    compared = everything = 0
    for seed in range(400):
        chance, numbers, shared = random.Random(seed), np.random.default_rng(seed), []
        forms = [
            random_form(chance, chance.randint(0, 4), shared if seed % 2 else [])
            for _ in range(chance.randint(1, 3))
        ]
        graph = build(3, *forms)
        weights = numbers.normal(size=len(graph.owners)).astype(np.float32).tolist()
        x = numbers.normal(size=(70, 3)).astype(np.float32)
        found = outputs(graph, weights, x), jacobian(graph, weights, x)
        exact, single = reference(graph, weights, x), reference(graph, weights, x, torch.float32)
        for ours, wanted, rounded in zip(found, exact, single, strict=True):
            assert ours.shape == wanted.shape
            # Where torch's own float32 is off, the graph is ill-conditioned.
            stable = np.isclose(rounded, wanted, rtol=1e-5, atol=1e-6)
            assert np.allclose(ours[stable], wanted[stable], rtol=2e-3, atol=2e-4), seed
            compared, everything = compared + stable.sum(), everything + stable.size
    assert compared > 0.95 * everything


@pytest.mark.parametrize("name", UNARY)
def test_operator_is_accurate_from_tiny_to_huge(build, name):
    sizes = np.geomspace(1e-20, 1e3 if name in ("sin", "cos") else 1e9, 2000)
    x = np.concatenate([sizes, -sizes, [0]]).astype(np.float32)[:, None]
    graph = build(1, (name, ("sum", "w", 0)))
    values, slopes = reference(graph, [0.0], x)
    np.testing.assert_allclose(outputs(graph, [0.0], x), values, rtol=2e-6, atol=5e-7)
    np.testing.assert_allclose(jacobian(graph, [0.0], x)[:-1], slopes[:-1], rtol=1e-5, atol=5e-6)


def test_division_is_guarded_at_zero_only(build):
    x = np.array([[1, 0], [0, 0], [1e20, 0], [1, -1e-9], [1e-20, 1e-34], [1, 4]], np.float32)
    found = outputs(build(2, ("/", 0, 1)), [], x)[:, 0]
    np.testing.assert_allclose(found, [1e30, 0, 1e35, -1e9, 1e14, 0.25], rtol=1e-6)


@pytest.mark.parametrize(
    "form", [("/", 1.0, 0), ("log", 0), ("sqrt", 0), ("^", 0, -2.5), ("whole ^", 0, -3.0)]
)
def test_values_and_slopes_at_zero_are_finite(build, form):
    graph = build(1, tuple(("prod", "w", 0) if each == 0 else each for each in form))
    assert np.isfinite(outputs(graph, [1.0], np.zeros((1, 1)))).all()
    assert np.isfinite(jacobian(graph, [1.0], np.zeros((1, 1)))).all()


@pytest.mark.parametrize("name", sorted(set(UNARY) - {"threshold"}))
def test_operator_does_not_hide_nan(build, name):
    assert np.isnan(outputs(build(1, (name, 0)), [], np.array([[np.nan]]))).all()


def test_users_operator_runs_with_its_derivative(build, own_operators):
    add_operator(Operator("softplus", expression="max(0, x) + log(1 + exp(-abs(x)))"))
    graph, x = build(1, ("softplus", ("prod", "w", 0))), np.linspace(-9, 9, 50)[:, None]
    np.testing.assert_allclose(outputs(graph, [2.0], x), np.logaddexp(0, 2 * x), atol=1e-5)
    np.testing.assert_allclose(jacobian(graph, [2.0], x)[:, 0], x / (1 + np.exp(-2 * x)), atol=1e-5)


def test_operator_without_an_expression_is_refused_by_name(build, own_operators):
    add_operator(Operator("opaque", torch="{x}"))
    with pytest.raises(InputError, match="`opaque`"):
        outputs(build(1, ("opaque", 0)), [], np.zeros((1, 1)))


def test_a_unit_is_one_instruction_however_it_was_written(build):
    unit = ("tanh", ("sum", ("sum", ("prod", "w", 0), ("prod", 1, "w")), ("sum", "w")))
    program = make_program(build(2, unit), [1.0, 2.0, 3.0])
    assert (len(program.instructions), len(program.terms)) == (1, 3)
