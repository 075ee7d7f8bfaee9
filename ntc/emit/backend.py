"""What a back end is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ntc.diagnostics import InputError
from ntc.ir import Feature, Graph, Signature, Weight, Weights
from ntc.ops import WEIGHT

if TYPE_CHECKING:
    from ntc.prepare.preparation import Preparation
    from ntc.tasks.task import Task


class ExportError(InputError):
    """An export does not predict what the trained model does."""


@dataclass(frozen=True)
class ModelSpec:
    """A graph, with weights if it is trained, and a preparation if it is to take raw values."""

    graph: Graph
    weights: Weights | None = None
    preparation: "Preparation | None" = None
    signature: Signature | None = None

    def __post_init__(self) -> None:
        graph, weights = self.graph, self.weights
        if weights is None:
            if self.preparation:
                raise InputError("a model that takes raw values needs its trained weights")
            return
        if len(weights) != (count := len(graph.owners)):
            raise InputError(f"the model has {count} weights, but {len(weights)} were given")
        for at, (owner, weight) in enumerate(graph.by_owner(weights).items()):
            if not fits(graph, owner, weight):
                name = graph.operators[owner].name
                raise InputError(f"weight {at} does not fit the model's `{name}` at that place")
        if self.preparation:
            signature = self.preparation.signature
            if (signature.input, (signature.outputs,)) != (graph.shapes[0], graph.shapes[-1]):
                raise InputError("the data was prepared for a model of other inputs or outputs")

    @property
    def features(self) -> tuple[Feature, ...]:
        signature = self.preparation.signature if self.preparation else self.signature
        return signature.features if signature else ()

    @property
    def covariates(self) -> int:
        """The length of the second input. With a preparation, it is taken even if it is unread."""
        preparation = self.preparation
        return len(preparation.signature.covariates) if preparation else self.graph.covariates

    @property
    def task(self) -> "Task | None":
        if self.preparation is None:
            return None
        from ntc.tasks.lookup import task_of  # an architecture compiles without the tasks

        return task_of(self.preparation)


class Results(NamedTuple):
    """What an export gave for some cases, at the stages where it can be read."""

    outputs: np.ndarray | None = None
    """As the graph gives them."""
    in_units: np.ndarray | None = None
    """In the targets' units, or logits."""
    predicted: np.ndarray | None = None
    """In the targets' units, or probabilities."""


class Backend(ABC):
    """Its module loads no heavy library until it writes or runs."""

    name: str
    is_text = True
    is_exact = True
    """Whether what it writes is run, and compared with the model to the last digits."""
    network_dtype: type = np.float64

    def dtype(self, graph: Graph) -> type:
        return np.float64 if graph.is_tree else self.network_dtype

    @abstractmethod
    def refusal(self, graph: Graph) -> str | None:
        """Why it cannot take a graph."""

    @abstractmethod
    def write(self, model: ModelSpec) -> Any:
        """Text, or else bytes."""

    @abstractmethod
    def run(self, written: Any, model: ModelSpec, raw: Any, prepared: Any, *beside: Any) -> Results:
        """Run what `write` gave on some cases, which come both raw and prepared.

        So do their covariates, in `beside`, where the model takes any.
        """


def fits(graph: Graph, owner: int, weight: Weight | None) -> bool:
    """Whether a weight has the names and shapes that a node needs."""
    if not isinstance(weight, Mapping):
        return weight is not None and graph.operators[owner] is WEIGHT
    expected = {name: tensor.shape for name, tensor in graph.tensors(owner).items()}
    found = {name: np.shape(array) for name, array in weight.items()}
    return graph.operators[owner] is not WEIGHT and found == expected
