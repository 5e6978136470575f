"""What the networks see of a plan: stations along its part in the region, and the paper's predictors."""

from dataclasses import dataclass

import numpy as np

from foretrack import geo
from foretrack.airspace.paths import Paths, at
from foretrack.airspace.region import GRID_CELLS, Region
from foretrack.airspace.reservations import Reservations
from foretrack.arrays import Array, latest
from foretrack.routes.flights import Flights
from foretrack.routes.history import History

STATIONS = 40
SHORTEST_SPAN_NM = 10
LOOK_NM = np.array([4, 10, 20, 40, 80, 160, 320, 640], np.float32)
ABEAM_CELLS = np.array([-4, -3, -2, -1, 0, 1, 2, 3, 4], np.float32)
CELL_SIZES_NM = (30, 10, 4)
RECENT = 3
RECENT_POINTS = 48
LEVEL_SCALE_FT = 35_000

# Two of a station's numbers say how far it is from the plan's ends. At an end, one is under this value.
FROM_ENDS, AT_END = slice(5, 7), -1.99
FLIGHT_NUMBERS = 21
STATION_NUMBERS = 10 + 5 * len(LOOK_NM)
RECENT_NUMBERS = 4 * RECENT
RESERVED_NUMBERS = 2 * len(ABEAM_CELLS)
COARSE_CELLS = (GRID_CELLS // 2) ** 2


@dataclass(frozen=True)
class Stations:
    """``along`` is each station's distance along its plan, and ``xy`` its place on the region's flat map."""

    along: Array
    xy: Array
    inputs: dict[str, Array]


def stations_of(
    region: Region,
    flights: Flights,
    planned: Paths,
    span: tuple[Array, Array],
    reservations: Reservations | None = None,
) -> Stations:
    """The inputs of flights that are in the region between the distances ``span``. Tokens are still keys."""
    path, trip = np.arange(len(planned))[:, None], planned.length[:, None]
    along = _spaced(*span, planned.length)
    places = planned.place(path, along)
    flat = region.flat(planned.position)
    look = _shifted(planned, flat, along, np.concatenate([[0], -LOOK_NM, LOOK_NM]))
    xy, behind, ahead = look[..., 0], look[..., 1 : len(LOOK_NM) + 1], look[..., len(LOOK_NM) + 1 :]
    heading = ahead[..., 0] - behind[..., 0]
    heading /= np.maximum(np.abs(heading), 1e-6)
    behind, ahead = ((each - xy[..., None]) * heading.conj()[..., None] for each in (behind, ahead))
    chord = ahead - behind
    to_chord = (behind * chord.conj()).imag / np.maximum(np.abs(chord), 1e-3)

    is_vertex = planned.values["vertex"] > 0
    # A station on a point has passed it, whichever way the batch's running distance rounds.
    last_vertex = latest(is_vertex)[(places + 1e-6).astype(np.int64)]
    next_vertex = (len(is_vertex) - 1 - latest(is_vertex[::-1])[::-1])[
        np.minimum(last_vertex + 1, planned.last[path])
    ]
    altitude = at(planned.values["altitude"], places)
    scalars = [
        xy.real / region.half_size_nm[0],
        xy.imag / region.half_size_nm[1],
        heading.real,
        heading.imag,
        altitude / LEVEL_SCALE_FT,
        np.log1p(along) / 2 - 2,
        np.log1p(np.maximum(trip - along, 0)) / 2 - 2,
        np.log1p(np.gradient(along, axis=1)) - 2,
        np.arcsinh((along - planned.along[last_vertex]) / 4) / 2,
        np.arcsinh((planned.along[next_vertex] - along) / 4) / 2,
    ]
    shape = [3 * behind.real / LOOK_NM + 3, 3 * ahead.real / LOOK_NM - 3]
    shape += [np.arcsinh(offset / 2) / 2 for offset in (behind.imag, ahead.imag, to_chord)]

    latitude, longitude = geo.to_degrees(planned.position)
    row, column = np.round([latitude * 100 + 9000, longitude * 100 + 18000]).astype(np.int64)
    point = row << 16 | column
    near_end = (along < 30) + 2 * (trip - along < 30)
    course = np.round(np.angle(heading) / (np.pi / 4)).astype(np.int64) % 8
    cells = [_cell_key(xy, size) << 5 | near_end << 3 | course for size in CELL_SIZES_NM]
    leg = (point[last_vertex] * 1_000_003 + point[next_vertex]) % (1 << 48)

    seconds = at(planned.values["seconds"], places[:, [0, -1]])
    seconds[~flights.has_clock] = np.nan
    after = _complex(flat[next_vertex[:, -1]])
    who = flights.identity
    airport = [
        np.where(index >= 0, _cell_key(_complex(region.flat(end)), 2), 0)
        for index, end in ((who.origin, who.start), (who.destination, who.end))
    ]
    ends = [_cell_key(each, 10) for each in (xy[:, 0], xy[:, -1], after)]
    inputs = {
        "flight": _flight_numbers(
            region, flights, planned, altitude, seconds[:, 0], [xy[:, 0], xy[:, -1], after]
        ),
        "flight_tokens": _keys([*ends, *airport, who.airline, who.typecode], 0),
        "station": np.concatenate([np.stack(scalars, axis=-1, dtype=np.float32), *shape], axis=-1),
        "station_tokens": _keys([*cells, point[last_vertex], point[next_vertex], leg], 8),
        "plan": _pairs(xy),
        **_reserved(region, reservations, seconds, xy, heading, altitude),
    }
    return Stations(along, inputs["plan"], inputs)


def _spaced(enters: Array, leaves: Array, trip: Array) -> Array:
    """Stations five times as close near the plan's ends, where flights manoeuvre."""
    fine = np.linspace(enters, leaves, 256, axis=1)
    warped = fine + 100 * (np.exp(-(trip[:, None] - fine) / 25) - np.exp(-fine / 25))
    row = 2 * np.arange(len(trip))[:, None]
    warped = row + (warped - warped[:, :1]) / (warped[:, -1:] - warped[:, :1])
    return np.interp(row + np.linspace(0, 1, STATIONS), warped.ravel(), fine.ravel())


def _shifted(paths: Paths, flat: Array, along: Array, offsets: Array) -> Array:
    """The flat map position, as a complex number, at each offset from each distance along each path."""
    start = np.cumsum(paths.length + 1) - paths.length - 1
    # Interpolation is quickest where the distances rise, so the stations go last.
    wanted = np.clip(along[:, None] + offsets[:, None], 0, paths.length[:, None, None]) + start[:, None, None]
    found = np.interp(wanted, paths.along + start[paths.owner], _complex(flat))
    return np.ascontiguousarray(found.transpose(0, 2, 1), np.complex64)


def _complex(xy: Array) -> Array:
    number: Array = xy[..., 0] + 1j * xy[..., 1]
    return number


def _pairs(number: Array) -> Array:
    return np.stack([number.real, number.imag], axis=-1, dtype=np.float32)


def _cell_key(xy: Array, size_nm: float) -> Array:
    x, y = (np.floor(each / size_nm).astype(np.int64) + (1 << 15) for each in (xy.real, xy.imag))
    key: Array = x << 16 | y
    return key


def _keys(payloads: list[Array], first_kind: int) -> Array:
    """One number for a kind of token and its value. An unknown value stays 0."""
    values = np.stack(payloads, axis=-1)
    return np.where(values > 0, values | (first_kind + np.arange(len(payloads))) << 56, 0)


def _flight_numbers(
    region: Region, flights: Flights, planned: Paths, altitude: Array, entry_s: Array, points: list[Array]
) -> Array:
    """The entry time and weekday, the three levels, and the entry, exit and after-boundary points."""
    turn = 2 * np.pi * entry_s / 86400
    # The weekday changes at the region's own midnight.
    weekday = (entry_s + 240 * (region.west + region.width / 2)) // 86400 % 7
    clock = [np.sin(turn), np.cos(turn), np.sin(2 * turn), np.cos(2 * turn), 1 + 0 * turn]
    own = {
        "entry_level": altitude[:, 0],
        "requested_level": np.maximum.reduceat(planned.values["altitude"], planned.first),
        "exit_level": altitude[:, -1],
    }
    given = np.stack([flights.table[name].to_numpy() * 100 for name in own], axis=1)
    levels = np.where(np.isnan(given), np.stack(list(own.values()), axis=1), given) / LEVEL_SCALE_FT
    places = [np.arcsinh(_pairs(point) / region.half_size_nm) for point in points]
    numbers = np.column_stack([*clock, weekday[:, None] == np.arange(7), 3 * levels - 2, *places])
    return np.nan_to_num(numbers).astype(np.float32)


def _reserved(
    region: Region,
    reservations: Reservations | None,
    seconds: Array,
    xy: Array,
    heading: Array,
    altitude: Array,
) -> dict[str, Array]:
    """The upper level reserved in each coarse cell, and abeam each station, with whether it is in the way."""
    if reservations is None:
        return {
            "grid": np.zeros((len(xy), COARSE_CELLS), np.float32),
            "reserved": np.zeros((*xy.shape, RESERVED_NUMBERS), np.float32),
        }
    grids = reservations.grids(region, seconds[:, 0], seconds[:, 1])
    cell_nm = 2 * region.half_size_nm.max() / GRID_CELLS
    cell = region.cell_of(_pairs(xy[..., None] + 1j * heading[..., None] * ABEAM_CELLS * cell_nm))
    lower, upper = (grids[np.arange(len(xy))[:, None, None], side, cell] * (cell >= 0) for side in (0, 1))
    blocked = (upper > 0) & (lower <= altitude[..., None]) & (altitude[..., None] < upper)
    coarse = grids[:, 1].reshape(-1, GRID_CELLS // 2, 2, GRID_CELLS // 2, 2).max(axis=(2, 4))
    return {
        "grid": coarse.reshape(len(xy), -1) / np.float32(LEVEL_SCALE_FT),
        "reserved": np.concatenate([upper / LEVEL_SCALE_FT, 2.0 * blocked], axis=-1, dtype=np.float32),
    }


def tracks_in(region: Region, history: History, rows: Array, points: int) -> tuple[Array, Array]:
    """Flown flights inside the region as so many flat map points, and which of those were seen."""
    distinct, which = np.unique(rows, return_inverse=True)
    paths = history.paths.take(distinct.clip(0))
    enters, leaves = region.spans(paths)
    usable = (leaves - enters >= SHORTEST_SPAN_NM) & (distinct >= 0)
    along = _spaced(np.where(usable, enters, 0), np.where(usable, leaves, 1), np.maximum(paths.length, 1))
    along = at(along.T, np.linspace(0, STATIONS - 1, points)).T
    places = paths.place(np.arange(len(paths))[:, None], along)
    seen = usable[:, None] & (at(paths.values["seen"], places) > 0.999)
    return region.flat(paths.position_at(places)).astype(np.float32)[which], seen[which]


def recent_numbers(
    region: Region, stations: Stations, history: History, rows: Array, known_s: Array
) -> Array:
    """For each station and each recent flight of the city pair: where it passed, and how long ago."""
    track, seen = tracks_in(region, history, rows, RECENT_POINTS)
    track, station = _complex(track), _complex(stations.xy)[:, None]
    nearest = np.abs(station[..., None] - track[:, :, None, 1:-1]).argmin(axis=-1) + 1
    start, end = (np.take_along_axis(track, nearest + side, axis=-1) for side in (-1, 1))
    leg = end - start
    share = np.clip(((station - start) * leg.conj()).real / np.maximum(np.abs(leg) ** 2, 1e-6), 0, 1)
    heading = _complex(stations.inputs["station"][:, None, :, 2:4])
    offset = (start + share * leg - station) * heading.conj()
    age_h = np.maximum(known_s[:, None] - history.ended_s[rows], 0)[..., None] / 3600
    fresh = np.broadcast_to(1 / (1 + age_h / 6), offset.shape)
    numbers = np.stack(
        [np.arcsinh(offset.real / 2) / 2, np.arcsinh(offset.imag / 2) / 2, fresh, 1 + 0 * fresh], -1
    )
    numbers *= np.take_along_axis(seen, nearest, axis=-1)[..., None]
    return numbers.transpose(0, 2, 1, 3).reshape(len(rows), STATIONS, RECENT_NUMBERS).astype(np.float32)


class Vocabulary:
    """The keys that a network has an embedding for. Token 0 is any other."""

    def __init__(self, keys: Array) -> None:
        self.keys = keys
        self._order = np.argsort(np.append(0, keys))
        self._sorted = np.append(0, keys)[self._order]

    def grown(self, keys: Array, fewest: int, capacity: int) -> "Vocabulary":
        """With the commonest new keys added, of those that so many flights have. Tokens keep their numbers."""
        by_flight = np.sort(keys.reshape(len(keys), -1), axis=1)
        by_flight[:, 1:][by_flight[:, 1:] == by_flight[:, :-1]] = 0
        distinct, counts = np.unique(by_flight, return_counts=True)
        new = (counts >= fewest) & (distinct > 0) & (self.tokens(distinct) == 0)
        commonest = distinct[new][np.argsort(-counts[new], kind="stable")]
        return Vocabulary(np.append(self.keys, commonest)[: capacity - 1])

    def tokens(self, keys: Array) -> Array:
        place = np.searchsorted(self._sorted, keys).clip(max=len(self.keys))
        return np.where(self._sorted[place] == keys, self._order[place], 0)
