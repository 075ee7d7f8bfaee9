"""The graph, what it takes and yields, and the passes over it."""

from ntc.ir.builder import GraphBuilder
from ntc.ir.graph import Graph, Scope, Weight, Weights
from ntc.ir.signature import Feature, Signature, parse_shape

__all__ = [
    "Feature",
    "Graph",
    "GraphBuilder",
    "Scope",
    "Signature",
    "Weight",
    "Weights",
    "parse_shape",
]
