"""Nothing after the time of issue, of any aircraft, may change a forecast. Each case starts from raw files."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from simulated import OSLO, START, arrivals

from foretrack import Forecaster, read

MODELS = {name: Forecaster(name) for name in ("general", "sfo-terminal", "sfo-enroute", "constant-turn")}


def messy(rng):
    """Simulated arrivals moved to San Francisco, with faults, gaps, and details that arrive late."""
    tracks = arrivals(count=12, spacing=100, seed=int(rng.integers(100)))

    def sometimes(share):
        return pl.Series(rng.random(tracks.height) < share)

    tracks = tracks.with_columns(
        latitude=pl.col("latitude") - OSLO[0] + 37.62 + 2 * sometimes(0.01).cast(int),
        longitude=(pl.col("longitude") - OSLO[1]) * 0.63 - 122.375,
        altitude=pl.when(~sometimes(0.05)).then(pl.col("altitude") + 20000 * sometimes(0.01).cast(int)),
        groundspeed=pl.when(sometimes(0.5)).then(233.0),
        callsign=pl.when(sometimes(0.02)).then("callsign"),
        destination=pl.when(sometimes(0.02)).then(pl.lit("SFO")),
    )
    tracks = pl.concat([tracks.filter(sometimes(rng.choice([0.1, 0.9, 1]))), tracks.filter(sometimes(0.02))])
    if rng.random() < 0.5:
        tracks = tracks.with_columns(icao24=pl.col("flight_id").str.replace("F", "abc")).drop("flight_id")
    return tracks.sort("timestamp", maintain_order=True)


def with_other_futures(tracks, now, rng):
    """The same past with no future, and with a scrambled one that holds new aircraft too."""
    past, future = tracks.filter(pl.col("timestamp") <= now), tracks.filter(pl.col("timestamp") > now)
    identity = "flight_id" if "flight_id" in tracks.columns else "icao24"
    scrambled = future.with_columns(
        pl.col("latitude", "longitude") + pl.Series(rng.normal(0, 0.05, future.height)),
        pl.col("altitude").shuffle(1),
        destination=pl.lit("OAK"),
    )
    return past, pl.concat([past, scrambled, future.with_columns(pl.lit("000001").alias(identity))])


def assert_same_forecasts(model, files, now):
    expected, *others = (model.run(read(file), at=now, forks=True) for file in files)
    assert expected.best.height
    for other in others:
        assert_frame_equal(other.best, expected.best, check_exact=True)
        assert_frame_equal(other.alternatives, expected.alternatives, check_exact=True)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32 - 1))
def test_simulated_traffic(tmp_path_factory, name, seed):
    rng = np.random.default_rng(seed)
    tracks, now = messy(rng), START + timedelta(seconds=int(rng.integers(400, 1700)))
    folder = tmp_path_factory.mktemp("causality")
    files = [folder / f"{number}.csv" for number in range(3)]
    for file, version in zip(files, [tracks, *with_other_futures(tracks, now, rng)], strict=True):
        version.write_csv(file)
    assert_same_forecasts(MODELS[name], files, now)


@pytest.mark.parametrize(
    ("part", "name"), [("terminal", "sfo-terminal"), ("enroute", "sfo-enroute"), ("terminal", "general")]
)
def test_real_traffic(shared, tmp_path, part, name):
    rng = np.random.default_rng(0)
    split = shared / "data/sfo/validation"
    tracks = read(split / part, split / "flights")
    now = tracks["timestamp"].sort()[tracks.height // 2]
    tracks = tracks.filter((pl.col("timestamp") - now).abs() < timedelta(days=1))
    files = [tmp_path / f"{number}.parquet" for number in range(3)]
    for file, version in zip(files, [tracks, *with_other_futures(tracks, now, rng)], strict=True):
        version.write_parquet(file)
    assert_same_forecasts(MODELS[name], files, now)


def test_the_past_of_other_aircraft_does_matter():
    """Otherwise the tests above would prove nothing about them."""
    tracks, now = arrivals(count=6), START + timedelta(seconds=1500)
    together = MODELS["general"].forecast(tracks, at=now).filter(flight_id="F005")
    assert not together.equals(MODELS["general"].forecast(tracks.filter(flight_id="F005"), at=now))
