from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulated import METRES_PER_KNOT_SECOND, START, START_S, along, arrivals, km_between, on_plane, straight

from foretrack import Forecaster, InputError
from foretrack.learning.modelfile import BUNDLED

NAMES = ["general", "sfo-terminal", "sfo-enroute"]


@pytest.mark.parametrize("start", [(48, 2), (10, 179.5), (89.5, 30)])
@pytest.mark.parametrize("step", [1, 10, 60])
@pytest.mark.parametrize(
    ("model", "share"), [("dead-reckoning", 0.0005), ("constant-turn", 0.002), ("general", 0.04)]
)
def test_level_cruise_carries_on(start, step, model, share):
    forecast = Forecaster(model).forecast(straight(start=start, bearing=20, step=step, duration=1200))
    assert forecast["horizon"].to_list() == list(range(10, 601, 10))
    km = forecast["horizon"].to_numpy() * 450 * METRES_PER_KNOT_SECOND / 1000
    truth = along(*start, 20, 1000 * km + 1200 * 450 * METRES_PER_KNOT_SECOND)
    assert (km_between(forecast, truth) < share * km + 0.3).all()
    assert (forecast["altitude"] - 35000).abs().max() < 300
    assert set(forecast["model"]) == {model}
    assert forecast["landing_at"].is_null().all()


def test_constant_turn_follows_a_circle():
    seconds = np.arange(0, 200, 2)
    angle = np.radians(1.5 * seconds)
    circle = on_plane("A", seconds, 5 * np.sin(angle), 5 * np.cos(angle), np.full(100, 5000))
    forecast = Forecaster("constant-turn").forecast(circle[:51], horizon="60s")
    assert km_between(forecast, circle[55:81:5]).max() < 0.25


def test_every_issues_on_the_clock_while_a_flight_is_tracked():
    forecast = Forecaster().forecast(straight(delay=17, duration=325), every="60s", horizon="10s")
    assert (forecast["issued_at"].dt.epoch("s") - START_S).to_list() == [60, 120, 180, 240, 300, 360]


def test_at_counts_the_horizon_from_the_time_of_issue():
    flight = straight(step=20)
    forecast = Forecaster("dead-reckoning").forecast(flight, at=START + timedelta(seconds=110), horizon="30s")
    assert km_between(forecast[2], flight[7]) < 0.005


def test_a_time_outside_the_tracks_is_explained(caplog):
    assert Forecaster().forecast(straight(), at="2020-01-01").is_empty()
    assert "run from 2024-03-04T12:00:00Z to 2024-03-04T12:10:00Z" in caplog.text


@pytest.mark.parametrize(
    "options", [{"horizon": "31m"}, {"horizon": "5s"}, {"at": START, "every": "60s"}, {"every": "0.001s"}]
)
def test_impossible_requests_are_refused(options):
    with pytest.raises(InputError):
        Forecaster().forecast(straight(), **options)


def test_a_site_model_hands_over_outside_its_region():
    both = pl.concat(
        [straight("far"), straight("near", start=(37.4, -122.0), knots=250, duration=100, altitude=9000)]
    )
    used = Forecaster("sfo-terminal").forecast(both, horizon="60s").select("flight_id", "model").unique()
    assert dict(used.rows()) == {"far": "general", "near": "sfo-terminal"}


def test_a_path_that_leaves_the_site_goes_on_by_dead_reckoning():
    departure = straight(
        start=(37.9, -122.1), bearing=55, knots=380, duration=180, altitude=14000, climb=2200
    )
    forecast = Forecaster("sfo-terminal").forecast(departure, horizon="30m")
    assert forecast["model"].unique(maintain_order=True).to_list() == ["sfo-terminal", "dead-reckoning"]
    assert km_between(forecast[0], forecast[-1]) > 300
    assert forecast["radius_90"][-1] > 3 * forecast["radius_90"][29]


def test_a_path_ends_with_the_landing():
    flight = arrivals(count=8).filter(pl.col("timestamp") < START + timedelta(seconds=2500))
    truth = arrivals(count=8).filter(flight_id="F007")[-1]
    forecast = (
        Forecaster()
        .forecast(flight, at=truth["timestamp"][0] - timedelta(seconds=150))
        .filter(flight_id="F007")
    )
    landing_s = (forecast["landing_at"][0] - forecast["issued_at"][0]).total_seconds()
    assert landing_s == pytest.approx(150, abs=60)
    assert landing_s <= forecast["horizon"][-1] <= landing_s + 10
    assert km_between(forecast[-1], truth) < 6


def test_bands_hold_the_guess_and_alternatives_leave_it_some_weight():
    forecasts = Forecaster().run(arrivals(count=6), every="60s", forks=True)
    assert forecasts.best.select(pl.col("altitude").is_between("altitude_low", "altitude_high").all()).item()
    assert forecasts.best["radius_90"].min() > 0
    weights = (
        forecasts.alternatives.filter(horizon=10).group_by("flight_id", "issued_at").agg(pl.sum("weight"))
    )
    assert weights.height > 10
    assert weights["weight"].max() < 1


def test_a_parked_aircraft_stays():
    parked = straight(knots=0, altitude=0).with_columns(onground=True)
    forecast = Forecaster().forecast(parked)
    assert forecast.select("model", "latitude", "longitude").rows() == [("on-ground", 48, 2)]


def test_pandas_frames_and_either_airport_code_give_the_same():
    flights = arrivals(count=3)
    expected = Forecaster().forecast(flights, every="5m")
    details = flights.select("flight_id", "callsign", destination=pl.lit("engm")).unique()
    bare = flights.drop("callsign", "destination")
    assert_frame_equal(
        Forecaster().forecast(bare.to_pandas(), flights=details.to_pandas(), every="5m"), expected
    )
    assert not Forecaster().forecast(bare, every="5m").equals(expected)


@pytest.mark.parametrize("name", NAMES)
def test_bundled_models_are_small(name):
    assert (BUNDLED / f"{name}.forecast").stat().st_size < 5_000_000
