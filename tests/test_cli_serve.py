"""``serve`` and ``demo`` as users run them."""

import json
import signal
import socket
import time
from contextlib import closing

import loopback
import pytest
from loopback import position, sbs, until
from serving import command
from simulated import straight
from test_server import TRACKS

from foretrack import Monitor, read
from foretrack.errors import InputError, ModelError
from foretrack.learning.modelfile import BUNDLED
from foretrack.server.models import models_by_kind

TOKEN = "a-token-for-these-tests"


def declare_emergency(connection, address):
    began = time.time() - 40
    for second in range(40):
        connection.sendall(sbs(6, address, began + second, squawk="7700"))
        connection.sendall(position(48 + second / 500, began + second, address))


def test_a_kill_loses_no_stored_alert_and_leaves_a_valid_recording(tmp_path):
    store = tmp_path / "store"
    with closing(loopback.Receiver()) as receiver, closing(loopback.Service()) as hook:
        arguments = ("serve", "--feed", f"sbs://{receiver.address}", "--record", store)
        secrets = {"FORETRACK_WEBHOOK": f"{hook.url}/hook-secret"}
        with command(tmp_path, *arguments, **secrets) as (process, client):
            declare_emergency(receiver.accept(), "4CA7B3")
            [alert] = until(lambda: client.get("/api/alerts").json())
            marked = client.put(f"/api/alerts/{alert['id']}/acknowledgement", json={}).json()
            until(lambda: hook.requests)
            until(lambda: 'recorded_fixes_total{source="main"} 40.0' in client.get("/metrics").text, 90)
            process.send_signal(signal.SIGKILL)
        assert read(store).height == 40

        with command(tmp_path, *arguments, **secrets) as (process, client):
            [kept] = client.get("/api/alerts").json()
            assert [kept[key] for key in ("id", "raised_ms", "acknowledged_ms")] == [
                marked[key] for key in ("id", "raised_ms", "acknowledged_ms")
            ]
            declare_emergency(receiver.accept(), "4CA7B4")
            until(lambda: len(client.get("/api/alerts").json()) == 2)
            until(lambda: 'fixes_total{source="main"} 40.0' in client.get("/metrics").text)
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
    assert sorted(read(store)["icao24"].value_counts().rows()) == [("4ca7b3", 40), ("4ca7b4", 40)]
    log = (tmp_path / "serve.log").read_text()
    assert "hook-secret" not in log and "Traceback" not in log


def test_a_replay_raises_detects_alerts_and_ends_cleanly_on_ctrl_c(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for file, flight in zip(files, TRACKS.partition_by("flight_id"), strict=True):
        flight.write_csv(file)
    arguments = ("serve", "--replay", *files, "--speed", "300")
    with command(tmp_path, *arguments, FORETRACK_TOKEN=TOKEN) as (process, client):
        assert client.get("/api/alerts").status_code == 401
        client.post("/api/login", json={"token": TOKEN})
        with client.stream("GET", "/api/stream") as stream:
            lines = stream.iter_lines()
            next(
                line
                for line in lines
                if line.startswith("data") and json.loads(line[6:])["feed"]["state"] == "ended"
            )
            served = [
                (alert["flight_id"], alert["kind"], alert["raised_ms"])
                for alert in client.get("/api/alerts").json()
            ]
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
    expected = Monitor().detect(files)
    assert (
        served[::-1]
        == expected.select("flight_id", "kind", expected["raised_at"].dt.epoch("ms")).rows()
        != []
    )
    log = (tmp_path / "serve.log").read_text()
    assert TOKEN not in log and "Traceback" not in log and not list(tmp_path.rglob("*.sqlite"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("serve", "either --replay"),
        ("serve --replay a.csv --feed aircraft.json", "either --replay"),
        ("serve --feed aircraft.json --loop", "are for --replay"),
        ("serve --replay a.csv --host 0.0.0.0", "needs a token"),
        ("serve --replay a.csv --allow-host radar.example.org", "needs a token"),
        ("serve --replay a.csv --token-file short.txt", "the token must be 16"),
        ("serve --replay a.csv --token-file empty.txt", "the token must be 16"),
        ("serve --replay missing.csv", "missing.csv: no such file"),
        ("serve --replay short.txt", "short.txt: "),
        ("serve --replay a.csv --alerts a.csv", "is named twice"),
        ("serve --replay a.csv --speed 0", "the speed must be above 0"),
        ("serve --replay a.csv --model nameless", "the bundled models are"),
        ("serve --feed nothing", "sbs://HOST"),
        ("demo oslo", "paris and sfo"),
        ("demo sfo .", "holds no month"),
    ],
)
def test_what_cannot_start_says_why(run, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORETRACK_TOKEN", raising=False)
    straight().write_csv("a.csv")
    (tmp_path / "short.txt").write_text("hunter2\n")
    (tmp_path / "empty.txt").touch()
    outcome = run(*arguments.split(), "--port", 0)
    assert outcome.code == 1 and cause in outcome.err


def test_a_taken_port_is_named_before_anything_is_read(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = run("serve", "--replay", "missing.csv", "--port", port)
    assert outcome.code == 1 and f"port {port} is taken" in outcome.err


def test_each_model_serves_its_own_kinds(tmp_path):
    file = str(BUNDLED / "sfo-terminal.anomaly")
    assert models_by_kind(["sfo-enroute"]) == {
        "forecast": "sfo-enroute",
        "anomaly": "general",
        "route": "general",
    }
    assert models_by_kind([file, "sfo-zoa"]) == {"forecast": "general", "anomaly": file, "route": "sfo-zoa"}
    with pytest.raises(InputError, match="both forecast models"):
        models_by_kind(["sfo-terminal", "sfo-enroute"])
    (damaged := tmp_path / "model").write_text("no model")
    with pytest.raises(ModelError, match="is damaged"):
        models_by_kind([str(damaged)])


def test_the_san_francisco_demo_shows_the_site_models(shared, tmp_path):
    with command(tmp_path, "demo", "sfo", shared / "data" / "sfo", "--no-browser") as (_, client):
        sources = client.get("/api/sources").json()
        assert [source["forecast_model"] for source in sources] == ["sfo-enroute", "sfo-terminal"]
        for source in sources:
            aircraft = client.get("/api/picture", params={"source": source["id"]}).json()["aircraft"]
            assert sum(map(bool, aircraft["vector"])) >= 5 and any(aircraft["callsign"])
        assert client.get("/api/sectors").json()["illustrative"] is False


def test_the_san_francisco_demo_says_what_to_do_if_it_cannot_fetch(run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with closing(loopback.Service()) as mirror:
        mirror.answer = lambda _: 404
        outcome = run("demo", "sfo", "--base-url", mirror.url, "--port", 0)
    assert outcome.code == 1 and "foretrack demo sfo FOLDER" in outcome.err
    assert "sfomuseum-data-flights-2022-12" in mirror.requests[0].path
