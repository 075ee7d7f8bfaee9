"""Dropout and augmentation: random while training, and absent afterwards."""

from collections.abc import Callable

from ntc.ops.operator import Parameter, ParameterKind, define
from ntc.ops.shapes import Shape, ShapeError, describe, not_scalar, spatial

TORCH_HELPERS = '''
def draw_per_channel(x):
    """A number between -1 and 1 for each case and channel."""
    return x.new_empty(x.shape[:2] + (1,) * (x.ndim - 2)).uniform_(-1, 1)

def random_flip(x, training):
    return torch.where(draw_per_channel(x) < 0, -x, x) if training else x

def random_gain(x, share, training):
    return x * (1 + share * draw_per_channel(x)) if training else x

def random_noise(x, share, training):
    if not training:
        return x
    level = x.detach().square().mean(tuple(range(1, x.ndim)), keepdim=True).sqrt()
    return x + share * level * torch.randn_like(x)

def random_shift(x, share, training):
    """Rotate each case by up to a share of its length, either way."""
    if not training:
        return x
    for axis in range(2, x.ndim):
        x = x.transpose(axis, -1)
        length = x.shape[-1]
        most = round(share * length)
        shifts = torch.randint(-most, most + 1, (len(x),) + (1,) * (x.ndim - 1), device=x.device)
        positions = (torch.arange(length, device=x.device) + shifts) % length
        x = x.gather(-1, positions.expand_as(x)).transpose(axis, -1)
    return x

def random_stretch(x, share, training):
    """Play each case up to a share faster or slower, about its middle. The ends wrap round."""
    if not training:
        return x
    speeds = 1 + share * draw_per_channel(x[:, :1])
    for axis in range(2, x.ndim):
        x = x.transpose(axis, -1)
        length = x.shape[-1]
        places = length / 2 + speeds * (torch.arange(length, device=x.device) - length / 2)
        before = places.floor()
        ends = [x.gather(-1, ((before.long() + step) % length).expand_as(x)) for step in (0, 1)]
        x = torch.lerp(*ends, places - before).transpose(axis, -1)
    return x

def random_order(x, n, training):
    """Shuffle the first n channels of each case."""
    if not training:
        return x
    order = draw_per_channel(x[:, :n]).argsort(dim=1).expand_as(x[:, :n])
    return torch.cat([x.gather(1, order), x[:, n:]], dim=1)
'''


def _has_channels(incoming: Shape, n: int) -> Shape:
    if n > not_scalar(incoming)[0]:
        raise ShapeError(f"needs {n} channels, but gets {describe(incoming)}")
    return incoming


def _stochastic(
    function: str, parameter: str | None, summary: str, shape: Callable[..., Shape] = not_scalar
) -> None:
    kind: ParameterKind = "count" if parameter == "n" else "share"
    define(
        function.removeprefix("F."),
        summary,
        (Parameter(parameter, kind),) if parameter else (),
        shape,
        flops=lambda *_: 0,
        torch=f"{function}($x, {f'${parameter}, ' if parameter else ''}self.training)",
        torch_helpers=TORCH_HELPERS,
        training_only=True,
    )


_stochastic("F.dropout", "p", "Zeroes each value with probability `p`, and scales up the rest")
_stochastic("random_flip", None, "Flips the sign of each channel of each case, half of the time")
_stochastic(
    "random_shift", "share", "Rotates each case by up to `share` of its length, either way", spatial
)
_stochastic("random_stretch", "share", "Plays each case up to `share` faster or slower", spatial)
_stochastic("random_order", "n", "Shuffles the first `n` channels of each case", _has_channels)
_stochastic("random_gain", "share", "Scales each channel of each case by 1, give or take `share`")
_stochastic(
    "random_noise", "share", "Adds Gaussian noise at `share` of each case's root mean square"
)
