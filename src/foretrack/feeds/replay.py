"""A recording, played as a feed."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from foretrack.errors import InputError
from foretrack.feeds.feed import Batch, FeedStatus, State
from foretrack.readers import Reading
from foretrack.tracks.legs import split_legs
from foretrack.tracks.schema import epoch_ms, to_times
from foretrack.units import Instant, instant

FASTEST = 100_000
# After a seek, flights heard this recently are given again from their first fix.
RECALL_MS = 2400_000
# A longer silence is skipped, so that a file of flights on different days is never an empty sky for long.
LONGEST_SILENCE_MS = 600_000


@dataclass(frozen=True)
class Playback:
    start_ms: int
    end_ms: int
    now_ms: int
    speed: float
    paused: bool


class Replay:
    """Plays from ``start`` to ``end``, by default the first fix and the last. Any thread may control it.

    ``clock`` gives seconds, and is first read by the first ``take``. ``tracks`` holds every fix, in time order.
    """

    def __init__(
        self,
        reading: Reading,
        *,
        speed: float = 1.0,
        start: Instant | None = None,
        end: Instant | None = None,
        loop: bool = False,
        paused: bool = False,
        name: str = "replay",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if reading.tracks.is_empty():
            raise InputError("there are no fixes to replay")
        # Legs are named from the whole file, as ``detect`` names them, wherever playing starts.
        legs = split_legs(reading.tracks)
        self.tracks = legs[np.argsort(epoch_ms(legs), kind="stable")]
        self._ms = epoch_ms(self.tracks)
        first, last = int(self._ms[0]), int(self._ms[-1])
        self._start_ms = first if start is None else max(first, _epoch_ms(start))
        self._end_ms = last if end is None else min(last, _epoch_ms(end))
        if self._start_ms > self._end_ms:
            span = " to ".join(to_times(self._ms[[0, -1]]).dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
            raise InputError(f"nothing lies between that start and end: the tracks run from {span}")
        self._repeats_positions, self._dropped = reading.repeats_positions, sum(reading.dropped.values())
        self._speed, self._loop, self._paused = _checked(speed), loop, paused
        self._name, self._clock, self._lock = name, clock, threading.Lock()
        self._now_ms = float(self._start_ms)
        self._ticked_at: float | None = None
        self._given = self._fixes = 0
        self._restart, self._finished = True, False

    def take(self) -> Batch:
        with self._lock:
            if self._finished and self._loop and not self._paused:
                self._move(self._start_ms)
            # The clock stands after a seek, so that the next batch holds nothing later than was asked for.
            if self._restart:
                self._ticked_at = self._clock()
            else:
                self._tick()
                self._skip_silence()
            now_ms, restart = int(self._now_ms), self._restart
            rows = self._rows_until(now_ms)
            tracks = self._recalled(now_ms) if restart else self.tracks[self._given : rows]
            self._given, self._restart, self._finished = rows, False, now_ms >= self._end_ms
            self._fixes += tracks.height
        return Batch(tracks, now_ms, self._repeats_positions, restart)

    def status(self) -> FeedStatus:
        with self._lock:
            ended = self._finished and not self._loop
            state: State = "ended" if ended else "paused" if self._paused else "playing"
            heard_ms = int(self._ms[self._given - 1]) if self._given else None
            return FeedStatus(self._name, state, "", heard_ms, self._fixes, self._dropped)

    def playback(self) -> Playback:
        with self._lock:
            return Playback(self._start_ms, self._end_ms, int(self._now_ms), self._speed, self._paused)

    def pause(self) -> None:
        with self._lock:
            self._tick()
            self._paused = True

    def play(self) -> None:
        """Go on or, once it has ended, start again."""
        with self._lock:
            self._tick()
            self._paused = False
            if self._finished:
                self._move(self._start_ms)

    def set_speed(self, speed: float) -> None:
        with self._lock:
            self._tick()
            self._speed = _checked(speed)

    def seek(self, to_ms: int) -> None:
        """Go to these epoch milliseconds, or to the nearer end."""
        with self._lock:
            self._move(min(max(to_ms, self._start_ms), self._end_ms))

    def close(self) -> None:
        self.pause()

    def _move(self, to_ms: int) -> None:
        self._now_ms, self._restart, self._finished = float(to_ms), True, False

    def _tick(self) -> None:
        if self._ticked_at is None or self._restart:
            return
        before, self._ticked_at = self._ticked_at, self._clock()
        if not self._paused:
            self._now_ms = min(self._now_ms + (self._ticked_at - before) * 1000 * self._speed, self._end_ms)

    def _skip_silence(self) -> None:
        is_waiting = not self._paused and self._given == self._rows_until(self._now_ms) < len(self._ms)
        if is_waiting and self._now_ms - self._ms[self._given - 1] > LONGEST_SILENCE_MS:
            self._now_ms = float(min(self._ms[self._given], self._end_ms))

    def _rows_until(self, ms: float) -> int:
        return int(np.searchsorted(self._ms, int(ms), side="right"))

    def _recalled(self, now_ms: int) -> pl.DataFrame:
        past = self.tracks[: self._rows_until(now_ms)]
        heard = past["flight_id"][self._rows_until(now_ms - RECALL_MS - 1) :].unique()
        return past.filter(pl.col("flight_id").is_in(heard.implode()))


def _epoch_ms(time: Instant) -> int:
    return round(instant(time).timestamp() * 1000)


def _checked(speed: float) -> float:
    if not 0 < speed <= FASTEST:
        raise InputError(f"the speed must be above 0 and at most {FASTEST:,}, not {speed:g}")
    return speed
