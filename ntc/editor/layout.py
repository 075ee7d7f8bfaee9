"""Sets spaced tokens into lines: indents them, and keeps the columns that the author aligned."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len

from ntc.editor.spacing import JOINERS, Group, Piece
from ntc.grammar.syntax.tokens import CLOSERS

INDENT = 4
WEIGHTS_INDENT = 2
LONGEST_HEAD = 16
"""After a longer one, a series goes on at a plain indent, and not under its first step."""


@dataclass
class _Margins:
    """The columns at which a group's lines begin."""

    closer: int = 0
    item: int = 0
    body: int | None = None
    """Where the body of the present item begins, if it has a head."""
    is_body_below: bool = False
    has_bars: bool = False
    """Whether some of its lines begin with `|`."""


def laid_out(pieces: list[Piece]) -> str:
    # Heads come first, since they move the comments after them.
    _align(pieces, _head_kind)
    _align(pieces, lambda piece: "comment" if piece.is_comment else None)
    columns = _columns(pieces)
    parts: list[str] = []
    for piece in pieces:
        blanks = columns[piece] if piece.breaks or not parts else piece.spaces
        parts += ["\n" * piece.breaks, " " * blanks, piece.text.rstrip()]
    return "".join(parts) + "\n" * bool(parts)


def _columns(pieces: list[Piece]) -> dict[Piece, int]:
    columns: dict[Piece, int] = {}
    margins: dict[Group, _Margins] = {}
    comments: list[Piece] = []
    before: Piece | None = None
    indent = column = 0
    for piece in pieces:
        begins_line = piece.breaks or piece is pieces[0]
        if piece.is_comment:
            columns[piece] = 0 if begins_line else column + piece.spaces
            comments += [piece] if begins_line else []
            continue
        group = piece.group
        if group not in margins:
            item = column + piece.spaces if before and before.opens else 0
            if begins_line and before and before.opens:
                item = indent + (WEIGHTS_INDENT if group.kind == "weights" else INDENT)
            has_bars = any(each.text == "|" and each.breaks for each in group.pieces)
            margins[group] = _Margins(indent, item, has_bars=has_bars)
        margin = margins[group]
        if piece.begins_item:
            margin.body = None
        if before and before.is_defining:
            margin.is_body_below = bool(begins_line)
            margin.body = margin.item + INDENT if begins_line else column + piece.spaces
        if begins_line:
            indent = column = _indent(piece, margin, bool(before and before.is_defining))
        else:
            column += piece.spaces
        columns |= dict.fromkeys(comments, margin.item if piece.text in CLOSERS else column)
        columns[piece] = column
        comments, before, column = [], piece, column + cell_len(piece.text)
    return columns


def _indent(piece: Piece, margin: _Margins, begins_body: bool) -> int:
    if piece.text in CLOSERS:
        return margin.closer
    if piece.begins_item:
        return margin.item
    if margin.body is None:
        is_flush = piece.group.kind == "parentheses" and (piece.text == "|" or not margin.has_bars)
        return margin.item if is_flush else margin.item + INDENT
    if piece.text == "|":
        return margin.body - len("| ")
    if margin.has_bars and not begins_body:
        return margin.body + INDENT
    if margin.is_body_below or piece.text not in JOINERS:
        return margin.body
    if margin.body - margin.item > LONGEST_HEAD:
        return margin.item + INDENT
    return margin.body - len(f"{piece.text} ")


def _head_kind(piece: Piece) -> Hashable:
    """The marks that end heads are aligned only with those of their own kind."""
    if piece.opens and piece.opens.kind == "weights":
        return "{"
    if not piece.is_defining:
        return None
    if piece.group.kind == "statement":
        return "="
    is_one_per_line = all(each.breaks for each in piece.group.pieces[:-1] if each.begins_item)
    return piece.group if is_one_per_line else None


def _align(pieces: list[Piece], kind_of: Callable[[Piece], Hashable]) -> None:
    """Neighbours in a paragraph that the author padded to one column stay in one column."""
    alike: dict[Hashable, list[Piece]] = defaultdict(list)
    written: dict[Piece, int] = {}
    paragraph = column = 0
    for piece in pieces:
        *earlier_lines, blanks = piece.gap.split("\n")
        written[piece] = len(blanks) + (0 if earlier_lines else column)
        column = written[piece] + cell_len(piece.text)
        paragraph += piece.breaks > 1
        if not piece.breaks and piece is not pieces[0] and (kind := kind_of(piece)):
            alike[kind, paragraph].append(piece)
    columns = _columns(pieces)
    for marks in alike.values():
        for column, neighbours in groupby(marks, written.__getitem__):
            run = list(neighbours)
            if len(run) > 1 and any(len(each.gap) > each.spaces for each in run):
                target = max(column if run[0].is_comment else 0, *(columns[each] for each in run))
                for each in run:
                    each.spaces += target - columns[each]
