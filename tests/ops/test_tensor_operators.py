from itertools import permutations

import numpy as np
import pytest
import torch

from ntc.emit import build_module, emit, load_source, read_weights
from ntc.ir import GraphBuilder
from ntc.ops import OPERATORS, ShapeError

SPATIAL = [(4, 13), (4, 12), (4, 1), (4, 7, 6)]
ANY = [(5,), *SPATIAL]
POOLS = [(2, 0), (3, 0), (20, 0), (3, 1), (3, 2), (4, 2), (2, 1), (2, 3), (1, 2)]
CONVS = [(3, 1, 1, 1), (4, 1, 1, 1), (7, 2, 1, 1), (2, 3, 1, 2), (4, 2, 2, 1), (2, 1, 3, 2)]
CASES = [
    *[("conv", (6, *arguments), shape) for arguments in CONVS for shape in SPATIAL],
    *[(name, a, shape) for name in ("maxpool", "avgpool") for a in POOLS for shape in SPATIAL],
    *[("dense", (3,), (5,)), ("gru", (3,), (4, 13)), ("gru", (2,), (1, 1))],
    *[(name, (), shape) for name in ("batchnorm", "layernorm", "flatten") for shape in ANY],
    *[(name, (), shape) for name in ("global_avg", "global_max") for shape in SPATIAL],
    *[("resize", (n,), shape) for n in (1, 5, 12, 29) for shape in SPATIAL],
    *[(name, (2,), shape) for name in ("upsample", "attention") for shape in SPATIAL],
    *[(name, (0.3,), (4, 13)) for name in ("dropout", "random_gain", "random_noise")],
    *[("random_shift", (0.3,), (4, 7, 6)), ("random_flip", (), (5,))],
    *[("random_stretch", (0.3,), (4, 7, 6)), ("random_order", (2,), (4, 13))],
]


def one_operator(name, arguments, shape):
    builder = GraphBuilder(shape)
    builder.apply(OPERATORS[name], 0, arguments)
    return builder.finish(1)


def in_training(name, arguments, x):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return build_module(one_operator(name, arguments, x.shape[1:]))(x)


def test_every_tensor_operator_has_a_case():
    tensor = {n for n, op in OPERATORS.items() if not (op.expression or op.merges)}
    assert tensor == {name for name, _, _ in CASES}


@pytest.mark.parametrize(("name", "arguments", "shape"), CASES, ids=str)
def test_shape_weights_and_numpy_match_torch(name, arguments, shape):
    graph = one_operator(name, arguments, shape)
    module = build_module(graph).double().eval()
    rng = np.random.default_rng(0)
    for key, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            low = 0.5 if key.endswith("var") else -1
            tensor.copy_(torch.tensor(rng.uniform(low, 1, tensor.shape)))
    x = rng.normal(size=(3, *shape))
    expected = module(torch.tensor(x)).detach().numpy()
    assert expected.shape[1:] == graph.shapes[-1]
    assert sum(each.numel() for each in module.parameters()) == graph.params
    assert graph.flops >= 0
    source = load_source(emit(graph, "numpy", weights=read_weights(graph, module)))
    np.testing.assert_allclose(source.network(x), expected, rtol=1e-9, atol=1e-12)
    untrained = load_source(emit(graph, "numpy"))
    assert untrained.forward(x, untrained.init()).shape == expected.shape


@pytest.mark.parametrize(
    ("name", "arguments", "shape", "message"),
    [
        ("conv", (4, 3, 1, 1, 1), (5,), "needs a signal or an image, but gets a vector of 5"),
        ("conv", (4, 3, 1, 1, 2), (3, 9), "3 channels in and 4 out into 2 equal groups"),
        ("dense", (2,), (3, 9), "signal of 3x9: put `global_avg` or `flatten` before it"),
        ("gru", (2,), (1, 8, 8), "needs a signal, but gets an image of 1x8x8"),
        ("attention", (2,), (3, 9), "3 channels equally among 2 heads"),
        ("layernorm", (), (1,), "more than one value"),
        ("maxpool", (2, 0), (), "gets a scalar"),
        ("dropout", (0.1,), (), "gets a scalar"),
        ("batchnorm", (), (), "gets a scalar"),
    ],
)
def test_a_wrong_shape_is_explained(name, arguments, shape, message):
    with pytest.raises(ShapeError, match=message):
        OPERATORS[name].shape(shape, *arguments)


def test_flops_are_twice_the_multiplications_that_torch_counts():
    from torch.utils.flop_counter import FlopCounterMode

    for case in [("conv", (6, 3, 2, 1, 2), (4, 9, 7)), ("dense", (3,), (5,))]:
        graph = one_operator(*case)
        with FlopCounterMode(display=False) as counter:
            build_module(graph)(torch.zeros(1, *case[2]))
        assert graph.flops == counter.get_total_flops()


def test_random_flip_draws_a_sign_per_case_and_channel():
    flipped = in_training("random_flip", (), torch.ones(64, 2, 5))
    assert (flipped == flipped[..., :1]).all()
    assert len(flipped[..., 0].unique(dim=0)) == 4


def test_random_shift_rotates_the_channels_of_a_case_together():
    x = torch.arange(10.0).expand(200, 2, 10)
    shifted = in_training("random_shift", (0.2,), x)
    assert set(shifted[:, 0, 0].tolist()) == {8, 9, 0, 1, 2}
    assert ((shifted[:, :1, :1] + x) % 10 == shifted).all()


def test_random_stretch_plays_the_channels_of_a_case_at_one_speed():
    x = torch.arange(100.0).expand(300, 2, 100)
    stretched = in_training("random_stretch", (0.2,), x)
    speeds = stretched[..., 51] - stretched[..., 50]
    assert [speeds.min(), speeds.max()] == pytest.approx([0.8, 1.2], abs=0.01)
    expected = 50 + speeds[:, :1, None] * (x - 50)
    torch.testing.assert_close(stretched[..., 20:80], expected[..., 20:80], atol=1e-3, rtol=0)


def test_random_order_shuffles_only_the_first_channels():
    x = torch.arange(4.0)[:, None].expand(200, 4, 5)
    orders = in_training("random_order", (3,), x)[..., 0].unique(dim=0)
    assert orders.tolist() == [[*each, 3] for each in permutations(range(3))]


def test_random_gain_and_noise_are_as_large_as_asked():
    x = torch.full((500, 2, 20), 3.0)
    gains = in_training("random_gain", (0.2,), x) / 3
    assert [gains.min(), gains.max()] == pytest.approx([0.8, 1.2], abs=0.01)
    assert in_training("random_noise", (0.1,), x).std() == pytest.approx(0.3, rel=0.05)
