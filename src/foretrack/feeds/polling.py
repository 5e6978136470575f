"""Feeds that are asked for the whole sky, again and again."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl

from foretrack.errors import InputError
from foretrack.feeds import web
from foretrack.feeds.clocks import SourceClock
from foretrack.feeds.listener import Outage
from foretrack.files import read_within
from foretrack.readers import snapshots
from foretrack.readers.documents import parse_json, to_series
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times


@dataclass(frozen=True)
class Pace:
    every_s: float
    shortest_s: float
    # How old a snapshot may be when it comes, and for how long only older ones may come before the feed is dead.
    lag_s: float
    silence_s: float
    waits_s: tuple[float, float]


RECEIVER = Pace(every_s=1, shortest_s=0.1, lag_s=5, silence_s=10, waits_s=(1, 30))
# adsb.lol's limit varies with its load. Its users report refusals at one request in 6 s.
SERVICE = Pace(every_s=10, shortest_s=5, lag_s=60, silence_s=15, waits_s=(10, 600))


class Poller:
    """Reads readsb's JSON, or OpenSky's, from a URL or a file."""

    def __init__(self, name: str, place: httpx.URL | Path, pace: Pace, every_s: float | None = None) -> None:
        if every_s is not None and every_s < pace.shortest_s:
            raise InputError(f"{name} may be polled at most every {pace.shortest_s:g} s")
        self.name, self.waits_s, self.every_s = name, pace.waits_s, every_s or pace.every_s
        self._place, self._silence_s = place, pace.silence_s
        self._clock = SourceClock(name, pace.lag_s)
        self._due_at, self._heard_at = 0.0, time.monotonic()

    def listen(self, stop: threading.Event) -> Iterator[Reading]:
        with web.new_client() as client:
            while not stop.wait(max(self._due_at - time.monotonic(), 0)):
                asked_at, place = time.monotonic(), self._place
                body = _read(place) if isinstance(place, Path) else self.fetch(client, place)
                # A reply has its price even if it proves unreadable.
                self._due_at, now_s = asked_at + self.every_s, time.time()
                stated_s, reading = _snapshot(body)
                if self._clock.agrees(np.array([now_s - stated_s]), now_s):
                    self._heard_at = time.monotonic()
                    shifted = pl.col("timestamp") + pl.duration(
                        milliseconds=round(self._clock.offset_s * 1000)
                    )
                    yield replace(reading, tracks=reading.tracks.with_columns(shifted), dropped={})
                elif time.monotonic() - self._heard_at > self._silence_s:
                    raise Outage("its time stands still, so its data is old")

    def fetch(self, client: httpx.Client, url: httpx.URL) -> bytes:
        with web.request(client, "GET", url) as response:
            return web.body_of(response)


def _read(path: Path) -> bytes:
    try:
        return read_within(path, web.LARGEST_REPLY, "a feed")
    except InputError:
        raise Outage(f"the file is larger than {web.LARGEST_REPLY >> 20} MB") from None
    except OSError as error:
        raise Outage(f"cannot read the file ({error.strerror})") from None


def _snapshot(body: bytes) -> tuple[float, Reading]:
    """When the source says that it was taken, and its fixes."""
    try:
        document: Any = parse_json(body)
        if isinstance(document, dict):
            is_states = snapshots.is_states(document)
            stated = parse_times(to_series("", [document.get("time" if is_states else "now")]))[0]
            if stated and is_states:
                return stated.timestamp(), snapshots.from_states([document])
            if stated and snapshots.is_aircraft(document):
                return stated.timestamp(), snapshots.from_aircraft([document])
    except InputError:
        pass
    raise Outage("what it sends is not a list of aircraft in JSON")
