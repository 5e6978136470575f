import numpy as np
import polars as pl
import pytest
from simulated import on_plane, straight

from foretrack import Forecaster, InputError
from foretrack.learning.intervals import mean_interval


def overall(evaluation, model):
    return evaluation.errors.filter(phase="all", model=model)


def test_errors_of_a_right_angle_worked_out_by_hand():
    """North at 0.1 km/s for 120 s, then east and climbing. Only the forecast at 120 s has 150 s left."""
    seconds = np.arange(0, 276, 5)
    after = np.maximum(seconds - 120, 0)
    flight = on_plane("A", seconds, 0.1 * after, 0.1 * np.minimum(seconds, 120) - 12, 5000 + 10 * after)
    row = overall(Forecaster("dead-reckoning").evaluate(flight), "dead-reckoning").filter(horizon=150)
    measured = row.select("forecasts", "error_km", "along_km", "across_km", "altitude_ft").row(0)
    assert measured == pytest.approx((1, 15 * 2**0.5, 15, 15, 1500), rel=0.005)


def test_flights_with_jumps_or_gaps_are_left_out_and_counted():
    row = pl.int_range(pl.len())
    jumping = straight("jump").with_columns(latitude=pl.col("latitude") + (row == 40))
    shifted = straight("shift").with_columns(latitude=pl.col("latitude") + 0.05 * (row >= 40))
    flights = pl.concat([straight("good"), jumping, shifted, straight("gap").filter(~row.is_between(40, 60))])
    evaluation = Forecaster("dead-reckoning").evaluate(flights)
    assert (evaluation.flights, evaluation.left_out) == (4, 3)
    assert overall(evaluation, "dead-reckoning")["forecasts"].to_list() == [8, 6, 4]


def test_nothing_to_score_is_explained():
    with pytest.raises(InputError, match="needs a flight of over 180 s"):
        Forecaster().evaluate(straight(duration=100))


def test_intervals_follow_the_days_and_not_the_number_of_forecasts():
    days = np.repeat(np.arange(100), 50)
    low, high = mean_interval((days % 2).astype(float), days)
    assert (low, high) == pytest.approx((0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), abs=0.02)


def test_dead_reckoning_on_real_flights_matches_the_published_figures(shared):
    evaluation = Forecaster("dead-reckoning").evaluate(shared / "data/sfo/test/terminal")
    assert overall(evaluation, "dead-reckoning")["error_km"].to_list() == pytest.approx(
        [1.37, 6.02, 19.8, 58.9], rel=0.005
    )


def test_the_terminal_model_on_real_flights(shared):
    split = shared / "data/sfo/validation"
    ours = overall(
        Forecaster("sfo-terminal").evaluate(split / "terminal", flights=split / "flights"), "sfo-terminal"
    )
    assert (ours["of_dead_reckoning"] < 0.4).all()
    assert ours["radius_holds"].is_between(0.87, 0.93).all()
