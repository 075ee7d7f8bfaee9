"""Layers in which a position sees far along the sequence: a GRU and self-attention."""

from math import prod

from ntc.ops.operator import Parameter, Tensor, define
from ntc.ops.shapes import Shape, ShapeError, signal, spatial

TORCH_HELPERS = '''
class ChannelsFirstGRU(nn.GRU):
    """A GRU from (cases, channels, samples) to its state after each sample."""

    def forward(self, x):
        states, _ = super().forward(x.permute(2, 0, 1))
        return states.permute(1, 2, 0)

class SelfAttention(nn.Module):
    """Every position attends to every position, through each head's share of the channels."""

    def __init__(self, channels, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(channels, 3 * channels)
        self.out = nn.Linear(channels, channels)

    def forward(self, x):
        qkv = self.qkv(x.flatten(2).mT).unflatten(2, (3, self.heads, -1))
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4).unbind()
        mixed = F.scaled_dot_product_attention(queries, keys, values)
        return self.out(mixed.transpose(1, 2).flatten(2)).mT.reshape(x.shape)

def position_encoding(x):
    """Add sines and cosines of each position, which slow down from pair to pair of channels."""
    channel = torch.arange(x.shape[1], dtype=x.dtype, device=x.device)[:, None]
    position = torch.arange(x.shape[2:].numel(), dtype=x.dtype, device=x.device)
    angles = position * 10000.0 ** ((channel % 2 - channel) / x.shape[1])
    return x + torch.where(channel % 2 == 0, angles.sin(), angles.cos()).reshape(x.shape[1:])
'''

NUMPY_HELPERS = '''
def gru(x, layer):
    """The state of a GRU after each sample."""
    driven = x.transpose(2, 0, 1) @ layer["weight_ih_l0"].T + layer["bias_ih_l0"]
    n = driven.shape[2] // 3
    state, states = np.zeros((len(x), n)), []
    for new in driven:
        old = state @ layer["weight_hh_l0"].T + layer["bias_hh_l0"]
        reset, keep = np.hsplit(sigmoid(new[:, :-n] + old[:, :-n]), 2)
        state = keep * state + (1 - keep) * np.tanh(new[:, -n:] + reset * old[:, -n:])
        states.append(state)
    return np.stack(states, axis=2)

def attention(x, layer, heads):
    """Every position attends to every position, through each head's share of the channels."""
    cases, channels = x.shape[:2]
    qkv = layer["qkv.weight"] @ x.reshape(cases, channels, -1) + layer["qkv.bias"][:, None]
    qkv = qkv.reshape(cases, 3, heads, channels // heads, -1)
    mixed = np.empty_like(qkv[:, 0])
    for case, head in np.ndindex(cases, heads):  # one square of scores at a time
        queries, keys, values = qkv[case, :, head]
        scores = keys.T @ queries / np.sqrt(len(keys))
        shares = np.exp(scores - scores.max(axis=0))
        mixed[case, head] = values @ shares / shares.sum(axis=0)
    y = layer["out.weight"] @ mixed.reshape(cases, channels, -1) + layer["out.bias"][:, None]
    return y.reshape(x.shape)

def position_encoding(x):
    """Add sines and cosines of each position, which slow down from pair to pair of channels."""
    channel = np.arange(x.shape[1])[:, None]
    angles = np.arange(np.prod(x.shape[2:])) * 10000.0 ** ((channel % 2 - channel) / x.shape[1])
    return x + np.where(channel % 2 == 0, np.sin(angles), np.cos(angles)).reshape(x.shape[1:])
'''


def _gru_weights(incoming: Shape, n: int) -> dict[str, Tensor]:
    return {
        "weight_ih_l0": Tensor((3 * n, incoming[0])),
        "weight_hh_l0": Tensor((3 * n, n)),
        "bias_ih_l0": Tensor((3 * n,)),
        "bias_hh_l0": Tensor((3 * n,)),
    }


def _attention_shape(incoming: Shape, heads: int) -> Shape:
    if spatial(incoming)[0] % heads:
        raise ShapeError(f"cannot share {incoming[0]} channels equally among {heads} heads")
    return incoming


def _attention_weights(incoming: Shape, heads: int) -> dict[str, Tensor]:
    channels = incoming[0]
    return {
        "qkv.weight": Tensor((3 * channels, channels)),
        "qkv.bias": Tensor((3 * channels,)),
        "out.weight": Tensor((channels, channels)),
        "out.bias": Tensor((channels,)),
    }


def _attention_flops(incoming: Shape, heads: int) -> int:
    channels, positions = incoming[0], prod(incoming[1:])
    return 8 * channels**2 * positions + (4 * channels + 3 * heads) * positions**2


define(
    "gru",
    "A GRU along a signal. Its `n` channels out are the state after each sample",
    (Parameter("n"),),
    lambda incoming, n: (n, signal(incoming)[1]),
    _gru_weights,
    lambda incoming, n: incoming[1] * n * (6 * (incoming[0] + n) + 10),
    layer="ChannelsFirstGRU($in_channels, $n)",
    numpy="gru($x, $layer)",
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
)
define(
    "attention",
    "Self-attention among all positions, blind to their order. It keeps the shape",
    (Parameter("heads"),),
    _attention_shape,
    _attention_weights,
    _attention_flops,
    layer="SelfAttention($in_channels, $heads)",
    numpy="attention($x, $layer, heads=$heads)",
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
)
define(
    "position_encoding",
    "Adds fixed sines and cosines of the position to the channels, as in the first transformer",
    shape=spatial,
    torch="position_encoding($x)",
    numpy="position_encoding($x)",
    torch_helpers=TORCH_HELPERS,
    numpy_helpers=NUMPY_HELPERS,
)
