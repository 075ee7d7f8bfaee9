"""The subgroups that `--by` names."""

import numpy as np
import pandas as pd

from ntc.data.options import ColumnOptions
from ntc.data.readers.table import Table
from ntc.diagnostics import InputError

FEW_NUMBERS, MOST_SUBGROUPS = 20, 1000
QUARTERS = (0.25, 0.5, 0.75)
MISSING = "(missing)"


def read_subgroups(table: Table, options: ColumnOptions) -> np.ndarray | None:
    """Each row's word. A quantity is cut at its quartiles."""
    if options.by is None:
        return None
    words, codes = table.coded(name := table.find(options.by, "by"))
    is_name = name in table.named_by(options, "group categories")
    if table.kind(name) == "number" and len(words) > FEW_NUMBERS and not is_name:
        numbers = pd.Series(table.numbers(name))
        quarters = np.searchsorted(numbers.quantile(QUARTERS), numbers)
        ends = numbers.groupby(quarters).agg(["min", "max"]).reindex(range(len(QUARTERS) + 1))
        words = np.array([f"{a:.6g}" if a == b else f"{a:.6g} to {b:.6g}" for a, b in ends.values])
        codes = np.where(numbers.isna(), -1, quarters)
    if len(words) > MOST_SUBGROUPS:
        raise InputError(
            f"--by: `{name}` has {len(words):,} different values, and there can be "
            f"{MOST_SUBGROUPS:,} subgroups at most"
        )
    return np.array([*words, MISSING], dtype=object)[codes]
