"""A rewrite of dilated depthwise convolutions, for which torch has no fast kernel on the CPU."""

from functools import cache

from ntc.ir import Graph
from ntc.ops import Operator
from ntc.ops.tensors.convolution import CONV, Convolution

_HELPER = '''
def by_phases(x, layer, before):
    """With a column for each phase of the dilation, the taps lie next to each other."""
    (size,), (dilation,), length = layer.kernel_size, layer.dilation, x.shape[2]
    x = F.pad(x, (before, dilation * (size - 1) - before + -length % dilation))
    x = x.unflatten(2, (-1, dilation)).contiguous(memory_format=torch.channels_last)
    y = F.conv2d(x, layer.weight[..., None], layer.bias, groups=layer.groups)
    return y.flatten(2)[:, :, :length]
'''


def with_phases(graph: Graph) -> Graph:
    """It has the same weights, and the same outputs and gradients but for rounding."""
    rows = list(graph.rows)
    for index, (operator, operands, arguments, shape) in enumerate(graph.rows):
        if operator is CONV and len(shape) == 2 and index not in graph.shared_layers:
            conv, incoming = Convolution(*arguments), graph.incoming(index)
            if conv.stride == 1 and conv.dilation > 1 and 1 < conv.groups == incoming[0]:
                rows[index] = _phased(conv.axes(incoming)[0].before), operands, arguments, shape
    return Graph(rows, graph.owners, graph.scope_rows, graph.annotations)


@cache
def _phased(before: int) -> Operator:
    return Operator(
        "phased",
        parameters=CONV.parameters,
        weights=CONV.weights,
        layer=CONV.layer,
        torch=f"by_phases($x, $layer, {before})",
        torch_helpers=_HELPER,
    )
