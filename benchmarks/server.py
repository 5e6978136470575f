"""The server, as a real process on simulated traffic, with stalled clients.

Run: python benchmarks/server.py
"""

import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

START_S, HISTORY_S, STEP_S = 1_700_000_000, 120, 5
STALLED, WATCHED_S, SETTLING_S = 50, 12, 6


def simulated(count: int, seconds: int) -> pl.DataFrame:
    """Straight and level flights over a continent."""
    rng = np.random.default_rng(0)
    elapsed = rng.integers(STEP_S, size=(count, 1)) + np.arange(0, seconds, STEP_S)
    bearing, degrees = rng.uniform(0, 2 * np.pi, (count, 1)), elapsed * 450 / 3600 / 60
    latitude = rng.uniform(30, 60, (count, 1)) + degrees * np.cos(bearing)
    longitude = rng.uniform(-20, 50, (count, 1)) + degrees * np.sin(bearing) / np.cos(np.radians(latitude))
    each = elapsed.shape[1]
    columns = {
        "icao24": np.repeat([f"{0x400000 + number:06x}" for number in range(count)], each),
        "callsign": np.repeat([f"SIM{number}" for number in range(count)], each),
        "timestamp": START_S + elapsed.ravel(),
        "latitude": latitude.ravel().round(5),
        "longitude": longitude.ravel().round(5),
        "altitude": rng.integers(25, 41, count).repeat(each) * 1000,
    }
    return pl.DataFrame(columns)


@contextmanager
def serving(file: Path) -> Iterator[tuple[psutil.Process, httpx.Client]]:
    arguments = ["serve", "--replay", str(file), "--start", str(START_S + HISTORY_S), "--port", "0"]
    with psutil.Popen(
        [sys.executable, "-m", "foretrack", *arguments], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr if line.startswith("Foretrack is at"))
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                while client.get("/api/picture").json()["now_ms"] is None:
                    time.sleep(0.5)
                yield server, client
        finally:
            server.terminate()


def watch(server: psutil.Process, client: httpx.Client, label: str) -> None:
    """What a client that keeps up sees."""
    times, cycles, answers = [], [], []
    cpu_s = sum(server.cpu_times()[:2])
    with client.stream("GET", "/api/stream") as stream:
        for chunk in stream.iter_raw():
            if found := re.search(rb'data: \{"source":"main","cycle":(\d+)', chunk):
                times.append(time.perf_counter())
                cycles.append(int(found[1]))
                answers.append(client.get("/health").elapsed.total_seconds())
                if times[-1] - times[0] > WATCHED_S:
                    break
    cores = (sum(server.cpu_times()[:2]) - cpu_s) / (times[-1] - times[0])
    gaps = np.diff(times[1:])
    print(
        f"  {label:>10}: a picture every {gaps.mean():.2f} s (longest {gaps.max():.2f}), "
        f"{cycles[-1] - cycles[0] + 1 - len(cycles)} missed, /health in {1000 * np.median(answers):.0f} ms, "
        f"{cores:.2f} cores, {server.memory_info().rss >> 20} MiB"
    )


def stalled_clients(count: int, folder: Path) -> None:
    simulated(count, HISTORY_S + 120).write_parquet(file := folder / "sky.parquet")
    with serving(file) as (server, client), ExitStack() as stack:
        print(f"{count:,} aircraft, {len(client.get('/api/picture').content) / 1e6:.2f} MB a picture")
        watch(server, client, "alone")
        for _ in range(STALLED):
            stalled = stack.enter_context(socket.socket())
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            stalled.connect((client.base_url.host, client.base_url.port))
            stalled.sendall(b"GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        time.sleep(SETTLING_S)
        watch(server, client, f"{STALLED} stalled")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for aircraft in (1000, 10_000):
            stalled_clients(aircraft, Path(scratch))
