"""What a statement defines, and where its alternatives lie.

Half-typed text has no parse tree, so all of this is read from the tokens.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from ntc.diagnostics import Source, Span
from ntc.grammar.syntax.tokens import CLOSERS, NOTHING, OPENERS, Token, tokenize


class Local(NamedTuple):
    """A parameter, a named value or a repeat's index."""

    kind: str
    name: Token
    start: int
    stop: int
    """The name is known between these places."""


@dataclass
class Level:
    """A pair of brackets, or the statement around them all."""

    opener: Token
    before: Token
    """What stands before the opening bracket, such as the name that is called."""
    start: int
    stop: int
    """A bracket that is never closed reaches to the statement's end."""
    items: list[list[Token]] = field(default_factory=lambda: [[]])
    """The tokens between each two commas, without those inside further brackets."""
    commas: list[Token] = field(default_factory=list)


class Statement:
    def __init__(self, span: Span) -> None:
        self.span = span
        tokens = tokenize(span.source.text, span.start, span.stop)
        self.tokens = [each for each in tokens if each.kind not in ("SPACE", "COMMENT")]
        first, second, *_ = *self.tokens, NOTHING, NOTHING
        self.form = first.text if first.kind == "KEYWORD" else "rule"
        self.name = first if self.form == "rule" else second

    def span_of(self, token: Token) -> Span:
        return Span(self.span.source, token.start, token.stop)

    @cached_property
    def levels(self) -> list[Level]:
        """Each comes after those that enclose it."""
        stack = [Level(NOTHING, NOTHING, self.span.start, self.span.stop)]
        levels = [*stack]
        for before, token in zip([NOTHING, *self.tokens], self.tokens, strict=False):
            if token.text in CLOSERS and len(stack) > 1:
                stack.pop().stop = token.start
            if token.text == ",":
                stack[-1].items.append([])
                stack[-1].commas.append(token)
            else:
                stack[-1].items[-1].append(token)
            if token.text in OPENERS:
                stack.append(Level(token, before, token.stop, self.span.stop))
                levels.append(stack[-1])
        return levels

    def levels_at(self, place: int) -> list[Level]:
        """The innermost first."""
        return [each for each in reversed(self.levels) if each.start <= place <= each.stop]

    @property
    def parameters(self) -> list[Token]:
        if self.form != "rule" or len(self.levels) < 2 or self.levels[1].before != self.name:
            return []
        return [item[0] for item in self.levels[1].items if item and item[0].kind == "NAME"]

    @property
    def labels(self) -> list[Token]:
        alternatives = [
            each for level in self.levels for item in level.items for each in _split(level, item)
        ]
        return [each[0] for each in alternatives if _is_named(each, ":")]

    def locals_at(self, place: int) -> dict[str, Local]:
        known = [Local("parameter", each, each.start, self.span.stop) for each in self.parameters]
        for level in self.levels:
            if level.opener.text != "{" or self.form == "weights":
                continue
            if not level.before.ends_operand:
                known += [
                    Local("named value", item[0], comma.stop, level.stop)
                    for item, comma in zip(level.items, level.commas, strict=False)
                    if _is_named(item, "=")
                ]
            elif _is_named(level.items[0], ":"):
                items = (item for outer in self.levels for item in outer.items)
                repeated = next(item for item in items if level.opener in item)
                known.append(Local("index", level.items[0][0], repeated[0].start, level.start - 1))
        return {
            each.name.text: each
            for each in sorted(known, key=lambda each: each.start)
            if each.start <= place <= each.stop or each.name.start == place
        }

    def choice_at(self, token: Token) -> tuple[list[list[Token]], list[Token]] | None:
        """The alternatives of the innermost choice around a token, and the one that holds it."""
        for level in self.levels_at(token.start) if self.form != "weights" else ():
            for item in level.items:
                alternatives = _split(level, item)
                for each in alternatives if len(alternatives) > 1 else ():
                    if each[0].start <= token.start < each[-1].stop:
                        return alternatives, each
        return None

    @property
    def remark(self) -> str:
        """The comment after it on its last line, else those on the lines directly above it."""
        text = self.span.source.text
        rest = text[self.tokens[-1].stop :].partition("\n")[0].strip()
        *above, _ = text[: self.tokens[0].start].split("\n")
        lines = list(takewhile(lambda line: line.startswith("#"), reversed(above)))[::-1]
        return "\n".join(each.lstrip("# ") for each in ([rest] if rest[:1] == "#" else lines))


def statements_of(source: Source, starts: list[int]) -> list[Statement]:
    """Each reaches to the next one's start, so that what is being typed at its end is in it."""
    starts = sorted({0, *starts})
    stops = [*starts[1:], len(source.text)]
    return [Statement(Span(source, *ends)) for ends in zip(starts, stops, strict=True)]


def _is_named(tokens: list[Token], mark: str) -> bool:
    return len(tokens) > 1 and tokens[0].kind == "NAME" and tokens[1].text == mark


def _split(level: Level, item: list[Token]) -> list[list[Token]]:
    """An item's alternatives, without the head or the count that belongs to them all."""
    texts = [each.text for each in item]
    start, stop = texts.index("=") + 1 if "=" in texts else 0, len(item)
    if level.opener.text == "{" and level.before.ends_operand and _is_named(item, ":"):
        start = 2
    for place in range(1, len(item)):
        if texts[place] == "{" and item[place - 1].ends_operand:
            stop = place
    alternatives: list[list[Token]] = [[]]
    for token in item[start:stop]:
        if token.text == "|":
            alternatives.append([])
        else:
            alternatives[-1].append(token)
    return [each for each in alternatives if each]
