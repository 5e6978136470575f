"""Simulated flights, computed with pyproj so that they owe nothing to the geometry under test."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
from pyproj import Geod

SPHERE = Geod(a=6371008.8, b=6371008.8)
START = datetime(2024, 3, 4, 12, tzinfo=UTC)
START_S = int(START.timestamp())
METRES_PER_KNOT_SECOND = 1852 / 3600
OSLO = (60.1939, 11.1004, 681)


def table(name, seconds, latitude, longitude, altitude):
    times = pl.Series(np.round((START_S + np.asarray(seconds)) * 1e6).astype(np.int64))
    return pl.DataFrame(
        {
            "flight_id": name,
            "timestamp": times.cast(pl.Datetime("us", "UTC")),
            "latitude": np.asarray(latitude, float),
            "longitude": np.asarray(longitude, float),
            "altitude": np.asarray(altitude, float),
        }
    )


def along(latitude, longitude, bearing, metres):
    """Latitudes and longitudes on one great circle."""
    metres = np.atleast_1d(np.asarray(metres, float))
    longitudes, latitudes, _ = SPHERE.fwd(*np.broadcast_arrays(longitude, latitude, bearing, metres))
    return np.atleast_1d(latitudes), np.atleast_1d(longitudes)


def straight(
    name="A",
    start=(48.0, 2.0),
    bearing=90.0,
    knots=450.0,
    step=5,
    duration=600,
    altitude=35000,
    climb=0,
    delay=0,
):
    seconds = np.arange(0, duration + 1e-6, step)
    positions = along(*start, bearing, seconds * knots * METRES_PER_KNOT_SECOND)
    return table(name, seconds + delay, *positions, altitude + climb * seconds / 60)


def on_plane(name, seconds, east_km, north_km, altitude, centre=OSLO):
    bearings = np.degrees(np.arctan2(east_km, north_km))
    return table(name, seconds, *along(*centre[:2], bearings, 1000 * np.hypot(east_km, north_km)), altitude)


def arrivals(count=60, spacing=240, seed=0):
    """Arrivals at Oslo that fly 60 km east and then 30 km north. Half take a detour after the first 20 km."""
    rng = np.random.default_rng(seed)
    flights = []
    for number in range(count):
        detour = 15 * rng.integers(2)
        corners = np.array([[-80, -30], [-60, -30], [-30, -30 - detour], [0, -30], [0, 0]])
        corners = corners + rng.normal(0, 0.3, corners.shape) * [[1], [1], [1], [1], [0]]
        flown = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
        speed = rng.uniform(0.115, 0.125)
        seconds = np.arange(0, flown[-1] / speed, 5)
        east, north = (np.interp(seconds * speed, flown, axis) for axis in corners.T)
        altitude = OSLO[2] + (flown[-1] - seconds * speed) * 130
        flight = on_plane(f"F{number:03}", seconds + number * spacing, east, north, altitude)
        flights.append(flight.with_columns(callsign=pl.lit(f"SAS{number}"), destination=pl.lit("OSL")))
    return pl.concat(flights)


def km_between(one, other):
    """Distances between the rows of two tables, or of a table and a (latitudes, longitudes) pair."""
    one, other = (
        (side["latitude"].to_numpy(), side["longitude"].to_numpy())
        if isinstance(side, pl.DataFrame)
        else side
        for side in (one, other)
    )
    return np.atleast_1d(SPHERE.inv(one[1], one[0], other[1], other[0])[2]) / 1000
