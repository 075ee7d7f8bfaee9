"""Searches of a graph of names. Importing networkx for them would take a third of `ntc check`."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def reached(edges: Mapping[Node, Iterable[Node]], roots: Iterable[Node]) -> set[Node]:
    found = set()
    pending = list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += edges[node]
    return found


def components(edges: Mapping[Node, Iterable[Node]]) -> Iterator[list[Node]]:
    """The strongly connected components, each after those that it leads to (Gabow, 2000)."""
    place: dict[Node, int | None] = {}  # in `open_nodes`, or None once its component is out
    open_nodes: list[Node] = []
    starts: list[int] = []
    path: list[tuple[int | None, Iterator[Node]]] = [(None, iter(edges))]
    while path:
        own, successors = path[-1]
        for node in successors:
            if node not in place:
                starts.append(len(open_nodes))
                place[node] = starts[-1]
                open_nodes.append(node)
                path.append((starts[-1], iter(edges[node])))
                break
            while (earlier := place[node]) is not None and earlier < starts[-1]:
                starts.pop()
        else:
            path.pop()
            if starts and starts[-1] == own:
                group = open_nodes[starts.pop() :]
                del open_nodes[own:]
                place.update(dict.fromkeys(group))
                yield group
