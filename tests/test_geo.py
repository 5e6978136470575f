import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated import SPHERE, km_between

from foretrack import InputError, geo
from foretrack.forecast.frames import Frames
from foretrack.units import instant, seconds

latitudes = st.floats(-90, 90) | st.sampled_from([-90.0, 0.0, 90.0])
longitudes = st.floats(-180, 180) | st.sampled_from([-180.0, 0.0, 180.0])


def vector(latitude, longitude):
    return geo.to_vectors(np.array([latitude]), np.array([longitude]))


@given(latitudes, longitudes, latitudes, longitudes)
def test_distance_agrees_with_pyproj(lat1, lon1, lat2, lon2):
    expected = SPHERE.inv(lon1, lat1, lon2, lat2)[2] / 1000
    assert geo.distance_km(vector(lat1, lon1), vector(lat2, lon2))[0] == pytest.approx(expected, abs=1e-3)


@given(st.floats(-89.99, 89.99), longitudes, st.floats(0, 360), st.floats(0, 5000))
def test_travel_agrees_with_pyproj(latitude, longitude, bearing, km):
    start = vector(latitude, longitude)
    end = geo.travel(start, geo.direction_of(start, np.array([bearing])), np.array([km]))
    expected_longitude, expected_latitude, _ = SPHERE.fwd(longitude, latitude, bearing, km * 1000)
    assert (
        km_between(geo.to_degrees(end), (np.array([expected_latitude]), np.array([expected_longitude])))
        < 1e-4
    )


@given(latitudes, longitudes, st.floats(0, 360), st.floats(-500, 500), st.floats(-500, 500))
def test_own_frame_goes_there_and_back(latitude, longitude, bearing, ahead, right):
    position = vector(latitude, longitude)
    frames = Frames.of(position, geo.direction_of(position, np.array([bearing])))
    placed = geo.normalised(frames.place(np.array([[ahead]]), np.array([[right]])))
    assert frames.project(placed)[0, 0] == pytest.approx([ahead, right], abs=0.005)


def test_right_of_a_northbound_aircraft_is_east():
    position = vector(10, 20)
    frames = Frames.of(position, geo.direction_of(position, np.array([0.0])))
    assert geo.to_degrees(frames.place(np.array([[0.0]]), np.array([[50.0]])))[1] > 20.4
    assert not frames.mirrored.any()


@pytest.mark.parametrize(
    ("text", "expected"), [("90s", 90), ("20m", 1200), ("1.5h", 5400), (" 10 MIN", 600), (45, 45)]
)
def test_durations(text, expected):
    assert seconds(text) == expected


@pytest.mark.parametrize("text", ["", "0s", "-5s", "soon", "5 parsecs", "nan", "1e400"])
def test_bad_durations(text):
    with pytest.raises(InputError, match="not a duration"):
        seconds(text)


@pytest.mark.parametrize(
    "text", ["2022-12-01T18:30:00Z", "2022-12-01 18:30", "2022-12-01T10:30-08:00", "1669919400"]
)
def test_instants_without_a_zone_are_utc(text):
    assert instant(text).timestamp() == 1669919400
