"""Brings what earlier releases stored up to today's format, as it is read.

Each file is upgraded by its own number, since a kill while an old run resumes leaves files of two
formats. A text file has no number: architecture.ntc has that of weights.npz, and grammar.ntc the
record's `grammar_format`. grammar.ntc is never rewritten, so its digest stays true.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ntc.diagnostics import InputError
from ntc.run.old_formulas import with_old_scaling_and_guards
from ntc.run.old_model import with_old_columns
from ntc.run.old_operators import old_needs
from ntc.run.old_padding import with_old_padding

FORMAT = 2


def upgrade(path: Path, content: Any, format: int) -> Any:
    """`content` is the text of the file, or its JSON value."""
    if type(format) is not int:
        raise TypeError(f"the format is {format!r}")
    if format > FORMAT:
        raise InputError(
            f"{path} has format {format}, and this ntc reads up to {FORMAT}: upgrade ntc"
        )
    if format == 1 and path.name == "run.json":
        content = with_old_columns(content, path.with_name("weights.npz"))
        content["plugins"] = old_needs(path.with_name("grammar.ntc"))
    for number in range(format, FORMAT):
        if step := _STEPS[number].get(path.name):
            content = step(content)
    return content


def _record_from_1(record: dict[str, Any]) -> dict[str, Any]:
    record["settings"]["grammar_format"] = 1
    if "lags" in (options := record["data"]["options"]):
        options["series_rules"] = 1
    record["data"]["options"]["cell_rules"] = 1
    record["data"]["options"]["splitting"] = "random"
    if start := record["settings"]["search"].get("start"):
        record["settings"]["search"]["start"] = _text_from_1(start)
    if record["summary"]:
        record["summary"].setdefault("failed", 0)
    _signals_from_1(record["data"])
    return record


def _signals_from_1(data: dict[str, Any]) -> None:
    """Only the source's name tells whether a run may be one of signals."""
    suffix, options = Path(data["source"] or ".csv").suffix.lower(), data["options"]
    in_rows = suffix in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".pq")
    if in_rows or suffix == ".ts":
        options.pop("labels", None)  # it had no effect
    if not in_rows or options.get("layout") == "signals":
        options["signal_rules"] = 1


def _text_from_1(text: str) -> str:
    """A grammar or an architecture."""
    return with_old_scaling_and_guards(with_old_padding(text))


def positive_in_format_1(labels: Sequence[object]) -> int:
    """The later of two labels, unless it said that nothing is the matter."""
    words = ("false", "no", "n", "normal", "negative", "healthy", "control", "benign", "other")
    return int([str(label).lower().split(" ")[0] in words for label in labels] != [False, True])


def _model_from_1(model: dict[str, Any]) -> dict[str, Any]:
    old = model["preparation"]
    axes = len(old["signal"]["size"]) if old["signal"] else 0
    model["preparation"] = old | {
        "input_scaling": {"offset": old["input_offset"], "scale": old["input_scale"], "axes": axes},
        "target_scaling": {"offset": old["target_offset"], "scale": old["target_scale"]},
        "class_weights": old.get("stakes", ()),
        "positive": positive_in_format_1(old["labels"]),
        "reading": old["reading"] | {"cell_rules": 1},
    }
    if old["signal"]:
        model["preparation"]["reading"] |= {"signal_rules": 1}
    if old["forecast"]:
        model["preparation"]["reading"] |= {"series_rules": 1}
    model["architecture"] = _text_from_1(model["architecture"])
    if model.get("refitted"):
        _model_from_1(model["refitted"])
    return model


_STEPS: dict[int, dict[str, Callable[[Any], Any]]] = {
    1: {
        "run.json": _record_from_1,
        "weights.npz": lambda models: [*map(_model_from_1, models)],
        "grammar.ntc": _text_from_1,
        "architecture.ntc": _text_from_1,
        "learned.ntc": _text_from_1,
    },
}
"""By the format that a step starts from, and then by file. A file without a step is unchanged."""
