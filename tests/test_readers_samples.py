"""Real files, checked against values that the standard library reads from the same files."""

import csv
import gzip
import json
import math
import re
import tarfile
from datetime import UTC, datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

from foretrack import geo
from foretrack.readers import read, read_tracks

BEAST_BEGAN = 1522782148.136


@pytest.fixture
def samples(shared):
    return shared / "samples"


def check(tracks, **expected):
    """Times are compared as epoch seconds."""
    for name, values in expected.items():
        column = tracks[name].dt.epoch("us") / 1e6 if name == "timestamp" else tracks[name]
        assert column.to_list() == approx(list(values), abs=1e-3 if name == "timestamp" else 1e-6), name


def epoch(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("name", ["aircraft_1.json", "aircraft_2.json", "json_1.json"])
def test_readsb(samples, name):
    text = (samples / "readsb" / name).read_text()
    document = json.loads(text if "aircraft" in name else f'{{"now": 1700000000, "aircraft": [{text}]}}')
    placed = [each for each in document["aircraft"] if "lat" in each or "lastPosition" in each]
    fixes = [each.get("lastPosition", each) for each in placed]
    altitudes = [fix.get("alt_baro", fix.get("alt_geom")) for fix in fixes]
    check(
        read(samples / "readsb" / name, recorded_at=1700000000),
        icao24=[each["hex"] for each in placed],
        timestamp=[document["now"] - fix["seen_pos"] for fix in fixes],
        latitude=[fix["lat"] for fix in fixes],
        longitude=[fix["lon"] for fix in fixes],
        altitude=[None if feet == "ground" else feet for feet in altitudes],
        squawk=[fix.get("squawk") for fix in fixes],
    )


def test_a_folder_of_traces_equals_its_files(samples):
    files = sorted((samples / "readsb/traces").glob("*/*"))
    tracks = read(samples / "readsb/traces")
    check(
        tracks,
        latitude=[
            row[1] for file in files for row in json.loads(gzip.decompress(file.read_bytes()))["trace"]
        ],
    )
    assert_frame_equal(tracks, pl.concat(map(read, files)))


def test_opensky(samples):
    states = json.loads((samples / "opensky/states_all.json").read_text())["states"]
    placed = [state for state in states if state[5] is not None]
    reading = read_tracks(samples / "opensky/states_all.json")
    check(
        reading.tracks,
        icao24=[state[0] for state in placed],
        timestamp=[state[3] for state in placed],
        longitude=[state[5] for state in placed],
        latitude=[state[6] for state in placed],
        altitude=[state[7] and state[7] / 0.3048 for state in placed],
        groundspeed=[state[9] and state[9] * 3600 / 1852 for state in placed],
        onground=[state[8] for state in placed],
    )
    assert sum(reading.dropped.values()) == len(states) - len(placed)


def test_flightradar_web_csv(samples):
    path = samples / "fr24/KL1162_34c74bf5.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    check(
        read(path),
        timestamp=[epoch(row["UTC"]) for row in rows],
        longitude=[float(row["Position"].split(",")[1]) for row in rows],
        altitude=[int(row["Altitude"]) or None for row in rows],
        track=[int(row["Direction"]) for row in rows],
    )


def test_flightradar_granular_csv(samples):
    path = samples / "fr24/mu5735_granular.csv"
    rows = [row for row in csv.DictReader(path.read_text().splitlines()) if row["no_position"] == "P"]
    check(
        read(path),
        timestamp=[float(row[""]) for row in rows],
        latitude=[float(row["latitude"]) for row in rows],
        altitude=[int(row["altitude"]) for row in rows],
        vertical_rate=[int(row["vspeed"]) for row in rows],
        icao24=["780db8"] * len(rows),
    )


@pytest.mark.parametrize(
    ("name", "details"),
    [
        ("FlightAware_AAL2292_KCVG_KPHX_20210221.kml", {"callsign": "AAL2292", "destination": "KPHX"}),
        ("N891UA-track-EGM96.kml", {"registration": "N891UA"}),
        (
            "fr24_VB7083.kml",
            {"callsign": "VIV7083", "typecode": "A21N", "registration": "XA-VXB", "origin": "MTY"},
        ),
    ],
)
def test_kml(samples, name, details):
    text = (samples / "kml" / name).read_text()
    times = re.findall(r"<when ?>(.*?)<", text)
    places = re.findall(r"<gx:coord ?>(.*?)<", text) or re.findall(r"<coordinates>(.*?)<", text)[: len(times)]
    longitudes, latitudes, metres = zip(
        *(map(float, re.split("[ ,]", place)) for place in places), strict=True
    )
    tracks = read(samples / "kml" / name)
    check(tracks, timestamp=map(epoch, times), latitude=latitudes, longitude=longitudes)
    assert (tracks["altitude"].fill_null(0) * 0.3048).to_list() == approx(metres, abs=1)
    assert tracks.select(*details).unique().to_dicts() == [details]


def test_sbs(samples):
    rows = [row for row in csv.reader((samples / "sbs/1-aircraft.sbs").read_text().splitlines()) if row[14]]
    fixes = {
        (epoch(f"{row[6]} {row[7]}".replace("/", "-")), float(row[14]), int(row[11])): None for row in rows
    }
    times, latitudes, altitudes = zip(*fixes, strict=True)
    tracks = read(samples / "sbs/1-aircraft.sbs")
    check(tracks, timestamp=times, latitude=latitudes, altitude=altitudes)
    assert tracks["callsign"].unique(maintain_order=True).to_list() == [None, "AAL45"]


def test_beast_agrees_with_another_programs_decoding(samples):
    ours = read(samples / "beast/capture.beast", recorded_at=BEAST_BEGAN).sort("icao24", "timestamp")
    theirs = read(samples / "beast/capture_decoded.sbs").sort("icao24", "timestamp")
    assert ours.height == theirs.height == 728
    check(
        ours,
        timestamp=theirs["timestamp"].dt.epoch("us") / 1e6,
        icao24=theirs["icao24"],
        altitude=theirs["altitude"],
    )
    # The other program prints five decimals and whole knots, and rounds a track by up to two degrees.
    for name, tolerance in {
        "latitude": 6e-6,
        "longitude": 6e-6,
        "groundspeed": 1,
        "vertical_rate": 0,
    }.items():
        assert (ours[name] - theirs[name]).abs().max() <= tolerance
    assert ((ours["track"] - theirs["track"] + 180) % 360 - 180).abs().max() < 2
    assert ours["callsign"].equals(theirs["callsign"])


def test_a_long_capture_is_decoded_in_parts_that_join(samples, monkeypatch):
    whole = read(samples / "beast/capture.beast", recorded_at=BEAST_BEGAN)
    monkeypatch.setattr("foretrack.readers.mode_s._FRAMES_AT_ONCE", 700)
    monkeypatch.setattr("foretrack.readers.mode_s._OVERLAP", 500)
    parts = read(samples / "beast/capture.beast", recorded_at=BEAST_BEGAN)
    # An aircraft that was silent through the whole overlap needs a new pair of frames.
    assert parts.height >= whole.height - 1
    assert_frame_equal(
        parts, whole.join(parts, on=["icao24", "timestamp"], how="semi", maintain_order="left")
    )


def test_the_parts_of_an_archive_are_read_once(samples, tmp_path):
    with tarfile.open(tmp_path / ".whole", "w") as tar:
        tar.add(samples / "readsb/traces", "traces")
    content = (tmp_path / ".whole").read_bytes()
    (tmp_path / "day.tar.aa").write_bytes(content[:50_000])
    (tmp_path / "day.tar.ab").write_bytes(content[50_000:])
    for source in (tmp_path, tmp_path / "day.tar.ab"):
        assert_frame_equal(read(source), read(samples / "readsb/traces"))


def test_avr_gives_the_positions_of_the_beast_capture(samples):
    avr = read(samples / "beast/capture.avr", recorded_at=BEAST_BEGAN, recorded_for=61)
    beast = read(samples / "beast/capture.beast", recorded_at=BEAST_BEGAN)
    positions = [
        set(each.select("icao24", "latitude", "longitude", "altitude").rows()) for each in (avr, beast)
    ]
    assert positions[0] == positions[1]


@pytest.mark.parametrize(
    ("name", "lines"), [("beast/capture_decoded.sbs", 3000), ("beast/capture.beast", 300)]
)
def test_later_messages_change_no_earlier_fix(samples, tmp_path, name, lines):
    (tmp_path / "start").write_bytes(
        b"".join((samples / name).read_bytes().splitlines(keepends=True)[:lines])
    )
    whole, start = (read(path, recorded_at=BEAST_BEGAN) for path in (samples / name, tmp_path / "start"))
    settled = pl.col("timestamp") < start["timestamp"].max() - pl.duration(milliseconds=500)
    assert 10 < start.filter(settled).height < whole.height / 2
    assert_frame_equal(start.filter(settled), whole.filter(settled))


@pytest.mark.parametrize(
    ("name", "item_bytes", "scale"), [("cat21_re.ast", 3, 2**23), ("cat062cat065.raw", 4, 2**25)]
)
def test_raw_asterix_positions_are_in_the_bytes(samples, name, item_bytes, scale):
    content, tracks = (
        (samples / "asterix" / name).read_bytes(),
        read(samples / "asterix" / name, recorded_at="2014-01-01"),
    )
    assert tracks.height == 2
    for latitude, longitude, time in tracks.select("latitude", "longitude", "timestamp").rows():
        codes = [
            round(degrees / 180 * scale).to_bytes(item_bytes, signed=True)
            for degrees in (latitude, longitude)
        ]
        assert b"".join(codes) in content
        assert round(time.timestamp() % 86400 * 128).to_bytes(3) in content


def test_asterix_capture_of_an_old_edition(samples):
    tracks = read(samples / "asterix/asterix.pcap")
    # Worked from the first packet's bytes: 59f8e1 1f7ae9 0cf6a7 0c3a 0550 0756 cad6.
    check(tracks[0], timestamp=[epoch("2008-05-15") + 0x59F8E1 / 128], latitude=[0x1F7AE9 * 180 / 2**23])
    details = ("squawk", "altitude", "callsign", "origin", "destination")
    assert tracks.select(details).row(0) == ("6072", 34000, "BAW891", "LBSF", "EGLL")
    # Each target is seen twice, so the distance between must match the speed that it reports.
    pairs = [pair for pair in tracks.partition_by("flight_id") if pair.height == 2]
    assert tracks.height == 100
    assert len(pairs) > 40
    for pair in pairs:
        km = geo.distance_km(*geo.to_vectors(pair["latitude"].to_numpy(), pair["longitude"].to_numpy()))
        hours = pair["timestamp"].diff()[1].total_seconds() / 3600
        assert km / 1.852 / hours == approx(pair["groundspeed"][1], abs=100)


@pytest.mark.parametrize("name", ["100004", "100005"])
def test_scat(samples, name):
    document = json.loads((samples / f"scat/{name}.json").read_text())
    plots = document["plots"]
    check(
        read(samples / f"scat/{name}.json"),
        flight_id=[name] * len(plots),
        callsign=[document["fpl"]["fpl_base"][0]["callsign"]] * len(plots),
        timestamp=[epoch(plot["time_of_track"]) for plot in plots],
        latitude=[plot["I062/105"]["lat"] for plot in plots],
        altitude=[plot["I062/136"]["measured_flight_level"] * 100 for plot in plots],
        groundspeed=[math.hypot(*plot["I062/185"].values()) * 3600 / 1852 for plot in plots],
    )


def test_sfo(shared):
    split = shared / "data/sfo/validation"
    raw = pl.read_parquet(split / "terminal/*.parquet")
    tracks = read(split / "terminal", split / "flights")
    assert tracks["timestamp"].dt.epoch("s").equals(raw["timestamp"])
    assert tracks["latitude"][:999].to_list() == approx([float(each) for each in raw["latitude"][:999]])
    assert (
        tracks.select((pl.col("origin") == "SFO") | (pl.col("destination") == "SFO"))
        .to_series()
        .all(ignore_nulls=False)
    )
