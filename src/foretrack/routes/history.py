"""Flown flights, from airport to airport, and which of them a prediction may know of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretrack.airspace.paths import EARTH_RADIUS_NM, Paths, distance_nm
from foretrack.airspace.region import Region
from foretrack.arrays import Array, run_starts
from foretrack.routes.flights import Identity, codes
from foretrack.tracks.airports import airports
from foretrack.tracks.legs import source_ids
from foretrack.tracks.schema import DETAILS, column

KEEP_EVERY_S = 20
LONGEST_LEG_NM = 100
CRUISE_FT = 35_000
LOW_FT = 12_000
SAME_CITY_NM = 15
# Another city pair counts as near or as wide within these shares of the trip, summed over both ends.
NEAR, WIDE = 0.12, 0.4
MOST_PAIRS = 16
LATEST = {"pair": 12, "older": 10, "airline": 6, "callsign": 4, "near": 6, "wide": 6, "back": 4}
DEEPEST = 192
CANDIDATES = sum(LATEST.values())
OUTLYING_SHARE = 0.02
_TIME_SPAN = 1 << 33


def unseen_s(nm: Array) -> Array:
    """A rule for the time between an airport and a point this far away: 450 kt, and slower near the ground."""
    seconds: Array = 8 * nm + 360 * (1 - np.exp(-nm / 30))
    return seconds


def chords(a: Array, b: Array) -> Array:
    """The straight distance, in earth radii, from each of the positions ``a`` to each of ``b``."""
    lengths: Array = np.sqrt(np.maximum(2 - 2 * a @ b.T, 0))
    return lengths


def _with_likely_airports(given: pl.Series, fixes: Paths, rows: Array) -> pl.Series:
    """Where a track with no airport begins or ends low, the airport nearby that most tracks are nearest to."""
    known = airports()
    low = np.flatnonzero(given.is_null().to_numpy() & ~(fixes.values["altitude"][rows] > LOW_FT))
    if not len(low):
        return given
    served = np.flatnonzero(known.iata.is_not_null().to_numpy())
    position = fixes.position[rows[low]]
    nearest = np.concatenate(
        [
            (part @ known.position[served].T).argmax(1)
            for part in np.array_split(position, len(low) // 256 + 1)
        ]
    )
    used, which, votes = np.unique(served[nearest], return_inverse=True, return_counts=True)
    is_close = known.position[used] @ known.position[used].T > np.cos(SAME_CITY_NM / EARTH_RADIUS_NM)
    likely = used[(is_close * votes).argmax(axis=1)][which]
    is_near = distance_nm(known.position[likely], position) < 2 * SAME_CITY_NM
    return given.clone().scatter(low[is_near], known.icao[likely[is_near]])


class History:
    """Clean tracks as ``paths`` that reach both airports, with ``seen`` 0 where they are filled in."""

    def __init__(self, tracks: pl.DataFrame) -> None:
        fixes, _ = Paths.of(tracks.select("flight_id", "timestamp", "latitude", "longitude", "altitude"))
        self.fix_counts = fixes.counts
        details = pl.DataFrame([column(tracks, name) for name in ("flight_id", *DETAILS)])
        self.table = details.group_by("flight_id", maintain_order=True).agg(pl.all().first(ignore_nulls=True))
        self.source = codes(source_ids(self.table["flight_id"]))
        fixes = fixes.thinned(run_starts(fixes.values["seconds"] // KEEP_EVERY_S))
        self.table = self.table.with_columns(
            _with_likely_airports(self.table[name], fixes, rows)
            for name, rows in (("origin", fixes.first), ("destination", fixes.last))
        )
        self.identity = who = Identity.of(self.table, fixes)
        seconds, altitude = fixes.values["seconds"], fixes.filled(fixes.values["altitude"])
        lead_in = distance_nm(who.start, fixes.position[fixes.first])
        lead_out = distance_nm(who.end, fixes.position[fixes.last])
        self.takeoff_s = seconds[fixes.first] - unseen_s(lead_in)
        self.ended_s = seconds[fixes.last] + unseen_s(lead_out)
        at_ends = np.stack([fixes.first, fixes.last + 1], axis=1).ravel()

        def extended(values: Array, start: Array, end: Array) -> Array:
            return np.insert(
                values, at_ends, np.stack([start, end], axis=1).reshape(-1, *values.shape[1:]), 0
            )

        def ground(airport: Array, rows: Array) -> Array:
            return np.where(airport >= 0, airports().elevation_ft[airport], altitude[rows])

        values = {
            "seconds": extended(seconds, self.takeoff_s, self.ended_s),
            "altitude": extended(
                altitude, ground(who.origin, fixes.first), ground(who.destination, fixes.last)
            ),
            "seen": extended(np.ones(len(seconds)), 1.0 * (lead_in < 10), 1.0 * (lead_out < 10)),
        }
        paths = Paths(fixes.counts + 2, extended(fixes.position, who.start, who.end), values)
        paths = paths.densified(LONGEST_LEG_NM)
        altitude, seen = paths.filled(paths.values["altitude"]), paths.values["seen"]
        usual = np.minimum(300 * np.minimum(paths.along, paths.length[paths.owner] - paths.along), CRUISE_FT)
        altitude = np.where(np.isnan(altitude) | ((seen > 0) & (seen < 1)), usual, altitude)
        self.paths = paths.with_values(altitude=altitude, seen=np.floor(seen))

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def region(self) -> Region:
        """A box round most of the flying."""
        return Region.around(self.paths.position, OUTLYING_SHARE)

    def rows_of(self, ids: pl.Series) -> Array:
        """The longest leg flown under each id, or -1."""
        legs = pl.DataFrame({"id": source_ids(self.table["flight_id"]), "fixes": self.fix_counts})
        legs = (
            legs.with_row_index()
            .sort("fixes", descending=True, maintain_order=True)
            .unique("id", keep="first")
        )
        return ids.replace_strict(legs["id"], legs["index"].cast(int), default=-1).to_numpy()

    @cached_property
    def _by_pair(self) -> "_Pairs":
        ends, pair = city_pairs(self.identity)
        order = np.lexsort((self.ended_s, pair))
        return _Pairs(ends, pair, order, pair[order] * _TIME_SPAN + self.ended_s[order].astype(np.int64))

    def candidates(self, who: Identity, ids: pl.Series, known_s: Array, own_pair: int = 0) -> Array:
        """The latest flights like each that had ended by ``known_s``, as rows here; -1 pads.

        With ``own_pair``, only so many of the nearest city pair. A flight is never its own candidate.
        """
        found = np.full((len(known_s), own_pair or CANDIDATES), -1)
        if not len(self):
            return found
        known_s = np.clip(known_s, 0, _TIME_SPAN - 1).astype(np.int64)
        ends, pair = city_pairs(who)
        pairs, apart = self._nearest_pairs(ends)
        pairs, apart = pairs[pair], apart[pair]
        own = np.where(apart[:, :1] < NEAR / 4, pairs[:, :1], -1)
        if own_pair:
            found = self._latest(own, known_s, own_pair)
        else:
            others = np.where(pairs == own, -1, pairs)
            pools = [
                self._latest(own, known_s, LATEST["pair"]),
                self._latest(np.where(apart < NEAR, others, -1), known_s, LATEST["near"]),
                self._latest(np.where((apart >= NEAR) & (apart < WIDE), others, -1), known_s, LATEST["wide"]),
            ]
            back, apart = (each[pair] for each in self._nearest_pairs(ends[:, ::-1]))
            pools.append(self._latest(np.where(apart < NEAR, back, -1), known_s, LATEST["back"]))
            deep = self._latest(own, known_s, DEEPEST)
            older = np.linspace(LATEST["pair"], (deep >= 0).sum(axis=1) - 1, LATEST["older"], axis=1)
            pools.append(np.take_along_axis(deep, older.astype(int), axis=1))
            for name in ("airline", "callsign"):
                wanted = getattr(who, name)[:, None]
                same = (deep >= 0) & (wanted > 0) & (getattr(self.identity, name)[deep] == wanted)
                first = np.argsort(~same, axis=1, kind="stable")[:, : LATEST[name]]
                pools.append(np.take_along_axis(np.where(same, deep, -1), first, axis=1))
            found = -np.sort(-np.concatenate(pools, axis=1), axis=1)
            found[:, 1:][found[:, 1:] == found[:, :-1]] = -1
        return np.where(self.source[found] == codes(source_ids(ids))[:, None], -1, found)

    def _nearest_pairs(self, ends: Array) -> tuple[Array, Array]:
        """The city pairs here whose ends are nearest to each pair's, and how far off, as a share of its trip."""
        known = self._by_pair.ends
        trip = np.maximum(np.linalg.norm(ends[:, :1] - ends[:, 1:], axis=2), 1e-4)
        apart = (chords(ends[:, 0], known[:, 0]) + chords(ends[:, 1], known[:, 1])) / trip
        nearest = np.argpartition(apart, min(MOST_PAIRS, len(known)) - 1, axis=1)[:, :MOST_PAIRS]
        nearest = np.take_along_axis(
            nearest, np.take_along_axis(apart, nearest, axis=1).argsort(axis=1), axis=1
        )
        return nearest, np.take_along_axis(apart, nearest, axis=1)

    def _latest(self, pairs: Array, known_s: Array, count: int) -> Array:
        """The latest flights over each row's city pairs, newest first."""
        index = self._by_pair
        places = np.searchsorted(index.keys, pairs * _TIME_SPAN + known_s[:, None], side="right")
        places = places[..., None] - 1 - np.arange(count)
        rows = index.order[places.clip(0)]
        rows = np.where((places >= 0) & (index.pair[rows] == pairs[..., None]), rows, -1).reshape(
            len(pairs), -1
        )
        if pairs.shape[1] == 1:
            return rows
        newest = np.argsort(np.where(rows >= 0, -self.ended_s[rows], np.inf), axis=1)[:, :count]
        return np.take_along_axis(rows, newest, axis=1)


@dataclass(frozen=True)
class _Pairs:
    ends: Array
    pair: Array
    order: Array
    keys: Array


def city_pairs(who: Identity) -> tuple[Array, Array]:
    """The distinct pairs of ends, and which of them each flight has."""
    ends = np.stack([who.start, who.end], axis=1)
    _, first, pair = np.unique(ends.reshape(-1, 6).round(4), axis=0, return_index=True, return_inverse=True)
    return ends[first], pair
