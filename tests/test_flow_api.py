"""The HTTP routes for plans and load, against counts known by hand and against the commands."""

import gzip
import json
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
import pytest
from serving import client_of, paused_at
from simulated import START_S, straight
from test_flow import SECTORS, THREE, at, plan
from test_flow_live import AREAS, booking

from foretrack.airspace.volumes import Airspace
from foretrack.live.flow import Flow, FlowSources
from foretrack.routes.predictor import RoutePredictor
from foretrack.server.flow import answers
from foretrack.server.tables import Table

CAPACITIES = pl.DataFrame({"sector": ["W", "E"], "occupancy": [1, 2]})
HOUR = {"start": at(0).isoformat(), "span": "1h", "every": "10m"}


@pytest.fixture(scope="module")
def source():
    """At 12:10, X is in W at 1.25 degrees east and Y is 0.25 short of it. Both fly an eighth of a degree a minute."""
    tracks = pl.concat([straight("X", (0, 0), duration=900), straight("Y", (0.3, -0.5), duration=900)])
    return paused_at(tracks, (START_S + 600) * 1000)


@contextmanager
def serving(source, sources, model="general"):
    flow = Flow(sources, RoutePredictor(model))
    flow.refresh()
    with client_of(replace(source, sectors=sources.sectors, flow=flow)) as client:
        yield client


@pytest.fixture
def client(source):
    with serving(source, FlowSources(Airspace(SECTORS), THREE, areas=AREAS, capacities=CAPACITIES)) as client:
        yield client


def rows(table):
    return json.loads(table.write_json())


def ok(response, model):
    assert response.status_code == 200, response.text
    model.model_validate_json(response.content)
    return response.json()


def load(client, **query):
    return ok(client.get("/api/flow/load", params=HOUR | query), answers.CurrentLoad)


def column(found, sector, name):
    return [row[name] for row in found["counts"] if row["sector"] == sector]


def what_if(client, window=HOUR, **change):
    return ok(client.post("/api/flow/what-if", json=window | {"change": change}), answers.Comparison)


def test_the_load_against_capacity(client):
    found = load(client)
    assert found["basis"] == "predicted"
    assert column(found, "W", "occupancy") == [0, 2, 2, 1, 0, 0]
    assert [(each["sector"], each["start"][11:16], each["end"][11:16]) for each in found["hotspots"]] == [
        ("W", "12:10", "12:30")
    ]
    # The hour before the window counts towards its hourly entries.
    assert column(load(client, start=at(50).isoformat()), "W", "hourly_entries") == [3, 3, 1, 0, 0, 0]
    # The replay's clock is months before the plans, so the window opens on them.
    assert client.get("/api/flow/load").json()["counts"][0]["start"].startswith("2024-05-01T12:00")


def test_merged_sectors_count_a_flight_once_and_nobody_else_sees_it(client):
    before = load(client)
    found = what_if(client, merge=[["W", "E"]], cancel=["C"])
    assert column(found["after"], "W+E", "entries") == [0, 2, 0, 0, 0, 0]
    assert column(found["after"], "W+E", "occupancy") == [0, 2, 2, 1, 0, 0]
    assert found["after"]["positions"] == [
        {"sector": "W+E", "sectors": ["E", "W"], "entries": None, "occupancy": 1}
    ]
    assert found["moved"] == ["C"]
    assert found["before"]["counts"] == before["counts"]
    roomy = what_if(client, merge=[["W", "E"]], capacities=[{"sector": "W+E", "occupancy": 3}])
    assert (max(column(roomy["after"], "W+E", "occupancy")), roomy["after"]["hotspots"]) == (3, [])
    assert load(client) == before


def test_the_flights_behind_a_count(client):
    focus = {"start": at(20).isoformat(), "end": at(30).isoformat()}
    found = ok(client.get("/api/flow/flights", params=focus | {"sector": "W"}), answers.RoutedFlights)[
        "flights"
    ]
    assert [(each["flight_id"], each["entered_at"][11:16]) for each in found] == [
        ("B", "12:14"),
        ("C", "12:21"),
    ]
    assert (found[0]["planned"][0], found[0]["predicted"][-1], found[0]["apart_nm"]) == ([0, 0], [4, 0], 0)
    change = {"reservations": rows(booking(end=20)), "detour": True}
    moved = ok(client.post("/api/flow/what-if/flights", json={"change": change}), answers.RoutedFlights)[
        "flights"
    ]
    assert [each["flight_id"] for each in moved] == ["A", "B"]
    assert max(latitude for _, latitude in moved[0]["changed"]) > 1.05
    empty = {"sector": "W", "start": at(100).isoformat(), "end": at(110).isoformat()}
    assert client.get("/api/flow/flights", params=empty).json() == {"total": 0, "flights": []}


def test_updates_are_for_everyone_until_released(client):
    update = {"plans": rows(plan("A", 40)), "reservations": rows(booking("tra"))}
    status = ok(client.post("/api/flow/updates", json=update), answers.Updated)["status"]
    assert (status["posted_flights"], status["posted_areas"]) == (1, ["TRA"])
    assert column(load(client), "W", "entries") == [0, 1, 1, 0, 0, 1]
    route = ok(client.get("/api/flow/routes", params={"flight_id": "A"}), Table[answers.RoutePoint])["rows"]
    assert route[0]["timestamp"].startswith("2024-05-01T12:40:00")
    assert ok(client.delete("/api/flow/updates"), answers.FlowStatus)["reservations"] == []
    assert column(load(client), "W", "entries") == [0, 2, 1, 0, 0, 0]


def test_without_plans_the_forecasts_are_counted(source):
    with serving(source, FlowSources(Airspace(SECTORS))) as client:
        found = ok(client.get("/api/flow/load"), answers.CurrentLoad)
        assert (found["basis"], found["counts"][0]["start"][11:16]) == ("forecasts", "12:10")
        # From 12:12 to 12:16 both are in W. X was there already, so only Y enters.
        assert max(column(found, "W", "occupancy")) == 2
        assert sum(column(found, "W", "entries")) == pytest.approx(1, abs=0.1)
        assert sum(column(found, "E", "entries")) == pytest.approx(2, abs=0.2)
        merged = what_if(client, {}, merge=[["W", "E"]])["after"]
        assert sum(column(merged, "W+E", "entries")) == pytest.approx(1, abs=0.1)
        assert client.get("/api/flow/load", params={"basis": "plans"}).status_code == 409
    far = {"features": [AREAS["features"][1]]}
    with serving(source, FlowSources()) as client:
        assert "--sectors" in client.get("/api/flow/load").json()["detail"]
        assert client.get("/api/flow").json()["sectors"] == 0
        elsewhere = ok(
            client.post("/api/load", json={"plans": rows(THREE), "sectors": far}), answers.PostedLoad
        )
        assert "no flight enters a sector" in elsewhere["notices"][-1]


def test_an_empty_sky_has_no_load():
    later = paused_at(
        pl.concat([straight("X", duration=60), straight("Y", delay=590)]), (START_S + 500) * 1000
    )
    with serving(later, FlowSources(Airspace(SECTORS), areas=AREAS)) as client:
        assert client.get("/api/picture").json()["aircraft"]["flight_id"] == []
        found = what_if(client, {}, merge=[["W", "E"]], reservations=rows(booking()), detour=True)
        assert column(found["after"], "W+E", "occupancy") == [0] * 15


def test_a_posted_what_if_needs_nothing_on_the_server(client):
    posted = {"plans": rows(plan("Q", 0)), "sectors": SECTORS, "every": "10m"}
    change = {"flights": [{"flight_id": "Q", "departure_at": at(20).isoformat()}]}
    found = ok(client.post("/api/what-if", json=posted | {"change": change}), answers.Comparison)
    assert column(found["before"], "W", "entries") == [1, 0, 0, 0]
    assert column(found["after"], "W", "entries") == [0, 0, 1, 0]
    assert client.get("/api/flow").json()["flights"] == 3


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/api/routes", {}, "give plans"),
        ("/api/routes", [], "a JSON object"),
        ("/api/routes", {"plans": rows(plan("A", 0, latitude=91))}, "$[0].latitude"),
        ("/api/routes", {"plans": rows(THREE.rename({"altitude": "height"}))}, "height"),
        ("/api/load", {"plans": rows(THREE), "every": "soon"}, "not a duration"),
        ("/api/load", {"plans": rows(pl.concat([plan("A", 0), plan("B", 10**5)])), "every": "1s"}, "counts"),
        ("/api/load", {"plans": rows(THREE.drop("timestamp"))}, "no flight has a clock"),
        ("/api/load", {"plans": rows(THREE), "sectors": {"features": []}}, "no polygon"),
        ("/api/flow/updates", {"flights": [{"flight_id": "Z", "weight": 2}]}, "no such flight: Z"),
        ("/api/flow/what-if", {"change": {"capacities": [{"sector": "Z", "entries": 1}]}}, "no sector"),
        ("/api/flow/updates", {"cancel": ["Z"]}, "no such flight"),
        ("/api/flow/updates", {"reservations": rows(booking(end=-5))}, "not after the start"),
        ("/api/flow/updates", {"plans": rows(plan("A", 0)[:1])}, "two points"),
        ("/api/flow/what-if", {"change": {"merge": [["W", "X"]]}}, "no sector X"),
        ("/api/flow/what-if", {"change": {"merge": [["W", "E"], ["E", "W"]]}}, "merged once"),
        ("/api/flow/what-if", {"change": {"free": ["X"]}}, "no area is called X"),
        ("/api/flow/what-if", {"change": {}, "span": "999d", "every": "1s"}, "counts"),
        ("/api/flow/what-if", {"change": {"cancel": ["A"]}, "basis": "forecasts"}, "no plans"),
    ],
)
def test_bad_requests_name_their_cause(client, path, body, cause):
    response = client.post(path, json=body)
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_many_points_may_come_packed_with_numbers_for_ids_and_times(client):
    noon = int(at(0).timestamp())
    points = [
        {
            "flight_id": 7,
            "sequence": step,
            "latitude": 0,
            "longitude": step / 3000,
            "altitude": 35000,
            "timestamp": noon + step / 5,
        }
        for step in range(12_001)
    ]
    headers = {"content-type": "application/json", "content-encoding": "gzip"}
    body = gzip.compress(json.dumps({"plans": points}).encode())
    stays = ok(client.post("/api/load", content=body, headers=headers), answers.PostedLoad)["sequences"]
    assert [(stay["flight_id"], stay["sector"], stay["left_at"][11:19]) for stay in stays] == [
        ("7", "W", "12:20:00"),
        ("7", "E", "12:30:00"),
    ]


def test_a_path_is_never_opened(client, tmp_path):
    THREE.write_csv(plans := tmp_path / "plans.csv")
    (sectors := tmp_path / "sectors.geojson").write_text(json.dumps(SECTORS))
    for body in (
        {"plans": str(plans)},
        {"plans": [str(plans)]},
        {"plans": rows(THREE), "sectors": str(sectors)},
        {"plans": rows(THREE), "areas": str(sectors)},
        {"plans": rows(THREE), "model": "sfo-zoa"},
    ):
        assert client.post("/api/load", json=body).status_code == 422


def test_real_plans_give_the_commands_results_and_the_roll_out_mixes_them(source, shared, run, tmp_path):
    data = shared / "data/sfo"
    flights = pl.read_parquet(data / "validation/flights").select(
        "flight_id",
        "callsign",
        "typecode",
        "origin",
        "destination",
        departure_at=pl.from_epoch("scheduled_at_sfo"),
    )
    plans = pl.read_parquet(data / "validation/plans").with_columns(
        pl.col("latitude", "longitude").cast(float)
    )
    flights = flights.join(plans, on="flight_id", how="semi").sort("departure_at", "flight_id").head(40)
    plans = plans.join(flights, on="flight_id", how="semi", maintain_order="left")
    plans.write_parquet(tmp_path / "plans.parquet")
    flights.write_parquet(tmp_path / "flights.parquet")

    def command(*arguments):
        given = (tmp_path / "plans.parquet", "--flights", tmp_path / "flights.parquet", "--model", "sfo-zoa")
        assert run(arguments[0], *given, *arguments[1:], "--out", tmp_path / "out.json").code == 0
        return json.loads((tmp_path / "out.json").read_text())

    def counts(found):
        return [{name: row[name] for name in row if name != "hourly_entries"} for row in found["counts"]]

    routes, counted = command("route"), command("load", "--sectors", data / "sectors.geojson")
    kept = command("load", "--sectors", data / "sectors.geojson", "--keep-plans")
    assert counted != kept
    sources = FlowSources(Airspace(data / "sectors.geojson"), plans, flights)
    with serving(source, sources, "sfo-zoa") as client:
        posted = {"plans": rows(plans), "flights": rows(flights)}
        assert ok(client.post("/api/routes", json=posted), Table[answers.RoutePoint])["rows"] == routes
        assert counts(ok(client.post("/api/load", json=posted), answers.PostedLoad)) == counted

        def current(like, **query):
            span = f"{15 * len({row['start'] for row in like})}m"
            return counts(load(client, start=like[0]["start"], span=span, every="15m", **query))

        assert current(counted) == counted
        assert current(kept, basis="plans") == kept
        assert client.put("/api/flow/rollout", json={"share": 0}).json()["predicted_flights"] == 0
        assert current(kept) == kept
        client.put("/api/flow/rollout", json={"callsign": ["UAL"]})
        served = client.get("/api/flow/routes", params={"flight_id": flights["flight_id"].to_list()}).json()[
            "rows"
        ]
        united = set(flights.filter(pl.col("callsign").str.starts_with("UAL"))["flight_id"])
        modelled = {row["flight_id"] for row in routes if row["source"] == "model"}
        assert (
            {row["flight_id"] for row in served if row["source"] == "model"} == modelled & united != modelled
        )
