from itertools import permutations
from random import Random

import numpy as np
import pytest
import torch

from ntc.diagnostics import GrammarError
from ntc.emit import build_module, emit, load_source, read_weights
from ntc.grammar import parse_grammar
from ntc.ir import GraphBuilder, Signature
from ntc.ops import OPERATORS, ShapeError
from ntc.ops.tensors.convolution import Convolution
from ntc.space import Space

SPATIAL = [(4, 13), (4, 12), (4, 1), (4, 7, 6)]
ANY = [(5,), *SPATIAL]
POOLS = [(2, 0), (3, 0), (20, 0), (3, 1), (3, 2), (4, 2), (2, 1), (2, 3), (1, 2), (5, 4)]
CONVS = [(3, 1, 1, 1), (4, 1, 1, 1), (7, 2, 1, 1), (2, 3, 1, 2), (4, 2, 2, 1), (2, 1, 3, 2)]
OPTIONS = [
    Convolution(6, 4, stride=4),
    Convolution(6, 6, stride=6, bias=0),
    Convolution(6, 4, stride=4, centred=1),
    Convolution(6, 3, dilation=2, causal=1),
    Convolution(6, 4, stride=3, causal=1, bias=0),
    Convolution(6, 1, stride=2, causal=1),
]
RECTANGLES = [
    ("conv", Convolution(6, 4, height=1)),
    ("conv", Convolution(6, 1, height=7, vertical_stride=7, groups=2)),
    ("conv", Convolution(6, 3, stride=2, height=2, vertical_stride=1, causal=1)),
    *[
        (name, arguments)
        for name in ("maxpool", "avgpool")
        for arguments in [(4, 0, 1), (3, 2, 1, 1), (2, 0, 3, 1), (4, 3, 2), (1, 2, 4, 3, 1)]
    ],
]
CASES = [
    *[("conv", tuple(arguments), shape) for arguments in OPTIONS for shape in SPATIAL],
    *[(name, tuple(a), shape) for name, a in RECTANGLES for shape in [(4, 7, 6), (2, 8, 9)]],
    *[(name, (), shape) for name in ("channelnorm", "position_encoding") for shape in SPATIAL],
    *[("last_step", (), (4, 13)), ("to_image", (), (4, 13)), ("to_signal", (), (4, 7, 6))],
    *[("conv", (6, *arguments), shape) for arguments in CONVS for shape in SPATIAL],
    *[(name, a, shape) for name in ("maxpool", "avgpool") for a in POOLS for shape in SPATIAL],
    *[("rocket_filters", a, (c, 19)) for a in [(84,), (5, 2, 0), (3, 19)] for c in (1, 3)],
    *[("trend_filters", (size,), (2, 13)) for size in (2, 6, 16)],
    *[(name, (), (4, n)) for name in ("difference", "spectrum") for n in (2, 13)],
    *[(f"{name}_above", (), (4, 3)) for name in ("share", "mean", "position")],
    *[("quantiles", arguments, (4, 13)) for arguments in [(1,), (13,), (3, 6, 4), (1, 1, 13)]],
    *[("thresholds", (3,), shape) for shape in ANY],
    *[("rocket_features", (90,), shape) for shape in [(1, 1), (1, 40), (3, 19), (18, 9)]],
    ("stumps", (7,), (5,)),
    ("ridge", (3,), (5,)),
    *[("dense", (3,), (5,)), ("gru", (3,), (4, 13)), ("gru", (2,), (1, 1))],
    *[(name, (), shape) for name in ("batchnorm", "layernorm", "flatten") for shape in ANY],
    *[(name, (), shape) for name in ("global_avg", "global_max") for shape in SPATIAL],
    *[("resize", (n,), shape) for n in (1, 5, 12, 29) for shape in SPATIAL],
    *[(name, (2,), shape) for name in ("upsample", "attention") for shape in SPATIAL],
    *[(name, (0.3,), (4, 13)) for name in ("dropout", "random_gain", "random_noise")],
    *[("random_shift", (0.3,), (4, 7, 6)), ("random_flip", (), (5,))],
    *[("random_stretch", (0.3,), (4, 7, 6)), ("random_order", (2,), (4, 13))],
]


def with_defaults(name, arguments):
    return (*arguments, *(each.default for each in OPERATORS[name].parameters[len(arguments) :]))


def one_operator(name, arguments, shape):
    builder = GraphBuilder(shape)
    builder.apply(OPERATORS[name], 0, with_defaults(name, arguments))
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
        if tensor.is_floating_point() and not key.endswith("kept"):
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
        ("channelnorm", (), (1, 9), "more than one channel"),
        ("channelnorm", (), (5,), "needs a signal or an image"),
        ("position_encoding", (), (5,), "needs a signal or an image"),
        ("last_step", (), (1, 8, 8), "needs a signal, but gets an image of 1x8x8"),
        ("to_image", (), (1, 8, 8), "needs a signal, but gets an image of 1x8x8"),
        ("to_signal", (), (3, 9), "needs an image, but gets a signal of 3x9"),
        ("conv", Convolution(4, 3, height=1), (3, 9), "`height`, but gets a signal of 3x9: put"),
        ("avgpool", (2, 0, 0, 2), (3, 9), "`vertical_stride`, but gets a signal"),
        ("conv", Convolution(4, 3, causal=1, centred=1), (3, 9), "both `causal` and `centred`"),
        ("maxpool", (2, 0), (), "gets a scalar"),
        ("dropout", (0.1,), (), "gets a scalar"),
        ("batchnorm", (), (), "gets a scalar"),
    ],
)
def test_a_wrong_shape_is_explained(name, arguments, shape, message):
    with pytest.raises(ShapeError, match=message):
        OPERATORS[name].shape(shape, *with_defaults(name, arguments))


def test_flops_are_twice_the_multiplications_that_torch_counts():
    from torch.utils.flop_counter import FlopCounterMode

    convs = [case for case in CASES if case[0] == "conv" and case[2] == (4, 7, 6)]
    for case in [*convs, ("conv", (6, 3, 2, 1, 2), (4, 9, 7)), ("dense", (3,), (5,))]:
        graph = one_operator(*case)
        with FlopCounterMode(display=False) as counter:
            build_module(graph)(torch.zeros(1, *case[2]))
        assert graph.flops == counter.get_total_flops()


def samples_read(name, arguments, shape):
    """For each output, whether each sample of a single channel can change it."""
    graph = one_operator(name, arguments, (1, *shape))
    module = build_module(graph).requires_grad_(False)
    for key, tensor in module.state_dict().items():
        tensor.fill_(key.endswith("weight"))
    impulses = torch.eye(np.prod(shape)).reshape(-1, 1, *shape)
    return (module(impulses).flatten(1) > 0).T.numpy()


@pytest.mark.parametrize("name", ["conv", "maxpool", "avgpool"])
def test_windows_that_cover_their_stride_read_every_sample_and_move_only_if_they_must(name):
    moved = 0
    for size, stride in [(2, 2), (3, 3), (4, 3), (4, 4), (5, 4), (6, 2), (7, 5), (16, 16)]:
        for shape in [(1,), *[(n,) for n in range(16, 21)], (12, 9)]:
            arguments = with_defaults(name, (1, size, stride)[name != "conv" :])
            read = samples_read(name, arguments, shape)
            centred = samples_read(name, (*arguments[:-1], 1), shape)
            assert read.any(axis=0).all()
            assert (read == centred).all() == centred.any(axis=0).all()
            moved += (read != centred).any()
    assert moved > 5


def test_a_stride_as_long_as_the_kernel_cuts_patches():
    assert (samples_read("conv", (1, 16, 16), (256,)) == np.eye(16).repeat(16, axis=1)).all()


@pytest.mark.parametrize("length", [12, 13])
@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(3, 1, 1), (2, 1, 4), (4, 3, 1), (1, 2, 1)]
)
def test_a_causal_window_ends_on_its_own_sample(size, stride, dilation, length):
    read = samples_read("conv", Convolution(1, size, stride, dilation, causal=1), (length,))
    ends = range(length - 1, -1, -stride)[::-1]
    expected = [sorted(range(end, -1, -dilation)[:size]) for end in ends]
    assert [row.nonzero()[0].tolist() for row in read] == expected


@pytest.mark.parametrize("call", ["conv(2, 6, stride=5)", "conv(2, 5, stride=3, causal=1)"])
def test_a_shared_convolution_places_its_windows_for_each_length(call):
    uses = "concat((resize(10 + i) -> f -> flatten){i: 5})"
    grammar = parse_grammar(f"let f = shared({call})\nstart = {uses} -> dense(outputs)")
    graph = Space(grammar, Signature((3, 20), 2)).derive(Random(0)).graph
    module, x = build_module(graph).double(), np.random.default_rng(0).normal(size=(4, 3, 20))
    source = load_source(emit(graph, "numpy", weights=read_weights(graph, module)))
    np.testing.assert_allclose(module(torch.tensor(x)).detach(), source.forward(x), atol=1e-12)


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


@pytest.mark.parametrize(
    ("call", "place", "message"),
    [
        ("conv(4, 3, causal=2)", "2", "`causal` of `conv` must be 0 or 1, not 2"),
        ("conv(4, 3, bias=0.5)", "0.5", "`bias` of `conv` must be 0 or 1, not 0.5"),
        ("avgpool(2, height=0)", "0", "`height` of `avgpool` must be a whole number from 1, not 0"),
        ("to_signal", "to_signal", "`to_signal` needs an image, but gets a signal of 3x9"),
    ],
)
def test_a_mistake_is_shown_at_its_place(call, place, message):
    with pytest.raises(GrammarError) as failure:
        grammar = parse_grammar(f"start = {call} -> flatten -> dense(1)")
        Space(grammar, Signature((3, 9), 1)).derive(Random(0))
    found = failure.value.diagnostics[0]
    assert (found.labels[0].span.text, found.message) == (place, message)
