"""What differs between the kinds of output: regression, classification and forecasts."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ntc.ops.settings import Settings
from ntc.prepare.cases import Cases
from ntc.prepare.description import describe_inputs
from ntc.prepare.fitting import fit_input_scaling
from ntc.prepare.preparation import Preparation
from ntc.prepare.prepared import Part
from ntc.prepare.source import WIDTH, Source
from ntc.tasks.losses import Loss
from ntc.tasks.metrics import Metrics
from ntc.tasks.scoring import Comparison

Columns: TypeAlias = list[tuple[str, Any]]


@dataclass(frozen=True)
class Task(ABC):
    """`model`, wherever it is taken, has the functions of model.py."""

    preparation: Preparation
    activity: ClassVar[str]
    """As a report's heading names it."""
    output_name: ClassVar[str]
    output_meaning: ClassVar[str]
    output_function: ClassVar[str] = "predict"
    """The function of model.py that gives those outputs."""

    @abstractmethod
    def fit(self, cases: Cases, rows: np.ndarray, strict: bool) -> Preparation:
        """Learn of the targets in these rows. With `strict`, refuse what no search can learn."""

    def fit_scaling(self, parts: Sequence[Cases], method: str) -> Preparation:
        return fit_input_scaling(self.preparation, parts, method)

    @abstractmethod
    def training_targets(self, cases: Cases) -> np.ndarray:
        """As `Part.y` holds them."""

    @abstractmethod
    def loss(self, settings: Settings, metric: str | None = None) -> Loss:
        """What a candidate trains on. Where the settings do not say, a metric may."""

    def prepared(self, cases: Cases, x: np.ndarray) -> Part:
        """The inputs are written into `x`."""
        module = self.preparation.source().load()
        start = 0
        for batch in cases.batches():
            x[start : start + len(batch)] = module.prepare(batch)
            start += len(batch)
        if cases.covariates is None:
            return Part(x, self.training_targets(cases))
        beside = np.empty((0, len(self.preparation.signature.covariates)))
        beside = module.prepare_covariates(cases.covariates.x, x) if len(x) else beside
        return Part(x, self.training_targets(cases), None, beside.astype(np.float32, order="C"))

    @property
    @abstractmethod
    def output_names(self) -> Sequence[object]: ...

    @abstractmethod
    def write_predict(self, source: Source) -> None:
        """Define `predict`, given `forward` and what the preparation defines."""

    @abstractmethod
    def torch_link(self, outputs: Any) -> Any:
        """From the graph's outputs to what `predict` gives for one step."""

    def torch_floor(self, y: Any, raw: Any) -> Any:
        """What `torch_link` gave, held to any limit that depends on the raw inputs."""
        return y

    @abstractmethod
    def describe_result(self) -> str: ...

    def formula_outputs(self) -> Sequence[object]:
        """What each formula gives: a target as a `Feature`, or else the logit of a label."""
        return self.output_names

    def formula_remarks(self) -> list[str]:
        """How predictions follow from a formula for each output."""
        return []

    def decision_rule(self) -> list[str]:
        """How a prediction is chosen, where that is not plain from the outputs."""
        return []

    def refusal(self, backend: str) -> str | None:
        """Why a back end cannot write what lies around the graph."""
        return None

    def source(self) -> Source:
        self.write_predict(source := self.preparation.source())
        return source

    def model(self, forward: object) -> ModuleType:
        """The very code that model.py holds, around any function in place of its graph."""
        return self.source().load(forward)

    def describe(self) -> str:
        """Plain text on what `predict` takes and returns."""
        return "\n".join(
            textwrap.fill(line, WIDTH - 8, subsequent_indent=" " * 6 if line[:1] == " " else "")
            for line in [*describe_inputs(self.preparation), "", self.describe_result()]
        )

    @abstractmethod
    def predict(self, model: Any, cases: Cases) -> np.ndarray:
        """Probabilities by label, or values by step and target."""

    @abstractmethod
    def actual(self, cases: Cases) -> np.ndarray:
        """The targets, as `score` takes them."""

    @abstractmethod
    def columns(self, predicted: np.ndarray, cases: Cases, **forecast: Any) -> Columns:
        """For a table of predictions. The first names the rows."""

    @abstractmethod
    def baselines(self, fitted: Sequence[Cases], cases: Cases) -> dict[str, np.ndarray]:
        """What simple models predict. Without `fitted` cases, only those that need none."""

    @abstractmethod
    def compare(
        self, actual: np.ndarray, predicted: np.ndarray, row_weights: np.ndarray | None
    ) -> Comparison: ...

    def row_weights(self, cases: Cases) -> np.ndarray | None:
        """As scores count them."""
        return cases.row_weights

    def score(self, cases: Cases, predicted: np.ndarray) -> Metrics:
        return self.compare(self.actual(cases), predicted, self.row_weights(cases)).metrics()

    def for_baselines(self) -> "Task":
        """As the baselines are scored."""
        return self

    @abstractmethod
    def details(self, cases: Cases, predictions: dict[str, np.ndarray]) -> dict[str, Any]:
        """Further fields of an `Assessment`, from the predictions of `model` and the baselines."""
