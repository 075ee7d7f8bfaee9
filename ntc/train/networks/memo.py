"""Keeps members that were fitted, so that a later candidate that has one need not fit it again."""

from collections.abc import Hashable
from typing import Any

from ntc.ir import Graph

MOST_VALUES = 2**24
"""Weights and held-out outputs, which come to 64 MB in float32."""


class Memo:
    """Those that were used longest ago make room."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Any, int]] = {}

    def get(self, key: Hashable) -> Any:
        if key not in self._entries:
            return None
        self._entries[key] = self._entries.pop(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, size: int) -> None:
        self._entries[key] = value, size
        while sum(size for _, size in self._entries.values()) > MOST_VALUES:
            del self._entries[next(iter(self._entries))]


def text_of(graph: Graph) -> str:
    """Equal for graphs that are built alike, node for node, in every process."""
    return repr((list(graph.rows), list(graph.owners), graph.ties, graph.constants))
