"""Each format on a small made-up file with known values, whole, cut and corrupted."""

import gzip
import io
import json
import struct
from datetime import UTC, datetime, timedelta

import dpkt
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx

from foretrack.errors import InputError
from foretrack.readers import ReadOptions, read, read_tracks
from foretrack.readers.mode_s import find_beast, to_frames
from foretrack.readers.snapshots import from_aircraft, from_states
from foretrack.tracks.schema import COLUMNS, IDENTIFIERS

NOW = 1_700_006_400
MIDNIGHT = datetime(2023, 11, 15, tzinfo=UTC)
RECORDING = {"recorded_at": "2023-11-15", "recorded_for": "4s"}

# Published examples, with what they decode to in the tests below.
EVEN, ODD = "8D40621D58C382D690C8AC2863A7", "8D40621D58C386435CC412692AD6"
IDENTITY, SURFACE = "8D406B902015A678D4D220AA4BDA", "903a23ff426a4e65f7487a775d17"
CAT021 = bytes.fromhex("1500168519020102200000f800003c64440708000578")
# Source 1/2, 01:00:00, track 7, 45 N 11.25 W, in editions 1.20 and 0.17.
CAT062 = bytes.fromhex("3e0018 9b08 0102 070800 00800000 ffe00000 0190 0000 0007")
CAT062_OLD = bytes.fromhex("3e0011 b8 0102 070800 0007 200000 f80000")


def at(seconds):
    return MIDNIGHT + timedelta(seconds=seconds)


def beast(*frames):
    bodies = (counter.to_bytes(6) + b"\x1a" + bytes.fromhex(frame) for counter, frame in frames)
    return b"".join(b"\x1a3" + body.replace(b"\x1a", b"\x1a\x1a") for body in bodies)


def pcap(payload, seen_s):
    packet = dpkt.ip.IP(p=17, data=dpkt.udp.UDP(ulen=8 + len(payload), data=payload))
    file = io.BytesIO()
    dpkt.pcap.Writer(file).writepkt(bytes(dpkt.ethernet.Ethernet(data=packet)), seen_s)
    return file.getvalue()


def sbs(kind, time, fields, address="4CA7B3"):
    return f"MSG,{kind},1,1,{address},1,2023/11/15,{time},2023/11/15,{time},{fields}\r\n"


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


AIRCRAFT = [
    {"hex": "~4408e8", "flight": "AB1  ", "lat": 0, "lon": 0, "alt_baro": 0, "gs": 250, "seen_pos": 1.5},
    {"hex": "0d001d", "lat": 1, "lon": 2, "alt_baro": "ground", "seen_pos": 0},
    {"hex": "aaaaaa", "lastPosition": {"lat": 3, "lon": 4, "seen_pos": 70}, "alt_baro": 9000},
    {"hex": "bbbbbb", "rr_lat": 5, "rr_lon": 6},
]
STATE = [
    "4ca7b3",
    "AB1 ",
    "Ireland",
    NOW - 4,
    NOW,
    2.5,
    51.5,
    3048,
    False,
    100,
    90,
    -5.08,
    None,
    3100,
    "0137",
]
PLAYBACK_FIX = {"timestamp": NOW, "latitude": 1, "longitude": 2, "altitude": {"feet": 900}, "squawk": "416"}
PLOTS = [
    {
        "time_of_track": f"2023-11-15T00:00:{second}",
        "I062/105": {"lat": 55, "lon": 13},
        "I062/136": {"measured_flight_level": 102.75},
        "I062/185": {"vx": -100, "vy": 0},
    }
    for second in (10, 30)
]
PLANS = [{"time_stamp": f"2023-11-15T00:00:{s}", "ades": to} for s, to in (("00", "EPPO"), ("20", "ESMS"))]
KML = '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">{}</kml>'
TABLE = pl.DataFrame({"timestamp": [NOW, NOW + 1], "latitude": 1.5, "longitude": 2.5, "altitude": 900})

FILES = {
    "aircraft": json.dumps({"now": NOW, "aircraft": AIRCRAFT}),
    "v2": json.dumps({"ac": AIRCRAFT, "now": NOW * 1000}),
    "lines": "\n".join(json.dumps(each | {"now": NOW}) for each in AIRCRAFT),
    "states": json.dumps({"time": NOW, "states": [STATE]}),
    "playback": json.dumps({"result": {"response": {"data": {"flight": {"track": [PLAYBACK_FIX]}}}}}),
    "scat": json.dumps({"id": 5, "plots": PLOTS, "fpl": {"fpl_base": PLANS}}),
    "jet1090": json.dumps(
        [{"timestamp": NOW, "frame": ODD, "df": "17", "icao24": "40621d", "latitude": 1, "longitude": 2}]
    ),
    "web": f'Timestamp,UTC,Callsign,Position,Altitude,Speed,Direction\n{NOW},,AB1,"60.2,5.2",0,15,348\n',
    "granular": "network_time,receiver_time,hex,callsign,latitude,longitude,"
    "no_position,altitude,speed,on_ground\n"
    "2023-11-15 00:00:03Z.515,,0x780DB8,AB1,25.1,102.9,P,8100,178,A,IAS:170\n"
    "2023-11-15 00:00:04Z.515,,0x780DB8,,0,0,N,8200,178,A\n",
    "track kml": KML.format(
        "<Placemark><name>AB1</name><description>KCVG - KPHX</description><gx:Track>"
        "<when>2023-11-15T00:00:00Z</when><gx:coord>-84.5 39 3048</gx:coord></gx:Track></Placemark>"
    ),
    "point kml": KML.format(
        "<Document><name>A1/AB1</name><Placemark><description>Altitude: 36,000 ft Speed: 450 kt</description>"
        "<TimeStamp><when>2023-11-15T00:00:00+00:00</when></TimeStamp>"
        "<Point><coordinates>2,1,10973</coordinates></Point></Placemark></Document>"
    ),
    "sbs": sbs(4, "00:00:00.000", ",,400,90,,,-64,,,,,")
    + sbs(3, "00:00:01.500", ",35000H,,,0,0,,,0,0,0,0")
    + sbs(1, "00:00:02.000", "AB1@@@,,,,,,,,,,,")
    + sbs(1, "00:00:03.000", "OTHER,,,,,,,,,,,", "AAAAAA")
    + "STA,,1,1,4CA7B3,1,2023/11/15,00:00:04.000,2023/11/15,00:00:04.000,RM\r\n\r\n"
    + sbs(2, "00:01:00.000", ",,,,0.1,0.1,,,,,,-1"),
    "beast": beast((0x1A1A00, EVEN), (0x1A1A00 + 6_000_000, IDENTITY), (0x1A1A00 + 12_000_000, ODD)),
    "timed avr": f"@{1:012X}{EVEN};\n*0000;\n<{12_000_001:012X}1A{ODD};\n",
    "avr": f"*{EVEN};\n*{EVEN[:-1]}0;\n*8Dxyz;\n*{IDENTITY};\n*{IDENTITY};\n*{ODD};\n",
    "cat021": CAT021,
    "cat062": CAT062,
    "old cat062": CAT062_OLD,
    "pcap": pcap(CAT021, NOW + 3600.2),
    "csv": TABLE.write_csv(),
    "records": TABLE.write_json(),
    "parquet": parquet(TABLE),
    "gzip": gzip.compress(TABLE.write_csv().encode(), mtime=0),
}
FILES = {name: each.encode() if isinstance(each, str) else each for name, each in FILES.items()}

AIRCRAFT_READ = {
    "icao24": ["~4408e8", "0d001d", "aaaaaa"],
    "timestamp": [at(-1.5), at(0), at(-70)],
    "latitude": [0, 1, 3],
    "altitude": [0, None, None],
    "onground": [False, True, None],
    "callsign": ["AB1", None, None],
}
PAIR_READ = {
    "latitude": approx([52.26578]),
    "longitude": approx([3.93891], abs=1e-5),
    "altitude": [38000],
    "callsign": [None],
}
ASTERIX_READ = {"timestamp": [at(3600)], "latitude": [45], "longitude": [-11.25]}
EXPECTED = {
    **dict.fromkeys(["aircraft", "v2", "lines"], AIRCRAFT_READ),
    "states": {
        "timestamp": [at(-4)],
        "latitude": [51.5],
        "altitude": approx([10_000]),
        "vertical_rate": approx([-1000]),
    },
    "playback": {"flight_id": ["file"], "altitude": [900], "squawk": ["0416"], "onground": [False]},
    "scat": {"altitude": [10275] * 2, "track": [270] * 2, "destination": ["EPPO", "ESMS"]},
    "jet1090": {"timestamp": [at(0)], "icao24": ["40621d"]},
    "web": {
        "latitude": [60.2],
        "longitude": [5.2],
        "altitude": [None],
        "onground": [True],
        "groundspeed": [15],
    },
    "granular": {"timestamp": [at(3.515)], "icao24": ["780db8"], "groundspeed": [178], "onground": [False]},
    "track kml": {
        "longitude": [-84.5],
        "altitude": approx([10_000]),
        "callsign": ["AB1"],
        "origin": ["KCVG"],
    },
    "point kml": {"latitude": [1], "altitude": [36000], "groundspeed": [450], "callsign": ["AB1"]},
    "sbs": {
        "timestamp": [at(1.5), at(60)],
        "altitude": [35000, None],
        "groundspeed": [400, None],
        "callsign": [None, "AB1"],
        "onground": [False, True],
    },
    **dict.fromkeys(["beast", "timed avr"], PAIR_READ | {"timestamp": [at(1)]}),
    "avr": PAIR_READ | {"timestamp": [at(4)]},
    **dict.fromkeys(["cat021", "pcap"], ASTERIX_READ | {"altitude": [35000], "icao24": ["3c6444"]}),
    "cat062": ASTERIX_READ
    | {"flight_id": ["1-2-7"], "track": [90], "groundspeed": approx([194.384], abs=1e-3)},
    "old cat062": ASTERIX_READ | {"flight_id": ["1-2-7"]},
    **{name: {"timestamp": [at(0), at(1)]} for name in ("csv", "records", "parquet", "gzip")},
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The file has no extension, so only its content can choose the reader."""
    path = tmp_path_factory.mktemp("formats") / "file"

    def save(content):
        path.write_bytes(content)
        return path

    return save


@pytest.mark.parametrize("name", FILES)
def test_a_format_reads_right(saved, name):
    tracks = read(saved(FILES[name]), **RECORDING)
    assert {column: tracks[column].to_list() for column in EXPECTED[name]} == EXPECTED[name]
    if name != "gzip":
        assert_frame_equal(read(saved(gzip.compress(FILES[name])), **RECORDING), tracks)


SPLICES = st.binary(max_size=3) | st.sampled_from(
    [b"null", b"[]", b"{}", b'"', b"1e99", b"-", b",", b"\n", b"9" * 25]
)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=40)
@given(data=st.data())
def test_a_damaged_file_gives_tracks_or_a_clear_error(saved, name, data):
    content = FILES[name]
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(content)))
        splice = data.draw(SPLICES)
        end = start + data.draw(st.sampled_from([0, len(splice), 5, len(content)]))
        content = content[:start] + splice + content[end:]
    try:
        tracks = read(saved(content), **RECORDING)
    except InputError as error:
        assert str(error).startswith(f"{saved(content)}: ")
        return
    assert all(COLUMNS[column] == dtype for column, dtype in tracks.schema.items())
    valid = (pl.col("latitude").abs() <= 90) & (pl.col("longitude").abs() <= 180)
    named = pl.coalesce(column for column in IDENTIFIERS if column in tracks).is_not_null()
    assert tracks.filter(valid, named, pl.col("timestamp").is_not_null()).height == tracks.height


def test_a_poll_that_repeats_a_fix_adds_nothing(tmp_path):
    for poll, age in enumerate([0.3, 1.4, 2.3, 0.1]):
        aircraft = {"hex": "4ca7b3", "lat": 1, "lon": 2, "gs": poll, "seen_pos": age}
        (tmp_path / f"{poll}.json").write_text(json.dumps({"now": NOW + poll, "aircraft": [aircraft]}))
    reading = read_tracks(tmp_path)
    assert reading.tracks["groundspeed"].to_list() == [0, 3]
    assert reading.dropped == {"repeats of a position already read": 2}


def test_an_empty_sky_is_an_empty_table():
    assert from_states([{"time": NOW, "states": None}]).tracks.is_empty()
    assert from_aircraft([{"ac": [], "now": NOW * 1000}]).tracks.is_empty()


@given(st.integers(0, len(FILES["beast"])))
def test_a_beast_stream_may_be_cut_anywhere(cut):
    first, rest = find_beast(FILES["beast"][:cut])
    second, _ = find_beast(rest + FILES["beast"][cut:])
    assert to_frames(first + second)["frame"].to_list() == [EVEN.lower(), IDENTITY.lower(), ODD.lower()]


def test_a_position_on_the_ground_needs_the_receiver(saved):
    tracks = read(saved(beast((1, SURFACE))), receiver=(43.63, 1.37), **RECORDING)
    assert tracks.select("latitude", "longitude", "onground").row(0) == (
        approx(43.62646),
        approx(1.37476, abs=1e-5),
        True,
    )


def test_a_gps_counter_is_told_from_a_free_running_one(saved):
    def counter(second):
        return (86_398 + int(second)) % 86_400 << 30 | round(second % 1 * 1e9) + 1

    frames = [(counter(step / 40), IDENTITY) for step in range(200)] + [
        (counter(5), EVEN),
        (counter(6.5), ODD),
    ]
    assert read(saved(beast(*frames)), **RECORDING)["timestamp"].to_list() == [at(6.5)]


def test_frames_after_a_counter_restart_are_counted_and_not_misdated(saved):
    before = [(10**10 + step * 6_000_000, frame) for step, frame in enumerate([IDENTITY, EVEN, ODD])]
    path = saved(beast(*before, (5, EVEN), (6_000_005, ODD), (10**11, EVEN)))
    reading = read_tracks(path, options=ReadOptions(**RECORDING))
    assert reading.tracks["timestamp"].to_list() == [at(1)]
    assert reading.dropped["frames after the receiver's counter restarted"] == 3


def test_asterix_times_run_over_midnight(saved):
    late = CAT021.replace(bytes.fromhex("070800"), (86_399 * 128).to_bytes(3))
    assert read(saved(late + CAT021), **RECORDING)["timestamp"].to_list() == [at(86_399), at(90_000)]
    assert read(saved(pcap(late, NOW + 1)))["timestamp"].to_list() == [at(-1)]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("beast", {}, "--recorded-at"),
        ("cat021", {}, "--recorded-at"),
        ("avr", {"recorded_at": NOW}, "--recorded-for"),
        ("old cat062", RECORDING | {"asterix_editions": {62: "1.18"}}, "do not fit edition 1.18"),
        ("cat021", RECORDING | {"asterix_editions": {21: "9"}}, "no edition 9.*2.6"),
    ],
)
def test_what_a_recording_cannot_say_is_asked_for(saved, name, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(FILES[name]), **options)


def test_a_decompression_bomb_is_refused(saved):
    bomb = gzip.compress(b" " * 2**24) * 1000
    with pytest.raises(InputError, match=r"expands to over \d{3} MiB"):
        read(saved(bomb))


@pytest.mark.parametrize("entity", ['"aaaaaaaaaa"', 'SYSTEM "{secret}"'])
def test_xml_entities_are_refused(saved, tmp_path, entity):
    (secret := tmp_path / "secret").write_text("AB1")
    doctype = f"<!DOCTYPE kml [<!ENTITY a {entity.format(secret=secret.as_uri())}>]>"
    with pytest.raises(InputError, match="entities"):
        read(saved(doctype.encode() + FILES["track kml"].replace(b"AB1", b"&a;")))


@pytest.mark.parametrize(
    "content",
    [
        b"[" * 100_000 + b"]" * 100_000,
        b"<kml>" + b"<Folder><Placemark>" * 20_000 + b"</Placemark></Folder>" * 20_000 + b"</kml>",
        json.dumps([{f"key{number}": 1} for number in range(50_000)]).encode(),
        b"a,b\n" + b"x" * 1_000_000,
        b"a," * 100_000,
        b"a," * 1900 + b"\n1" * 500_000,
        pcap(b"", NOW)[:24] + struct.pack("<4I", 0, 0, 2**32 - 1, 0),
    ],
    ids=[
        "deep JSON",
        "deep XML",
        "a key a record",
        "long field",
        "many columns",
        "short lines",
        "huge packet",
    ],
)
def test_absurd_shapes_are_refused(saved, content):
    with pytest.raises(InputError):
        read(saved(content))
