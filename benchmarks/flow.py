"""The live load with a day of 30,000 plans, and what its users cost the live cycle.

python benchmarks/flow.py SFO_FOLDER
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from live import Copies, megabytes
from routes import DAY_AFTER_TEST, made_day

from foretrack.airspace.volumes import Airspace
from foretrack.anomaly.monitor import Monitor
from foretrack.flow.counts import Periods
from foretrack.flow.outlook import effect_of, outlook
from foretrack.flow.plans import Change
from foretrack.flow.priority import right_of_way
from foretrack.forecast.forecaster import Forecaster
from foretrack.live.flow import Flow
from foretrack.live.sky import Sky
from foretrack.routes.predictor import RoutePredictor
from foretrack.server.demos import sfo_flow

AIRCRAFT, CYCLES = 1000, 10
NOON = datetime.fromtimestamp(DAY_AFTER_TEST + 12 * 3600, UTC)


def timed(title, work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(
        f"{title}: {time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)", flush=True
    )


def cycles(title, sky, feed, goes_on):
    """One a second, as the server runs them."""
    seconds = []
    while goes_on(len(seconds)):
        batch = feed.batch()
        began = time.perf_counter()
        with right_of_way():
            sky.advance(batch)
        seconds.append(time.perf_counter() - began)
        time.sleep(max(1 - seconds[-1], 0))
    print(
        f"a cycle of {AIRCRAFT:,} aircraft, {title}: median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
    )


def main(data, folder):
    plans, _ = made_day(data, folder)
    sources = sfo_flow(
        Airspace(data / "sectors.geojson"), folder / "plans.parquet", folder / "flights.parquet"
    )
    flow = Flow(sources, RoutePredictor("sfo-zoa"))
    timed("the first prediction", flow.refresh)
    plans.filter(pl.col("flight_id") != "D0").with_columns(
        pl.col("latitude").cast(float) + 0.1 * pl.col("flight_id").str.ends_with("00")
    ).write_parquet(folder / "plans.parquet")
    flow.refresh()
    timed("the file again, with 300 flights changed", flow.refresh)
    timed("one posted plan", lambda: flow.update(Change(plans.filter(flight_id="D1").gather_every(3))))
    now, periods = flow.snapshot, Periods(int(NOON.timestamp()), 900, 24)
    timed("six hours of load", lambda: outlook(now.predicted, periods, now.capacities))
    timed("the same, merged", lambda: outlook(now.predicted, periods, now.capacities, [["ZOA32", "ZOA33"]]))
    hour = pl.DataFrame({"area": ["DEMO-BASIN"], "start": NOON, "end": NOON + timedelta(hours=1)})

    def reserve():
        effect_of(Change(reservations=hour), now.plans, now.predicted, detour=True)

    timed("an hour's reservation, with detours", reserve)
    print(f"memory: {megabytes():,.0f} MB")

    feed, sky = Copies(AIRCRAFT, 5, ["paris"]), Sky(Forecaster(), Monitor())
    sky.advance(feed.batch(60))
    cycles("alone", sky, feed, lambda done: done < CYCLES)
    with ThreadPoolExecutor(1) as pool:
        what_if = pool.submit(reserve)
        cycles("during that what-if", sky, feed, lambda _: not what_if.done())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
