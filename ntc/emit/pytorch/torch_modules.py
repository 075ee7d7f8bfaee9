"""The one mapping between a live torch Model and a graph's weights."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary

from ntc.emit.backend import ModelSpec, fits
from ntc.emit.pytorch.torch_source import Place, TorchWriter
from ntc.ir import Constant, Graph, Weight, Weights
from ntc.prepare.source import load_source

if TYPE_CHECKING:
    import torch

_places: WeakKeyDictionary[Graph, list[Place]] = WeakKeyDictionary()


def build_module(graph: Graph, weights: Sequence[Weight | None] | None = None) -> "torch.nn.Module":
    """The Model of the graph's untrained torch source, in training mode.

    It takes those of `weights` that fit. The rest start afresh, from torch's global generator.
    A tree's weights are float64, and a network's float32.
    """
    import torch

    writer = TorchWriter(ModelSpec(graph))
    _places[graph] = writer.places
    module = load_source(writer.source()).Model()
    if graph.is_tree:
        module.double()
        for at, constant in graph.named_weights.items():  # again, with all their digits
            _live(graph, graph.owners[at], module, writer.places[at])["value"].fill_(
                constant.initial
            )
    if weights is None:
        return module
    for owner, place, weight in zip(graph.owners, writer.places, weights, strict=True):
        if fits(graph, owner, weight):
            arrays = weight if isinstance(weight, Mapping) else {"value": cast(Any, weight)}
            for name, tensor in _live(graph, owner, module, place).items():
                tensor.copy_(torch.tensor(arrays[name], dtype=tensor.dtype))
    return module


def seeded_module(graph: Graph, weights: Weights | None) -> "torch.nn.Module":
    """The Model for inference, the same each time, with torch's generator left as it was."""
    import torch

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return build_module(graph, weights).requires_grad_(False).eval()


def read_weights(graph: Graph, module: "torch.nn.Module") -> Weights:
    """Copies of the weights of a Model that was made from the graph's torch source."""
    if graph not in _places:
        _places[graph] = TorchWriter(ModelSpec(graph)).places
    weights: list[Weight] = []
    for owner, place in zip(graph.owners, _places[graph], strict=True):
        live = _live(graph, owner, module, place)
        if place.element is None:
            weights.append({name: tensor.cpu().numpy().copy() for name, tensor in live.items()})
        else:
            weights.append(live["value"].item())
    return weights


def bounded_constants(
    graph: Graph, module: "torch.nn.Module"
) -> list[tuple["torch.Tensor", Constant]]:
    """A view of each constant that has a bound, in a Model that `build_module` made."""
    return [
        (_live(graph, graph.owners[at], module, _places[graph][at])["value"], constant)
        for at, constant in graph.named_weights.items()
        if isfinite(constant.min) or isfinite(constant.max)
    ]


def _live(
    graph: Graph, owner: int, module: "torch.nn.Module", place: Place
) -> dict[str, "torch.Tensor"]:
    """Views of an owner's tensors, outside autograd."""
    holder = module.get_submodule(place.module)
    if place.element is not None:
        return {"value": holder.get_parameter("w").detach()[place.element]}
    state = holder.state_dict()
    return {name: state[name] for name in graph.tensors(owner)}
