"""Follows all derivations at once, by the distinct numbers and shapes that reach each place.

Without a shape for the input, this finds the mistakes in numbers. With one, it finds out which
alternatives occur in a derivation whose shapes fit. Numbers are followed exactly, so a mistake is
one that some derivation makes. Blocks side by side, and the uses of one block, are taken to be
independent, so an alternative that fits nowhere here fits nowhere at all.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ntc.diagnostics import Diagnostic, Span
from ntc.grammar import demands
from ntc.grammar import expressions as ex
from ntc.grammar.demands import RejectionError, reject
from ntc.grammar.model import START
from ntc.grammar.numbers import Number
from ntc.grammar.recursion import Nesting, Nestings, may_be_zero
from ntc.ops import CONCAT, INDEX, PRODUCT, SUM, Operator, Shape, ShapeError
from ntc.ops.settings import SETTINGS

World: TypeAlias = frozenset[tuple[str, Any]]
"""The values of the `let`s that have been read on the way."""

Outcomes: TypeAlias = dict[tuple[Any, World], int]
"""Each result, with one bit for each alternative that some way to it uses.

A result is a number, text, a shape, None for any of these that is not known, a list of results as
a tuple, or the diagnostic of a failure.
"""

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


class Exploration:
    """Keeps `width` results at each place, and goes on with less once `steps` are spent."""

    def __init__(self, nestings: Nestings, known: Known, width: int, steps: int) -> None:
        self.grammar = nestings.uses.grammar
        self.nestings = nestings
        self.known = known
        self.width = width
        self.steps_left = steps
        self.is_complete = True
        """Whether no result was left out."""
        self.mistakes: dict[Span, tuple[Diagnostic, World]] = {}
        self.bits: dict[ex.Expression, int] = {}
        """The alternatives that were reached, outermost first."""
        self.inside: dict[ex.Expression, int] = defaultdict(int)
        self.masked: dict[ex.Expression, None] = {}
        """The alternatives that a depth bound ruled out somewhere."""
        self._known_uses: dict[str, dict[Any, Outcomes]] = defaultdict(dict)

    def models(self) -> Outcomes:
        place = Place(_INPUT if self.known.shape else None)
        for name, setting in self.grammar.settings.items():
            record, role, span = SETTINGS[name], f"`{name}`", setting.body.span
            if record.words:
                check = partial(demands.checked_word, words=record.words, role=role, span=span)
            else:
                check = partial(demands.checked_number, kind=record.kind, role=role, span=span)
            self._mapped(self.outcomes(setting.body, Place()), check, str if record.words else None)
        models = self.use(START, place) if START in self.grammar.rules else {}
        return self._mapped(models, self._output, object)

    def use(self, name: str, place: Place) -> Outcomes:
        """The outcomes of a rule or a `let`."""
        uses = self._known_uses[name]
        place = place._replace(nesting=self.nestings.entering(place.nesting, name))
        if place not in uses:
            unknown: Outcomes = {(None, place.world): 0}
            if uses and self._is_late():
                return unknown
            uses[place] = unknown
            uses[place] = self.outcomes(self.nestings.uses.definitions[name].body, place)
        return uses[place]

    def outcomes(self, expression: ex.Expression, place: Place) -> Outcomes:
        self.steps_left -= 1
        match expression:
            case ex.Literal():
                return {(expression.value, place.world): 0}
            case ex.Choice():
                return self._choice(expression, place)
            case ex.Call():
                return self._call(expression, place)
            case ex.Local():
                value = place.env[expression.slot]
                if not isinstance(value, Argument):
                    return {(value, place.world): 0}
                return self._block(value[0], place._replace(env=value.env, nesting=value.nesting))
            case ex.LetUse():
                return self._let(expression, place)
            case ex.Size(name="inputs" | "outputs"):
                return {(self.known.sizes.get(expression.name), place.world): 0}
            case ex.Size():
                incoming = {(self._shape(place.incoming), place.world): 0}
                return self._mapped(incoming, partial(demands.incoming_size, expression), tuple)
            case ex.Range():
                return self._range(expression, place)
            case ex.Arithmetic() | ex.Negate() | ex.Function() if not self._is_block(expression):
                operands = self._jointly(expression.items, place)
                return self._mapped(operands, partial(demands.computed, expression), list)
        return self._built(expression, place)

    def _built(self, expression: ex.Expression, place: Place) -> Outcomes:
        match expression:
            case ex.Incoming():
                return {(place.incoming, place.world): 0}
            case ex.Weight():
                return {(() if self.known.shape else None, place.world): 0}
            case ex.Apply():
                return self._apply(expression, place)
            case ex.Pick():
                pick = partial(self._pick, expression, place.incoming)
                return self._forgetting(self._jointly(expression.parts, place), pick, place)
            case ex.Negate():
                return self._block(expression.items[0], place)
            case ex.Series():
                return self._fold(expression, place, place.incoming, self._stage)
            case ex.Merge() | ex.Arithmetic():
                self._check_branches(expression, place)
                joined = self._fold(expression, place, _NO_BRANCH, partial(self._join, expression))
                return self._mapped(
                    joined, lambda each: None if each is _NO_BRANCH else each, object
                )
        return {(None, place.world): 0}

    def _block(self, expression: ex.Expression, place: Place) -> Outcomes:
        def shape(result: Any) -> Any:
            is_constant = isinstance(result, int | Fraction | str)
            return (() if self.known.shape else None) if is_constant else result

        return self._forgetting(self.outcomes(expression, place), shape, place)

    def _choice(self, choice: ex.Choice, place: Place) -> Outcomes:
        found: Outcomes = defaultdict(int)
        each = self._block if self._is_block(choice) else self.outcomes
        for item in choice.items:
            if not self.nestings.allows(item, place.nesting):
                self.masked[item] = None
                continue
            # Only the fit of shapes is told by alternative.
            bit = self.bits.setdefault(item, 1 << len(self.bits) if self.known.shape else 0)
            for key, used in each(item, place).items():
                found[key] |= used | bit
                self.inside[item] |= used
        return self._narrowed(found, len(choice.items)) or {(None, place.world): 0}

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

        return self._then(self._jointly(numbers, place), enter)

    def _let(self, use: ex.LetUse, place: Place) -> Outcomes:
        if self._is_block(use):
            return self.use(use.name, Place(place.incoming, (), place.world))
        for name, value in place.world:
            if name == use.name:
                return {(value, place.world): 0}
        values = self.use(use.name, Place(world=place.world))
        if len(values) == 1 and self.is_complete:
            return values
        return {(value, world | {(use.name, value)}): n for (value, world), n in values.items()}

    def _range(self, expression: ex.Range, place: Place) -> Outcomes:
        def spread(values: Sequence[Number] | None, world: World) -> Outcomes:
            return {(each, world): 0 for each in self._ends(values or [None])}

        ends = self._jointly(expression.items, place)
        return self._then(self._mapped(ends, partial(demands.range_of, expression), list), spread)

    def _apply(self, expression: ex.Apply, place: Place) -> Outcomes:
        operator = expression.operator
        kinds = {each.name: each.kind for each in operator.parameters}
        checks = [
            partial(
                demands.checked_number,
                kind=kinds[name],
                role=f"`{name}` of `{operator.name}`",
                span=item.span,
            )
            for name, item in zip(expression.parameters, expression.items, strict=True)
        ]

        def shape(values: tuple[Any, ...]) -> Shape | None:
            given = dict(zip(expression.parameters, values, strict=True))
            arguments = [given.get(each.name, each.default) for each in operator.parameters]
            incoming = self._shape(place.incoming)
            if incoming is None or None in values:
                return None
            return _shaped(operator, expression.span, incoming, *arguments)

        return self._forgetting(self._jointly(expression.items, place, checks), shape, place)

    def _pick(self, pick: ex.Pick, incoming: Any, values: tuple[Any, ...]) -> Shape | None:
        position, lag = (*values, None)[:2]
        if isinstance(position, str):
            if incoming not in (_INPUT, None):
                raise demands.nameless(pick)
            if not self.known.column or (pick.lag and not isinstance(lag, int | Fraction)):
                return None
            position = self.known.column(position, lag, pick.span)
        elif isinstance(position, int | Fraction):
            position = demands.checked_position(pick, position)
        shape = self._shape(incoming)
        return None if None in (shape, position) else _shaped(INDEX, pick.span, shape, position)

    def _fold(
        self, parent: ex.Compound, place: Place, first: Any, step: Callable[..., Outcomes]
    ) -> Outcomes:
        """Takes `step(position, item, place, so_far, world)` for each item, and for each copy."""
        found: Outcomes = {(first, place.world): 0}
        for position, item in enumerate(parent.items):
            if isinstance(item, ex.Repeat):
                found = self._repeated(item, place, found, partial(step, position, item.item))
            else:
                found = self._then(found, partial(step, position, item, place))
        return found

    def _repeated(
        self, repeat: ex.Repeat, place: Place, before: Outcomes, step: Callable[..., Outcomes]
    ) -> Outcomes:
        def copies(count: int | None, world: World) -> Outcomes:
            found = {(result, world): used for (result, _), used in before.items()}
            indices: Sequence[Any] = [None] if count is None else range(1, count + 1)
            if repeat.index and not self.known.shape:
                indices = self._ends(indices)
            for index in indices:
                env = (*place.env, index) if repeat.index else place.env
                inner = place._replace(env=env, world=world)
                last, found = found, self._then(found, partial(step, inner))
                if found == last and not repeat.index:
                    break
                if count is None or (index < count and self._is_late()):
                    return self._mapped(found, lambda _: None, object)
            return found

        return self._forgetting(self._then(self._counts(repeat, place), copies), None, place)

    def _counts(self, repeat: ex.Repeat, place: Place) -> Outcomes:
        if may_be_zero(repeat.count) and not self.nestings.allows(repeat.item, place.nesting):
            return {(0, place.world): 0}
        counts = self.outcomes(repeat.count, place)
        return self._mapped(counts, partial(demands.checked_count, repeat))

    def _check_branches(self, merge: ex.Merge | ex.Arithmetic, place: Place) -> None:
        repeats = [item for item in merge.items if isinstance(item, ex.Repeat)]
        if self.known.shape or not isinstance(merge, ex.Merge) or len(repeats) < len(merge.items):
            return
        worlds = [place.world]
        for repeat in repeats:
            counts = [self._counts(repeat, place._replace(world=each)) for each in worlds]
            worlds = [world for each in counts for count, world in each if count == 0][: self.width]
        for world in worlds:
            self._failure(demands.no_branches(merge), world)

    def _stage(
        self, _: int, item: ex.Expression, place: Place, shape: Any, world: World
    ) -> Outcomes:
        return self._block(item, place._replace(incoming=shape))

    def _join(
        self,
        parent: ex.Merge | ex.Arithmetic,
        position: int,
        item: ex.Expression,
        place: Place,
        so_far: Any,
        world: World,
    ) -> Outcomes:
        if isinstance(parent, ex.Merge):
            operator = parent.operator
        else:
            operator = ex.BLOCK_ARITHMETIC[parent.symbols[position - 1]]

        def join(branch: Any) -> Any:
            if so_far is _NO_BRANCH and operator is not CONCAT:
                return branch
            shapes = tuple(self._shape(each) for each in (so_far, branch) if each is not _NO_BRANCH)
            # Only the built-in merges are known to give the same shape two branches at a time.
            is_built_in = operator in (SUM, PRODUCT, CONCAT) or isinstance(parent, ex.Arithmetic)
            if None in shapes or not is_built_in:
                return None
            name = None if isinstance(parent, ex.Merge) else parent.symbols[position - 1]
            return _shaped(operator, parent.span, shapes, name=name)

        return self._mapped(self._block(item, place), join, object)

    def _output(self, result: Any) -> Any:
        if isinstance(shape := self._shape(result), tuple) and shape:
            demands.check_output(shape, self.known.sizes["outputs"], self.grammar.rules[START].span)
        return result

    def _jointly(
        self, items: Iterable[ex.Expression], place: Place, checks: Sequence[Any] = ()
    ) -> Outcomes:
        def extend(position: int, item: ex.Expression, values: Any, world: World) -> Outcomes:
            found = self.outcomes(item, place._replace(world=world))
            found = self._mapped(found, checks[position]) if checks else found
            return self._mapped(found, lambda value: (*values, value), object)

        found: Outcomes = {((), place.world): 0}
        for position, item in enumerate(items):
            found = self._then(found, partial(extend, position, item))
        return found

    def _then(self, before: Outcomes, step: Callable[[Any, World], Outcomes]) -> Outcomes:
        found: Outcomes = defaultdict(int)
        widest = len(before)
        for position, ((result, world), used) in enumerate(before.items()):
            if isinstance(result, Diagnostic):
                found[result, world] |= used
            elif not (position and self._is_late()):
                after = step(result, world)
                widest = max(widest, len(after))
                self.steps_left -= len(after)
                for key, more in after.items():
                    found[key] |= used | more
        return self._narrowed(found, widest)

    def _mapped(self, before: Outcomes, change: Any, wanted: type | None = None) -> Outcomes:
        """Changes each result of the `wanted` type: by default a number, or as a `list` several."""
        found: Outcomes = defaultdict(int)
        for (result, world), used in before.items():
            if not isinstance(result, Diagnostic):
                try:
                    result = change(result) if _is(result, wanted) else None
                except RejectionError as rejection:
                    result = self._failure(rejection, world)
            found[result, world] |= used
        return found

    def _forgetting(self, before: Outcomes, change: Any, place: Place) -> Outcomes:
        """A block's outcomes do not tell apart the `let`s that only it has read."""
        found: Outcomes = defaultdict(int)
        for (result, _), used in (
            self._mapped(before, change, object) if change else before
        ).items():
            found[result, place.world] |= used
        return found

    def _failure(self, rejection: RejectionError, world: World) -> Diagnostic | None:
        if self.known.shape:
            return rejection.diagnostic
        self.mistakes.setdefault(rejection.diagnostic.span, (rejection.diagnostic, world))
        return None

    def _narrowed(self, found: Outcomes, at_least: int) -> Outcomes:
        """Prefers the results that show alternatives which the others do not."""
        width = max(self.width, at_least)
        if len(found) <= width:
            return found
        self.is_complete = False
        shown = 0

        def rank(key: tuple[Any, World]) -> int:
            nonlocal shown
            if isinstance(key[0], Diagnostic):
                return 2
            before, shown = shown, shown | found[key]
            return before == shown

        return {key: found[key] for key in sorted(found, key=rank)[:width]}

    def _ends(self, values: Sequence[Any]) -> list[Any]:
        half = self.width // 2 if self.steps_left >= 0 else 1
        if len(values) <= 2 * half:
            return list(values)
        self.is_complete = False
        return [values[place] for place in (*range(half), *range(-half, 0))]

    def _is_late(self) -> bool:
        self.is_complete &= self.steps_left >= 0
        return self.steps_left < 0

    def _is_block(self, expression: ex.Expression) -> bool:
        return self.grammar.kinds.get(expression) == "block"

    def _shape(self, result: Any) -> Any:
        return self.known.shape if result is _INPUT else result


def _is(result: Any, wanted: type | None) -> bool:
    if wanted is list:
        return all(isinstance(each, int | Fraction) for each in result)
    return isinstance(result, wanted or int | Fraction)


def _shaped(
    operator: Operator, span: Span, incoming: Any, *arguments: Any, name: str | None = None
) -> Shape:
    try:
        return operator.shape(incoming, *arguments)
    except ShapeError as failure:
        raise reject("shape", f"`{name or operator.name}` {failure}", span) from None
