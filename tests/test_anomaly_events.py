"""Named events, on simulated flights whose every moment is known."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from simulated import OSLO, START, along, on_plane, straight

from foretrack.anomaly.monitor import Monitor

LA_PAZ = (-16.5133, -68.1923, 13_355)
KM_PER_KNOT_SECOND = 1.852 / 3600


def alerts(tracks, kind=None, **options):
    found = Monitor().detect(tracks, **options)
    return found.filter(kind=kind) if kind else found


def seconds(times):
    return [(time - START).total_seconds() for time in times]


def steered(turn_rate, knots=230, altitude=9000, step=5):
    """``turn_rate`` gives degrees a second, for each second."""
    heading = np.radians(np.cumsum(turn_rate))
    east, north = (np.cumsum(part(heading)) * knots * KM_PER_KNOT_SECOND for part in (np.sin, np.cos))
    return on_plane("A", np.arange(len(east)), east + 40, north, np.full(len(east), altitude))[::step]


def racetrack(side=1, laps=2):
    lap = np.repeat([3, 0, 3, 0], 60)
    return steered(side * np.concatenate([np.zeros(200), np.tile(lap, laps), np.zeros(200)]))


def approach(field=OSLO, lowest=300, climb=1800, lasting=240, beside=0):
    """Down a 3° slope at 140 kt, heading north, and from 300 s on a climb."""
    time = np.arange(0, 300 + lasting, 4)
    height = lowest + np.where(time < 300, (300 - time) * 740, (time - 300) * climb) / 60
    north = (time - 300) * 140 * KM_PER_KNOT_SECOND - 1 - lowest / 172
    return on_plane("A", time, beside + 0 * north, north, field[2] + height, centre=field)


def frozen(tracks, began, lasting=1e9):
    during = pl.col("timestamp").is_between(
        START + timedelta(seconds=began), START + timedelta(seconds=began + lasting), closed="right"
    )
    return tracks.with_columns(
        pl.when(~during).then(pl.col("latitude", "longitude", "altitude")).forward_fill()
    )


def reporting(tracks, knots=450.0):
    """For flights due north."""
    return tracks.with_columns(groundspeed=knots, track=0.0, vertical_rate=0.0)


def squawking(code, rows, tracks=None):
    tracks = straight(step=10) if tracks is None else tracks
    return tracks.with_columns(squawk=pl.Series(["1000"] * tracks.height).scatter(rows, code))


@pytest.mark.parametrize("field", [OSLO, LA_PAZ])
def test_a_go_around_is_one_alert_at_any_elevation(field):
    found = alerts(approach(field))
    assert found["kind"].to_list() == ["go_around"]
    assert 325 <= seconds(found["raised_at"])[0] <= 350
    assert found["reason"][0].startswith(("came down to 300 ft above", "came down to 400 ft above"))
    assert ("ENGM" if field == OSLO else "SLLP") in found["reason"][0]


@pytest.mark.parametrize(
    "tracks",
    [
        approach(lasting=0),
        approach(lowest=100, climb=6000, lasting=16),
        approach(lowest=4000),
        approach(beside=8),
    ],
    ids=["landing", "false altitudes at touchdown", "high up", "not towards the airport"],
)
def test_what_is_no_go_around(tracks):
    assert alerts(tracks, "go_around").is_empty()


@pytest.mark.parametrize(("side", "word"), [(1, "right"), (-1, "left")])
def test_laps_of_a_racetrack_are_one_hold(side, word):
    found = alerts(racetrack(side, laps=3), "holding")
    assert found.height == 1
    assert 370 <= seconds(found["raised_at"])[0] <= 460
    assert word in found["reason"][0]
    assert "9,000 ft" in found["reason"][0]


def test_s_turns_and_low_circuits_are_no_holds():
    assert alerts(steered(np.tile(np.repeat([3, -3], 50), 8)), "holding").is_empty()
    circuits = racetrack().with_columns(altitude=OSLO[2] + 1000.0)
    assert alerts(circuits, "holding").is_empty()
    since = (pl.col("timestamp") - START).dt.total_seconds()
    humped = racetrack(laps=1).with_columns(altitude=6000.0 + 3000 * (1 - (since - 290).abs() / 80).clip(0))
    assert alerts(humped, "holding").is_empty()


@pytest.mark.parametrize("step", [1, 5, 10, 30, 60])
@pytest.mark.parametrize("fields", [lambda tracks: tracks, reporting])
def test_a_freeze_is_named_within_a_minute(step, fields):
    found = alerts(frozen(fields(straight(bearing=0, step=step, duration=900)), 300, 240))
    assert found["kind"].to_list() == ["frozen"]
    assert 300 < seconds(found["raised_at"])[0] <= 360
    assert seconds(found["ended_at"]) == [540]
    assert "240 s" in found["reason"][0]


def test_a_freeze_on_short_final_counts():
    assert alerts(frozen(approach(lowest=100), 292))["kind"].to_list() == ["frozen"]


def test_a_source_that_repeats_positions_has_no_freezes():
    tracks = frozen(straight(), 300, 120)
    assert alerts(tracks, repeats_positions=True).is_empty()
    opensky = tracks.with_columns(icao24=pl.lit("4ca7b3"), callsign=pl.lit("RYR1"))
    assert alerts(opensky).is_empty()
    assert alerts(opensky, repeats_positions=False)["kind"].to_list() == ["frozen"]


def test_a_parked_aircraft_is_not_frozen_even_at_a_high_field():
    time = np.arange(0, 600, 5)
    taxi = on_plane("A", time, np.minimum(time, 100) * 0.008, 0 * time, LA_PAZ[2] + 0 * time, centre=LA_PAZ)
    assert alerts(taxi).is_empty()


@pytest.mark.parametrize("gap", [35, 70, 200, 590, 3000])
def test_a_reception_gap_is_never_an_alert(gap):
    """It turns a quarter circle and descends while out of reach."""
    tracks = steered(np.repeat([0, 3, 0], [402, 30, 3600]), knots=280)
    since = (pl.col("timestamp") - START).dt.total_seconds()
    tracks = tracks.with_columns(altitude=16_000.0 - (since - 400).clip(0, gap) * 1000 / gap)
    assert alerts(tracks.filter((since <= 400) | since.is_between(400 + gap, 900 + gap))).is_empty()


def test_an_emergency_code_is_raised_at_once():
    found = alerts(squawking("7700", range(20, 50)))
    assert found.select("kind", "reason").rows() == [
        ("emergency", "squawked 7700 (general emergency) for 30 fixes over 290 s")
    ]
    assert (seconds(found["raised_at"]), seconds(found["ended_at"])) == ([200], [490])


def test_a_blip_is_likely_a_glitch_only_once_it_is_withdrawn():
    blip = squawking("7500", [20, 21, 22])
    assert alerts(blip)["reason"][0].endswith("likely a glitch")
    assert "glitch" not in alerts(blip.head(23))["reason"][0]
    assert "glitch" not in alerts(pl.concat([blip.head(23), blip[54:]]))["reason"][0]


def test_an_emergency_on_fixes_that_cleaning_drops_is_kept():
    tracks = squawking("7600", [31], frozen(straight(step=10), 300, 10))
    assert alerts(tracks)["kind"].to_list() == ["emergency"]


@pytest.mark.parametrize("rows", [slice(60, 61), slice(60, None)], ids=["one fix", "for good"])
def test_a_jump_is_a_bad_position_and_not_odd_flying(rows):
    tracks = straight(bearing=90)
    latitude = tracks["latitude"].to_numpy().copy()
    latitude[rows] += 1
    found = alerts(tracks.with_columns(latitude=latitude))
    assert found.select("kind", "reason").rows() == [("bad_position", "position jumped 60 NM in 5 s")]
    assert seconds(found["raised_at"]) == [300]


def test_positions_that_drift_from_the_reported_velocity_are_bad():
    tracks = reporting(straight(bearing=0))
    assert alerts(tracks).is_empty()
    drift_m = np.maximum(np.arange(tracks.height) - 60, 0) * 5 * 200 * KM_PER_KNOT_SECOND * 1000
    latitude, longitude = along(tracks["latitude"].to_numpy(), tracks["longitude"].to_numpy(), 90, drift_m)
    found = alerts(tracks.with_columns(latitude=latitude, longitude=longitude), "bad_position")
    assert found["reason"].to_list() == ["positions disagree with the reported velocity by 200 kt"]
    assert 300 < seconds(found["raised_at"])[0] <= 360


def test_times_that_jitter_are_no_bad_position():
    tracks = reporting(straight(bearing=0, step=10))
    late = pl.duration(seconds=pl.int_range(pl.len()) % 2 * 3)
    assert alerts(tracks.with_columns(pl.col("timestamp") + late), "bad_position").is_empty()


def test_a_dive_is_seen_though_only_its_altitudes_show_it():
    since = (pl.col("timestamp") - START).dt.total_seconds()
    dive = straight(duration=490).with_columns(altitude=35_000.0 - (since - 400).clip(0) * 20_000 / 60)
    found = alerts(dive)
    assert found["kind"].to_list() == ["deviation"]
    assert found["reason"][0].startswith("descending at 20,000 ft/min, far steeper than airliners fly")
    assert 400 < seconds(found["raised_at"])[0] <= 480


def test_an_altitude_spike_is_no_alert():
    tracks = straight()
    assert alerts(tracks.with_columns(tracks["altitude"].scatter([60, 61], 2000.0))).is_empty()


def test_a_crawl_at_a_jets_level_is_a_bad_position_and_low_down_it_is_not():
    assert alerts(straight(knots=50)).select("kind", "reason").rows() == [
        ("bad_position", "positions move at 50 kt at 35,000 ft, too slow to fly")
    ]
    assert alerts(straight(knots=50, altitude=2000)).is_empty()


def test_a_take_off_roll_without_a_ground_flag_is_not_scored():
    time = np.arange(0, 200, 2)
    north = np.cumsum(np.minimum(3 * time, 160) * 2 * KM_PER_KNOT_SECOND)
    scored = Monitor().score(on_plane("A", time, 0 * time, north, OSLO[2] + np.maximum(time - 55, 0) * 35))
    assert 55 < seconds(scored.drop_nulls("score")["timestamp"])[0] <= 80
