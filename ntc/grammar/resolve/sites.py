"""Decision sites: their names, from what is written there and not a counter, and their callers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import cache

from ntc.grammar import expressions as ex
from ntc.grammar.definitions import ROOT, START, Grammar, Site
from ntc.grammar.digraph import reached
from ntc.grammar.syntax.printer import format_expression

LONGEST_TEXT = 40
_ARITHMETIC_NAMES = {"+": "sum", "-": "difference", "*": "prod", "/": "quotient", "^": "power"}


def _claim(claims: Counter[ex.Value], name: ex.Value) -> ex.Value:
    """Hands out each name once, numbering later claims."""
    claims[name] += 1
    if claims[name] == 1:
        return name
    stem = ".".join(map(_word, name.split("."))) if isinstance(name, str) else _word(name)
    return _claim(claims, f"{stem}_{claims[name]}")


def name_sites(grammar: Grammar) -> dict[ex.Expression, Site]:
    sites: dict[ex.Expression, Site] = {}
    paths: Counter[ex.Value] = Counter()

    def visit(expression: ex.Expression, prefix: str, role: str | None, is_body: bool) -> None:
        options: tuple[ex.Value, ...] = ()
        if isinstance(expression, ex.Choice | ex.Range):
            options = _options(expression) if isinstance(expression, ex.Choice) else ()
            own = role or "_or_".join(map(_word, options[:2])) or "range"
            path = _claim(paths, prefix if is_body else f"{prefix}.{own}")
            texts = _texts(expression, options) if isinstance(expression, ex.Choice) else ()
            sites[expression] = Site(str(path), options, texts)
        for position, part in enumerate(expression.parts):
            inner = f"{prefix}.{_word(options[position])}" if is_body and options else prefix
            visit(part, inner, _role(expression, position, role), False)

    for definition in grammar.definitions():
        visit(definition.body, definition.name, None, True)
    return sites


def option_name(expression: ex.Expression) -> ex.Value:
    """What an alternative without a label is called: its value, or the name at its head."""
    match expression:
        case ex.Literal():
            return expression.value
        case ex.Application() | ex.Local() | ex.LetUse() | ex.Size():
            return expression.name
        case ex.Merge():
            return expression.operator.name
        case ex.Arithmetic():
            return _ARITHMETIC_NAMES[expression.symbols[-1]]
        case ex.Weight():
            return "w"
        case ex.Range():
            return "range"
        case ex.Repeat():
            return option_name(expression.item)
        case ex.Compound() if expression.items:
            return _word(option_name(expression.items[0]))
    return "x"


def _options(choice: ex.Choice) -> tuple[ex.Value, ...]:
    heads = [
        label or option_name(item) for label, item in zip(choice.labels, choice.items, strict=True)
    ]
    uses = Counter(heads)
    names: Counter[ex.Value] = Counter(filter(None, choice.labels))
    return tuple(
        label or _claim(names, head if uses[head] == 1 else f"{_word(head)}_{position}")
        for position, (label, head) in enumerate(zip(choice.labels, heads, strict=True), 1)
    )


def _texts(choice: ex.Choice, options: tuple[ex.Value, ...]) -> tuple[str, ...]:
    texts = [
        "" if label or name == option_name(item) else format_expression(item)
        for label, name, item in zip(choice.labels, options, choice.items, strict=True)
    ]
    uses = Counter([*texts, *options])
    return tuple(each if uses[each] == 1 and len(each) <= LONGEST_TEXT else "" for each in texts)


def _role(parent: ex.Expression, position: int, role: str | None) -> str | None:
    """What a site that stands directly at this position of `parent` decides."""
    match parent:
        case ex.Application():
            return f"{parent.name}.{parent.parameters[position]}"
        case ex.Braces() if position < len(parent.names):
            return parent.names[position]
        case ex.Pick():
            return "lag" if position else "x"
        case ex.Merge() | ex.Series() if isinstance(parent.items[position], ex.Repeat):
            return parent.operator.name if isinstance(parent, ex.Merge) else "seq"
        case ex.Repeat() if position == 0:
            return f"{role}.count"
    return None


def _word(name: ex.Value) -> str:
    return name if isinstance(name, str) and name.isidentifier() else "value"


def caller_finder(grammar: Grammar) -> Callable[[str], set[str]]:
    """From a site's path to its callers' full names. It sees only sites with the same caller."""
    outward: dict[Hashable, list[Hashable]] = defaultdict(list)
    for name, rule in grammar.rules.items():
        outward[rule.body].append(("rule", name))
    outward["rule", START].append(ROOT)
    for definition in (*grammar.lets.values(), *grammar.settings.values()):
        outward[definition.body].append(ROOT)
    for each in grammar.expressions():
        if isinstance(each, ex.Call):
            outward["rule", each.name].append(each)
        site = grammar.sites[each] if isinstance(each, ex.Choice) else None
        for place, part in enumerate(each.parts):
            outward[part].append(site.alternative(site.options[place]) if site else each)
    by_path = {site.path: expression for expression, site in grammar.sites.items()}

    @cache
    def callers(path: str) -> set[str]:
        return {each for each in reached(outward, [by_path[path]]) if isinstance(each, str)}

    return callers
