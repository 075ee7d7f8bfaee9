"""Brings what earlier releases stored up to today's format, as it is read.

Each file is upgraded by its own number, since a kill while an old run resumes leaves files of two
formats. A text file has no number: architecture.ntc has that of weights.npz, and grammar.ntc the
record's `grammar_format`. grammar.ntc is never rewritten, so its digest stays true.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ntc.diagnostics import InputError
from ntc.run.migrations.old_formulas import with_old_scaling_and_guards
from ntc.run.migrations.old_model import with_old_columns
from ntc.run.migrations.old_operators import old_needs
from ntc.run.migrations.old_padding import with_old_padding

FORMAT = 2
_HAD_OWN_LABELS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".parquet", ".pq", ".ts")
"""For such data, `--labels` had no effect in format 1."""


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
    data = record["data"]
    data["options"] |= {"old_rules": 1, "splitting": "random"}
    if Path(data["source"] or ".csv").suffix.lower() in _HAD_OWN_LABELS:
        data["options"].pop("labels", None)
    if start := record["settings"]["search"].get("start"):
        record["settings"]["search"]["start"] = _text_from_1(start)
    if record["summary"]:
        record["summary"].setdefault("failed", 0)
    return record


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
        "reading": old["reading"] | {"old_rules": 1},
    }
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
