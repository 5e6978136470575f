"""Counts, hotspots, clusters and opening schemes, against cases worked out by hand."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from foretrack.errors import InputError
from foretrack.flow.load import SectorLoad
from foretrack.flow.whatif import WhatIf

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


def sector(name, west, east, lower=0):
    ring = [[west, -1], [east, -1], [east, 1], [west, 1], [west, -1]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {
        "type": "Feature",
        "properties": {"name": name, "lower": lower, "upper": 600},
        "geometry": geometry,
    }


SECTORS = {"type": "FeatureCollection", "features": [sector("W", 1, 2), sector("E", 2, 3)]}


def at(minute):
    return NOON + timedelta(minutes=float(minute))


def plan(name, minute, longitudes=(0, 4), latitude=0.0, levels=(350, 350)):
    """A degree every ten minutes: eastbound, it is in W from minute 10 to 20 and in E from 20 to 30."""
    return pl.DataFrame(
        {
            "flight_id": name,
            "sequence": [0, 1],
            "latitude": float(latitude),
            "longitude": [float(each) for each in longitudes],
            "altitude": [100.0 * level for level in levels],
            "timestamp": [at(minute), at(minute + 10 * abs(longitudes[1] - longitudes[0]))],
        }
    )


def column(load, sector, name):
    return load.counts().filter(sector=sector)[name].to_list()


THREE = pl.concat([plan("A", 0), plan("B", 4), plan("C", 11, levels=(300, 380))])


def test_entries_and_occupancy():
    # W holds A 10-20, B 14-24 and C 21-31. C climbs 2,000 ft there.
    load = SectorLoad(THREE, SECTORS, every="10m")
    assert column(load, "W", "start") == [at(10), at(20), at(30), at(40)]
    assert column(load, "W", "entries") == [2, 1, 0, 0]
    assert column(load, "W", "occupancy") == [2, 2, 1, 0]
    assert column(load, "W", "mean_occupancy") == [1.6, 1.3, 0.1, 0]
    assert column(load, "W", "weighted_occupancy") == [2, 2.5, 1.5, 0]
    assert column(load, "E", "entries") == column(load, "E", "entries_high") == [0, 2, 1, 0]
    assert load.sequences().filter(flight_id="C").select("sector", "entered_at", "exit_altitude").rows() == [
        ("W", at(21), 34000),
        ("E", at(31), 36000),
    ]


def test_one_leaving_as_another_enters_is_one_at_a_time():
    load = SectorLoad(pl.concat([plan("A", 0), plan("B", 10)]), SECTORS, every="1h")
    assert column(load, "W", "occupancy") == [1]


def test_a_re_entry_counts_twice_and_the_time_outside_not_at_all():
    there_and_back = pl.concat(
        [plan("A", 0, (0, 2.5)), plan("A", 25, (2.5, 0))[1:].with_columns(sequence=pl.lit(2, pl.Int64))]
    )
    load = SectorLoad(there_and_back, SECTORS, every="10m")
    assert column(load, "W", "entries") == column(load, "W", "occupancy") == [1, 0, 1]


def test_tracks_count_like_plans_and_a_weight_scales():
    flights = pl.DataFrame({"flight_id": ["B"], "weight": [3]})
    load = SectorLoad(THREE.drop("sequence"), SECTORS, flights, every="10m")
    assert column(load, "W", "entries") == [2, 1, 0, 0]
    assert column(load, "W", "weighted_occupancy") == [4, 4.5, 1.5, 0]


@pytest.mark.parametrize(("clock", "minute"), [("departure_at", 0), ("arrival_at", 40)])
def test_a_flights_clock(clock, minute):
    untimed = plan("A", 0).drop("timestamp")
    flights = pl.DataFrame({"flight_id": ["A"], clock: at(minute), "speed": 360.24})
    entered = SectorLoad(untimed, SECTORS, flights).sequences()["entered_at"]
    assert [(time - NOON).total_seconds() for time in entered] == pytest.approx([600, 1200], abs=1)
    with pytest.raises(InputError, match="no flight has a clock"):
        SectorLoad(untimed, SECTORS)


def test_alternatives_give_ranges():
    routes = pl.concat(
        plan(name, 0, latitude=5 * alternative).with_columns(alternative=alternative, probability=chance)
        for name in map(str, range(30))
        for alternative, chance in enumerate((0.7, 0.3))
    )
    counts = SectorLoad(routes, SECTORS, every="1h").counts().row(0, named=True)
    # The binomial of 30 and 0.7 has its deciles at 18 and 24.
    assert counts["entries"] == pytest.approx(21, abs=0.3)
    assert [counts[f"occupancy{end}"] for end in ("_low", "", "_high")] == pytest.approx([18, 21, 24], abs=1)


def test_uncertain_take_offs_spread_the_entries_and_lose_none():
    entries = column(SectorLoad(plan("A", 0), SECTORS, every="10m", clock_spread="10m"), "W", "entries")
    assert sum(entries) == pytest.approx(1, abs=0.02)
    assert max(entries) == pytest.approx(0.34, abs=0.03)


def test_only_the_latest_forecast_counts_and_being_inside_is_no_entry():
    forecasts = pl.DataFrame(
        {
            "flight_id": "A",
            "issued_at": [at(0), at(0), at(15), at(15)],
            "horizon": [0, 1200, 0, 1200],
            "latitude": 0.0,
            "longitude": [0.0, 2.0, 1.5, 3.5],
            "altitude": 35000,
            "radius_90": [0, 5, 0, 5],
        }
    )
    totals = SectorLoad(forecasts, SECTORS, every="1h").totals()
    assert totals.select("sector", "entries", "occupancy").rows() == [("E", 1, 1), ("W", 0, 1)]


def test_hotspots():
    capacities = pl.DataFrame({"sector": ["W", "E"], "occupancy": [1, None], "entries": [None, 2]})
    found = SectorLoad(THREE, SECTORS, every="10m").hotspots(capacities)
    assert found.select("sector", "start", "end", "measure", "load").rows() == [
        ("W", at(10), at(30), "occupancy", 2),
        ("E", at(30), at(50), "entries", 3),
    ]


def test_clusters():
    plans = [
        plan("east", 0.5),
        plan("west", 0.5, (3, 0), 0.05),
        plan("west too", 3, (3, 0), -0.1, (355, 355)),
        plan("above", 0.5, levels=(360, 360)),
        plan("wide", 0.5, latitude=0.3),
    ]
    found = SectorLoad(
        pl.concat(plans).filter(pl.col("flight_id") != "above"), SECTORS, every="1h"
    ).clusters()
    assert found.select("sector", "flight_ids", "closest_nm").rows() == [("W", "east west west too", 3.0)]
    assert SectorLoad(pl.concat([plans[0], *plans[3:]]), SECTORS).clusters().is_empty()


CONFIGURATIONS = pl.DataFrame({"configuration": ["one", "two", "two"], "sectors": ["W+E", "W", "E"]})
CAPACITIES = pl.DataFrame({"sector": ["W", "E", "W+E"], "occupancy": [2, 2, 3]})
RUSH = pl.concat(plan(str(minute), minute) for minute in (0, 62, 63, 74, 75, 130))


def test_the_opening_scheme_splits_for_the_rush_if_there_is_staff():
    load = SectorLoad(RUSH, SECTORS, every="1h")
    scheme = load.opening_scheme(load.compare(CONFIGURATIONS, CAPACITIES))
    assert scheme.select("start", "configuration", "overload").rows() == [
        (at(0), "one", 0),
        (at(60), "two", 0),
        (at(120), "one", 0),
    ]
    staffing = pl.DataFrame({"start": [at(0)], "end": at(180), "positions": 1})
    scheme = load.opening_scheme(load.compare(CONFIGURATIONS, CAPACITIES, staffing))
    assert scheme.select("start", "end", "configuration", "overload").rows() == [(at(0), at(180), "one", 1)]
    with pytest.raises(InputError, match="no configuration can be worked"):
        load.opening_scheme(load.compare(CONFIGURATIONS[1:], CAPACITIES, staffing))


def test_a_flight_enters_joined_sectors_once():
    hourly = pl.DataFrame({"sector": ["W+E"], "entries": [2]})
    assert SectorLoad(THREE, SECTORS, every="1h").compare(CONFIGURATIONS[:1], hourly)[
        "overload"
    ].to_list() == [1]


@pytest.mark.parametrize(
    ("sectors", "message"), [(["W+E", "W", "W"], "each sector once"), (["W+X", "W", "E"], "no sector X")]
)
def test_bad_configurations(sectors, message):
    with pytest.raises(InputError, match=message):
        SectorLoad(THREE, SECTORS).compare(
            CONFIGURATIONS.with_columns(sectors=pl.Series(sectors)), CAPACITIES
        )


def test_what_if_matches_counting_afresh():
    what_if = WhatIf(THREE, SECTORS, every="10m")
    assert what_if.change_plans(plan("B", 4, latitude=5)).is_empty()
    changes = what_if.differences()
    assert what_if.recomputed == ["B"]
    assert changes.filter(sector="W").select("entries_before", "entries").rows() == [(2, 1), (1, 1)]
    what_if.change_plans(flights=pl.DataFrame({"flight_id": ["A"], "departure_at": at(60)}))
    assert what_if.change_plans(plan("D", 7))["entered_at"].to_list() == [at(17), at(27)]
    what_if.cancel(["C"])
    assert what_if.counts().equals(
        SectorLoad(pl.concat([plan("A", 60), plan("D", 7)]), SECTORS, every="10m").counts()
    )
    assert set(what_if.trajectories(["D"])["trajectory"]) == {"planned", "predicted"}


def test_random_traffic_agrees_with_counting_each_second():
    leaves = np.random.default_rng(0).integers(0, 7200, 60)
    load = SectorLoad(
        pl.concat(plan(str(row), second / 60) for row, second in enumerate(leaves)), SECTORS, every="5m"
    )
    for row in load.counts().filter(sector="W").iter_rows(named=True):
        seconds = (row["start"] - NOON).total_seconds() + np.arange(300)[:, None] + 0.5
        assert row["occupancy"] == ((seconds > leaves + 600) & (seconds < leaves + 1200)).sum(axis=1).max()


def test_the_command(run, tmp_path):
    (tmp_path / "sectors.geojson").write_text(json.dumps(SECTORS))
    for name, table in (("plans", RUSH), ("configurations", CONFIGURATIONS), ("capacities", CAPACITIES)):
        table.write_csv(tmp_path / f"{name}.csv", separator=";")
    arguments = ["load", tmp_path / "plans.csv", "--sectors", tmp_path / "sectors.geojson"]
    arguments += [
        part for name in ("configurations", "capacities") for part in (f"--{name}", tmp_path / f"{name}.csv")
    ]
    outcome = run(*arguments)
    assert outcome.out.splitlines()[1].split()[:3] == ["E", "6", "2"]
    assert "Opening scheme" in outcome.out
    assert run(*arguments, "--out", tmp_path / "load.html").code == 0
    assert "Clusters" in (tmp_path / "load.html").read_text()
    far_away = {"features": [sector("W", 50, 51), sector("E", 51, 52)]}
    (tmp_path / "sectors.geojson").write_text(json.dumps(far_away))
    assert "no flight enters a sector" in run(*arguments, "--out", tmp_path / "load.html").err
