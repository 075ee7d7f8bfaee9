"""Follows all derivations at once, by the distinct numbers and shapes that reach each place.

Without a shape for the input, this finds the mistakes in numbers. With one, it finds out which
alternatives occur in a derivation whose shapes fit. Numbers are followed exactly, so a mistake is
one that some derivation makes. Blocks side by side, and the uses of one block, are taken to be
independent, so an alternative that fits nowhere here fits nowhere at all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ntc.diagnostics import Span
from ntc.grammar import constraints
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.abstract_values import (
    Combiner,
    Outcomes,
    World,
    is_number,
    on_number,
    on_numbers,
)
from ntc.grammar.analysis.recursion import Nesting, Nestings, may_be_zero
from ntc.grammar.definitions import START
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM, Operator, Shape, ShapeError

STEPS_PER_EXPRESSION = 4
MOST_BITS = 10_000
"""The alternatives whose fit is followed. The bits of more would fill the memory."""

_INPUT = object()
"""The shape of the model's input itself, which alone has names."""
_NO_BRANCH = object()


class Known(NamedTuple):
    """What is known of the data. `column` gives the position of a name and a lag, or rejects."""

    sizes: Mapping[str, int] = {}
    shape: Shape | None = None
    column: Callable[[str, Any, Span], int] | None = None


class Place(NamedTuple):
    incoming: Any = None
    env: tuple[Any, ...] = ()
    world: World = frozenset()
    nesting: Nesting = ()


class Argument(NamedTuple):
    """A block that is built where it is used."""

    expression: ex.Expression
    env: tuple[Any, ...]
    nesting: Nesting


class Exploration(Combiner):
    def __init__(self, nestings: Nestings, known: Known, width: int, steps: int) -> None:
        self.grammar = nestings.uses.grammar
        steps += STEPS_PER_EXPRESSION * len(self.grammar.kinds)
        super().__init__(width, steps, goes_on=not known.shape)
        self.nestings = nestings
        self.known = known
        self.bits: dict[ex.Expression, int] = {}
        """The alternatives that were reached, outermost first."""
        self.inside: dict[ex.Expression, int] = defaultdict(int)
        self.masked: dict[ex.Expression, None] = {}
        """The alternatives that a depth bound ruled out somewhere."""
        self.ranges: dict[ex.Expression, set[Any]] = defaultdict(set)
        self._input = _INPUT if known.shape else None
        self._scalar: Shape | None = () if known.shape else None
        self._known_uses: dict[str, dict[Place, Outcomes]] = defaultdict(dict)

    def models(self) -> Outcomes:
        if self.grammar.is_library or self.grammar.start.parameters:
            return {}
        return self.mapped(self.use(START, Place(self._input)), self._output)

    def use(self, name: str, place: Place) -> Outcomes:
        """The outcomes of a rule or a `let`, remembered for the `let`s that it can read."""
        uses, world = self._known_uses[name], place.world
        if world and not any(type(each) is Argument for each in place.env):
            world = frozenset([let for let in world if self.nestings.uses.reads(name, let[0])])
        inner = Place(place.incoming, place.env, world, self.nestings.entering(place.nesting, name))
        if inner not in uses:
            if uses and self.is_late():
                return {(None, place.world): 0}
            uses[inner] = {(None, world): 0}
            outer, self.outer_world = self.outer_world, self.outer_world | place.world
            uses[inner] = self.outcomes(self.nestings.uses.definitions[name].body, inner)
            self.outer_world = outer
        return {(result, read | place.world): used for (result, read), used in uses[inner].items()}

    def outcomes(self, expression: ex.Expression, place: Place) -> Outcomes:
        self.steps_left -= 1
        match expression:
            case ex.Literal():
                return {(expression.value, place.world): 0}
            case ex.Local():
                value = place.env[expression.slot]
                if type(value) is not Argument:
                    return {(value, place.world): 0}
                return self._block(value[0], place._replace(env=value.env, nesting=value.nesting))
            case ex.Apply():
                return self._apply(expression, place)
            case ex.Call():
                return self._call(expression, place)
            case ex.Choice():
                return self._choice(expression, place)
            case ex.LetUse():
                return self._let(expression, place)
            case ex.Size(name="inputs" | "outputs"):
                return {(self.known.sizes.get(expression.name), place.world): 0}
            case ex.Size() if (shape := self._shape(place.incoming)) is not None:
                size = partial(constraints.incoming_size, expression)
                return self.mapped({(shape, place.world): 0}, size)
            case ex.Range():
                ends = self._jointly(expression.items, place)
                ranges = self.mapped(ends, on_numbers(constraints.range_of, expression))
                self.ranges[expression].update(values for values, _ in ranges)
                return self.then(ranges, self._spread)
            case ex.Arithmetic() | ex.Negate() | ex.Function() if not self._is_block(expression):
                operands = self._jointly(expression.items, place)
                return self.mapped(operands, on_numbers(constraints.computed, expression))
            case ex.Incoming():
                return {(place.incoming, place.world): 0}
            case ex.Weight():
                return {(self._scalar, place.world): 0}
            case ex.Pick():
                pick = partial(self._pick, expression, place.incoming)
                return self.mapped(self._jointly(expression.parts, place), pick, place.world)
            case ex.Negate():
                return self._block(expression.items[0], place)
            case ex.Series():
                return self._fold(expression, place, place.incoming, self._stage)
            case ex.Merge() | ex.Arithmetic():
                self._check_branches(expression, place)
                joined = self._fold(expression, place, _NO_BRANCH, partial(self._join, expression))
                return self.mapped(joined, lambda each: None if each is _NO_BRANCH else each)
        return {(None, place.world): 0}

    def _block(self, expression: ex.Expression, place: Place) -> Outcomes:
        def shape(result: Any) -> Any:
            return self._scalar if is_number(result) or type(result) is str else result

        return self.mapped(self.outcomes(expression, place), shape, place.world)

    def _choice(self, choice: ex.Choice, place: Place) -> Outcomes:
        found: Outcomes = defaultdict(int)
        each = self._block if self._is_block(choice) else self.outcomes
        for item in choice.items:
            if not self.nestings.allows(item, place.nesting):
                self.masked[item] = None
                continue
            has_bit = self.known.shape and len(self.bits) < MOST_BITS
            bit = self.bits.setdefault(item, 1 << len(self.bits) if has_bit else 0)
            for key, used in each(item, place).items():
                found[key] |= used | bit
                self.inside[item] |= used
        return self.narrowed(found, len(choice.items)) or {(None, place.world): 0}

    def _call(self, call: ex.Call, place: Place) -> Outcomes:
        if call.name in self.nestings.blocked(place.nesting):
            return {(None, place.world): 0}
        numbers = [item for item in call.items if not self._is_block(item)]

        def enter(values: tuple[Any, ...], world: World) -> Outcomes:
            given = iter(values)
            env = [
                Argument(item, place.env, place.nesting) if self._is_block(item) else next(given)
                for item in call.items
            ]
            return self.use(call.name, Place(place.incoming, tuple(env), world, place.nesting))

        return self.then(self._jointly(numbers, place), enter)

    def _let(self, use: ex.LetUse, place: Place) -> Outcomes:
        if self._is_block(use):
            return self.use(use.name, Place(place.incoming, (), place.world))
        for name, value in place.world:
            if name == use.name:
                return {(value, place.world): 0}
        values = self.use(use.name, Place(self._input, (), place.world))
        if use.name not in self.nestings.uses.drawn:
            return values
        return {(value, world | {(use.name, value)}): n for (value, world), n in values.items()}

    def _spread(self, values: Sequence[Any] | None, world: World) -> Outcomes:
        return {(each, world): 0 for each in self.ends(values or [None])}

    def _apply(self, apply: ex.Apply, place: Place) -> Outcomes:
        operator, incoming = apply.operator, self._shape(place.incoming)

        def shape(values: tuple[Any, ...]) -> Shape | None:
            if incoming is None or None in values:
                return None
            given = dict(zip(apply.parameters, values, strict=True))
            arguments = [given.get(each.name, each.default) for each in operator.parameters]
            return _shaped(operator, operator.name, apply.span, incoming, *arguments)

        checks = [
            on_number(constraints.checked_argument, apply, i) for i in range(len(apply.items))
        ]
        return self.mapped(self._jointly(apply.items, place, checks), shape, place.world)

    def _pick(self, pick: ex.Pick, incoming: Any, values: tuple[Any, ...]) -> Shape | None:
        position: Any = values[0]
        lag = values[1] if pick.lag else None
        if isinstance(position, str):
            if incoming not in (_INPUT, None):
                raise constraints.nameless(pick)
            if not self.known.column or (pick.lag and not is_number(lag)):
                return None
            position = self.known.column(position, lag, pick.span)
        elif is_number(position):
            position = constraints.checked_position(pick, position)
        shape = self._shape(incoming)
        if shape is None or position is None:
            return None
        return _shaped(INDEX, INDEX.name, pick.span, shape, position)

    def _fold(
        self, parent: ex.Compound, place: Place, first: Any, step: Callable[..., Outcomes]
    ) -> Outcomes:
        """Takes `step(position, item, place, so_far, world)` for each item, and for each copy."""
        found: Outcomes = {(first, place.world): 0}
        for position, item in enumerate(parent.items):
            if isinstance(item, ex.Repeat):
                repeated = partial(self._repeated, item, partial(step, position, item.item), place)
                found = self.then(found, partial(repeated, first is not _NO_BRANCH))
            else:
                found = self.then(found, partial(step, position, item, place))
        return found

    def _repeated(
        self,
        repeat: ex.Repeat,
        step: Callable[..., Outcomes],
        place: Place,
        in_series: bool,
        so_far: Any,
        _: World,
    ) -> Outcomes:
        def copies(count: int | None, world: World) -> Outcomes:
            found: Outcomes = {(so_far, world): 0}
            indices: Sequence[Any] = [None] if count is None else range(1, count + 1)
            for index in indices if self.known.shape else self.ends(indices):
                env = (*place.env, index) if repeat.index else place.env
                inner = place._replace(env=env, world=world)
                last, found = found, self.then(found, partial(step, inner))
                if count is None or (index < count and self.is_late()):
                    return self.mapped(found, lambda _: None)
                if found == last and not repeat.index:
                    break
            return found

        counts = self._counts(repeat, place._replace(incoming=so_far) if in_series else place)
        return self.mapped(self.then(counts, copies), lambda result: result, place.world)

    def _counts(self, repeat: ex.Repeat, place: Place) -> Outcomes:
        if may_be_zero(repeat.count) and not self.nestings.allows(repeat.item, place.nesting):
            return {(0, place.world): 0}
        counts = self.outcomes(repeat.count, place)
        return self.mapped(counts, on_number(constraints.checked_count, repeat))

    def _check_branches(self, merge: ex.Merge | ex.Arithmetic, place: Place) -> None:
        repeats = [item for item in merge.items if isinstance(item, ex.Repeat)]
        if self.known.shape or not isinstance(merge, ex.Merge) or len(repeats) < len(merge.items):
            return
        worlds = [place.world]
        for repeat in repeats:
            counts = [self._counts(repeat, place._replace(world=each)) for each in worlds]
            worlds = [world for each in counts for count, world in each if count == 0]
            worlds = worlds[: 1 if self.is_late() else self.width]
        for world in worlds:
            self.failure(constraints.no_branches(merge), world)

    def _stage(self, _: int, item: ex.Expression, place: Place, shape: Any, __: World) -> Outcomes:
        return self._block(item, Place(shape, *place[1:]))

    def _join(
        self, parent: Any, position: int, item: ex.Expression, place: Place, so_far: Any, _: World
    ) -> Outcomes:
        is_chain = isinstance(parent, ex.Arithmetic)
        name = parent.symbols[position - 1] if is_chain else parent.operator.name
        operator = ex.BLOCK_ARITHMETIC[name] if is_chain else parent.operator

        def join(branch: Any) -> Any:
            # Only the built-in merges are known to give the same shape two branches at a time.
            if not is_chain and operator not in (SUM, PRODUCT, CONCAT):
                return None
            if so_far is _NO_BRANCH and operator is not CONCAT:
                return branch
            shapes = tuple(self._shape(each) for each in (so_far, branch) if each is not _NO_BRANCH)
            return None if None in shapes else _shaped(operator, name, parent.span, shapes)

        if is_chain and name == "/" and position and not self._is_block(item):
            self.mapped(self.outcomes(item, place), partial(self._divisor, parent, position))
        return self.mapped(self._block(item, place), join)

    def _divisor(self, chain: ex.Arithmetic, position: int, value: Any) -> None:
        if is_number(value) and (not value or any(map(self._is_block, chain.items[:position]))):
            constraints.checked_divisor(chain.items[position], value)

    def _output(self, result: Any) -> Any:
        if isinstance(shape := self._shape(result), tuple) and shape:
            constraints.check_output(shape, self.known.sizes["outputs"], self.grammar.start.span)
        return result

    def _jointly(
        self, items: Iterable[ex.Expression], place: Place, checks: Sequence[Any] = ()
    ) -> Outcomes:
        def extend(position: int, item: ex.Expression, values: Any, world: World) -> Outcomes:
            found = self.outcomes(item, Place(place.incoming, place.env, world, place.nesting))
            found = self.mapped(found, checks[position]) if checks else found
            return self.mapped(found, lambda value: (*values, value))

        found: Outcomes = {((), place.world): 0}
        for position, item in enumerate(items):
            found = self.then(found, partial(extend, position, item))
        return found

    def _is_block(self, expression: ex.Expression) -> bool:
        return self.grammar.kinds.get(expression) == "block"

    def _shape(self, result: Any) -> Any:
        return self.known.shape if result is _INPUT else result


def _shaped(operator: Operator, name: str, span: Span, incoming: Any, *arguments: Any) -> Shape:
    try:
        return operator.shape(incoming, *arguments)
    except ShapeError as failure:
        raise constraints.reject("shape", f"`{name}` {failure}", span) from None
