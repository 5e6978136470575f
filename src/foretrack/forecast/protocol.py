"""Which forecasts are scored. The rules depend on the tracks alone, never on a model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array, latest, run_starts
from foretrack.forecast.dispatch import taxiing
from foretrack.forecast.issuing import issue
from foretrack.tracks.airports import airports
from foretrack.tracks.endings import endings
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.legs import source_ids
from foretrack.tracks.schema import on_ground
from foretrack.units import KM_PER_NM

LANDING_GATE_KM = 40 * KM_PER_NM


@dataclass(frozen=True)
class Protocol:
    name: str
    history_s: int
    longest_gap_s: int
    baseline_s: int
    horizons_s: tuple[int, ...]


PROTOCOLS = {
    "terminal": Protocol("terminal", 120, 60, 20, (60, 150, 300, 600)),
    "enroute": Protocol("enroute", 900, 600, 120, (150, 300, 600, 900, 1800)),
}


def sound_flights(fixes: Fixes, with_jumps: pl.Series, protocol: Protocol) -> Array:
    """Mark the flights without a position jump or a long gap in the air. Their truth can be interpolated."""
    gap = (fixes.step_ms > protocol.longest_gap_s * 1000) & ~on_ground(fixes.tracks)
    ids = fixes.tracks["flight_id"][fixes.first]
    # A source's flight that was split into legs had a long gap.
    split = source_ids(ids).is_duplicated()
    # Cleaning drops stray fixes, but keeps a track that jumps and carries on from there.
    jumped = ids.is_in(with_jumps.implode()).to_numpy() | (fixes.history_start[fixes.last] > fixes.first)
    sound: Array = ~(np.logical_or.reduceat(gap, fixes.first) | jumped | split.to_numpy())
    return sound


def minute_issues(fixes: Fixes, sound: Array, protocol: Protocol) -> tuple[Array, Array]:
    """A forecast at each whole minute, for each airborne flight with enough history and some future."""
    rows, ms = issue(fixes, every_ms=60_000)
    flight = fixes.flight[rows]
    kept = sound[flight] & ~taxiing(fixes, rows)
    kept &= ms - fixes.ms[fixes.first[flight]] >= protocol.history_s * 1000
    kept &= ms + protocol.horizons_s[0] * 1000 <= fixes.ms[fixes.last[flight]]
    return rows[kept], ms[kept]


def landing_issues(fixes: Fixes, sound: Array) -> tuple[Array, Array]:
    """The first fix inside 40 NM of each flight that came from outside and landed, and the seconds it had left."""
    ends = endings(fixes)
    outside = (
        geo.distance_km(fixes.position, airports().position[ends.airport[fixes.flight]]) > LANDING_GATE_KM
    )
    came_from_outside = outside[latest(outside | fixes.starts)]
    rows = np.flatnonzero(~outside & came_from_outside & (sound & ends.landed)[fixes.flight])
    rows = rows[run_starts(fixes.flight[rows])]
    return rows, (fixes.ms[ends.row[fixes.flight[rows]]] - fixes.ms[rows]) / 1000
