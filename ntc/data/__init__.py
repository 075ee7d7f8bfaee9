"""Files to arrays: reading, lags and windows, splits and scaling.

The names load on first use, so that `options` and `prepared` can be imported without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ntc.data.cases import Cases
    from ntc.data.dataset import Dataset
    from ntc.data.loading import dataset_from_arrays, load_cases, load_dataset
    from ntc.data.output import prediction_table, write_csv

__all__ = [
    "Cases",
    "Dataset",
    "dataset_from_arrays",
    "load_cases",
    "load_dataset",
    "prediction_table",
    "write_csv",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for part in ("cases", "dataset", "loading", "output"):
            if hasattr(module := import_module(f"{__name__}.{part}"), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
