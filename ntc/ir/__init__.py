"""The graph, what it takes and yields, and the passes over it."""

# ruff: noqa: F401 (the package offers these names)
from ntc.ir.annotations import Annotations, Constant
from ntc.ir.builder import GraphBuilder
from ntc.ir.graph import Graph, Scope, Weight, Weights
from ntc.ir.signature import Feature, Signature, parse_shape
