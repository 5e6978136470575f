from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from foretrack.routes.conformance import off_plan_alerts

START = datetime(2024, 5, 1, 12, tzinfo=UTC)
PLAN = pl.DataFrame({"flight_id": "A", "latitude": [0.0, 0.0], "longitude": [0.0, 10.0]})


def track(north_nm, flight_id="A", first_longitude=2.0):
    """A fix a minute along the equator, this far north of it."""
    minutes = range(len(north_nm))
    return pl.DataFrame(
        {
            "flight_id": flight_id,
            "timestamp": [START + timedelta(minutes=minute) for minute in minutes],
            "latitude": [nm / 60 for nm in north_nm],
            "longitude": [first_longitude + minute / 8 for minute in minutes],
            "altitude": 35000.0,
        }
    )


def minutes(times):
    return [None if time is None else (time - START).seconds // 60 for time in times]


def test_an_alert_is_raised_after_two_minutes_away_and_ends_back_on_the_plan():
    alerts = off_plan_alerts(track([0, 6, 12, 16, 20, 14, 8, 4, 0, 12, 15, 18]), PLAN)
    assert minutes(alerts["raised_at"]) == [4, 11]
    assert minutes(alerts["ended_at"]) == [7, None]
    assert alerts["score"].to_list() == pytest.approx([2.0, 1.8], abs=0.01)
    assert alerts.row(0, named=True)["reason"] == "20 NM from its plan"
    assert alerts["kind"].to_list() == ["off_plan"] * 2


def test_any_predicted_route_excuses_a_flight():
    flown = track([20] * 8)
    routes = pl.DataFrame(
        {
            "flight_id": "A",
            "alternative": [0, 0, 1, 1],
            "latitude": [0.0, 0, 0.3, 0.3],
            "longitude": [0.0, 10, 0, 10],
        }
    )
    assert off_plan_alerts(flown, PLAN, routes).is_empty()
    assert off_plan_alerts(flown, PLAN, routes.head(2)).height == 1


@pytest.mark.parametrize(
    "flown",
    [
        track([0, 15, 15, 0, 0]),
        track([20] * 4, first_longitude=0.0),
        track([0] * 8, first_longitude=11.0),
        track([20] * 8, "no plan"),
        track([0]).clear(),
    ],
    ids=["brief", "near the airport", "past the plan's end", "no plan", "empty"],
)
def test_no_alert(flown):
    assert off_plan_alerts(flown, PLAN).is_empty()


def test_later_fixes_change_no_alert():
    flown = pl.concat([track([0, 12, 13, 14, 9, 11, 2, 12, 12, 12, 3]), track([30] * 5, "A#2")])
    whole = off_plan_alerts(flown, PLAN).drop("ended_at")
    assert whole["flight_id"].to_list() == ["A", "A", "A#2"]
    for minute in range(11):
        now = START + timedelta(minutes=minute)
        so_far = off_plan_alerts(flown.filter(pl.col("timestamp") <= now), PLAN).drop("ended_at")
        assert so_far.equals(whole.filter(pl.col("raised_at") <= now))
