"""A search as it is sent to a worker, and what that worker does with it."""

import ctypes
import io
import os
import pickle
import platform
import threading
import time
from typing import Any

from ntc.diagnostics import InputError
from ntc.ops import OPERATORS, Operator, added_operators
from ntc.search.batches import Outcome, Results, run_batch, run_some
from ntc.search.trials import Evaluate
from ntc.search.turns import Turns
from ntc.space import Space

# glibc would hand every large tensor back to the system, and fault it in again at each step.
_MMAP_THRESHOLD, _TRIM_THRESHOLD = 2**25, 2**31 - 1
_M_MMAP_THRESHOLD, _M_TRIM_THRESHOLD = -3, -1  # their names for `mallopt`
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(_MMAP_THRESHOLD),
    "MALLOC_TRIM_THRESHOLD_": str(_TRIM_THRESHOLD),
    # A worker grows by a copy of the data for each scaling, which loky would take for a leak.
    "LOKY_MAX_MEMORY_LEAK_SIZE": str(2**60),
}


def pack_job(space: Space, evaluate: Evaluate) -> bytes:
    """The user's operators go first and whole: all else refers to operators by name."""
    import cloudpickle

    class WholeOperators(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Operator):
                return _operator, (vars(value),)
            return super().reducer_override(value)

    stream = io.BytesIO()
    WholeOperators(stream).dump(added_operators())
    cloudpickle.dump((space, evaluate), stream)
    return stream.getvalue()


def _operator(fields: dict[str, Any]) -> Operator:
    return Operator(**fields)


_loaded: dict[str, tuple[Space, Evaluate]] = {}
_turns: dict[str, Turns] = {}
_one_at_a_time = threading.Lock()  # torch's random state belongs to the whole process


def _load(token: str, job: bytes) -> tuple[Space, Evaluate]:
    if token not in _loaded:
        stream = io.BytesIO(job)
        try:
            OPERATORS.update(pickle.load(stream))
        except ImportError as failure:
            raise InputError(f"a worker lacks what your operators import: {failure}") from None
        _loaded.clear()
        _loaded[token] = pickle.load(stream)
    return _loaded[token]


def work(token: str, job: bytes, batch: bytes) -> Outcome:
    with _one_at_a_time:
        return run_batch(*_load(token, job), pickle.loads(batch))


def take_turns(token: str, packed: bytes) -> Results:
    batch = pickle.loads(packed)
    return run_some(*_loaded[token], batch, _turns[token].take(batch.first, batch.stop))


def work_on_cluster(token: str, job: bytes, batch: bytes) -> Outcome:
    """Dask starts its workers with a threshold of 64 kB, and only `mallopt` can change it now."""
    if token not in _loaded and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD)
        mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD)
    return work(token, job, batch)


def start_worker(parent: int, token: str, job: bytes, turns: Turns | None) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    _load(token, job)
    if turns:
        _turns[token] = turns


def _die_with(parent: int) -> None:
    from psutil import pid_exists

    # On Windows an orphan keeps its parent's number, and elsewhere a dead parent may linger.
    while os.getppid() == parent and pid_exists(parent):
        time.sleep(0.2)
    os._exit(1)
