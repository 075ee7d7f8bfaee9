"""Writes a derivation out: as a grammar without choices, or as its parse tree."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import count

from ntc.grammar import Grammar, format_grammar
from ntc.grammar import expressions as ex
from ntc.grammar.definitions import START, Definition
from ntc.grammar.resolve.scopes import BUILT_INS
from ntc.grammar.syntax.printer import format_expression, format_option
from ntc.ops import CONCAT, OPERATORS
from ntc.space.derive.trace import Step

_NEEDED_BUILT_INS = ("seq", "concat")


def format_architecture(grammar: Grammar, steps: Sequence[Step]) -> str:
    """`steps` are those of the `let`s that are numbers, the settings, and each use of `start`."""
    writer = _Writer(grammar)
    span = grammar.rules[START].span
    starts = [step for step in steps if step.is_block]
    if len(starts) == 1:
        body = writer.block(starts[0].inside[-1])
    else:
        body = ex.Merge(span, tuple(writer.block(step) for step in starts), CONCAT)
    values = {step.expression: step.value for step in steps}
    settings = {
        name: replace(setting, body=ex.Literal(setting.span, values[setting.body]))
        for name, setting in grammar.settings.items()
    }
    return format_grammar(writer.grammar(Definition(START, span, body), settings))


def format_tree(steps: Sequence[Step]) -> str:
    """Each use of a rule and each decision, with the probability that it had."""
    return "\n".join(_tree_lines(_branches(steps), None))


class _Writer:
    """Uses of a rule that come out alike become one rule, under a provisional name."""

    def __init__(self, source: Grammar) -> None:
        self.source = source
        self.lets: dict[str, Definition] = {}
        """Those that are shared, by their names in the source."""
        self.values: list[tuple[ex.Expression, int, str]] = []
        """The named values in scope, each with its node and its name as written."""
        self.outermost_used = 0
        """Of `values`, since the present use of a rule began."""
        self.value_names: set[str] = set()
        self.provisional: dict[tuple[str, str], str] = {}
        self.variants: dict[str, Definition] = {}

    def block(self, step: Step) -> ex.Expression:
        """A lone number would be worked into the numbers beside it, so `seq` keeps it a block."""
        written = self._operand(step)
        return ex.Series(written.span, (written,)) if isinstance(written, ex.Literal) else written

    def grammar(self, start: Definition, settings: dict[str, Definition]) -> Grammar:
        """With the rules in the order of first use, under their final names."""
        found: dict[str, Definition] = {}
        pending = [call for each in (start, *self.lets.values()) for call in _calls(each.body)][
            ::-1
        ]
        while pending:
            name = pending.pop().name
            if name not in found:
                found[name] = self.variants[name]
                pending += list(_calls(found[name].body))[::-1]

        variants = Counter(rule.name for rule in found.values())
        taken = {START, *_NEEDED_BUILT_INS, *self.value_names}
        final = {}
        for name in self.lets:
            final[name] = _unused(name, {*taken, "x"}, self.source.lets)
            taken.add(final[name])
        plain = {name for name, number in variants.items() if number == 1} - taken
        numbers = {name: count(1) for name in variants}
        for provisional, rule in found.items():
            numbered = (f"{rule.name}_{number}" for number in numbers[rule.name])
            unused = (name for name in numbered if name not in plain and name not in taken)
            final[provisional] = rule.name if rule.name in plain else next(unused)
            taken.add(final[provisional])

        def named(definitions: dict[str, Definition]) -> dict[str, Definition]:
            return {
                final[key]: replace(each, name=final[key], body=ex.renamed(each.body, final))
                for key, each in definitions.items()
            }

        final["<start>"] = START
        return Grammar(named({"<start>": start} | found), named(self.lets), settings)

    def _operand(self, step: Step) -> ex.Expression:
        expression, inside = step.expression, step.inside
        span = expression.span
        if not step.is_block:
            return ex.Literal(span, step.value)
        match expression:
            case ex.Call():
                return self._rule(expression, inside[-1])
            case ex.Braces():
                return self._braces(expression, inside)
            case ex.NamedValue():
                return self._named_value(expression, step.value)
            case ex.LetUse() if (let := self.source.lets[expression.name]).is_shared:
                if let.name not in self.lets:
                    self.lets[let.name] = replace(let, body=self.block(inside[-1]))
                return expression
            case ex.Local() if not inside:
                return ex.Series(span, (ex.Literal(span, step.env[expression.slot]),))
            case ex.Choice() | ex.Local() | ex.LetUse():
                return self.block(inside[-1])
            case ex.Pick():
                position, *lag = map(self._operand, inside)
                return ex.Pick(span, position, lag[0] if lag else None)
            case ex.Series():
                return self._series(step)
            case ex.Arithmetic():
                items = self._items(step)
                return ex.Arithmetic(span, items, expression.symbols[1 - len(items) :])
            case ex.Compound():
                return replace(expression, items=self._items(step))
        return expression

    def _rule(self, call: ex.Call, step: Step) -> ex.Expression:
        """A use that was handed a named value is written in place, where the name is known."""
        before, self.outermost_used = self.outermost_used, len(self.values)
        body = self.block(step)
        is_closed = self.outermost_used == len(self.values)
        self.outermost_used = min(before, self.outermost_used)
        if not is_closed:
            return body
        key = call.name, format_expression(body)
        name = self.provisional.setdefault(key, f"<{len(self.provisional)}>")
        self.variants[name] = Definition(call.name, call.span, body)
        return ex.Call(call.span, (), name, ())

    def _braces(self, braces: ex.Braces, steps: Sequence[Step]) -> ex.Expression:
        """Named numbers are written out where they are used. No name hides another."""
        first, items = len(self.values), []
        for name, step in zip(braces.names, steps, strict=False):
            if step.is_block:
                items.append(self.block(step))
                taken = {*BUILT_INS, *OPERATORS, *(written for *_, written in self.values)}
                self.values.append(
                    (step.expression, step.value, _unused(name, taken, braces.names))
                )
        items.append(self.block(steps[-1]))
        names = tuple(written for *_, written in self.values[first:])
        self.value_names.update(names)
        del self.values[first:]
        return ex.Braces(braces.span, tuple(items), names) if names else items[0]

    def _named_value(self, use: ex.NamedValue, node: int) -> ex.Expression:
        place = max(at for at, value in enumerate(self.values) if value[:2] == (use.value, node))
        self.outermost_used = min(self.outermost_used, place)
        return replace(use, name=self.values[place][2])

    def _items(self, step: Step) -> tuple[ex.Expression, ...]:
        items = []
        for each in step.inside:
            if isinstance(each.expression, ex.Repeat):
                copies = [copy for copy in each.inside if copy.expression is each.expression.item]
                items += [self.block(copy) for copy in copies]
            else:
                items.append(self._operand(each))
        return tuple(items)

    def _series(self, step: Step) -> ex.Expression:
        stages: list[ex.Expression] = []
        for item in self._items(step):
            if isinstance(item, ex.Series) and len(item.items) > 1:
                first, *rest = item.items
                is_number = isinstance(first, ex.Literal)
                stages += [ex.Series(first.span, (first,)) if is_number else first, *rest]
            elif not isinstance(item, ex.Incoming):
                stages.append(item)
        span = step.expression.span
        if not stages:
            return ex.Incoming(span)
        if len(stages) == 1 and not isinstance(stages[0], ex.Literal):
            return stages[0]
        return ex.Series(span, tuple(stages))


def _unused(name: str, taken: Container[str], others: Container[str]) -> str:
    """The name itself, or else with a number that sets it apart from `others` too."""
    numbered = (f"{name}_{number}" for number in count(2))
    free = (each for each in numbered if each not in taken and each not in others)
    return next(free) if name in taken else name


def _calls(body: ex.Expression) -> Iterator[ex.Call]:
    return (each for each in ex.walk(body) if isinstance(each, ex.Call))


_Branch = tuple[str, list["_Branch"]]


def _branches(steps: Sequence[Step]) -> list[_Branch]:
    branches: list[_Branch] = []
    for step in steps:
        inside = _branches(step.inside)
        expression, decision = step.expression, step.decision
        is_counted_inside = isinstance(expression, ex.Repeat) and not isinstance(
            expression.count, ex.Range
        )
        if decision and not is_counted_inside:
            option = format_option(decision.distribution.name(decision.option))
            share = decision.distribution.probability(decision.option)
            branches.append((f"{decision.site.path} = {option}  (p = {share:.3g})", inside))
        elif isinstance(expression, ex.Call):
            is_one_choice = len(inside) == 1 and inside[0][0].startswith(f"{expression.name} = ")
            branches += inside if is_one_choice else [(expression.name, inside)]
        else:
            branches += inside
    return branches


def _tree_lines(branches: list[_Branch], indent: str | None) -> list[str]:
    lines = []
    for position, (text, inside) in enumerate(branches, 1):
        joint, rail = ("└─ ", "   ") if position == len(branches) else ("├─ ", "│  ")
        lines.append(text if indent is None else indent + joint + text)
        lines += _tree_lines(inside, "" if indent is None else indent + rail)
    return lines
