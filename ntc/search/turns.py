"""How the processes of one machine share a batch: each takes the next candidate that is free."""

import time
from collections.abc import Iterator
from math import inf
from multiprocessing.shared_memory import SharedMemory
from struct import Struct
from typing import cast

_NUMBER = Struct("q")


class Turns:
    """The number of the next candidate, in memory that the processes share.

    It has no lock, which a killed worker would never release. So two may take one number, and
    both then get the same result.
    """

    def __init__(self) -> None:
        self._memory = SharedMemory(create=True, size=_NUMBER.size)

    @property
    def next(self) -> int:
        return _NUMBER.unpack_from(cast(memoryview, self._memory.buf))[0]

    @next.setter
    def next(self, number: int) -> None:
        cast(memoryview, self._memory.buf)[: _NUMBER.size] = _NUMBER.pack(number)

    def take(self, first: int, stop: int, deadline: float = inf) -> Iterator[int]:
        while (number := max(self.next, first)) < stop:
            self.next = number + 1
            yield number
            if time.perf_counter() >= deadline:
                return

    def close(self) -> None:
        self._memory.close()
        self._memory.unlink()
