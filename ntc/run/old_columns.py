"""The first release left out some columns for their names, which a resumed run must do too."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ntc.data.options import DataOptions


def with_old_columns(record: dict[str, Any], weights: Path) -> dict[str, Any]:
    """The record, with options that name the columns of the model in `weights`, if there is one."""
    # Damage to that file is reported where its models are read.
    with suppress(OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile):
        with weights.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
            old = json.loads(stored["content.json"].tobytes())[0]["preparation"]
        inputs: Any = [column["name"] for column in old["inputs"]]
        has_unused = len(old["file_columns"]) > len(inputs) + len(old["targets"])
        if has_unused and not old["forecast"]:
            named = DataOptions(inputs=inputs, target=old["targets"]).to_json()
            record["data"]["options"] = named | record["data"]["options"]
    return record
