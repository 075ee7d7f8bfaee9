"""Torch text for a trained network on signals that predicts batches faster than the plain one."""

from dataclasses import replace

from ntc.ir import Graph
from ntc.ops import Operator, Shape
from ntc.ops.operator import template
from ntc.ops.tensors.convolution import CONV
from ntc.ops.tensors.resampling import AVGPOOL, GLOBAL_MAX, MAXPOOL

HELPERS = '''
class SignalConv(nn.Conv1d):
    """A Conv1d that runs a batch with its channels innermost in memory, which is faster."""

    def forward(self, x):
        if len(x) < 8:
            return super().forward(x)
        x = x.unsqueeze(2).contiguous(memory_format=torch.channels_last)
        padding = "same" if self.padding == "same" else (0, *self.padding)
        steps = (1, *self.stride), padding, (1, *self.dilation), self.groups
        return F.conv2d(x, self.weight.unsqueeze(2), self.bias, *steps).squeeze(2)

def maxpool(x, size):
    """The maximum of each window, leaving the order of memory as it is."""
    if x.is_contiguous():
        return F.max_pool1d(x, size, ceil_mode=True)
    highest = x[..., ::size].clone()
    for place in range(1, size):
        values = x[..., place::size]
        highest[..., : values.shape[2]].clamp_(min=values)
    return highest

def avgpool(x, size):
    return sum((x[..., place::size] for place in range(1, size)), x[..., ::size]) / size
'''
WIDEST_WINDOW = 8


def _conv_layer(incoming: Shape, *arguments: int) -> str:
    assert CONV.layer
    return template(CONV.layer, incoming, *arguments).template.replace("nn.Conv1d", "SignalConv")


_FASTER = {
    CONV: replace(CONV, layer=_conv_layer, torch_helpers=HELPERS),
    MAXPOOL: replace(MAXPOOL, torch="maxpool($x, $size)", torch_helpers=HELPERS),
    AVGPOOL: replace(AVGPOOL, torch="avgpool($x, $size)", torch_helpers=HELPERS),
    GLOBAL_MAX: replace(GLOBAL_MAX, torch="$x.contiguous().amax(dim=2)"),
}


def tuned_for_torch(graph: Graph) -> Graph:
    """The same nodes and weights."""
    rows = [(_faster(graph, index), *row[1:]) for index, row in enumerate(graph.rows)]
    return Graph(rows, graph.owners, graph.scope_rows, graph.annotations)


def _faster(graph: Graph, index: int) -> Operator:
    operator, _, arguments, _ = graph.rows[index]
    if operator not in _FASTER or len(incoming := graph.incoming(index)) != 2:
        return operator
    if operator is MAXPOOL or operator is AVGPOOL:
        size, stride = arguments[:2]
        is_ragged = operator is AVGPOOL and incoming[1] % size
        if stride not in (0, size) or size > WIDEST_WINDOW or is_ragged:
            return operator
    return _FASTER[operator]
