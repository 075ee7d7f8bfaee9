"""What format 1 left unsaid, but its stored model tells: the columns, and the architecture."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ntc.data.options import DataOptions


def old_model(weights: Path) -> Any:
    """The best model as format 1 stored it, or None. Damage is reported where models are read."""
    with (
        suppress(OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile),
        weights.open("rb") as stream,
        np.lib.npyio.NpzFile(stream) as stored,
    ):
        return None if "format" in stored else json.loads(stored["content.json"].tobytes())[0]
    return None


def with_old_columns(record: dict[str, Any], weights: Path) -> dict[str, Any]:
    """The record, with options that name the model's columns: other rules chose them then."""
    with suppress(LookupError, TypeError):
        old = old_model(weights)["preparation"]
        options, forecast = record["data"]["options"], old["forecast"]
        inputs = [column["name"] for column in old["inputs"]]
        named: dict[str, Any] = {"target": old["targets"]}
        if not forecast:
            named["inputs"] = inputs
        elif forecast["date"]:
            named["date"] = [forecast["date"]]
        else:
            named["drop"] = [name for name in old["file_columns"] if name not in inputs] or None
        if not old["signal"]:
            options |= DataOptions(**named).to_json()
    return record
