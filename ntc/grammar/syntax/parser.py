"""Text to Lark's parse trees, one per statement, going on past syntax errors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from lark import Lark, Token, Tree, UnexpectedInput
from lark.utils import TextSlice

from ntc.diagnostics import Diagnostic, Source, Span, error
from ntc.grammar.limits import MAX_BRACKETS
from ntc.grammar.syntax.parse_errors import BRACKET, explain, open_brackets

MAX_SYNTAX_ERRORS = 20

_HEAD = re.compile(
    r"^(?P<indent>[ \t]*)(?:(?:let|train|require|use|weights)[ \t]+[\w\"]"
    r"|(?:\w+[ \t]+)?<?\w+>?[ \t]*(?:\([\w, \t]*\)[ \t]*)?:{0,2}=)",
    re.MULTILINE,
)
_NAME = re.compile(r"\w+")


@dataclass
class ParsedFile:
    source: Source
    statements: list[Tree[Token]] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    unread: list[Span] = field(default_factory=list)
    """The statements that did not parse."""
    unread_names: set[str] = field(default_factory=set)
    """The names in statements that did not parse. Any of them may be defined or used there."""

    def doubt(self, text: str) -> None:
        self.unread_names.update(_NAME.findall(text))


def parse(source: Source) -> ParsedFile:
    parsed = ParsedFile(source)
    whole = Span(source, 0, len(source.text))
    if too_deep := _too_deep(whole):
        parsed.errors.append(too_deep)
        parsed.doubt(source.text)
        return parsed
    try:
        parsed.statements = _parse(whole)
    except UnexpectedInput:
        # Line breaks mean nothing to the parser, but they show where the writer began anew.
        for piece in _statement_spans(source):
            try:
                parsed.statements += _parse(piece)
            except UnexpectedInput as failure:
                parsed.unread.append(piece)
                parsed.doubt(piece.text)
                if len(parsed.errors) < MAX_SYNTAX_ERRORS:
                    parsed.errors.append(explain(failure, piece))
    return parsed


def span_of(source: Source, node: Tree[Token] | Token) -> Span:
    if isinstance(node, Token):
        return Span(source, node.start_pos or 0, node.end_pos or 0)
    return Span(source, node.meta.start_pos, node.meta.end_pos)


@cache
def lark_parser() -> Lark:
    return Lark.open(
        "ntc.lark",
        rel_to=__file__,
        parser="lalr",
        lexer="basic",
        start="file",
        propagate_positions=True,
    )


def _parse(span: Span) -> list[Tree[Token]]:
    tree = lark_parser().parse(TextSlice(span.source.text, span.start, span.stop))
    return [child for child in tree.children if isinstance(child, Tree)]


def _too_deep(span: Span) -> Diagnostic | None:
    for stack in open_brackets(span):
        if len(stack) > MAX_BRACKETS:
            bracket = Span(span.source, stack[-1], stack[-1] + 1)
            help = "move the inner part into a rule of its own"
            return error("limit", f"brackets nest more than {MAX_BRACKETS} deep", bracket, help)
    return None


def _closed_braces(source: Source) -> list[range]:
    """What the outermost pairs of `{` and `}` enclose, last first. No statement begins there."""
    opened: list[int] = []
    pairs: list[range] = []
    for match in BRACKET.finditer(source.text):
        if match[0] == "{":
            opened.append(match.end())
        elif match[0] == "}" and opened:
            start = opened.pop()
            while pairs and pairs[-1].start > start:
                pairs.pop()
            pairs.append(range(start, match.end()))
    return pairs[::-1]


def _statement_spans(source: Source) -> Iterator[Span]:
    starts = [0]
    indent = len(source.text)
    braces = _closed_braces(source)
    for head in _HEAD.finditer(source.text):
        while braces and braces[-1].stop <= head.start():
            braces.pop()
        if braces and head.start() in braces[-1]:
            continue
        if len(head["indent"]) <= indent:  # a deeper one is a keyword argument or a condition
            indent = len(head["indent"])
            starts.append(head.start())
    for start, stop in pairwise([*starts, len(source.text)]):
        yield Span(source, start, stop)


def free_names(text: str) -> set[str]:
    """The names that rules and `let`s use and nothing declares: operators, and the language's."""
    used: set[str] = set()
    declared: set[str] = set()
    for statement in parse(Source("", text)).statements:
        for tree in statement.iter_subtrees() if statement.data in ("rule", "let") else ():
            if tree.data in ("name", "call"):
                used.add(str(tree.children[0]))
            elif tree.data in ("rule", "let", "parameters", "repeat"):
                declared.update(str(each) for each in tree.children if isinstance(each, str))
    return used - declared
