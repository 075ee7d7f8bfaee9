"""A slower program that also records what each expression turned into."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ntc.grammar import expressions as ex
from ntc.space.derive import lowering
from ntc.space.derive.compiler import Program
from ntc.space.derive.context import Decision
from ntc.space.derive.walk import Env, Genes, Run, Walk


class Step(NamedTuple):
    """One evaluation of an expression. The value of a block is its node."""

    expression: ex.Expression
    is_block: bool
    value: Any
    env: Env
    inside: list["Step"]
    decision: Decision | None


class TracingProgram(Program):
    def _compile(self, expression: ex.Expression, slots: int) -> Run:
        return self._traced(expression, super()._compile(expression, slots))

    def _checked(self, number: ex.Expression, slots: int, check: Callable[[Any], Any]) -> Run:
        """Not folded, so that a fixed argument leaves its step."""
        return lowering.checked(self._compile(number, slots), check)

    def _repeat(self, repeat: ex.Repeat, slots: int, in_series: bool) -> Run:
        return self._traced(repeat, super()._repeat(repeat, slots, in_series))

    def _traced(self, expression: ex.Expression, run: Run) -> Run:
        is_block = self._is_block(expression)
        decider = expression.count if isinstance(expression, ex.Repeat) else expression
        site = self.grammar.sites.get(decider)

        def traced(walk: Walk, x: int, env: Env, old: Genes, new: Genes) -> Any:
            outer, walk.steps = walk.steps, []
            decisions = [] if walk.decisions is None else walk.decisions
            first = len(decisions)
            value = run(walk, x, env, old, new)
            made = (decisions[place] for place in range(first, len(decisions) if site else 0))
            decision = next((each for each in made if each.site is site), None)
            outer.append(Step(expression, is_block, value, env, walk.steps, decision))
            walk.steps = outer
            return value

        return traced
