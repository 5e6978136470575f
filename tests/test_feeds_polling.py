"""aircraft.json, adsb.lol and OpenSky, played by a server on loopback."""

import gzip
import json
import logging
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from email.utils import formatdate
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from loopback import Service, gather, until
from pytest import approx

from foretrack.errors import InputError
from foretrack.feeds import clocks, polling, web
from foretrack.feeds.listener import Listener, Outage
from foretrack.feeds.opening import open_feed, source_of
from foretrack.files import atomic

SECRET = "s3cr3t"


def aircraft_json(now=None, age=0.5, **changes):
    aircraft = {
        "hex": "4ca7b3",
        "flight": "SAS1    ",
        "lat": 48.0,
        "lon": 2.5,
        "alt_baro": 35000,
        "seen_pos": age,
    }
    return {"now": now or time.time(), "aircraft": [aircraft | changes, {"hex": "3c6444", "seen": 1}]}


def states(fixed_at=None):
    now = int(time.time())
    state = ["4ca7b3", "SAS1    ", "Norway", fixed_at or now - 3, now, 2.5, 48.0, 3048.0, False, 100.0, 90, 0]
    return {"time": now, "states": [[*state, None, 3100, "1000", False, 0]]}


@pytest.fixture(autouse=True)
def service(monkeypatch):
    """Every service's address leads here."""
    with closing(Service()) as service:
        monkeypatch.setenv("FORETRACK_ADSBLOL_URL", service.url)
        monkeypatch.setenv("FORETRACK_OPENSKY_URL", f"{service.url}/api")
        monkeypatch.setenv("FORETRACK_OPENSKY_TOKEN_URL", f"{service.url}/token")
        for name in ("OPENSKY_CLIENT_ID", "OPENSKY_CLIENT_SECRET", "OPENSKY_CREDENTIALS"):
            monkeypatch.delenv(name, raising=False)
        yield service


@pytest.fixture
def listen(monkeypatch):
    for name in ("RECEIVER", "SERVICE"):
        monkeypatch.setattr(polling, name, replace(getattr(polling, name), shortest_s=0, waits_s=(0.05, 0.1)))
    with ExitStack() as feeds:
        yield lambda url, every=0.05: feeds.enter_context(closing(open_feed(url, every=every)))


@pytest.fixture
def account(service, monkeypatch):
    """Only the newest token is good."""
    monkeypatch.setenv("OPENSKY_CLIENT_ID", "someone-api-client")
    monkeypatch.setenv("OPENSKY_CLIENT_SECRET", SECRET)
    service.tokens, service.lifetime_s, service.headers = [], 1800, {}

    def answer(request):
        if request.path != "/token":
            is_good = request.headers.get("Authorization") == f"Bearer {service.tokens[-1]}"
            return (200, service.headers, states()) if is_good else 401
        form = {
            "grant_type": "client_credentials",
            "client_id": "someone-api-client",
            "client_secret": SECRET,
        }
        if dict(parse_qsl(request.body.decode())) != form:
            return 401, {}, request.body
        service.tokens.append(f"{SECRET}-token-{len(service.tokens)}")
        return {"access_token": service.tokens[-1], "expires_in": service.lifetime_s}

    service.answer = answer


def poll(url):
    return next(source_of(url).listen(threading.Event()))


def test_a_fix_that_each_poll_repeats_is_given_once(service, listen):
    fixed_at = time.time() - 1
    service.answer = lambda _: aircraft_json(age=round(time.time() - fixed_at, 1))
    feed = listen(f"{service.url}/tar1090/")
    until(lambda: len(service.requests) > 4)
    batch = feed.take()
    assert batch.tracks.select("icao24", "callsign", "altitude").rows() == [("4ca7b3", "SAS1", 35000)]
    assert batch.tracks["timestamp"][0].timestamp() == approx(fixed_at, abs=0.1, rel=0)
    assert not batch.repeats_positions
    assert (feed.status().state, feed.status().dropped) == ("live", 0)
    assert service.requests[0].path == "/tar1090/data/aircraft.json"


def test_late_future_and_nameless_fixes_are_dropped(service, listen):
    unfit = [aircraft_json(age=20, lat=47), aircraft_json(age=-3600), aircraft_json(hex="<img>")]
    service.script(aircraft_json(age=3), *unfit, aircraft_json(age=0, lat=48.1))
    service.answer = lambda _: {"now": time.time(), "aircraft": []}
    feed = listen(f"{service.url}/aircraft.json")
    assert gather(feed, 2)["latitude"].to_list() == [48.0, 48.1]
    until(lambda: feed.status().dropped == 3)


def test_positions_without_an_age_may_be_repeats(service):
    service.script(aircraft_json(age=None))
    assert poll(f"{service.url}/aircraft.json").repeats_positions


def test_a_local_file_is_dead_once_it_is_no_longer_written(tmp_path, listen, monkeypatch):
    monkeypatch.setattr(polling, "RECEIVER", replace(polling.RECEIVER, silence_s=0.1))
    monkeypatch.setattr(clocks, "PATIENCE_S", 0.05)
    (tmp_path / "aircraft.json").write_text(json.dumps(aircraft_json(time.time() - 120)))
    feed = listen(str(tmp_path))
    until(lambda: "stands still" in feed.status().detail)
    assert feed.take().tracks.is_empty()
    with atomic(tmp_path / "aircraft.json") as path:
        path.write_text(json.dumps(aircraft_json()))
    assert gather(feed, 1).height == 1
    (tmp_path / "aircraft.json").unlink()
    until(lambda: "cannot read the file" in feed.status().detail)


@pytest.mark.parametrize("wrong_s", [-86400, 90])
def test_a_receiver_with_a_wrong_clock_is_corrected(service, listen, monkeypatch, wrong_s):
    monkeypatch.setattr(clocks, "PATIENCE_S", 0.2)
    service.answer = lambda _: aircraft_json(time.time() + wrong_s)
    began = time.time()
    fix = gather(listen(f"{service.url}/aircraft.json"), 1)
    assert began - 1 < fix["timestamp"][0].timestamp() < time.time()


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (403, "HTTP 403 Forbidden"),
        (429, "HTTP 429 Too Many Requests"),
        (599, "HTTP 599"),
        ((302, {"Location": "/elsewhere"}, b""), "redirects are not followed"),
        (None, "cut short"),
        ((200, {"Content-Length": 999}, b'{"now": 1'), "cut short"),
        (b"<html>\xff" + SECRET.encode(), "not a list of aircraft"),
        (b"[" * 10**4, "not a list of aircraft"),
        ({"now": "soon", "aircraft": []}, "not a list of aircraft"),
        ({"now": 1.7e9, "message": "wrong key"}, "not a list of aircraft"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(2**21))), "larger than 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_a_dead_feed_that_comes_back(service, listen, monkeypatch, caplog, reply, why):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(web, "LARGEST_REPLY", 2**20)
    service.answer = lambda _: reply
    feed = listen(f"http://someone:{SECRET}@{service.address}/{SECRET}/aircraft.json?key={SECRET}")
    until(lambda: feed.status().state == "dead")
    dead = feed.status()
    assert why in dead.detail and why in caplog.text
    service.answer = lambda _: aircraft_json()
    assert gather(feed, 1).height
    assert SECRET not in f"{dead} {feed.status()} {caplog.text}"
    assert {request.path for request in service.requests} == {f"/{SECRET}/aircraft.json?key={SECRET}"}


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        (lambda: {"Retry-After": "120"}, 120),
        (lambda: {"Retry-After": formatdate(time.time() + 3000, usegmt=True)}, 3000),
        (lambda: {"X-Rate-Limit-Retry-After-Seconds": "40000"}, 40000),
        (lambda: {"Retry-After": "9" * 400}, 86400),
        (lambda: {"Retry-After": "soon"}, 0),
    ],
)
def test_the_pause_that_a_service_asks_for_is_read(service, headers, wait_s):
    service.script((429, headers(), b""))
    with pytest.raises(Outage) as refusal:
        poll("adsblol:48.9,2.4")
    assert refusal.value.wait_s == approx(wait_s, rel=0.02)


def test_waits_double_up_to_a_limit_and_obey_the_service():
    class Failing:
        name, waits_s = "failing", (0.02, 0.08)

        def __init__(self):
            self.tries = []

        def listen(self, stop):
            self.tries.append(time.monotonic())
            raise Outage("no", 0.3 * (len(self.tries) == 5))

    source = Failing()
    with closing(Listener(source)):
        until(lambda: len(source.tries) > 5)
    for at, least_s in enumerate([0.02, 0.04, 0.08, 0.08, 0.3]):
        assert source.tries[at + 1] - source.tries[at] >= least_s


def test_adsblol_is_asked_by_name_and_counts_in_milliseconds(service):
    service.script({"now": time.time() * 1000, "ac": aircraft_json()["aircraft"]})
    assert poll("adsblol:OSL, 50.5NM").tracks["timestamp"][0].timestamp() == approx(
        time.time(), abs=30, rel=0
    )
    assert service.requests[0].path == "/v2/point/60.1939/11.1004/51"
    assert service.requests[0].headers["User-Agent"].startswith("foretrack/")
    assert source_of("adsblol:0,0").every_s == source_of(f"{service.url}/v2/mil").every_s == 10


def test_opensky_is_metric_and_repeats_positions(service):
    service.script(states())
    reading = poll("opensky:60,10,60")
    assert reading.tracks.select("altitude", "groundspeed").row(0) == (
        approx(10000),
        approx(194.38, abs=0.01),
    )
    assert reading.repeats_positions
    box = {name: float(side) for name, side in parse_qsl(urlsplit(service.requests[0].path).query)}
    assert box == approx({"lamin": 59, "lamax": 61, "lomin": 7.94, "lomax": 12.06}, abs=0.01)
    assert "Authorization" not in service.requests[0].headers


def test_opensky_credits_last_the_day(service, account, monkeypatch):
    assert source_of("opensky:48,2").every_s == 21.6
    assert source_of("opensky:0,0,200").every_s == 2 * 21.6
    assert source_of(f"{service.url}/api/states/all").every_s == 4 * 21.6
    service.headers = {"X-Rate-Limit-Remaining": 8000}
    feeder = source_of("opensky:48,2")
    next(feeder.listen(threading.Event()))
    assert feeder.every_s == 10.8
    monkeypatch.delenv("OPENSKY_CLIENT_ID")
    monkeypatch.delenv("OPENSKY_CLIENT_SECRET")
    assert source_of("opensky:48,2").every_s == 216


def test_a_token_is_kept_until_it_is_refused(service, account, listen, caplog):
    caplog.set_level(logging.INFO)
    feed = listen("opensky:48,2")
    until(lambda: len(service.requests) > 3)
    assert len(service.tokens) == 1
    service.tokens.append("revoked")
    until(lambda: service.requests[-1].headers.get("Authorization", "").endswith("token-2"))
    assert feed.status().state == "live"
    assert "dead" not in caplog.text and SECRET not in caplog.text


def test_a_token_is_renewed_before_it_expires(service, account, listen):
    service.lifetime_s = 1
    listen("opensky:48,2")
    until(lambda: len(service.requests) >= 4)
    assert [request.path == "/token" for request in service.requests[:4]] == [True, False, True, False]


def test_a_wrong_secret_is_named_but_not_shown(service, account, listen, monkeypatch, caplog):
    monkeypatch.setenv("OPENSKY_CLIENT_SECRET", f"old-{SECRET}")
    feed = listen("opensky:48,2")
    until(lambda: feed.status().detail == "cannot sign in: the client id or secret is wrong")
    assert SECRET not in caplog.text


def test_credentials_come_from_openskys_file(service, account, monkeypatch, tmp_path):
    monkeypatch.delenv("OPENSKY_CLIENT_ID")
    with pytest.raises(InputError, match="set both"):
        source_of("opensky:48,2")
    monkeypatch.delenv("OPENSKY_CLIENT_SECRET")
    path = tmp_path / "credentials.json"
    monkeypatch.setenv("OPENSKY_CREDENTIALS", str(path))
    path.write_text(SECRET)
    with pytest.raises(InputError, match="clientId and clientSecret"):
        source_of("opensky:48,2")
    path.write_text(json.dumps({"clientId": "someone-api-client", "clientSecret": SECRET}))
    assert poll("opensky:48,2").tracks.height == 1


def test_another_server_gets_no_opensky_token(service, account):
    with closing(Service()) as other:
        other.script(states())
        assert poll(f"{other.url}/api/states/all").tracks.height == 1
        assert "Authorization" not in other.requests[0].headers and not service.requests


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("sbs://127.0.0.1", "sbs://127.0.0.1:30003"),
        ("BEAST://127.0.0.1/", "beast://127.0.0.1:30005"),
        ("tcp://[::1]:30005", "beast://[::1]:30005"),
        ("localhost:30003", "sbs://localhost:30003"),
        ("adsb.lol://-33.9/151.2/25", "adsb.lol"),
    ],
)
def test_spellings(url, name):
    assert source_of(url).name == name


@pytest.mark.parametrize(
    "url",
    [
        *("", "sbs://", "tcp://127.0.0.1:1234", "sbs://127.0.0.1:99999", "http://", "http://127.0.0.1:x/"),
        *(
            "adsblol:",
            "adsblol:91,0",
            "adsblol:0,0,251",
            "adsblol:nan,0",
            "opensky:NOWHERE",
            "opensky:1,2,3,4",
        ),
        *(f"ftp://someone:{SECRET}@127.0.0.1/", f"opensky://someone:{SECRET}@48,2", "x" * 5000),
    ],
    ids=lambda url: url[:30],
)
def test_a_bad_feed_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as error:
        source_of(url)
    assert SECRET not in str(error.value)


def test_a_service_may_not_be_polled_faster_than_it_allows():
    with pytest.raises(InputError, match="at most every 5 s"):
        open_feed("adsblol:48,2", every="1s")


def test_other_requests_of_the_process_are_still_logged(service, caplog):
    caplog.set_level(logging.INFO)
    httpx.get(service.url)
    assert service.url in caplog.text


def test_a_feed_goes_on_after_this_machines_clock_is_put_back(service, listen, monkeypatch):
    service.answer = lambda _: aircraft_json()
    feed = listen(f"{service.url}/aircraft.json")
    gather(feed, 1)
    real = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real() - 3600 * 10**9)
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    assert feed.take().restart
    assert gather(feed, 1)["timestamp"][0].timestamp() == approx(time.time(), abs=60)
