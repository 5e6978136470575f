"""The track table. Names and units are those of the ``traffic`` library."""

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array

TIME = pl.Datetime("us", "UTC")

COLUMNS: dict[str, pl.DataType] = {
    "flight_id": pl.String(),
    "timestamp": TIME,
    "latitude": pl.Float64(),
    "longitude": pl.Float64(),
    "altitude": pl.Float64(),
    "groundspeed": pl.Float64(),
    "track": pl.Float64(),
    "vertical_rate": pl.Float64(),
    "onground": pl.Boolean(),
    "squawk": pl.String(),
    "icao24": pl.String(),
    "callsign": pl.String(),
    "typecode": pl.String(),
    "registration": pl.String(),
    "origin": pl.String(),
    "destination": pl.String(),
    "selected_altitude": pl.Float64(),
    "selected_heading": pl.Float64(),
}
REQUIRED = ("timestamp", "latitude", "longitude", "altitude")
IDENTIFIERS = ("flight_id", "icao24", "callsign", "registration")
VELOCITY = ("groundspeed", "track", "vertical_rate")
DETAILS = ("callsign", "typecode", "registration", "origin", "destination")


def column(tracks: pl.DataFrame, name: str) -> pl.Series:
    """A column of the track table, all null where the source has none."""
    if name in tracks.columns:
        return tracks[name]
    return pl.repeat(None, tracks.height, dtype=COLUMNS[name], eager=True).alias(name)


def numbers(tracks: pl.DataFrame, name: str) -> Array:
    """A numeric column, with NaN for what is unknown."""
    return tracks[name].to_numpy() if name in tracks.columns else np.full(tracks.height, np.nan)


def positions(tracks: pl.DataFrame) -> Array:
    """Unit vectors, a row for each fix."""
    return geo.to_vectors(numbers(tracks, "latitude"), numbers(tracks, "longitude"))


def on_ground(tracks: pl.DataFrame) -> Array:
    if "onground" not in tracks.columns:
        return np.zeros(tracks.height, bool)
    return tracks["onground"].fill_null(False).to_numpy()


def epoch_ms(tracks: pl.DataFrame) -> Array:
    return tracks["timestamp"].dt.epoch("ms").to_numpy()


def to_times(ms: Array) -> pl.Series:
    """Epoch milliseconds as UTC times. NaN becomes null."""
    return pl.Series(ms * 1000, nan_to_null=True).cast(pl.Int64).cast(TIME)
