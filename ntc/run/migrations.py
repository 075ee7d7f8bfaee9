"""Brings what earlier releases stored up to today's format, as it is read."""

from typing import Any


def upgrade_preparation(stored: dict[str, Any]) -> dict[str, Any]:
    if "input_offset" not in stored:
        return stored
    axes = len(stored["signal"]["size"]) if stored["signal"] else 0
    inputs = {"offset": stored["input_offset"], "scale": stored["input_scale"], "axes": axes}
    return stored | {
        "input_scaling": inputs,
        "target_scaling": {"offset": stored["target_offset"], "scale": stored["target_scale"]},
        "class_weights": stored.get("stakes", ()),
    }
