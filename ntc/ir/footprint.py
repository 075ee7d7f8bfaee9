"""The bytes of RAM and flash that a model's data takes in the C export."""

from math import prod
from typing import NamedTuple

from ntc.ir.builder import without_identities
from ntc.ir.graph import Graph
from ntc.ir.signature import Signature
from ntc.ops import INDEX
from ntc.ops.tensors.convolution import CONV, Convolution
from ntc.ops.tensors.filters import ROCKET_FILTERS, trend_width
from ntc.ops.tensors.layers import BATCHNORM
from ntc.ops.tensors.pruned import dilations_for

MOST_LANES = 16
"""The channels that a convolution works on at once, on a processor with wide vectors."""


class Footprint(NamedTuple):
    ram: int
    flash: int


def why_no_c(graph: Graph) -> str | None:
    lacking = [
        f"`{each.name}`"
        for each in dict.fromkeys(graph.operators)
        if not (each.is_built_in or each.expression or each.training_only)
    ]
    cause = f"there is no C for {', '.join(lacking)}: an operator of yours needs an `expression`"
    return cause if lacking else None


def footprint(graph: Graph, signature: Signature) -> Footprint | None:
    """With the weights as floats. It needs none of their values, so it can bound a search."""
    if why_no_c(graph):
        return None
    held, stored = signature.reserved
    if graph.is_tree:
        features = len(features_read(graph))
        held += features + graph.shapes[-1][0]
        return Footprint(8 * held, 8 * (stored + len(graph.owners) + 6 * features))
    from ntc.ir.memory import MemoryPlan

    graph = without_identities(graph, training=False)
    plan, first = MemoryPlan(graph), graph.shapes[0]
    signals = len(plan.signals)
    stored += 6 * signals + (4 if len(first) > 1 else 7) * first[0] + 7 * graph.covariates
    stored += sum(_trained_numbers(graph, owner) for owner in graph.owners)
    fixed = sum(_fixed_bytes(graph, node) for node in range(len(graph.rows)))
    return Footprint(4 * (held + plan.size + 2 * signals), 4 * stored + -(-fixed // 4) * 4)


def features_read(graph: Graph) -> list[int]:
    """By a tree, which is spared the preparation of the others."""
    return sorted({row[2][0] for row in graph.rows if row[0] is INDEX})


def is_depthwise(conv: Convolution, channels_in: int) -> bool:
    return conv.groups == conv.channels == channels_in > 1


def lanes_of(conv: Convolution) -> int:
    return min(MOST_LANES, 1 << (conv.channels // conv.groups - 1).bit_length())


def spare_weights(conv: Convolution) -> int:
    """Zeros after a kernel, which the idle lanes read."""
    return -(conv.channels // conv.groups) % lanes_of(conv)


def _trained_numbers(graph: Graph, owner: int) -> int:
    operator, _, arguments, shape = graph.rows[owner]
    if operator is BATCHNORM:
        return 2 * shape[0]
    spare = spare_weights(Convolution(*arguments)) if operator is CONV else 0
    return spare + sum(prod(tensor.shape) for tensor in graph.tensors(owner).values())


def _fixed_bytes(graph: Graph, node: int) -> int:
    operator, _, arguments, _ = graph.rows[node]
    if operator.expression:
        return 0
    if operator.name == "rocket_filters":
        channels = graph.incoming(node)[0]
        return arguments[0] * (3 + channels * (channels > 1))
    if operator.name == "rocket_features":
        return 3 * ROCKET_FILTERS + 4 * len(dilations_for(graph.incoming(node)[1]))
    return 12 * trend_width(*arguments) if operator.name == "trend_filters" else 0
