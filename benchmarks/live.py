"""The live cycle: its time with many aircraft, its memory over a week, and its results against a file's.

For cycle and week, the traffic is the Paris and Switzerland samples, copied to other longitudes and times.
"""

import argparse
import time
from datetime import timedelta

import numpy as np
import polars as pl
import psutil

from foretrack import geo
from foretrack.anomaly.monitor import Monitor
from foretrack.arrays import run_starts
from foretrack.feeds.feed import Batch
from foretrack.forecast.forecaster import Forecaster
from foretrack.live import conflicts
from foretrack.live.sky import Sky
from foretrack.readers import read, read_tracks
from foretrack.samples import sample
from foretrack.tracks.cleaning import clean
from foretrack.tracks.resampling import resample
from foretrack.tracks.schema import epoch_ms, to_times
from foretrack.units import KM_PER_NM

START_MS = 1_700_000_040_000
# Each copy of a flight is moved to one of so many longitudes, so the sky is about as dense as Europe's.
LONGITUDES = 60


class Copies:
    """So many slots, each of which flies one real flight after another."""

    def __init__(self, slots, step_s, samples):
        tracks = pl.concat([clean(read(sample(name))).tracks for name in samples], how="diagonal")
        flight, ms = tracks["flight_id"].rle_id().to_numpy(), epoch_ms(tracks)
        self.tracks = tracks.filter(run_starts(flight) | run_starts(ms // (step_s * 1000)))
        self.ms = epoch_ms(self.tracks)
        starts = run_starts(self.tracks["flight_id"].rle_id().to_numpy())
        self.firsts, self.ends = np.flatnonzero(starts), np.append(starts[1:], True)
        self.rng, self.step_ms = np.random.default_rng(0), step_s * 1000
        self.row = self.rng.integers(self.tracks.height, size=slots)
        self.name, self.now_ms = np.arange(slots), START_MS

    def batch(self, steps=1):
        return Batch(pl.concat([self._step() for _ in range(steps)]), self.now_ms)

    def _step(self):
        # A flight that ends, or has a gap, gives its slot to a new one.
        following = np.minimum(self.row + 1, len(self.ms) - 1)
        over = self.ends[self.row] | (
            self.ms[following] // self.step_ms - self.ms[self.row] // self.step_ms > 1
        )
        self.row = np.where(over, self.rng.choice(self.firsts, len(over)), following)
        self.name[over] += len(over)
        times = to_times(self.now_ms + self.ms[self.row] % self.step_ms)
        self.now_ms += self.step_ms
        shift = self.name % LONGITUDES * (360 / LONGITUDES)
        return self.tracks[self.row].with_columns(
            flight_id=pl.Series(self.name).cast(pl.String),
            timestamp=times,
            longitude=(pl.col("longitude") + pl.Series(shift) + 180) % 360 - 180,
        )


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def cycle(options):
    feed, sky = Copies(options.aircraft, options.step, options.samples), Sky(Forecaster(), Monitor())
    for _ in range(options.warm_minutes // 5):
        sky.advance(feed.batch(300 // options.step))
    timings = []
    for _ in range(180 // options.step):
        batch = feed.batch()
        began, cpu = time.perf_counter(), time.process_time()
        picture = sky.advance(batch)
        advanced = time.perf_counter()
        pairs = picture.conflicts.height
        timings.append((advanced - began, time.perf_counter() - advanced, time.process_time() - cpu))
    seconds, pairing, cpu = np.array(timings).T
    print(
        f"{picture.aircraft.height:,} aircraft, {picture.aircraft['score'].count():,} scored, "
        f"{picture.aircraft['alert'].count():,} with an alert, a fix every {options.step} s\n"
        f"cycle: median {np.median(seconds):.3f} s, slowest {seconds.max():.3f} s; "
        f"{pairs:,} close pairs: {np.median(pairing):.3f} s more; CPU {np.median(cpu):.2f} s; {megabytes():,.0f} MB"
    )


def week(options):
    feed, sky = Copies(options.aircraft, options.step, options.samples), Sky(Forecaster(), Monitor())
    for day in range(1, 8):
        alerts = sum(sky.advance(feed.batch(600 // options.step)).alerts.height for _ in range(144))
        print(f"day {day}: {megabytes():,.0f} MB, {alerts:,} alerts raised or changed", flush=True)


def replayed(reading, sky, step_s):
    tracks = reading.tracks.sort("timestamp", maintain_order=True)
    ms, step_ms = epoch_ms(tracks), step_s * 1000
    for now in range(ms[0] // step_ms * step_ms, ms[-1] + step_ms, step_ms):
        begin, end = np.searchsorted(ms, [now - step_ms, now], side="right")
        if end > begin:
            yield sky.advance(Batch(tracks[begin:end], now, reading.repeats_positions))


def agreement(options):
    reading = read_tracks(
        sample(options.tracks) if options.tracks in ("paris", "switzerland") else options.tracks
    )
    reading = reading.with_tracks(
        reading.tracks.filter(
            pl.col("timestamp") < pl.col("timestamp").min() + timedelta(hours=options.hours)
        )
    )
    forecaster, monitor = Forecaster(options.model), Monitor(options.model)
    alerts, forecasts, pairs = [], [], []
    for picture in replayed(reading, Sky(forecaster, monitor), options.step):
        alerts.append(picture.alerts.drop("callsign"))
        if picture.now_ms % 60_000 == 0:
            forecasts.append(picture.forecasts(np.array([60, 300, 600], np.int32)))
            pairs.append(picture.conflicts.with_columns(issued_at=to_times(np.array([picture.now_ms]))[0]))
    key = ["raised_at", "flight_id", "kind"]
    live = pl.concat(alerts).unique(key, keep="last").sort(key)
    detected = monitor.run(reading.tracks, reading.repeats_positions).alerts
    same = live.join(detected, on=live.columns, nulls_equal=True).height
    print(f"alerts: {live.height} live, {detected.height} from the file, {same} alike in every column")

    from_file = forecaster.run(reading.tracks, every="60s")
    flown = resample(from_file.tracks).select("flight_id", "timestamp", "latitude", "longitude", "altitude")
    both = pl.concat(forecasts).join(from_file.best, on=["flight_id", "issued_at", "horizon"], suffix="_file")
    both = both.with_columns(timestamp=pl.col("issued_at") + pl.duration(seconds="horizon"))
    both = both.join(flown, on=["flight_id", "timestamp"], suffix="_flown")
    errors = both.select(
        "horizon", live_km=km_between(both, "", "_flown"), file_km=km_between(both, "_file", "_flown")
    )
    print(errors.group_by("horizon").agg(pl.all().mean(), count=pl.len()).sort("horizon"))

    pairs = pl.concat(pairs).with_row_index()
    later = pairs.join(pl.DataFrame({"ahead": np.arange(0, conflicts.AHEAD_S + 1, 10)}), how="cross")
    later = later.with_columns(timestamp=pl.col("issued_at") + pl.duration(seconds="ahead")).drop(
        "latitude", "longitude"
    )
    later = later.join(flown, on=["flight_id", "timestamp"])
    later = later.join(
        flown, left_on=["other_id", "timestamp"], right_on=["flight_id", "timestamp"], suffix="_other"
    )
    low = pl.max_horizontal("altitude", "altitude_other") < conflicts.LOW_FT
    limit_nm = pl.when(low).then(conflicts.CLOSE_LOW_NM).otherwise(conflicts.CLOSE_NM)
    close = (km_between(later, "", "_other") / KM_PER_NM < limit_nm) & (
        (pl.col("altitude") - pl.col("altitude_other")).abs() < conflicts.CLOSE_FT
    )
    outcomes = (
        later.with_columns(close=close)
        .group_by("index")
        .agg(pl.col("probability").first(), pl.col("close").any())
    )
    bands = outcomes.group_by(band=(pl.col("probability") * 5).floor().clip(0, 4) / 5)
    print(
        bands.agg(
            stated=pl.col("probability").mean(), came_close=pl.col("close").mean(), count=pl.len()
        ).sort("band")
    )


def km_between(table, one, other):
    ends = (
        geo.to_vectors(*(table[name + end].to_numpy() for name in ("latitude", "longitude")))
        for end in (one, other)
    )
    return pl.Series(geo.distance_km(*ends))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=("cycle", "week", "agreement"))
    parser.add_argument("--aircraft", type=int, help="at any one time; 10,000 for cycle and 100 for week")
    parser.add_argument("--step", type=int, default=10, help="seconds between fixes")
    parser.add_argument("--warm-minutes", type=int, default=45)
    parser.add_argument("--samples", nargs="+", default=["paris", "switzerland"])
    parser.add_argument("--tracks", default="paris", help="for agreement: a sample's name, or files")
    parser.add_argument("--model", default="general")
    parser.add_argument("--hours", type=float, default=24)
    options = parser.parse_args()
    options.aircraft = options.aircraft or (10_000 if options.what == "cycle" else 100)
    {"cycle": cycle, "week": week, "agreement": agreement}[options.what](options)
