"""Tables and frames, as people really save them."""

import gzip
import json
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from foretrack.cli.reading import with_read_options
from foretrack.errors import InputError
from foretrack.output.tables import write_table
from foretrack.readers import ReadOptions, expand, parse_numbers, parse_times, read, read_table, read_tracks
from foretrack.tracks.cleaning import clean

NOON = datetime(2022, 12, 21, 18, 30, tzinfo=UTC)
HEADER = "flight_id,timestamp,latitude,longitude,altitude"
CSV = f"""{HEADER}
007,2022-12-21T18:30:00Z,37.512,-122.25,12000
007,2022-12-21T18:30:10Z,37.52,-122.26,12100.5
"""
TRACKS = pl.DataFrame(
    {
        "flight_id": "007",
        "timestamp": [NOON, NOON + timedelta(seconds=10)],
        "latitude": [37.512, 37.52],
        "longitude": [-122.25, -122.26],
        "altitude": [12000.0, 12100.5],
    }
)
RECORDS = TRACKS.with_columns(pl.col("timestamp").dt.epoch("ms")).to_dicts()
SEMICOLONS = CSV.replace(",", ";")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="tracks.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


VARIANTS = {
    "plain": CSV,
    "gzip": gzip.compress(CSV.encode()),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", ", "),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("12000", "12.000").replace("12100", "12.100"),
    "thousands commas": CSV.replace("12000", '"12,000"'),
    "accountant's minus": CSV.replace("-122.25", "(122.25)").replace("-122.26", "\u2212122.26"),
    "hemispheres": CSV.replace("-122.25", "122.25°W").replace("37.52", "37.52 N"),
    "longitudes to 360": CSV.replace("-122.25", "237.75"),
    "title": "Tracks, December\nExported:,2023-01-05\n\n" + CSV,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CSV.replace("\n", "\n\n") + ",,,,\n",
    "headers as words": CSV.replace(HEADER, "Flight ID,Time (UTC),Lat,Lon,Altitude [ft]"),
    "row of units": CSV.replace(HEADER, HEADER + "\n,,deg,deg,ft"),
    "units in cells": CSV.replace("12000", "12000 ft").replace("12100.5", "12100.5 ft"),
    "flight levels": CSV.replace("12000", "FL120").replace("12100.5", "FL121.005"),
    "headers like patterns": SEMICOLONS.replace("altitude", "altitude;^x$;*").replace(".", ","),
    "repeated header": CSV.replace("12000\n", f"12000\n{HEADER}\n"),
    "date and time apart": CSV.replace("timestamp", "date,time").replace("21T", "21,"),
    "cut last line": CSV + "007,2022-12-21T18:30:20Z,37.53,-12",
    "JSON records": json.dumps(RECORDS),
    "JSON lines": "\n".join(map(json.dumps, RECORDS)),
    "JSON under a key": json.dumps({"count": 2, "data": RECORDS}, indent=2),
    "JSON with NaN": json.dumps([record | {"note": float("nan")} for record in RECORDS]),
    "pandas columns": pd.DataFrame(RECORDS).to_json(),
    "pandas split": pd.DataFrame(RECORDS).to_json(orient="split"),
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_a_variant_reads_like_the_clean_file(saved, content):
    assert_frame_equal(read(saved(content)), TRACKS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (HEADER + "\n", "no rows"),
        (CSV.replace("altitude", "hoehe"), "no altitude column.*hoehe.*--column altitude="),
        (CSV.replace("altitude", "height"), "unit of the column 'height'.*--unit altitude="),
        (CSV.replace("12000", "12,000"), "line 2 has more fields"),
        (CSV.replace("2022-12-21T", "01/02/2022 "), "01/02/2022.*--date-order"),
        (CSV.replace("2022-12-21T", ""), "'timestamp', row 1: '18:30:00Z' is not a date and time"),
        (f"{HEADER}\nA,44916.77,1,2,3\n", "not epoch times.*timestamp=excel"),
        (CSV.encode("utf-16"), "UTF-8"),
        (json.dumps(RECORDS)[:-9], "line 1, column .*not valid JSON"),
        (b"PAR1 but no more", "damaged"),
    ],
)
def test_a_bad_file_gets_its_name_and_the_cause(saved, content, message):
    with pytest.raises(InputError, match=f"tracks.csv: .*{message}"):
        read(saved(content))


@pytest.mark.parametrize(
    "spelling",
    [
        *(1671647400, 1671647400.0, 1671647400_000, 1671647400_000_000, 1671647400_000_000_000, "1671647400"),
        *(
            "2022-12-21 18:30",
            "2022-12-22T00:00:00+05:30",
            "2022-12-21T13:30:00-0500",
            "2022/12/21 18:30:00.000",
        ),
        *("21.12.2022 18:30:00", "21-12-2022 18:30:00", "12/21/22 6:30 PM", "21 Dec 2022 18:30 UTC"),
        *(
            "Wed, 21 Dec 2022 18:30:00 GMT",
            "December 21, 2022 6:30:00 pm",
            "20221221T183000Z",
            20221221183000,
        ),
        "2022-12-21 18:30:00Z.000",
    ],
)
def test_spellings_of_one_time(spelling):
    assert parse_times(pl.Series([spelling, None])).to_list() == [NOON, None]


@given(
    st.datetimes(*map(datetime.fromisoformat, ["1975-01-01", "2068-01-01"])),
    st.sampled_from(["%d/%m/%Y", "%d %b %y", "%Y-%m-%d"]),
)
def test_any_written_time_reads_back(instant, date_format):
    text = pl.Series([instant.strftime(f"{date_format} %H:%M:%S.%f")])
    assert parse_times(text, ReadOptions(date_order="dmy"))[0] == instant.replace(tzinfo=UTC)


def test_a_time_without_a_zone_is_utc_and_not_the_machines(saved, monkeypatch, request):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
    path = saved(CSV.replace("Z", ""))
    assert read(path)["timestamp"][0] == NOON
    assert read(path, timezone="Europe/Oslo")["timestamp"][0] == NOON - timedelta(hours=1)
    assert read(saved(CSV), timezone="Europe/Oslo")["timestamp"][0] == NOON


def test_an_hour_that_the_clocks_repeat_is_not_guessed(caplog):
    times = pl.Series(["2022-10-30 02:30:00", "2022-10-30 03:30:00"])
    parsed = parse_times(times, ReadOptions(timezone="Europe/Oslo"))
    assert parsed.to_list() == [None, datetime(2022, 10, 30, 2, 30, tzinfo=UTC)]
    assert "clocks of Europe/Oslo change" in caplog.text


def test_a_lone_comma_is_not_guessed():
    assert parse_numbers(pl.Series(["1,234", "2,5", "n/a", "inf"])).to_list() == [1.234, 2.5, None, None]
    with pytest.raises(InputError, match="row 1: the comma in '1,234'"):
        parse_numbers(pl.Series(["1,234", "7"]))


def test_options_name_columns_and_units(saved):
    path = saved("Zeit;B;L;Höhe;speed\n44916,770833333;37,5;2;3048;100\n")
    columns = {"timestamp": "Zeit", "latitude": "B", "longitude": "L", "altitude": "Höhe"}
    units = {"timestamp": "excel", "altitude": "metres"}
    assert "groundspeed" not in read(path, columns=columns, units=units)
    row = read(path, columns=columns, units=units | {"groundspeed": "m/s"}).row(0)
    assert row == ("tracks", NOON, 37.5, 2, pytest.approx(10_000), pytest.approx(194.384, abs=1e-3))


def test_a_command_takes_the_options():
    app, seen = typer.Typer(), []

    @app.command()
    @with_read_options
    def command(name: str, reading: "ReadOptions", size: int = 1):
        seen.append((name, size, reading))

    app(["x", "--unit", "altitude=m", "--receiver", "-1.5,2", "--size", "3"], standalone_mode=False)
    assert seen == [("x", 3, ReadOptions(units={"altitude": "m"}, receiver=(-1.5, 2)))]
    for wrong in (
        ["--timezone", "Mars"],
        ["--unit", "altitude=yd"],
        ["--column", "x"],
        ["--receiver", "99,0"],
    ):
        with pytest.raises(InputError, match=wrong[1].split("=")[-1][:2]):
            app(["x", *wrong], standalone_mode=False)


def test_addresses_and_squawks_survive_a_spreadsheet(saved):
    addresses = ["4408E8", "4.408E+11", "440800000000", "d001d", "~A1B2C3", "0x780DB8", "40159.0"]
    rows = "".join(f"{address},416,1671647400,1,2,3\n" for address in addresses)
    tracks = read(saved("icao24,squawk,time,lat,lon,altitude\n" + rows))
    assert tracks["icao24"].to_list() == ["4408e8"] * 3 + ["0d001d", "~a1b2c3", "780db8", "040159"]
    assert set(tracks["squawk"]) == {"0416"}


def test_zero_is_a_value(saved):
    tracks = read(saved(f"{HEADER},track\n0,1671647400,0,0,0,0\n"))
    assert tracks.rows() == [("0", NOON, 0, 0, 0, 0)]


def test_dropped_rows_are_counted_and_told(saved, caplog):
    caplog.set_level("INFO")
    rows = "A,,1,2,3\nA,1671647400,,2,3\nA,1671647400,north,2,3\nA,1671647400,91,2,3\n"
    assert read_tracks(saved(CSV + rows)).dropped == {
        "rows without a position": 2,
        "rows with an impossible position": 1,
        "rows without a time": 1,
    }
    assert "read 2 positions from 1 file; dropped 2 rows without a position" in caplog.text
    assert "column 'latitude', row 5: 'north' is not a number" in caplog.text


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_arrow_and_decimal_columns_keep_flags_and_gaps(backend):
    frame = pd.DataFrame(
        {
            "timestamp": pd.to_datetime([0, 10, 5000], unit="s", origin="2022-12-21", utc=True),
            "icao24": "4ca7b3",
            "longitude": 2.0,
            "altitude": [0, None, 900],
            "onground": [True, None, False],
        }
    ).convert_dtypes(dtype_backend=backend)
    tracks = read(
        frame.assign(latitude=[Decimal("1.50"), Decimal("1.51"), Decimal("1.52")]).set_index("timestamp")
    )
    assert tracks.select("latitude", "altitude", "onground").rows() == [
        (1.5, 0, True),
        (1.51, None, None),
        (1.52, 900, False),
    ]
    assert clean(tracks).tracks["flight_id"].n_unique() == 2


def test_the_word_ground_in_a_traffic_frame():
    tracks = read(TRACKS.to_pandas().assign(altitude=["ground", 1200]))
    assert tracks.select("altitude", "onground").rows() == [(None, True), (1200, False)]


def test_two_aircraft_with_one_callsign_stay_apart():
    tracks = read(
        TRACKS.drop("flight_id").with_columns(callsign=pl.lit("X"), icao24=pl.Series(["aaaaaa", "bbbbbb"]))
    )
    assert clean(tracks).tracks["flight_id"].n_unique() == 2


def test_reading_keeps_odd_fixes_for_cleaning_to_judge(saved):
    """A crossing of 180°, a touchdown below zero on a high-pressure day, and one bad CPR decode."""
    fixes = [(179.99, 100), (-180.0, 0), (150.0, -100), (-179.98, -300)]
    rows = "".join(f"A,{1671647400 + 10 * at},0,{east},{feet}\n" for at, (east, feet) in enumerate(fixes))
    tracks = read(saved(f"{HEADER}\n{rows}"))
    assert tracks.select("longitude", "altitude").rows() == fixes
    assert clean(tracks).tracks.select("longitude", "altitude").rows() == fixes[:2] + fixes[3:]


def test_a_column_named_id_counts_unless_it_numbers_the_rows(caplog):
    two = pl.concat([TRACKS, TRACKS.with_columns(latitude=50.0)]).drop("flight_id")
    assert read(two.with_columns(id=pl.Series([1, 1, 2, 2])))["flight_id"].to_list() == ["1", "1", "2", "2"]
    assert read(two.with_row_index("id"))["flight_id"].n_unique() == 1
    assert "two places at once" in caplog.text


def test_opensky_rows_take_the_time_of_their_position(saved):
    header = "time,icao24,lat,lon,velocity,heading,vertrate,baroaltitude,lastposupdate\n"
    rows = [
        f"{1671647401 + second},4ca7b3,1,2,100,{90 + second},5.08,3048,1671647400\n" for second in range(3)
    ]
    reading = read_tracks(saved(header + "".join(rows)))
    speed = pytest.approx(194.384, abs=1e-3)
    assert reading.tracks.rows() == [
        (NOON, 1, 2, pytest.approx(10_000), speed, 90, pytest.approx(1000), "4ca7b3")
    ]
    assert reading.dropped == {"repeats of a position already read": 2}
    assert reading.repeats_positions
    assert not read_tracks(TRACKS).repeats_positions
    assert read_tracks(TRACKS, options=ReadOptions(repeats_positions=True)).repeats_positions


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet"])
def test_our_own_output_reads_back(tmp_path, suffix):
    tracks = TRACKS.with_columns(flight_id=pl.Series(["=1+1", '-a,"b"']), onground=pl.Series([True, None]))
    write_table(tracks, tmp_path / f"out{suffix}")
    assert_frame_equal(read(tmp_path / f"out{suffix}"), tracks)


def test_details_join_without_multiplying_rows(caplog):
    tracks = TRACKS.with_columns(flight_id=pl.Series(["7", "7#2"]), callsign=pl.Series([None, "OWN"]))
    flights = pd.DataFrame(
        {"Flight ID": [7, 7, 8], "callsign": ["A", "B", "C"], "ADES": [None, "sfo", "LAX"]}
    )
    assert read(tracks, flights).select("callsign", "destination").rows() == [("A", "SFO"), ("OWN", "SFO")]
    assert_frame_equal(read(TRACKS, flights), TRACKS)
    assert "no flight_id of the tracks is in the table of flights" in caplog.text


def test_folders_pass_over_what_is_not_tracks(saved, tmp_path, caplog):
    nameless = CSV.replace("flight_id,", "").replace("007,", "")
    files = [saved(nameless, name) for name in ("a [1]/x.csv", "a [1]/y.csv", "b/x.csv")]
    for name in ("_index.json", ".hidden", "README.txt"):
        saved("{", name)
    assert expand([tmp_path, tmp_path / "*" / "x.csv", files[0]]) == files
    saved("", "b/empty.csv")
    tracks = read(tmp_path)
    assert tracks["flight_id"].unique(maintain_order=True).to_list() == [
        files[0].as_posix(),
        "y",
        files[2].as_posix(),
    ]
    assert "empty.csv: the file is empty" in caplog.text
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "*.kml")


def test_a_newer_store_is_refused(saved, tmp_path):
    TRACKS.write_parquet(tmp_path / "2022-12-21.parquet")
    saved('{"format_version": 1}', "_foretrack_store.json")
    assert_frame_equal(read(tmp_path), TRACKS)
    saved('{"format_version": 2}', "_foretrack_store.json")
    with pytest.raises(InputError, match="newer format"):
        read(tmp_path)


def test_any_table_gets_plain_headers_and_keeps_its_text(saved):
    table = read_table(saved("Capacities\n\nSector Name;maxPerHour\n007;12,5\n"))
    assert table.to_dicts() == [{"sector_name": "007", "max_per_hour": "12.5"}]
