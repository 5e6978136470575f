"""Alert rates, freezes and speed of the anomaly detector, on the test flights in ../shared.

Run: python benchmarks/anomaly.py [TRAFFIC_SAMPLES]

TRAFFIC_SAMPLES is the folder traffic/data/samples of the ``traffic`` 2.13 wheel.
The benches of injected anomalies are ``foretrack evaluate anomaly``.
"""

import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import torch
from pyproj import Transformer

from foretrack import clean, read
from foretrack.anomaly.autoencoders import Variational
from foretrack.anomaly.monitor import Monitor

SHARED = Path(__file__).resolve().parents[2] / "shared"
TEST = SHARED / "data/sfo/test/terminal"
FLIGHT = "flight_id"


def alert_rates(name: str, model: str, source: Path) -> None:
    ranked = Monitor(model).rank(source)
    kinds = ranked["kinds"].drop_nulls().str.split(", ").explode().value_counts().sort("kinds")
    alerted = (ranked["alerts"] > 0).sum()
    print(
        f"{name}, {model}: {alerted} of {ranked.height:,} flights alerted, "
        f"{1000 * alerted / ranked.height:.1f} in 1,000 ({', '.join(f'{n} {kind}' for kind, n in kinds.rows())})"
    )


def freezes() -> None:
    """Freeze each flight from a random fix, at least a minute from either end. Only positions and altitudes."""
    tracks = clean(read(TEST)).tracks
    time_ = pl.col("timestamp")
    inner = time_.is_between(time_.min() + pl.duration(seconds=60), time_.max() - pl.duration(seconds=60))
    onsets = tracks.filter(inner.over(FLIGHT)).sample(fraction=1, shuffle=True, seed=0)
    onsets = onsets.unique(FLIGHT, keep="first").select(FLIGHT, onset=time_)
    live = pl.when(time_ <= pl.col("onset")).then(pl.col("latitude", "longitude", "altitude"))
    frozen = tracks.join(onsets, on=FLIGHT, maintain_order="left").with_columns(live.forward_fill())
    alerts = Monitor("sfo-terminal").detect(frozen.drop("onset")).filter(kind="frozen")
    late_s = (pl.col("raised_at") - pl.col("onset")).dt.total_seconds()
    named = alerts.join(onsets, on=FLIGHT).filter(late_s > 0).group_by(FLIGHT).agg(late_s=late_s.min())
    # No detector can name a freeze during a reception gap.
    heard = frozen.filter((time_ - pl.col("onset")).dt.total_seconds().is_between(25, 60))[FLIGHT].n_unique()
    soon = (named["late_s"] <= 60).sum()
    print(
        f"simulated freezes: {soon:,} of {onsets.height:,} named within 60 s ({soon / onsets.height:.2%}), "
        f"median {named['late_s'].median():.0f} s; {onsets.height - heard} had no fix from 25 to 60 s"
    )


def sadar_style(path: Path) -> np.ndarray:
    """Resampling in pandas, UTM coordinates, windows, and the VAE-LSTM in PyTorch, whose weights do not matter here."""
    tracks = pd.read_parquet(path).astype({"latitude": float, "longitude": float, "altitude": float})
    tracks["x"], tracks["y"] = Transformer.from_crs(4326, 32610).transform(tracks.latitude, tracks.longitude)
    tracks.index = pd.to_datetime(tracks["timestamp"], unit="s")
    windows = []
    for _, flight in tracks.groupby(FLIGHT)[["x", "y", "altitude"]]:
        steps = flight.resample("10s").mean().interpolate().to_numpy()
        if len(steps) >= 60:
            east, north, climb = np.gradient(steps, 10, axis=0).T
            heading = np.arctan2(east, north)
            steps = np.column_stack([steps, np.hypot(east, north), np.sin(heading), np.cos(heading), climb])
            windows += [steps[start : start + 60] for start in range(0, len(steps) - 59, 30)]
    values, network = torch.tensor(np.nan_to_num(windows), dtype=torch.float32), Variational().eval()
    network.fit_scaler(values.flatten(0, 1).numpy())
    with torch.no_grad():
        return torch.cat([network({"windows": part})["errors"].mean(1) for part in values.split(256)]).numpy()


def timed(work: Callable[[], object]) -> np.ndarray:
    """Wall-clock and CPU seconds of the better of two runs."""
    runs = []
    for _ in range(2):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(runs, axis=0)


def speed() -> None:
    (path,) = TEST.glob("*.parquet")
    rows = pl.scan_parquet(path).select(pl.len()).collect().item()
    ours, peer = timed(lambda: Monitor("sfo-terminal").score(path)), timed(lambda: sadar_style(path))
    for name, (wall, cpu) in (("Foretrack", ours), ("SADAR-style", peer)):
        print(f"{name:12} file to scores: {wall:5.1f} s, {rows / wall:9,.0f} rows/s ({cpu:.1f} s CPU)")
    print("ratio: {:.1f} by the clock, {:.1f} by CPU".format(*peer / ours))


def main(samples: Path | None) -> None:
    logging.getLogger("foretrack").setLevel(logging.ERROR)
    alert_rates("SFO test", "sfo-terminal", TEST)
    named = {"MU5735": SHARED / "samples/fr24/mu5735_granular.csv"}
    if samples:
        alert_rates("Paris", "general", samples / "collections/quickstart.json.gz")
        alert_rates("Switzerland", "general", samples / "collections/switzerland.json.gz")
        named["noisy_spoofing"] = samples / "noisy/noisy_spoofing.json.gz"
    for name, path in named.items():
        for kind, raised, reason in Monitor().detect(path).select("kind", "raised_at", "reason").rows():
            print(f"{name}: {kind} at {raised:%H:%M:%S}: {reason}")
    freezes()
    speed()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
