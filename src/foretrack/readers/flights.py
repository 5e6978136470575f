"""JSON files of one flight each: Flightradar24's playback, and LFV's SCAT data set."""

from typing import Any

import polars as pl

from foretrack.readers.conforming import conform, typed
from foretrack.readers.documents import dig, objects, to_series
from foretrack.readers.layouts import grounded_at_zero
from foretrack.readers.numbers import parse_numbers
from foretrack.readers.options import FACTORS
from foretrack.readers.reading import Reading

Paths = dict[str, tuple[str, ...]]

_PLAYBACK = ("result", "response", "data", "flight")
_PLAYBACK_FIX: Paths = {
    "timestamp": ("timestamp",),
    "latitude": ("latitude",),
    "longitude": ("longitude",),
    "altitude": ("altitude", "feet"),
    "groundspeed": ("speed", "kts"),
    "track": ("heading",),
    "vertical_rate": ("verticalSpeed", "fpm"),
    "squawk": ("squawk",),
}
_PLAYBACK_FLIGHT: Paths = {
    "flight_id": ("identification", "id"),
    "callsign": ("identification", "callsign"),
    "icao24": ("aircraft", "identification", "modes"),
    "registration": ("aircraft", "identification", "registration"),
    "typecode": ("aircraft", "model", "code"),
    "origin": ("airport", "origin", "code", "icao"),
    "destination": ("airport", "destination", "code", "icao"),
}
_SCAT_PLOT: Paths = {
    "timestamp": ("time_of_track",),
    "latitude": ("I062/105", "lat"),
    "longitude": ("I062/105", "lon"),
    "level": ("I062/136", "measured_flight_level"),
    "east": ("I062/185", "vx"),
    "north": ("I062/185", "vy"),
    "vertical_rate": ("I062/220", "rocd"),
    "selected_altitude": ("I062/380", "subitem7", "altitude"),
}
_SCAT_PLAN: Paths = {
    "timestamp": ("time_stamp",),
    "callsign": ("callsign",),
    "typecode": ("aircraft_type",),
    "origin": ("adep",),
    "destination": ("ades",),
}


def is_playback(document: dict[str, Any]) -> bool:
    return isinstance(dig(document, *_PLAYBACK), dict)


def is_scat(document: dict[str, Any]) -> bool:
    return "plots" in document and "fpl" in document


def from_playback(document: dict[str, Any], name: str, where: str = "") -> Reading:
    flight = dig(document, *_PLAYBACK)
    fixes = _table(objects(flight.get("track")), _PLAYBACK_FIX)
    fixes = grounded_at_zero(fixes.with_columns(parse_numbers(fixes["altitude"], where)))
    return conform(fixes.join(_table([flight], _PLAYBACK_FLIGHT), how="cross"), name, where)


def from_scat(document: dict[str, Any], name: str, where: str = "") -> Reading:
    plots = _table(objects(document["plots"]), _SCAT_PLOT)
    level, east, north = (parse_numbers(plots[each], where) for each in ("level", "east", "north"))
    plots = plots.with_columns(
        *speed_and_track(pl.lit(east), pl.lit(north)),
        flight_id=pl.lit(str(document.get("id", name))),
        altitude=level * FACTORS["altitude"]["fl"],
    )
    reading = conform(plots, name, where)
    # Each plot takes the plan as it then stood: a diversion must not show before it was filed.
    plans = _table(objects(dig(document, "fpl", "fpl_base")), _SCAT_PLAN)
    plans = pl.DataFrame([typed(column, where) for column in plans]).drop_nulls("timestamp")
    in_time_order = reading.tracks.with_row_index().sort("timestamp")
    planned = in_time_order.join_asof(plans.sort("timestamp", maintain_order=True), on="timestamp")
    return conform(planned.sort("index"), name).counting(reading.dropped)


def speed_and_track(east: pl.Expr, north: pl.Expr) -> list[pl.Expr]:
    """From a tracker's velocity in metres a second."""
    speed = (east**2 + north**2).sqrt() * FACTORS["groundspeed"]["m/s"]
    return [speed.alias("groundspeed"), (pl.arctan2(east, north).degrees() % 360).alias("track")]


def _table(records: list[dict[str, Any]], paths: Paths) -> pl.DataFrame:
    return pl.DataFrame(
        [to_series(name, [dig(each, *path) for each in records]) for name, path in paths.items()]
    )
