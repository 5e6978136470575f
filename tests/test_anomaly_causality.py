"""A live run, which has neither the future nor the far past, must agree with a run on the whole file."""

from datetime import timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from simulated import START, on_plane

from foretrack.anomaly.monitor import LOOK_BACK_S, Monitor

SFO = (37.6188, -122.3754, 13)
LASTS_S = 6000
RAISED = ["flight_id", "kind", "raised_at", "latitude", "longitude"]


def troubled(name, seed):
    """A flight that wanders, circles, dips at the airport, loses contact, freezes, jumps and squawks."""
    rng = np.random.default_rng(seed)
    time = np.arange(LASTS_S)
    turn = np.repeat(rng.choice([0, 0, 0, 0.5, -0.5, 3, -3], LASTS_S // 150), 150)
    heading, knots = np.cumsum(turn), 200 + 40 * np.sin(time / 170)
    east, north = (np.cumsum(part(np.radians(heading)) * knots * 1.852 / 3600) for part in (np.sin, np.cos))
    dip = rng.integers(3000, 5500)
    altitude = np.minimum(300 + np.abs(time - dip) * 15, 9000 + 3000 * np.sin(time / 200))
    tracks = on_plane(name, time, east - east[dip], north - north[dip], altitude, SFO)
    tracks = tracks.with_columns(groundspeed=knots, track=heading % 360)

    def spells(longest):
        began = rng.integers(LASTS_S, size=(2, 1))
        return pl.Series(((time > began) & (time <= began + rng.integers(5, longest, (2, 1)))).any(axis=0))

    tracks = tracks.with_columns(
        pl.when(~spells(200)).then(pl.col("latitude", "longitude")).forward_fill(),
        pl.when(spells(100)).then(pl.col("groundspeed") * 2).otherwise("groundspeed").alias("groundspeed"),
        squawk=pl.when(spells(90)).then(pl.lit("7700")).otherwise(pl.lit("1200")),
        altitude=pl.col("altitude") + 8000 * spells(12).cast(int),
    )
    tracks = tracks.with_columns(pl.col("latitude") + 0.5 * spells(30).cast(int))
    return tracks.filter(~spells(300) & pl.Series(rng.random(LASTS_S) < 0.25))


@cache
def whole(model, seed):
    monitor = Monitor(model, per_thousand=100)
    tracks = pl.concat(troubled(name, [seed, ord(name)]) for name in "ABC")
    return monitor, tracks, monitor.run(tracks)


def test_the_simulated_flights_raise_every_kind():
    kinds = set().union(*(whole("general", seed)[2].alerts["kind"] for seed in range(3)))
    assert kinds == {"go_around", "holding", "frozen", "emergency", "bad_position", "deviation"}


@pytest.mark.parametrize("model", ["general", "sfo-terminal"])
@settings(max_examples=20)
@given(seed=st.integers(0, 2), now=st.integers(3400, LASTS_S))
@example(seed=0, now=70)
def test_a_sliding_window_gives_the_same_scores_and_alerts(model, seed, now):
    monitor, tracks, expected = whole(model, seed)
    end, fresh = START + timedelta(seconds=now), timedelta(seconds=900)
    live = monitor.run(
        tracks.filter(pl.col("timestamp").is_between(end - fresh - timedelta(seconds=LOOK_BACK_S), end))
    )
    for column, table in (
        ("timestamp", lambda one: one.tracks),
        ("raised_at", lambda one: one.alerts[RAISED]),
    ):
        ours, theirs = (
            table(one).filter(pl.col(column).is_between(end - fresh, end)) for one in (live, expected)
        )
        assert_frame_equal(ours, theirs, abs_tol=1e-3)


@pytest.mark.parametrize("model", ["general", "sfo-terminal"])
def test_a_flight_is_judged_alike_with_and_without_the_others(model):
    monitor, tracks, expected = whole(model, 0)
    alone = monitor.run(tracks.filter(flight_id="B").sample(fraction=1, shuffle=True, seed=0))
    assert_frame_equal(alone.tracks, expected.tracks.filter(flight_id="B"), abs_tol=1e-3)
