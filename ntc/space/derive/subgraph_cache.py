"""Lets a child copy the nodes of the subtrees that it shares with its parent."""

from typing import Any

from ntc.space.derive.walk import Walk

_NO_OPERANDS = ((), (0,))


class CachedSubgraph:
    """The nodes that one use of a rule made from the model's input, without arguments.

    It is only a cache: copying them and replaying the genes give the same graph.
    """

    __slots__ = ("depth", "lets", "owners", "result", "rows", "spans", "tags", "terms")

    def __init__(
        self, walk: Walk, first_row: int, first_owner: int, result: int, terms: int
    ) -> None:
        self.rows, self.owners, self.tags = walk.rows, walk.owners, walk.tags
        self.spans = first_row, len(walk.rows), first_owner, len(walk.owners)
        self.depth, self.lets = walk.depth, walk.lets
        self.result = result
        self.terms = terms

    def copy_into(self, walk: Walk) -> int:
        first_row, stop_row, first_owner, stop_owner = self.spans
        rows = self.rows[first_row:stop_row]
        owners = self.owners[first_owner:stop_owner]
        if shift := len(walk.rows) - first_row:
            owners = [owner + shift for owner in owners]
            for place, (operator, operands, arguments, shape) in enumerate(rows):
                if operands not in _NO_OPERANDS:
                    moved = tuple([operand and operand + shift for operand in operands])
                    rows[place] = operator, moved, arguments, shape
        walk.rows += rows
        walk.owners += owners
        walk.tags += self.tags[first_owner:stop_owner]
        walk.terms_left -= self.terms
        return self.result + shift

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()
