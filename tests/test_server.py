"""The live routes, on simulated flights."""

import json
import socket
from dataclasses import replace

import httpx
import numpy as np
import polars as pl
import pytest
from loopback import until
from prometheus_client.parser import text_string_to_metric_families
from serving import client_of, listening, paused_at, watching
from simulated import START_S, km_between, straight

from foretrack.airspace.volumes import Airspace
from foretrack.feeds.feed import Batch, FeedStatus
from foretrack.live.history import History, HistoryError
from foretrack.live.sky import Sky
from foretrack.readers import read
from foretrack.server import sources, streaming
from foretrack.server.wire import LivePicture

START_MS = START_S * 1000
MARKUP = "<IMG SRC=X ONERROR=ALERT(1)>\n\ndata: 1"
KM_A_MINUTE = 450 * 1.852 / 60


def emergency(name="B", **options):
    """Squawks 7700 from 200 s on."""
    flight = straight(name, (49.0, 2.0), **options)
    return flight.with_columns(squawk=pl.when(pl.int_range(pl.len()) >= 40).then(pl.lit("7700")))


TRACKS = pl.concat([straight().with_columns(callsign=pl.lit("SAS1")), emergency()], how="diagonal")


class Scripted:
    def __init__(self, *batches):
        self.batches, self.now_ms, self.state = list(batches), START_MS, FeedStatus("scripted", "live")

    def take(self):
        batch = self.batches.pop(0) if self.batches else Batch(read(TRACKS).clear(), self.now_ms)
        self.now_ms = batch.now_ms
        return batch

    def status(self):
        return self.state


def fed(tracks, first_s, last_s):
    chosen = pl.col("timestamp").dt.epoch("s").is_between(START_S + first_s, START_S + last_s)
    return Batch(read(tracks).filter(chosen), START_MS + 1000 * last_s)


def figures(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {sample.name: sample.value for family in families for sample in family.samples}


@pytest.fixture
def service():
    return paused_at(TRACKS, START_MS + 300_000)


@pytest.fixture
def client(service):
    with client_of(service) as client:
        yield client


@pytest.mark.parametrize("longitude", [2.0, 179.25, 178.9])
def test_trails_and_vectors_lie_on_the_flight_also_across_the_antimeridian(longitude):
    service = paused_at(straight(start=(48.0, longitude)), START_MS + 300_000)
    picture = LivePicture.model_validate_json(client_of(service).get("/api/picture").content, strict=True)
    aircraft = picture.aircraft
    assert (picture.now_ms, aircraft.fix_ms, aircraft.groundspeed) == (
        START_MS + 300_000,
        [picture.now_ms],
        [450],
    )

    def km_from_start(offsets):
        assert max(map(abs, offsets)) < 10_000
        points = np.reshape(offsets, (-1, 2)) * 1e-4 + [aircraft.latitude[0], aircraft.longitude[0]]
        return km_between(points.T, np.broadcast_to([48.0, longitude], points.shape).T)

    assert km_from_start(aircraft.vector[0]) == pytest.approx([6 * KM_A_MINUTE, 7 * KM_A_MINUTE], abs=1.5)
    assert np.diff(km_from_start(aircraft.trail[0])) == pytest.approx([KM_A_MINUTE / 4] * 7, abs=0.03)


def test_an_empty_sky_and_a_lone_fix_are_pictures_too():
    service = watching(Scripted(fed(TRACKS, -9, -1), fed(TRACKS, 0, 0)))
    client = client_of(service)
    empty = LivePicture.model_validate(client.get("/api/picture").json())
    assert (empty.aircraft.flight_id, empty.error) == ([], None)
    assert client.get("/api/sources").json()[0]["bounds"] is None
    service.main.watch.cycle()
    lone = LivePicture.model_validate(client.get("/api/picture").json())
    assert (lone.aircraft.trail, lone.aircraft.vector, lone.error) == ([[], []], [[], []], None)
    assert client.get("/api/flight?flight_id=A").json()["forecast"] == []


def test_a_pair_flying_head_on_is_a_conflict():
    tracks = pl.concat([straight(start=(0.0, 0.0)), straight("B", (0.0, 1.6), 270)])
    [conflict] = client_of(paused_at(tracks, START_MS + 300_000)).get("/api/picture").json()["conflicts"]
    assert {conflict["flight_id"], conflict["other_id"]} == {"A", "B"}
    assert (conflict["at_ms"] - START_MS) / 1000 == pytest.approx(0.8 * 60 / 450 * 3600, abs=20)


def test_a_flight_has_its_fixes_and_forecast(client):
    detail = client.get("/api/flight", params={"flight_id": "A"}).json()
    assert [fix["time_ms"] for fix in detail["track"]] == list(range(START_MS, START_MS + 300_001, 5000))
    assert [point["horizon"] for point in detail["forecast"]] == list(range(10, 601, 10))
    assert client.get("/api/flight", params={"flight_id": "none"}).status_code == 404
    assert client.get("/api/picture", params={"source": "none"}).status_code == 404


def test_an_acknowledgement_outlasts_a_seek_which_hides_later_alerts(service, client):
    def seek(seconds):
        client.patch("/api/replay", json={"seek_ms": START_MS + seconds * 1000}).raise_for_status()
        service.main.watch.cycle()
        return client.get("/api/picture").json()

    before = client.get("/api/picture").json()
    [alert] = client.get("/api/alerts").json()
    assert (alert["flight_id"], alert["acknowledged_ms"]) == ("B", None)
    marked = client.put(f"/api/alerts/{alert['id']}/acknowledgement", json={}).json()
    assert marked["acknowledged_ms"] and client.get("/api/alerts?acknowledged=false").json() == []
    early = seek(100)
    assert early["run"] != before["run"] and early["alerts_version"] != before["alerts_version"]
    assert client.get("/api/alerts").json() == []
    seek(300)
    assert client.get("/api/alerts").json() == [marked]
    assert client.put(f"/api/alerts/{10**30}/acknowledgement", json={}).status_code == 404


@pytest.mark.parametrize("change", [{"speed": 0}, {"speed": 1e9}, {"seek_ms": "soon"}, {"file": "a.csv"}])
def test_a_bad_change_to_a_replay_is_refused_in_words(client, change):
    answer = client.patch("/api/replay", json=change)
    assert answer.status_code == 422 and next(iter(change)) in answer.json()["detail"]


def test_a_dead_feed_shows_in_picture_health_and_metrics():
    feed = Scripted(fed(TRACKS, 0, 60))
    service = watching(feed)
    client = client_of(service)
    assert client.get("/health").status_code == 200
    assert (figures(client)["foretrack_feed_up"], figures(client)["foretrack_aircraft"]) == (1, 2)
    assert client.patch("/api/replay", json={"paused": True}).status_code == 409
    feed.state = replace(feed.state, state="dead", detail="connection refused")
    service.main.watch.cycle()
    assert client.get("/api/picture").json()["feed"]["state"] == "dead"
    health = client.get("/health")
    assert health.status_code == 503 and "connection refused" in health.json()["sources"][0]["error"]
    assert (figures(client)["foretrack_feed_up"], figures(client)["foretrack_healthy"]) == (0, 0)


def test_a_failing_cycle_shows_still_records_and_recovers(monkeypatch):
    class Recorder(list):
        add, problem, fixes = list.append, "", 0

    recorder = Recorder([None])
    service = watching(Scripted(*(fed(TRACKS, at, at + 29) for at in range(0, 180, 30))), recorder=recorder)
    client, watch, advance = client_of(service), service.main.watch, Sky.advance
    spoiled = watch._sky
    monkeypatch.setattr(
        Sky, "advance", lambda sky, batch: {}["secret"] if sky is spoiled else advance(sky, batch)
    )
    for _ in range(3):
        watch.cycle()
    health = client.get("/health")
    assert health.status_code == 503 and health.json()["sources"][0]["error"] == "monitoring failed: KeyError"
    assert client.get("/api/picture").json()["error"] == "monitoring failed: KeyError"
    assert len(recorder) == 5 and figures(client)["foretrack_failed_cycles_total"] == 3
    watch.cycle()
    assert client.get("/health").status_code == 200
    assert client.get("/api/picture").json()["now_ms"] == START_MS + 149_000


def test_alerts_that_a_full_disk_refused_are_stored_later(monkeypatch):
    def refuse(*_, **__):
        raise HistoryError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(History, "save", refuse)
        service = watching(Scripted(fed(TRACKS, 0, 300), fed(TRACKS, 301, 400)))
        service.main.watch.cycle()
    client = client_of(service)
    assert "the disk is full" in client.get("/health").text
    service.main.watch.cycle()
    [alert] = client.get("/api/alerts").json()
    assert alert["ended_ms"] == START_MS + 400_000 and client.get("/health").status_code == 200


def test_a_dropped_file_plays_beside_the_main_source_and_leaves_it_alone(client, monkeypatch):
    def drop(name):
        return client.post("/api/sources", params={"name": name}, content=emergency("C").write_csv()).json()

    before = client.get("/api/alerts").json()
    dropped = drop("../../elsewhere\\mine.parquet")
    assert (dropped["name"], dropped["kind"]) == ("mine.parquet", "upload")
    mine = {"source": dropped["id"]}
    client.patch("/api/replay", params=mine, json={"seek_ms": START_MS + 400_000})
    [alert] = until(lambda: client.get("/api/alerts", params=mine).json())
    assert alert["flight_id"] == "C" and client.get("/api/alerts").json() == before
    assert client.get("/api/picture").json()["now_ms"] == START_MS + 300_000

    monkeypatch.setattr(sources, "MOST_UPLOADS", 1)
    second = drop("second.csv")
    assert [source["id"] for source in client.get("/api/sources").json()] == ["main", second["id"]]
    assert client.delete("/api/sources/main").status_code == 404
    assert client.delete(f"/api/sources/{second['id']}").status_code == 204
    assert client.get("/api/picture", params={"source": second["id"]}).status_code == 404


def test_the_map_has_airports_and_sectors(service, client):
    def codes(**view):
        return [airport["icao"] for airport in client.get("/api/airports", params=view).json()]

    assert codes(south=60, north=60.4, west=10.8, east=11.3, limit=1) == ["ENGM"]
    # The package of airports has Brussels 40 km from here.
    assert "EBBR" in codes(south=50.85, north=50.95, west=4.4, east=4.6)
    for east in (-174, 186):
        assert {"NFFN", "NFTF"} <= set(codes(south=-22, north=-16, west=176, east=east))
    ring = [[2, 48], [3, 48], [3, 49], [2, 48]]
    shape = {"type": "Polygon", "coordinates": [ring]}
    service.sectors = Airspace(
        {"type": "Feature", "geometry": shape, "properties": {"name": "UP", "lower": 245}}
    )
    sectors = client.get("/api/sectors").json()
    [volume] = sectors["volumes"]
    assert (sectors["illustrative"], volume["lower_ft"], volume["upper_ft"]) == (False, 24500, None)
    assert set(map(tuple, volume["polygons"][0][0])) == set(map(tuple, ring))


def pictures(response):
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def test_a_callsign_stays_text_in_the_stream():
    service = watching(
        Scripted(Batch(read(straight()).with_columns(callsign=pl.lit(MARKUP)), START_MS + 600_000))
    )
    with listening(service) as url, httpx.stream("GET", f"{url}/api/stream", trust_env=False) as stream:
        assert next(pictures(stream))["aircraft"]["callsign"] == [MARKUP]


def test_a_stalled_client_holds_up_nobody_and_is_cut_off(service, monkeypatch):
    # Pictures so large that a few fill the socket's buffers.
    watch, encode, encoded = service.main.watch, service.main.frames.encode, []
    monkeypatch.setattr(
        service.main.frames, "encode", lambda at: encoded.append(at.cycle) or encode(at) + b" " * 10**6
    )
    monkeypatch.setattr(streaming, "MOST_STREAMS", 2)
    monkeypatch.setattr(streaming, "STALLED_S", 4)
    with (
        listening(service) as url,
        socket.socket() as stalled,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stalled.connect(("127.0.0.1", httpx.URL(url).port))
        stalled.sendall(b"GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        until(lambda: service.streams == 1)
        with client.stream("GET", "/api/stream") as stream:
            assert client.get("/api/stream").status_code == 429
            for picture in pictures(stream):
                assert picture["cycle"] == watch.snapshot.cycle
                if picture["cycle"] == 15:
                    until(lambda: service.streams == 1)
                    break
                watch.cycle()
        until(lambda: service.streams == 0)
        assert encoded == list(range(1, 16))
        stalled.settimeout(30)
        assert sum(map(len, iter(lambda: stalled.recv(1 << 20), b""))) < 8 * 10**6
