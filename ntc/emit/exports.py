"""The table of back ends, and the ways to write a model with one."""

from typing import TYPE_CHECKING, Any

from ntc.diagnostics import InputError
from ntc.emit.backend import Backend, ModelSpec
from ntc.emit.c.c_backend import CBackend, CFiles
from ntc.emit.formula.formula_backends import FormulaBackend, LatexBackend
from ntc.emit.onnx.onnx_backend import OnnxBackend
from ntc.emit.python.numpy_source import NumpyBackend
from ntc.emit.pytorch.torch_source import TorchBackend
from ntc.ir import Graph, Signature, Weights

if TYPE_CHECKING:
    from ntc.prepare.preparation import Preparation

BACKENDS = (
    *(NumpyBackend(), TorchBackend(), OnnxBackend()),
    *(FormulaBackend(), LatexBackend(), CBackend()),
)


def find_backend(target: str) -> Backend:
    by_name = {backend.name: backend for backend in BACKENDS}
    if target not in by_name:
        raise InputError(f"`{target}` is no target: choose {', '.join(by_name)}")
    return by_name[target]


def default_target(graph: Graph) -> str:
    """The first that can take the graph: numpy is a lighter thing to depend on than torch."""
    return next((each for each in BACKENDS if not each.refusal(graph)), BACKENDS[0]).name


def emit(
    graph: Graph,
    target: str,
    *,
    signature: Signature | None = None,
    weights: Weights | None = None,
    preparation: "Preparation | None" = None,
) -> str:
    """Unchecked text. With weights and a preparation, Python source is a standalone model.py."""
    if not (backend := find_backend(target)).is_text:
        raise InputError(f"`{target}` is not text: use `export`")
    return _written(backend, ModelSpec(graph, weights, preparation, signature))


def export(
    graph: Graph, weights: Weights | None, preparation: "Preparation | None", target: str
) -> Any:
    """Text or bytes that have been run, and seen to give what the model gives."""
    from ntc.emit.verify import verify

    if target == CBackend.name:
        return export_c(graph, weights, preparation)
    backend, model = find_backend(target), ModelSpec(graph, weights, preparation)
    written = _written(backend, model)
    if backend.is_exact:
        verify(backend, model, written)
    return written


def export_c(
    graph: Graph,
    weights: Weights | None,
    preparation: "Preparation | None",
    name: str = "model",
    int8: bool = False,
) -> CFiles:
    """A source file and its header. They are checked where there is a C compiler."""
    from ntc.emit.c.check import checked

    backend, model = CBackend(name, int8), ModelSpec(graph, weights, preparation)
    return checked(backend, model, _written(backend, model))


def export_onnx(graph: Graph, weights: Weights | None, preparation: "Preparation | None") -> bytes:
    return export(graph, weights, preparation, OnnxBackend.name)


def _written(backend: Backend, model: ModelSpec) -> Any:
    if reason := (model.task and model.task.refusal(backend.name)) or backend.refusal(model.graph):
        raise InputError(reason)
    return backend.write(model)
