"""Tracks from a table: OpenSky's, Flightradar24's, ``traffic``'s, or any other."""

import logging
from dataclasses import replace

import polars as pl

from foretrack.errors import InputError
from foretrack.readers.conforming import UNNAMED, conform, parse_flags, without_repeats
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.headers import Found, find_columns, some_of
from foretrack.readers.numbers import as_text, parse_numbers, without_thousands
from foretrack.readers.options import DEFAULTS, FACTORS, ReadOptions, unit_named
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times
from foretrack.tracks.schema import IDENTIFIERS, REQUIRED

log = logging.getLogger(__name__)

_POSITION_TIMES = ("lastposupdate", "time_position", "last_position")
_OPENSKY_TRINO = {
    "altitude": Found("baroaltitude", "m"),
    "groundspeed": Found("velocity", "m/s"),
    "track": Found("heading"),
    "vertical_rate": Found("vertrate", "m/s"),
}
_OPENSKY_REST = {
    "altitude": Found("baro_altitude", "m"),
    "groundspeed": Found("velocity", "m/s"),
    "vertical_rate": Found("vertical_rate", "m/s"),
}
_UNIT_IN_CELL = r"^FL ?| ?[a-zA-Z/]+$"
_FLIGHTRADAR = {"groundspeed": Found("speed", "kt")}


def from_table(
    table: pl.DataFrame, options: ReadOptions = DEFAULTS, name: str = UNNAMED, where: str = "the frame"
) -> Reading:
    """Tracks from a table with plain headers. ``name`` is the flight's id where the table has none."""
    headers = set(table.columns)
    if {"position", "altitude", "speed", "direction"} <= headers:
        return _flightradar_web(table, options, name, where)
    if {"no_position", "hex"} <= headers:
        return _flightradar_granular(table, options, name, where)
    is_opensky = "icao24" in headers and bool({"baroaltitude", "baro_altitude"} & headers)
    layout = (_OPENSKY_TRINO if "baroaltitude" in headers else _OPENSKY_REST) if is_opensky else {}
    position_time = next((header for header in _POSITION_TIMES if header in headers), None)
    if position_time and "timestamp" not in find_columns(table.columns, options):
        layout = layout | {"timestamp": Found(position_time)}
    tracks = _renamed(table, options, layout, where)
    # OpenSky's times are whole seconds. That is all that marks some of traffic's frames as made from it.
    repeats = is_opensky or bool(position_time) or _is_by_the_second(tracks, headers)
    if "repeats_positions" in headers:
        repeats = parse_flags(table["repeats_positions"], where).any()
    if not position_time:
        return replace(conform(tracks, name, where), repeats_positions=repeats)
    fixed_at = parse_times(table[position_time], options, where)
    reading = conform(tracks.with_columns(timestamp=pl.coalesce(fixed_at, "timestamp")), name, where)
    return without_repeats(replace(reading, repeats_positions=True, polled=True))


def grounded_at_zero(tracks: pl.DataFrame) -> pl.DataFrame:
    """Flightradar24 writes altitude 0 for any aircraft on the ground, however high the field."""
    grounded = pl.col("altitude") == 0
    return tracks.with_columns(onground=grounded, altitude=pl.when(~grounded).then("altitude"))


def _is_by_the_second(tracks: pl.DataFrame, headers: set[str]) -> bool:
    if not {"icao24", "callsign", "timestamp"} <= headers:
        return False
    return (tracks["timestamp"].head(1000).dt.microsecond() == 0).all()


def _flightradar_web(table: pl.DataFrame, options: ReadOptions, name: str, where: str) -> Reading:
    position = as_text(table["position"]).str.split_exact(",", 1)
    table = table.with_columns(
        *position.struct.rename_fields(["latitude", "longitude"]).struct.unnest(),
        without_thousands(table["altitude"]),
    )
    tracks = grounded_at_zero(_renamed(table, replace(options, timezone=None), _FLIGHTRADAR, where))
    return conform(
        tracks if "flight_id" in tracks else tracks.with_columns(flight_id=pl.lit(name)), name, where
    )


def _flightradar_granular(table: pl.DataFrame, options: ReadOptions, name: str, where: str) -> Reading:
    tracks = _renamed(table, options, _FLIGHTRADAR, where)
    if "onground" in tracks:
        # Only the letter for airborne is known, so any other counts as on the ground.
        tracks = tracks.with_columns(onground=as_text(tracks["onground"]) != "A")
    placed = as_text(table["no_position"]) != "N"
    return conform(tracks.with_columns(pl.when(placed).then("latitude").alias("latitude")), name, where)


def _renamed(table: pl.DataFrame, options: ReadOptions, layout: dict[str, Found], where: str) -> pl.DataFrame:
    """The table's columns under the track table's names, in its units."""
    found = find_columns(table.columns, options, layout)
    if missing := [name for name in REQUIRED if name not in found]:
        kind = UnrelatedFileError if {"latitude", "longitude"} <= set(missing) else InputError
        raise kind(
            f"has no {' or '.join(missing)} column; its columns are {some_of(table.columns)}. "
            f"If one has another name, give it as in --column {missing[0]}=HEADER"
        )
    columns = []
    for name, each in found.items():
        values = table[each.header]
        if name != "timestamp" and values.dtype == pl.String and (unit := _unit_in_cells(values, name)):
            values, each = values.str.replace(_UNIT_IN_CELL, ""), replace(each, unit=unit)
        if each.needs_unit:
            advice = f"give it as in --unit {name}={'|'.join(FACTORS[name])}"
            if name in REQUIRED:
                raise InputError(f"the unit of the column {each.header!r} is unknown: {advice}")
            log.warning(
                "%s: the column %r is not used, as its unit is unknown: %s", where, each.header, advice
            )
        elif name == "timestamp":
            columns.append(_times(table, each, options, where).alias(name))
        else:
            columns.append(_converted(values, name, each.unit, where).alias(name))
    tracks = pl.DataFrame(columns)
    return tracks if found.keys() & set(IDENTIFIERS) else _with_plain_id(tracks, table, where)


def _with_plain_id(tracks: pl.DataFrame, table: pl.DataFrame, where: str) -> pl.DataFrame:
    """A column named only ``id`` may number the flights or the rows."""
    if "id" in table and table["id"].n_unique() < table.height:
        return tracks.with_columns(flight_id=table["id"])
    places = tracks.select("timestamp", "latitude").drop_nulls().unique()
    if places["timestamp"].n_unique() < 0.8 * places.height:
        log.warning(
            "%s: read as one flight, but it is often in two places at once. If a column tells flights apart, "
            "give it as in --column flight_id=HEADER",
            where,
        )
    return tracks


def _unit_in_cells(text: pl.Series, name: str) -> str | None:
    """The unit that all of a column's numbers carry, as in ``1200 m`` or ``FL350``."""
    if name not in FACTORS or not text.head(100).str.contains(r"\d ?[a-zA-Z]+|^FL").any():
        return None
    numbers = text.filter(text.str.contains(r"\d"))
    spellings = numbers.str.extract(_UNIT_IN_CELL, 0).fill_null("").str.strip_chars().unique()
    units = {unit_named(name, spelling) for spelling in spellings}
    return units.pop() if len(units) == 1 else None


def _times(table: pl.DataFrame, found: Found, options: ReadOptions, where: str) -> pl.Series:
    values = table[found.header]
    if "date" in table.columns and values.dtype in (pl.String, pl.Time):
        text = as_text(values)
        if text.str.contains(r"^\d\d?:\d\d").any():
            values = (as_text(table["date"]) + " " + text).alias(found.header)
    if found.header.endswith(("utc", "_z")):
        options = replace(options, timezone=None)
    return parse_times(values, options, where, found.unit)


def _converted(values: pl.Series, name: str, unit: str | None, where: str) -> pl.Series:
    if name not in FACTORS:
        return values
    if name == "altitude" and unit is None and values.name not in ("altitude", "alt_baro"):
        log.warning(
            "%s: the column %r is read as feet; if it is not, use --unit altitude=m", where, values.name
        )
    factor = FACTORS[name][unit] if unit else 1
    if factor != 1:
        return parse_numbers(values, where) * factor
    has_words = name == "altitude" and values.dtype == pl.String and values.str.contains("^[gG]").any()
    return values if has_words else parse_numbers(values, where)
