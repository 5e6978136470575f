"""Prediction with the bundled models, on made-up flights."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from foretrack.airspace.paths import Paths
from foretrack.airspace.volumes import Airspace
from foretrack.errors import ModelError
from foretrack.learning.modelfile import BUNDLED, ModelFile
from foretrack.routes.predictor import RoutePredictor
from foretrack.routes.scoring import Judge, summary

NOON = datetime(2024, 5, 10, 12, tzinfo=UTC)
OSLO, ROME = (60.194, 11.100), (41.805, 12.251)
SEATTLE_TO_SFO = [
    (47.45, -122.31),
    (44.5, -123.2),
    (41.5, -123.2),
    (39.05, -123.27),
    (38.08, -122.87),
    (37.62, -122.38),
]


def plan(points, name="A"):
    latitude, longitude = np.array(points, float).T
    return pl.DataFrame(
        {"flight_id": name, "sequence": range(len(points)), "latitude": latitude, "longitude": longitude}
    )


def flown(name, hours_ago, bulge):
    """Oslo to Rome in 150 minutes, so many degrees east of the direct line at halfway."""
    share = np.linspace(0, 1, 151)
    return pl.DataFrame(
        {
            "flight_id": name,
            "timestamp": [NOON + timedelta(hours=-hours_ago, minutes=minute) for minute in range(151)],
            "latitude": np.interp(share, (0, 1), (OSLO[0], ROME[0])),
            "longitude": np.interp(share, (0, 0.5, 1), (OSLO[1], 11.7 + bulge, ROME[1])),
            "altitude": np.interp(share, (0, 0.15, 0.85, 1), (700, 37000, 37000, 0)),
        }
    )


SCHEDULE = pl.DataFrame({"flight_id": ["X"], "origin": "OSL", "destination": "LIRF", "departure_at": NOON})
WEEK = pl.concat(flown(f"H{day}", 24 * day, 2 if day < 6 else -2) for day in range(1, 8))


def halfway(route):
    return np.interp(-51, -route["latitude"].to_numpy(), route["longitude"].to_numpy()) - 11.7


def test_with_no_model_the_plan_is_kept_and_flown(run, tmp_path):
    plan([OSLO, (51, 14), ROME]).write_csv(tmp_path / "plans.csv")
    SCHEDULE.with_columns(flight_id=pl.lit("A"), requested_level=330, speed=450).write_csv(
        tmp_path / "flights.csv"
    )
    outcome = run(
        "route",
        tmp_path / "plans.csv",
        "--flights",
        tmp_path / "flights.csv",
        "--out",
        tmp_path / "r.parquet",
    )
    route = pl.read_parquet(tmp_path / "r.parquet")
    assert "keeps filed plans" in outcome.err
    assert halfway(route) == pytest.approx(2.3)
    assert (route["altitude"][0], route["altitude"].max()) == (pytest.approx(700, abs=100), 33000)
    # 1,116 NM at 450 kt take 149 minutes, and the climb and descent add some.
    assert 153 < (route["timestamp"][-1] - NOON).total_seconds() / 60 < 168


def test_before_filing_the_usual_route_wins_and_the_other_is_an_alternative():
    routes = RoutePredictor(history=WEEK).predict(SCHEDULE, alternatives=True)
    best = routes.filter(alternative=0)
    assert halfway(best) == pytest.approx(2, abs=0.4)
    assert (best["timestamp"][-1] - NOON).total_seconds() / 60 == pytest.approx(150, abs=5)
    assert min(halfway(route) for route in routes.partition_by("alternative")) == pytest.approx(-2, abs=0.4)
    assert routes.unique("alternative")["probability"].sum() == pytest.approx(1, abs=1e-3)


def test_history_that_had_not_ended_changes_nothing():
    too_late = [flown(f"L{hours}", hours, -4) for hours in (5, 2, -1, -30)]
    alone, with_future = (
        RoutePredictor(history=each).predict(SCHEDULE) for each in (WEEK, [WEEK, *too_late])
    )
    assert alone.equals(with_future)
    assert not alone.equals(RoutePredictor(history=[WEEK, *too_late], history_age="1h").predict(SCHEDULE))


def test_a_flight_is_never_its_own_history():
    route = RoutePredictor(history=flown("X", 24, 2)).predict(SCHEDULE)
    assert route.select("source", "note").row(0) == ("great circle", "no earlier flight is like it")


def test_an_unseen_city_pair_borrows_from_its_neighbour():
    route = RoutePredictor(history=WEEK).predict(SCHEDULE.with_columns(destination=pl.lit("NAP")))
    assert route["source"][0] == "history"
    assert route.select("latitude", "longitude").row(-1) == pytest.approx((40.886, 14.291), abs=0.02)


@pytest.fixture(scope="module")
def oakland():
    return RoutePredictor("sfo-zoa")


def test_the_site_model_changes_a_plan_only_in_and_near_its_region(oakland):
    route = oakland.predict(plan(SEATTLE_TO_SFO))
    filed, predicted = Paths.of(plan(SEATTLE_TO_SFO))[0], Paths.of(route)[0]
    off = filed.distance_from(predicted.owner, predicted.position)
    assert route["source"][0] == "model"
    assert 2 < off.max() < 25
    assert off[route["latitude"].to_numpy() > 44].max() < 0.01
    assert route["timestamp"].is_null().all()


@pytest.mark.parametrize(
    ("points", "note"),
    [
        ([OSLO, ROME], "outside the model's region"),
        ([(33, -127.5), (43, -127.2)], "the plan is the better guess"),
    ],
)
def test_the_site_model_keeps_plans_unlike_those_it_knows(oakland, points, note):
    route = oakland.predict(plan(points))
    assert route.select("source", "note").row(0) == ("plan", note)
    assert route.drop("note").equals(oakland.predict(plan(points), keep_plans=True).drop("note"))


def test_a_route_does_not_depend_on_the_other_flights(oakland):
    starts = np.random.default_rng(0).uniform((44, -124), (48, -118), (60, 2))
    plans = [plan([start, *SEATTLE_TO_SFO[2:]], f"F{number}") for number, start in enumerate(starts)]
    forwards, backwards = (
        oakland.predict(pl.concat(plans[::way])).sort("flight_id", "sequence") for way in (1, -1)
    )
    assert set(forwards["source"]) == {"model"}
    assert_frame_equal(forwards, backwards, rel_tol=1e-4, abs_tol=1e-4)


@pytest.mark.parametrize("error", [400, np.nan])
def test_a_wild_prediction_falls_back_to_the_plan_and_says_so(error, caplog):
    predictor = RoutePredictor("sfo-zoa")
    model, graph = predictor.setting.model, predictor.setting.model.graph
    vars(model)["graph"] = lambda inputs: (out := graph(inputs)) | {"routes": out["routes"] + error}
    route = predictor.predict(plan(SEATTLE_TO_SFO), alternatives=True)
    assert route.select("source", "probability").unique().rows() == [("plan", 1)]
    assert "failed a check" in route["note"][0]
    assert "failed a check, so the plan stands, for A" in caplog.text


def test_scoring_by_hand():
    geometry = {"type": "Polygon", "coordinates": [[[0, -2], [5, -2], [5, 2], [0, 2]]]}
    fixes = plan([(0.2 if step == 3 else 0, step / 2 + 0.1) for step in range(14)]).with_columns(
        timestamp=NOON
    )
    judge, ids = Judge(fixes, Airspace(geometry)), pl.Series(["A"])
    direct, zigzag = (
        Paths.of(plan(points))[0] for points in ([(0, -1), (0, 9)], [(0, 0), (0, 5), (0.2, 0), (0.2, 5)])
    )
    assert judge.errors(direct, ids, np.array([300])).select(summary()).row(0) == (1, 0, 100, 100, 1.2)
    assert judge.errors(zigzag, ids, np.array([300])).select(summary()).row(0)[1:4] == (0, 0, 0)


def test_evaluating_tracks_alone_scores_routes_and_counts_before_filing(run, tmp_path):
    # Every fourth day goes the other way, so that the previous day's route is wrong half of the time.
    days = pl.concat(flown(f"D{day}", -24 * day, -2 if day % 4 == 3 else 2) for day in range(13))
    days.with_columns(callsign=pl.lit("SAS1")).write_parquet(tmp_path / "tracks.parquet")
    geometry = {"type": "Polygon", "coordinates": [[[5, 49], [20, 49], [20, 53], [5, 53]]]}
    (tmp_path / "sector.json").write_text(json.dumps(geometry))
    options = {"--sectors": "sector.json", "--out": "routes.csv", "--counts": "counts.csv"}
    run(
        "evaluate",
        "route",
        tmp_path / "tracks.parquet",
        *(f"{key}={tmp_path / name}" for key, name in options.items()),
    )
    baseline, _, model, *_ = pl.read_csv(tmp_path / "routes.csv").iter_rows(named=True)
    assert (baseline["flights"], baseline["within_6_nm"]) == (12, 50)
    assert model["lower_by"] > 20
    errors = dict(
        pl.read_csv(tmp_path / "counts.csv").filter(period_s=60).select("method", "occupancy_error").rows()
    )
    assert errors["previous day's track"] == 0 < errors["no flights at all"]


def test_a_damaged_model_is_refused(tmp_path):
    model = ModelFile.load("general", "route")
    replace(model, manifest=model.manifest | {"profiles": {}}).save(tmp_path / "broken")
    with pytest.raises(ModelError, match="damaged"):
        RoutePredictor(tmp_path / "broken")


def test_bundled_models_are_small_and_hold_only_a_box():
    assert (BUNDLED / "sfo-zoa.route").stat().st_size < 5_000_000
    assert (BUNDLED / "sfo-zoa-muac.route").stat().st_size < 1_000_000
    assert list(ModelFile.load("sfo-zoa", "route").manifest["region"].values()) == [34, -128, 42, -116]
