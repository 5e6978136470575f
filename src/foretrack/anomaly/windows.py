"""SADAR's input: windows of 60 steps of 10 s with seven features, in metres from the airport."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array, latest, previous
from foretrack.errors import InputError
from foretrack.forecast.spec import Site
from foretrack.forecast.survey import survey
from foretrack.tracks.resampling import resample
from foretrack.tracks.schema import REQUIRED, VELOCITY, epoch_ms, numbers, on_ground, positions, to_times
from foretrack.units import KM_PER_SECOND_PER_KNOT, METRES_PER_FOOT

STEPS = 60
STEP_S = 10
FEATURES = ("x_rel", "y_rel", "baroaltitude", "velocity", "sin_hdg", "cos_hdg", "vertrate")
EAST, NORTH, ALTITUDE, SPEED, SINE, COSINE, CLIMB = range(len(FEATURES))
METRES_PER_KNOT_SECOND = 1000 * KM_PER_SECOND_PER_KNOT
_NEEDED = {"flight_id", *REQUIRED, *VELOCITY, "onground"}
_EARTH_M = 1000 * geo.EARTH_RADIUS_KM


@dataclass(frozen=True)
class Windows:
    """Window ``i`` is the 60 rows of ``steps`` from ``first[i]``.

    Each step has its time, its flight, the row of the evidence that it was carried forward from, and the last
    step of its unbroken stretch.
    """

    steps: Array
    ms: Array
    flight: Array
    source: Array
    stretch_end: Array
    first: Array

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: Array | slice) -> "Windows":
        return replace(self, first=self.first[chosen])

    def values(self, steps: int = STEPS) -> Array:
        """Shaped (windows, steps, features). Past the end of a stretch, its last step stands."""
        rows = np.minimum(self.first[:, None] + np.arange(steps), self.stretch_end[self.first, None])
        return self.steps.take(rows, axis=0)

    @property
    def flights(self) -> Array:
        flights: Array = self.flight[self.first]
        return flights


def site_of(evidence: Evidence) -> Site:
    """The circle that holds the flights, centred on the airport that most of them use."""
    site = survey(evidence.fixes, np.ones(len(evidence.first), bool), "", [], {}).site
    if site is None:
        raise InputError("these flights are spread too widely to share one site; choose those of one region")
    return site


def features(site: Site, position: Array, altitude_ft: Array, motion: dict[str, Array]) -> Array:
    """A column for each of ``FEATURES``. ``motion`` has the track table's columns of velocity."""
    track = np.radians(motion["track"])
    return np.column_stack(
        [
            position @ site.axes * _EARTH_M,
            altitude_ft * METRES_PER_FOOT,
            motion["groundspeed"] * METRES_PER_KNOT_SECOND,
            np.sin(track),
            np.cos(track),
            motion["vertical_rate"] * METRES_PER_FOOT / 60,
        ]
    )


def cut_windows(evidence: Evidence, site: Site, every_s: int | None = None) -> Windows:
    """Half-overlapping windows from the start of each stretch, or one that ends every so many seconds of UTC."""
    kept = [name for name in evidence.tracks.columns if name in _NEEDED]
    table = resample(evidence.fixes.tracks.select(kept).with_columns(source=evidence.kept), STEP_S)
    position, motion = positions(table), {name: numbers(table, name) for name in VELOCITY}
    steps = features(site, position, numbers(table, "altitude"), motion).astype(np.float32)
    inside = geo.distance_km(position, site.centre) <= site.radius_km
    usable = np.isfinite(steps).all(axis=1) & ~on_ground(table) & inside
    steps, ms, source = steps[usable], epoch_ms(table)[usable], table["source"].to_numpy()[usable]
    flight = evidence.flight[source]
    starts = (ms - previous(ms) != STEP_S * 1000) | (flight != previous(flight))
    rows = np.arange(len(ms))
    stretch_end = (np.append(rows[starts], len(ms))[1:] - 1)[np.cumsum(starts) - 1]
    if every_s is None:
        begins = (rows - latest(starts)) % (STEPS // 2) == 0
    else:
        begins = (ms + (STEPS - 1) * STEP_S * 1000) % (every_s * 1000) == 0
    return Windows(steps, ms, flight, source, stretch_end, rows[begins & (rows + STEPS - 1 <= stretch_end)])


def as_tracks(values: Array, first_ms: Array, site: Site) -> pl.DataFrame:
    """Each window as a flight of its own, with ids that sort in the windows' order."""
    steps = values.reshape(-1, len(FEATURES)).astype(float)
    level = steps[:, :ALTITUDE] / _EARTH_M
    upward = np.sqrt(np.maximum(1 - geo.dot(level, level), 0))
    latitude, longitude = geo.to_degrees(level @ site.axes.T + upward[:, None] * site.centre)
    names = pl.int_range(len(values), eager=True).cast(pl.String).str.zfill(9)
    return pl.DataFrame(
        {
            "flight_id": names[np.arange(len(steps)) // STEPS],
            "timestamp": to_times((first_ms[:, None] + np.arange(STEPS) * STEP_S * 1000).ravel()),
            "latitude": latitude,
            "longitude": longitude,
            "altitude": steps[:, ALTITUDE] / METRES_PER_FOOT,
            "groundspeed": steps[:, SPEED] / METRES_PER_KNOT_SECOND,
            "track": np.degrees(np.arctan2(steps[:, SINE], steps[:, COSINE])) % 360,
            "vertical_rate": steps[:, CLIMB] * 60 / METRES_PER_FOOT,
        }
    )
