"""Named events in how an aircraft flies: go-arounds and holding. Heights are above the field."""

import numpy as np

from foretrack import geo
from foretrack.anomaly.course import SAMPLE_MS, Course
from foretrack.anomaly.episodes import Episodes, about, runs, soon_after
from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array, latest, previous
from foretrack.tracks.airports import airports
from foretrack.tracks.endings import HIGHEST_AIRPORT_FT
from foretrack.units import KM_PER_NM

APPROACH_FT, APPROACH_KM = 3000, 9 * KM_PER_NM
# Strips without an IATA code are everywhere, and approaches to them are short.
MINOR_SHARE = 0.5
# How far beside the course the airport's reference point may lie, and how near counts as over it.
ABEAM_KM = 3
DESCENDING_FPM = -250
DESCENT_FT, DESCENT_WITHIN_S = 400, 150
CLIMB_FT, CLIMB_LASTS_S, CLIMB_WITHIN_S = 400, 25, 180
# The circuit that follows a go-around is part of it.
CIRCUIT_S = 900

HOLD_WITHIN_S = 600
HOLD_TURN_RAD = np.radians(350)
HOLD_RETURN_KM = 5
# A lap that climbs and comes down again is the circuit after a broken-off approach.
HOLD_HUMP_FT = 1000
HOLD_SLOWEST_KT = 80
HOLD_ABOVE_FIELD_FT = 1500


def go_arounds(evidence: Evidence, course: Course) -> tuple[Episodes, Array]:
    """A descent towards an airport, to a low point close to it, and then a steady climb.

    Also returns the rows at which such a climb has begun, though it may be too soon to name it.
    Reception is often lost at the low point, so this looks across the gaps between stretches.
    """
    altitude, position, ms = course.samples.altitude, course.samples.position, course.samples.ms
    flight = evidence.flight[course.source]
    descending = course.flying & (course.ft_per_min < DESCENDING_FPM)
    rising = (altitude > previous(altitude)) & ~course.samples.starts
    rows = np.flatnonzero(rising & course.flying & (course.ft_per_min > 300))
    descent = latest(descending)[rows]
    chosen = descending[descent] & (flight[descent] == flight[rows])
    chosen &= ms[rows] - ms[descent] <= CLIMB_WITHIN_S * 1000
    chosen &= altitude[descent] < HIGHEST_AIRPORT_FT + APPROACH_FT
    lows, low_of = np.unique(descent[chosen], return_inverse=True)
    came_down = altitude[course.before(lows, DESCENT_WITHIN_S)] - altitude[lows] >= DESCENT_FT
    airport = np.full(len(lows), -1)
    airport[came_down] = _airport_ahead(*(v[lows[came_down]] for v in (position, course.direction, altitude)))
    rows, low_of = (values[airport[low_of] >= 0] for values in (rows[chosen], low_of))
    # A false altitude at touchdown climbs too, but only for a few seconds.
    steady = ms[rows] - ms[latest(~rising)[rows] + 1] >= CLIMB_LASTS_S * 1000
    steady &= altitude[rows] - altitude[lows[low_of]] >= CLIMB_FT
    marked, low_of = course.source[rows[steady]], low_of[steady]
    first, last = runs(evidence, marked)
    known, reasons = airports(), []
    for low in low_of[first]:
        height = max(altitude[lows[low]] - known.elevation_ft[airport[low]], 0)
        miles = geo.distance_km(position[lows[low]], known.position[airport[low]]) / KM_PER_NM
        reasons.append(
            f"came down to {about(height, 100)} ft above {known.icao[int(airport[low])]}, "
            f"{miles:.1f} NM from it, then climbed away"
        )
    return Episodes("go_around", marked, marked[first], marked[last], reasons), course.source[rows]


def _airport_ahead(position: Array, direction: Array, altitude: Array) -> Array:
    """The airport that each aircraft is low over or heading for, or -1. One with scheduled flights comes first."""
    found = np.full(len(position), -1)
    if not len(position):
        return found
    known = airports()
    aircraft, airport = known.within(position, APPROACH_KM)
    offset = (known.position[airport] - position[aircraft]) * geo.EARTH_RADIUS_KM
    ahead, km = geo.dot(offset, direction[aircraft]), geo.length(offset)
    minor = known.iata[airport].is_null().to_numpy()
    reach = np.where(minor, MINOR_SHARE, 1)
    fits = (km**2 - np.maximum(ahead, 0) ** 2 < ABEAM_KM**2) & (km < reach * APPROACH_KM)
    fits &= altitude[aircraft] - known.elevation_ft[airport] < reach * APPROACH_FT
    order = np.lexsort((-km, ~minor))
    found[aircraft[order[fits[order]]]] = airport[order[fits[order]]]
    return found


def holds(evidence: Evidence, course: Course, go_around_rows: Array) -> tuple[Episodes, Array]:
    """A full circle in one direction that ends about where it began: an orbit, or a lap of a racetrack.

    Also returns the rows that close the circuit after a go-around, which would pass for a hold without it.
    """
    samples, turned = course.samples, course.turned
    rows = np.flatnonzero(course.flying & (course.knots >= HOLD_SLOWEST_KT))
    since = course.before(rows, HOLD_WITHIN_S)
    swept = np.cumsum(np.abs(turned - previous(turned)))
    rows, since = (part[swept[rows] - swept[since] >= HOLD_TURN_RAD] for part in (rows, since))
    lap_start, highest, hump = np.full(len(rows), -1), samples.altitude[rows], np.zeros(len(rows))
    for back in range(3, HOLD_WITHIN_S * 1000 // SAMPLE_MS + 2):
        earlier = np.maximum(rows - back, since)
        circled = np.flatnonzero((np.abs(turned[rows] - turned[earlier]) >= HOLD_TURN_RAD) & (lap_start < 0))
        highest = np.maximum(highest, samples.altitude[earlier])
        hump = np.maximum(hump, highest - np.maximum(samples.altitude[earlier], samples.altitude[rows]))
        km = geo.distance_km(samples.position[rows[circled]], samples.position[earlier[circled]])
        closed = (km <= HOLD_RETURN_KM) & (hump[circled] < HOLD_HUMP_FT)
        lap_start[circled] = np.where(closed, earlier[circled], -1)
    rows, lap_start = rows[lap_start >= 0], lap_start[lap_start >= 0]
    in_circuit = soon_after(evidence, course.source[rows], go_around_rows, CIRCUIT_S)
    circuits, rows, lap_start = course.source[rows[in_circuit]], rows[~in_circuit], lap_start[~in_circuit]
    if len(rows):
        # Training circuits are flown low, and no hold ends on final approach.
        places, place_of = np.unique(samples.position[rows].round(3), axis=0, return_inverse=True)
        field_ft = airports().elevation_ft[airports().nearest(geo.normalised(places))][place_of]
        lowest = np.minimum(samples.altitude[rows], samples.altitude[lap_start])
        landing = (samples.altitude[rows] - field_ft < APPROACH_FT) & (
            course.ft_per_min[rows] < DESCENDING_FPM
        )
        high = (lowest - field_ft >= HOLD_ABOVE_FIELD_FT) & ~landing
        rows, lap_start = rows[high], lap_start[high]
    marked = course.source[rows]
    first, last = runs(evidence, marked)
    reasons = []
    for began, raised, ended in zip(lap_start[first], rows[first], rows[last], strict=True):
        side = "right" if turned[raised] > turned[began] else "left"
        minutes = (samples.ms[ended] - samples.ms[began]) / 60_000
        reasons.append(
            f"circled to the {side} for {about(minutes, 1)} min, at {about(samples.altitude[raised], 100)} ft"
        )
    return Episodes("holding", marked, marked[first], marked[last], reasons), circuits
