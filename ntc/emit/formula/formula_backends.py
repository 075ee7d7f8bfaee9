"""Writes formulas, and evaluates them as they are printed."""

import ast
from typing import Any

import numpy as np

from ntc.emit.backend import Backend, ModelSpec, Results
from ntc.emit.evaluation import NUMBERS, apply
from ntc.emit.formula.notation import FUNCTIONS, is_bare
from ntc.ir import Graph
from ntc.ops import CONCAT, STRUCTURE
from ntc.ops.elementwise import EXP


class FormulaBackend(Backend):
    name, as_latex = "formula", False

    def refusal(self, graph: Graph) -> str | None:
        if graph.is_tree:
            return None
        reasons = (
            f"uses `{operator.name}`, which is no elementwise expression"
            for operator in graph.operators[1:-1]
            if operator is CONCAT or not (operator in STRUCTURE or operator.expression)
        )
        reason = next(reasons, "is a network, not a tree of scalars")
        return f"this model {reason}, so it has no formula: compile it to numpy, torch or onnx"

    def write(self, model: ModelSpec) -> str:
        from ntc.emit.formula.formulas import formulas

        return formulas(model, self.as_latex)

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
            if feature.lag is None:
                holder[feature.name] = values
            else:
                holder.setdefault(feature.name, {})[-feature.lag] = values
        lines = [line for line in ast.parse(written).body if isinstance(line, ast.Assign)]
        results = []
        for at, line in enumerate(lines):
            if at < len(lines) - model.graph.shapes[-1][0]:
                exec(compile(ast.Module([line], []), "<formula>", "exec"), names)
            else:
                value = eval(compile(ast.Expression(line.value), "<formula>", "eval"), names)
                results.append(np.broadcast_to(value, len(raw)))
        return Results(in_units=np.stack(results, axis=1))


class LatexBackend(FormulaBackend):
    name, as_latex = "latex", True

    def run(self, written: str, model: ModelSpec, raw: np.ndarray, *_: np.ndarray) -> Results:
        """LaTeX cannot be run, but it prints the same expression as the formula."""
        return super().run(FormulaBackend().write(model), model, raw)
