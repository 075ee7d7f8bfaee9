"""Writes formulas, and evaluates them as they are printed."""

import ast
from typing import Any

import numpy as np

from ntc.emit.backend import Backend, ModelSpec, Results
from ntc.emit.evaluation import NUMBERS, apply
from ntc.emit.formula.notation import FUNCTIONS, has_one_logit, is_bare, why_no_formula
from ntc.ir import Graph
from ntc.ops.data_blocks import is_summary, summary_name
from ntc.ops.elementwise import EXP


class _Block(dict):
    """A summary's values by its arguments, beside the lags of any column that has its name."""

    def __call__(self, *arguments: float) -> np.ndarray:
        return self[summary_name("", arguments)]


class FormulaBackend(Backend):
    name = "formula"

    def refusal(self, graph: Graph) -> str | None:
        return why_no_formula(graph)

    def write(self, model: ModelSpec) -> str:
        from ntc.emit.formula.formulas import formulas

        return formulas(model)

    def run(self, written: str, model: ModelSpec, raw: np.ndarray, *_: np.ndarray) -> Results:
        """The last lines give the outputs, and those before them bounded inputs and parts."""
        names: dict[str, Any] = {name: NUMBERS[name] for name in FUNCTIONS}
        names |= {"__builtins__": {}, "t": 0, "x": {} if model.features else raw.T}
        # A formula leaves out the guard of an `exp` that acts only outside the training range.
        ranges = model.preparation.ranges if model.preparation else {}
        is_outside = np.zeros(len(raw), bool)
        names["exp"] = lambda z: np.where(is_outside, apply(EXP, [z]), np.exp(z))
        for feature, values in zip(model.features, raw.T, strict=False):
            if seen := ranges.get(feature.name):
                is_outside |= (values < seen.low) | (values > seen.high)
            holder = names if is_bare(feature.name) else names["x"]
            if feature.lag == 0 and is_summary(feature.name):
                block, bracket, arguments = feature.name.partition("(")
                names[block] = _Block({**names.get(block, {}), bracket + arguments: values})
            elif feature.lag is None:
                holder[feature.name] = values
            else:
                holder.setdefault(feature.name, {})[-feature.lag] = values
        lines = [line for line in ast.parse(written).body if isinstance(line, ast.Assign)]
        skipped = has_one_logit(model.graph, model.preparation.labels if model.preparation else ())
        results = [np.zeros(len(raw))] if skipped else []
        for at, line in enumerate(lines):
            if at < len(lines) - model.graph.shapes[-1][0] + skipped:
                exec(compile(ast.Module([line], []), "<formula>", "exec"), names)
            else:
                value = eval(compile(ast.Expression(line.value), "<formula>", "eval"), names)
                results.append(np.broadcast_to(value, len(raw)))
        return Results(in_units=np.stack(results, axis=1))


class LatexBackend(FormulaBackend):
    """The readable formula, which is checked as it is made."""

    name, is_exact = "latex", False

    def write(self, model: ModelSpec) -> str:
        from ntc.emit.formula.spelling import Formula

        return Formula.of(model).latex()
