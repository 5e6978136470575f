"""The cycle and the API's picture, over simulated skies as awkward as feeds bring."""

from types import SimpleNamespace

import numpy as np
import orjson
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulated import arrivals, straight
from test_anomaly_causality import troubled
from test_live import HORIZONS, NOW_MS, at, batches, raised

from foretrack.anomaly.monitor import Monitor
from foretrack.feeds.feed import Batch, FeedStatus
from foretrack.forecast.forecaster import Forecaster
from foretrack.live.sky import Sky
from foretrack.live.watch import Snapshot
from foretrack.server import frames, watching, wire
from foretrack.tracks.schema import epoch_ms

PLACES = ((48, 2), (90, 0), (-89.95, 0), (0, 179.9), (37.6, -122.5))
ODD_VALUES = {
    "altitude": None,
    "onground": True,
    "groundspeed": 4000.0,
    "track": 90.0,
    "vertical_rate": -32_000.0,
    "squawk": "7700",
}


def awkward(name, rng):
    """A lone fix, a vehicle, an ocean crossing, an arrival or a troubled flight, with odd columns here and there."""
    start, step = PLACES[rng.integers(len(PLACES))], int(rng.choice([5, 31, 60, 130]))
    crossing = straight(name, start, step=step, duration=4000)
    track = [
        crossing.head(1),
        straight(name, start, knots=rng.choice([0, 12]), altitude=0).with_columns(onground=True),
        crossing.filter((epoch_ms(crossing) - NOW_MS) // 400_000 % 9 == 0),
        straight(name, start, knots=rng.choice([0, 1100]), step=step, climb=rng.choice([0, -9000])),
        arrivals(1).with_columns(flight_id=pl.lit(name)).gather_every(step // 5),
        troubled(name, rng.integers(1000))[:500].gather_every(rng.choice([1, 15])),
    ][rng.integers(6)]
    for column, value in ODD_VALUES.items():
        if rng.random() < 0.25:
            spells = pl.Series(np.cumsum(rng.random(track.height) < rng.choice([0, 0.1])) % 2 == 0)
            usual = pl.col(column) if column in track else None
            track = track.with_columns(pl.when(spells).then(pl.lit(value)).otherwise(usual).alias(column))
    return track


def check_served(picture):
    frame = frames.Frames("main", SimpleNamespace(alerts_version=0)).encode(
        Snapshot(FeedStatus("test", "live"), picture=picture)
    )
    served = wire.LivePicture.model_validate(orjson.loads(frame))
    assert served.error is None
    assert len(set(served.aircraft.flight_id)) == picture.aircraft.height
    for flight_id in served.aircraft.flight_id[:4]:
        assert watching.flight(flight_id, picture).track


@pytest.mark.parametrize("model", ["general", "sfo-terminal"])
@pytest.mark.parametrize(("seed", "count"), [(919, 6), (0, 12), (1, 1), (2, 1), (3, 2)])
def test_any_sky_is_served_and_raises_the_alerts_of_detect(model, seed, count):
    rng = np.random.default_rng(seed)
    tracks = pl.concat([awkward(f"F{number}", rng) for number in range(count)], how="diagonal")
    monitor = Monitor(model, per_thousand=200)
    pictures = list(map(Sky(Forecaster(model), monitor).advance, batches(tracks, [4, 100, 700], seed=seed)))
    for picture in pictures:
        check_served(picture)
    assert_frame_equal(raised(pictures), monitor.run(tracks).alerts, abs_tol=0.011)


def test_a_clock_that_leaps_ahead_and_back_leaves_no_nameless_aircraft():
    tracks, sky = straight(duration=100), Sky(Forecaster(), Monitor())
    sky.advance(Batch(tracks, NOW_MS + 100_000))
    for seconds in (105, 50, 3000, 105, 30_000, 0):
        check_served(sky.advance(Batch(tracks.clear(), NOW_MS + 1000 * seconds)))


def test_a_circuit_long_after_its_go_around_is_not_taken_for_a_hold_that_hides_a_deviation():
    # The go-around ends after 3,180 s, the last circuit closes after 3,962 s, and it deviates after 4,098 s.
    tracks, monitor = troubled("A", 104_115), Monitor(per_thousand=400)
    seconds = (epoch_ms(tracks) - NOW_MS) // 1000
    parts = {
        end: tracks.filter((seconds >= begin) & (seconds < end))
        for begin, end in ((2875, 4090), (4090, 4300))
    }
    expected = monitor.run(pl.concat(parts.values())).alerts
    assert {"go_around", "deviation"} <= set(expected["kind"])
    sky = Sky(Forecaster("dead-reckoning"), monitor)
    pictures = [sky.advance(Batch(part, NOW_MS + 1000 * end)) for end, part in parts.items()]
    assert_frame_equal(raised(pictures), expected, abs_tol=0.011)


def test_a_lone_fix_with_a_speed_and_no_track_is_not_forecast_to_hover():
    picture = at(straight(duration=0).with_columns(groundspeed=450.0), 5)
    assert (picture.aircraft.height, picture.forecasts(HORIZONS).height) == (1, 0)
