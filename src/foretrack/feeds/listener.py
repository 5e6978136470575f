"""The thread behind a live feed: it reconnects, says when the feed is dead, and passes on only new fixes."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import polars as pl

from foretrack.feeds.clocks import AHEAD_S
from foretrack.feeds.feed import Batch, FeedStatus
from foretrack.readers.conforming import SAME_FIX_MS
from foretrack.readers.reading import Reading, combine, no_tracks
from foretrack.tracks.schema import column

log = logging.getLogger(__name__)

THREAD_NAME = "foretrack-network"
OLDEST_FIX_S = 600
MOST_WAITING_FIXES = 1_000_000
LONGEST_TEXT = 64
# The feed's clock waits out a smaller step back of this machine's.
LONGEST_SETBACK_S = 10
_MS = pl.col("timestamp").dt.epoch("ms")


class Outage(Exception):
    """Why the other end is of no use now, in words that hold no secret, and how long it asks to be left alone."""

    def __init__(self, why: str, wait_s: float = 0) -> None:
        super().__init__(why)
        self.wait_s = wait_s


class Source(Protocol):
    name: str
    # The first and the longest wait before another try.
    waits_s: tuple[float, float]

    def listen(self, stop: threading.Event) -> Iterator[Reading]:
        """Yield at each sign of life, with any fixes, until ``stop`` is set or an ``Outage`` is raised."""


class Listener:
    def __init__(self, source: Source) -> None:
        self._source, self._status = source, FeedStatus(source.name, "connecting")
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._waiting: deque[pl.DataFrame] = deque()
        self._rows = self._now_ms = 0
        self._repeats_positions = False
        self._newest = pl.DataFrame(schema={"icao24": pl.String, "newest": pl.Int64})
        self._thread = threading.Thread(target=self._run, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def take(self) -> Batch:
        with self._lock:
            wall_ms = _wall_ms()
            if wall_ms < self._now_ms - LONGEST_SETBACK_S * 1000:
                log.warning("This machine's clock was put back, so monitoring starts afresh.")
                self._now_ms, self._waiting, self._rows = wall_ms, deque(), 0
                return Batch(no_tracks(), wall_ms, restart=True)
            self._now_ms = max(self._now_ms, wall_ms)
            tracks = combine([Reading(part) for part in self._waiting]).tracks
            # A fix from a clock that is a moment ahead waits for the next batch.
            early = tracks.filter(self._now_ms < _MS)
            self._waiting, self._rows = deque([early]), early.height
            return Batch(tracks.filter(self._now_ms >= _MS), self._now_ms, self._repeats_positions)

    def status(self) -> FeedStatus:
        return self._status

    def close(self) -> None:
        self._stop.set()
        self._thread.join(timeout=2)

    def _run(self) -> None:
        first_s, longest_s = self._source.waits_s
        wait_s = first_s
        while not self._stop.is_set():
            try:
                for reading in self._source.listen(self._stop):
                    self._hear(reading)
                    wait_s = first_s
                continue
            except Outage as error:
                outage = error
            except BaseException as error:
                # A decoder's panic is no Exception. Its text could quote a secret.
                outage = Outage(f"what it sent could not be read ({type(error).__name__})")
            if str(outage) != self._status.detail:
                log.warning("The feed %s is dead: %s. Trying again.", self._status.name, outage)
            self._status = replace(self._status, state="dead", detail=str(outage))
            self._stop.wait(max(wait_s, outage.wait_s))
            wait_s = min(2 * wait_s, longest_s)

    def _hear(self, reading: Reading) -> None:
        now_ms, status = _wall_ms(), self._status
        fixes, dropped = self._new_fixes(reading, now_ms) if reading.tracks.height else (reading.tracks, 0)
        with self._lock:
            self._repeats_positions |= reading.repeats_positions
            if fixes.height:
                self._waiting.append(fixes)
                self._rows += fixes.height
            while self._rows > MOST_WAITING_FIXES:
                lost = self._waiting.popleft().height
                self._rows, dropped = self._rows - lost, dropped + lost
        if status.state != "live":
            log.info("The feed %s is live.", status.name)
        dropped += status.dropped + sum(reading.dropped.values())
        self._status = FeedStatus(status.name, "live", "", now_ms, status.fixes + fixes.height, dropped)

    def _new_fixes(self, reading: Reading, now_ms: int) -> tuple[pl.DataFrame, int]:
        """The fixes that are newer than their aircraft's last, in order, and how many were late or unfit."""
        oldest_ms, latest_ms = now_ms - OLDEST_FIX_S * 1000, now_ms + AHEAD_S * 1000
        same_ms = SAME_FIX_MS * reading.polled
        tracks = reading.tracks.with_columns(column(reading.tracks, "icao24")).drop("flight_id", strict=False)
        fit = tracks.filter(
            pl.col("icao24").str.contains("^~?[0-9a-f]{6}$"),
            _MS.is_between(oldest_ms, latest_ms),
        ).join(self._newest, on="icao24", how="left", maintain_order="left")
        lead_ms = (_MS - pl.col("newest")).fill_null(same_ms + 1)
        fixes = (
            fit.filter(lead_ms > same_ms, pl.struct("icao24", _MS).is_last_distinct())
            .drop("newest")
            .with_columns(pl.col(pl.String).str.head(LONGEST_TEXT))
            .sort("timestamp", maintain_order=True)
        )
        newest = pl.concat([self._newest, fixes.select("icao24", newest=_MS)])
        self._newest = (
            newest.group_by("icao24").max().filter(pl.col("newest").is_between(oldest_ms, latest_ms))
        )
        # Each poll tells again what the last one told, which is no loss.
        told_again = fit.filter(lead_ms.abs() <= same_ms).height if reading.polled else 0
        return fixes, tracks.height - fixes.height - told_again


def _wall_ms() -> int:
    return time.time_ns() // 10**6


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD_NAME


# httpx logs whole URLs, and the readers would remark on one bad value at every poll.
for _name in ("httpx", "foretrack.readers.numbers", "foretrack.readers.documents"):
    logging.getLogger(_name).addFilter(_is_from_elsewhere)
