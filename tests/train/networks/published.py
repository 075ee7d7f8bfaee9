"""Published networks in plain torch. Each makes its layers in the order in which it uses them."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class Sum(nn.ModuleList):
    def forward(self, x):
        return sum(branch(x) for branch in self)


def classifier(width, classes):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)


def relu_conv_norm(before, after, size, stride=1):
    conv = nn.Conv2d(before, after, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(nn.ReLU(), conv, nn.BatchNorm2d(after))


class Zero(nn.Module):
    def forward(self, x):
        return torch.zeros_like(x)


OPERATIONS = {
    "none": lambda width: Zero(),
    "skip": lambda width: nn.Identity(),
    "conv1": lambda width: relu_conv_norm(width, width, 1),
    "conv3": lambda width: relu_conv_norm(width, width, 3),
    "pool": lambda width: nn.AvgPool2d(3, 1, 1, count_include_pad=False),
}


class Cell(nn.ModuleList):
    """Node j is the sum of an edge from each earlier node."""

    def __init__(self, edges, width):
        super().__init__(OPERATIONS[name](width) for name in edges)

    def forward(self, x):
        nodes, edges = [x], iter(self)
        for _ in range(3):
            nodes.append(sum(next(edges)(node) for node in nodes))
        return nodes[-1]


def nas_bench_201(edges, cells, classes, width=16):
    layers = [nn.Conv2d(3, width, 3, padding=1, bias=False), nn.BatchNorm2d(width)]
    for stage in range(3):
        if stage:
            half, width = width, 2 * width
            main = nn.Sequential(relu_conv_norm(half, width, 3, 2), relu_conv_norm(width, width, 3))
            shortcut = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(half, width, 1, bias=False))
            layers.append(Sum([main, shortcut]))
        layers += [Cell(edges, width) for _ in range(cells)]
    return nn.Sequential(*layers, nn.BatchNorm2d(width), nn.ReLU(), *classifier(width, classes))


class TemporalBlock(nn.Module):
    """Pads both ends, and chops off the outputs that would see the future."""

    def __init__(self, before, width, size, dilation):
        super().__init__()
        spacing = {"padding": (size - 1) * dilation, "dilation": dilation}
        self.first = nn.Conv1d(before, width, size, **spacing)
        self.second = nn.Conv1d(width, width, size, **spacing)
        self.shortcut = nn.Conv1d(before, width, 1) if before != width else nn.Identity()

    def forward(self, x):
        y = self.first(x)[..., : x.shape[2]].relu()
        y = self.second(y)[..., : x.shape[2]].relu()
        return (y + self.shortcut(x)).relu()


class TCN(nn.Module):
    def __init__(self, channels, width, size, levels, classes):
        super().__init__()
        blocks = [TemporalBlock(width if n else channels, width, size, 2**n) for n in range(levels)]
        self.blocks, self.head = nn.Sequential(*blocks), nn.Linear(width, classes)

    def forward(self, x):
        return self.head(self.blocks(x)[..., -1])


def eegnet(channels, samples, classes, f1=8, d=2):
    f2 = f1 * d
    return nn.Sequential(
        nn.Unflatten(1, (1, channels)),
        nn.ZeroPad2d((31, 32, 0, 0)),
        nn.Conv2d(1, f1, (1, 64), bias=False),
        nn.BatchNorm2d(f1),
        nn.Conv2d(f1, f2, (channels, 1), groups=f1, bias=False),
        *(nn.BatchNorm2d(f2), nn.ELU(), nn.AvgPool2d((1, 4))),
        nn.ZeroPad2d((7, 8, 0, 0)),
        nn.Conv2d(f2, f2, (1, 16), groups=f2, bias=False),
        nn.Conv2d(f2, f2, 1, bias=False),
        *(nn.BatchNorm2d(f2), nn.ELU(), nn.AvgPool2d((1, 8))),
        nn.Flatten(),
        nn.Linear(f2 * samples // 32, classes),
    )


def conv_norm_relu6(before, after, size, stride=1, groups=1):
    conv = nn.Conv2d(before, after, size, stride, size // 2, groups=groups, bias=False)
    return conv, nn.BatchNorm2d(after), nn.ReLU6()


def mobilenet_v2(width, table, last, classes):
    """A row of the table has the expansion, channels, number of blocks and first stride."""
    layers = [*conv_norm_relu6(3, width, 3, 2)]
    for expansion, after, count, first_stride in table:
        for stride in [first_stride] + [1] * (count - 1):
            wide = expansion * width
            block = nn.Sequential(
                *conv_norm_relu6(width, wide, 1),
                *conv_norm_relu6(wide, wide, 3, stride, groups=wide),
                nn.Conv2d(wide, after, 1, bias=False),
                nn.BatchNorm2d(after),
            )
            layers.append(Sum([nn.Identity(), block]) if (stride, width) == (1, after) else block)
            width = after
    return nn.Sequential(*layers, *conv_norm_relu6(width, last, 1), *classifier(last, classes))


class Transformer(nn.Module):
    def __init__(self, channels, patch, width, heads, hidden, layers, classes):
        super().__init__()
        self.patch, self.width = patch, width
        self.embed = nn.Linear(channels * patch, width)
        options = {"batch_first": True, "norm_first": True, "activation": self.gelu}
        self.encoders = nn.Sequential(
            *(nn.TransformerEncoderLayer(width, heads, hidden, 0, **options) for _ in range(layers))
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, classes)

    @staticmethod
    def gelu(x):
        return F.gelu(x, approximate="tanh")

    def forward(self, x):
        tokens = self.embed(x.unfold(2, self.patch, self.patch).transpose(1, 2).flatten(2))
        encoding = [
            [
                wave(position / 10000 ** (2 * pair / self.width))
                for pair in range(self.width // 2)
                for wave in (math.sin, math.cos)
            ]
            for position in range(tokens.shape[1])
        ]
        return self.head(self.norm(self.encoders(tokens + x.new_tensor(encoding))).mean(1))

    def in_order_of_use(self):
        yield self.embed
        for each in self.encoders:
            yield from (each.norm1, each.self_attn, each.norm2, each.linear1, each.linear2)
        yield from (self.norm, self.head)
