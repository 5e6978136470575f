"""Goes just past each stated limit, with the real commands and a real server, and prints what happened.

A process that holds over 2 GB, or takes over a minute, is killed. A case passes if it is refused in one message
that names the cause, and no traceback. All inputs are made here, and every address is on loopback. Linux only.
"""

import argparse
import http.client
import io
import json
import os
import re
import sys
import tarfile
import tempfile
import threading
import time
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import polars as pl
import psutil
from isal import igzip

MEMORY_CAP, PATIENCE_S, MIB = 2e9, 60, 2**20
HEADER = b"flight_id,timestamp,latitude,longitude,altitude\n"
FLIGHT = HEADER + b"".join(
    b"A,%d,48,%.3f,35000\n" % (1_700_000_000 + 10 * n, 2 + 0.03 * n) for n in range(60)
)
SQUARE = {"type": "Polygon", "coordinates": [[[0, 40], [9, 40], [9, 50], [0, 50], [0, 40]]]}
SWEEP = b"model: forecast\ntracks: flight.csv\n"


def sparse(size, start=b""):
    def write(path):
        path.write_bytes(start)
        os.truncate(path, size)

    return write


def flood(start, piece, mebibytes, end=b""):
    """Gzip members may follow each other, so a large file costs one small compression."""
    middle = igzip.compress(piece * (MIB // len(piece)), 3)
    return igzip.compress(start) + middle * mebibytes + igzip.compress(end)


def parquet(table, **options):
    table.lazy().sink_parquet(content := io.BytesIO(), **options)
    return content.getvalue()


def repeated(rows, **values):
    return pl.LazyFrame().select(**{name: pl.repeat(value, rows) for name, value in values.items()})


def fixes(flights, each, step_s=10):
    number = pl.int_range(flights * each)
    return pl.LazyFrame().select(
        flight_id=number // each,
        timestamp=1_700_000_000 + number % each * step_s,
        latitude=48.0,
        longitude=2 + number % each * step_s * 0.003 % 170,
        altitude=35_000,
    )


def negative_count():
    """The lowest bit of a page's count of values, here 60, is its sign."""
    return parquet(pl.read_csv(FLIGHT)).replace(b"\x2c\x15\x78", b"\x2c\x15\x79")


def model_bomb(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("graph.onnx", b"")
        archive.infolist()[0].file_size = 2**30 + 1


def large_trace(path):
    path.mkdir()
    sparse(3000 * MIB, b'{"icao":"abc123","trace":[')(path / "trace_full_abc123.json")
    (path / "trace_full_abc124.json").write_bytes(flood(b'{"icao":"abc124","trace":[', b" ", 33))


def large_archive():
    trace = igzip.compress(b" " * 31 * MIB)
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for number in range(17):
            member = tarfile.TarInfo(f"traces/00/trace_full_{number:04}00.json")
            member.size = len(trace)
            archive.addfile(member, io.BytesIO(trace))
    return content.getvalue()


def aliases():
    lines = [b"a0: &a0 [x,x,x,x,x,x,x,x,x]"]
    lines += [b"a%d: &a%d [%b]" % (n, n, b",".join([b"*a%d" % (n - 1)] * 9)) for n in range(1, 12)]
    return b"model: forecast\nsettings:\n  " + b"\n  ".join(lines) + b"\ntracks: *a11\n"


FORECAST, REPLAY = "forecast input", "serve --port 0 --replay flight.csv"
LOAD = "load flight.csv --sectors square.json"
ENDLESS = lambda path: path.symlink_to("/dev/zero")  # noqa: E731
# The limit, the command, what writes or returns the file `input`, and words that the message must have.
COMMANDS = [
    ("UTF-8 only", FORECAST, lambda _: FLIGHT.decode().encode("utf-16"), "input: .*UTF-8"),
    ("File of 2 GiB", FORECAST, sparse(2**31 + 1, HEADER), "input: is over 2 GiB"),
    ("Gzip expansion", FORECAST, lambda _: flood(HEADER, b"0", 4000), "input: expands"),
    ("Parquet expansion", FORECAST, lambda _: parquet(repeated(135 * 10**6, a=True)), "input: expands"),
    ("Parquet page count", FORECAST, lambda _: negative_count(), "input: is damaged"),
    ("CSV columns", FORECAST, lambda _: ",".join(f"c{n}" for n in range(2001)).encode(), "input: .*2,000"),
    (
        "JSON columns",
        FORECAST,
        lambda _: json.dumps([dict.fromkeys(range(2001), 1)]).encode(),
        "input: .*keys",
    ),
    ("Lines above a header", FORECAST, lambda _: b"title\n" * 50 + FLIGHT, "input: .*first 50 lines"),
    ("JSON nesting", FORECAST, lambda _: b"[" * 1025 + b"]" * 1025, "input: .*(depth|recursion)"),
    (
        "JSON of empty objects",
        FORECAST,
        lambda _: flood(b"[", b"{},", 127, b"{}]"),
        "input: .*next to nothing",
    ),
    ("JSON of empty lines", FORECAST, lambda _: flood(b'{"a":1}\n', b"\n", 127, b"x"), "input: "),
    ("CSV of empty lines", FORECAST, lambda _: flood(HEADER, b"\n", 127), "input: .*next to nothing"),
    ("Text of empty lines", FORECAST, lambda _: flood(b"x", b"\n", 127), "input: "),
    ("Plans of empty lines", "route input", lambda _: flood(b"(FPL-A-IS", b"\n", 127), "input"),
    ("XML entities", FORECAST, lambda _: b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "input: .*entities"),
    ("XML elements", FORECAST, lambda _: flood(b"<kml>", b"<a>", 127), "input: .*elements"),
    ("Zip files", FORECAST, lambda _: b"PK\x03\x04", "input: is a zip"),
    ("Pipes", FORECAST, os.mkfifo, "input: is a pipe"),
    ("Trace of 32 MB", FORECAST, large_trace, "input.*damaged traces"),
    ("Store's mark", "forecast .", lambda _: ENDLESS(Path("_foretrack_store.json")), "store.json: "),
    ("Model of 1 GiB", "forecast flight.csv --model input", model_bomb, "input: unpacks"),
    ("--every of 1 s", "forecast flight.csv --every 0.9s", None, "once a second"),
    ("--horizon of 30 minutes", "forecast flight.csv --horizon 1801s", None, "30 minutes"),
    ("20 million forecasts", FORECAST + " --every 1s", lambda _: parquet(fixes(34, 9900, 60)), "20,000,000"),
    ("150 million rows", FORECAST + " --every 1s", lambda _: parquet(fixes(42, 1000, 60)), "150,000,000"),
    ("--per-thousand", "detect flight.csv --per-thousand 501", None, "at most 500"),
    ("Sectors of 200 MiB", "load flight.csv --sectors input", sparse(200 * MIB + 1), "input: .*200 MiB"),
    ("Endless sectors", "load flight.csv --sectors input", ENDLESS, "input: .*200 MiB"),
    (
        "20 million counts",
        LOAD + " input --every 1s",
        lambda _: FLIGHT.replace(b"A,170", b"B,172"),
        "20,000,000",
    ),
    ("--clock-spread", LOAD + " --clock-spread 999999d", None, "20,000,000"),
    ("Config of 256 KiB", "sweep input", sparse(2**18 + 1, SWEEP), "input: .*256 KiB"),
    ("YAML nesting", "sweep input", lambda _: b"a: " + b"[" * 5000, "input: .*nested"),
    ("YAML aliases", "sweep input", lambda _: aliases(), "input, line"),
    (
        "10,000 combinations",
        "sweep input",
        lambda _: SWEEP + f"search: {{steps: {[*range(1, 102)]}, batch: {[*range(4, 104)]}}}".encode(),
        "input.*10,000",
    ),
    ("A training setting", "train forecast flight.csv --out m --set width=1e9", None, "width must be"),
    ("Token file", REPLAY + " --token-file input", ENDLESS, "input: "),
    ("Credentials file", "serve --port 0 --feed opensky:60,11", ENDLESS, "OPENSKY_CREDENTIALS"),
    ("Radius of 250 NM", "serve --port 0 --feed adsblol:60,11,251", None, "250 NM"),
    ("--poll of 5 s", "serve --port 0 --feed adsblol:60,11 --poll 4s", None, "every 5 s"),
    ("Download of 8 GiB", "fetch sfo 2022-07 --base-url {mock}", None, "larger than 8,192 MB"),
]


def chunks(size):
    return (b" " * MIB for _ in range(size // MIB + 1))


def document(**fields):
    return json.dumps(fields).encode()


def sectors(rings):
    geometry = {"type": "Polygon", "coordinates": rings}
    return {
        "type": "FeatureCollection",
        "features": [{"type": "Feature", "properties": {}, "geometry": geometry}],
    }


def points(count):
    point = b'{"flight_id":1,"sequence":0,"latitude":0,"longitude":0},'
    return b'{"plans":[' + point * count + point[:-1] + b"]}"


TRIP = [{"flight_id": "A", "origin": "CDG", "destination": "NCE", "departure_at": "2024-03-01T12:00:00Z"}]
LATER = [TRIP[0] | {"flight_id": "B", "departure_at": "2024-03-07T12:00:00Z"}]
EACH_SECOND = "/api/forecast?every=1s&format="
# The limit, the path, what returns the body, and words that the answer must have.
REQUESTS = [
    ("4 KiB before logging in", "/api/login", lambda: document(token="x" * 4096), "4,096 bytes"),
    ("JSON request of 32 MiB", "/api/login", lambda: chunks(32 * MIB), "33,554,432"),
    ("Posted file of 256 MiB", "/api/detect", lambda: chunks(256 * MIB), "268,435,456"),
    ("Posted gzip", "/api/detect", lambda: flood(HEADER, b"0", 513), "posted file: expands"),
    ("Posted archive of 512 MiB", "/api/detect", large_archive, "512 MiB"),
    (
        "200 million posted cells",
        "/api/detect",
        lambda: parquet(repeated(25_000_001, **dict.fromkeys("abcdefgh", True)), row_group_size=10_000),
        "200,000,000 cells",
    ),
    ("Posted Parquet page count", "/api/detect", negative_count, "posted file: is damaged"),
    ("Posted empty objects", "/api/detect", lambda: flood(b"[", b"{},", 127, b"{}]"), "6,000,000 objects"),
    ("Posted XML elements", "/api/detect", lambda: flood(b"<kml>", b"<a/>", 127), "6,000,000 objects"),
    ("3 million rows as JSON", EACH_SECOND + "json", lambda: parquet(fixes(1, 5001)), "3,000,000"),
    ("6 million rows as CSV", EACH_SECOND + "csv", lambda: parquet(fixes(2, 5001)), "6,000,000"),
    ("20 million rows as Parquet", EACH_SECOND + "parquet", lambda: parquet(fixes(7, 4800)), "20,000,000"),
    ("10 million posted fixes", "/api/sources", lambda: parquet(fixes(10_001, 1000)), "10,000,000 fixes"),
    ("Plans of 256 MiB", "/api/routes", lambda: chunks(256 * MIB), "268,435,456"),
    ("Nesting in plans", "/api/routes", lambda: b'{"flights":' + b"[" * 10**6, "JSON"),
    ("3 million points", "/api/routes", lambda: points(3_000_000), "3,000,000 points"),
    ("100,000 flights", "/api/routes", lambda: document(flights=TRIP * 100_001), "100,?000"),
    ("Empty flights", "/api/routes", lambda: b'{"flights":[' + b"{}," * 10**7 + b"{}]}", "100,?000"),
    (
        "200,000 corners",
        "/api/load",
        lambda: document(flights=TRIP, sectors=sectors([[[0, 0]] * 200_001])),
        "200,?000",
    ),
    (
        "500,000 counts",
        "/api/load",
        lambda: document(flights=TRIP + LATER, sectors=sectors(SQUARE["coordinates"]), every="1s"),
        "500,000",
    ),
]


class Mock(BaseHTTPRequestHandler):
    """Promises a download of over 8 GiB, and sends 33 MiB of it."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(2**33 + 1))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(b" " * 33 * MIB)

    def log_message(self, *_):
        pass


class Watched:
    """A command whose memory is read every 20 ms."""

    def __init__(self, command, environment):
        self.log, self.peak = Path(tempfile.mkstemp(dir=".", prefix=".log")[1]).absolute(), 0
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [sys.executable, "-m", "foretrack", *command.split()], stdout=log, stderr=log, env=environment
            )
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        with suppress(psutil.Error):
            while self.peak <= MEMORY_CAP:
                self.peak = max(self.peak, self.process.memory_info().rss)
                time.sleep(0.02)
            self.process.kill()

    def stop(self):
        with suppress(psutil.Error):
            self.process.kill()
        self.process.wait()


class Sweep:
    def __init__(self, mock, only):
        self.mock, self.only, self.failures, self.count = mock, only, 0, 0
        services = (f"FORETRACK_{name}_URL" for name in ("ADSBLOL", "OPENSKY", "OPENSKY_TOKEN"))
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("FORETRACK", "OPENSKY"))
        }
        self.environment = own | dict.fromkeys(services, mock) | {"OPENSKY_CREDENTIALS": "input"}

    def wanted(self, cases):
        return [case for case in cases if re.search(self.only, case[0])]

    def tell(self, name, began, watched, is_refused, message, cause):
        is_sound = is_refused and re.search(cause, message) and "Traceback" not in watched.log.read_text()
        self.count, self.failures = self.count + 1, self.failures + (not is_sound)
        print(
            f"{name:28} {'refused' if is_sound else 'FAILED':8} {time.monotonic() - began:5.1f} s "
            f"{watched.peak / 1e6:6,.0f} MB  {message[:110]}",
            flush=True,
        )

    @contextmanager
    def folder(self):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            self.environment["XDG_DATA_HOME"] = folder
            Path("flight.csv").write_bytes(FLIGHT)
            Path("square.json").write_text(json.dumps(SQUARE))
            yield

    def command(self, name, command, make, cause):
        with self.folder():
            if make and (content := make(Path("input"))):
                Path("input").write_bytes(content)
            began, watched = time.monotonic(), Watched(command.format(mock=self.mock), self.environment)
            with suppress(psutil.TimeoutExpired):
                watched.process.wait(PATIENCE_S)
            watched.stop()
            message = "".join(watched.log.read_text().splitlines()[-1:])
            self.tell(
                name, began, watched, watched.process.returncode == 1, message, "^error: .*?(" + cause + ")"
            )

    @contextmanager
    def server(self, command):
        with self.folder():
            token = "sixteen-letters-long"
            watched = Watched(command, self.environment | {"FORETRACK_TOKEN": token})
            try:
                while not (url := re.search(r"is at (\S+)\n", watched.log.read_text())):
                    assert watched.process.poll() is None, watched.log.read_text()
                    time.sleep(0.1)
                headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
                with httpx.Client(
                    base_url=url[1], headers=headers, timeout=PATIENCE_S, trust_env=False
                ) as client:
                    yield watched, client
            finally:
                watched.stop()

    def requests(self, cases):
        """One server takes them all, and must stay healthy. Another starts only if it dies."""
        while cases:
            with self.server(REPLAY + " --loop") as (watched, client):
                while cases and watched.process.poll() is None:
                    name, path, make, cause = cases.pop(0)
                    body, began, watched.peak = make(), time.monotonic(), 0
                    stranger = {"Authorization": ""} if "logging in" in name else {}
                    try:
                        status, message = (
                            path(client) if callable(path) else _post(client, path, body, stranger)
                        )
                        is_refused = 400 <= status < 500 and client.get("/health").is_success
                    except (httpx.HTTPError, OSError) as error:
                        is_refused, message = False, repr(error)
                        watched.stop()
                    self.tell(name, began, watched, is_refused, message, cause)

    def feed(self, name):
        with self.server(f"serve --port 0 --feed {self.mock}/aircraft.json") as (watched, client):
            began = time.monotonic()
            while "MB" not in (health := client.get("/health")).text and time.monotonic() < began + 10:
                time.sleep(0.1)
            self.tell(name, began, watched, health.status_code == 503, health.text, "32 MB")


def _post(client, path, body, headers):
    answer = client.post(path, content=body, headers=headers)
    return answer.status_code, answer.json()["detail"] if answer.is_client_error else answer.text


def streams(client):
    with ExitStack() as stack:
        last = [stack.enter_context(client.stream("GET", "/api/stream")) for _ in range(65)][-1]
        return last.status_code, last.read().decode() if last.is_error else ""


@contextmanager
def unfinished(client, size):
    connection = http.client.HTTPConnection(client.base_url.host, client.base_url.port, PATIENCE_S)
    try:
        connection.request("POST", "/api/detect", b" " * size, {**client.headers, "Content-Length": size + 1})
        yield connection
    finally:
        connection.close()


def held_together(client):
    with unfinished(client, 250 * MIB), unfinished(client, 250 * MIB):
        return _post(client, "/api/detect", chunks(30 * MIB), {})


def silence(client):
    with unfinished(client, 1) as connection:
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


REQUESTS += [
    ("64 streams", streams, bytes, "64 streams"),
    ("512 MiB held together", held_together, bytes, "busy"),
    ("Silence of 30 s", silence, bytes, "30 s"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="A pattern for the names of the cases to run.")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        sweep = Sweep(f"http://127.0.0.1:{mock.server_port}", parser.parse_args().only)
        for case in sweep.wanted(COMMANDS):
            sweep.command(*case)
        sweep.requests(sweep.wanted(REQUESTS))
        for case in sweep.wanted([["Feed reply of 32 MB"]]):
            sweep.feed(*case)
    print(f"{sweep.count - sweep.failures} of {sweep.count} were refused as they should be.")
    sys.exit(sweep.failures > 0)


if __name__ == "__main__":
    main()
