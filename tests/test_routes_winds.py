"""Winds from simulated flights through air that moves at a known speed."""

import numpy as np
import polars as pl
import pytest

from foretrack import geo
from foretrack.routes.history import History
from foretrack.routes.model import RouteModel
from foretrack.routes.predictor import RoutePredictor
from foretrack.routes.profiles import Profiles
from foretrack.routes.winds import Winds
from foretrack.tracks.schema import to_times

NOON_S = 1715342400
STILL_AIR = Profiles({"*": {"speed": [450]}})


def crossings(latitude, middle, from_west_kt, ended_s=NOON_S, name="A"):
    """Eight flights each way along a parallel, at 450 kt through the air."""
    parts = []
    for number in range(16):
        way, nm = 1 - 2 * (number % 2), np.linspace(0, 900, 61)
        longitude = middle + way * (nm - 450) / 60 / np.cos(np.radians(latitude))
        seconds = ended_s - 60 * number + 3600 * (nm - 900) / (450 + way * from_west_kt)
        columns = {"timestamp": to_times(1000 * seconds), "longitude": (longitude + 180) % 360 - 180}
        parts.append(
            pl.DataFrame({"flight_id": f"{name}{number}", "latitude": latitude, "altitude": 36e3, **columns})
        )
    return pl.concat(parts)


def tailwind(tracks, latitude, longitude, way=1, known_s=NOON_S):
    position = geo.to_vectors(np.array([latitude]), np.array([longitude]))
    winds = Winds(History(tracks), STILL_AIR)
    return winds.tailwinds(np.array([known_s]), position, np.array([way + 0j]), np.array([0]))[0]


@pytest.mark.parametrize(("latitude", "longitude"), [(40.0, -100.0), (-35.0, 180.0), (5.0, 0.0)])
def test_the_wind_is_found_where_flights_met_it(latitude, longitude):
    tracks = crossings(latitude, longitude, 80)
    assert tailwind(tracks, latitude, longitude) == pytest.approx(80, abs=3)
    assert tailwind(tracks, latitude, longitude, way=-1) == pytest.approx(-80, abs=3)
    assert tailwind(tracks, latitude + 25, longitude) == 0


def test_two_corridors_keep_their_own_winds():
    tracks = pl.concat([crossings(45.0, -100, 100), crossings(38.0, -100, 20, name="B")])
    assert [tailwind(tracks, latitude, -100) for latitude in (45, 38)] == pytest.approx([100, 20], abs=5)


def test_only_flights_that_had_ended_and_are_recent_count():
    known = crossings(40.0, -100, 80)
    airborne = crossings(40.0, -100, -60, NOON_S + 1000, "B")
    assert tailwind(pl.concat([known, airborne]), 40, -100) == tailwind(known, 40, -100)
    assert tailwind(known, 40, -100, known_s=NOON_S + 4 * 86400) == 0


def chance_of_the_north(favoured):
    """Denver to Boston was flown as often to the north as to the south, and one side was 20 minutes quicker."""
    share, parts = np.linspace(0, 1, 181), []
    for number in range(12):
        side = 1 - 2 * (number % 2)
        seconds = NOON_S - 3600 * (7 + number // 2) + share * 60 * (190 - 10 * side * favoured)
        flight = {
            "flight_id": f"H{number}",
            "timestamp": to_times(1000 * seconds),
            "latitude": 39.86 + 2.5 * share + (1.3 + 2.5 * side) * np.sin(np.pi * share),
            "longitude": -104.67 + 33.66 * share,
            "altitude": np.interp(share, (0, 0.1, 0.9, 1), (5400, 37000, 37000, 0)),
        }
        parts.append(pl.DataFrame(flight))
    schedule = pl.DataFrame(
        {"flight_id": ["X"], "origin": "DEN", "destination": "BOS", "departure_at": NOON_S}
    )
    routes = RoutePredictor(history=pl.concat(parts)).predict(schedule, alternatives=True)
    halfway = routes.filter(sequence=32)
    return halfway.filter(pl.col("latitude") > 42.4)["probability"].sum()


def test_before_filing_a_tailwind_makes_a_corridor_likelier():
    assert chance_of_the_north(favoured=1) > chance_of_the_north(favoured=-1) + 0.1


def test_profiles_from_overflights_alone_borrow_climbs_and_descents():
    prior = RouteModel.load("general").profiles
    tracks = pl.concat([crossings(40.0, -100, 80), crossings(42.0, -100, 80, name="B")])
    learned = Profiles.learn(History(tracks), prior, afresh=True)
    assert learned.types.keys() == {"*"}
    assert learned.types["*"]["climb"] == prior.types["*"]["climb"]
    assert (*learned.types["*"]["speed"], learned.wind_from_west_kt) == pytest.approx((450, 80), abs=2)
