"""Times every feature through the command line, Python and HTTP, with peak memory, at three sizes.

The sizes are one flight, 1,000 and 10,000 of the San Francisco training flights. A command's time includes
starting Python and loading its model. Python and HTTP are timed after one warming call. Each is the best of its runs.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import httpx
import polars as pl

SIZES = (1, 1000, 10_000)
FORETRACK = str(Path(sys.executable).with_name("foretrack"))
PLANS = "plans.parquet --flights flights.parquet"
IN_PYTHON = """
import os, sys, time
from foretrack import *
from foretrack.ingest import Store
import polars as pl, tempfile
{setup}
work = lambda: {call}
size = os.getcwd()
os.chdir("../{warm}"); work(); os.chdir(size)
times = []
for _ in range({runs}):
    began = time.perf_counter(); work(); times.append(time.perf_counter() - began)
print(min(times))
"""


@dataclass(frozen=True)
class Feature:
    """``http`` is a path and the file to post. A feature that takes more than one flight starts at ``least``."""

    command: str | None
    setup: str
    call: str
    http: tuple[str, str] | None = None
    least: int = 1


FEATURES = {
    "ingest CSV": Feature(
        "ingest tracks.csv --out {scratch}/store/",
        "",
        "Store(tempfile.mkdtemp(dir='.')).add(read('tracks.csv'))",
    ),
    "forecast --every 5m": Feature(
        "forecast tracks.parquet --every 5m --out {scratch}/out.parquet",
        "model = Forecaster()",
        "model.forecast('tracks.parquet', every='5m')",
        ("forecast?every=5m&format=parquet", "tracks.parquet"),
    ),
    "detect": Feature(
        "detect tracks.parquet --out {scratch}/out.json",
        "model = Monitor()",
        "model.detect('tracks.parquet')",
        ("detect", "tracks.parquet"),
    ),
    "route": Feature(
        f"route {PLANS} --model sfo-zoa --out {{scratch}}/out.json",
        "model = RoutePredictor('sfo-zoa')",
        "model.predict('plans.parquet', 'flights.parquet')",
        ("routes", "plans.json"),
    ),
    "route before filing": Feature(
        "route schedule.parquet --history flown.parquet --flights flights.parquet --out {scratch}/out.parquet",
        "",
        "RoutePredictor(history='flown.parquet', history_flights='flights.parquet').predict('schedule.parquet')",
    ),
    "load": Feature(
        f"load {PLANS} --model sfo-zoa --sectors ../sectors.geojson --out {{scratch}}/out.json",
        "model = RoutePredictor('sfo-zoa')",
        "SectorLoad('plans.parquet', '../sectors.geojson', 'flights.parquet', predictor=model).counts()",
        ("load", "plans.json"),
    ),
    "evaluate forecast": Feature(
        "evaluate forecast tracks.parquet --out {scratch}/out.json",
        "model = Forecaster()",
        "model.evaluate('tracks.parquet')",
        least=1000,
    ),
}
TRAINING = {
    f"train {kind}": Feature(f"train {kind} {data} --budget 4h --out {{scratch}}/model", "", "", least=1000)
    for kind, data in (
        ("forecast", "tracks.parquet"),
        ("anomaly", "tracks.parquet"),
        ("route", "flown.parquet --plans plans.parquet --flights flights.parquet --region 34,-128,42,-116"),
    )
}


def prepare(data, folder):
    tables = {
        name: pl.read_parquet(data / "train" / name) for name in ("terminal", "enroute", "plans", "flights")
    }
    flights = tables["flights"].drop_nulls().sort("scheduled_at_sfo", descending=True)
    for name in ("terminal", "enroute", "plans"):
        flights = flights.join(tables[name], on="flight_id", how="semi", maintain_order="left")
    (folder / "sectors.geojson").write_bytes((data / "sectors.geojson").read_bytes())
    for size in SIZES:
        own = folder / str(size)
        own.mkdir()
        chosen = flights.head(size)
        tracks, flown, plans = (
            tables[name].join(chosen, on="flight_id", how="semi", maintain_order="left")
            for name in ("terminal", "enroute", "plans")
        )
        time_of = pl.from_epoch("scheduled_at_sfo").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
        details = chosen.select(
            "flight_id",
            "callsign",
            "typecode",
            "origin",
            "destination",
            departure_at=pl.when(origin="SFO").then(time_of),
            arrival_at=pl.when(pl.col("origin") != "SFO").then(time_of),
        )
        tracks.write_csv(own / "tracks.csv")
        schedule = details.with_columns(pl.col("flight_id") + "s")
        for name, table in (
            ("tracks", tracks),
            ("flown", flown),
            ("plans", plans),
            ("flights", details),
            ("schedule", schedule),
        ):
            table.write_parquet(own / f"{name}.parquet")
        posted = {"plans": plans.cast({pl.Decimal: pl.Float64}).to_dicts(), "flights": details.to_dicts()}
        (own / "plans.json").write_text(json.dumps(posted))


def finish(process):
    """Wait for a process, and return its peak memory in MB."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def run(arguments, folder):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(arguments, cwd=folder, stdout=out, stderr=errors)
        megabytes, seconds = finish(process), time.perf_counter() - began
        out.seek(0), errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(arguments)[:200]} failed:\n{errors.read()}")
        return seconds, megabytes, out.read()


def by_command(feature, folder, runs):
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(run([FORETRACK, *feature.command.format(scratch=scratch).split()], folder)[:2])
    return min(results)


def by_python(feature, folder, runs):
    program = IN_PYTHON.format(setup=feature.setup, call=feature.call, warm=feature.least, runs=runs)
    _, megabytes, printed = run([sys.executable, "-c", program], folder)
    return float(printed), megabytes


def by_http(feature, folder, runs):
    path, name = feature.http
    arguments = "serve --replay ../1/tracks.parquet --model sfo-zoa --sectors ../sectors.geojson --port 0"
    server = subprocess.Popen([FORETRACK, *arguments.split()], cwd=folder, stderr=subprocess.PIPE, text=True)
    try:
        url = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+:\d+", line)))
        with httpx.Client(base_url=f"{url}/api/", timeout=600, trust_env=False) as client:
            headers = {"content-type": f"application/{'json' if name.endswith('json') else 'octet-stream'}"}
            times = []
            for body in [folder.parent / "1" / name, *[folder / name] * runs]:
                began = time.perf_counter()
                # Neither body is held whole, as a child's peak memory starts from its parent's.
                with (
                    body.open("rb") as file,
                    client.stream("POST", path, content=file, headers=headers) as answer,
                ):
                    if answer.is_error:
                        raise SystemExit(f"{path} failed: {answer.read().decode()}")
                    deque(answer.iter_raw(), maxlen=0)
                times.append(time.perf_counter() - began)
    finally:
        server.terminate()
    return min(times[1:]), finish(server)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the San Francisco folder")
    parser.add_argument("--only", default="", help="the features whose names hold this")
    parser.add_argument("--training", action="store_true", help="time training instead, which takes long")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--prepare", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.prepare:
        return prepare(options.data, options.prepare)
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own: a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, options.data, "--prepare", scratch], check=True)
        print(f"foretrack --help: {min(run([FORETRACK, '--help'], scratch)[0] for _ in range(5)):.2f} s\n")
        print(
            "| Feature | Through | One flight | 1,000 flights | 10,000 flights | Growth |\n"
            + "|---" * 6
            + "|"
        )
        for name, feature in (TRAINING if options.training else FEATURES).items():
            ways = (
                ("command", by_command, feature.command),
                ("Python", by_python, feature.call),
                ("HTTP", by_http, feature.http),
            )
            for way, measure, offered in ways:
                if not offered or options.only not in name:
                    continue
                found = {
                    size: measure(feature, Path(scratch, str(size)), options.runs)
                    for size in SIZES
                    if size >= feature.least
                }
                cells = (
                    "{:.3f} s, {:,.0f} MB".format(*found[size]) if size in found else "" for size in SIZES
                )
                growth = found[SIZES[2]][0] / found[SIZES[1]][0]
                print(f"| {name} | {way} | {' | '.join(cells)} | {growth:.1f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
