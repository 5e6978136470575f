"""The alert history, and the webhook whose outbox it is."""

import json
import logging
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from loopback import Service, until
from simulated import START

from foretrack.errors import InputError
from foretrack.live import webhook
from foretrack.live.history import History, HistoryError
from foretrack.live.webhook import Webhook

HTML = "<img src=x onerror=alert(1)>'; DROP TABLE alerts; --"


def alerts(*numbers, lasted_s=10, score=3.5):
    """Simulated alerts, a minute apart."""
    rows = [
        {
            "flight_id": f"F{number}",
            "kind": ("emergency", "deviation")[number % 2],
            "raised_at": (raised_at := START + timedelta(minutes=number, microseconds=number)),
            "ended_at": raised_at + timedelta(seconds=lasted_s),
            "callsign": HTML if number else None,
            "score": score,
            "reason": f"lasted {lasted_s} s",
            "latitude": 48.5,
            "longitude": -2.25,
            "altitude": None if number else 35000.0,
        }
        for number in numbers
    ]
    return pl.DataFrame(rows)


def as_given(found):
    return pl.DataFrame([asdict(alert) for alert in found]).drop("id", "acknowledged_at").sort("raised_at")


@pytest.fixture
def history():
    with closing(History()) as history:
        yield history


def test_an_update_keeps_the_id_and_the_acknowledgement(history):
    history.save(alerts(0, 1))
    acknowledged_at = history.acknowledge(2).acknowledged_at
    updated, new = history.save(alerts(1, 2, lasted_s=70, score=4.0))
    assert (updated.id, updated.score, updated.reason, new.id) == (2, 4, "lasted 70 s", 3)
    assert updated.acknowledged_at == history.acknowledge(2).acknowledged_at == acknowledged_at is not None
    assert history.acknowledge(2, False).acknowledged_at is None
    assert history.acknowledge(4) is history.get(10**30) is None


def test_queries(history):
    history.save(alerts(*range(10)))
    history.acknowledge(4)

    def flights(**wanted):
        return "".join(alert.flight_id[1:] for alert in history.find(**wanted))

    assert flights(limit=3, offset=2) == "765"
    assert flights(since="2024-03-04T12:02:05Z", until="2024-03-04T12:04:30Z") == "432"
    assert flights(acknowledged=True) == "3"
    assert flights(acknowledged=False, kind="deviation") == "9751"
    assert flights(flight_id="' OR 1 --") == ""
    assert as_given(history.find()).equals(alerts(*range(10)))
    with pytest.raises(InputError, match="a page holds"):
        history.find(limit=-1)


def test_a_full_disk_loses_nothing_that_was_stored(history):
    history.save(alerts(0))
    history._database.execute("PRAGMA max_page_count = 12")
    with pytest.raises(HistoryError, match="full"):
        history.save(alerts(*range(1000), lasted_s=99))
    assert as_given(history.find()).rows() == alerts(0).rows()


def test_files_that_are_not_ours_are_refused_and_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine" * 100)
    History(tmp_path / "newer").close()
    for name, statement in {"other": "CREATE TABLE alerts (x)", "newer": "PRAGMA user_version = 2"}.items():
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(statement)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name, why in {"notes": "not a database", "other": "another program", "newer": "format 2"}.items():
        with pytest.raises(InputError, match=why):
            History(tmp_path / name)
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


SAVING_FOR_EVER = """
import itertools, sys, polars as pl
from foretrack.live.history import History
history, alert = History(sys.argv[1]), pl.read_parquet(sys.argv[2])
for number in itertools.count():
    [saved] = history.save(alert.with_columns(flight_id=pl.lit(str(number))), announce=True)
    print(history.acknowledge(saved.id).id, flush=True)
"""


def test_nothing_is_lost_when_the_process_is_killed(tmp_path):
    alerts(1).write_parquet(tmp_path / "alert")
    command = [sys.executable, "-c", SAVING_FOR_EVER, tmp_path / "alerts.db", tmp_path / "alert"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        told = [int(process.stdout.readline()) for _ in range(20)]
        process.kill()
        told += map(int, process.stdout)
    with closing(History(tmp_path / "alerts.db")) as history:
        assert all(history.get(number).acknowledged_at for number in told)
        assert history.next_undelivered().id == 1


def test_a_history_of_format_1_opens_whole(tmp_path):
    """Never regenerate the file: it stands for those that users have."""
    path = shutil.copy(Path(__file__).parent / "stored/alerts-1.sqlite", tmp_path)
    with closing(History(path)) as history:
        assert as_given(history.find()).equals(alerts(0, 1, 2))
        assert [alert.id for alert in history.find(acknowledged=True)] == [2]
        assert history.next_undelivered().id == 3
        assert [alert.id for alert in history.save(alerts(2, 3))] == [3, 4]


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr(webhook, "WAITS_S", (0.02, 0.05))
    monkeypatch.setattr(webhook, "LOOK_EVERY_S", 0.01)
    with closing(Service()) as service:
        yield service


def posted(service):
    return [json.loads(request.body)["flight_id"] for request in service.requests]


def test_only_new_alerts_are_posted_and_each_once(service, history):
    history.save(alerts(0))
    with closing(Webhook(service.url, history)) as hook:
        history.save(alerts(0, 1), announce=True)
        until(lambda: hook.delivered == 1)
        history.save(alerts(1, 2, lasted_s=70), announce=True)
        until(lambda: hook.delivered == 2)
    assert posted(service) == ["F1", "F2"]
    body = json.loads(service.requests[0].body)
    assert (body["id"], body["callsign"], body["raised_at"]) == (2, HTML, "2024-03-04T12:01:00.000001Z")
    assert service.requests[0].headers["Content-Type"] == "application/json"


def test_failures_are_retried_in_order_and_the_url_stays_secret(service, history, caplog):
    caplog.set_level(logging.INFO)
    service.script(None, 500, (307, {"Location": "/elsewhere"}, b""), (429, {"Retry-After": "0.3"}, b""), 204)
    history.save(alerts(0, 1), announce=True)
    with closing(Webhook(f"http://me:s3cr3t@{service.address}/s3cr3t?key=s3cr3t", history)) as hook:
        until(lambda: hook.delivered == 2)
    assert posted(service) == ["F0"] * 5 + ["F1"]
    assert service.requests[4].at - service.requests[3].at > 0.25
    assert {request.path for request in service.requests} == {"/s3cr3t?key=s3cr3t"}
    assert len({request.headers["Idempotency-Key"] for request in service.requests}) == 2
    assert "HTTP 500" in caplog.text and "s3cr3t" not in caplog.text and service.address not in caplog.text
    assert hook.problem == ""


def test_a_restart_sends_what_was_left_and_no_more(service, tmp_path):
    service.script(200)
    service.answer = lambda _: 503
    with closing(History(tmp_path / "alerts.db")) as history, closing(Webhook(service.url, history)) as hook:
        history.save(alerts(0, 1), announce=True)
        until(lambda: "HTTP 503" in hook.problem)
    service.requests.clear()
    service.answer = lambda _: 200
    with closing(History(tmp_path / "alerts.db")) as history, closing(Webhook(service.url, history)) as hook:
        until(lambda: hook.delivered)
        assert posted(service) == ["F1"] and history.next_undelivered() is None


def test_an_alert_that_is_refused_holds_up_no_other(service, history, caplog):
    service.script(422)
    history.save(alerts(0, 1), announce=True)
    with closing(Webhook(service.url, history)) as hook:
        until(lambda: hook.delivered)
    assert posted(service) == ["F0", "F1"] and "alert 1 is not sent again" in caplog.text


def test_an_alert_is_not_sent_again_while_the_history_cannot_be_written(service, history):
    history.save(alerts(0), announce=True)
    history._database.execute("PRAGMA query_only = ON")
    with closing(Webhook(service.url, history)) as hook:
        until(lambda: "readonly" in hook.problem)
        with history._lock:
            history._database.execute("PRAGMA query_only = OFF")
        until(lambda: hook.delivered)
    assert posted(service) == ["F0"]


def test_a_webhook_must_be_a_web_address(history):
    with pytest.raises(InputError, match=r"^the webhook is not a web address such as https://HOST/PATH$"):
        Webhook("file:///s3cr3t", history)
