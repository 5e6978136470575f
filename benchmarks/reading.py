"""Time the readers on large files made from ../shared, beside pandas, which ``traffic`` reads with.

Run: python benchmarks/reading.py
"""

import gzip
import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import polars as pl

from foretrack.readers import read

SHARED = Path(__file__).resolve().parents[2] / "shared"
COPIES = 50


def best_seconds(work: Callable[[], object]) -> tuple[float, float]:
    """Wall-clock and CPU time of the best of three runs."""
    runs = []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in runs), min(cpu for _, cpu in runs)


def report(name: str, path: Path, peer: Callable[[Path], object] | None = None) -> None:
    def ours() -> object:
        return read(path, recorded_at="2018-04-03")

    line = "{:22} {:5.1f} MB  {:.3f} s ({:.3f} s CPU)".format(
        name, path.stat().st_size / 1e6, *best_seconds(ours)
    )
    print(
        line + ("   pandas {:.3f} s ({:.3f} s CPU)".format(*best_seconds(lambda: peer(path))) if peer else "")
    )


def pandas_parquet(path: Path) -> object:
    frame = pd.read_parquet(path).astype({"latitude": float, "longitude": float})
    return frame.assign(timestamp=pd.to_datetime(frame["timestamp"], unit="s", utc=True))


def main(folder: Path) -> None:
    logging.disable(logging.WARNING)
    terminal = next((SHARED / "data/sfo/validation/terminal").iterdir())
    tracks = read(terminal)
    print(f"{tracks.height:,} rows in each table")
    report("Parquet", terminal, pandas_parquet)
    tracks.write_csv(folder / "csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")
    report("CSV", folder / "csv", lambda path: pd.read_csv(path, parse_dates=["timestamp"]))
    records = tracks.with_columns(pl.col("timestamp").dt.epoch("ms")).write_json()
    (folder / "json.gz").write_bytes(gzip.compress(records.encode(), 1))
    report("JSON records, gzipped", folder / "json.gz", pd.read_json)
    (folder / "sbs").write_bytes((SHARED / "samples/beast/capture_decoded.sbs").read_bytes() * COPIES)
    report("SBS", folder / "sbs")
    report("Beast", SHARED / "samples/beast/capture.beast")
    (folder / "ast").write_bytes((SHARED / "samples/asterix/cat062cat065.raw").read_bytes() * 1000)
    report("ASTERIX, 2,000 records", folder / "ast")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
