"""Where batches run: in this process, in local workers, or on a Dask cluster."""

import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Future,
    wait,
)
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from math import ceil
from typing import Any, Protocol
from uuid import uuid4

from ntc.diagnostics import InputError
from ntc.search.batches import Batch, Outcome, fatal_outcome, outcome_of, run_batch, run_some
from ntc.search.interrupts import deaf_children
from ntc.search.jobs import (
    WORKER_ENVIRONMENT,
    pack_job,
    start_worker,
    take_turns,
    work,
    work_on_cluster,
)
from ntc.search.trials import Evaluate
from ntc.search.turns import Turns
from ntc.space import Space

LOCAL_BATCH = 16
MOST_RESTARTS = 3
CONNECT_SECONDS = 10


class Pool(Protocol):
    capacity: int = 1
    """How many batches can run at once."""

    def batch_size(self, places: int, is_bred: bool) -> int:
        """Every bred batch carries the population. Drawn ones go out while the rest are drawn."""
        return ceil(places / self.capacity / (2 - is_bred))

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        """The outcomes in the batches' order. A batch is taken only when it can start."""


@dataclass
class _InProcess(Pool):
    space: Space
    evaluate: Evaluate

    def batch_size(self, places: int, is_bred: bool) -> int:
        return LOCAL_BATCH

    def run(self, batches: Iterator[Batch]) -> Iterator[Outcome]:
        return (run_batch(self.space, self.evaluate, batch) for batch in batches)


@contextmanager
def open_pool(
    space: Space,
    evaluate: Evaluate,
    jobs: int = 1,
    cluster: str | None = None,
    begin_here: bool = False,
    isolated: bool = False,
) -> Iterator[Pool]:
    """With `begin_here`, for quick candidates, this process is one of the `jobs`.

    With `isolated`, even one job gets a worker, so that no candidate can kill this process.
    """
    from threadpoolctl import threadpool_limits

    pool: AbstractContextManager[Pool]
    if cluster:
        pool = closing(_Cluster(pack_job(space, evaluate), cluster))
    elif jobs == 1 and not isolated:
        pool = nullcontext(_InProcess(space, evaluate))
    elif begin_here and not isolated:
        pool = closing(_Team(space, evaluate, jobs - 1))
    else:
        pool = closing(_Processes(pack_job(space, evaluate), jobs))
    # As in a worker: more threads would round differently, and take the workers' cores.
    with pool as opened, threadpool_limits(1, "blas") if begin_here else nullcontext():
        yield opened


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

    def _has_died(self, future: Future[Any]) -> bool:
        return isinstance(future.exception(), self.death)

    def _again(self, batch: Batch) -> Future[Outcome]:
        """A costly batch runs alone, so that a second death is known to be its own doing."""
        future = self.submit(batch)
        if batch.is_costly and self._has_died(future):
            self.restart()
            return _done(fatal_outcome(batch))
        return future


def _done(outcome: Outcome) -> Future[Outcome]:
    future: Future[Outcome] = Future()
    future.set_result(outcome)
    return future


class _Processes(_Remote):
    def __init__(self, job: bytes, workers: int, turns: Turns | None = None) -> None:
        self.capacity = self.workers = workers
        self.token = uuid4().hex
        self.arguments = os.getpid(), self.token, job, turns
        self._start()

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        self.executor = ProcessPoolExecutor(
            self.workers, initializer=start_worker, initargs=self.arguments, env=WORKER_ENVIRONMENT
        )

    def submit(self, batch: Batch) -> Future[Outcome]:
        return self._call(work, b"", pickle.dumps(batch))

    def _call(self, function: Callable[..., Any], *arguments: bytes) -> Future[Any]:
        try:
            with deaf_children():
                return self.executor.submit(function, self.token, *arguments)
        except BrokenExecutor as failure:
            failed: Future[Any] = Future()
            failed.set_exception(failure)
            return failed

    def restart(self) -> None:
        self.executor.shutdown(kill_workers=True)
        self._start()

    def close(self) -> None:
        self.executor.shutdown(kill_workers=True)


class _Team(_Processes):
    """This process trains too. It never waits for a worker to start, or for more than one child."""

    deaths = 0

    def __init__(self, space: Space, evaluate: Evaluate, workers: int) -> None:
        self.job = space, evaluate
        packed, self.turns = pack_job(*self.job), Turns()
        super().__init__(packed, workers, self.turns)
        self.capacity = 2 * workers + 1  # a worker has its next batch at hand
        self.rehearsals: list[Future[Outcome]] = []
        self.sent: list[Future[Outcome]] = []

    def batch_size(self, places: int, is_bred: bool) -> int:
        return places if is_bred else min(LOCAL_BATCH, super().batch_size(places, is_bred))

    def is_warm(self) -> bool:
        return any(each.done() for each in self.rehearsals)

    def submit(self, batch: Batch) -> Future[Outcome]:
        if not self.rehearsals:  # on which the workers load their libraries and kernels
            rehearsal = batch.cut_at(batch.first + LOCAL_BATCH)
            self.rehearsals = [*map(super().submit, [rehearsal] * self.workers)]
        helpers = self.workers if self.is_warm() else 0
        if batch.is_bred:
            return _done(self._share(batch, helpers))
        self.sent = [each for each in self.sent if not each.done()]
        if len(self.sent) >= 2 * helpers:
            return _done(run_batch(*self.job, batch))
        self.sent.append(super().submit(batch))
        return self.sent[-1]

    def _share(self, batch: Batch, helpers: int) -> Outcome:
        self.turns.next = batch.first
        packed = pickle.dumps(batch) if helpers else b""
        shares = [self._call(take_turns, packed) for _ in range(helpers)]
        numbers = self.turns.take(batch.first, batch.stop, batch.deadline)
        results = run_some(*self.job, batch, numbers)
        taken, self.turns.next = self.turns.next, batch.stop
        batch = batch.cut_at(max(taken, batch.first + 1))
        wanted = range(batch.first, batch.stop)
        for share in shares:
            if len(results) == len(wanted) and not share.done():
                continue
            if self._has_died(share):
                self.restart()
                break
            results |= share.result()
        results |= run_some(*self.job, batch, [each for each in wanted if each not in results])
        return outcome_of(batch, {number: results[number] for number in wanted})

    def restart(self) -> None:
        super().restart()
        self.rehearsals, self.deaths = [], self.deaths + 1
        if self.deaths > MOST_RESTARTS:
            self.workers = 0
            message = "The workers keep dying, most likely for lack of memory. Going on without."
            logging.getLogger("ntc").warning(message)

    def close(self) -> None:
        super().close()
        self.turns.close()


class _Cluster(_Remote):
    """Dask itself replaces a dead worker, and tries its batches a few more times."""

    def __init__(self, job: bytes, address: str) -> None:
        from distributed import Client, KilledWorker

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
