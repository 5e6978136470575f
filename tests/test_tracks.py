from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from simulated import METRES_PER_KNOT_SECOND, START, START_S, along, km_between, straight

from foretrack import clean, derive_velocity, geo, resample
from foretrack.tracks.airports import airports

ROW = pl.int_range(pl.len())


def changed(tracks, rows, **values):
    return tracks.with_columns(
        pl.when(ROW.is_in(rows)).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def ids(tracks):
    return clean(tracks).tracks["flight_id"].unique(maintain_order=True).to_list()


@pytest.mark.parametrize("step", [1, 5, 60, 240])
@pytest.mark.parametrize("start", [(48, 2), (0, 0), (10, 179.9), (89.9, 0), (-89.9, 170)])
def test_sound_flights_lose_nothing(step, start):
    flight = straight(start=start, step=step, duration=1200, climb=-1500)
    cleaned = clean(flight.reverse())
    assert_frame_equal(cleaned.tracks, flight)
    assert cleaned.summary() == ""


def test_repeated_and_stale_fixes_are_dropped_and_counted():
    flight = straight()
    stale = changed(flight, [10, 11], latitude=flight["latitude"][9], longitude=flight["longitude"][9])
    cleaned = clean(pl.concat([stale, flight[50]]))
    assert cleaned.summary() == "1 repeated times, 2 stale positions"
    assert_frame_equal(cleaned.tracks, flight.filter(~ROW.is_in([10, 11])))


@pytest.mark.parametrize("rows", [[20], [20, 21], [20, 60, 120]])
def test_jumps_are_dropped(rows):
    flight = straight()
    cleaned = clean(changed(flight, rows, latitude=pl.col("latitude") + 3))
    assert_frame_equal(cleaned.tracks, flight.filter(~ROW.is_in(rows)))
    assert cleaned.flights_with_jumps.to_list() == ["A"]


def test_a_bad_first_fix_does_not_spoil_the_rest():
    tracks = derive_velocity(clean(changed(straight(), [0], latitude=20.0)).tracks)
    assert tracks.height == 120
    assert tracks["groundspeed"].drop_nulls().to_numpy() == pytest.approx(450)


def test_altitude_spikes_are_blanked_but_a_reported_dive_is_not():
    cleaned = clean(changed(straight(), [30], altitude=5000.0)).tracks
    assert cleaned["altitude"].is_null().arg_true().to_list() == [30]
    dive = straight(duration=60, climb=-30000).with_columns(vertical_rate=-30000.0)
    assert clean(dive).tracks["altitude"].null_count() == 0


@pytest.mark.parametrize(
    ("gap", "altitude", "expected"), [(600, 4000, ["A"]), (605, 4000, ["A", "A#2"]), (3600, 35000, ["A"])]
)
def test_gaps_split_legs_unless_short_or_cruised_through(gap, altitude, expected):
    flight = straight(duration=5000, altitude=altitude)
    assert ids(flight.filter(~ROW.is_between(11, 9 + gap // 5))) == expected


def test_a_turnaround_splits_legs_and_a_flicker_does_not():
    flight = straight(duration=1500, knots=100, altitude=1000).with_columns(onground=False)
    assert ids(changed(flight, list(range(100, 150)), onground=True)) == ["A", "A#2"]
    assert ids(changed(flight, [100, 101], onground=True)) == ["A"]
    assert ids(changed(flight, list(range(50)), onground=True)) == ["A"]


def test_aircraft_that_share_a_callsign_stay_apart():
    both = pl.concat([straight("4408e8"), straight("0d001d", start=(40, 10))]).rename({"flight_id": "icao24"})
    assert ids(both.with_columns(callsign=pl.lit("X")).sort("timestamp")) == [
        "0d001d-20240304T120000",
        "4408e8-20240304T120000",
    ]


def test_derived_velocity_is_the_flown_one_and_reported_velocity_stands():
    flight = straight(start=(0, 179.5), knots=300, climb=1200)
    derived = derive_velocity(flight).select("groundspeed", "track", "vertical_rate")
    assert derived.row(0) == (None, None, None)
    assert derived[1:].to_numpy() == pytest.approx(np.tile([300, 90, 1200], (120, 1)))
    assert set(derive_velocity(flight.with_columns(groundspeed=123.0))["groundspeed"]) == {123}


@given(st.floats(-89.9, 89.9), st.floats(-180, 180), st.floats(0, 360), st.sampled_from([1, 7, 23, 61]))
def test_resampling_stays_on_the_great_circle(latitude, longitude, bearing, step):
    regular = resample(straight(start=(latitude, longitude), bearing=bearing, step=step), "10s").drop_nulls()
    seconds = regular["timestamp"].dt.epoch("s").to_numpy() - START_S
    assert set(np.diff(seconds)) == {10}
    assert (
        km_between(regular, along(latitude, longitude, bearing, seconds * 450 * METRES_PER_KNOT_SECOND)).max()
        < 0.001
    )


@pytest.mark.parametrize(("step", "tracked_for"), [(5, 30), (60, 180)])
def test_a_flight_is_tracked_for_a_while_after_its_last_fix(step, tracked_for):
    assert resample(straight(step=step))["timestamp"].max() == START + timedelta(seconds=600 + tracked_for)


@given(st.integers(0, 2**32 - 1))
def test_cleaning_and_resampling_never_look_ahead(seed):
    rng = np.random.default_rng(seed)
    flight = straight(duration=2000, altitude=8000).with_columns(
        onground=pl.Series(rng.random(401).cumsum() % 60 < 20)
    )
    flight = changed(flight, rng.integers(401, size=15).tolist(), latitude=50.0, longitude=3.0)
    flight = changed(flight, rng.integers(401, size=15).tolist(), altitude=40000.0)
    flight = flight.filter(~ROW.is_between(gap := int(rng.integers(5, 300)), gap + int(rng.integers(150))))
    past = pl.col("timestamp") <= START + timedelta(seconds=int(rng.integers(2000)))
    whole, cut = (resample(clean(tracks).tracks).filter(past) for tracks in (flight, flight.filter(past)))
    assert_frame_equal(whole, cut)


def test_the_nearest_airport_is_found_anywhere_on_earth():
    rng, known = np.random.default_rng(0), airports()
    beside_airports = known.position[rng.integers(len(known.position), size=100)] + rng.normal(
        0, 1e-3, (100, 3)
    )
    position = geo.normalised(
        np.vstack([rng.normal(size=(200, 3)), beside_airports, [[0, 0, 1], [0, 0, -1]]])
    )
    nearness = position @ known.position.T
    assert nearness[np.arange(len(position)), known.nearest(position)] == pytest.approx(
        nearness.max(axis=1), abs=1e-14
    )


def test_brussels_airport_is_at_zaventem():
    zaventem = geo.to_vectors(np.array([50.89]), np.array([4.47]))
    assert airports().icao[airports().nearest(zaventem)].to_list() == ["EBBR"]
