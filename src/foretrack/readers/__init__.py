"""Reading tracks from files and frames."""

from pathlib import Path

import polars as pl

from foretrack.tracks.schema import COLUMNS, DETAILS


def read(source, flights=None):
    t = pl.read_parquet(Path(source) / "*.parquet").with_columns(pl.col("timestamp") * 1_000_000)
    t = t.cast({k: v for k, v in COLUMNS.items() if k in t.columns})
    if flights:
        f = pl.read_parquet(Path(flights) / "*.parquet").select("flight_id", *DETAILS)
        t = t.join(f, on="flight_id", how="left", maintain_order="left")
    return t
