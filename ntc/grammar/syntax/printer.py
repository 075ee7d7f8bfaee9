"""A grammar back to text that parses to the same grammar."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ntc.grammar import expressions as ex
from ntc.grammar.definitions import Bound, Condition, Definition, Grammar, Line, Site
from ntc.grammar.numbers import format_number
from ntc.grammar.syntax.parse_errors import KEYWORDS

WIDTH = 100

_CHOICE, _RANGE, _SERIES, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(8)


def format_grammar(grammar: Grammar) -> str:
    paragraphs = [
        [_definition("let ", each) for each in grammar.lets.values()],
        [_definition("", each) for each in grammar.rules.values()],
        [f"require {format_bound(bound)}" for bound in grammar.bounds],
        [_definition("train ", each) for each in grammar.settings.values()],
        *_TablePrinter(grammar).tables(),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def format_bound(bound: Bound) -> str:
    measure = f"depth({bound.rule})" if bound.rule else bound.measure
    return f"{measure} {bound.comparison} {format_expression(bound.limit, _SUM)}"


def format_expression(expression: ex.Expression, at_least: int = _CHOICE) -> str:
    """In parentheses, if it binds more loosely than its place needs."""
    text, level = _spell(expression)
    return text if level >= at_least else f"({text})"


def format_option(value: ex.Value) -> str:
    if not isinstance(value, str):
        return format_number(value)
    is_path = all(part.isidentifier() and part not in KEYWORDS for part in value.split("."))
    return value if is_path else _quote(value)


def abridged(texts: Sequence[str], most: int) -> str:
    return ", ".join(texts[:most]) + ", ..." * (len(texts) > most)


def _definition(keyword: str, definition: Definition) -> str:
    parameters = f"({', '.join(definition.parameters)})" if definition.parameters else ""
    head = f"{keyword}{definition.name}{parameters} = "
    body = definition.body
    text = format_expression(body)
    if definition.is_shared and not isinstance(body, ex.Constant):
        return f"{head}shared({text})"
    if keyword == "train " and isinstance(body, ex.Literal):
        text = format_option(body.value)
    if len(head + text) > WIDTH and isinstance(body, ex.Choice):
        text = f"\n{' ' * (len(head) - 2)}| ".join(_options(body))
    elif len(head + text) > WIDTH and isinstance(body, ex.Series) and _has_arrows(body):
        text = "\n    -> ".join(_each(body.items, _SUM))
    elif len(head + text) > WIDTH and isinstance(body, ex.Braces):
        text = "{\n    " + ",\n    ".join(_named(body)) + "\n}"
    return head + text


def _each(expressions: Iterable[ex.Expression], at_least: int = _CHOICE) -> list[str]:
    return [format_expression(each, at_least) for each in expressions]


def _named(braces: ex.Braces) -> list[str]:
    *values, result = _each(braces.items)
    return [*map("{} = {}".format, braces.names, values), result]


def _has_arrows(series: ex.Series) -> bool:
    return len(series.items) > 1 and not any(isinstance(each, ex.Repeat) for each in series.items)


def _options(choice: ex.Choice) -> list[str]:
    needs_mark = len(choice.items) == 1 and not choice.labels[0]
    return [
        (f"{label}: " if label else "")
        + format_expression(item, _RANGE)
        + (f" @{format_number(prior)}" if prior != 1 or needs_mark else "")
        for label, item, prior in zip(choice.labels, choice.items, choice.priors, strict=True)
    ]


def _spell(expression: ex.Expression) -> tuple[str, int]:
    match expression:
        case ex.Literal(value=str() as text):
            return _quote(text), _ATOM
        case ex.Literal(value=value) if not isinstance(value, str):
            text = format_number(value)
            return text, _PRODUCT if "/" in text else _UNARY if value < 0 else _ATOM
        case ex.Size() | ex.Local() | ex.LetUse():
            return expression.name, _ATOM
        case ex.Incoming():
            return "x", _ATOM
        case ex.Weight():
            return "w", _ATOM
        case ex.Pick():
            return f"x[{', lag='.join(_each(expression.parts))}]", _ATOM
        case ex.Slice():
            return f"x[{':'.join(_each(expression.items, _RANGE))}]", _ATOM
        case ex.Choice():
            return " | ".join(_options(expression)), _CHOICE
        case ex.Range():
            low, high, *step = _each(expression.items, _SERIES)
            return " by ".join([f"{low}..{high}", *step]), _RANGE
        case ex.Series() if _has_arrows(expression):
            return " -> ".join(_each(expression.items, _SUM)), _SERIES
        case ex.Series():
            return f"seq({', '.join(_each(expression.items))})", _ATOM
        case ex.Merge():
            return f"{expression.operator.name}({', '.join(_each(expression.items))})", _ATOM
        case ex.Arithmetic(symbols=["^"], items=[base, exponent]):
            return f"{format_expression(base, _ATOM)}^{format_expression(exponent, _ATOM)}", _POWER
        case ex.Arithmetic():
            level = _SUM if expression.symbols[0] in "+-" else _PRODUCT
            first, *rest = _each(expression.items, level + 1)
            joined = (f" {s} {item}" for s, item in zip(expression.symbols, rest, strict=True))
            return first + "".join(joined), level
        case ex.Braces():
            return f"{{ {', '.join(_named(expression))} }}", _ATOM
        case ex.Negate():
            return f"-{format_expression(expression.items[0], _POWER)}", _UNARY
        case ex.Application():
            return expression.name + _arguments(expression), _ATOM
        case ex.Repeat():
            index = f"{expression.index}: " if expression.index else ""
            labelled = isinstance(expression.count, ex.Choice) and any(expression.count.labels)
            count = format_expression(expression.count, _RANGE if labelled else _CHOICE)
            return f"{format_expression(expression.item, _RANGE)}{{{index}{count}}}", _CHOICE
    return expression.span.text, _ATOM


def _arguments(application: ex.Application) -> str:
    declared = application.operator.parameters if isinstance(application, ex.Apply) else ()
    optional = {each.name for each in declared[1:] if each.default is not None}
    optional.update(application.parameters if isinstance(application, ex.Constant) else ())
    arguments = [
        f"{name}={text}" if name in optional else text
        for name, text in zip(application.parameters, _each(application.items), strict=True)
    ]
    return f"({', '.join(arguments)})" if arguments else ""


class _TablePrinter:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.defined = {*grammar.lets, *grammar.rules, *grammar.settings}
        self.sites = {site.path: site for site in grammar.sites.values()}
        self.names = {site: _names(site, choice) for choice, site in grammar.sites.items()}
        every = [(site, *pair) for site, own in self.names.items() for pair in own.items()]
        uses = Counter(text for *_, text in every)
        self.callers = {site.alternative(o): text for site, o, text in every if uses[text] == 1}

    def tables(self) -> Iterator[list[str]]:
        for path, lines in self.grammar.tables.items():
            yield [f"weights {path} {{", *(self._line(self.sites[path], e) for e in lines), "}"]

    def _line(self, site: Site, line: Line) -> str:
        conditions = ", ".join(self._condition(site, each) for each in line.conditions) or "else"
        priors = " | ".join(
            f"{self._option(site, option)} @{format_number(prior)}"
            for option, prior in line.priors.items()
        )
        return f"  {conditions} : {priors}" + (f"  # {line.remark}" if line.remark else "")

    def _condition(self, own: Site, condition: Condition) -> str:
        (name, is_context, nth), comparison, value = condition
        prefix = "context." if is_context and name in self.defined else ""
        suffix = f"[{nth}]" if nth else ""
        if is_context and name != "previous":
            text = self.callers.get(str(value)) or format_option(value)
        else:
            text = self._option(own if is_context else self.sites.get(name), value)
        return f"{prefix}{name}{suffix} {comparison} {text}"

    def _option(self, site: Site | None, option: ex.Value) -> str:
        return (site and self.names[site].get(option)) or format_option(option)


def _names(site: Site, choice: ex.Expression) -> dict[ex.Value, str]:
    """The options that go by their text. It is quoted unless it is a call or a pick."""
    return {
        option: text
        if isinstance(item, ex.Application | ex.Pick) and text[-1] in ")]"
        else _quote(text)
        for option, text, item in zip(site.options, site.texts, choice.parts, strict=False)
        if text
    }


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
