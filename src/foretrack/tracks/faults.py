"""Finding bad fixes. Each is judged against earlier fixes only."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array, latest, previous, run_starts
from foretrack.tracks.schema import epoch_ms, numbers, on_ground
from foretrack.units import KM_PER_SECOND_PER_KNOT

FASTEST_KT = 875
# Covers positions rounded to a minute of arc, and times rounded to a second.
POSITION_SLACK_KM = 2.5
STEEPEST_FT_PER_MIN = 9000
ALTITUDE_SLACK_FT = 500
ALTITUDE_RANGE_FT = (-2000, 130_000)
WITNESSES = 5

Disagree = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class Faults:
    """One flag a row for each kind of fault. A row has at most one."""

    repeated_time: Array
    stale_position: Array
    position_jump: Array
    altitude_spike: Array

    @property
    def sound(self) -> Array:
        """Mark the rows whose time and position can be used."""
        marked: Array = ~(self.repeated_time | self.stale_position | self.position_jump)
        return marked


def flight_starts(tracks: pl.DataFrame) -> Array:
    """Mark each flight's first row, in tracks sorted by flight."""
    return run_starts(tracks["flight_id"].rle_id().to_numpy())


def too_far(km: Array, elapsed_ms: Array, reported_kt: Array) -> Array:
    """Whether no aircraft covers this distance in this time. A reported speed above the limit raises it."""
    fastest = np.fmax(1.25 * reported_kt, FASTEST_KT) * KM_PER_SECOND_PER_KNOT
    far: Array = km > fastest * elapsed_ms / 1000 + POSITION_SLACK_KM
    return far


def too_steep(feet: Array, elapsed_ms: Array, reported_ft_per_min: Array) -> Array:
    """Whether no aircraft gains or loses this height in this time. A reported rate above the limit raises it."""
    steepest = np.fmax(1.5 * np.abs(reported_ft_per_min), STEEPEST_FT_PER_MIN)
    steep: Array = np.abs(feet) > steepest * elapsed_ms / 60_000 + ALTITUDE_SLACK_FT
    return steep


def find_faults(tracks: pl.DataFrame) -> Faults:
    """Judge tracks that ``split_legs`` has sorted."""
    starts, ms = flight_starts(tracks), epoch_ms(tracks)
    flight = np.cumsum(starts)
    latitude, longitude = numbers(tracks, "latitude"), numbers(tracks, "longitude")
    repeated = ~starts & (ms == previous(ms))
    unmoved = (latitude == previous(latitude)) & (longitude == previous(longitude))
    stale = unmoved & ~starts & ~repeated & ~on_ground(tracks)
    usable = ~(repeated | stale)

    position = geo.to_vectors(latitude.astype(np.float32), longitude.astype(np.float32))
    speed = numbers(tracks, "groundspeed")

    def jumped(earlier: Array, later: Array) -> Array:
        km = geo.distance_km(position.take(earlier, axis=0), position.take(later, axis=0))
        return too_far(km, ms[later] - ms[earlier], speed[later])

    jump = _outvoted(usable, flight, jumped)
    usable &= ~jump

    altitude, rate = numbers(tracks, "altitude"), numbers(tracks, "vertical_rate")

    def spiked(earlier: Array, later: Array) -> Array:
        return too_steep(altitude[later] - altitude[earlier], ms[later] - ms[earlier], rate[later])

    absurd = usable & ((altitude < ALTITUDE_RANGE_FT[0]) | (altitude > ALTITUDE_RANGE_FT[1]))
    spike = absurd | _outvoted(usable & ~absurd & ~np.isnan(altitude), flight, spiked)
    return Faults(repeated, stale, jump, spike)


def _outvoted(candidates: Array, flight: Array, disagree: Disagree) -> Array:
    """Mark the candidates that disagree with most of the few before them.

    A short run of bad fixes is outvoted. A lasting shift wins the vote after three fixes, so one bad
    fix at the start cannot condemn the rest of the flight.
    """
    rows = np.flatnonzero(candidates)
    starts = run_starts(flight[rows])
    broken = ~starts & disagree(previous(rows), rows)
    last_break = latest(broken)
    suspects = np.flatnonzero(broken[last_break] & (np.arange(len(rows)) - last_break < WITNESSES))
    first = latest(starts)[suspects]
    balance = np.zeros(len(suspects), int)
    for back in range(1, WITNESSES + 1):
        witness = np.maximum(suspects - back, first)
        balance += np.where(disagree(rows[witness], rows[suspects]), 1, -1) * (suspects - back >= first)
    outvoted = np.zeros(len(candidates), bool)
    outvoted[rows[suspects[balance > 0]]] = True
    return outvoted
