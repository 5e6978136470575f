"""Models that users stored must go on giving the same forecasts. Never regenerate a file in stored/."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulated import arrivals

from foretrack import Forecaster

STORED = Path(__file__).parent / "stored"


def flights():
    return arrivals(count=5, seed=7).with_columns(groundspeed=233.0, track=90.0, vertical_rate=-900.0)


@pytest.mark.parametrize("name", ["site-1", "sparse-1", "lstm-1"])
def test_a_forecaster_of_format_1(name):
    """Each was trained on simulated arrivals."""
    forecast = Forecaster(STORED / f"{name}.forecast").forecast(flights(), at="2024-03-04T12:19:03Z")
    assert f"{name}.forecast" in forecast["model"]
    expected = pl.read_parquet(STORED / f"{name}.parquet")
    fine = ["latitude", "longitude", "radius_90"]
    assert_frame_equal(forecast.select(fine), expected.select(fine), rel_tol=0, abs_tol=2e-3)
    assert_frame_equal(forecast.drop(fine), expected.drop(fine), rel_tol=0, abs_tol=1)
