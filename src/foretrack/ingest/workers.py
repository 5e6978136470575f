"""Running jobs in this process, on local cores or on a Dask cluster, through one interface."""

import logging
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from logging.handlers import BufferingHandler
from multiprocessing import resource_tracker
from typing import Any, Self, TypeVar

from foretrack.errors import ForetrackError, InputError

Result = TypeVar("Result")

# By default. More would take a run past 2 GB of memory.
MOST_LOCAL_WORKERS = 4
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_DIED = "a worker died, perhaps for lack of memory. Run the command again, with fewer --workers"
_NO_LEAK_CHECK = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}


class Workers:
    """Local processes, which start only once there are two jobs, or the cluster of a Dask scheduler."""

    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        if count is not None and count < 1:
            raise InputError("there must be at least one worker")
        self._count, self._scheduler = count, scheduler
        self._executor: Executor | None = None
        self._deaths: tuple[type[Exception], ...] = (BrokenExecutor,)
        self._open = ExitStack()

    def __enter__(self) -> Self:
        if self._scheduler:
            self._connect(self._scheduler)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self._kill()
        self._open.close()

    def run(self, jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Results in order. Jobs are drawn only as workers fall free, so a stream is never held whole."""
        jobs = iter(jobs)
        opening = [*islice(jobs, 2)]
        jobs = chain(opening, jobs)
        if not self._scheduler and (len(opening) < 2 or self._count == 1):
            yield from (job() for job in jobs)
            return
        pending: deque[Future[Any]] = deque()
        try:
            for job in jobs:
                pending.append(self._submit(job))
                if len(pending) > 2 * (self._count or 1):
                    yield _oldest(pending)
            while pending:
                yield _oldest(pending)
        except self._deaths:
            raise ForetrackError(_DIED) from None
        finally:
            # The caller is about to remove the folder that these jobs write to.
            if pending:
                self._kill()
            for future in pending:
                future.cancel()

    def as_finished(self, next_job: Callable[[], Callable[[], Result] | None]) -> Iterator[Result]:
        """Jobs are asked for as workers fall free. After an error, the running ones are still collected."""
        if self._count == 1 and not self._scheduler:
            yield from (job() for job in iter(next_job, None))
            return
        if not self._executor:
            self._start()
        running: set[Future[Any]] = set()
        failure: BaseException | None = None
        while True:
            while not failure and len(running) < (self._count or 1) and (job := next_job()):
                running.add(self._submit(job))
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for future in done:
                if future.exception():
                    failure = failure or future.exception()
                else:
                    yield _relay(*future.result())
        if failure:
            raise ForetrackError(_DIED) if isinstance(failure, self._deaths) else failure

    def _submit(self, job: Callable[[], Result]) -> "Future[Any]":
        executor = self._executor or self._start()
        with _deaf_to_ctrl_c():
            return executor.submit(partial(_with_notices, job))

    def _kill(self) -> None:
        if self._executor and not self._scheduler:
            self._executor.shutdown(kill_workers=True)  # type: ignore[call-arg]
            self._executor = None

    def _start(self) -> Executor:
        # Unlike the standard pool, loky needs no `if __name__ == "__main__"` in users' scripts.
        import loky

        self._count = self._count or min(loky.cpu_count(), MOST_LOCAL_WORKERS)
        # Idle workers come and go by design.
        warnings.filterwarnings("ignore", "A worker (stopped|was restarted)", module="loky")
        if os.name == "posix":
            # Started later, it would undo the mask of _deaf_to_ctrl_c.
            resource_tracker.ensure_running()
        pool: Executor = loky.ProcessPoolExecutor(
            self._count,
            timeout=20,
            initializer=_end_with,
            initargs=[os.getpid()],
            env=_ONE_THREAD | _NO_LEAK_CHECK,
        )
        self._executor = self._open.enter_context(pool)
        return pool

    def _connect(self, address: str) -> None:
        import dask
        from distributed import Client, KilledWorker

        try:
            client: Any = Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
            self._open.enter_context(client)
            client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            self._open.close()
            raise InputError(f"no Dask scheduler with workers answers at {address}: {error}") from None
        # A job carries its batch of a gzipped archive, which is large by design.
        self._open.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        self._count = self._count or sum(client.nthreads().values())
        self._executor = client.get_executor(pure=False)
        self._deaths += (KilledWorker,)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal signals every process, and each would print a traceback. Those started here inherit the mask."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_with(parent: int) -> None:
    """The workers of a killed run would work on, and then wait for ever to hand in their results."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _oldest(pending: "deque[Future[Any]]") -> Any:
    """A job counts as pending until its result is in."""
    result = _relay(*pending[0].result())
    pending.popleft()
    return result


def _with_notices(job: Callable[[], Result]) -> tuple[Result, list[tuple[str, int, str]]]:
    """Run a job on a worker, and keep what it logs for the user, who cannot see that process."""
    notices, log, thread = BufferingHandler(10**6), logging.getLogger("foretrack"), threading.get_ident()
    notices.addFilter(lambda record: record.thread == thread)
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    try:
        return job(), [(record.name, record.levelno, record.getMessage()) for record in notices.buffer]
    finally:
        log.removeHandler(notices)


def _relay(result: Result, notices: list[tuple[str, int, str]]) -> Result:
    for name, level, message in notices:
        logging.getLogger(name).log(level, "%s", message)
    return result
