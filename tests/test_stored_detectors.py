"""Anomaly models that users stored must go on giving the same scores. Never regenerate a file in stored/."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from simulated import arrivals

from foretrack import Monitor

STORED = Path(__file__).parent / "stored"


def scores(name):
    """Of three arrivals, the first of which drifts 4,000 ft upwards."""
    flights = arrivals(count=3, seed=7)
    drift = ((pl.int_range(pl.len()).over("flight_id") - 60) / 20).clip(0, 1) * 4000
    flights = flights.with_columns(pl.col("altitude") + drift * (pl.col("flight_id").rle_id() == 0))
    return Monitor(STORED / f"{name}.anomaly").score(flights).select("flight_id", "timestamp", "score")


@pytest.mark.parametrize("name", ["ours-1", "vae-lstm-1", "forest-1"])
def test_a_detector_of_format_1(name):
    """Each was trained on simulated arrivals."""
    expected = pl.read_parquet(STORED / f"{name}.anomaly.parquet")
    assert expected["score"].n_unique() > 5
    assert_frame_equal(scores(name), expected, rel_tol=0, abs_tol=0.03)
