"""Recording a feed to a store, away from the cycle's thread."""

import logging
import os
import threading
from collections import deque
from pathlib import Path

from foretrack.errors import InputError
from foretrack.feeds.feed import Batch
from foretrack.ingest import Store
from foretrack.ingest.journal import Journal
from foretrack.ingest.periods import today
from foretrack.live.failures import FAILURES
from foretrack.readers.reading import Reading, combine

log = logging.getLogger(__name__)

WRITE_EVERY_S = 3
MOST_WAITING_FIXES = 2_000_000


class Recorder:
    """``fixes`` have reached the disk. ``lost`` were given up after waiting too long for room on it."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        try:
            self._journal = Journal(Store(folder))
        except OSError as error:
            raise InputError(f"{folder}: cannot record there: {error.strerror}") from None
        self.fixes = self.lost = self._waiting_rows = 0
        self._waiting: deque[Reading] = deque()
        self._problems = {"writing": "", "filing": ""}
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="foretrack-recorder", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str:
        """Empty when all is well."""
        return self._problems["writing"] or self._problems["filing"]

    def add(self, batch: Batch) -> None:
        """Never waits for the disk."""
        if batch.tracks.is_empty():
            return
        # After a restart, a poll may tell of a fix that was recorded before it.
        reading = Reading(batch.tracks, repeats_positions=batch.repeats_positions, polled=True)
        with self._lock:
            self._waiting.append(reading)
            self._waiting_rows += batch.tracks.height
            while self._waiting and self._waiting_rows > MOST_WAITING_FIXES and self._problems["writing"]:
                oldest = self._waiting.popleft().tracks.height
                self._waiting_rows, self.lost = self._waiting_rows - oldest, self.lost + oldest

    def close(self) -> None:
        """Write what is left, and file it under its days."""
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        filed_on, filing = today(), self._start_filing()
        while not self._stop.wait(WRITE_EVERY_S):
            self._write()
            if today() != filed_on and not filing.is_alive():
                filed_on, filing = today(), self._start_filing()
        self._write()
        filing.join()
        self._file(self._journal.seal())
        self._journal.close()
        if lost := self.lost + self._waiting_rows:
            log.warning("%s fixes could not be recorded.", f"{lost:,}")

    def _write(self) -> None:
        with self._lock:
            # While the disk is full, the oldest batch serves to try it.
            is_trial = bool(self._problems["writing"] and self._waiting)
            readings = [self._waiting.popleft() for _ in range(1 if is_trial else len(self._waiting))]
        if not readings:
            return
        reading = combine(readings)
        try:
            self.fixes += self._journal.append(reading)
        except FAILURES as error:
            with self._lock:
                self._waiting.appendleft(reading)
            self._report("writing", f"cannot record, so fixes wait in memory: {_cause(error)}")
        else:
            with self._lock:
                self._waiting_rows -= reading.tracks.height
            self._report("writing", "")
            if is_trial:
                self._write()

    def _start_filing(self) -> threading.Thread:
        """A busy day takes a minute to file, and writing must go on meanwhile."""
        thread = threading.Thread(target=self._file, args=(self._journal.seal(),), daemon=True)
        thread.start()
        return thread

    def _file(self, parts: list[Path]) -> None:
        try:
            self._journal.file(parts)
            self._report("filing", "")
        except FAILURES as error:
            self._report("filing", f"the recording is whole, but cannot be filed by day: {_cause(error)}")

    def _report(self, job: str, problem: str) -> None:
        if problem and not self._problems[job]:
            log.warning("%s: %s", self._journal.store.folder, problem)
        elif self._problems[job] and not problem:
            log.info("%s: %s works again.", self._journal.store.folder, job)
        self._problems[job] = problem


def _cause(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)
