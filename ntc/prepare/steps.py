"""What a step of preparation is, and the steps that make numbers without gaps of raw values."""

from typing import Any, NamedTuple, Protocol

from ntc.ops import Shape
from ntc.prepare.source import Source, literal, per_channel

_BY_NAME = '''\
def by_name(x):
    """A DataFrame's columns in the order of COLUMNS."""
    given = {{name.strip(): name for name in getattr(x, "columns", ()) if isinstance(name, str)}}
    missing = [name for name in COLUMNS if name not in given]
{refusal}    return x if missing else x[[given[name] for name in COLUMNS]]'''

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

_ENCODE = '''\
def encode(position, values):
    """A column as numbers. A word that training did not see is 0 in every category."""
    if position not in CATEGORIES:
        return values.astype(float)
    words = np.array([str(value).strip().removesuffix(".0") for value in values], dtype=str)
    return (words[:, None] == np.array(CATEGORIES[position])).astype(float)'''

_CARRY = '''\
def carry_forward(x):
    """Give each gap the last value before it along the last axis."""
    last = np.where(np.isnan(x), 0, np.arange(x.shape[-1]))
    return np.take_along_axis(x, np.maximum.accumulate(last, axis=-1), axis=-1)'''


class Step(Protocol):
    def numpy(self, source: Source) -> list[str]:
        """Statements that replace the batch `x`. What they need is added to `source`."""


class Arithmetic(Step, Protocol):
    """A step on numbers without gaps. ONNX takes only such numbers, and so has only these steps."""

    def torch(self, x: Any) -> Any: ...


class OrderColumns(NamedTuple):
    names: tuple[str, ...]
    had_header: bool
    """Without one the names are made up, so a table with other names goes by position."""

    def numpy(self, source: Source) -> list[str]:
        source.constants.append(literal("COLUMNS = ", self.names, ""))
        source.functions.append(_BY_NAME.format(refusal=_REFUSAL * self.had_header))
        return ["x = by_name(x)"]


class CheckShape(NamedTuple):
    shape: Shape
    has_words: bool

    def numpy(self, source: Source) -> list[str]:
        sizes = ", ".join(map(str, self.shape))
        return [
            f"x = np.asarray(x, dtype={'object' if self.has_words else 'float'})",
            f"if x.shape[1:] != {self.shape}:",
            f'    raise ValueError(f"expected shape (cases, {sizes}), got {{x.shape}}")',
        ]


class FitLength(NamedTuple):
    shape: Shape

    def numpy(self, source: Source) -> list[str]:
        source.functions.append(_FIT_LENGTH.format(*self.shape))
        return [f"x = np.array([fit_length(case) for case in x]).reshape{(-1, *self.shape)}"]


class EncodeWords(NamedTuple):
    categories: dict[int, tuple[str, ...]]
    """By the position of each text column."""

    def numpy(self, source: Source) -> list[str]:
        entries = [literal(f"{at}: ", words, ",", "    ") for at, words in self.categories.items()]
        source.constants += ["CATEGORIES = {", *entries, "}"]
        source.functions.append(_ENCODE)
        return ["x = np.column_stack([encode(at, values) for at, values in enumerate(x.T)])"]


class CarrySamples:
    def numpy(self, source: Source) -> list[str]:
        source.functions.append(_CARRY)
        return ["if np.isnan(x).any():", "    x = carry_forward(x)"]


class CarryLags(NamedTuple):
    columns: int
    lags: int

    def numpy(self, source: Source) -> list[str]:
        source.functions.append(_CARRY)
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
        source.array("FILL", self.values, per_channel(self.axes))
        return ["x = np.where(np.isnan(x), FILL, x)"]


class SelectLags(NamedTuple):
    positions: tuple[int, ...]

    def numpy(self, source: Source) -> list[str]:
        return [f"x = x[:, {source.array('USED', self.positions)}]"]
