"""Adds a user's operator: its mistakes get clear errors, and what it leaves out is measured."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from math import prod
from numbers import Real
from textwrap import dedent
from types import SimpleNamespace
from typing import Any

from ntc.diagnostics import InputError
from ntc.ops.operator import OPERATORS, Operator, Tensor, check_operator, template
from ntc.ops.shapes import Shape, ShapeError

_RESULTS: dict[str, type] = {"shape": tuple, "weights": Mapping, "flops": Real, "scratch": Real}
_RESULTS |= dict.fromkeys(("layer", "torch", "numpy"), str)
"""What each of an operator's functions gives."""
_CASES = 2


def add_operator(operator: Operator) -> Operator:
    """Make an operator available to every grammar that is loaded afterwards."""
    check_operator(operator)
    _check_syntax(operator)
    functions: dict[str, Any] = {
        role: partial(_explained, operator.name, role, function)
        for role in _RESULTS
        if callable(function := getattr(operator, role))
    }
    operator = replace(operator, **functions)
    if operator.layer and not operator.weights:
        operator = replace(operator, weights=partial(_measured_weights, operator))
    if (operator.layer or operator.torch) and not (operator.flops or operator.training_only):
        operator = replace(operator, flops=partial(_measured_flops, operator))
    OPERATORS[operator.name] = operator
    return operator


def _check_syntax(operator: Operator) -> None:
    for role in ("layer", "torch", "numpy", "torch_helpers", "numpy_helpers"):
        if isinstance(text := getattr(operator, role), str):
            with _running(operator, role):
                if role.endswith("helpers"):
                    ast.parse(dedent(text), role)
                else:
                    ast.parse(text.replace("$", "").strip(), role, mode="eval")


def _explained(name: str, role: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls one of a user's functions, whose mistakes would else surface deep in a derivation."""
    try:
        result = function(*arguments)
        if not isinstance(result, kind := _RESULTS[role]):
            raise TypeError(f"it gives {result!r}, which is no {kind.__name__}")
    except (ShapeError, InputError):
        raise
    except Exception as failure:
        raise InputError(
            f"the `{role}` of the operator `{name}` fails on {', '.join(map(str, arguments))}: "
            f"{type(failure).__name__}: {failure}"
        ) from failure
    return result


def _made(operator: Operator, incoming: Any, *arguments: Any) -> dict[str, Any]:
    """What its torch text can name, with its `layer` made on torch's default device."""
    source = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
    names: dict[str, Any] = {}
    with _running(operator, "torch_helpers"):
        exec(source + dedent(operator.torch_helpers), names)
    if operator.layer:
        text = template(operator.layer, incoming, *arguments)
        with _running(operator, "layer"):
            layer = eval(text.substitute(operator.fields(incoming, *arguments)), names)
            names["_layer"] = layer.eval()
    return names


@contextmanager
def _running(operator: Operator, role: str) -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        raise InputError(
            f"the `{role}` of the operator `{operator.name}` fails: "
            f"{type(failure).__name__}: {failure}"
        ) from failure


@lru_cache(maxsize=4096)
def _measured_weights(operator: Operator, incoming: Any, *arguments: Any) -> dict[str, Tensor]:
    """The arrays of a layer that declares none, found by making it without any storage."""
    import torch

    with torch.device("meta"):
        arrays = _made(operator, incoming, *arguments)["_layer"].state_dict(keep_vars=True)
    return {name: Tensor(tuple(each.shape), each.requires_grad) for name, each in arrays.items()}


@lru_cache(maxsize=4096)
def _measured_flops(operator: Operator, incoming: Any, *arguments: Any) -> int:
    """torch counts products of matrices and convolutions. Any other work counts once a value."""
    import torch

    try:
        with torch.device("meta"):
            counted, shape = _tried(operator, incoming, *arguments)
    except InputError:  # text that branches on its values needs real ones
        with torch.random.fork_rng(devices=[]):
            counted, shape = _tried(operator, incoming, *arguments)
    if shape != (promised := (_CASES, *operator.shape(incoming, *arguments))):
        raise InputError(
            f"the torch text of `{operator.name}` gives the shape {shape} for {_CASES} cases, "
            f"and its `shape` says {promised}"
        )
    joins = max(1, len(incoming) - 1) if operator.merges else 1
    return max(counted // _CASES, prod(shape[1:]) * joins)


def _tried(operator: Operator, incoming: Any, *arguments: Any) -> tuple[int, Shape]:
    """The flops and the result's shape, of its torch text on a small batch."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    names = _made(operator, incoming, *arguments)
    batches = [torch.rand(_CASES, *each) for each in (incoming if operator.merges else [incoming])]
    names |= {"_x": batches if operator.merges else batches[0]}
    names |= {"self": SimpleNamespace(training=False)}
    fields = {name: f"({n})" for name, n in operator.fields(incoming, *arguments).items()}
    text = template(operator.torch or "$layer($x)", incoming, *arguments)
    with _running(operator, "torch" if operator.torch else "layer"):
        with FlopCounterMode(display=False) as counter:
            result = eval(text.substitute(fields, x="_x", layer="_layer"), names)
        return counter.get_total_flops(), tuple(result.shape)
