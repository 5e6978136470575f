from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foretrack.errors import InputError
from foretrack.routes.plans import read_traffic
from foretrack.routes.plans.inbox import Inbox
from foretrack.routes.plans.navigation import Navigation

FIXES = pl.DataFrame(
    [
        ("ALPHA", -33.0, 150.0, None),
        ("ALPHA", 51.6, 1.0, "L1"),
        ("BRAVO", 51.8, 2.0, "L1"),
        ("CHARL", 52.0, 3.0, "L1"),
        ("DELTA", 52.2, 4.0, "L1"),
        ("FARAW", -40.0, 170.0, None),
    ],
    ["name", "latitude", "longitude", "airway"],
    orient="row",
)
FPL = """(FPL-ABC12-IS
-A320/M-SDFGRWY/S
-EGLL2350
-N0450F250 ALPHA1A ALPHA L1
 DELTA/K0926F190 DCT 5215N00430E
-EHAM0045 EHRD
-PBN/B1 DOF/240501 RMK/A-B)"""
EFD = """-TITLE EFD -ARCID ABC12 -IFPLID AA1 -ADEP EGLL -ADES EHAM -ARCTYP A320 -EOBD 240501 -EOBT 1150
-GEO -GEOID GEO01 -LATTD 520000N -LONGTD 0040000E
-BEGIN RTEPTS
 -AD -ADID EGLL -FL F000 -ETO 240501120000
 -PT -PTID BRAVO -FL F250 -ETO 240501122000
 -VEC -RELDIST 50 -FL F250 -ETO 240501122500
 -PT -PTID GEO01 -FL F100 -ETO 240501123000
 -AD -ADID EHAM -FL F000 -ETO 240501124000
-END RTEPTS
-BEGIN ASPLIST -ASP -AIRSPDES EDYYAOI -ETI 240501122000 -XTI 240501123000 -END ASPLIST"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="plans.txt", **options):
        (tmp_path / name).write_text(text)
        return read_traffic(tmp_path / name, navigation=Navigation(FIXES), **options)

    return read_text


def longitudes(traffic):
    return traffic.points()["longitude"].round(1).to_list()


@pytest.mark.parametrize("spell", [str, str.lower, lambda text: "ZCZC\r\n" + text.replace("\n", "\r\n")])
def test_fpl(read, spell):
    traffic = read(spell(FPL))
    assert longitudes(traffic) == [-0.5, 1, 2, 3, 4, 4.5, 4.8]
    assert traffic.points()["level"].to_list() == [250] * 4 + [190] * 3
    assert traffic.points()["speed"].to_list() == pytest.approx([450] * 4 + [500] * 3)
    details = traffic.details().select("flight_id", "typecode", "departure_at", "remark")
    assert details.rows() == [("ABC12-20240501T2350", "A320", datetime(2024, 5, 1, 23, 50, tzinfo=UTC), None)]


def test_an_airway_flown_backwards(read):
    assert longitudes(read(FPL.replace("ALPHA1A ALPHA L1\n DELTA", "DELTA L1 ALPHA")))[1:5] == [4, 3, 2, 1]


def test_what_cannot_be_placed_is_named(read, caplog):
    traffic = read(FPL.replace("L1", "DCT NOSUC DCT FARAW UZ99"))
    for name in ("NOSUC", "FARAW", "UZ99"):
        assert name in caplog.text
        assert name in traffic.details()["remark"][0]


def test_later_messages_replace_and_cancel(read):
    assert longitudes(read(FPL + FPL.replace("L1", "DCT"))) == [-0.5, 1, 4, 4.5, 4.8]
    assert longitudes(read(FPL + "(CNL-ABC12-EGLL2350-EHAM-DOF/240501)")) == []


def departures(traffic):
    return [f"{time:%d %H%M}" for time in traffic.details()["departure_at"]]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ("(DLA-ABC12-EGLL2359-EHAM-DOF/240501)", ["01 2359"]),
        ("(DLA-ABC12-EGLL0040-EHAM-DOF/240501)(DLA-ABC12-EGLL0110-EHAM-DOF/240501)", ["02 0110"]),
        ("(DLA-ABC12-EGLL0040-EHAM)(DLA-ABC12-EGLL0110-EHAM-DOF/240502)", ["02 0110"]),
        ("(DLA-ABC12-EGLL0110-EHAM-0)(DLA-ABC12-EGLL0040-EHAM-0)", ["02 0110"]),
        ("(DLA-ABC12-EGLL0040-EHAM-0)(CNL-ABC12-EGLL0040-EHAM-DOF/240501)", []),
        ("(DLA-ABC12-EGLL2359-EHAM-0)" + FPL.replace("2350", "2359"), ["01 2359"]),
        ("(CHG-ABC12-EGLL2350-EHAM-DOF/240501-13/EGLL0045-18/PBN/B1 DOF/240502)", ["02 0045"]),
        ("(CHG-ABC12-EGLL2350-EHAM-DOF/240501-18/DOF/240503)", ["03 2350"]),
        ("(CHG-ABC12-EGLL-EHAM-13/EGLL2300)", ["01 2300"]),
        ("(DEP-ABC12/A0254-EGLL0007-EHAM-DOF/240501)", ["02 0007"]),
        ("(DEP-ABC12-EGLL2345-EHAM-0)", ["01 2345"]),
        (FPL.replace("2350", "0900") + "(DLA-ABC12-EGLL1000-EHAM-DOF/240501)", ["01 2350", "01 1000"]),
        (FPL.replace("0501", "0502") + "(DLA-ABC12-EGLL2359-EHAM-DOF/240501)", ["01 2359", "02 2350"]),
    ],
)
def test_messages_that_move_the_take_off(read, later, expected):
    assert departures(read(FPL + later)) == expected


def test_a_change_in_a_later_file_keeps_the_flight_id(tmp_path):
    (tmp_path / "1.txt").write_text(FPL)
    (tmp_path / "2.txt").write_text("(CHG-ABC12-EGLL2350-EHAM-0-9/B738/M-15/N0400F310 CHARL-16/EHRD0050)")
    traffic = read_traffic(tmp_path, navigation=Navigation(FIXES))
    assert longitudes(traffic) == [-0.5, 3, 4.4]
    assert traffic.points()["level"].to_list() == [310] * 3
    assert traffic.details().select("flight_id", "typecode").rows() == [("ABC12-20240501T2350", "B738")]


@pytest.mark.parametrize(
    "other", ["XYZ9-EGLL2359-EHAM-0", "ABC12-EGKK2359-EHAM-0", "ABC12-EGLL2359-EHAM-DOF/240502"]
)
def test_a_delay_of_another_flight_is_named(read, caplog, other):
    assert departures(read(f"{FPL}(DLA-{other})")) == ["01 2350"]
    assert f"1 DLA messages match no plan, and were not applied: {other.partition('-')[0]}" in caplog.text


def test_adexp_updates(read):
    delay = "\n-TITLE IDLA -ARCID ABC12 -IFPLID AA1 -EOBD 240501 -EOBT 1205"
    assert read(EFD + delay).points()["timestamp"].dt.minute().to_list() == [15, 35, 40, 45, 55]
    rerouted = read(EFD + delay.replace("IDLA", "ICHG") + " -ROUTE N0450F250 CHARL")
    assert (longitudes(rerouted), departures(rerouted)) == ([-0.5, 3, 4.8], ["01 1205"])
    assert departures(read(EFD + "\n-TITLE IDEP -ARCID ABC12 -ADEP EGLL -ATD 1211")) == ["01 1211"]
    assert longitudes(read(f"{EFD}\n{EFD} -FLTSTATE CA")) == []


def test_efd(read):
    traffic = read(EFD)
    assert longitudes(traffic) == [-0.5, 2, 3, 4, 4.8]
    assert traffic.points()["altitude"].to_list() == [0, 25000, 25000, 10000, 0]
    assert traffic.points()["timestamp"].dt.minute().to_list() == [0, 20, 25, 30, 40]
    assert traffic.details().select("flight_id", "destination").rows() == [("AA1", "EHAM")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n" + FPL[:60], "line 3: an FPL needs"),
        (FPL.replace("240501", "241301"), "not a date"),
        (EFD[:250], "cut short"),
        (FPL + "(CHG-ABC12-EGLL2350-EHAM-0-15/N0400F310 CHA", "line 7: the CHG has no closing bracket"),
        (FPL + "(DLA-ABC12-EGLL2561-EHAM-0)", "not a date"),
    ],
)
def test_broken_messages(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


UPDATED = FPL + "(DLA-ABC12-EGLL0040-EHAM-0)(CHG-ABC12-EGLL0040-EHAM-0-7/AB1-13/EGLL0100-18/DOF/240502)"


@given(
    st.sampled_from([UPDATED, EFD]), st.integers(0, 450), st.integers(0, 30), st.text("AN019-/ (", max_size=4)
)
def test_a_damaged_message_is_read_or_refused(text, start, length, inserted):
    inbox = Inbox(Navigation(FIXES))
    try:
        inbox.read(text[:start] + inserted + text[start + length :], "message")
    except InputError as error:
        assert "message, line" in str(error)
    else:
        assert (inbox.tables()[0]["latitude"].abs() <= 90).all()


SO6 = """A_B EGLL EHAM A320 235500 000500 100 200 0 ABC12 240501 240502 3090.0 -30.0 3120.0 60.0 77 1 60.1 0
B_C EGLL EHAM A320 000500 001500 200 200 2 ABC12 240502 240502 3120.0 60.0 3120.0 150.0 77 2 55.4 0
"""


def test_so6(read):
    points = read(SO6, "day_m1.so6").points()
    assert points.select("latitude", "longitude", "altitude").rows() == [
        (51.5, -0.5, 10000),
        (52, 1, 20000),
        (52, 2.5, 20000),
    ]
    assert points["timestamp"][1] == datetime(2024, 5, 2, 0, 5, tzinfo=UTC)
    assert read(SO6, "day_m3.so6").tracks()["callsign"].to_list() == ["ABC12"] * 3
    with pytest.raises(InputError, match="line 3"):
        read(SO6 + "C_D EGLL\n")


def test_the_archive(tmp_path):
    points = "ECTRL ID,Sequence Number,Time Over,Flight Level,Latitude,Longitude\n"
    points += "9,1,01-03-2019 10:10:00,200,52,1\n9,0,01-03-2019 10:00:00,0,51.47,-0.46\n"
    (tmp_path / "Flight_Points_Filed_20190301.csv").write_text(points)
    (tmp_path / "Flight_Points_Actual_20190301.csv").write_text(points.replace("52,1", "52,1.1"))
    (tmp_path / "Flight_FIRs_Filed_20190301.csv").write_text("ECTRL ID,Sequence Number,FIR ID\n9,1,EGTTFIR\n")
    (tmp_path / "Route_1903.csv").write_text(
        "Route ID,Sequence Number,Latitude,Longitude\nL1,1,50,1\nL1,2,51,1\n"
    )
    flights = "ECTRL ID,ADEP,ADEP Latitude,ADES,FILED OFF BLOCK TIME,AC Type,Requested FL\n"
    (tmp_path / "Flights_20190301.csv").write_text(
        flights + "9,EGLL,51.47,EHAM,01-03-2019 10:00:00,A320,230\n"
    )
    traffic = read_traffic(tmp_path)
    assert traffic.points()["altitude"].to_list() == [0, 20000]
    assert (
        traffic.points()["timestamp"][0]
        == traffic.tracks()["timestamp"][0]
        == datetime(2019, 3, 1, 10, tzinfo=UTC)
    )
    assert traffic.tracks()["longitude"][1] == 1.1
    assert traffic.flights().table.select("typecode", "origin", "requested_level").rows() == [
        ("A320", "EGLL", 230)
    ]


def test_a_table_of_points_in_any_order(read, caplog):
    traffic = read("Flight ID;Seq;Lat;Lon\nB;10;1,5;4\nA;1;0;0\nB;9;1;3\nA;2;;1\nA;3;0;2\n", "plans.csv")
    assert traffic.points().select("flight_id", "longitude").rows() == [
        ("B", 3),
        ("B", 4),
        ("A", 0),
        ("A", 2),
    ]
    assert "rows 4 (A)" in caplog.text
    with pytest.raises(InputError, match="one sequence number, in A"):
        read("flight_id,sequence,latitude,longitude\nA,0,0,0\nA,1,0,1\nA,0,5,5\n", "plans.csv")


def test_a_schedule(read, caplog):
    text = "callsign,origin,destination,scheduled_at_sfo\nUAL1,SFO,KJFK,2022-12-01 10:00\n"
    flights = read(text + "UAL2,JFK,KSFO,2022-12-01 11:00\nUAL3,QQQQ,SFO,\n", "schedule.csv").flights()
    assert flights.table["flight_id"].to_list() == ["UAL1-20221201T1000", "UAL2-20221201T1100"]
    assert flights.counts_back.tolist() == [False, True]
    assert "UAL3 (QQQQ to SFO)" in caplog.text


def test_real_plans(shared):
    flights = read_traffic([shared / "samples/fpl", shared / "samples/scat"]).flights().table.sort("callsign")
    assert {("GCLP", "EDDK"), ("ENBR", "EHAM"), ("EKCH", "EPPO")} < set(
        flights.select("origin", "destination").rows()
    )
    assert flights.filter(callsign="SAS1755").select("entry_level", "speed").rows() == [(190, 250)]
