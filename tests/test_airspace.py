"""Stays in sectors, against cases worked out by hand and against a brute-force count."""

import json
import math

import numpy as np
import polars as pl
import pytest
import shapely
from pyproj import Geod

from foretrack import geo
from foretrack.airspace.paths import Paths
from foretrack.airspace.region import Region
from foretrack.airspace.reservations import Reservations
from foretrack.airspace.volumes import Airspace
from foretrack.errors import InputError

NOON = 1714564800


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def feature(name, *rings, lower=0, upper=600):
    geometry = {"type": "Polygon", "coordinates": list(rings)}
    return {
        "type": "Feature",
        "properties": {"name": name, "lower": lower, "upper": upper},
        "geometry": geometry,
    }


def airspace(*features):
    return Airspace({"type": "FeatureCollection", "features": list(features)})


def path(*points):
    """Points of minute, longitude, latitude and flight level."""
    minute, longitude, latitude, level = np.array(points, float).T
    values = {"seconds": NOON + 60 * minute, "altitude": 100 * level}
    return Paths(np.array([len(points)]), geo.to_vectors(latitude, longitude), values)


def stays(sectors, *points):
    found = sectors.stays(path(*points)).select("sector", "entry_s", "exit_s").rows()
    return [
        (sectors.names[each], round((start - NOON) / 60, 2), round((end - NOON) / 60, 2))
        for each, start, end in found
    ]


def test_a_concave_sector_is_entered_twice():
    horseshoe = [[1, -1], [4, -1], [4, 1], [3, 1], [3, -0.5], [2, -0.5], [2, 1], [1, 1]]
    assert stays(airspace(feature("U", horseshoe)), (0, 0, 0, 350), (50, 5, 0, 350)) == [
        ("U", 10, 20),
        ("U", 30, 40),
    ]


def test_a_hole_is_outside():
    ring = airspace(feature("O", box(1, -2, 4, 2), box(2, -1, 3, 1)))
    assert stays(ring, (0, 0, 0, 350), (50, 5, 0, 350)) == [("O", 10, 20), ("O", 30, 40)]


def test_stacked_layers_of_one_sector_are_one_stay():
    cake = airspace(
        feature("S", box(1, -1, 3, 1), lower=200, upper=300), feature("S", box(1, -1, 4, 1), lower=300)
    )
    assert stays(cake, (0, 0, 0, 250), (50, 5, 0, 375)) == [("S", 10, 40)]
    assert stays(cake, (0, 0, 0, 250), (50, 5, 0, 250)) == [("S", 10, 30)]


LAYERS = airspace(
    feature("LOW", box(0, -1, 5, 1), lower=240, upper=300), feature("HIGH", box(0, -1, 5, 1), lower=300)
)


def test_a_climb_through_floors():
    assert stays(LAYERS, (0, 1, 0, 200), (20, 3, 0, 400)) == [("LOW", 4, 10), ("HIGH", 10, 20)]


def test_a_level_on_the_boundary_is_in_the_upper_sector():
    assert stays(LAYERS, (0, 1, 0, 300), (20, 3, 0, 300)) == [("HIGH", 0, 20)]
    assert stays(LAYERS, (0, 1, 0, 239), (20, 3, 0, 239)) == []


def test_a_re_entry_from_below():
    found = stays(LAYERS, (0, 1, 0, 320), (10, 2, 0, 280), (20, 3, 0, 320))
    assert found == [("HIGH", 0, 5), ("LOW", 5, 15), ("HIGH", 15, 20)]


@pytest.mark.parametrize("ends", [((2, -2), (2, 2)), ((2, 2), (2, -2)), ((0, 0), (4, 0)), ((4, 0), (0, 0))])
def test_a_flight_along_a_shared_border_is_in_one_sector_at_a_time(ends):
    quarters = airspace(*(feature(f"{x}{y}", box(x, y, x + 1, y + 1)) for x in (1, 2) for y in (-1, 0)))
    found = stays(quarters, (0, *ends[0], 350), (40, *ends[1], 350))
    assert [times for _, *times in found] == [[10, 20], [20, 30]]


def test_touching_a_corner_is_no_stay():
    diamond = airspace(feature("D", [[2, 0], [3, 1], [2, 2], [1, 1]]))
    assert stays(diamond, (0, 0, 0, 350), (40, 4, 0, 350)) == []


@pytest.mark.parametrize(
    "features",
    [
        [feature("P", box(179, -1, -178, 1))],
        [feature("P", box(179, -1, 182, 1))],
        [feature("P", box(179, -1, 180, 1)), feature("P", box(-180, -1, -178, 1))],
    ],
)
def test_across_180(features):
    assert stays(airspace(*features), (0, 178, 0, 350), (50, -177, 0, 350)) == [("P", 10, 40)]
    assert stays(airspace(*features), (0, -177, 0, 350), (50, 178, 0, 350)) == [("P", 10, 40)]
    assert stays(airspace(*features), (0, 180, -2, 350), (40, 180, 2, 350)) == [("P", 10, 30)]
    assert stays(airspace(*features), (0, -1, 0, 350), (20, 1, 0, 350)) == []


def test_a_long_leg_follows_the_great_circle():
    # Between 50°N 60°W and 50°N 0°, it peaks at atan(tan 50° / cos 30°) = 54.0°N.
    sectors = airspace(feature("NORTH", box(-31, 53.5, -29, 54.5)), feature("SOUTH", box(-31, 49, -29, 51)))
    assert [name for name, *_ in stays(sectors, (0, -60, 50, 350), (300, 0, 50, 350))] == ["NORTH"]


@pytest.mark.parametrize("seed", range(6))
def test_time_inside_agrees_with_sampling_every_second(seed):
    rng = np.random.default_rng(seed)
    centre = rng.uniform((-170, -70), (170, 70))
    angle = np.sort(rng.uniform(0, 2 * np.pi, 14))
    star = centre + rng.uniform(0.3, 3, (14, 1)) * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    xy, level = centre + rng.uniform(-3, 3, (8, 2)), rng.uniform(150, 400, 8)
    found = stays(
        airspace(feature("S", star.tolist(), lower=200, upper=350)),
        *zip(range(0, 160, 20), *xy.T, level, strict=True),
    )
    sphere = Geod(a=1, b=1)
    x, y = np.concatenate([sphere.npts(*xy[leg], *xy[leg + 1], 1200) for leg in range(7)]).T
    levels = np.interp(np.arange(8400) / 1200, range(8), level)
    inside = shapely.contains_xy(shapely.Polygon(star), x, y) & (levels >= 200) & (levels < 350)
    assert sum(end - start for _, start, end in found) == pytest.approx(inside.sum() / 60, abs=0.15)


def test_distance_from_a_path():
    route = path((0, 0, 0, 0), (1, 10, 0, 0), (1, 10, 0, 0))
    points = geo.to_vectors(np.array([1.0, 0, 0]), np.array([5.0, 12, 3]))
    assert route.distance_from(np.zeros(3, int), points) == pytest.approx([60.04, 120.08, 0], abs=0.01)


OPENAIR = """* comment
AC R
AN Ring
AL FL100
AH 20000ft MSL
V X=00:00:00 N 002:00:00 E
DC 30
AC Q
AN Half
AL GND
AH UNLIMITED
V X=00:00:00 N 004:00:00 E
V D={way}
DB 00:30:00 N 004:00:00 E, 00:30:00 S 004:00:00 E
"""


@pytest.mark.parametrize(("way", "half"), [("+", (40, 45)), ("-", (35, 40))])
def test_openair_circles_and_arcs(tmp_path, way, half):
    (file := tmp_path / "areas.txt").write_text(OPENAIR.format(way=way))
    assert stays(Airspace(file), (0, 0, 0, 150), (50, 5, 0, 150)) == [("Ring", 15, 25), ("Half", *half)]
    assert stays(Airspace(file), (0, 0, 0, 200), (50, 5, 0, 200)) == [("Half", *half)]


@pytest.mark.parametrize(
    ("limit", "feet"),
    [("2000F MSL", 2000), ("5500ALT", 5500), ("FL65 STD", 6500), ("1500m", 4921), ("5000", 5000)],
)
def test_openair_limits_as_files_spell_them(tmp_path, limit, feet):
    (file := tmp_path / "area.txt").write_text(
        f"AC R\nAN A\nAL GND\nAH {limit}\nV X=50:00:00 N 008:00:00 E\nDC 5"
    )
    assert Airspace(file).upper_ft == [feet]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("", "holds no airspace"),
        ('{"features": []}', "holds no polygon"),
        (json.dumps(feature("A", box(0, 0, 1, 1), upper=24500)), "24500 is not a flight level"),
        (json.dumps(feature("A", box(0, 0, 1, 1), lower=300, upper=200)), "floor of A"),
        (json.dumps(feature("A", box(37, -122, 38, -121))), "longitude then latitude"),
        (json.dumps(feature("A", [[0, 0], [1]])), "feature 1: is not a GeoJSON polygon"),
    ],
)
def test_bad_airspace_is_refused(tmp_path, content, message):
    (file := tmp_path / "bad.geojson").write_text(content)
    with pytest.raises(InputError, match=message):
        Airspace(file)


def test_real_airspace(shared):
    maastricht = Airspace(shared / "samples/airspace/muac.geojson")
    assert (maastricht.names, len(maastricht.volumes)) == (["MUAC"], 8)
    assert stays(maastricht, (0, 5, 52, 250), (20, 7, 52.5, 390)) == [("MUAC", 0, 20)]
    germany = Airspace(shared / "samples/airspace/germany.openair.txt")
    assert len(germany.volumes) == 667
    assert any("Wannsee" in name for name, *_ in stays(germany, (0, 13.0, 52.41, 10), (9, 13.3, 52.41, 10)))


def test_a_region_across_180():
    region = Region.around(geo.to_vectors(np.array([50.0, 52]), np.array([178.0, -177])))
    assert str(region) == "49,177,53,-176"
    position = geo.to_vectors(np.array([51.0, 49.5]), np.array([-179.5, 177.5]))
    assert region.round(region.flat(position)) == pytest.approx(position)
    assert math.hypot(*region.flat(position)[0]) < 1e-3


def test_overlapping_reservations_all_hold():
    areas = airspace(feature("TRA 1", box(1, -1, 2, 1), lower=100, upper=300))
    table = pl.DataFrame(
        {
            "area": "tra 1",
            "start": [NOON, NOON + 600],
            "end": [NOON + 1200, NOON + 3600],
            "upper": [None, "FL380"],
        }
    )
    reserved = Reservations(table, areas)
    moments = NOON + np.array([-60, 60, 900, 3600])
    assert reserved.grids(Region(-2, 0, 2, 4), moments, moments)[:, 1].max(axis=1).tolist() == [
        0,
        30000,
        38000,
        0,
    ]
    for minute, level, is_in_the_way in ((0, 350, True), (0, 390, False), (0, 90, False), (60, 200, False)):
        crossing = path((minute, 0, 0, level), (minute + 30, 3, 0, level))
        assert reserved.infringed(crossing).rows() == [(0, "TRA 1")] * is_in_the_way
    with pytest.raises(InputError, match="no area is called TRA 2"):
        Reservations(table.with_columns(area=pl.lit("TRA 2")), areas)
