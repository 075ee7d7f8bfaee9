"""The header: all that someone who calls the model needs to know."""

from collections.abc import Iterable
from math import prod

from ntc.emit.c.prediction import raw_size
from ntc.emit.c.text import comment, number, string
from ntc.prepare.description import places_of
from ntc.prepare.preparation import Column, Preparation, Signal
from ntc.tasks.task import Task

_PHASES = (
    "A phase is 2 pi times the share of its cycle that has passed at a step's local time. A day "
    "begins at midnight, a week on Monday and a month on the 1st. A month is a twelfth of a year."
)


def write_header(name: str, task: Task, about: str) -> str:
    preparation, macro = task.preparation, name.upper()
    covariates = preparation.covariates
    sizes: dict[str, object] = {
        "INPUTS": raw_size(preparation) + (raw_size(covariates) if covariates else 0),
        "OUTPUTS": preparation.outputs * preparation.horizon,
    }
    if signal := preparation.signal:
        axes = ("SAMPLES",) if len(signal.size) == 1 else ("HEIGHT", "WIDTH")
        sizes |= {"CHANNELS": len(preparation.inputs), **dict(zip(axes, signal.size, strict=True))}
        sizes |= {"RATE": number(signal.rate)} if signal.rate else {}
    if preparation.forecast:
        sizes["HORIZON"] = preparation.horizon
    if labels := preparation.labels:
        sizes["LABELS"] = _strings(labels)
    table, start = (covariates, raw_size(preparation)) if covariates else (preparation, 0)
    for at, (column, lag) in enumerate(table.slots, start):
        if column.categories and not lag:
            sizes[f"WORDS_{at}"] = _strings(column.categories)
    shared = "All calls share one arena, so make one at a time. The arrays must not overlap."
    functions = [comment(shared), f"void {name}_predict(const float *input, float *output);"]
    if labels:
        rule = task.decision_rule() or ["The prediction is the likeliest label."]
        index = f"From `output` to the predicted label, as an index into {macro}_LABELS."
        failure = "It is -1 where the probabilities are NAN, as after an infinite input."
        functions += [
            "",
            comment(" ".join([index, *rule, failure])),
            f"int {name}_decide(const float *output);",
        ]
    lines = [
        comment(about, "", *_inputs(preparation), "", *_outputs(task)),
        *(f"#ifndef {macro}_H_INCLUDED", f"#define {macro}_H_INCLUDED", ""),
        *(f"#define {macro}_{key} {value}" for key, value in sizes.items()),
        *("", "#ifdef __cplusplus", 'extern "C" {', "#endif", ""),
        *functions,
        *("", "#ifdef __cplusplus", "}", "#endif", "", "#endif", ""),
    ]
    return "\n".join(lines)


def _strings(words: Iterable[object]) -> str:
    return "{" + ", \\\n    ".join(string(str(word)) for word in words) + "}"


def _inputs(preparation: Preparation) -> list[str]:
    if preparation.signal:
        return _signal(preparation, preparation.signal)
    lines = ["`input` is one case of raw values:", *_columns(preparation, 0)]
    if not (forecast := preparation.forecast):
        return [*lines, *_gaps(preparation)]
    is_dated = forecast.calendar and forecast.calendar.unit != "number"
    step = f" A step is {forecast.calendar}." if is_dated else ""
    gaps = "A gap (NAN) among the lags takes the next older value, or else the next newer one."
    if any(not column.categories for column in preparation.inputs if column.name in forecast.known):
        gaps += " One from t on becomes the column's median in training."
    return [
        *lines,
        f"t is the first step to forecast.{step} {gaps}",
        *[_PHASES] * bool(forecast.cycles),
    ]


def _columns(table: Preparation, start: int) -> list[str]:
    lines = []
    for column, text in places_of(table, start):
        unread = " (makes no difference)" * (column.name in table.unread)
        lines.append(f"  {text}{_unit(column)}{unread}")
        if column.categories:
            lines[-1] += ", as a code. Any other value, such as -1 or NAN, is none of these:"
            lines += [f"      {code} is {word}" for code, word in enumerate(column.categories)]
    return lines


def _gaps(table: Preparation) -> list[str]:
    has_numbers = any(not column.categories for column in table.inputs)
    return ["A gap (NAN) in a column of numbers becomes its median in training."] * has_numbers


def _signal(preparation: Preparation, signal: Signal) -> list[str]:
    size, reading = prod(signal.size), preparation.reading
    each = f"{size} samples" + (f" at {signal.rate:g} Hz" if signal.rate else "")
    if len(signal.size) > 1:
        each = f"{signal.size[0]} rows of {signal.size[1]} values, row by row"
    lines = [f"`input` is one case of raw values, channel after channel. Each has {each}:"]
    for at, column in enumerate(preparation.inputs):
        lines.append(f"  {at * size} to {(at + 1) * size - 1}: {column.name}{_unit(column)}")
    if "annotations" in reading:
        lines.append(f"The window is {reading['window']}, counted from the event, such as a beat.")
    elif "window" in reading and "stride" not in reading:
        origin = "from the start of a record, or back from its end where negative"
        lines.append(f"The window is {reading['window']}, counted {origin}.")
    elif "stride" in reading:
        first = f" The first was {reading['window']}." if "window" in reading else ""
        lines.append(f"In training, a window began every {reading['stride']} of a record.{first}")
    elif len(signal.size) == 1:
        lines.append("The window has no offset: it begins at a case's first sample.")
    if len(signal.size) == 1:
        lines.append("A gap (NAN) takes the last value before it.")
    else:
        lines.append("A gap (NAN) becomes the channel's median in training.")
    if signal.any_length:
        lines.append("Cut a longer case at the end, and pad a shorter one with NAN.")
    if table := preparation.covariates:
        lines += ["The covariates follow:", *_columns(table, raw_size(preparation)), *_gaps(table)]
    return lines


def _outputs(task: Task) -> list[str]:
    preparation = task.preparation
    names = [f"  {at}: {name}" for at, name in enumerate(task.output_names)]
    if preparation.labels:
        return [f"`output` gets the probability of each label of {preparation.targets[0]}:", *names]
    head = "`output` gets, in the data's own units:"
    if preparation.multi_label:
        head = "`output` gets the probability that each label holds:"
    if preparation.horizon > 1:
        head = f"`output` gets {preparation.horizon} steps from t on. Each has, in its units:"
    return [head, *names, *task.decision_rule()]


def _unit(column: Column) -> str:
    return f" ({column.unit})" if column.unit else ""
