"""The numpy source around a network: from raw values to its input, and on to the user's units."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ntc.ir import Feature
from ntc.prepare.preparation import Column, Forecast, Preparation, Signal

WIDTH = 96

CARRY = '''\
def carry_forward(x):
    """Give each gap the last value before it along the last axis."""
    last = np.where(np.isnan(x), 0, np.arange(x.shape[-1]))
    return np.take_along_axis(x, np.maximum.accumulate(last, axis=-1), axis=-1)'''

ENCODE = '''\
def encode(position, values):
    """A column as numbers. A word that training did not see is 0 in every category."""
    if position not in CATEGORIES:
        return values.astype(float)
    words = np.array([str(value).strip().removesuffix(".0") for value in values], dtype=str)
    return (words[:, None] == np.array(CATEGORIES[position])).astype(float)'''

FIT_LENGTH = '''\
def fit_length(case):
    """Cut a long case at the end, and pad a short one with gaps."""
    case = np.asarray(case, dtype=float)
    if case.ndim != 2 or case.shape[0] != {channels} or case.shape[1] == 0:
        raise ValueError(f"expected cases of shape ({channels}, samples), got {{case.shape}}")
    case = case[:, :{length}]
    return np.pad(case, [(0, 0), (0, {length} - case.shape[1])], constant_values=np.nan)'''

CLASSIFY = '''\
def predict_proba(x):
    """The probability of each of LABELS, a row per case."""
    logits = forward(prepare(x))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)'''


@dataclass
class _Source:
    constants: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)

    def array(self, name: str, values: Sequence[object], suffix: str = "", why: str = "") -> str:
        """Define a constant, and return its name."""
        if why:
            self.constants.append(f"# {why}")
        self.constants.append(_literal(f"{name} = np.array(", values, f"){suffix}"))
        return name

    def function(self, head: str, summary: str, body: Iterable[str]) -> None:
        lines = "\n".join([f'"""{summary}"""', *body])
        self.functions.append(f"def {head}:\n{textwrap.indent(lines, '    ')}")


def wrapper_source(preparation: Preparation) -> str:
    """Top-level code that defines `prepare` and `predict`, given `np` and `forward`."""
    source = _Source()
    forecast = preparation.forecast
    cleaning = _cleaning(source, preparation)
    scaling = _scaling(source, preparation)
    if forecast and forecast.horizon > 1:
        source.function("clean(x)", "Raw values as numbers without gaps.", [*cleaning, "return x"])
        source.function("next_input(x)", "The network's input for the next step.", scaling)
        body = ["return next_input(clean(x))"]
        source.function("prepare(x)", "Raw values as the network's input for step 1.", body)
        _rolling(source, preparation, forecast)
    else:
        source.function("prepare(x)", "Raw values as the network's input.", cleaning + scaling)
        _one_step(source, preparation)
    return "\n\n\n".join(["\n".join(source.constants), *source.functions]) + "\n"


def _cleaning(source: _Source, preparation: Preparation) -> list[str]:
    signal, slots = preparation.signal, preparation.slots
    shape = (len(slots), *(signal.size if signal else ()))
    sizes = ", ".join(map(str, shape))
    words = {at: column.categories for at, (column, _) in enumerate(slots) if column.categories}
    if signal and signal.any_length:
        source.functions.append(FIT_LENGTH.format(channels=shape[0], length=shape[1]))
        lines = [f"x = np.array([fit_length(case) for case in x]).reshape(-1, {sizes})"]
    else:
        lines = [
            f"x = np.asarray(x, dtype={'object' if words else 'float'})",
            f"if x.shape[1:] != {shape}:",
            f'    raise ValueError(f"expected shape (cases, {sizes}), got {{x.shape}}")',
        ]
    if not (signal or preparation.forecast):
        source.constants.append(_literal("COLUMNS = ", [column.name for column, _ in slots], ""))
        by_name = 'if set(COLUMNS) <= set(getattr(x, "columns", ())):  # a DataFrame goes by name'
        lines = [by_name, "    x = x[COLUMNS]", *lines]
    if words:
        entries = [_literal(f"{at}: ", names, ",", "    ") for at, names in words.items()]
        source.constants += ["CATEGORIES = {", *entries, "}"]
        source.functions.append(ENCODE)
        lines.append("x = np.column_stack([encode(at, values) for at, values in enumerate(x.T)])")
    if signal and len(signal.size) == 1:
        source.functions.append(CARRY)
        lines += ["if np.isnan(x).any():", "    x = carry_forward(x)"]
    if preparation.forecast and (window := len(preparation.forecast.window)) > 1:
        columns = len(preparation.lagged)
        source.functions.append(CARRY)
        lines += [
            "if np.isnan(x).any():",
            f"    past = x[:, :{columns * window}].reshape(-1, {columns}, {window})",
            "    past = carry_forward(carry_forward(past[..., ::-1])[..., ::-1])",
            f"    x = np.hstack([past.reshape(len(x), -1), x[:, {columns * window}:]])",
        ]
    fills = [column.fill for column, _ in slots for _ in column.feature_names()]
    source.array("FILL", fills, _per_channel(signal))
    return [*lines, "x = np.where(np.isnan(x), FILL, x)"]


def _scaling(source: _Source, preparation: Preparation) -> list[str]:
    signal, features = preparation.signal, preparation.signature.features
    if signal and preparation.per_case:
        axis = 2 if len(signal.size) == 1 else (2, 3)
        return [
            f"flat = np.ptp(x, axis={axis}, keepdims=True) == 0",
            f"x = np.where(flat, 0.0, x - x.mean(axis={axis}, keepdims=True))",
            f"return x / np.where(flat, 1.0, x.std(axis={axis}, keepdims=True))",
        ]
    value = "x"
    if features != preparation.encoded:
        places = {feature: at for at, feature in enumerate(preparation.encoded)}
        value = f"x[:, {source.array('USED', [places[feature] for feature in features])}]"
    if any(preparation.input_offset):
        offset = source.array("INPUT_OFFSET", preparation.input_offset, _per_channel(signal))
        value = f"({value} - {offset})"
    if any(scale != 1 for scale in preparation.input_scale):
        value += f" / {source.array('INPUT_SCALE', preparation.input_scale, _per_channel(signal))}"
    elif value.startswith("("):
        value = value[1:-1]
    return [f"return {value}"]


def _in_user_units(source: _Source, preparation: Preparation, value: str) -> str:
    if any(scale != 1 for scale in preparation.target_scale):
        value += f" * {source.array('TARGET_SCALE', preparation.target_scale)}"
    if any(preparation.target_offset):
        value += f" + {source.array('TARGET_OFFSET', preparation.target_offset)}"
    return value


def _one_step(source: _Source, preparation: Preparation) -> None:
    if preparation.labels:
        source.array("LABELS", preparation.labels)
        source.functions.append(CLASSIFY)
        summary, scores = "The most probable label of each case.", "predict_proba(x)"
        if preparation.class_weights:
            summary = "The label of each case whose probability times its class weight is highest."
            scores = f"({scores} * {source.array('CLASS_WEIGHTS', preparation.class_weights)})"
        source.function("predict(x)", summary, [f"return LABELS[{scores}.argmax(axis=1)]"])
        return
    body = [
        f"y = {_in_user_units(source, preparation, 'forward(prepare(x))')}",
        "return y[:, 0]" if preparation.outputs == 1 else "return y",
    ]
    source.function("predict(x)", "The prediction for each case, in the target's units.", body)


def _rolling(source: _Source, preparation: Preparation, forecast: Forecast) -> None:
    places = {feature: at for at, feature in enumerate(preparation.encoded)}
    moving = preparation.targets + preparation.drivers
    newest = [places[Feature(name, 1)] for name in moving]

    def follows(feature: Feature) -> int:
        if feature.lag == 1 and feature.name in moving:
            return len(places) + moving.index(feature.name)
        return places.get(Feature(feature.name, (feature.lag or 0) - 1), places[feature])

    step = [f"y = {_in_user_units(source, preparation, 'forward(next_input(x))')}"]
    if preparation.drivers:
        constants, *weights = zip(*forecast.autoregressions, strict=True)
        own = [list(range(at, at + len(weights))) for at in newest[preparation.outputs :]]
        source.array("DRIVERS", own, why="The other inputs go on by linear autoregression.")
        source.array("DRIVER_WEIGHTS", list(zip(*weights, strict=True)))
        source.array("DRIVER_BIAS", constants)
        step.append("y = np.hstack([y, (x[:, DRIVERS] * DRIVER_WEIGHTS).sum(2) + DRIVER_BIAS])")
    source.array("NEWEST", newest)
    source.array("NEXT", [follows(f) for f in places], why="Where a step moves each value from.")
    source.array("REACH", forecast.reach, why="How far each step may lie from the newest value.")
    source.array("PEAK", forecast.peak)
    outputs = preparation.outputs
    step += [
        "y = np.fmin(np.fmax(y, origin - growth * reach), origin + growth * reach)",
        f"steps.append(y[:, {0 if outputs == 1 else f':{outputs}'}])",
        "x = np.hstack([x, y])[:, NEXT]",
    ]
    body = [
        "x = clean(x)",
        "origin = x[:, NEWEST]",
        "growth = np.maximum(1.0, np.abs(origin) / PEAK)",
        "steps = []",
        "for reach in REACH:",
        *(f"    {line}" for line in step),
        "return np.stack(steps, axis=1)",
    ]
    source.function("predict(x)", f"The next {forecast.horizon} steps of each case.", body)


def _per_channel(signal: Signal | None) -> str:
    return f"[:{', None' * len(signal.size)}]" if signal else ""


def _literal(before: str, values: Sequence[object], after: str, indent: str = "") -> str:
    """A list between two pieces of code, with lines broken between its items."""
    rows = [list(value) if isinstance(value, tuple) else value for value in values]
    if len(line := f"{indent}{before}{rows!r}{after}") <= WIDTH:
        return line
    inner = indent + "    "
    lines: list[str] = []
    for row in rows:
        if isinstance(row, list):
            lines.append(_literal("", row, ",", inner))
        elif lines and len(lines[-1]) + len(repr(row)) + 2 <= WIDTH:
            lines[-1] += f" {row!r},"
        else:
            lines.append(f"{inner}{row!r},")
    return "\n".join([f"{indent}{before}[", *lines, f"{indent}]{after}"])


def describe(preparation: Preparation) -> str:
    """Plain text on what `predict` takes and returns."""
    signal = preparation.signal
    takes = _describe_signal(preparation, signal) if signal else _describe_rows(preparation)
    lines = [*takes, "", _describe_result(preparation)]
    return "\n".join(
        textwrap.fill(line, WIDTH - 8, subsequent_indent=" " * 6 if line[:1] == " " else "")
        for line in lines
    )


def _describe_rows(preparation: Preparation) -> list[str]:
    slots = preparation.slots
    lines = [f"predict(x) takes raw values of shape (cases, {len(slots)}). The columns are:"]
    start = 0
    for (column, _), run in groupby(slots, lambda slot: (slot[0], (slot[1] or 0) > 0)):
        lags = [lag for _, lag in run]
        names = [str(Feature(column.name, lag)) for lag in lags]
        if len(lags) > 3 and abs((lags[0] or 0) - (lags[-1] or 0)) == len(lags) - 1:
            names[2:-1] = ["..."]
        place = f"{start}" if len(lags) == 1 else f"{start} to {start + len(lags) - 1}"
        lines.append(f"  {place}: {', '.join(names)}{_remark(column)}")
        start += len(lags)
    if preparation.forecast is None:
        return [*lines, "A gap (NaN) becomes the column's median in training."]
    return [
        *lines,
        "t is the first step to forecast. Fill a gap with the last value before it. A gap (NaN) "
        "that is left takes the next older value in its row, or else the next newer one.",
    ]


def _describe_signal(preparation: Preparation, signal: Signal) -> list[str]:
    sizes = ", ".join(map(str, preparation.signature.input))
    axes = "samples" if len(signal.size) == 1 else "height, width"
    rate = f" at {signal.rate:g} Hz" if signal.rate else ""
    lines = [f"predict(x) takes raw values of shape (cases, {sizes}): channels, {axes}{rate}."]
    lines += [f"  {at}: {c.name}{_remark(c)}" for at, c in enumerate(preparation.inputs)]
    if len(signal.size) == 1:
        lines.append("A gap (NaN) takes the last value before it.")
    if signal.any_length:
        lines.append(
            f"x may be a list of cases of any lengths: each is cut after {signal.size[0]} samples "
            "or padded to that length with its last value."
        )
    return lines


def _remark(column: Column) -> str:
    if column.categories:
        return f" (text: {', '.join(column.categories)})"
    return f" ({column.unit})" if column.unit else ""


def _describe_result(preparation: Preparation) -> str:
    targets = ", ".join(preparation.targets)
    if preparation.labels:
        labels = ", ".join(map(repr, preparation.labels))
        return (
            f"It returns {targets} for each case, one of {labels}. "
            f"predict_proba(x) returns their probabilities in that order. "
            f"{preparation.describe_threshold()}"
        )
    sizes = [str(size) for size in (preparation.horizon, preparation.outputs) if size > 1]
    shape = f"(cases, {', '.join(sizes)})" if sizes else "(cases,)"
    steps = f" for {preparation.horizon} steps from t on" if preparation.horizon > 1 else ""
    return f"It returns {targets}{steps} in the data's own units, with shape {shape}."
