import pytest
import torch

from ntc.emit import build_module, read_weights
from ntc.train.networks.fusion.depthwise import with_phases


@pytest.mark.parametrize("length", [1, 12, 13])
@pytest.mark.parametrize("arguments", ["3, 4, dilation=3", "6, 3, dilation=2, causal=1, bias=0"])
def test_phases_give_the_outputs_and_gradients_of_the_source(graph_of, arguments, length):
    graph = graph_of(f"conv({arguments}, groups=3) -> flatten -> dense(outputs)", (3, length))
    rewritten, source = with_phases(graph), build_module(graph)
    assert rewritten.operators != graph.operators
    x, found = torch.randn(4, 3, length, requires_grad=True), []
    for module in (source, build_module(rewritten, read_weights(graph, source))):
        y = module(x)
        found.append([y, *torch.autograd.grad(y.square().sum(), [x, *module.parameters()])])
    torch.testing.assert_close(*found)
