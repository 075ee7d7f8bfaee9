"""Where batches run: in this process, in local workers, or on a Dask cluster."""

import logging
import os
import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass
from typing import Protocol
from uuid import uuid4

from ntc.diagnostics import InputError
from ntc.search.batches import Batch, Outcome, fatal_outcome, run_batch
from ntc.search.interrupts import deaf_children
from ntc.search.jobs import WORKER_ENVIRONMENT, pack_job, start_worker, work, work_on_cluster
from ntc.search.trials import Evaluate
from ntc.space import Space

MOST_RESTARTS = 3
CONNECT_SECONDS = 10


class Pool(Protocol):
    capacity: int = 1
    """How many batches can run at once."""
    is_local: bool = False

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        """The outcomes in the batches' order. A batch is taken only when it can start."""


@dataclass
class _InProcess(Pool):
    space: Space
    evaluate: Evaluate
    is_local = True

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        return (run_batch(self.space, self.evaluate, batch) for batch in batches)


def open_pool(
    space: Space,
    evaluate: Evaluate,
    jobs: int = 1,
    cluster: str | None = None,
    begin_here: bool = False,
    isolated: bool = False,
) -> AbstractContextManager[Pool]:
    """With `begin_here`, for quick batches, this process runs them while local workers start.

    With `isolated`, even one job gets a worker, so that no candidate can kill this process.
    """
    here = _InProcess(space, evaluate)
    if cluster:
        return closing(_Cluster(pack_job(space, evaluate), cluster))
    if jobs == 1 and not isolated:
        return nullcontext(here)
    return closing(_Processes(pack_job(space, evaluate), jobs, here if begin_here else None))


class _Remote(Pool):
    restarts = 0
    """Since a candidate last ended without a failure."""
    death: type[Exception] = BrokenExecutor
    """What a batch raises when its worker has died."""

    def submit(self, batch: Batch) -> Future[Outcome]:
        raise NotImplementedError

    def restart(self) -> None:
        """Replaces the workers that have died."""

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        flying: deque[tuple[Batch, Future[Outcome]]] = deque()
        while True:
            running = [future for _, future in flying if not future.done()]
            while len(running) < self.capacity and (batch := next(batches, None)):
                running.append(self.submit(batch))
                flying.append((batch, running[-1]))
            if not flying:
                return
            if not flying[0][1].done():
                wait(running, return_when=FIRST_COMPLETED)
            elif self._has_died(flying[0][1]):
                self.restarts += 1
                if self.restarts > MOST_RESTARTS:
                    raise InputError(
                        "the workers keep dying, most likely for lack of memory: "
                        "lower --jobs, or bound `params` or `flops`"
                    )
                self.restart()
                wait([future for _, future in flying])
                flying = deque(
                    (batch, self._again(batch) if self._has_died(future) else future)
                    for batch, future in flying
                )
            else:
                outcome = flying.popleft()[1].result()
                self.restarts = 0 if outcome.trained > len(outcome.failures) else self.restarts
                yield outcome

    def _has_died(self, future: Future[Outcome]) -> bool:
        return isinstance(future.exception(), self.death)

    def _again(self, batch: Batch) -> Future[Outcome]:
        """A costly batch runs alone, so that a second death is known to be its own doing."""
        future = self.submit(batch)
        if batch.is_costly and self._has_died(future):
            self.restart()
            future = Future()
            future.set_result(fatal_outcome(batch))
        return future


class _Processes(_Remote):
    def __init__(self, job: bytes, jobs: int, stand_in: Pool | None) -> None:
        self.capacity = jobs
        self.stand_in = stand_in
        self.rehearsals: list[Future[Outcome]] = []
        self.job = job
        self.token = uuid4().hex
        self._start()

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        self.executor = ProcessPoolExecutor(
            self.capacity,
            initializer=start_worker,
            initargs=(os.getpid(), self.token, self.job),
            env=WORKER_ENVIRONMENT,
        )

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        while self.stand_in and not self.is_warm() and (batch := next(batches, None)):
            # Workers load their libraries and kernels on a copy of the first batch.
            self.rehearsals = self.rehearsals or [self.submit(batch) for _ in range(self.capacity)]
            yield from self.stand_in.run(iter([batch]))
        yield from super().run(batches)

    def is_warm(self) -> bool:
        return any(each.done() for each in self.rehearsals)

    def submit(self, batch: Batch) -> Future[Outcome]:
        try:
            with deaf_children():
                return self.executor.submit(work, self.token, b"", pickle.dumps(batch))
        except BrokenExecutor as failure:
            failed: Future[Outcome] = Future()
            failed.set_exception(failure)
            return failed

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)


class _Cluster(_Remote):
    """Dask itself replaces a dead worker, and tries its batches a few more times."""

    def __init__(self, job: bytes, address: str) -> None:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError(
                '--cluster needs Dask: in a clone, `pip install ".[cluster]"`'
            ) from None
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as failure:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {failure}") from None
        self.death = KilledWorker
        self.token = uuid4().hex
        # As a task's result the job reaches each worker once, and outlives any one of them.
        self.job = self.client.submit(bytes, job, key=f"ntc-job-{self.token}")
        self.executor = self.client.get_executor(pure=False)

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        try:
            if not (workers := len(self.client.nthreads())):
                logging.getLogger("ntc").info("Waiting for the cluster's first worker.")
            self.capacity = max(1, workers)
            yield from super().run(batches)
        except (CancelledError, OSError) as failure:
            raise ConnectionError(
                f"the cluster failed ({failure!r}); `ntc resume` goes on from the last checkpoint"
            ) from None

    def submit(self, batch: Batch) -> Future[Outcome]:
        return self.executor.submit(work_on_cluster, self.token, self.job, pickle.dumps(batch))

    def close(self) -> None:
        self.executor.shutdown(wait=False)
        self.client.close()
