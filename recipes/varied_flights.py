"""Make the training data of the ``general`` forecaster from one split of the San Francisco flights.

Each flight's terminal and en-route tracks are joined, and each day is then changed at random, so that the model
meets what other sources look like. Reported track and vertical rate, dense cruise, late time stamps,
bent routes and slow aircraft are simulated.

Usage: python recipes/varied_flights.py SPLIT_FOLDER OUT.parquet
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from foretrack import clean, geo, read
from foretrack.arrays import previous, run_starts
from foretrack.tracks.fixes import Fixes, between
from foretrack.tracks.schema import to_times
from foretrack.units import KM_PER_SECOND_PER_KNOT

STEPS_S = (1, 1, 1, 5, 10, 10, 15, 30, 60)
NEAR_END_S = 1800
FLIGHT = "flight_id"


def joined(folder: Path) -> pl.DataFrame:
    """Terminal fixes, with the en-route ones that come before and after them."""
    terminal, enroute = (read(folder / part, folder / "flights") for part in ("terminal", "enroute"))
    spans = terminal.group_by(FLIGHT).agg(began=pl.min("timestamp"), ended=pl.max("timestamp"))
    away = pl.max_horizontal(pl.col("began") - pl.col("timestamp"), pl.col("timestamp") - pl.col("ended"))
    enroute = enroute.join(spans, on=FLIGHT).with_columns(away_s=away.dt.total_seconds())
    enroute = enroute.filter(pl.col("away_s") > 20).drop("began", "ended")
    return clean(
        pl.concat([terminal.with_columns(away_s=pl.lit(0, pl.Int64)), enroute], how="diagonal")
    ).tracks


def around(fixes: Fixes, rows, offsets_s):
    """Positions and altitudes at some offsets from each row, and the offsets that the track could give."""
    offsets_ms = (np.array(offsets_s) * 1000).astype(np.int64)
    where = fixes.bracket(rows[:, None], offsets_ms)
    seconds = (between(fixes.ms.astype(float), *where) - fixes.ms[rows, None]) / 1000
    return between(fixes.position, *where), between(fixes.altitude, *where), seconds


def densified(tracks: pl.DataFrame) -> pl.DataFrame:
    """Simulate a fix every 10 s en route, on a smoothed line through the fixes that are not rounded."""
    rounded = pl.all_horizontal(((pl.col("latitude", "longitude") * 60 + 0.5) % 1 - 0.5).abs() < 0.004)
    tracks = tracks.filter(~rounded | (pl.col("away_s") == 0))
    fixes = Fixes(tracks)
    until = fixes.current_until(300_000)
    until[fixes.last] = fixes.ms[fixes.last]
    rows, ms = fixes.ticks(10_000, until)
    cruising = tracks["away_s"].to_numpy()[rows] > 0
    rows, ms = rows[cruising], ms[cruising]
    late_s = (ms - fixes.ms[rows])[:, None] / 1000
    position, altitude, seconds = around(fixes, rows, late_s + np.arange(-24, 25, 8))
    latitude, longitude = geo.to_degrees(position.mean(axis=1))
    dense = tracks[rows].with_columns(
        timestamp=to_times(ms),
        latitude=latitude,
        longitude=longitude,
        altitude=pl.Series(altitude[:, 3], nan_to_null=True),
    )
    whole_window = seconds[:, -1] - seconds[:, 0] > 47
    return pl.concat([tracks.filter(away_s=0), dense.filter(whole_window)]).sort(FLIGHT, "timestamp")


def with_velocity(tracks: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Simulate reported velocity from the seconds around each fix, where fixes are close enough to show it."""
    fixes = Fixes(tracks)
    position, altitude, seconds = around(fixes, np.arange(len(fixes)), [-25, -10, 5, 15])
    long_s, short_s = (np.maximum(seconds[:, b] - seconds[:, a], 1) for a, b in ((0, 3), (1, 2)))
    km = geo.length(np.diff(position, axis=1)).sum(axis=1) * geo.EARTH_RADIUS_KM
    noise = rng.normal(size=(3, len(fixes)))
    simulated = {
        "groundspeed": km / long_s / KM_PER_SECOND_PER_KNOT + 2 * noise[0],
        "track": geo.bearing(fixes.position, position[:, 2] - position[:, 1]) + 0.4 * noise[1],
        "vertical_rate": (altitude[:, 2] - altitude[:, 1]) / short_s * 60 + 60 * noise[2],
    }
    dense = ~fixes.sparse & (fixes.step_ms <= 12_000) & (short_s > 5)
    tracks = tracks.with_columns(track=None, vertical_rate=None)
    return tracks.with_columns(
        pl.coalesce(name, pl.Series(np.where(dense, values, np.nan), nan_to_null=True)).alias(name)
        for name, values in simulated.items()
    )


def stretched(tracks: pl.DataFrame, slower: float, lower: float) -> pl.DataFrame:
    """The same paths flown more slowly and lower."""
    began = pl.col("timestamp").first().over(FLIGHT)
    return tracks.with_columns(
        timestamp=began + (pl.col("timestamp") - began) * slower,
        altitude=pl.col("altitude") * lower,
        groundspeed=pl.col("groundspeed") / slower,
    )


def warped(tracks: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Bend the map above the airports, alike for all flights, and keep their speeds.

    The routes then differ from day to day, so they can be known only from the flights ahead.
    """
    fixes = Fixes(tracks)
    km = fixes.position * geo.EARTH_RADIUS_KM
    shift = np.zeros_like(km)
    for across, towards in geo.normalised(rng.normal(size=(4, 2, 3))):
        radian_km, slope = rng.uniform(15, 50), rng.uniform(0.05, 0.25)
        zigzag = np.arcsin(0.995 * np.sin(km @ across / radian_km))
        shift += slope * radian_km * zigzag[:, None] * towards
    fade = np.clip((np.nan_to_num(fixes.altitude) - 2000) / 20_000, 0, 1)
    moved = geo.normalised(km + shift * fade[:, None])
    longer = (geo.distance_km(previous(moved), moved) + 1e-3) / (
        geo.distance_km(previous(fixes.position), fixes.position) + 1e-3
    )
    clock = np.cumsum(fixes.step_ms * np.clip(longer, 0.5, 2))
    first = fixes.first[fixes.flight]
    latitude, longitude = geo.to_degrees(moved)
    timestamp = to_times(fixes.ms[first] + (clock - clock[first]).round())
    return tracks.with_columns(timestamp=timestamp, latitude=latitude, longitude=longitude)


def varied(day: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    kind = rng.choice(["near", "whole", "dense", "slow"], p=[0.3, 0.15, 0.45, 0.1])
    if kind != "whole":
        # The far end of a flight shows another airport.
        times = pl.col("timestamp")
        from_end = pl.min_horizontal(times - times.first(), times.last() - times).over(FLIGHT)
        near = (pl.col("away_s") <= NEAR_END_S) | (from_end.dt.total_seconds() <= NEAR_END_S)
        day = day.filter(pl.col("away_s") == 0 if kind == "slow" else near)
    flights = day[FLIGHT].unique(maintain_order=True)
    day = day.filter(
        pl.col(FLIGHT).is_in(flights.filter(rng.random(len(flights)) < rng.uniform(0.4, 1.3)).implode())
    )
    if kind == "dense":
        day = densified(day)
    if rng.random() < 0.7:
        day = warped(day, rng)
    if kind == "slow":
        day = stretched(day, rng.uniform(1.8, 3), rng.uniform(0.25, 0.5)).with_columns(typecode=None)
    else:
        day = stretched(day, rng.uniform(0.93, 1.1), rng.choice([1, rng.uniform(0.75, 1.15)]))
    if rng.random() < 0.65:
        day = with_velocity(day, rng)
    if rng.random() < 0.4:
        day = day.drop("origin", "destination", "typecode")
    step_ms = 1000 * rng.choice(STEPS_S[:6] if kind == "dense" else STEPS_S)
    fixes = Fixes(day)
    kept = fixes.starts | run_starts(fixes.ms // step_ms)
    kept[fixes.last] = True
    # Polled sources stamp a position with the time of the poll, and so late.
    late_ms = rng.exponential(rng.choice([0, 0, 400, 1200]), len(fixes)).round()
    return day.with_columns(timestamp=to_times(fixes.ms + late_ms)).filter(kept).drop("away_s")


def main(folder: Path, out: Path) -> None:
    rng = np.random.default_rng(0)
    tracks = joined(folder).with_columns(day=pl.col("timestamp").first().over(FLIGHT).dt.date())
    days = sorted(tracks.partition_by("day", as_dict=True, include_key=False).items())
    pl.concat([varied(day, rng) for _, day in days], how="diagonal_relaxed").write_parquet(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
