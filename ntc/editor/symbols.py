"""What each name means, in the words that completion and hover show."""

from typing import Literal, NamedTuple

from ntc.diagnostics import Span
from ntc.editor.document import Document
from ntc.editor.outline import Statement
from ntc.grammar.expressions import BUDGETS, SIZES
from ntc.grammar.numbers import FUNCTIONS
from ntc.grammar.syntax.tokens import Token
from ntc.ops import OPERATORS, Operator
from ntc.ops.data_blocks import DATA_BLOCKS
from ntc.ops.settings import SETTINGS

MOST_LINES_SHOWN = 12

_FORMS = {
    "x": "Whatever flows in. `x[0]` is one of its features or channels",
    "w": "A fresh trainable scalar",
    "seq(a, b, ...)": "Its arguments in series",
    "shared(block)": "As the whole of a `let`: every use has the same weights",
    "constant([start], [min], [max])": "As the whole of a `let`: one trainable number with a name",
}
_SIZES = {
    "inputs": "The data's number of features or channels",
    "outputs": "The number of targets or classes",
    "logits": "1 for two classes, and else `outputs`",
    "lags": "The number of lags that a forecast reads, and 0 for other data",
    "covariate_count": "The length of `covariates`",
    "channels": "The first size of what flows in here",
    "length": "The last size of what flows in here",
    "axes": "The number of axes that flow in here, besides the channels",
    "cases": "The number of cases that a model may learn from",
    "rate": "Samples per second",
    **{name: f"The most `{measure}` that the bound allows" for name, measure in BUDGETS.items()},
}


class Symbol(NamedTuple):
    kind: Literal["function", "variable", "keyword", "property", "value", "file"]
    signature: str = ""
    summary: str = ""
    span: Span | None = None
    """Where a grammar defines it."""
    parameters: tuple[tuple[str, Span | None], ...] = ()


Symbols = dict[str, Symbol]


def visible(document: Document, statement: Statement, place: int) -> Symbols:
    """The names that an expression can use there."""
    own = {
        name: named(statement, each.name, each.kind)
        for name, each in statement.locals_at(place).items()
    }
    return built_ins() | definitions(document) | own


def definitions(document: Document) -> Symbols:
    return {name: _definition(each) for name, each in document.definitions.items()}


def named(statement: Statement, name: Token, role: str) -> Symbol:
    summary = f"{role.capitalize()} in `{statement.name.text}`"
    return Symbol("variable", name.text, summary, statement.span_of(name))


def settings() -> Symbols:
    return {
        name: Symbol(
            "property",
            f"train {name} = {' | '.join(each.words) or '...'}",
            f"{each.summary}\n\nDefault: `{each.default}`",
        )
        for name, each in SETTINGS.items()
    }


def built_ins() -> Symbols:
    symbols = {name: Symbol("variable", name, _SIZES.get(name, "A number")) for name in SIZES}
    for signature, summary in _FORMS.items():
        symbols[signature.partition("(")[0]] = Symbol("function", signature, summary)
    for name, (_, parameters) in FUNCTIONS.items():
        shown = [*parameters, *["..."] * (len(parameters) > 1)]
        symbols[name] = Symbol("function", _call(name, shown), "A function of numbers")
    for name, (kinds, optional) in DATA_BLOCKS.items():
        needed = len(kinds) - optional
        shown = [each if place < needed else f"[{each}]" for place, each in enumerate(kinds)]
        summary = "Reads the data itself, whatever flows in"
        keywords = tuple((each, None) for each in kinds)
        symbols[name] = Symbol("function", _call(name, shown), summary, None, keywords)
    for name, operator in OPERATORS.items():
        summary = operator.summary + f": `{operator.expression}`" * bool(operator.expression)
        keywords = tuple((each.name, None) for each in operator.parameters)
        symbols[name] = Symbol("function", signature_of(operator), summary, None, keywords)
    return symbols


def signature_of(operator: Operator) -> str:
    """A default of 0 that is no flag stands for one that the operator works out."""
    if operator.merges:
        return _call(operator.name, ["a", "b", "..."])
    forms: dict[float | None, str] = {None: "{0.name}", 0: "[{0.name}]"}
    shown = [
        forms.get(each.default if each.kind != "flag" else -1, "{0.name}={0.default}").format(each)
        for each in operator.parameters
    ]
    return _call(operator.name, shown)


def _call(name: str, parameters: list[str]) -> str:
    return f"{name}({', '.join(parameters)})" if parameters else name


def _definition(statement: Statement) -> Symbol:
    tokens = statement.tokens
    lines = statement.span.source.text[tokens[0].start : tokens[-1].stop].split("\n")
    return Symbol(
        "variable" if statement.form == "let" else "function",
        "\n".join(lines[:MOST_LINES_SHOWN] + ["..."] * (len(lines) > MOST_LINES_SHOWN)),
        statement.remark,
        statement.span_of(statement.name),
        tuple((each.text, statement.span_of(each)) for each in statement.parameters),
    )
