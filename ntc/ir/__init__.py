"""The graph, what it takes and yields, and the record of how data is prepared for it."""

from ntc.ir.builder import GraphBuilder
from ntc.ir.graph import Graph, Node, Scope, Weight, Weights
from ntc.ir.signature import Feature, Signature, parse_shape

__all__ = [
    "Feature",
    "Graph",
    "GraphBuilder",
    "Node",
    "Scope",
    "Signature",
    "Weight",
    "Weights",
    "parse_shape",
]
