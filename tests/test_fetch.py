import gzip
import json
import threading
from collections import defaultdict
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from zlib import crc32

import polars as pl
import pytest
from simulated_traces import DAY, MIDNIGHT, days_in, fleet, tar_of, traces_of

from foretrack.errors import InputError
from foretrack.ingest import download
from foretrack.ingest.periods import days_of
from foretrack.readers import read


class Handler(BaseHTTPRequestHandler):
    """Serves ``files``, after playing each path's ``mishaps``: a status, "cut" or "no ranges"."""

    def do_GET(self):
        server = self.server
        server.asked.append((self.path, self.headers["Range"]))
        mishap = server.mishaps[self.path].pop(0) if server.mishaps[self.path] else None
        content = server.files.get(self.path)
        if content is None or isinstance(mishap, int):
            return self.answer(mishap or 404, {"Retry-After": 30, "Location": self.path, "Content-Length": 0})
        headers, start = {"ETag": f'"{crc32(content)}"'}, 0
        if self.headers["Range"] and mishap != "no ranges" and self.headers["If-Range"] == headers["ETag"]:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.answer(206 if start else 200, headers | {"Content-Length": len(content) - start})
        return self.wfile.write(content[start : start + 1000] if mishap == "cut" else content[start:])

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.mishaps, server.asked, server.waits = {}, defaultdict(list), [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(download, "time", SimpleNamespace(sleep=server.waits.append))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(run, server, tmp_path):
    return lambda *arguments: run("fetch", *arguments, "--base-url", server.url, "--out", tmp_path / "out")


FLEET = fleet(MIDNIGHT - 1500)
TARS = {f"2024.03.0{n}": tar_of(traces_of(FLEET, MIDNIGHT + (n - 2) * DAY)) for n in (1, 2)}


def publish(server, day, year=2024, instance="prod-0", split=True):
    tag, content = f"v{day}-planes-readsb-{instance}", TARS[day]
    start = f"/adsblol/globe_history_{year}/releases/download/{tag}/{tag}.tar"
    parts = (
        {f"{start}.aa": content[:100_001], f"{start}.ab": content[100_001:]} if split else {start: content}
    )
    index = f"/adsblol/globe_history_{year}/main/PREFERRED_RELEASES.txt"
    line = ",".join(server.url + path for path in parts) + "\n"
    server.files |= parts | {index: line.encode() + server.files.get(index, b"")}
    return list(parts)


def test_days_arrive_through_rate_limits_and_cut_connections(server, fetch, tmp_path):
    first, second = publish(server, "2024.03.01")
    (whole,) = publish(server, "2024.03.02", split=False)
    server.mishaps.update({first: [429, 403, 503], second: ["cut", 302] * 9, whole: ["cut", "no ranges"]})
    outcome = fetch("adsblol", "2024-03-01..2024-03-03", "--types", "737")
    assert outcome.code == 0
    assert read(tmp_path / "out").group_by("flight_id").len()["len"].to_list() == [11] * 256
    assert server.waits[:3] == [30, 30, 30]
    assert (second, "bytes=9000-") in server.asked
    assert "Open Database License" in outcome.err
    assert "Missing: 2024-03-03" in outcome.err
    assert "Partial" not in outcome.err
    assert not [*(tmp_path / "out").rglob("*.tar*")]


@pytest.mark.parametrize("changed", [False, True])
def test_a_run_that_gave_up_resumes(server, fetch, tmp_path, changed):
    done = publish(server, "2024.03.01")
    first, second = publish(server, "2024.03.02")
    true_content = server.files[second]
    server.files[second] = bytes(5000) if changed else true_content
    server.mishaps[second] = ["cut"] + [429] * (download.ATTEMPTS - 1)
    outcome = fetch("adsblol", "2024-03-01", "2024-03-02")
    assert outcome.code == 1
    assert "HTTP 429" in outcome.err.splitlines()[-1]
    assert list(days_in(tmp_path / "out")) == ["2024-03-01.parquet"]

    server.asked.clear()
    server.files[second] = true_content
    assert fetch("adsblol", "2024-03-01", "2024-03-02").code == 0
    assert server.asked[-1] == (second, "bytes=1000-")
    assert not {path for path, _ in server.asked} & {*done, first}
    assert read(tmp_path / "out").height == FLEET.height


def test_a_partial_day_is_named_and_fetched_again(server, fetch, tmp_path):
    _, second = publish(server, "2024.03.01")
    server.mishaps[second] = [404]
    assert "Partial: 2024-03-01: a part is missing" in fetch("adsblol", "2024-03-01").err
    assert "Partial" not in fetch("adsblol", "2024-03-01").err
    assert read(tmp_path / "out").height == 256 * 5


def test_a_day_without_its_first_part_is_missing(server, fetch):
    del server.files[publish(server, "2024.03.01")[0]]
    outcome = fetch("adsblol", "2024-03-01")
    assert outcome.code == 1
    assert "Missing: 2024-03-01: the first part" in outcome.err


def test_the_next_years_repository_stands_in_but_mlat_only_does_not(server, fetch):
    extract = publish(server, "2024.03.01", instance="mlatonly-0")
    publish(server, "2024.03.01", year=2025, instance="staging-0")
    assert "Kept 1,280 rows" in fetch("adsblol", "2024-03-01").err
    assert not {path for path, _ in server.asked} & set(extract)


def test_an_endless_file_is_refused(server, tmp_path):
    server.files["/big"] = bytes(5000)
    with pytest.raises(download.DownloadError, match="larger than"):
        download.download(f"{server.url}/big", tmp_path / "big", largest=4000)


def test_periods():
    assert len(days_of(["2024"])) == 366
    assert days_of(["2024-02-28..2024-03", "2024.03.01"])[1:3] == [date(2024, 2, 29), date(2024, 3, 1)]
    for period in ("01/02/2024", "2024-02-30", "2024-03..2024-02", "2024..", "2999", "9999-12"):
        with pytest.raises(InputError):
            days_of([period])


def epoch(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def feature(coordinates=None, **properties):
    named = {name.replace("_", ":", 1): value for name, value in properties.items()}
    return json.dumps(
        {"properties": named, "geometry": {"type": "LineString", "coordinates": coordinates}}
    ).encode()


def arrival(day, at):
    return feature(
        flysfo_date=day,
        flysfo_journey="JFK-SFO",
        flysfo_flight_number="B615",
        icao_airline="JBU",
        icao_aircraft="A321",
        swim_tail_number="N1JB",
        flysfo_scheduled_timestamp=epoch(at),
    )


LINE = [[-122.123456, 37.5], [-122.2, 37.6]]
SFO_MONTH = "/sfomuseum-data/sfomuseum-data-flights-2022-11/archive/HEAD.tar.gz"


def approach(wall_clock):
    return feature(
        LINE, swim_timestamps=[epoch(wall_clock), epoch(wall_clock) + 4], swim_elevations=[3048, 0]
    )


SFO_FILES = {
    "1.geojson": arrival("2022-11-01", "2022-11-01T19:10"),
    "1-alt-swim-approach.geojson": approach("2022-11-01T12:00"),
    "1-alt-swim-path.geojson": feature(
        LINE,
        swim_timestamps=[1667320000, 1667320060],
        swim_speeds=[450, 451],
        swim_altitudes=["370C", "240T"],
    ),
    "1-alt-swim-route.geojson": feature(LINE),
    # The second 01:30 of the night on which the clocks went back.
    "2.geojson": arrival("2022-11-06", "2022-11-06T09:45"),
    "2-alt-swim-approach.geojson": approach("2022-11-06T01:30"),
    "2-alt-swim-path.geojson": feature(LINE, swim_timestamps=[1], swim_speeds=[1], swim_altitudes=["1"]),
    "2-alt-swim-route.geojson": b'{"properties": {',
    "3.geojson": arrival("2022-11-07", "2022-11-07T12:00"),
}
SFO_TAR = gzip.compress(
    tar_of({f"repo-main/data/{name[0]}/{name}": text for name, text in SFO_FILES.items()})
)


def test_an_sfo_month_becomes_four_tables(server, fetch, tmp_path):
    server.files[SFO_MONTH] = SFO_TAR
    server.mishaps[SFO_MONTH] = [429]
    outcome = fetch("sfo", "2022-11..2022-12")

    def table(name):
        return (
            pl.read_parquet(tmp_path / "out" / name / "2022-11.parquet").cast({pl.Decimal: pl.Float64}).rows()
        )

    assert table("terminal")[::2] == [
        ("1", epoch("2022-11-01T19:00"), 37.5, -122.12346, 10_000),
        ("2", epoch("2022-11-06T09:30"), 37.5, -122.12346, 10_000),
    ]
    assert table("enroute") == [
        ("1", 1667320000, 37.5, -122.1235, 37_000, 450),
        ("1", 1667320060, 37.6, -122.2, None, 451),
    ]
    assert table("plans") == [("1", 0, 37.5, -122.12), ("1", 1, 37.6, -122.2)]
    assert [row[:6] for row in table("flights")] == [(n, "JBU15", "A321", "N1JB", "JFK", "SFO") for n in "12"]
    for said in (
        "CDLA-Permissive-1.0",
        "Missing: 2022-12",
        "differ in length: 2.",
        "1 malformed file",
        "no tracks on 2022-11-02..2022-11-05, 2022-11-07..2022-11-30",
    ):
        assert said in outcome.err
    assert read(tmp_path / "out/terminal", tmp_path / "out/flights")["origin"].to_list() == ["JFK"] * 4
    server.asked.clear()
    assert fetch("sfo", "2022-11").code == 0
    assert not server.asked


def test_sfo_tables_have_the_layout_of_the_benchmark_data(server, fetch, tmp_path, shared):
    server.files[SFO_MONTH] = SFO_TAR
    fetch("sfo", "2022-11")
    for table in ("terminal", "enroute", "plans", "flights"):
        expected = pl.read_parquet_schema(shared / "data/sfo/test" / table / "2022-12.parquet")
        assert pl.read_parquet_schema(tmp_path / "out" / table / "2022-11.parquet") == expected


def test_a_damaged_sfo_month_writes_no_table(server, fetch, tmp_path):
    server.files[SFO_MONTH] = SFO_TAR[:400]
    assert "its download was damaged" in fetch("sfo", "2022-11").err
    assert not [*tmp_path.rglob("*.parquet")]
