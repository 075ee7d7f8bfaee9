"""A network as stages that work on columns: a column is all the values at one place in time.

Most stages need only a few columns of their operands at once. Those run by turns in one loop along
the signal, so that none of their values is held at full length.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd, prod
from typing import Any, NamedTuple

from ntc.ir.graph import Graph
from ntc.ops import COMMITTEE, CONSTANT, PRODUCT, SUM, WEIGHT, Operator, Shape
from ntc.ops.tensors.convolution import Convolution
from ntc.ops.tensors.filters import trend_width
from ntc.ops.tensors.layers import BATCHNORM
from ntc.ops.tensors.pruned import dilations_for
from ntc.ops.tensors.resampling import pool_axes
from ntc.ops.tensors.windows import Axis

TILE = 4
"""The columns that a convolution makes at once, so that each weight it loads serves several."""


class Window(NamedTuple):
    """Column t reads `extent` columns of an operand, from `t * stride // repeat - before` on."""

    extent: int = 1
    before: int = 0
    stride: int = 1
    repeat: int = 1
    tile: int = 1
    is_padded: bool = False
    """Whether it reads zeros past the operand's end."""

    def start(self, column: Any) -> Any:
        return column * self.stride // self.repeat - self.before

    @property
    def lag(self) -> int:
        """The columns of an operand that must have come, beyond the first, before one is ready."""
        return self.extent - self.before - 1


def _sliding(axis: Axis, **more: Any) -> Window:
    return Window(axis.reach + 1, axis.before, axis.stride, **more)


def _resizing(incoming: Shape, n: int) -> Window:
    stride, repeat = (each // gcd(incoming[-1], n) for each in (incoming[-1], n))
    return Window(-(-stride // repeat) + (repeat > 1), 0, stride, repeat)


def _pooling(incoming: Shape, *arguments: int) -> Window:
    return _sliding(pool_axes(incoming, *arguments)[-1])


REDUCERS = ("global_avg", "global_max", "last_step", "share_above", "mean_above", "position_above")
"""They take columns as these come, and yield a vector at the end."""

_ONE_COLUMN = (
    *("input", "x[...]", "x[:]", "concat", "to_image", "to_signal"),
    *("channelnorm", "gru", "position_encoding", "thresholds", *REDUCERS),
)
_WINDOWS: dict[str, Callable[..., Window]] = {
    **dict.fromkeys(_ONE_COLUMN, lambda *_: Window()),
    "conv": lambda incoming, *arguments: _sliding(
        Convolution(*arguments).axes(incoming)[-1], tile=TILE, is_padded=True
    ),
    "maxpool": _pooling,
    "avgpool": _pooling,
    "upsample": lambda _, factor: Window(repeat=factor),
    "resize": _resizing,
    "difference": lambda _: Window(2),
    "rocket_filters": lambda _, n, dilation, padded: Window(
        8 * dilation + 1, 4 * dilation * padded, is_padded=True
    ),
    "trend_filters": lambda _, size: Window(
        trend_width(size), trend_width(size) // 2, is_padded=True
    ),
}
"""Any other operator needs its operand whole."""

_SCRATCH: dict[str, Callable[..., int]] = {
    "gru": lambda _, n: 7 * n,
    "attention": lambda incoming, _: 2 * prod(incoming) + 4 * incoming[0] + prod(incoming[1:]),
    "spectrum": lambda incoming: 6 * incoming[1],
    "quantiles": lambda incoming, n, size, windows: size or incoming[1],
    "rocket_features": lambda incoming, _: 2 * incoming[1] + 8 * dilations_for(incoming[1])[-1],
    "mean_above": lambda incoming: incoming[0],
    "position_above": lambda incoming: incoming[0],
}


@dataclass
class Stage:
    nodes: list[int]
    """An operator, and then elementwise ones that work on its result in place."""
    operands: list[int]
    """The nodes of other stages that it reads."""
    shape: Shape
    window: Window | None
    """None for a stage that runs once, on whole operands."""
    columns: int
    """Those that it goes through: its own, or a reducer's operand's."""
    scratch: int
    level: int
    """Stages run level by level. Those of an even level share a loop."""

    @property
    def result(self) -> int:
        return self.nodes[-1]

    @property
    def width(self) -> int:
        """The values in a column. 0 for a vector or a scalar."""
        return prod(self.shape[:-1]) if len(self.shape) > 1 else 0


def is_elementwise(operator: Operator) -> bool:
    return bool(operator.expression) or operator in (SUM, PRODUCT, COMMITTEE, BATCHNORM)


def stages_of(graph: Graph) -> list[Stage]:
    """In the order in which they run. The graph has no idle nodes."""
    stages: dict[int, Stage] = {}
    for node, (operator, operands, _, shape) in enumerate(graph.rows):
        others = {each for each in operands if graph.operators[each] not in (WEIGHT, CONSTANT)}
        if is_elementwise(operator) and len(others) == 1:
            host = stages[last := others.pop()]
            is_free = graph.uses[last] == operands.count(last) and host.shape == shape
            if is_free and graph.operands[host.nodes[0]] and (host.width or not host.window):
                host.nodes.append(node)
                host.operands += [each for each in operands if each != last]
                stages[node] = stages.pop(last)
                continue
        stages[node] = _stage(graph, node, [stages[each] for each in operands])
    return sorted(stages.values(), key=lambda stage: (stage.level, stage.nodes[0]))


def _stage(graph: Graph, node: int, sources: list[Stage]) -> Stage:
    operator, operands, arguments, shape = graph.rows[node]
    # A user's elementwise operator may have the name of a built-in one that is not.
    name, incoming = "" if is_elementwise(operator) else operator.name, graph.incoming(node)
    along = incoming if name in REDUCERS else shape
    scratch = _SCRATCH[name](incoming, *arguments) if name in _SCRATCH else 0
    if len(along) > 1 and (not name or name in _WINDOWS):
        window = _WINDOWS[name](incoming, *arguments) if name else Window()
        after = (each.level + (not (each.window and each.width)) for each in sources)
        level = max([0, *after])
        # The input keeps each channel's last value, offset and scale.
        scratch = scratch if node else 3 * shape[0]
        return Stage([node], list(operands), shape, window, along[-1], scratch, level + level % 2)
    level = max([-1, *(each.level for each in sources)]) | 1 if sources else -3  # leaves first
    columns = shape[-1] if len(shape) > 1 else 1
    return Stage([node], list(operands), shape, None, columns, scratch, level)
