"""Route models that users stored must go on giving the same routes. Never regenerate a file in stored/.

Both are narrow networks, trained on the simulated traffic of test_routes_training.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from test_routes_training import DRAWN, START, area, simulated

from foretrack import RoutePredictor

STORED = Path(__file__).parent / "stored"


def predicted(name):
    """Four flights with plans, and one from its schedule and the others' tracks."""
    plans, tracks, reservations, _ = simulated(4, 3, 11)
    history = tracks.with_columns(pl.col("flight_id") + "-earlier", pl.col("timestamp").dt.offset_by("-1d"))
    predictor = RoutePredictor(
        STORED / f"{name}.route", history=history, reservations=reservations, areas=area("TRA 1", DRAWN)
    )
    routes = [predictor.predict(plans)]
    if name == "ours-1":  # The paper's has no part before filing, and borrows the bundled one.
        schedule = {"flight_id": ["S"], "origin": "EGKA", "destination": "EHBK", "departure_at": START}
        routes.append(predictor.predict(pl.DataFrame(schedule)))
    return pl.concat(routes).with_columns(pl.col("timestamp").dt.epoch("ms") / 1000 - START)


@pytest.mark.parametrize(("name", "sources"), [("ours-1", {"model", "history"}), ("muac-1", {"model"})])
def test_a_route_model_of_format_1(name, sources):
    routes, expected = predicted(name), pl.read_parquet(STORED / f"{name}.route.parquet")
    assert sources <= set(routes["source"])
    fine = ["latitude", "longitude"]
    assert_frame_equal(routes.select(fine), expected.select(fine), rel_tol=0, abs_tol=2e-3)
    assert_frame_equal(routes.drop(fine), expected.drop(fine), rel_tol=0, abs_tol=2)
