"""The flights that the simulator offers: all of a recording, or those that a live feed is tracking."""

import threading
from weakref import WeakKeyDictionary

import polars as pl

from foretrack.anomaly.simulation import LASTS_S, LEAD_IN_S
from foretrack.feeds.replay import Replay
from foretrack.live.picture import Picture
from foretrack.live.watch import Watch
from foretrack.tracks.schema import column

MOST_LISTED = 2000
MOST_REMEMBERED = 16


class Recorded:
    def __init__(self, legs: pl.DataFrame) -> None:
        self._legs, self._spans = legs, _long_enough(legs)

    def listed(self, picture: Picture) -> pl.DataFrame:
        return _nearest(self._spans, picture.now_ms)

    def track(self, picture: Picture, flight_id: str) -> pl.DataFrame:
        return self._legs.filter(flight_id=flight_id)


class Tracked:
    """Remembers the last few that were asked for, so that one can still be worked on after it has landed."""

    def __init__(self) -> None:
        self._remembered: dict[str, pl.DataFrame] = {}

    def listed(self, picture: Picture) -> pl.DataFrame:
        trails = picture.trails((LEAD_IN_S + LASTS_S) // 60 + 2, 60).select("flight_id", "timestamp")
        described = trails.join(picture.aircraft.drop("timestamp"), on="flight_id")
        return _nearest(_long_enough(described), picture.now_ms)

    def track(self, picture: Picture, flight_id: str) -> pl.DataFrame:
        if (flight := picture.flight(flight_id)) is None:
            return self._remembered.get(flight_id, pl.DataFrame())
        # A new dict, since requests run side by side.
        others = [each for each in self._remembered.items() if each[0] != flight_id]
        self._remembered = dict([*others, (flight_id, flight.track)][-MOST_REMEMBERED:])
        return flight.track


_offered: WeakKeyDictionary[Watch, Recorded | Tracked] = WeakKeyDictionary()
_lock = threading.Lock()


def flights_of(watch: Watch) -> Recorded | Tracked:
    with _lock:
        if watch not in _offered:
            _offered[watch] = Recorded(watch.feed.tracks) if isinstance(watch.feed, Replay) else Tracked()
        return _offered[watch]


def _nearest(spans: pl.DataFrame, now_ms: int) -> pl.DataFrame:
    """Among those in the air now, the highest come first: they are airliners, which the detectors know best."""
    away_ms = pl.max_horizontal(pl.col("first_ms") - now_ms, now_ms - pl.col("last_ms"), 0)
    return spans.sort(away_ms, -pl.col("altitude"), "flight_id").head(MOST_LISTED)


def _long_enough(tracks: pl.DataFrame) -> pl.DataFrame:
    """A quick list of the legs that were in the air long enough, though gaps may still rule some out."""
    aloft = tracks.with_columns(column(tracks, name) for name in ("callsign", "typecode", "onground")).filter(
        ~pl.col("onground").fill_null(False), pl.col("altitude").is_not_null()
    )
    ms = pl.col("timestamp").dt.epoch("ms")
    spans = aloft.group_by("flight_id", maintain_order=True).agg(
        pl.col("callsign", "typecode").drop_nulls().last(),
        pl.median("altitude"),
        first_ms=ms.min(),
        last_ms=ms.max(),
    )
    return spans.filter(pl.col("last_ms") - pl.col("first_ms") >= (LEAD_IN_S + LASTS_S) * 1000)
