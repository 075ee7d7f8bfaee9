"""Names every decision site and its options by what is written there, not by a counter."""

from collections import Counter

from ntc.grammar import expressions as ex
from ntc.grammar.definitions import Grammar, Site

_ARITHMETIC_NAMES = {"+": "sum", "-": "difference", "*": "prod", "/": "quotient"}


class _Names:
    """Hands out each name once, numbering later claims."""

    def __init__(self) -> None:
        self.claims: Counter[ex.Value] = Counter()

    def claim(self, name: ex.Value) -> ex.Value:
        self.claims[name] += 1
        if self.claims[name] == 1:
            return name
        stem = ".".join(map(_word, name.split("."))) if isinstance(name, str) else _word(name)
        return self.claim(f"{stem}_{self.claims[name]}")


def name_sites(grammar: Grammar) -> dict[ex.Expression, Site]:
    sites: dict[ex.Expression, Site] = {}
    paths = _Names()

    def visit(expression: ex.Expression, prefix: str, role: str | None, is_body: bool) -> None:
        options: tuple[ex.Value, ...] = ()
        if isinstance(expression, ex.Choice | ex.Range):
            options = _options(expression) if isinstance(expression, ex.Choice) else ()
            own = role or "_or_".join(map(_word, options[:2])) or "range"
            path = paths.claim(prefix if is_body else f"{prefix}.{own}")
            sites[expression] = Site(str(path), options)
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
    names = _Names()
    for label in filter(None, choice.labels):
        names.claim(label)
    return tuple(
        label or names.claim(head if uses[head] == 1 else f"{_word(head)}_{position}")
        for position, (label, head) in enumerate(zip(choice.labels, heads, strict=True), 1)
    )


def _role(parent: ex.Expression, position: int, role: str | None) -> str | None:
    """What a site that stands directly at this position of `parent` decides."""
    match parent:
        case ex.Application():
            return f"{parent.name}.{parent.parameters[position]}"
        case ex.Pick():
            return "lag" if position else "x"
        case ex.Merge() | ex.Series() if isinstance(parent.items[position], ex.Repeat):
            return parent.operator.name if isinstance(parent, ex.Merge) else "seq"
        case ex.Repeat() if position == 0:
            return f"{role}.count"
    return None


def _word(name: ex.Value) -> str:
    return name if isinstance(name, str) and name.isidentifier() else "value"
