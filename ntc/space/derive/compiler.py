"""Compiles a grammar, once, to closures that replay, draw and lower in a single pass."""

from collections.abc import Callable
from functools import cache, partial
from random import Random
from typing import Any

from ntc.diagnostics import GrammarError, error
from ntc.grammar import Grammar, constraints
from ntc.grammar import expressions as ex
from ntc.grammar.analysis.recursion import Nestings, Uses
from ntc.grammar.constraints import RejectionError
from ntc.grammar.definitions import START, Bound, Definition, Variable
from ntc.grammar.numbers import Number
from ntc.grammar.resolve.sites import option_name
from ntc.ir import Signature
from ntc.ops import CONCAT, NEGATE
from ntc.ops.settings import Settings
from ntc.space.derive import control, lowering, sharing
from ntc.space.derive.data_blocks import data_block
from ntc.space.derive.data_sizes import data_sizes
from ntc.space.derive.distributions import Depths
from ntc.space.derive.walk import Argument, Block, Genes, Run, Walk
from ntc.space.genes import Gene, Kinds, Role

_NO_DRAWS = Random(0)
"""For what is fixed. Seeding a generator would cost more than working that out."""


class Program:
    def __init__(self, grammar: Grammar, signature: Signature) -> None:
        self.grammar = grammar
        self.signature = signature
        self.sizes = data_sizes(grammar, signature)
        self._open_budgets: set[str] = set()
        self._is_block = grammar.is_block
        self.start_call = ex.Start(grammar.start.span, (), START, ())
        self.kinds = Kinds()
        self.uses = Uses(grammar)
        self._shared = {let.body: let for let in grammar.lets.values() if let.is_shared}
        # A copy of a rule's nodes would have weights of its own, and no names.
        self._may_copy = not self._shared and ex.Braces not in map(type, grammar.kinds)
        self.is_fixed = cache(self._is_fixed)
        self._terms = cache(self._count_terms)
        self._fixed_let = cache(lambda name: self._compile(grammar.lets[name].body, 0))
        self._bodies: dict[str, tuple[Run, int]] = {}
        self.depths = Depths(Nestings(self.uses, {}))  # working out the limits takes a walk
        for name, size in grammar.sizes_used().items():
            if name in ex.BUDGETS:
                self._size(size)
        self.nestings = Nestings(self.uses, grammar.depth_limits(self.limit))
        self.depths = Depths(self.nestings)
        if problem := self.nestings.problem():
            raise GrammarError(problem)

        reachable = self.uses.reachable()
        self._lets = {
            name: self._argument(let.body, 0)
            for name, let in grammar.lets.items()
            if name in reachable
        }
        self._settings = {name: self._setting(each) for name, each in grammar.settings.items()}
        self._start = self._compile(self.start_call, 0)
        for name, rule in grammar.rules.items():
            if name in reachable:
                body = self._compile(rule.body, len(rule.parameters))
                self._bodies[name] = body, self._terms(rule.body)

    def start_walk(self, rng: Random) -> Walk:
        return Walk(self.signature.input, self.depths.root, rng, self.grammar.lets)

    def lower(self, walk: Walk, root: Gene) -> tuple[Gene, int, Settings]:
        """Replays `root`, and gives the genes that result, the output node and the settings."""
        old: Genes = [*root[2][::-1]]
        new: Genes = []
        walk.next_tag = root[1] or 0
        self.bind_lets(walk, old, new)
        settings = {name: run(walk, 0, (), old, new) for name, run in self._settings.items()}
        output = self._outputs(walk, old, new)
        if self._lets:
            new += [value.gene() for value in walk.lets.values() if type(value) is Block]
        return (-1, walk.next_tag, tuple(new)), output, settings

    def bind_lets(self, walk: Walk, old: Genes, new: Genes) -> dict[str, Any]:
        for name, let in self._lets.items():
            value = walk.lets[name] = let.bind(walk, 0, (), old, new)
            if walk.frame is not None and let.expression not in self.grammar.sites:
                seen = value if let.kind is None else option_name(let.expression)
                walk.frame.lets[Variable(name)] = seen
        return walk.lets

    def block(self, expression: ex.Expression) -> Run:
        """For lowering a part of a derivation by itself. It may use no local name."""
        return self._block(expression, 0)

    def limit(self, bound: Bound) -> float:
        """A bound's limit, which must be known before deriving."""
        if not self.is_fixed(bound.limit):
            help = "use numbers, `inputs`, `outputs` and `let`s without choices"
            raise GrammarError(error("bound", "a bound must be fixed", bound.limit.span, help))
        try:
            return float(self.evaluate(self._compile(bound.limit, 0)))
        except RejectionError as rejection:
            raise GrammarError(rejection.diagnostic) from None

    def evaluate(self, run: Run) -> Any:
        return run(self.start_walk(_NO_DRAWS), 0, (), [], [])

    def distribution_of(self, expression: ex.Range, slots: int = 0) -> Run:
        ends = [self._compile(item, slots) for item in expression.items]
        run = lowering.range_distribution(expression, ends)
        return self._folded(run) if all(map(self.is_fixed, expression.items)) else run

    def _size(self, size: ex.Size) -> Number:
        """A budget is worked out at its first use, which may be in another measure's bound."""
        if size.name not in self.sizes:
            bounds = self.grammar.upper_bounds(ex.BUDGETS[size.name])
            if size.name in self._open_budgets:
                message = (
                    f"this bound is defined by way of `{size.name}`, which is the bound itself"
                )
                raise GrammarError(error("bound", message, bounds[0].limit.span))
            self._open_budgets.add(size.name)
            self.sizes[size.name] = min(bound.greatest(self.limit(bound)) for bound in bounds)
        return self.sizes[size.name]

    def _outputs(self, walk: Walk, old: Genes, new: Genes) -> int:
        wanted = self.signature.outputs
        results = [self._start(walk, 0, (), old, new)]
        shape = walk.rows[results[0]][3]
        if shape == (wanted,):
            return results[0]
        while not shape and len(results) < wanted:
            results.append(self._start(walk, 0, (), old, new))
            shape = walk.rows[results[-1]][3]
        if shape:
            constraints.check_output(shape, wanted, self.start_call.span)
        return walk.merge(CONCAT, tuple(results))

    def _is_fixed(self, expression: ex.Expression) -> bool:
        """Whether it has one value in all derivations, at all places."""
        match expression:
            case ex.Size():
                return expression.name not in ex.INCOMING_SIZES
            case ex.LetUse():
                return self.is_fixed(self.grammar.lets[expression.name].body)
            case ex.Literal() | ex.Arithmetic() | ex.Negate() | ex.Function():
                return all([self.is_fixed(part) for part in expression.parts])  # noqa: C419
        return False

    def _count_terms(self, expression: ex.Expression) -> int:
        """What one use adds to a derivation at most, besides the rules and copies inside."""
        if isinstance(expression, ex.Repeat):
            return self._terms(expression.count)
        parts = [self._terms(part) for part in expression.parts]
        return 1 + (max(parts) if isinstance(expression, ex.Choice) else sum(parts))

    def _folded(self, run: Run) -> Run:
        try:
            return lowering.fixed(self.evaluate(run))
        except RejectionError:
            return run  # only the derivations that reach it are wrong

    def _block(self, expression: ex.Expression, slots: int) -> Run:
        run = self._compile(expression, slots)
        return run if self._is_block(expression) else lowering.constant(run)

    def _argument(self, expression: ex.Expression, slots: int) -> Argument:
        run = self._compile(expression, slots)
        if not self._is_block(expression):
            return Argument(run, expression)
        kind = self.kinds.of(Role.GROUP, expression)
        return Argument(run, expression, kind, self._terms(expression))

    def _setting(self, setting: Definition) -> Run:
        check = partial(constraints.checked_setting, setting.name, setting.body.span)
        return self._checked(setting.body, 0, check)

    def _checked(self, number: ex.Expression, slots: int, check: Callable[[Any], Any]) -> Run:
        run = lowering.checked(self._compile(number, slots), check)
        return self._folded(run) if self.is_fixed(number) else run

    def _compile(self, expression: ex.Expression, slots: int) -> Run:
        """`slots` counts the locals that are in scope."""
        match expression:
            case ex.Choice():
                each = self._block if self._is_block(expression) else self._compile
                alternatives = [each(item, slots) for item in expression.items]
                kind = self.kinds.of(Role.DECISION, expression)
                site = self.grammar.sites[expression]
                return control.choice(expression, site, kind, alternatives)
            case ex.Call():
                use = control.call(
                    expression,
                    self.kinds.of(Role.CALL, expression),
                    [self._argument(item, slots) for item in expression.items],
                    self._bodies,
                    is_bounded=expression.name in self.nestings.limits,
                    is_block=self._is_block(expression),
                    may_copy=self._may_copy,
                )
                rule = self.grammar.rules[expression.name]
                return control.across_files(use, expression.span, rule.span)
            case ex.Braces():
                return self._braces(expression, slots)
        if self._is_block(expression):
            return self._compile_block(expression, slots)
        run = self._compile_value(expression, slots)
        return self._folded(run) if expression.parts and self.is_fixed(expression) else run

    def _compile_value(self, expression: ex.Expression, slots: int) -> Run:
        match expression:
            case ex.Literal():
                return lowering.fixed(expression.value)
            case ex.Size() if self.is_fixed(expression):
                return lowering.fixed(self._size(expression))
            case ex.Size():
                return lowering.incoming_size(expression)
            case ex.Local():
                return lowering.local(expression.slot)
            case ex.LetUse() if self.is_fixed(expression):
                return self._fixed_let(expression.name)
            case ex.LetUse():
                return lowering.let(expression.name)
            case ex.Range():
                kind = self.kinds.of(Role.DECISION, expression)
                site = self.grammar.sites[expression]
                return control.from_range(site, kind, self.distribution_of(expression, slots))
        return lowering.computed(expression, [self._compile(p, slots) for p in expression.parts])

    def _compile_block(self, expression: ex.Expression, slots: int) -> Run:
        match expression:
            case ex.Weight():
                return lowering.weight(self.kinds.of(Role.WEIGHT, expression))
            case ex.Constant():
                arguments = [self._compile(item, slots) for item in expression.items]
                weight = lowering.weight(self.kinds.of(Role.WEIGHT, expression))
                return sharing.constant(
                    expression, self._shared[expression].name, arguments, weight
                )
            case ex.NamedValue():
                return lowering.local(expression.slot)
            case ex.LetUse() if (let := self.grammar.lets[expression.name]).is_shared:
                return sharing.shared_use(let, expression)
            case ex.Local() | ex.LetUse():
                kind = self.kinds.of(Role.REUSE, expression)
                return lowering.use(self._compile_value(expression, slots), kind)
            case ex.Pick():
                lag = self._compile(expression.lag, slots) if expression.lag else None
                position = self._compile(expression.position, slots)
                return lowering.pick(expression, position, lag, self.signature)
            case ex.DataBlock():
                arguments = [self._compile(item, slots) for item in expression.items]
                return data_block(expression, arguments, self.signature)
            case ex.Series():
                return lowering.series(self._items(expression, slots))
            case ex.Merge():
                return lowering.merge(expression, self._items(expression, slots))
            case ex.Arithmetic(symbols=["^"]):
                base, exponent = (self._block(item, slots) for item in expression.items)
                return lowering.power(expression, base, exponent)
            case ex.Arithmetic():
                return self._arithmetic(expression, slots)
            case ex.Negate():
                negate = lowering.apply(NEGATE, (), -1, expression)
                return lowering.series([self._block(expression.items[0], slots), negate])
            case ex.Apply():
                return self._apply(expression, slots)
        return lowering.incoming

    def _braces(self, braces: ex.Braces, slots: int) -> Run:
        *values, result = braces.items
        items = [self._compile(item, slots + place) for place, item in enumerate(values)]
        compile_result = self._block if self._is_block(braces) else self._compile
        items.append(compile_result(result, slots + len(values)))
        named = zip(braces.names, values, strict=True)
        return sharing.braces(
            items, [name if self._is_block(e) else None for name, e in named], slots
        )

    def _items(self, parent: ex.Series | ex.Merge, slots: int) -> list[Run]:
        return [
            self._repeat(item, slots, isinstance(parent, ex.Series))
            if isinstance(item, ex.Repeat)
            else self._block(item, slots)
            for item in parent.items
        ]

    def _repeat(self, repeat: ex.Repeat, slots: int, in_series: bool) -> Run:
        count = repeat.count
        is_range = isinstance(count, ex.Range)
        compile_count: Any = self.distribution_of if is_range else self._compile
        return control.repeat(
            repeat,
            (self.kinds.of(Role.REPEAT, repeat), self.kinds.of_copy(repeat)),
            compile_count(count, slots),
            self.grammar.sites[count] if is_range else None,
            self._block(repeat.item, slots + (repeat.index is not None)),
            self._terms(repeat.item),
            slots,
            in_series,
        )

    def _arithmetic(self, expression: ex.Arithmetic, slots: int) -> Run:
        chain = self.grammar.with_numbers_grouped(expression)
        operands = []
        for symbol, item in zip(("", *chain.symbols), chain.items, strict=True):
            run = self._compile(item, slots)
            if symbol == "/" and not self._is_block(item):
                run = lowering.checked(run, partial(constraints.checked_divisor, item))
            operands.append(run if self._is_block(item) else lowering.constant(run))
        return lowering.arithmetic(chain, operands)

    def _apply(self, expression: ex.Apply, slots: int) -> Run:
        given, checks = expression.given, constraints.argument_checks(expression)
        arguments = [
            self._checked(item, slots, checks[item])
            if (item := given.get(parameter.name))
            else lowering.fixed(parameter.default)
            for parameter in expression.operator.parameters
        ]
        kind = self.kinds.of(Role.WEIGHT, expression)
        return lowering.apply(expression.operator, arguments, kind, expression)
