"""Turns the parser's complaint into the mistake that the writer probably made."""

import re
from collections.abc import Iterator

from lark import UnexpectedInput, UnexpectedToken

from ntc.diagnostics import Diagnostic, Label, Span, error, suggest

KEYWORDS = ("let", "train", "require", "use", "weights", "by", "else")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*"|#[^\n]*|[()\[\]{}]')

_FOREIGN = {
    r"::=|:=|<-": "define a rule with `=`",
    r"==": "define with `=`, and bound with `<=` or `>=`",
    r"<\w+>": "write a rule's name without angle brackets",
    r";": "nothing ends a statement: drop the `;`",
    r"//|/\*|%": "a comment starts with `#`",
    r"=>|>>|\|>|-->|- >|[→⟶]": "join blocks in series with `->`",
    r"\|\||\bor\b": "separate alternatives with one `|`",
    r"\*\*|\^": "there are no powers: write `e -> square`, or `e -> x * x * x`",
    r"\.\.\.|…|\bto\b": "write a range with two dots, as in `1..4`",
    r"\bstep\b": "give a range's step with `by`, as in `3..9 by 2`",
    r"['`\u2018\u2019\u201c\u201d]": 'names of columns go in straight double quotes: `x["rate"]`',
    r"\?": "an optional block is a choice with the input itself: `(block | x)`",
    r"[\u00d7\u00b7]": "multiply with `*`",
    r"[\u2212\u2013\u2014]": "use the ASCII `-`",
    r"[≤≥]": "compare with `<=` or `>=`",
}
"""Spellings from other languages, by pattern."""

_STRAY = {
    "{": "`e{n}` stands only in a list of arguments, as in `sum(e{3})` or `seq(e{3})`",
    "[": "a choice is written `a | b`, and only `x` takes `[...]`",
    ",": "separate alternatives with `|`; write large numbers as `100_000`",
    "@": "a weight is one number after its alternative, as in `a @3 | b`",
    '"': "this text lacks its closing quote",
}


def open_brackets(span: Span) -> Iterator[list[int]]:
    """The positions of the open brackets, after each bracket in the span."""
    stack: list[int] = []
    for match in _BRACKET.finditer(span.source.text, span.start, span.stop):
        if match[0] in _CLOSERS:
            stack.append(match.start())
        elif stack and match[0] in _CLOSERS.values():
            stack.pop()
        yield stack


def explain(failure: UnexpectedInput, statement: Span) -> Diagnostic:
    source = statement.source
    start = failure.pos_in_stream or 0
    if isinstance(failure, UnexpectedToken):
        found = Span(source, start, failure.token.end_pos or start)
        if failure.token.type == "$END":
            return _cut_short(found, statement)
        expected = failure.expected
    else:
        found, expected = Span(source, start, start + 1), set()
    before = source.text[statement.start : found.start]
    return (
        _foreign(found, statement)
        or _bad_head(found, statement, before)
        or _bad_closer(found, statement, expected)
        or _missing_join(found, statement, before, expected)
        or error("syntax", f"unexpected `{found.text}`", found, help=_hint(found, before, expected))
    )


def _unclosed(statement: Span, stop: int) -> Span | None:
    *_, stack = [], *open_brackets(Span(statement.source, statement.start, stop))
    return Span(statement.source, stack[-1], stack[-1] + 1) if stack else None


def _cut_short(last: Span, statement: Span) -> Diagnostic:
    if foreign := _foreign(last, statement):
        return foreign
    if bracket := _unclosed(statement, statement.stop):
        return error(
            "syntax",
            f"this `{bracket.text}` is never closed",
            bracket,
            help=f"add `{_CLOSERS[bracket.text]}`",
        )
    before = statement.source.text[statement.start : last.start]
    if last.text.isidentifier() and "=" in before:
        return _join_help(last)
    help = "repeat with a count, as in `seq(e{1..3})`" if last.text in "*+" else ""
    return error("syntax", f"something is missing after `{last.text}`", last, help=help)


def _foreign(found: Span, statement: Span) -> Diagnostic | None:
    """The parser may stop on a foreign spelling, inside it, or one token after it."""
    text = statement.source.text
    for pattern, help in _FOREIGN.items():
        nearby = re.compile(pattern).finditer(text, statement.start, statement.stop)
        for match in nearby:
            between = text[match.end() : found.start].strip()
            is_word = match[0].isalpha()
            if match.start() <= found.start and (
                found.start < match.end() or (is_word and not between)
            ):
                span = Span(found.source, *match.span())
                return error("syntax", f"`{span.text}` is not in the language", span, help=help)
    return None


def _bad_head(found: Span, statement: Span, before: str) -> Diagnostic | None:
    words = re.sub(r"#.*", "", before).split()
    if found.text == "=" and words[-1:] and words[-1] in KEYWORDS:
        start = statement.start + before.rindex(words[-1])
        found = Span(found.source, start, start + len(words[-1]))
    elif found.text not in KEYWORDS or found.text == "by":
        if len(words) != 1 or not words[0].isidentifier() or words[0] in KEYWORDS:
            return None
        return error(
            "syntax",
            f"expected `=` after `{words[0]}`, found `{found.text}`",
            found,
            help=suggest(words[0], KEYWORDS) or "a rule is written `name = ...`",
        )
    return error("syntax", f"`{found.text}` is a keyword", found, help="choose another name")


def _bad_closer(found: Span, statement: Span, expected: set[str]) -> Diagnostic | None:
    if found.text not in _CLOSERS.values():
        return None
    bracket = _unclosed(statement, found.start)
    if bracket is None:
        return error("syntax", f"this `{found.text}` closes nothing", found)
    if _CLOSERS[bracket.text] == found.text:
        return None
    return Diagnostic(
        "syntax",
        f"expected `{_CLOSERS[bracket.text]}`, found `{found.text}`",
        (Label(found), Label(bracket, "opened here")),
    )


def _missing_join(
    found: Span, statement: Span, before: str, expected: set[str]
) -> Diagnostic | None:
    """After a whole expression, the parser takes a name to begin the next rule."""
    if _unclosed(statement, found.start):
        starts_value = found.text[:1].isalnum() and "_CLOSE" in expected
        return _join_help(found) if starts_value else None
    stray = re.search(r"(\w+)\s*(\((?:[\w\s]*,)*\s*\w*\s*\)?)?\s*$", before)
    began_rule = "_ARROW" not in expected and expected & {"_EQUALS", "NAME", "_COMMA"}
    if stray and began_rule and "=" in before and stray[1] not in KEYWORDS:
        start = statement.start + stray.start()
        return _join_help(Span(found.source, start, start + len(stray[1])))
    return None


def _join_help(span: Span) -> Diagnostic:
    return error(
        "syntax",
        f"nothing joins `{span.text}` to what stands before it",
        span,
        help="put `->` between blocks in series, `*` between factors, or `,` between arguments",
    )


def _hint(found: Span, before: str, expected: set[str]) -> str:
    if "COMPARISON" in expected:
        return "a bound is written like `require params <= 5000` or `require depth(rule) <= 4`"
    if before.rstrip().endswith("@"):
        return _STRAY["@"]
    if found.text in _STRAY:
        return _STRAY[found.text]
    if "NUMBER" in expected:
        return "a number, a name or `(` belongs here"
    return ""
