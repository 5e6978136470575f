"""Which fixes and flights to keep."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import permutations

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.tracks.airports import airports
from foretrack.tracks.endings import HIGHEST_AIRPORT_FT
from foretrack.tracks.schema import column, epoch_ms, numbers, on_ground
from foretrack.units import KM_PER_NM, Instant, instant

TYPE_GROUPS = {
    "A320-family": ("A318", "A319", "A320", "A321", "A19N", "A20N", "A21N"),
    "737": (*(f"B73{series}" for series in range(1, 10)), "B37M", "B38M", "B39M", "B3XM"),
    "E-Jets": ("E170", "E175", "E75L", "E75S", "E190", "E195", "E275", "E290", "E295"),
}
# A flight ends at an airport if it ends this near, and less than this high above the field.
AIRPORT_REACH_KM, HIGHEST_END_FT = 20, 5000
KM_PER_DEGREE = geo.EARTH_RADIUS_KM * np.pi / 180

OTHER_TYPE = "rows of another or an unknown aircraft type"
OTHER_TIME = "rows outside the time range"
OTHER_PLACE = "rows outside the region"
OTHER_LEVEL = "rows outside the altitude range, or without an altitude"
OTHER_ROUTE = "rows not on a flight between the airports"

# About a minute of flight near an airport. A track that ends this near a limit may have been cut by it.
_EDGE_MS, _EDGE_KM, _EDGE_FT = 60_000, 8, 1500

Words = str | Iterable[str]


@dataclass(frozen=True)
class Filters:
    """Build with ``Filters.of``. Airports are ICAO codes, and a pair runs from the first to the second."""

    since: datetime | None = None
    until: datetime | None = None
    types: tuple[str, ...] = ()
    box: tuple[float, ...] = ()
    around: tuple[str, ...] = ()
    radius_km: float = 0
    min_altitude: float | None = None
    max_altitude: float | None = None
    pairs: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        *,
        since: Instant | None = None,
        until: Instant | None = None,
        types: Words = (),
        box: str | Sequence[float] = (),
        around: Words = (),
        radius: str | None = None,
        min_altitude: float | None = None,
        max_altitude: float | None = None,
        between: Words = (),
        pairs: Words = (),
    ) -> "Filters":
        """Check and read filters as users write them. The names are those of the command's options."""
        start, end = (None if time is None else instant(time) for time in (since, until))
        if start and end and start >= end:
            raise InputError(f"--since ({since}) must come before --until ({until}), which is left out")
        limits = [limit for limit in (min_altitude, max_altitude) if limit is not None]
        if limits != sorted(limits) or not np.isfinite(limits).all():
            raise InputError("the altitude limits must be numbers, with --min-altitude the lower")
        fields = _airport_codes(around)
        if bool(fields) != (radius is not None):
            raise InputError("--around and --radius go together, as in --around ENGM --radius 100km")
        radius_km = 0 if radius is None else _kilometres(radius)
        routes = _pairs(between, pairs)
        return cls(
            start, end, _types(types), _box(box), fields, radius_km, min_altitude, max_altitude, routes
        )

    @property
    def on_flights(self) -> "Filters":
        """What waits until flights are whole. A flight's airports are found before its place is cut."""
        return replace(self, since=None, until=None, types=()) if self.pairs else Filters()

    @property
    def on_arrival(self) -> "Filters":
        return Filters(self.since, self.until, self.types) if self.pairs else self

    @property
    def pair_airports(self) -> tuple[str, ...]:
        return tuple(sorted({code for pair in self.pairs for code in pair.split("-")}))

    def passing(self, tracks: pl.DataFrame, dropped: Counter[str]) -> Array:
        """Mark the fixes to keep, and count the others by the first filter that they fail."""
        keep = np.ones(tracks.height, bool)
        tests = self._limits(tracks, inset=0)
        if self.types:
            typecode = column(tracks, "typecode").str.to_uppercase()
            tests = {OTHER_TYPE: typecode.is_in(self.types).fill_null(False).to_numpy(), **tests}
        for reason, passed in tests.items():
            dropped[reason] += int((keep & ~passed).sum())
            keep &= passed
        return keep

    def at_edge(self, tracks: pl.DataFrame) -> Array:
        """Mark the airborne fixes next to a limit."""
        inside = on_ground(tracks) | np.logical_and.reduce([*self._limits(tracks, inset=1).values()])
        edge: Array = ~inside
        return edge

    def calling_at_airports(self, tracks: pl.DataFrame, dropped: Counter[str]) -> pl.DataFrame:
        """Of whole days of aircraft, those that can hold a flight of the pairs: each day holds an end."""
        if not self.pairs:
            return tracks
        latitude, longitude = numbers(tracks, "latitude"), numbers(tracks, "longitude")
        near = _within(latitude, longitude, self.pair_airports, AIRPORT_REACH_KM)
        low = ~(numbers(tracks, "altitude") > HIGHEST_AIRPORT_FT + HIGHEST_END_FT)
        calling = tracks["icao24"].is_in(tracks["icao24"].filter(near & low).unique().implode())
        dropped[OTHER_ROUTE] += int((~calling).sum())
        return tracks.filter(calling)

    def _limits(self, tracks: pl.DataFrame, inset: int) -> dict[str, Array]:
        """Which fixes are within each limit, moved inwards by so many edges."""
        tests = {}
        if self.since or self.until:
            ms = epoch_ms(tracks)
            start = self.since.timestamp() * 1000 if self.since else -np.inf
            end = self.until.timestamp() * 1000 if self.until else np.inf
            tests[OTHER_TIME] = (ms >= start + inset * _EDGE_MS) & (ms < end - inset * _EDGE_MS)
        if self.box or self.around:
            latitude, longitude = numbers(tracks, "latitude"), numbers(tracks, "longitude")
            tests[OTHER_PLACE] = self._in_region(latitude, longitude, inset * _EDGE_KM)
        if self.min_altitude is not None or self.max_altitude is not None:
            feet = numbers(tracks, "altitude")
            feet = np.where(np.isnan(feet) & on_ground(tracks), 0, feet)
            low = -np.inf if self.min_altitude is None else self.min_altitude + inset * _EDGE_FT
            high = np.inf if self.max_altitude is None else self.max_altitude - inset * _EDGE_FT
            tests[OTHER_LEVEL] = (feet >= low) & (feet <= high)
        return tests

    def _in_region(self, latitude: Array, longitude: Array, inset_km: float) -> Array:
        inside = np.ones(len(latitude), bool)
        if self.box:
            west, south, east, north = self.box
            inset = inset_km / KM_PER_DEGREE
            inside &= (latitude >= south + inset) & (latitude <= north - inset)
            sideways = inset / np.cos(np.radians(latitude)) if inset else 0
            past_west, short_of_east = longitude >= west + sideways, longitude <= east - sideways
            inside &= (past_west & short_of_east) if west <= east else (past_west | short_of_east)
        if self.around:
            inside &= _within(latitude, longitude, self.around, self.radius_km - inset_km)
        return inside


def centres(codes: tuple[str, ...]) -> Array:
    position: Array = airports().position[airports().find(pl.Series(codes))]
    return position


def _within(latitude: Array, longitude: Array, codes: tuple[str, ...], km: float) -> Array:
    near = np.zeros(len(latitude), bool)
    for centre in centres(codes):
        # A band of latitude spares most of the trigonometry.
        rows = np.flatnonzero(np.abs(latitude - geo.to_degrees(centre)[0]) <= km / KM_PER_DEGREE)
        near[rows] |= geo.distance_km(geo.to_vectors(latitude[rows], longitude[rows]), centre) <= km
    return near


def _words(words: Words) -> list[str]:
    joined = words if isinstance(words, str) else ",".join(words)
    return [word.strip().upper() for word in joined.split(",") if word.strip()]


def _airport_codes(words: Words) -> tuple[str, ...]:
    codes = _words(words)
    if not codes:
        return ()
    found = airports().find(pl.Series(codes))
    if (found < 0).any():
        raise InputError(f"{codes[found.argmin()]!r} is not the ICAO or IATA code of a known airport")
    return tuple(airports().icao[found])


def _pairs(between: Words, pairs: Words) -> tuple[str, ...]:
    among = set(_airport_codes(between))
    if len(among) == 1:
        raise InputError("--between needs two or more airports, as in --between ENGM,ESSA")
    routes = [*permutations(among, 2)]
    for pair in _words(pairs):
        ends = _airport_codes(pair.split("-"))
        if len(ends) != 2:
            raise InputError(f"{pair!r} is not an airport pair: write it as ENGM-ESSA")
        routes.append((ends[0], ends[1]))
    return tuple(sorted({"-".join(route) for route in routes}))


def _types(words: Words) -> tuple[str, ...]:
    groups = {re.sub(r"\W|_", "", name).upper(): members for name, members in TYPE_GROUPS.items()}
    designators: set[str] = set()
    for word in _words(words):
        group = groups.get(re.sub(r"\W|_", "", word))
        if not group and not re.fullmatch(r"[A-Z][A-Z0-9]{1,3}", word):
            raise InputError(
                f"{word!r} is neither an ICAO type, such as B738, nor one of {', '.join(TYPE_GROUPS)}"
            )
        designators.update(group or [word])
    return tuple(sorted(designators))


def _box(box: str | Sequence[float]) -> tuple[float, ...]:
    if len(box) == 0:
        return ()
    try:
        west, south, east, north = (float(edge) for edge in (box.split(",") if isinstance(box, str) else box))
        if abs(west) <= 180 and abs(east) <= 180 and -90 <= south <= north <= 90:
            return west, south, east, north
    except ValueError:
        pass
    raise InputError(f"{box!r} is not a box: write WEST,SOUTH,EAST,NORTH in degrees, as in 4,57,21,70")


def _kilometres(radius: str) -> float:
    match = re.fullmatch(r"\s*(\d{1,6}(?:\.\d*)?)\s*(km|nm)\s*", str(radius).lower())
    if not match or float(match[1]) == 0:
        raise InputError(f"{radius!r} is not a radius: write it with its unit, as in 100km or 54NM")
    return float(match[1]) * (KM_PER_NM if match[2] == "nm" else 1)
