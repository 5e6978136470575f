"""Speed of predicting and counting a day of 30,000 flights, and of one what-if.

The day is made of the San Francisco test plans, repeated under new ids with random take-off times.
With PEER_PYTHON, an interpreter that has ``traffic``, it also times sector entries from tracks beside that.

Usage: python benchmarks/routes.py SFO_FOLDER [PEER_PYTHON]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from foretrack.airspace.volumes import Airspace
from foretrack.flow.load import SectorLoad
from foretrack.flow.whatif import WhatIf
from foretrack.readers import read
from foretrack.routes.predictor import RoutePredictor

FLIGHTS, CHANGES, PEER_FLIGHTS = 30_000, 50, 100
DAY_AFTER_TEST = 1671148800
PEER = """
import json, sys, time, pandas, shapely
from traffic.core import Traffic
from traffic.core.airspace import Airspace, ExtrudedPolygon
layers = {}
for each in json.load(open(sys.argv[2]))["features"]:
    about, polygon = each["properties"], shapely.geometry.shape(each["geometry"])
    layers.setdefault(about["name"], []).append(ExtrudedPolygon(polygon, about["lower"], about["upper"]))
sectors = [Airspace(name, parts) for name, parts in layers.items()]
flights = list(Traffic(pandas.read_parquet(sys.argv[1])))
began = time.perf_counter()
entered = sum(flight.intersects(sector) for flight in flights for sector in sectors)
print(f"traffic, which only says whether: {time.perf_counter() - began:.2f} s, {entered} flights and sectors")
"""


def made_day(data: Path, folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    rng = np.random.default_rng(0)
    plans, flights = (pl.read_parquet(data / "test" / part) for part in ("plans", "flights"))
    flights = flights.join(plans, on="flight_id", how="semi").drop("scheduled_at_sfo")
    day = flights[rng.integers(flights.height, size=FLIGHTS)].with_columns(
        new_id=pl.format("D{}", pl.int_range(FLIGHTS)),
        departure_at=DAY_AFTER_TEST + rng.integers(86400, size=FLIGHTS),
    )
    plans = day.select("flight_id", "new_id").join(plans, on="flight_id", maintain_order="left_right")
    plans, day = (each.drop("flight_id").rename({"new_id": "flight_id"}) for each in (plans, day))
    plans.write_parquet(folder / "plans.parquet")
    day.write_parquet(folder / "flights.parquet")
    return plans, day


def command(title: str, *arguments: object) -> None:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "foretrack", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed")
    print(
        f"{title}: {time.perf_counter() - began:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{usage.ru_maxrss / 2**20:.2f} GB",
        flush=True,
    )


def what_if(plans: pl.DataFrame, day: pl.DataFrame, sectors: Path) -> None:
    session = WhatIf(plans, sectors, day, predictor=RoutePredictor("sfo-zoa"))
    took = []
    for name in day["flight_id"][:CHANGES]:
        refiled = plans.filter(flight_id=name).gather_every(3)
        took.append([timed(partial(session.change_plans, refiled)), timed(session.differences)])
    for title, times in zip(
        ("one what-if", "the counts that it moves"), np.swapaxes(took, 0, 1), strict=True
    ):
        (median, cpu), (slow, _) = 1000 * np.quantile(times, (0.5, 0.95), axis=0)
        print(f"{title}: median {median:.0f} ms ({cpu:.0f} ms of CPU), 95% within {slow:.0f} ms")


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - wall, time.process_time() - cpu


def beside_peer(data: Path, folder: Path, peer: str) -> None:
    tracks = read(data / "test/enroute")
    tracks = tracks.filter(pl.col("flight_id").rle_id() < PEER_FLIGHTS)
    tracks.write_parquet(folder / "tracks.parquet")
    subprocess.run([peer, "-c", PEER, folder / "tracks.parquet", data / "sectors.geojson"], check=True)
    sectors, predictor = Airspace(data / "sectors.geojson"), RoutePredictor()
    began = time.perf_counter()
    entered = SectorLoad(tracks, sectors, predictor=predictor).sequences().n_unique(["flight_id", "sector"])
    print(f"Foretrack, with the times: {time.perf_counter() - began:.2f} s, {entered} flights and sectors")


def main(data: Path, peer: str | None = None) -> None:
    sectors = data / "sectors.geojson"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plans, day = made_day(data, folder)
        common = ("--sectors", sectors, "--model", "sfo-zoa", "--out", folder / "counts.parquet")
        flights = folder / "flights.parquet"
        command(f"{FLIGHTS:,} plans", "load", folder / "plans.parquet", "--flights", flights, *common)
        history = ("--history", data / "test/enroute", "--flights", data / "test/flights")
        command(f"{FLIGHTS:,} flights before filing", "load", flights, *history, *common)
        what_if(plans, day, sectors)
        if peer:
            beside_peer(data, folder, peer)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
