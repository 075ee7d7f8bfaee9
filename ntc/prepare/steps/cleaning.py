"""The steps that make numbers without gaps of raw values."""

from typing import NamedTuple

from ntc.ops import Shape
from ntc.prepare.source import Source, literal, per_channel

_BY_NAME = '''\
def by_name(x):
    """A DataFrame's columns in the order of COLUMNS."""
    names = [name for name in getattr(x, "columns", ()) if isinstance(name, str)]
    given = {{name: name for name in names}}
    for name in sorted(given.keys() - COLUMNS):
        plain = " ".join(unicodedata.normalize("NFC", name).lower().split())
        given = {{own: name for own in COLUMNS if own.lower() == plain}} | given
{unread}    missing = [name for name in COLUMNS if name not in given]
{refusal}    return x if missing else x[[given[name] for name in COLUMNS]]'''

_UNREAD = """\
    if given and (absent := [name for name in UNREAD if name not in given]):
        return by_name(x.assign(**dict.fromkeys(absent, "")))
"""

_REFUSAL = """\
    if given and missing:
        raise ValueError(f"the table lacks `{'`, `'.join(missing)}`, which the model needs")
"""

_FIT_LENGTH = '''\
def fit_length(case):
    """Cut a long case at the end, and pad a short one with gaps."""
    case = np.asarray(case, dtype=float)
    if case.ndim != 2 or case.shape[0] != {0} or case.shape[1] == 0:
        raise ValueError(f"expected cases of shape ({0}, samples), got {{case.shape}}")
    case = case[:, :{1}]
    return np.pad(case, [(0, 0), (0, {1} - case.shape[1])], constant_values=np.nan)'''

CARRY = '''\
def carry_forward(x):
    """Give each gap the last value before it along the last axis."""
    last = np.where(np.isnan(x), 0, np.arange(x.shape[-1]))
    return np.take_along_axis(x, np.maximum.accumulate(last, axis=-1), axis=-1)'''


class OrderColumns(NamedTuple):
    names: tuple[str, ...]
    had_header: bool
    """Without one the names are made up, so a table with other names goes by position."""
    unread: tuple[str, ...] = ()

    def numpy(self, source: Source) -> list[str]:
        source.constants.append(literal("COLUMNS = ", self.names, ""))
        if optional := bool(self.had_header and self.unread):
            source.constants.append("# The model never reads these, so a DataFrame may lack them.")
            source.constants.append(literal("UNREAD = ", self.unread, ""))
        refusal = _REFUSAL * self.had_header
        source.functions.append(_BY_NAME.format(unread=_UNREAD * optional, refusal=refusal))
        return ["x = by_name(x)"]


class CheckShape(NamedTuple):
    shape: Shape
    has_cells: bool
    """Whether the values may be text, which a later step encodes."""

    def numpy(self, source: Source) -> list[str]:
        sizes = ", ".join(map(str, self.shape))
        convert = ["x = np.asarray(x, dtype=float)"]
        if self.has_cells:
            convert = [
                "cells = np.asarray(x)",
                'x = cells if cells.dtype.kind in "biufO" else np.asarray(x, dtype=object)',
            ]
        return [
            *convert,
            f"if x.shape[1:] != {self.shape}:",
            f'    raise ValueError(f"expected shape (cases, {sizes}), got {{x.shape}}")',
        ]


class FitLength(NamedTuple):
    shape: Shape

    def numpy(self, source: Source) -> list[str]:
        source.functions.append(_FIT_LENGTH.format(*self.shape))
        return [f"x = np.array([fit_length(case) for case in x]).reshape{(-1, *self.shape)}"]


class CarrySamples:
    def numpy(self, source: Source) -> list[str]:
        source.functions.append(CARRY)
        return ["if np.isnan(x).any():", "    x = carry_forward(x)"]


class CarryLags(NamedTuple):
    columns: int
    lags: int

    def numpy(self, source: Source) -> list[str]:
        source.functions.append(CARRY)
        end = self.columns * self.lags
        return [
            "if np.isnan(x).any():",
            f"    past = x[:, :{end}].reshape(-1, {self.columns}, {self.lags})",
            "    past = carry_forward(carry_forward(past[..., ::-1])[..., ::-1])",
            f"    x = np.hstack([past.reshape(len(x), -1), x[:, {end}:]])",
        ]


class FillGaps(NamedTuple):
    values: tuple[float, ...]
    axes: int

    def numpy(self, source: Source) -> list[str]:
        fill = source.array("FILL", self.values, per_channel(self.axes))
        return [f"x = np.where(np.isnan(x), {fill}, x)"]


class SelectLags(NamedTuple):
    positions: tuple[int, ...]

    def numpy(self, source: Source) -> list[str]:
        return [f"x = x[:, {source.array('USED', self.positions)}]"]
