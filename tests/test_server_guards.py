"""Each guard, in this process."""

import base64
import gzip
import hashlib
import io
import re
import tarfile

import polars as pl
import pytest
from serving import client_of, paused_at
from simulated import START_S, straight
from test_server_tables import as_parquet

from foretrack.server import guards, posted
from foretrack.server.app import openapi
from foretrack.server.guards import Access

TOKEN = "a-token-for-these-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def service():
    return paused_at(straight(), START_S * 1000)


@pytest.fixture
def open_client(service):
    return client_of(service)


@pytest.fixture
def locked(service):
    return client_of(service, Access(TOKEN, ["radar.example.org"]))


@pytest.mark.parametrize(
    ("host", "without_token", "with_token"),
    [
        ("localhost", 200, 200),
        ("LOCALHOST:9999", 200, 200),
        ("127.0.0.1:8000", 200, 200),
        ("[::1]:8000", 200, 200),
        ("192.0.2.7:8000", 400, 200),
        ("radar.example.org:8443", 400, 200),
        ("rebound.example:8000", 400, 400),
        ("localhost.rebound.example", 400, 400),
        ("127.0.0.1.rebound.example", 400, 400),
        ("localhost:8000@rebound.example", 400, 400),
        ("", 400, 400),
    ],
)
def test_hosts(open_client, locked, host, without_token, with_token):
    assert open_client.get("/api/picture", headers={"Host": host}).status_code == without_token
    assert locked.get("/api/picture", headers={"Host": host} | BEARER).status_code == with_token


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_origins(open_client, locked, headers, status):
    for client in (open_client, locked):
        assert client.get("/api/alerts", headers=headers | BEARER).status_code == status
        answer = client.post(
            "/api/detect", content=straight(duration=20).write_csv(), headers=headers | BEARER
        )
        assert answer.status_code == status and "access-control-allow-origin" not in answer.headers


def test_a_link_from_another_site_opens(open_client):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert open_client.get("/docs", headers=headers).status_code == 200


def test_a_proxy_needs_a_token_and_may_rewrite_the_host(open_client, locked):
    proxied = {"X-Forwarded-For": "192.0.2.7"}
    assert open_client.get("/api/picture", headers=proxied).status_code == 403
    answer = locked.post(
        "/api/login", json={"token": TOKEN}, headers=proxied | {"Origin": "https://radar.example.org"}
    )
    assert answer.status_code == 204 and "Secure" in answer.headers["set-cookie"]


def test_every_route_but_two_needs_the_token(locked):
    routes = [(method, path) for path, methods in openapi()["paths"].items() for method in methods]
    for headers in ({}, {"Authorization": f"Bearer {TOKEN[:-1]}"}, {"Authorization": "Bearer é".encode()}):
        asked = {
            path: locked.request(method, f"{path}?token={TOKEN}", headers=headers) for method, path in routes
        }
        assert {path for path, answer in asked.items() if answer.status_code != 401} == {
            "/health",
            "/api/login",
        }
    for path in ("//api/picture", "/docs/../api/picture", "/%61pi/picture", "/API/picture"):
        assert locked.get(f"http://localhost:8000{path}").status_code in (401, 404)


def test_a_browser_logs_in_and_the_token_is_never_sent_back(locked):
    wrong = locked.post("/api/login", json={"token": TOKEN + "x"})
    assert wrong.status_code == 401 and not locked.cookies
    assert TOKEN not in locked.post("/api/login", json={"token": [TOKEN]}).text
    cookie = locked.post("/api/login", json={"token": TOKEN}).headers["set-cookie"]
    assert TOKEN not in cookie and "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert locked.get("/api/picture").status_code == 200


def test_a_cookie_is_worthless_once_the_token_changes(service, locked):
    locked.post("/api/login", json={"token": TOKEN})
    access = Access(TOKEN + "2")
    [session] = locked.cookies.values()
    answer = client_of(service, access).get("/api/picture", headers={"Cookie": f"{access.cookie}={session}"})
    assert answer.status_code == 401


def test_bodies_are_limited_whether_or_not_they_state_a_length(open_client, locked, monkeypatch):
    monkeypatch.setattr(guards, "LARGEST_BODY_BYTES", 1000)
    monkeypatch.setattr(posted, "LARGEST_FILE_BYTES", 5000)
    as_json = {"Content-Type": "application/json"}
    for form in (bytes, lambda body: iter([body[:600], body[600:]])):
        assert (
            open_client.patch("/api/replay", content=form(b"{}".ljust(1000)), headers=as_json).status_code
            == 200
        )
        assert (
            open_client.patch("/api/replay", content=form(b"{}".ljust(1001)), headers=as_json).status_code
            == 413
        )
        table = straight(duration=60).write_csv().encode()
        assert open_client.post("/api/detect", content=form(table.ljust(5000, b"\n"))).status_code == 200
        assert open_client.post("/api/detect", content=form(table.ljust(5001, b"\n"))).status_code == 413
        assert locked.post("/api/login", content=form(b" " * 4097), headers=as_json).status_code == 413
    monkeypatch.setattr(posted, "MOST_HELD_BYTES", 100)
    assert open_client.post("/api/detect", content=table).status_code == 429
    assert open_client.app.state.intake.held_bytes == 0


def test_compressed_bodies_are_limited_by_what_they_hold(open_client, monkeypatch):
    def refusal(body, **headers):
        answer = open_client.post("/api/detect", content=body, headers=headers)
        assert 400 <= answer.status_code < 500
        return answer.json()["detail"]

    monkeypatch.setattr(posted, "LARGEST_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(posted, "MOST_PARQUET_CELLS", 10_000)
    packed = gzip.compress(b" " * (2 << 20))
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        member = tarfile.TarInfo("traces/b3/trace_full_4ca7b3.json")
        member.size = len(packed)
        tar.addfile(member, io.BytesIO(packed))
    table = as_parquet(pl.DataFrame({"latitude": [0] * 10_001}))
    assert "expands to over 1 MiB" in refusal(packed)
    assert "compressed twice" in refusal(gzip.compress(packed))
    assert "unpacks to over 1 MiB" in refusal(archive.getvalue())
    assert "over 10,000 cells" in refusal(table) == refusal(gzip.compress(table))
    assert "gzip" in refusal(b"x", **{"Content-Encoding": "br"})


def test_every_answer_has_a_content_security_policy(locked):
    for path in ("/", "/health", "/api/picture", "/missing", "/docs"):
        policy = locked.get(path).headers["content-security-policy"]
        assert (
            "default-src 'self'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )


def test_the_api_docs_need_no_other_host(open_client):
    page = open_client.get("/docs")
    assert "//" not in page.text
    for link in re.findall(r'(?:src|href)="([^"]+)"', page.text):
        assert open_client.get(f"/{link}").status_code == 200
    [script] = re.findall(r"<script>(.*?)</script>", page.text, re.S)
    assert (
        base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        in page.headers["content-security-policy"]
    )
    assert open_client.get("/openapi.json").json() == openapi()
