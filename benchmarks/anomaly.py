"""Alert rates, freezes and speed of the anomaly detector, on the test flights in ../shared.

Run: python benchmarks/anomaly.py [TRAFFIC_SAMPLES]

TRAFFIC_SAMPLES is the folder traffic/data/samples of the ``traffic`` 2.13 wheel.
The benches of injected anomalies are ``foretrack evaluate anomaly``.
"""

import logging
import sys
import time
from collections.abc import Callable, Iterable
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
FEATURES = ["x", "y", "altitude", "speed", "sine", "cosine", "climb"]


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


def projected(path: Path) -> pd.DataFrame:
    tracks = pd.read_parquet(path).astype(dict.fromkeys(["latitude", "longitude", "altitude"], float))
    tracks["x"], tracks["y"] = Transformer.from_crs(4326, 32610).transform(tracks.latitude, tracks.longitude)
    return tracks.set_index(pd.to_datetime(tracks["timestamp"], unit="s").rename("time"))


def motion(east: np.ndarray, north: np.ndarray, climb: np.ndarray) -> np.ndarray:
    heading = np.arctan2(east, north)
    return np.column_stack([np.hypot(east, north), np.sin(heading), np.cos(heading), climb])


def vae_scores(flights: Iterable[np.ndarray]) -> np.ndarray:
    """In PyTorch. The weights are untrained, which does not change the time."""
    windows = [steps[start : start + 60] for steps in flights for start in range(0, len(steps) - 59, 30)]
    values, network = torch.tensor(np.nan_to_num(windows), dtype=torch.float32), Variational().eval()
    network.fit_scaler(values.flatten(0, 1).numpy())
    with torch.no_grad():
        return torch.cat([network({"windows": part})["errors"].mean(1) for part in values.split(256)]).numpy()


def sadar_style(path: Path) -> np.ndarray:
    """SADAR's steps: fill each flight's nulls, cut at gaps, resample each piece, and join them for windowing."""
    tracks = projected(path)
    change = tracks.groupby(FLIGHT)[["x", "y", "altitude", "timestamp"]].diff()
    tracks[FEATURES[3:]] = motion(
        *change.iloc[:, :3].div(change["timestamp"].clip(lower=1), axis=0).to_numpy().T
    )
    filled = tracks.reset_index().groupby(FLIGHT)[FEATURES].transform(lambda one: one.interpolate())
    tracks[FEATURES] = filled.to_numpy()
    pieces = {
        number: piece.sort_index().drop_duplicates("timestamp")[FEATURES].resample("10s").mean().interpolate()
        for number, piece in tracks.groupby([FLIGHT, (change["timestamp"] > 120).cumsum().to_numpy()])
    }
    return vae_scores(steps.to_numpy() for _, steps in pd.concat(pieces).groupby(level=[0, 1]))


def trimmed(path: Path) -> np.ndarray:
    """The least that pandas could do: resample three columns of each flight, with no care for gaps or nulls."""
    flights = projected(path).groupby(FLIGHT)[FEATURES[:3]]
    resampled = (flight.resample("10s").mean().interpolate().to_numpy() for _, flight in flights)
    return vae_scores(
        np.hstack([steps, motion(*np.gradient(steps, 10, axis=0).T)])
        for steps in resampled
        if len(steps) >= 60
    )


def timed(work: Callable[[Path], object], path: Path) -> np.ndarray:
    wall, cpu = time.perf_counter(), time.process_time()
    work(path)
    return np.array([time.perf_counter() - wall, time.process_time() - cpu])


def speed() -> None:
    (path,) = TEST.glob("*.parquet")
    rows = pl.scan_parquet(path).select(pl.len()).collect().item()
    ours = timed(lambda file: Monitor("sfo-terminal").score(file), path)
    print(f"file to scores, Foretrack: {ours[0]:.1f} s, {rows / ours[0]:,.0f} rows/s ({ours[1]:.1f} s CPU)")
    for name, peer in (("SADAR-style", sadar_style), ("trimmed pandas", trimmed)):
        theirs = timed(peer, path)
        line = "file to scores, {}: {:.1f} s ({:.1f} s CPU), {:.1f} times as long ({:.1f} times the CPU)"
        print(line.format(name, *theirs, *theirs / ours))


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
