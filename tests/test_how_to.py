"""Runs the commands of each how-to page as written, on simulated inputs."""

import json
import re
import shlex
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from simulated import START, arrivals, straight

PAGES = Path(__file__).parents[1] / "docs" / "how-to"


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def follow_page(name):
        text = "".join(re.findall(r"```sh\n(.*?)```", (PAGES / name).read_text(), re.DOTALL))
        outcomes = []
        for line in text.replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            outcomes.append(run(*arguments))
            assert (program, outcomes[-1].code) == ("foretrack", 0), (line, outcomes[-1].err)
        return outcomes

    return follow_page


def test_one_flight(follow):
    straight(duration=2400, step=20).select(
        Timestamp=pl.col("timestamp").dt.epoch("s"),
        UTC=pl.col("timestamp").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        Callsign=pl.lit("SIM1"),
        Position=pl.format("{},{}", "latitude", "longitude"),
        Altitude=pl.col("altitude").cast(int),
        Speed=450,
        Direction=90,
    ).write_csv("flight.csv")
    checked, *_ = follow("one-flight.md")
    assert "0 of 1 flights have alerts. The highest score is 0." in checked.err
    assert pl.read_csv("forecasts.csv")["issued_at"].n_unique() == 9
    assert "12:20" in Path("forecast.html").read_text()


def test_airport(follow):
    for folder in ("history", "yesterday"):
        Path(folder).mkdir()
    arrivals(40).write_parquet("history/march.parquet")
    squawk = pl.when(flight_id="F003").then(pl.lit("7700"))
    day = arrivals(6, seed=1).with_columns(pl.col("timestamp") + timedelta(days=1), squawk=squawk)
    day.with_columns(pl.col("flight_id").str.replace("F", "Y")).write_csv("yesterday/tracks.csv")
    *_, evaluated = follow("airport.md")
    ranking = pl.read_csv("flights.csv")
    assert ranking.height == 6
    assert ranking.filter(pl.col("kinds").str.contains("emergency"))["flight_id"].to_list() == ["Y003"]
    assert "home.forecast" in evaluated.out


def test_hotspots(follow):
    """Twelve flights leave Oslo for Frankfurt within an hour, and pass two sectors that take 6 and 30."""
    names = [f"S{number}" for number in range(12)]
    points = pl.DataFrame(
        {"sequence": [0, 1, 2], "latitude": [60.19, 55, 50.03], "longitude": [11.1, 10, 8.56]}
    )
    pl.DataFrame({"flight_id": names}).join(points, how="cross").write_csv("plans.csv")
    pl.DataFrame(
        {"flight_id": names, "departure_at": [START + timedelta(minutes=5 * n) for n in range(12)]}
    ).with_columns(
        origin=pl.lit("OSL"), destination=pl.lit("FRA"), typecode=pl.lit("A320"), requested_level=350
    ).write_csv("flights.csv")
    features = [
        {
            "type": "Feature",
            "properties": {"name": name, "lower": 245, "upper": 660},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[5, y], [15, y], [15, y + 2], [5, y + 2], [5, y]]],
            },
        }
        for name, y in (("NORTH", 55), ("SOUTH", 53))
    ]
    Path("sectors.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    Path("capacities.csv").write_text("sector,entries\nNORTH,6\nSOUTH,30\n")
    follow("hotspots.md")
    assert pl.read_csv("hotspots.csv")["sector"].to_list() == ["NORTH"]
    assert pl.read_csv("crossings.csv").height == 24
