"""Decides what stands between each two tokens: nothing, a space or a line break."""

from dataclasses import dataclass, field
from itertools import pairwise

from ntc.grammar.syntax.parser import ParsedFile, span_of
from ntc.grammar.syntax.tokens import CLOSERS, NOTHING, OPENERS, Token, tokenize

JOINERS = ("|", "->", "+", "-", "*", "/", "by")


@dataclass(eq=False)
class Group:
    """A statement, or a pair of brackets within one."""

    kind: str
    """`statement`, `arguments`, `parentheses`, `pick`, `repeat`, `braces` or `weights`."""
    pieces: list["Piece"] = field(default_factory=list)
    """Those directly inside, up to and including the closing bracket."""
    is_tall: bool = False
    """Whether the author broke a line among them."""


@dataclass(eq=False)
class Piece:
    """A token, and what is to stand before it."""

    token: Token
    gap: str
    """The white space that the author put before it."""
    group: Group
    opens: Group | None = None
    begins_item: bool = False
    """Whether it is the first of a statement, an argument, a named value or a `weights` line."""
    is_tight: bool = False
    """Whether it is a sign with no space on either side."""
    spaces: int = 1
    breaks: int = 0

    @property
    def text(self) -> str:
        return self.token.text

    @property
    def is_comment(self) -> bool:
        return self.token.kind == "COMMENT"

    @property
    def is_defining(self) -> bool:
        """Whether it parts a head from its body, so that further lines align with it."""
        if self.group.kind == "weights":
            return self.text == ":"
        return self.text == "=" and self.group.kind in ("statement", "braces")


def spaced(parsed: ParsedFile) -> list[Piece]:
    """The tokens of a file without syntax errors."""
    pieces = _grouped(parsed)
    code = [each for each in pieces if not each.is_comment]
    for before, piece in pairwise(code):
        is_next_line = piece.group.kind == "weights" and piece.begins_item and not before.opens
        piece.spaces = 3 if is_next_line else int(_has_space(before, piece))
        piece.breaks = _breaks(before, piece)
    for before, piece in pairwise(pieces):
        if before.is_comment or piece.is_comment:
            piece.spaces, piece.breaks = 2, _written_breaks(piece)
    return pieces


def _grouped(parsed: ParsedFile) -> list[Piece]:
    source = parsed.source
    statements = {span_of(source, each).start: each.data for each in parsed.statements}
    trees = [tree for each in parsed.statements for tree in each.iter_subtrees()]
    lines = {span_of(source, each).start for each in trees if each.data == "line"}
    spans = [span_of(source, each) for each in trees if each.data in ("range", "pick", "slice")]
    in_index = {place for span in spans for place in range(span.start, span.stop)}

    pieces: list[Piece] = []
    stack, form, before, stop = [Group("statement")], "", NOTHING, 0
    for token in tokenize(source.text):
        if token.kind == "SPACE":
            continue
        if token.start in statements:
            stack, form, before = [Group("statement")], statements[token.start], NOTHING
        piece = Piece(token, source.text[stop : token.start], stack[-1])
        pieces.append(piece)
        stop = token.stop
        piece.group.is_tall |= "\n" in piece.gap
        if piece.is_comment:
            continue
        piece.group.pieces.append(piece)
        if piece.group.kind == "weights":
            piece.begins_item = token.start in lines
        else:
            piece.begins_item = before.text in ("", ",", *OPENERS)
        if token.text in ("+", "-", "*", "/"):
            # `2*i - 1` and `x[0..inputs-1]` show what binds first, so they may stay.
            is_written_tight = before.stop == token.start and not _is_gap(source.text[stop])
            may_stay = token.text in "*/" or token.start in in_index
            is_fixed = form in ("use", "weights") or not before.ends_operand
            piece.is_tight = is_fixed or (is_written_tight and may_stay)
        elif token.text in OPENERS:
            piece.opens = Group(_bracket_kind(before, token, form))
            stack.append(piece.opens)
        elif token.text in CLOSERS:
            stack.pop()
        before = token
    return pieces


def _is_gap(character: str) -> bool:
    return character.isspace() or character in "#\ufeff"


def _bracket_kind(before: Token, opener: Token, form: str) -> str:
    if opener.text == "[":
        return "pick"
    if opener.text == "(":
        return "arguments" if before.kind == "NAME" else "parentheses"
    if form == "weights":
        return "weights"
    return "repeat" if before.ends_operand else "braces"


def _has_space(before: Piece, piece: Piece) -> bool:
    kind = piece.group.kind
    if before.text == ".." and piece.text[0] == ".":
        return True  # three dots are no token
    if before.is_tight or before.text in ("^", "..", ".", "@"):
        return False
    if before.opens or piece.text in CLOSERS:
        return kind in ("braces", "weights")
    if piece.opens and piece.opens.kind in ("arguments", "pick", "repeat"):
        return False
    if piece.text in (",", "^", "..", ".") or (piece.is_tight and before.token.ends_operand):
        return False
    if "=" in (before.text, piece.text):
        return kind not in ("arguments", "pick")
    if piece.text == ":":
        return kind == "weights"
    if before.text == ":" and kind == "pick":  # a label's, or else a slice's
        return any(each.text == "|" for each in piece.group.pieces)
    return True


def _breaks(before: Piece, piece: Piece) -> int:
    """The author's line breaks stay, but for those that split a head, a call or a number."""
    written, group = _written_breaks(piece), piece.group
    if piece.begins_item and group.kind == "statement":
        return max(1, written)
    if group.kind == "weights" and (piece.begins_item or piece.text == "}"):
        if not group.is_tall:
            return 0
        return 1 if before.opens or piece.text == "}" else max(1, written)
    if before.opens or piece.text in CLOSERS:
        return min(1, written)
    is_at_joiner = any(each.text in JOINERS and not each.is_tight for each in (before, piece))
    return written if is_at_joiner or before.text == "," or before.is_defining else 0


def _written_breaks(piece: Piece) -> int:
    return min(2, piece.gap.count("\n"))
