"""Velocity where the source has none, and fixes on a regular clock. Neither looks at a later fix."""

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import to_times
from foretrack.units import KM_PER_SECOND_PER_KNOT, Duration, seconds

BASELINE_S = 20


def velocity(fixes: Fixes, rows: Array) -> dict[str, Array]:
    """Ground speed, track and vertical rate at some rows: as reported, or else derived from earlier fixes."""
    columns = {name: values[rows] for name, values in fixes.reported.items()}
    lacking = np.flatnonzero(np.isnan(sum(columns.values())))
    if len(lacking):
        rows = rows[lacking]
        motion = fixes.motion(rows, BASELINE_S)
        derived = {
            "groundspeed": motion.km_per_s / KM_PER_SECOND_PER_KNOT,
            "track": np.where(
                motion.km_per_s > 0, geo.bearing(fixes.position[rows], motion.direction), np.nan
            ),
            "vertical_rate": np.where(np.isnan(fixes.altitude[rows]), np.nan, motion.ft_per_s * 60),
        }
        for name, values in columns.items():
            reported = values[lacking]
            values[lacking] = np.where(np.isnan(reported) & (motion.span_s > 0), derived[name], reported)
    return columns


def derive_velocity(tracks: pl.DataFrame) -> pl.DataFrame:
    """Fill the gaps in ``groundspeed``, ``track`` and ``vertical_rate`` of clean tracks."""
    return _with_columns(tracks, velocity(Fixes(tracks), np.arange(tracks.height)))


def resample(tracks: pl.DataFrame, step: Duration = "10s") -> pl.DataFrame:
    """Clean tracks at whole multiples of the step, each row carried forward from the latest fix.

    ``age`` is the seconds since that fix. Rows stop while a flight is not being tracked.
    """
    fixes = Fixes(tracks)
    rows, ms = fixes.ticks(max(round(seconds(step) * 1000), 1), fixes.current_until(fixes.tracked_for_ms))
    age = (ms - fixes.ms[rows]) / 1000
    columns = velocity(fixes, rows)
    position = fixes.position.take(rows, axis=0)
    km = np.nan_to_num(columns["groundspeed"] * KM_PER_SECOND_PER_KNOT * age) * ~np.isnan(columns["track"])
    moved = geo.travel(position, geo.direction_of(position, np.nan_to_num(columns["track"])), km)
    columns["latitude"], columns["longitude"] = geo.to_degrees(moved)
    columns["altitude"] = fixes.altitude[rows] + np.nan_to_num(columns["vertical_rate"]) * age / 60
    return _with_columns(tracks[rows], {**columns, "age": age}).with_columns(timestamp=to_times(ms))


def _with_columns(tracks: pl.DataFrame, columns: dict[str, Array]) -> pl.DataFrame:
    return tracks.with_columns(pl.Series(name, values, nan_to_null=True) for name, values in columns.items())
