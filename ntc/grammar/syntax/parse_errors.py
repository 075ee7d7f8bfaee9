"""Turns the parser's complaint into the mistake that the writer probably made."""

import re
from collections.abc import Iterator

from lark import Token, UnexpectedInput, UnexpectedToken

from ntc.diagnostics import Diagnostic, Label, Span, error, suggest

KEYWORDS = ("let", "train", "require", "use", "weights", "by", "else")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*"?|#[^\n]*|[()\[\]{}]')

_FOREIGN = {
    r"(<[\w-]+>\s*)?::=": "this is not BNF: write a rule as `name = a | b`",
    r":=|<-": "define a rule with `=`",
    r"==": "define with `=`, and bound with `<=` or `>=`",
    r"<[\w-]+>": "write a rule's name without angle brackets",
    r";": "nothing ends a statement: drop the `;`",
    r"//|/\*|%": "a comment starts with `#`",
    r"=>|>>|\|>|-->|- >|[→⟶]": "join blocks in series with `->`",
    r"\|\||\bor\b": "separate alternatives with one `|`",
    r"\*\*": "a power is written `a ^ b`",
    r"\.\.\.|…|\bto\b": "write a range with two dots, as in `1..4`",
    r"\bstep\b": "give a range's step with `by`, as in `3..9 by 2`",
    r"['`\u2018\u2019\u201c\u201d]": 'names of columns go in straight double quotes: `x["rate"]`',
    r"\?": "an optional block is a choice with the input itself: `(block | x)`",
    r"[\u00d7\u00b7]": "multiply with `*`",
    r"[\u2212\u2013\u2014]": "use the ASCII `-`",
    r"\b\d+[kKM]\b": "write the number out, as in `10_000`",
    r"(?i)\b[\d.]+ ?([km]i?b|bytes)\b": "sizes are plain numbers of bytes, as in `ram <= 8_000`",
    r"\b(import|include|from)\b": 'take in another file with `use blocks` or `use "mine.ntc"`',
    r"\b(const|param)\b": "a number is `let n = 3`, and a trainable one `let K = constant`",
    r"[≤≥]": "compare with `<=` or `>=`",
}
"""Spellings from other languages, by pattern."""

_HINTS = {
    r"^use\s+\w+ [./-]": 'a path goes in quotes: `use "mine.ntc"`',
    r"^require\b.*\d ,": "write large numbers as `100_000`",
    r"^require\b": "a bound is written like `require params <= 5000` or `require depth(rule) <= 4`",
    r"^let\s+\w+ \($": "a `let` has no parameters: use a rule, or write one `let` for each case",
    r"^(let|train)\s+\w+ [^=]*$": "write `let name = ...`, or `train name = ...`",
    r"^weights\b": "a line is written like `depth >= 2, position = 1 : leaf @9 | split @1`",
    r"(@ \S+| @)$": "a weight is one number after its alternative, as in `a @3 | b`",
    r"[\w)][*+] (->|[|),]|)$": "repeat with a count, as in `seq(e{1..3})`",
    r"\[ :$|\[[^][]*: \]$": "a range of channels has both ends, as in `x[0:8]` or `x[8:channels]`",
    r"\[[^][]*:[^][]* :$": "a range of channels has two ends and no step, as in `x[0:8]`",
    r"(\{\d+ ,|\d :)$": "a range is written `1..4`, and includes both ends",
    r" \{$": "`e{n}` stands only in a list of arguments, as in `sum(e{3})` or `seq(e{3})`",
    r" \[$": "a choice is written `a | b`, and only `x` takes `[...]`",
    r"[=(] \|$|\| $": "`|` stands only between two alternatives",
    r" ,$": "join blocks in series with `->`, and alternatives with `|`",
    r' "$': "this text lacks its closing quote",
}
"""By a pattern of the statement so far, then a space, then what the parser stopped at."""

_NEAR = 100
_NAMED_VALUE = re.compile(r"\s*\w+\s*=")


def open_brackets(span: Span) -> Iterator[list[int]]:
    """The positions of the open brackets, after each bracket in the span."""
    stack: list[int] = []
    for match in BRACKET.finditer(span.source.text, span.start, span.stop):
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
        expected, has_ended = failure.expected, failure.token.type == "$END"
    else:
        found, expected, has_ended = Span(source, start, start + 1), set(), False
    mistake = (
        _foreign(found, statement)
        or _keyword_as_name(found, statement)
        or _bad_head(failure, found, statement, has_ended)
    )
    if mistake or has_ended:
        return mistake or _cut_short(found, statement)
    if found.text[:1].isalnum() and "RPAR" in expected and _unclosed(statement, found.start):
        return _join_help(found)
    if found.text == "{" and _NAMED_VALUE.match(source.text, found.stop):
        return _join_help(found)
    help = _hint(statement, found.start, found.text)
    if not help and "NUMBER" in expected:
        help = "a number, a name or `(` belongs here"
    return _bad_closer(found, statement) or error(
        "syntax", f"unexpected `{found.text}`", found, help=help
    )


def _unclosed(statement: Span, stop: int) -> Span | None:
    *_, stack = [], *open_brackets(Span(statement.source, statement.start, stop))
    return Span(statement.source, stack[-1], stack[-1] + 1) if stack else None


def _cut_short(last: Span, statement: Span) -> Diagnostic:
    if bracket := _unclosed(statement, statement.stop):
        help = f"add `{_CLOSERS[bracket.text]}`"
        return error("syntax", f"this `{bracket.text}` is never closed", bracket, help)
    help = _hint(statement, last.stop, "")
    return error("syntax", f"something is missing after `{last.text}`", last, help)


def _foreign(found: Span, statement: Span) -> Diagnostic | None:
    """The parser may stop on a foreign spelling, inside it, or one token after it."""
    text = statement.source.text
    window = max(statement.start, found.start - _NEAR), min(statement.stop, found.stop + _NEAR)
    for pattern, help in _FOREIGN.items():
        for match in re.compile(pattern).finditer(text, *window):
            is_just_before = match[0].isalnum() and not text[match.end() : found.start].strip()
            if match.start() <= found.start and (found.start < match.end() or is_just_before):
                span = Span(found.source, *match.span())
                return error("syntax", f"`{span.text}` is not in the language", span, help)
    return None


def _keyword_as_name(found: Span, statement: Span) -> Diagnostic | None:
    start = max(statement.start, found.start - _NEAR)
    word = re.compile(r"(\w+)\s*$").search(found.source.text, start, found.start)
    if found.text == "=" and word and word[1] in KEYWORDS:
        found = Span(found.source, *word.span(1))
    if found.text not in KEYWORDS or found.text == "by":
        return None
    return error("syntax", f"`{found.text}` is a keyword", found, help="choose another name")


def _bad_head(
    failure: UnexpectedInput, found: Span, statement: Span, has_ended: bool
) -> Diagnostic | None:
    """After a whole expression, the parser takes any name to begin the next rule."""
    stack = getattr(getattr(failure, "state", None), "value_stack", [])
    tokens = [each for each in stack if isinstance(each, Token)]
    if not tokens or tokens[0].type != "NAME" or "=" in tokens:
        return None
    text = statement.source.text
    name = Span(statement.source, tokens[0].start_pos or 0, tokens[0].end_pos or 0)
    if stack[0] is not tokens[0] and text[name.start - 1 : name.start] != "\n":
        return _join_help(name)
    if not has_ended and found.text[0] in "<>":
        return error("syntax", "a bound starts with `require`", name)
    help = suggest(name.text, KEYWORDS) or "a rule is written `name = ...`"
    if has_ended or (found.text.isidentifier() and len(tokens) == 1):
        return error("syntax", f"`{name.text}` begins no statement", name, help)
    if "(" in tokens and ")" not in tokens:
        help = "a rule's parameters are plain names, without types or defaults"
        return error("syntax", f"unexpected `{found.text}`", found, help)
    help = "join the words of a name with `_`" if found.text == "-" else help
    message = f"expected `=` after `{name.text}`, found `{found.text}`"
    return error("syntax", message, found, help)


def _bad_closer(found: Span, statement: Span) -> Diagnostic | None:
    if found.text not in _CLOSERS.values():
        return None
    bracket = _unclosed(statement, found.start)
    if bracket is None:
        return error("syntax", f"this `{found.text}` closes nothing", found)
    if _CLOSERS[bracket.text] == found.text:
        return None
    message = f"expected `{_CLOSERS[bracket.text]}`, found `{found.text}`"
    return Diagnostic("syntax", message, (Label(found), Label(bracket, "opened here")))


def _join_help(span: Span) -> Diagnostic:
    help = "put `->` between blocks in series, `*` between factors, or `,` between arguments"
    return error("syntax", f"nothing joins `{span.text}` to what stands before it", span, help)


def _hint(statement: Span, stop: int, found: str) -> str:
    so_far = re.sub(r"#.*", "", statement.source.text[statement.start : stop]).strip()
    so_far = so_far if len(so_far) < 2 * _NEAR else f"{so_far[:_NEAR]} {so_far[-_NEAR:]}"
    hints = (h for pattern, h in _HINTS.items() if re.search(pattern, f"{so_far} {found}", re.S))
    return next(hints, "")
