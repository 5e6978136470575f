"""The sky at one instant: readsb's ``aircraft.json``, adsb.lol's ``/v2`` replies, and OpenSky's states."""

from dataclasses import replace
from typing import Any

import polars as pl

from foretrack.readers.conforming import conform, without_repeats
from foretrack.readers.documents import dig, from_records, objects, to_series
from foretrack.readers.layouts import from_table
from foretrack.readers.numbers import parse_numbers
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.times import from_epoch, parse_times

# The keys that may hold each column, best first. The last ones are those of older dump1090 releases.
_READSB_KEYS = {
    "icao24": ("hex",),
    "callsign": ("flight",),
    "registration": ("r",),
    "typecode": ("t",),
    "latitude": ("lat",),
    "longitude": ("lon",),
    "altitude": ("alt_baro", "alt_geom", "altitude"),
    "groundspeed": ("gs", "speed"),
    "track": ("track", "calc_track"),
    "vertical_rate": ("baro_rate", "geom_rate", "vert_rate"),
    "squawk": ("squawk",),
    "selected_altitude": ("nav_altitude_mcp", "nav_altitude_fms"),
    "selected_heading": ("nav_heading",),
}
_STATE_INDEXES = {
    "icao24": 0,
    "callsign": 1,
    "time_position": 3,
    "longitude": 5,
    "latitude": 6,
    "baro_altitude": 7,
    "on_ground": 8,
    "velocity": 9,
    "true_track": 10,
    "vertical_rate": 11,
    "squawk": 14,
}


def is_aircraft(document: dict[str, Any]) -> bool:
    is_snapshot = "now" in document and ("aircraft" in document or "ac" in document)
    return is_snapshot or ("hex" in document and ("seen" in document or "now" in document))


def is_states(document: dict[str, Any]) -> bool:
    return "states" in document and "time" in document


def from_aircraft(
    documents: list[dict[str, Any]], options: ReadOptions = DEFAULTS, where: str = ""
) -> Reading:
    """Each document is a snapshot of many aircraft, or one aircraft."""
    aircraft: list[dict[str, Any]] = []
    nows = []
    for document in documents:
        listed = [document] if "hex" in document else objects(document.get("aircraft") or document.get("ac"))
        aircraft += map(_at_its_position, listed)
        nows += [document.get("now")] * len(listed)
    now = parse_times(to_series("now", nows), where=where).dt.epoch("us") / 1e6
    if len(now) and not now.count():
        now = now.fill_null(options.start_s("its aircraft have no 'now', so no time"))
    columns = [to_series(name, _first_given(aircraft, keys)) for name, keys in _READSB_KEYS.items()]
    age = parse_numbers(from_records(aircraft, ["seen_pos"]).to_series(), where)
    table = pl.DataFrame(columns).with_columns(timestamp=from_epoch(pl.lit(now - age.fill_null(0)).round(3)))
    table = table.with_columns(
        pl.col("callsign").cast(pl.String).str.strip_chars("@ "),
        onground=pl.col("altitude").cast(pl.String) == "ground",
    )
    # Without its age, an old position cannot be told from a new one at the same place.
    repeats = (age.is_null() & table["latitude"].is_not_null()).any()
    return without_repeats(replace(conform(table, where=where), polled=True, repeats_positions=repeats))


def from_states(documents: list[dict[str, Any]], where: str = "") -> Reading:
    states = [state for each in documents if isinstance(each.get("states"), list) for state in each["states"]]
    columns = [to_series(name, [dig(state, at) for state in states]) for name, at in _STATE_INDEXES.items()]
    return from_table(pl.DataFrame(columns), where=where)


def _at_its_position(aircraft: dict[str, Any]) -> dict[str, Any]:
    """A position over a minute old is kept apart. The aircraft's present state is no part of that fix."""
    old = aircraft.get("lastPosition")
    if "lat" in aircraft or not isinstance(old, dict):
        return aircraft
    return old | {key: aircraft.get(key) for key in ("hex", "r", "t")}


def _first_given(aircraft: list[dict[str, Any]], keys: tuple[str, ...]) -> list[Any]:
    values = [each.get(keys[0]) for each in aircraft]
    for key in keys[1:]:
        values = [
            each.get(key) if value is None else value for value, each in zip(values, aircraft, strict=True)
        ]
    return values
