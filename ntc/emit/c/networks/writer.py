"""A network in C: a function for each kind of stage, and `network`, which runs them by the plan."""

import re
from collections.abc import Callable
from functools import reduce
from itertools import groupby
from typing import Any

from ntc.emit.c.expressions import Code, Elementwise
from ntc.emit.c.networks.kernels import KERNELS
from ntc.emit.c.networks.parameters import arrays_of
from ntc.emit.c.networks.site import Site
from ntc.emit.c.text import Block, comment, linear
from ntc.emit.c.unit import Unit
from ntc.emit.names import operator_name
from ntc.emit.outline import Outline
from ntc.ir.memory import MemoryPlan
from ntc.ir.stages import Stage, Window, is_elementwise
from ntc.ops import CONSTANT, WEIGHT, format_shape
from ntc.ops.tensors.layers import BATCHNORM

Reader = Callable[[int, Block], None]
"""Writes the statements that prepare a node from `input`: the graph's input, or its covariates."""


class NetworkWriter:
    def __init__(self, unit: Unit, outline: Outline, read: Reader, raw: str) -> None:
        self.unit, self.outline, self.graph = unit, outline, outline.graph
        self.plan = MemoryPlan(self.graph)
        self._read, self._raw, self._elementwise = read, raw, Elementwise(unit)
        self._names = {each.result: unit.names.new(self._rule(each)) for each in self.plan.stages}
        self._signals = self.plan.signals
        self._functions: dict[str, str] = {}
        self._stored: dict[tuple[int, str], str] = {}

    def write(self) -> int:
        """Define `network`, and give where in the arena it leaves the outputs."""
        unit, plan, body = self.unit, self.plan, Block()
        if self._signals:
            names = Block()
            names.add(", ".join(self._names[each] for each in self._signals))
            unit.definitions.append("\n".join(["enum {", *names.lines, "};"]))
            unit.definitions.append(f"Span {unit.name}_spans[{len(self._signals)}];")
            unit.store("places", "Place", [self._place(each) for each in self._signals])
            body.add(f"Span *at = {unit.name}_spans;", "int count;")
            body.add(f"for (int i = 0; i < {len(self._signals)}; i++) at[i].from = at[i].to = 0;")
        for level, stages in groupby(plan.stages, lambda stage: stage.level):
            with body.loop("step", plan.steps.get(level, 1)) as step:
                for stage in stages:
                    self._run(stage, body, step)
        unit.definitions.append(body.function(f"static void network(const {self._raw} *input)"))
        return plan.places[len(self.graph.rows) - 1].start

    def _rule(self, stage: Stage) -> str:
        node, home = stage.nodes[0], self.outline.made_by.get(stage.nodes[0])
        own = operator_name(self.graph.operators[node])
        rule = home.rule if home and home.rule != "start" and self.graph.operands[node] else own
        return self.graph.names.get(stage.result, rule)

    def _place(self, result: int) -> str:
        stage, place = self.plan.by_result[result], self.plan.places[result]
        sizes = place.start, stage.width, stage.columns, place.history, place.margin
        return self.unit.record((), *sizes, int(place.slides))

    def _pointer(self, result: int, column: str) -> str:
        if self.plan.by_result[result].width:
            return f"column(at, {self._names[result]}, {column})"
        return f"{self.unit.arena} + {self.plan.places[result].start}"

    def _run(self, stage: Stage, body: Block, step: str) -> None:
        unit, node, name = self.unit, stage.nodes[0], self._names[stage.result]
        operator, _, arguments, _ = self.graph.rows[node]
        if operator is WEIGHT or operator is CONSTANT:
            assert self.outline.weights is not None
            value = unit.number(arguments[0]) if arguments else ""
            value = value or f"{unit.array(name, [float(self.outline.weights[node])])}[0]"
            return body.add(f"{unit.arena}[{self.plan.places[node].start}] = {value};")
        steps = " -> ".join(map(self._described, stage.nodes))
        body.add(comment(f"{steps} gives {format_shape(stage.shape)}"))
        if stage.result not in self._signals:
            return body.add(self._call(stage, "0", "1"))
        body.add(f"if ((count = advance(at, {name}, {self._goal(stage, step)})) > 0)")
        body.add("    " + self._call(stage, f"at[{name}].from" if stage.window else "0", "count"))

    def _described(self, node: int) -> str:
        operator, _, arguments, _ = self.graph.rows[node]
        given = [
            f"{value}" if each.default is None else f"{each.name}={value}"
            for each, value in zip(operator.parameters, arguments, strict=True)
            if value != each.default
        ]
        return operator.name + f"({', '.join(given)})" * bool(given)

    def _goal(self, stage: Stage, step: str) -> str:
        """The columns that a stage can have made by the end of this step."""
        if not (window := stage.window) or step == "0":
            return str(stage.columns)
        sizes = f"{window.lag}, {window.repeat}, {window.stride}, {window.tile}"
        each = [f"ready(at, {self._names[s.result]}, {sizes})" for s in self.plan.awaited(stage)]
        if pace := self.plan.paces.get(stage.result):
            each.append(f"at[{self._names[stage.result]}].to + {pace}")
        return reduce("least({}, {})".format, each)

    def _call(self, stage: Stage, first: str, count: str) -> str:
        """Stages that differ only in their operands and weights share a function."""
        graph, head, window = self.graph, stage.nodes[0], stage.window or Window()
        operator, operands, arguments, _ = graph.rows[head]
        names = ["x"] if len(stage.operands) == 1 else [f"x{n}" for n in range(len(stage.operands))]
        if len(operands) == 1:
            names[0] = "x"
        start = linear((first, window.stride)) + f" / {window.repeat}" * (window.repeat > 1)
        given = {
            f"const float *restrict {name}": self._pointer(each, linear(start, -window.before))
            for name, each in zip(names, stage.operands, strict=True)
        }
        given[f"const {self._raw} *restrict input"] = "input"
        given["float *restrict y"] = self._pointer(stage.result, first)
        if scratch := self.plan.scratch.get(stage.result):
            given["float *restrict scratch"] = f"{self.unit.arena} + {scratch.start}"
        site = Site([graph.shapes[each] for each in operands], stage.shape, arguments, window, {})
        if not operands:
            self._read(head, site.body)
        elif not is_elementwise(operator):
            site.arrays = self._arrays(head)
            KERNELS[operator.name](site)
            given |= self._constants(stage, head, site.arrays, "")
        if tail := [node for node in stage.nodes if is_elementwise(graph.operators[node])]:
            given |= self._each_value(
                stage, tail, site, dict(zip(stage.operands, names, strict=True))
            )
        given |= {"int first": first, "int count": count}
        words = set(re.findall(r"\w+", "\n".join(site.body.lines)))
        given = {key: text for key, text in given.items() if re.split(r"\W", key)[-1] in words}
        if (text := site.body.function(", ".join(given))) not in self._functions:
            own, rule = operator_name(operator), self._rule(stage)
            self._functions[text] = self.unit.names.new(own if rule == own else f"{rule[:9]}_{own}")
            signature = f"static void {self._functions[text]}({', '.join(given)})"
            self.unit.definitions.append(site.body.function(signature))
        return f"{self._functions[text]}({', '.join(given.values())});"

    def _each_value(
        self, stage: Stage, nodes: list[int], site: Site, names: dict[int, str]
    ) -> dict[str, str]:
        """One loop for a stage's elementwise operators. Gives the arrays that they need."""
        graph, body = self.graph, site.body
        given: dict[str, str] = {}
        with (
            body.loop("i", linear(("count", site.y.rows)) if stage.width else 1) as i,
            body.loop("c", site.y.channels) as c,
        ):
            places = {0: "0", 1: c}
            here = linear((i, site.y.channels), c)
            for node in nodes:
                operands = [
                    Code(f"{names[each]}[{places.get(len(graph.shapes[each]), here)}]")
                    if each in names
                    else Code(f"y[{here}]")
                    for each in graph.operands[node]
                ]
                if graph.operators[node] is BATCHNORM:
                    suffix = str(len(given) // 2 or "")
                    given |= self._constants(stage, node, self._arrays(node), suffix)
                    value = f"{operands[0].text} * scale{suffix}[{c}] + shift{suffix}[{c}]"
                else:
                    value = self._elementwise(graph.operators[node], operands).text
                body.add(f"y[{here}] = {value};")
        return given

    def _arrays(self, node: int) -> dict[str, Any]:
        assert self.outline.weights is not None
        layer = self.outline.weights.get(owner := self.graph.owner_of(node))
        return arrays_of(self.graph, owner, layer, self.unit.int8) if layer else {}

    def _constants(
        self, stage: Stage, node: int, arrays: dict[str, Any], suffix: str
    ) -> dict[str, str]:
        """A shared layer's are stored once."""
        given = {}
        for name, array in arrays.items():
            if (key := (self.graph.owner_of(node), name)) not in self._stored:
                member = f"{self._names[stage.result]}_{name}{suffix}"
                self._stored[key] = self.unit.array(member, array)
            kind = f"{array.dtype}_t" if array.itemsize == 1 else "float"
            given[f"const {kind} *{name}{suffix}"] = self._stored[key]
        return given
