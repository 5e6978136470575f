import gzip
import json
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_traces import MIDNIGHT, trace

from foretrack.errors import InputError
from foretrack.readers.traces import is_trace, read_traces

DETAIL = {"flight": "SAS123  ", "squawk": "0416", "nav_altitude_mcp": 36992, "nav_heading": 0}
POINTS = [
    [0.25, 0, 0, "ground", 12.5, 90, 0, None, None],
    [10, 0.1, 0.1, 0, 140, 0, 0, 2000, DETAIL, "adsb_icao", 25, None, None, None],
    [20, 0.2, 0.2, None, None, None, 1, None, None],
    [30, 0.3, 0.3, 900, 160, 1, 0, 0, {"type": "adsb_icao"}],
    [40, 0.4, 0.4, 1200, 170, 2, 2, 0, None],
    [50, 0.5, 0.5, 1500, 180, 3, 0, 0, {"flight": "SAS124  "}],
    [651, 0.6, 0.6, 1800, 190, 4, 1, 0, None],
]


def read(*contents):
    return read_traces(("t.json", content) for content in contents)


def test_each_sample_matches_its_own_json(shared):
    paths = sorted((shared / "samples/readsb/traces").glob("*/*.json"))
    assert len(paths) == 22
    for path in paths:
        source, tracks = json.loads(gzip.decompress(path.read_bytes())), read(path.read_bytes())
        points = source["trace"]
        times = [source["timestamp"] + point[0] for point in points]
        assert (tracks["timestamp"].dt.epoch("ms") / 1000).to_list() == pytest.approx(times, abs=1e-3, rel=0)
        for name, index in {
            "latitude": 1,
            "longitude": 2,
            "groundspeed": 4,
            "track": 5,
            "vertical_rate": 7,
        }.items():
            assert tracks[name].to_list() == [point[index] for point in points]
        assert tracks["altitude"].to_list() == [None if p[3] == "ground" else p[3] for p in points]
        about = source["icao"], source.get("t"), source.get("r")
        assert tracks.select("icao24", "typecode", "registration").unique().rows() == [about]
        callsigns = [(point[8] or {}).get("flight", "").strip() for point in points]
        assert all(told == got for told, got in zip(callsigns, tracks["callsign"], strict=True) if told)


def test_zeros_the_ground_and_a_tilde_survive():
    tracks = read(trace(POINTS, "~0D001D"))
    assert tracks.select("latitude", "longitude", "icao24").row(0) == (0, 0, "~0d001d")
    assert tracks["altitude"].to_list()[:3] == [None, 0, None]
    assert tracks["onground"].to_list()[:3] == [True, False, None]
    assert tracks["timestamp"].dt.epoch("ms")[0] == MIDNIGHT * 1000 + 250


def test_details_carry_forward_within_a_leg_only():
    tracks = read(trace(POINTS), trace(POINTS[2:3], "abcdef"))
    assert tracks["callsign"].to_list() == [None, "SAS123", "SAS123", "SAS123", None, "SAS124", None, None]
    assert tracks["squawk"].to_list()[:5] == [None, "0416", "0416", "0416", None]
    assert tracks["selected_altitude"].to_list()[:4] == [None, 36992, 36992, None]
    assert tracks["selected_heading"][1] == 0


@given(st.permutations(POINTS), st.integers(0, len(POINTS)))
def test_no_row_depends_on_a_later_one(points, count):
    assert read(trace(points[:count])).equals(read(trace(points)).head(count))


def test_saved_copies_read_alike():
    plain = trace(POINTS)
    pretty = json.dumps(json.loads(plain), indent=2, sort_keys=True).replace("\n", "\r\n").encode()
    for copy in (gzip.compress(plain), b"\xef\xbb\xbf" + plain, pretty, plain.replace(b"12.5", b'"12.5"')):
        assert read(copy).equals(read(plain))
    assert is_trace(pretty)
    assert not is_trace(b'{"now": 1, "aircraft": []}')


def test_a_wrong_value_is_named_with_its_place():
    with pytest.raises(InputError, match=r"t\.json.*trace\[1\]\[3\]"):
        read(trace([POINTS[0], [1, 2, 3, "high", 1, 1, 0, 0, None]]))


@given(st.booleans(), st.integers(0, 600), st.integers(0, 600), st.binary(max_size=4))
def test_damage_gives_data_or_a_clear_error(packed, start, length, noise):
    content = gzip.compress(trace(POINTS)) if packed else trace(POINTS)
    with suppress(InputError):
        assert read(content[:start] + noise + content[start + length :]).schema == read().schema


@pytest.mark.parametrize("claimed", [None, 100])
def test_a_bomb_is_refused_whatever_size_it_claims(claimed):
    bomb = gzip.compress(trace([]) + b" " * 40_000_000, 1)
    with pytest.raises(InputError, match="not a whole readsb trace"):
        read(bomb[:-4] + claimed.to_bytes(4, "little") if claimed else bomb)


def test_deep_nesting_is_refused():
    with pytest.raises(InputError):
        read(b'{"x":' + b"[" * 100_000)


def test_an_empty_trace_has_the_usual_columns():
    assert read(trace([])).schema["latitude"] == pl.Float64
