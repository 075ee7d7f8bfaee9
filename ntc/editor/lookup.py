"""Answers about one place in a document: what may be typed there, and what stands there."""

import re
from fractions import Fraction

from ntc.diagnostics import Span
from ntc.editor import symbols
from ntc.editor.document import Document
from ntc.editor.outline import Statement
from ntc.editor.symbols import Symbol, Symbols
from ntc.grammar.definitions import CONTEXT, TRAITS
from ntc.grammar.expressions import MEASURES
from ntc.grammar.numbers import NumberError, parse_number
from ntc.grammar.syntax.files import SUFFIX, shipped_grammars
from ntc.grammar.syntax.parse_errors import KEYWORDS
from ntc.grammar.syntax.tokens import NOTHING, Token, tokenize
from ntc.ops.settings import SETTINGS

_WORDS = ("NAME", "KEYWORD")
_INNER_KEYWORDS = ("by", "else")


def completions(document: Document, place: int) -> tuple[Span, Symbols]:
    """The part of a word that is typed so far, and all that may take its place."""
    text = document.source.text
    line = text[text.rfind("\n", 0, place) + 1 : place]
    if use := re.fullmatch(r'\s*use\s+("?)([^"\s#]*)', line):
        return Span(document.source, place - len(use[2]), place), _files(document, bool(use[1]))
    *earlier, last = NOTHING, *tokenize(line)
    typed = Span(document.source, place - len(last.text) * (last.kind in _WORDS), place)
    if last.kind in ("COMMENT", "NUMBER") or any(each.text == '"' for each in (*earlier, last)):
        return typed, {}
    statement = document.statement_at(typed.start)
    so_far = [each for each in statement.tokens if each.stop <= typed.start]
    before = so_far[-1] if so_far else NOTHING
    if before.text in ("let", "@"):
        return typed, {}
    if before.text == "train":
        return typed, symbols.settings()
    if before.text == "require":
        return typed, dict.fromkeys((*MEASURES, "depth"), Symbol("property"))
    if before.text == "weights":
        return typed, symbols.definitions(document)
    level = statement.levels_at(typed.start)[0]
    if statement.form == "weights" and level.opener.text:
        return typed, _in_weights(document, statement) | {"else": Symbol("keyword")}
    if not so_far or before.ends_operand:
        is_new = line.lstrip() == typed.text and not level.opener.text
        heads = [each for each in KEYWORDS if each not in _INNER_KEYWORDS]
        ranges = ["by"] * any(each.text == ".." for each in so_far)
        return typed, dict.fromkeys(heads if is_new else ranges, Symbol("keyword"))
    offered = _words(statement) or symbols.visible(document, statement, typed.start)
    if before.text in ("(", ",") and (callee := offered.get(level.before.text)):
        offered |= {f"{name}=": Symbol("property") for name, _ in callee.parameters}
    return typed, offered


def hover(document: Document, place: int) -> tuple[Span, str] | None:
    """In Markdown."""
    statement, token = _token_at(document, place)
    paragraphs = []
    if symbol := _meaning(document, statement, token):
        paragraphs += [f"```ntc\n{symbol.signature}\n```" * bool(symbol.signature), symbol.summary]
    paragraphs.append(_probability(statement, token))
    text = "\n\n".join(filter(None, paragraphs))
    return (statement.span_of(token), text) if text else None


def definition(document: Document, place: int) -> Span | None:
    symbol = _meaning(document, *_token_at(document, place))
    return symbol.span if symbol else None


def _token_at(document: Document, place: int) -> tuple[Statement, Token]:
    """A cursor just after a name still means that name."""
    statement = document.statement_at(place)
    near = [each for each in statement.tokens if each.start <= place <= each.stop]
    return statement, max(reversed(near), key=lambda each: each.kind == "NAME", default=NOTHING)


def _meaning(document: Document, statement: Statement, token: Token) -> Symbol | None:
    for file, span in zip(document.top.uses, document.top.use_spans, strict=True):
        if span.start <= token.start < span.stop:
            return Symbol("file", "", f"`{file.path}`", Span(file.parsed.source, 0, 0))
    if token.kind != "NAME":
        return None
    tokens = [NOTHING, *statement.tokens, NOTHING]
    position = tokens.index(token)
    before, after = tokens[position - 1], tokens[position + 1]
    level = statement.levels_at(token.start)[0]
    if before.text == "train" or token.text in _words(statement):
        return symbols.settings().get(statement.name.text)
    if before.text in ("require", "use"):
        return None
    if before.text == "weights":
        return symbols.definitions(document).get(token.text) or symbols.settings().get(token.text)
    if statement.form == "weights":
        return _in_weights(document, statement).get(token.text)
    known = symbols.visible(document, statement, token.start)
    if after.text == "=" and level.opener.text in ("(", "["):
        callee = known.get(level.before.text)
        return callee and callee._replace(span=dict(callee.parameters).get(token.text))
    if token in statement.labels and level.opener.text != "[":
        return None
    return known.get(token.text)


def _words(statement: Statement) -> Symbols:
    """The values of a setting that takes words."""
    setting = SETTINGS.get(statement.name.text) if statement.form == "train" else None
    return dict.fromkeys(setting.words if setting else (), Symbol("value"))


def _in_weights(document: Document, block: Statement) -> Symbols:
    context = dict.fromkeys(CONTEXT, Symbol("variable", "", "The context of the decision"))
    context |= dict.fromkeys(TRAITS, Symbol("variable", "", "A trait of the data"))
    known = context | symbols.definitions(document)
    if rule := document.definitions.get(block.name.text):
        known |= {each.text: symbols.named(rule, each, "alternative") for each in rule.labels}
    return known


def _files(document: Document, is_quoted: bool) -> Symbols:
    names = list(shipped_grammars())
    if is_quoted:
        own = document.top.path
        names = [each.name for each in own.parent.glob(f"*{SUFFIX}") if each != own] if own else []
    return dict.fromkeys(names, Symbol("file"))


def _probability(statement: Statement, token: Token) -> str:
    if not (choice := statement.choice_at(token)):
        return ""
    alternatives, own = choice
    try:
        total = sum(map(_prior, alternatives))
        share = _prior(own) / total
    except (NumberError, ZeroDivisionError):
        return ""
    return (
        f"This alternative has probability **{float(100 * share):.3g}%** among "
        f"{len(alternatives)}, before bounds and `weights` blocks apply."
    )


def _prior(alternative: list[Token]) -> Fraction:
    *_, mark, last = NOTHING, *alternative
    return Fraction(parse_number(last.text) if (mark.text, last.kind) == ("@", "NUMBER") else 1)
