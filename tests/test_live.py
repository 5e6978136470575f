"""The live cycle must agree with the commands on the whole file."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from simulated import START, START_S, arrivals, km_between, straight
from test_anomaly_causality import whole

from foretrack.anomaly.monitor import Monitor
from foretrack.feeds.feed import Batch
from foretrack.forecast.forecaster import Forecaster
from foretrack.live.legs import Legs
from foretrack.live.sky import Sky
from foretrack.readers import read_tracks
from foretrack.tracks.legs import split_legs
from foretrack.tracks.schema import epoch_ms

KEY = ["raised_at", "flight_id", "kind"]
NOW_MS = START_S * 1000
HORIZONS = np.arange(10, 601, 10, dtype=np.int32)


def batches(tracks, steps_s, repeats_positions=False, seed=0):
    tracks, rng = tracks.sort("timestamp", maintain_order=True), np.random.default_rng(seed)
    ms, taken = epoch_ms(tracks), 0
    now = ms[0]
    while taken < len(ms):
        now += 1000 * rng.choice(steps_s)
        until = np.searchsorted(ms, now, side="right")
        yield Batch(tracks[taken:until], int(now), repeats_positions)
        taken = until


def raised(pictures):
    alerts = pl.concat(picture.alerts for picture in pictures)
    return alerts.unique(KEY, keep="last").sort(KEY).drop("callsign")


def at(tracks, seconds, model="general"):
    """The picture so long after the start, reached in steps of a minute."""
    sky, end = Sky(Forecaster(model), Monitor()), START + timedelta(seconds=seconds)
    early = tracks.filter(pl.col("timestamp") <= end)
    for batch in batches(early, [60]):
        sky.advance(Batch(batch.tracks, min(batch.now_ms, NOW_MS + 1000 * seconds)))
    return sky.advance(Batch(early.clear(), NOW_MS + 1000 * seconds))


@pytest.mark.parametrize(("model", "seed"), [("general", 0), ("general", 1), ("sfo-terminal", 2)])
def test_troubled_flights_raise_the_alerts_of_detect(model, seed):
    monitor, tracks, expected = whole(model, seed)
    sky = Sky(Forecaster("dead-reckoning"), monitor)
    alerts = raised(map(sky.advance, batches(tracks, [3, 9, 40, 200], seed=seed)))
    assert alerts.height > 20
    assert_frame_equal(alerts, expected.alerts, abs_tol=0.011)


def test_calm_flights_get_the_scores_of_detect_from_a_short_past():
    tracks = arrivals(2, spacing=30)
    sky, monitor = Sky(Forecaster("dead-reckoning"), Monitor()), Monitor()
    *_, last = map(
        sky.advance, batches(tracks.filter(pl.col("timestamp") < START + timedelta(seconds=850)), [5])
    )
    live = last.flight("F001").track
    expected = monitor.score(tracks).filter(flight_id="F001").head(live.height)
    assert live["score"].count() > 150
    assert_frame_equal(live.select("timestamp", "score"), expected.select("timestamp", "score"), abs_tol=1e-4)


def test_real_flights_raise_the_alerts_of_detect(shared):
    tracks = read_tracks(shared / "data/sfo/validation/terminal").tracks
    began = tracks["timestamp"].min()
    tracks, monitor = (
        tracks.filter(pl.col("timestamp") < began + timedelta(hours=2)),
        Monitor(per_thousand=400),
    )
    sky = Sky(Forecaster("dead-reckoning"), monitor)
    alerts = raised(map(sky.advance, batches(tracks, [5, 10, 100])))
    assert alerts.height
    assert_frame_equal(alerts, monitor.run(tracks).alerts, abs_tol=0.011)


@settings(max_examples=25)
@given(seed=st.integers(0, 10_000), named=st.booleans(), flickers=st.booleans())
def test_legs_are_those_of_the_whole_file(seed, named, flickers):
    rng = np.random.default_rng(seed)
    flights = []
    for name in "AB":
        shares = [0.85, 0.05, 0.1, 0] if flickers else [0.4, 0.3, 0.25, 0.05]
        seconds = np.cumsum(rng.choice([20, 70, 130, 900], 60, p=shares))
        track = straight(name, step=10, duration=seconds[-1], altitude=rng.choice([5000, 35_000]))[
            seconds // 10
        ]
        flights.append(
            track.with_columns(onground=np.cumsum(rng.random(60) < (0.6 if flickers else 0.3)) % 2 == 1)
        )
    tracks = pl.concat(flights).rename({} if named else {"flight_id": "icao24"})
    legs = Legs()
    live = pl.concat(
        legs.assign(batch.tracks, batch.now_ms) for batch in batches(tracks, [200, 1500], seed=seed)
    )
    columns = ["flight_id", "timestamp"]
    assert_frame_equal(live.select(columns).sort(columns), split_legs(tracks).select(columns).sort(columns))
    assert live["number"].n_unique() == live["flight_id"].n_unique()


def test_late_and_repeated_fixes_are_counted_and_change_nothing():
    tracks, sky = straight(duration=100), Sky(Forecaster(), Monitor())
    before = sky.advance(Batch(tracks, NOW_MS + 100_000))
    after = sky.advance(Batch(tracks.tail(4).with_columns(pl.col("latitude") + 1), NOW_MS + 100_000))
    assert (before.late, after.late) == (0, 4)
    assert_frame_equal(after.aircraft, before.aircraft)


def test_a_live_forecast_is_close_to_the_one_from_the_file():
    tracks = arrivals(6)
    live = at(tracks, 1300).forecasts(HORIZONS)
    expected = Forecaster().forecast(tracks, at=START + timedelta(seconds=1300))
    both = expected.join(live, on=["flight_id", "horizon"], suffix="_live").filter(pl.col("horizon") <= 300)
    assert set(live["flight_id"]) == set(expected["flight_id"])
    apart = km_between(both, (both["latitude_live"].to_numpy(), both["longitude_live"].to_numpy()))
    assert (apart / both["radius_90"].to_numpy()).mean() < 0.2


def test_a_silent_flight_leaves_the_picture_and_a_restart_forgets_all():
    tracks = pl.concat([straight("A", duration=100), straight("B", start=(50, 2), duration=200)])
    assert at(tracks, 130).aircraft["flight_id"].to_list() == ["A", "B"]
    assert at(tracks, 131).aircraft["flight_id"].to_list() == ["B"]
    sky = Sky(Forecaster(), Monitor())
    sky.advance(Batch(tracks, NOW_MS + 200_000))
    empty = sky.advance(Batch(tracks.clear(), NOW_MS, restart=True))
    parts = (empty.aircraft, empty.alerts, empty.conflicts, empty.forecasts(HORIZONS), empty.trails(5, 20))
    assert [part.height for part in parts] == [0] * 5
    assert empty.flight("A") is None


def test_a_trail_is_earlier_positions_of_its_own_flight():
    tracks = pl.concat([straight("A", duration=205), straight("B", start=(50, 2), duration=30, delay=175)])
    trails = at(tracks, 205).trails(3, 20)
    seconds = trails.select("flight_id", pl.col("timestamp").dt.epoch("s") - START_S)
    assert seconds.rows() == [("A", 155), ("A", 175), ("A", 195), ("B", 175), ("B", 195)]


def test_a_frozen_aircraft_stays_in_the_picture_with_its_alert():
    tracks = straight(duration=300).with_columns(
        pl.when(pl.int_range(pl.len()) <= 40).then(pl.col("latitude", "longitude")).forward_fill()
    )
    assert at(tracks, 300).aircraft.select("flight_id", "alert").rows() == [("A", "frozen")]


@pytest.mark.parametrize(("above_ft", "beside", "close"), [(0, 0, True), (2000, 0, False), (0, 0.4, False)])
def test_aircraft_that_fly_head_on_at_one_level_are_a_close_pair(above_ft, beside, close):
    # One degree of the equator is 60 NM, so at 450 kt each they meet after 240 s, half way.
    east = straight("E", (0, 179.5), 90, duration=150)
    west = straight("W", (beside, -179.5), 270, duration=150, altitude=35_000 + above_ft)
    pairs = at(pl.concat([east, west]), 150).conflicts.filter(pl.col("probability") > 0.5)
    assert pairs.height == close
    if close:
        pair = pairs.row(0, named=True)
        assert (pair["flight_id"], pair["other_id"]) == ("E", "W")
        assert abs((pair["at"] - START).total_seconds() - 240) <= 20
        assert abs(pair["longitude"]) == pytest.approx(180, abs=0.05)


def test_an_aircraft_stays_between_polls_that_are_seldom():
    tracks = straight(duration=110, step=22)
    assert (at(tracks, 110 + 37).aircraft.height, at(tracks, 110 + 45).aircraft.height) == (1, 0)


@pytest.mark.parametrize("destination", ["OSL", None])
def test_a_landing_is_given_to_the_airport_that_it_is_at(destination):
    tracks = arrivals(1).with_columns(destination=pl.lit(destination, pl.String))
    seconds = (tracks["timestamp"].max() - START).seconds - 100
    assert at(tracks, seconds).aircraft["landing_airport"].to_list() == ["ENGM"]
