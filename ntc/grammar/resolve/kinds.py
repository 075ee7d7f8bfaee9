"""Infers whether each expression is a number, text or a block, and checks each is in its place."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator

from ntc.diagnostics import Diagnostic, Label, error
from ntc.grammar import expressions as ex
from ntc.grammar.definitions import START, Grammar, Kind
from ntc.grammar.digraph import reached
from ntc.ops.settings import SETTINGS

Origins = dict[Hashable, dict[Kind, ex.Expression]]
"""For an expression, definition or parameter: each kind it can be, and one place that makes it."""


def infer_kinds(grammar: Grammar, errors: list[Diagnostic]) -> dict[ex.Expression, Kind]:
    """A mix of numbers and blocks is a block. Parameters of unused rules stay unknown."""
    expressions = list(grammar.expressions())
    origins = _propagate(grammar, expressions)
    errors += _mistaken_arguments(expressions, origins)
    reported = set()
    for expression, allowed, role in _expected_kinds(grammar, expressions, origins):
        for kind, origin in origins[expression].items():
            if kind not in allowed and origin not in reported:
                reported.add(origin)
                errors.append(_misplaced(origin, kind, expression, allowed[0], role))
                break
    return {
        each: "block" if "block" in origins[each] else next(iter(origins[each]))
        for each in expressions
        if origins[each]
    }


def _own_kind(expression: ex.Expression) -> Kind | None:
    match expression:
        case ex.Literal(value=str()):
            return "text"
        case ex.Literal() | ex.Size() | ex.Range() | ex.Function() | ex.Local(rule=None):
            return "number"
        case ex.Incoming() | ex.Weight() | ex.Pick() | ex.Series() | ex.Merge() | ex.Apply():
            return "block"
        case ex.Constant() | ex.DataBlock():
            return "block"
    return None


def feeding(grammar: Grammar, sinks: Iterable[ex.Expression]) -> set[Hashable]:
    """The sinks, and every expression, definition and parameter whose value can reach one."""
    expressions = list(grammar.expressions())
    sources: dict[Hashable, list[Hashable]] = defaultdict(list)
    for source, targets in _flows(grammar, expressions).items():
        for target in targets:
            sources[target].append(source)
    for each in expressions:
        sources[each] += each.items if isinstance(each, ex.Function | ex.Range) else ()
    return reached(sources, sinks)


def _flows(grammar: Grammar, expressions: list[ex.Expression]) -> dict[Hashable, list[Hashable]]:
    """For an expression, definition or parameter: those that take their kind from it."""
    flows: dict[Hashable, list[Hashable]] = defaultdict(list)
    for name, definition in (*grammar.rules.items(), *grammar.lets.items()):
        flows[definition.body].append(name)
    for expression in expressions:
        match expression:
            case ex.Choice() | ex.Arithmetic() | ex.Negate() | ex.Braces():
                for item in expression.items:
                    flows[item].append(expression)
            case ex.Call():
                flows[expression.name].append(expression)
                for slot, item in enumerate(expression.items):
                    flows[item].append((expression.name, slot))
            case ex.LetUse():
                flows[expression.name].append(expression)
            case ex.NamedValue():
                flows[expression.value].append(expression)
            case ex.Local():
                flows[expression.rule, expression.slot].append(expression)
    return flows


def _propagate(grammar: Grammar, expressions: list[ex.Expression]) -> Origins:
    flows = _flows(grammar, expressions)
    origins: Origins = defaultdict(dict)
    pending: deque[tuple[Hashable, Kind, ex.Expression]] = deque(
        (each, kind, each) for each in expressions if (kind := _own_kind(each))
    )
    while pending:
        holder, kind, origin = pending.popleft()
        if kind not in origins[holder]:
            origins[holder][kind] = origin
            pending.extend((target, kind, origin) for target in flows[holder])
    return origins


_NUMBER: tuple[Kind, ...] = ("number",)
_BLOCK: tuple[Kind, ...] = ("block", "number")
_NAMING: dict[str, tuple[Kind, ...]] = {"column": ("text", "number"), "cycle": ("text",)}


def _expected_kinds(
    grammar: Grammar, expressions: list[ex.Expression], origins: Origins
) -> Iterator[tuple[ex.Expression, tuple[Kind, ...], str]]:
    def true_block(expression: ex.Expression) -> tuple[Kind, ...]:
        """A constant here would discard all that comes before it."""
        may_be_block = "block" in origins[expression] or any(
            not origins[each] for each in ex.walk(expression)
        )
        return _BLOCK if may_be_block else ("block",)

    for name, setting in grammar.settings.items():
        yield setting.body, ("text",) if SETTINGS[name].words else _NUMBER, f"`{name}`"
    for bound in grammar.bounds:
        yield bound.limit, _NUMBER, "a bound"
    for expression in expressions:
        match expression:
            case ex.Apply() | ex.Function() | ex.Constant():
                for name, item in expression.given.items():
                    yield item, _NUMBER, f"`{name}` of `{expression.name}`"
            case ex.DataBlock():
                for name, item in expression.given.items():
                    yield item, _NAMING.get(name, _NUMBER), f"`{name}` of `{expression.name}`"
            case ex.Range():
                yield from ((item, _NUMBER, "a range's end or step") for item in expression.items)
            case ex.Repeat():
                yield expression.count, _NUMBER, "a count"
                yield expression.item, _BLOCK, "what is repeated"
            case ex.Pick():
                yield expression.position, ("number", "text"), "a position"
                if expression.lag:
                    yield expression.lag, _NUMBER, "a lag"
            case ex.Series():
                for position, item in enumerate(expression.items):
                    yield item, true_block(item) if position else _BLOCK, "a step in a series"
            case ex.Merge() | ex.Arithmetic() | ex.Negate():
                yield from ((item, _BLOCK, "an operand") for item in expression.items)
            case ex.Braces():
                yield from ((item, _BLOCK, "a value in braces") for item in expression.items)
    for let in grammar.lets.values():
        if let.is_shared:
            yield let.body, true_block(let.body), "what is shared"
    if start := grammar.rules.get(START):
        yield start.body, true_block(start.body), "the model"


def _mistaken_arguments(expressions: list[ex.Expression], origins: Origins) -> Iterator[Diagnostic]:
    """`sin(2)` is a constant, but in `batchnorm(8)` the number is meant as an argument."""
    for each in expressions:
        if isinstance(each, ex.Piped) and list(origins[each.items[0]]) == ["number"]:
            number, block = each.items
            if not (isinstance(block, ex.Apply) and block.operator.expression):
                name = block.span.text
                help = f"`{name}(e)` only means `e -> {name}`"
                yield error("argument", f"`{name}` takes no arguments", number.span, help)


def _misplaced(
    origin: ex.Expression, found: Kind, place: ex.Expression, wanted: Kind, role: str
) -> Diagnostic:
    nouns = {"number": "a number", "text": "text", "block": "a block"}
    helps = {
        ("block", "number"): "numbers are known when deriving; `w`, `x` and layers are not",
        ("number", "block"): "a constant ignores what flows in: scale with `* 2`, "
        "or use a layer such as `dense(8)`",
        ("text", "block"): 'pick a column by name with `x["name"]`',
    }
    message = f"{role} must be {nouns[wanted]}, but this is {nouns[found]}"
    help = helps.get((found, wanted), "")
    if role == "what is shared":
        help = "a plain `let` shares a number; `let name = constant` is a trainable one"
    if found == "block" and role.endswith(("`max`", "`min`")):
        help = "`max` and `min` take numbers; the larger of a block and 0 is `relu(e)`"
    if found == "block" and isinstance(origin, ex.Piped) and origin.items[1].span.text == "sqrt":
        help = "`sqrt` works on blocks; the root of a number is `n^0.5`"
    inner, outer = origin.span, place.span
    if inner.source is outer.source and outer.start <= inner.start < outer.stop:
        return error("kind", message, origin.span, help)
    labels = (Label(origin.span), Label(place.span, f"used here as {nouns[wanted]}"))
    return Diagnostic("kind", message, labels, help)
