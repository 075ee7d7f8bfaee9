"""Follows the shapes of blocks through all derivations at once.

Without a shape for the input, this finds the mistakes in numbers. With one, it finds out which
alternatives occur in a derivation whose shapes fit. Numbers are followed exactly, so a mistake is
one that some derivation makes. Blocks side by side, and the uses of one block, are taken to be
independent, so an alternative that fits nowhere here fits nowhere at all.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ntc.diagnostics import Span
from ntc.grammar import constraints
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.abstract_values import INPUT, SECOND_INPUT, AbstractEvaluator, Values
from ntc.grammar.analysis.evaluator import (
    Assumptions,
    Closure,
    Place,
    is_number,
    on_number,
    on_numbers,
)
from ntc.grammar.definitions import START
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM, Operator, Shape, ShapeError

_NO_BRANCH = object()


class Exploration(AbstractEvaluator):
    def models(self) -> Values:
        if self.grammar.is_library or self.grammar.start.parameters:
            return {}
        return self.mapped(self.use(START, Place(incoming=self.input)), self._output)

    def evaluate(self, expression: ex.Expression, place: Place) -> Values:
        self.steps_left -= 1
        if self.grammar.kinds.get(expression) != "block":
            return super().evaluate(expression, place)
        match expression:
            case ex.Local(slot=slot) if type(place.env[slot]) is Closure:
                block, written = place.env[slot]
                return self.block(block, place._replace(env=written.env, nesting=written.nesting))
            case ex.Apply() as apply:
                return self._apply(apply, place)
            case ex.Incoming():
                return self.only(place.incoming, place)
            case ex.Weight():
                return self.only(self.scalar, place)
            case ex.Constant() as constant:
                shape = partial(self._constant, constant)
                return self.mapped(self.jointly(constant.items, place), shape, place.assumed)
            case ex.Pick() as pick:
                shape = partial(self._pick, pick, place.incoming)
                return self.mapped(self.jointly(pick.parts, place), shape, place.assumed)
            case ex.DataBlock() as data_block:
                shape = partial(self._data_block, data_block)
                return self.mapped(self.jointly(data_block.items, place), shape, place.assumed)
            case ex.Negate(items=[item]):
                return self.block(item, place)
            case ex.Series() as series:
                return self._fold(series, place, place.incoming, self._stage)
            case ex.Merge() | ex.Arithmetic() as merge:
                self._check_branches(merge, place)
                joined = self._fold(merge, place, _NO_BRANCH, partial(self._join, merge))
                return self.mapped(joined, lambda each: None if each is _NO_BRANCH else each)
        return super().evaluate(expression, place)

    def _apply(self, apply: ex.Apply, place: Place) -> Values:
        operator, incoming = apply.operator, self.shape_of(place.incoming)

        def shape(values: tuple[Any, ...]) -> Shape | None:
            if incoming is None or None in values:
                return None
            given = dict(zip(apply.parameters, values, strict=True))
            arguments = [given.get(each.name, each.default) for each in operator.parameters]
            return _shaped(operator, operator.name, apply.span, incoming, *arguments)

        def checked(item: ex.Expression, place: Place) -> Values:
            return self.mapped(self.evaluate(item, place), on_number(checks[item]))

        checks = constraints.argument_checks(apply) if apply.items else {}
        return self.mapped(self.jointly(apply.items, place, checked), shape, place.assumed)

    def _constant(self, constant: ex.Constant, values: tuple[Any, ...]) -> Shape | None:
        on_numbers(constraints.checked_constant, constant)(values)
        return self.scalar

    def _data_block(self, block: ex.DataBlock, values: tuple[Any, ...]) -> Any:
        constraints.data_arguments(block, values)
        if self.known.data_block and all(is_number(v) or isinstance(v, str) for v in values):
            self.known.data_block(block, values)
        return SECOND_INPUT if block.name == "covariates" else self.scalar

    def _pick(self, pick: ex.Pick, incoming: Any, values: tuple[Any, ...]) -> Shape | None:
        position: Any = values[0]
        lag = values[1] if pick.lag else None
        if isinstance(position, str):
            if incoming not in (INPUT, SECOND_INPUT, None):
                raise constraints.nameless(pick)
            column = self.known.covariate if incoming is SECOND_INPUT else self.known.column
            if not column or (pick.lag and not is_number(lag)):
                return None
            position = column(position, lag, pick.span)
        elif is_number(position):
            position = constraints.checked_position(pick, position)
        shape = self.shape_of(incoming)
        if shape is None or position is None:
            return None
        return _shaped(INDEX, INDEX.name, pick.span, shape, position)

    def _fold(self, parent: ex.Compound, place: Place, first: Any, step: Any) -> Values:
        """Takes `step(position, item, place, so_far, assumed)` for each item, and for each copy."""
        found = self.only(first, place)
        for position, item in enumerate(parent.items):
            if isinstance(item, ex.Repeat):
                repeated = partial(self._repeated, item, partial(step, position, item.item), place)
                found = self.then(found, partial(repeated, first is not _NO_BRANCH))
            else:
                found = self.then(found, partial(step, position, item, place))
        return found

    def _repeated(
        self, repeat: ex.Repeat, step: Any, place: Place, in_series: bool, so_far: Any, _: Any
    ) -> Values:
        def copies(count: int | None, assumed: Assumptions) -> Values:
            found: Values = {(so_far, assumed): 0}
            indices: Sequence[Any] = [None] if count is None else range(1, count + 1)
            for index in indices if self.known.shape else self.ends(indices):
                env = (*place.env, index) if repeat.index else place.env
                inner = place._replace(env=env, assumed=assumed)
                last, found = found, self.then(found, partial(step, inner))
                if count is None or (index < count and self.is_late()):
                    return self.mapped(found, lambda _: None)
                if found == last and not repeat.index:
                    break
            return found

        counts = self.counts(repeat, place.given(so_far) if in_series else place)
        return self.mapped(self.then(counts, copies), lambda result: result, place.assumed)

    def _check_branches(self, merge: ex.Merge | ex.Arithmetic, place: Place) -> None:
        repeats = [item for item in merge.items if isinstance(item, ex.Repeat)]
        if self.known.shape or not isinstance(merge, ex.Merge) or len(repeats) < len(merge.items):
            return
        cases = [place.assumed]
        for repeat in repeats:
            counts = [self.counts(repeat, place._replace(assumed=each)) for each in cases]
            cases = [assumed for each in counts for count, assumed in each if count == 0]
            cases = cases[: 1 if self.is_late() else self.width]
        for assumed in cases:
            self.failure(constraints.no_branches(merge), assumed)

    def _stage(self, _: int, item: ex.Expression, place: Place, shape: Any, __: Any) -> Values:
        return self.block(item, place.given(shape))

    def _join(
        self, parent: Any, position: int, item: ex.Expression, place: Place, so_far: Any, _: Any
    ) -> Values:
        is_chain = isinstance(parent, ex.Arithmetic)
        name = parent.symbols[position - 1] if is_chain else parent.operator.name
        operator = ex.BLOCK_ARITHMETIC[name] if is_chain else parent.operator

        def join(branch: Any) -> Any:
            # Only the built-in merges are known to give the same shape two branches at a time.
            if not is_chain and operator not in (SUM, PRODUCT, CONCAT):
                return None
            if so_far is _NO_BRANCH and operator is not CONCAT:
                return branch
            shapes = tuple(self.shape_of(one) for one in (so_far, branch) if one is not _NO_BRANCH)
            return None if None in shapes else _shaped(operator, name, parent.span, shapes)

        if is_chain and name == "/" and position and not self.is_block(item):
            self.mapped(self.evaluate(item, place), partial(self._divisor, parent, position))
        return self.mapped(self.block(item, place), join)

    def _divisor(self, chain: ex.Arithmetic, position: int, value: Any) -> None:
        if is_number(value) and (not value or any(map(self.is_block, chain.items[:position]))):
            constraints.checked_divisor(chain.items[position], value)

    def _output(self, result: Any) -> Any:
        if isinstance(shape := self.shape_of(result), tuple) and shape:
            constraints.check_output(shape, int(self.sizes["outputs"]), self.grammar.start.span)
        return result


def _shaped(operator: Operator, name: str, span: Span, incoming: Any, *arguments: Any) -> Shape:
    try:
        return operator.shape(incoming, *arguments)
    except ShapeError as failure:
        raise constraints.reject("shape", f"`{name}` {failure}", span) from None
