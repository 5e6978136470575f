"""Routes before filing: earlier flights, bent to this flight's airports and weighed by a network.

Every route is told at the same stations, in nautical miles along and across the flight's great circle. The
network gives each earlier flight a weight at each station, and the route is the weighted median.
"""

from dataclasses import dataclass, replace

import numpy as np

from foretrack import geo
from foretrack.airspace.paths import EARTH_RADIUS_NM, Paths, at, distance_nm
from foretrack.arrays import Array
from foretrack.routes.flights import Identity
from foretrack.routes.history import History, city_pairs
from foretrack.routes.winds import Winds, direction

STATIONS = 64
EVEN = np.linspace(0, 1, STATIONS, dtype=np.float32)
# The share of the trip at each station. They crowd towards the airports.
SHARE = np.where(EVEN < 0.5, 2 * EVEN**2, 1 - 2 * (1 - EVEN) ** 2)
SHAPE_STATIONS = np.array([4, 9, 14, 19, 24, 29, 34, 39, 44, 49, 54, 59])
ACROSS, ELAPSED, ALTITUDE, ALONG, SEEN = range(5)
SECONDS_PER_NM = 8
STILL_AIR_KT = 455
# A candidate's numbers: how like the flight it is, then facts of its trip, the wind and its shape.
LIKENESS = 17
NUMBERS = LIKENESS + 3 + 12 + 3 * len(SHAPE_STATIONS)
# The median is softened to the mean between these quantiles, which keeps the route smooth.
MIDDLE = (0.45, 0.55)
OTHER_QUANTILES = np.array([0.06, 0.27, 0.73, 0.94])
SAME_ROUTE_NM, SAME_LEVEL_FT = 4, 700
FT_LIKE_A_SCALE = 3000
SPREAD_FACTOR = 1.25


@dataclass(frozen=True)
class Analogues:
    """Flight ``i``'s candidate ``j`` is row ``rows[i, j]`` of the history, told in ``routes[link[i, j]]``."""

    rows: Array
    link: Array
    routes: Array
    facts: Array
    trip_nm: Array

    def inputs(self, flights: Array, stations: Array) -> dict[str, Array]:
        present = self.rows[flights] >= 0
        link, trip = self.link[flights], self.trip_nm[flights]
        shape = self.routes[link[..., None], :, SHAPE_STATIONS]
        mean = np.einsum(
            "fcsv,fc->fsv", shape, (present / present.sum(axis=1, keepdims=True)).astype(np.float32)
        )
        off = (shape - mean[:, None])[..., :ALONG] / scales(trip, SHAPE_STATIONS).transpose(0, 2, 1)[:, None]
        off = np.arcsinh(off)
        from_great_circle = np.arcsinh(shape[..., ACROSS] / scales(trip, SHAPE_STATIONS)[:, :1])
        parts = [
            from_great_circle,
            off[..., ACROSS],
            off[:, :, 2::3, ELAPSED],
            off[:, :, 1::3, ALTITUDE],
            shape[:, :, 1::3, SEEN],
        ]
        return {
            "candidate": np.concatenate([self.facts[flights], *parts], axis=-1),
            "shape": np.ascontiguousarray(off[:, :, 1::2, ACROSS]),
            "present": present.astype(np.float32),
            "values": np.ascontiguousarray(self.told(flights, stations)[:, :ALONG]),
            "scale": scales(trip, stations),
            "station": np.tile(EVEN[stations], (len(link), 1)),
        }

    def told(self, flights: Array, stations: Array) -> Array:
        """Values by flight, kind, station and candidate."""
        routes = self.routes[self.link[flights]]
        return (routes if len(stations) == STATIONS else routes[..., stations]).transpose(0, 2, 3, 1)


def scales(trip_nm: Array, stations: Array) -> Array:
    """How much flights differ at each station: across in NM, elapsed in seconds, and altitude in feet."""
    share, trip = SHARE[stations], trip_nm[:, None]
    across = 1 + 0.25 * (np.minimum(share, 1 - share) * trip) ** 0.7
    return np.stack([across, 20 + 2 * (share * trip) ** 0.7, 1500 + 0 * across], axis=1, dtype=np.float32)


def frames(start: Array, end: Array) -> Array:
    """Axes through the start, towards the end, and to the left."""
    onward = -geo.onward(end, start)
    return np.stack([start, onward, np.cross(start, onward)], axis=1)


def as_flown(history: History, rows: Array) -> Array:
    """Flights of the history, told at their own stations."""
    who = history.identity.take(rows)
    return _bent(history, np.stack([who.start, who.end], axis=1), rows)


def gather(
    history: History, winds: Winds, who: Identity, rows: Array, known_s: Array, lead_s: Array, leaves_s: Array
) -> Analogues:
    """Tell each flight's candidate ``rows`` at its stations. ``leaves_s`` is its planned take-off, or NaN."""
    ends, pair = city_pairs(who)
    links, link = np.unique(pair[:, None] * len(history) + rows.clip(0), return_inverse=True)
    parts = [np.divmod(part, len(history)) for part in np.array_split(links, len(links) // 4096 + 1)]
    routes = np.concatenate([_bent(history, ends[pairs], flown) for pairs, flown in parts])
    trip = distance_nm(who.start, who.end)
    other = history.identity.take(rows)
    age_h = (known_s[:, None] - history.ended_s[rows]).clip(0) / 3600
    off = np.array(
        [
            [distance_nm(own[:, None], theirs) for theirs in (other.start, other.end)]
            for own in (who.start, who.end)
        ]
    )
    is_back = off[0, 1] + off[1, 0] < off[0, 0] + off[1, 1]
    off = np.where(is_back, [off[0, 1], off[1, 0]], [off[0, 0], off[1, 1]])
    same_pair = (off[0] + off[1] < 2) & ~is_back
    newer = (
        (rows >= 0)[:, None]
        & (age_h[:, None] < age_h[..., None])
        & (same_pair[:, None] == same_pair[..., None])
    )
    turn = 2 * np.pi * (leaves_s[:, None] - history.takeoff_s[rows]) / 86400
    detour = history.paths.length[rows] / np.maximum(distance_nm(other.start, other.end), 1)
    facts = [
        np.log1p(age_h + lead_s[:, None] / 3600) - 3,
        np.log1p(age_h) - 2,
        np.log1p(newer.sum(axis=-1)) - 1,
        same_pair,
        is_back,
        *(np.arcsinh(20 * nm / trip[:, None]) for nm in off),
        *(np.log1p(nm) / 3 for nm in off),
        *(
            (own[:, None] == theirs) & (theirs > 0)
            for own, theirs in (
                (who.callsign, other.callsign),
                (who.airline, other.airline),
                (who.typecode, other.typecode),
            )
        ),
        np.cos(turn),
        np.sin(turn),
        np.exp(8 * np.cos(turn) - 8),
        np.exp(4 * np.cos(turn / 7) - 4),
        np.arcsinh(10 * (detour - 1)),
        np.log(trip[:, None]) - 7,
        np.log(lead_s[:, None] / 3600 + 1) - 2,
        geo.dot(frames(who.start, who.end)[:, 1], geo.east_and_north(who.start)[0])[:, None],
    ]
    stacked = np.nan_to_num(np.stack(np.broadcast_arrays(*facts), axis=-1, dtype=np.float32))
    found = Analogues(rows, link, routes, stacked, trip)
    blown = np.empty((*rows.shape, 12), np.float32)
    for flights in np.array_split(np.argsort(known_s), len(rows) // 512 + 1):
        blown[flights] = _in_the_wind(found, flights, winds, who.take(flights), known_s[flights])
    return replace(found, facts=np.concatenate([stacked, blown], axis=-1))


def _in_the_wind(found: Analogues, flights: Array, winds: Winds, who: Identity, known_s: Array) -> Array:
    """How each candidate's route compares with the others in today's wind, since airlines choose by that.

    Its time, its length, its tailwind in six parts, and in four how much later it would be than it was.
    """
    links, first, link = np.unique(found.link[flights], return_index=True, return_inverse=True)
    routes, frame = found.routes[links], frames(who.start, who.end)[first // link.shape[1]]
    cuts = np.append(SHAPE_STATIONS - 3, SHAPE_STATIONS[-1] + 2)
    middle, ends = (
        _positions(routes[:, ALONG, each], routes[:, ACROSS, each], frame) for each in (SHAPE_STATIONS, cuts)
    )
    step = np.diff(ends, axis=1)
    tailwind = winds.tailwinds(known_s, middle, direction(middle, step), link)
    nm, took_s = EARTH_RADIUS_NM * geo.length(step)[link], np.diff(routes[:, ELAPSED, cuts])[link]
    takes_s, trip = 3600 * nm / (STILL_AIR_KT + tailwind), np.maximum(found.trip_nm[flights], 1)
    late = (takes_s - took_s).cumsum(axis=-1)[..., 2::3]
    numbers = np.concatenate(
        [
            100 * takes_s.sum(axis=-1, keepdims=True) / (SECONDS_PER_NM * trip[:, None, None]),
            100 * nm.sum(axis=-1, keepdims=True) / trip[:, None, None],
            (tailwind[..., ::2] + tailwind[..., 1::2]) / 20,
            late / scales(trip, SHAPE_STATIONS[2::3])[:, None, ELAPSED],
        ],
        axis=-1,
    )
    present = (found.rows[flights] >= 0)[..., None]
    compared: Array = np.arcsinh(numbers - numbers.mean(axis=1, keepdims=True, where=present))
    return np.nan_to_num(compared)


def _positions(along: Array, across: Array, frame: Array) -> Array:
    position: Array = geo.to_vectors(*np.degrees(np.array([across, along], float) / EARTH_RADIUS_NM)) @ frame
    return position


def _bent(history: History, ends: Array, rows: Array) -> Array:
    """Each flown flight, stretched and bent to new ends. Near an end that it shares, it is unchanged."""
    paths, ramp = history.paths, SHARE**2 * (3 - 2 * SHARE)
    trip = distance_nm(ends[:, 0], ends[:, 1])[:, None]
    along = SHARE * trip + (paths.length[rows, None] - trip) * ramp
    along = np.maximum.accumulate(along, axis=1)
    is_back = (
        geo.dot(history.identity.end[rows] - history.identity.start[rows], ends[:, 1] - ends[:, 0]) < 0
    )[:, None]
    places = paths.place(rows[:, None], np.where(is_back, paths.length[rows, None] - along, along))
    local = paths.position_at(places) @ frames(ends[:, 0], ends[:, 1]).transpose(0, 2, 1)
    local = local.astype(np.float32)
    x = ((np.arctan2(local[..., 1], local[..., 0]) + np.pi / 2) % (2 * np.pi) - np.pi / 2) * EARTH_RADIUS_NM
    y = np.arcsin(local[..., 2].clip(-1, 1)) * EARTH_RADIUS_NM
    stretch = -x[:, :1] * (1 - ramp) + (trip - x[:, -1:]) * ramp
    seconds = at(paths.values["seconds"], places)
    elapsed = np.abs(seconds - seconds[:, :1])
    values = [
        y - y[:, :1] * (1 - ramp) - y[:, -1:] * ramp,
        elapsed + SECONDS_PER_NM * (stretch - stretch[:, :1]),
        at(paths.values["altitude"], places),
        x + stretch,
        at(paths.values["seen"], places),
    ]
    return np.stack(values, axis=1, dtype=np.float32)


def _between(weights: Array, order: Array, low: float, high: float) -> Array:
    """Weights, in the given order, cut down to those between two quantiles."""
    cumulative = np.take_along_axis(weights, order, axis=-1).cumsum(axis=-1).clip(low, high)
    return np.diff(cumulative, axis=-1, prepend=np.float32(low)) / np.float32(high - low)


def blend(
    analogues: Analogues, outputs: dict[str, Array], who: Identity, counts_back: Array
) -> tuple[Paths, Array]:
    """For each flight, the median route and then its alternatives, with their probabilities.

    ``seconds`` counts from the take-off or, where the flight ``counts_back``, to the landing.
    """
    flights = np.arange(len(counts_back))
    weights, values = outputs["weights"], outputs["shifted"]
    values[:, ELAPSED] -= values[:, ELAPSED, -1:] * counts_back[:, None, None]
    x = analogues.told(flights, np.arange(STATIONS))[:, ALONG]
    order = np.argsort(values, axis=-1)
    middle = _between(weights, order, *MIDDLE)
    best = geo.dot(middle, np.take_along_axis(values, order, axis=-1))
    best_x = geo.dot(middle[:, ACROSS], np.take_along_axis(x, order[:, ACROSS], axis=-1))
    # The candidates in the middle change from station to station, so all of them steady the way along.
    best_x += (geo.dot(weights[:, ACROSS], x) - best_x) * np.clip(
        np.minimum(SHARE, 1 - SHARE) * analogues.trip_nm[:, None] / 60 - 0.5, 0, 1
    )
    spread = SPREAD_FACTOR * geo.dot(
        weights[:, ELAPSED], np.abs(values[:, ELAPSED] - best[:, ELAPSED, :, None])
    )

    y, weight = values[:, ACROSS], weights[:, ACROSS].mean(axis=1)
    scale = scales(analogues.trip_nm, np.arange(STATIONS))[:, ACROSS, :, None]
    by_side = np.argsort((y / scale).mean(axis=1), axis=-1)
    reached = (
        np.take_along_axis(weight, by_side, axis=-1).cumsum(axis=-1)[:, None] >= OTHER_QUANTILES[:, None]
    )
    chosen = np.take_along_axis(by_side, reached.argmax(axis=-1), axis=-1)[:, None]
    xs, ys, altitudes = (
        np.concatenate([own[..., None], np.take_along_axis(each, chosen, axis=-1)], axis=-1).transpose(
            0, 2, 1
        )
        for own, each in ((best_x, x), (best[:, ACROSS], y), (best[:, ALTITUDE], values[:, ALTITUDE]))
    )
    apart = (np.abs(ys[:, :, 2::5, None] - y[:, None, 2::5]) / scale[:, None, 2::5]).mean(axis=2)
    apart += (
        np.abs(altitudes[:, :, 2::5, None] - values[:, None, ALTITUDE, 2::5]).mean(axis=2) / FT_LIKE_A_SCALE
    )
    is_same = np.abs(ys[:, 1:] - ys[:, :1]).max(axis=-1) < SAME_ROUTE_NM
    apart[:, 1:][is_same & (np.abs(altitudes[:, 1:] - altitudes[:, :1]).mean(axis=-1) < SAME_LEVEL_FT)] = (
        np.inf
    )
    routes = np.arange(xs.shape[1])
    probability = geo.dot(
        (apart.argmin(axis=1)[:, None] == routes[:, None]).astype(np.float32), weight[:, None]
    )

    position = _positions(xs, ys, frames(who.start, who.end)[:, None])
    shared = {"seconds": np.maximum.accumulate(best[:, ELAPSED], axis=1), "spread": spread}
    repeated = {name: rows.astype(float).repeat(len(routes), axis=0) for name, rows in shared.items()}
    repeated["altitude"] = altitudes.astype(float)
    return Paths.stacked(position.reshape(-1, STATIONS, 3), **repeated), probability
