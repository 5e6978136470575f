import gzip
import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from simulated_traces import (
    BERGEN,
    COPENHAGEN,
    DAY,
    MIDNIGHT,
    OSLO,
    STOCKHOLM,
    fly,
    tar_of,
    trace,
    traces_of,
)

from foretrack.errors import InputError
from foretrack.ingest import Filters, ingest
from foretrack.ingest.sieve import sift
from foretrack.readers.traces import read_traces

NOON = MIDNIGHT + DAY // 2
TRAFFIC = pl.concat(
    [
        fly(OSLO, STOCKHOLM, NOON, "4780a1", "B38M"),
        fly(STOCKHOLM, COPENHAGEN, NOON + 7200, "4780a1", "B38M"),
        fly(BERGEN, OSLO, NOON, "4aca01", "A20N"),
        fly(OSLO, BERGEN, NOON, "~00beef", "DH8D"),
        fly((20, 175), (20, 179.9), NOON, "a00001", "E75L"),
        fly((20, -179.9), (20, -175), NOON, "a00002", "B789"),
    ]
)


@pytest.fixture(params=["table", "archive", "traces"])
def source(request, tmp_path):
    """The same flights by each of the three ways in, which filter at different stages."""
    (tmp_path / "in").mkdir()
    if request.param == "table":
        TRAFFIC.write_parquet(tmp_path / "in/all.parquet")
    elif request.param == "archive":
        (tmp_path / "in/day.tar").write_bytes(tar_of(traces_of(TRAFFIC, MIDNIGHT)))
    else:
        for name, content in traces_of(TRAFFIC, MIDNIGHT).items():
            (tmp_path / "in" / name.rpartition("/")[2]).write_bytes(content)
    return tmp_path / "in"


def ingested(source, folder, **filters):
    account = ingest(source, folder / "out.parquet", Filters.of(**filters))
    tracks = pl.read_parquet(folder / "out.parquet")
    assert account.kept == tracks.height == account.read - account.dropped.total()
    return tracks


def routes(tracks):
    return sorted(
        tracks.unique("flight_id").select("inferred_origin", "inferred_destination").rows(), key=str
    )


def km_from(place):
    ones = np.ones(TRAFFIC.height)
    return (
        Geod(a=6371008.8, f=0).inv(
            place[1] * ones, place[0] * ones, TRAFFIC["longitude"], TRAFFIC["latitude"]
        )[2]
        / 1000
    )


SECONDS = pl.col("timestamp").dt.epoch("s")


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        (
            {"since": "2024-03-02T13:10+01:00", "until": NOON + 900},
            SECONDS.is_between(NOON + 600, NOON + 899),
        ),
        ({"box": "10,58,15,61"}, pl.col("longitude").is_between(10, 15) & (pl.col("latitude") >= 58)),
        ({"box": "179,0,-179,30"}, pl.col("longitude").abs() >= 179),
        ({"around": "osl", "radius": "50NM"}, km_from(OSLO) <= 92.6),
        ({"min_altitude": 3000, "max_altitude": 9000}, pl.col("altitude").is_between(3000, 9000)),
        ({"types": "a320 family,737,E-Jets"}, pl.col("typecode").is_in(["A20N", "B38M", "E75L"])),
        ({"between": "ENGM,ARN,BGO"}, (SECONDS < NOON + 7200) & (pl.col("latitude") > 50)),
        (
            {"pairs": "BGO-OSL", "min_altitude": 20_000},
            (pl.col("icao24") == "4aca01") & (pl.col("altitude") >= 20_000),
        ),
    ],
)
def test_filters(source, tmp_path, filters, wanted):
    expected = TRAFFIC.filter(wanted).sort("icao24", "timestamp")
    assert 0 < expected.height < TRAFFIC.height
    assert (
        ingested(source, tmp_path, **filters)
        .select(TRAFFIC.columns)
        .sort("icao24", "timestamp")
        .equals(expected)
    )


@given(
    st.lists(st.tuples(st.floats(-90, 90), st.floats(-180, 180)), min_size=1, max_size=3),
    st.floats(0, 3),
    st.floats(0, 3),
    st.sampled_from([None, 1]),
)
def test_the_sieve_lets_every_trace_in_a_box_through(places, before, after, indent):
    latitude, longitude = places[-1]
    west, east = longitude - before, longitude + after
    box = (
        west + 360 * (west < -180),
        max(latitude - before, -90),
        east - 360 * (east > 180),
        min(latitude + after, 90),
    )
    content = json.dumps(
        json.loads(trace([[1, *place, 0, 0, 0, 0, 0, None] for place in places])), indent=indent
    )
    assert len([*sift([("t", content.encode())], Filters.of(box=box), True, Counter())]) == 1


def test_the_sieve_counts_what_it_passes_over(shared):
    files = [(path.name, path.read_bytes()) for path in (shared / "samples/readsb/traces").glob("*/*")]
    dropped = Counter()
    assert not [*sift(files, Filters.of(around="OSL", radius="500km"), True, dropped)]
    assert dropped.total() == read_traces(files).height


def test_airports_and_countries_are_inferred_into_columns_of_their_own(tmp_path):
    tracks = ingested(TRAFFIC.with_columns(origin=pl.lit("EGLL")), tmp_path)
    assert routes(tracks) == [
        ("ENBR", "ENGM"),
        ("ENGM", "ENBR"),
        ("ENGM", "ESSA"),
        ("ESSA", "EKCH"),
        (None, None),
        (None, None),
    ]
    assert tracks["origin"].unique().to_list() == ["EGLL"]
    countries = dict(tracks.select("icao24", "registration_country").rows())
    assert [countries[address] for address in ("4780a1", "4aca01", "~00beef")] == ["Norway", "Sweden", None]


@pytest.mark.parametrize(("km", "feet", "found"), [(19, 12_000, 1), (21, 12_000, 0), (5, 13_000, 0)])
def test_an_end_counts_within_20_km_and_5000_ft_above_the_field(tmp_path, km, feet, found):
    # Addis Ababa lies at 7,625 ft.
    flight = fly((5, 38.7993), (8.97789 - km / 111.195, 38.7993), NOON).with_columns(altitude=float(feet))
    assert routes(ingested(flight, tmp_path)) == [(None, "HAAB" if found else None)]


def test_a_track_cut_by_a_filter_gets_no_false_airport(tmp_path):
    low_over_oslo = fly((60.1939, 8), (60.1939, 14), NOON).with_columns(altitude=3000.0)
    assert routes(ingested(low_over_oslo, tmp_path, box="11,59,12,61")) == [(None, None)]


def test_old_lone_and_simultaneous_fixes_are_kept_and_copies_counted(tmp_path, run):
    (tmp_path / "in.csv").write_text(
        "timestamp,icao24,latitude,longitude,altitude\n"
        "1999-05-01T10:00:00Z,000001,0,0,0\n"
        "2024-05-01T10:00:00Z,000002,1,1,100\n"
        "2024-05-01T10:00:00Z,000002,1,1,100\n"
        "2024-05-01T10:00:00Z,000002,1.001,1,100\n"
        "2024-05-01T10:00:05Z,000002,,,100\n"
    )
    outcome = run("ingest", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["latitude"].to_list() == [0, 1, 1.001]
    for line in (
        "Read 5 rows from 1 file",
        "Kept 3 rows, with 2 new flights",
        "time and position: 1.",
        "Dropped rows without a position: 1.",
        "1999-05-01 10:00:00 to 2024-05-01 10:00:00",
    ):
        assert line in outcome.err


def test_a_damaged_trace_in_a_folder_is_named_and_costs_only_itself(tmp_path, run):
    (tmp_path / "in").mkdir()
    whole = gzip.compress(trace([[1, 60, 11, 900, 0, 0, 0, 0, None]]))
    (tmp_path / "in/trace_full_4780a1.json").write_bytes(whole)
    (tmp_path / "in/trace_full_4780a2.json").write_bytes(whole[:40])
    outcome = run(
        "ingest", tmp_path / "in", "--out", tmp_path / "store", "--around", "OSL", "--radius", "50km"
    )
    assert "Kept 1 row" in outcome.err
    assert "trace_full_4780a2.json: not a whole" in outcome.err


def test_a_source_is_never_overwritten(tmp_path, run):
    TRAFFIC.write_parquet(tmp_path / "all.parquet")
    outcome = run("ingest", tmp_path, "--out", tmp_path / "all.parquet", "--types", "737")
    assert "one of the sources" in outcome.err
    assert pl.read_parquet(tmp_path / "all.parquet").equals(TRAFFIC)


@pytest.mark.parametrize(
    ("filters", "said"),
    [
        ({"box": "1,2,3"}, "WEST,SOUTH"),
        ({"box": "1,50,3,40"}, "WEST,SOUTH"),
        ({"around": "OSL", "radius": "100"}, "with its unit"),
        ({"around": "OSL"}, "go together"),
        ({"between": "OSL,XXXX"}, "'XXXX' is not"),
        ({"between": "OSL,ENGM"}, "two or more"),
        ({"pairs": "OSL"}, "not an airport pair"),
        ({"types": "airbus"}, "A320-family"),
        ({"since": "2024-03-02", "until": "2024-03-02"}, "must come before"),
        ({"min_altitude": 9000, "max_altitude": 100}, "the lower"),
    ],
)
def test_unusable_filters_are_explained(filters, said):
    with pytest.raises(InputError, match=said):
        Filters.of(**filters)
