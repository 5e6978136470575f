"""The simulated traffic and sectors that the console's tests share, round Oslo."""

import polars as pl
from simulated import OSLO, START_S, along, arrivals, straight

NOW_MS = (START_S + 900) * 1000
HOSTILE = "<IMG SRC=X ONERROR=ALERT(1)>"


def _through(name, place, bearing, at_s, altitude):
    """A flight of half an hour at 450 kt that is over ``place`` after ``at_s``."""
    (latitude,), (longitude,) = along(*place, bearing + 180, at_s * 450 * 1852 / 3600)
    from_there = straight(name, (latitude, longitude), bearing, duration=1800, altitude=altitude)
    return from_there.with_columns(callsign=pl.lit(name), typecode=pl.lit("B738"))


def tracks():
    """At NOW_MS: arrivals SAS*, NORTH1 and SOUTH2 head-on two minutes apart, and two emergency squawks."""
    meeting = (OSLO[0] + 0.3, OSLO[1] + 0.6)
    squawk = pl.when(pl.col("timestamp").dt.epoch("s") >= START_S + 780).then(pl.lit("7700"))
    return pl.concat(
        [
            arrivals(count=12, spacing=120),
            _through("NORTH1", meeting, 0, 1020, 35000),
            _through("SOUTH2", meeting, 180, 1020, 35000),
            _through("MAYDAY3", (OSLO[0] + 0.3, OSLO[1] - 1), 0, 900, 28000).with_columns(squawk=squawk),
            _through("HTML4", (OSLO[0] - 0.5, OSLO[1] + 1.5), 180, 900, 24000).with_columns(
                callsign=pl.lit(HOSTILE), squawk=squawk
            ),
        ],
        how="diagonal",
    )


def _box(name, west, east):
    south, north = OSLO[0] - 1, OSLO[0] + 1
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {
        "type": "Feature",
        "properties": {"name": name},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }


SECTORS = {"type": "FeatureCollection", "features": [_box("WEST", 9, 10.6), _box("EAST", 10.6, 13)]}
